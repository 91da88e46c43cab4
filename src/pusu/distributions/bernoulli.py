"""Terms that a row either has or lacks. Both are evidence."""

import numpy as np
from numpy.typing import ArrayLike

from pusu.distributions import multinomial
from pusu.runtime.arrays import remainder


def log_present(count: ArrayLike, rows: ArrayLike, smoothing: ArrayLike) -> np.ndarray:
    """log P(a row has the term | class), where `count` of the class's `rows` have it."""
    return multinomial.log_likelihood(count, rows, smoothing, np.multiply(smoothing, 2))


def log_absent(count: ArrayLike, rows: ArrayLike, smoothing: ArrayLike) -> np.ndarray:
    return log_present(remainder(rows, count), rows, smoothing)
