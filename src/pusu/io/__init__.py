"""Files and frames as runs of raw rows, and results as files."""
