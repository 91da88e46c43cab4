"""Draws from a fixed set of terms: the words of a text, or the values of a categorical column."""

import numpy as np
from numpy.typing import ArrayLike

from pusu.distributions.logs import exact_log


def log_likelihood(count: ArrayLike, total: ArrayLike, smoothing: ArrayLike, mass: ArrayLike) -> np.ndarray:
    """log P(term | class), element by element.

    `count` is the term's count in the class, `total` the count of all terms in the class, and `mass` the
    smoothing summed over all terms.
    """
    above, below = np.add(count, smoothing), np.add(total, mass)
    # A class that has no counts and no smoothing says nothing.
    if not np.all(below):
        above, below = np.where(below > 0, above, 1.0), np.where(below > 0, below, 1.0)
    return exact_log(above) - np.log(below)
