"""Log space that stays exact without smoothing.

The logarithm of zero is written as the imaginary unit. A score's imaginary part then counts the zero factors
in a product, and the factors can be added and subtracted without ever making NaN.
"""

import numpy as np
from numpy.typing import ArrayLike


def exact_log(values: ArrayLike) -> np.ndarray:
    """Real logarithms where every value is positive, and otherwise complex ones."""
    values = np.asarray(values, dtype=np.float64)
    if values.size == 0 or values.min() > 0:
        return np.log(values)
    zero = values <= 0
    return np.log(np.where(zero, 1.0, values)) + 1j * zero


def real_log(logs: np.ndarray) -> np.ndarray:
    """The ordinary form of exact logarithms, in which zero is minus infinity."""
    if not np.iscomplexobj(logs):
        return logs
    return np.where(np.abs(logs.imag) < 1e-9, logs.real, np.copysign(np.inf, -logs.imag))


def exact_form(logs: np.ndarray) -> np.ndarray:
    """The inverse of `real_log`."""
    infinite = np.isinf(logs)
    if not infinite.any():
        return logs
    return np.where(infinite, -1j * np.sign(logs), logs)
