"""The distributions, and the counts that they are estimated from."""
