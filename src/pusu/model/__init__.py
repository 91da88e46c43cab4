"""A model's three parts (plan, counts, hyperparameters), its scorer and its file."""
