"""Terms that a row either has or lacks. Both are evidence."""

import numpy as np
from numpy.typing import ArrayLike

from pusu.families import multinomial


def log_present(count: ArrayLike, rows: ArrayLike, smoothing: ArrayLike) -> np.ndarray:
    """log P(a row has the term | class), where `count` of the class's `rows` have it."""
    return multinomial.log_likelihood(count, rows, smoothing, np.multiply(smoothing, 2))


def log_absent(count: ArrayLike, rows: ArrayLike, smoothing: ArrayLike) -> np.ndarray:
    return log_present(remainder(rows, count), rows, smoothing)


def remainder(whole: ArrayLike, part: ArrayLike) -> np.ndarray:
    """`whole - part`, and exactly zero where they differ only by the rounding of weighted sums."""
    rest = np.subtract(whole, part)
    return np.where(rest > np.multiply(whole, 1e-13), rest, 0.0)
