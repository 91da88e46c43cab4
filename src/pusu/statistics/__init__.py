"""Sufficient statistics: the raw sums that a model keeps. They add and subtract."""
