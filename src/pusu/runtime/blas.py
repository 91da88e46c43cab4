"""Numba would load SciPy's linear algebra, which no kernel uses and which takes a fifth of a second."""

import sys

_MODULE = "scipy.linalg.cython_blas"


def bar_blas() -> None:
    """Make its import fail, which Numba takes calmly. Only a process of our own may do this."""
    sys.modules.setdefault(_MODULE, None)  # type: ignore[arg-type]


def allow_blas() -> None:
    """Undo `bar_blas`, before importing a library that needs it."""
    if _MODULE in sys.modules and not sys.modules[_MODULE]:
        del sys.modules[_MODULE]
