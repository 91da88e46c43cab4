"""Cells as the user gave them: what holds them, and what a single one means."""
