"""Fast, calibrated Naive Bayes for tables and text in any language."""

from pusu.errors import PusuError
lazy from pusu.api import Model, ReadOptions, empty, load, train  # `pusu --help` needs no NumPy

__all__ = ["Model", "PusuError", "ReadOptions", "empty", "load", "train"]
__version__ = "0.2.0"
