"""Predictions, explanations, metrics and summaries, as plain data."""
