"""A term counts for a class by how rare it is in all the others (Rennie, Shih, Teevan and Karger, 2003)."""

import numpy as np
from numpy.typing import ArrayLike

from pusu.distributions import multinomial
from pusu.runtime.arrays import remainder


def evidence(
    count: ArrayLike, term_total: ArrayLike, others_total: ArrayLike, smoothing: ArrayLike, mass: ArrayLike
) -> np.ndarray:
    """-log P(term | any other class), element by element.

    `term_total` is the term's count in all classes, and `others_total` the count of all terms in the others.
    """
    return -multinomial.log_likelihood(remainder(term_total, count), others_total, smoothing, mass)


def normalised(weights: np.ndarray) -> np.ndarray:
    """Each class's row of `evidence`, scaled to sum to 1. Infinite weights share it all between them."""
    if np.iscomplexobj(weights):
        weights = np.where(weights.imag.any(axis=1, keepdims=True), -weights.imag, weights.real)
    totals = weights.sum(axis=1, keepdims=True)
    return weights / np.where(totals != 0, totals, 1.0)
