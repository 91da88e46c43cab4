"""Fast, calibrated Naive Bayes for tables and text in any language."""

from typing import TYPE_CHECKING, Any

from pusu.errors import PusuError

if TYPE_CHECKING:
    from pusu.api import Model, ReadOptions, empty, load, train

__all__ = ["Model", "PusuError", "ReadOptions", "empty", "load", "train"]
__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `pusu --help` does not wait for NumPy.
    if name in __all__:
        from pusu import api

        return getattr(api, name)
    raise AttributeError(f"module 'pusu' has no attribute {name!r}")
