"""A term counts for a class by how rare it is in all the others (Rennie, Shih, Teevan and Karger, 2003)."""

import numpy as np
from numpy.typing import ArrayLike

from pusu.families import multinomial
from pusu.families.bernoulli import remainder


def evidence(
    count: ArrayLike, term_total: ArrayLike, others_total: ArrayLike, smoothing: ArrayLike, mass: ArrayLike
) -> np.ndarray:
    """-log P(term | any other class), element by element.

    `term_total` is the term's count in all classes, and `others_total` the count of all terms in the others.
    """
    return -multinomial.log_likelihood(remainder(term_total, count), others_total, smoothing, mass)
