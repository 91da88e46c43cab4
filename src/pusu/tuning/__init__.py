"""Choices made from held-out scores: bins, pairs, weights and thresholds."""
