"""Plumbing that knows nothing of Naive Bayes: compiling, threads, and arrays of NumPy and Arrow."""
