"""Files and frames as batches of rows, and what their cells mean."""
