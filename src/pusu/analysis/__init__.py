"""Explanations, metrics, summaries and SQL, as plain data."""
