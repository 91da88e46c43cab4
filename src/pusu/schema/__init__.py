"""From raw cells to typed columns: which column is which, and how each is read."""
