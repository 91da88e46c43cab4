"""When the linear algebra libraries load, and how many threads they use."""

import sys
from contextlib import AbstractContextManager
from functools import cache

lazy from threadpoolctl import ThreadpoolController

_MODULE = "scipy.linalg.cython_blas"


def bar_blas() -> None:
    """Numba would load SciPy's, which no kernel uses and which takes a fifth of a second.

    This makes that import fail, which Numba takes calmly. Only a process of our own may do so.
    """
    sys.modules.setdefault(_MODULE, None)  # type: ignore[arg-type]


def allow_blas() -> None:
    """Undo `bar_blas`, before importing a library that needs it."""
    if _MODULE in sys.modules and not sys.modules[_MODULE]:
        del sys.modules[_MODULE]


def one_blas_thread() -> AbstractContextManager[object]:
    """Makes the sums, and so a model, the same on any number of cores."""
    return _controller().limit(limits=1, user_api="blas")


@cache
def _controller() -> ThreadpoolController:
    """Finding the libraries takes milliseconds. NumPy's is loaded by now."""
    return ThreadpoolController()
