"""A model's three parts (plan, counts, tuning), its scorer and its file."""
