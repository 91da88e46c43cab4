"""A table's evidence in tuned mode: each class's count in a cell, against the count that was expected.

Arrays have the classes on their last axis.
"""

from functools import cache

import numpy as np

# A pair's cells are thinner than a column's, so they are smoothed this much more.
_PAIR_SMOOTHING = 2.0


def shares(counts: np.ndarray) -> np.ndarray:
    counts = np.maximum(counts, 1e-9)
    return counts / _total(counts)


def _total(counts: np.ndarray) -> np.ndarray:
    # With few classes, a product is several times quicker than a sum along the last axis.
    return (counts @ np.ones(counts.shape[-1], counts.dtype))[..., None]


def lift(counts: np.ndarray, expected: np.ndarray, smoothing: float) -> np.ndarray:
    """Counts over those that the `expected` shares would give. It tends to 1 where either is small."""
    counts = np.maximum(counts, 0)
    prior = smoothing * np.sqrt(2 * expected)
    return (counts + prior) / (_total(counts) * expected + prior)


@cache
def _neighbours(levels: int, blur: float) -> np.ndarray:
    """How much each bin borrows from each other. The last level is "missing", which has no neighbours."""
    places = np.append(np.arange(levels - 1), 1e6)
    return np.exp(-0.5 * ((places[:, None] - places) / blur) ** 2).astype(np.float32)


def _blurred(counts: np.ndarray, blurs: tuple[float, ...]) -> np.ndarray:
    for axis, blur in enumerate(blurs):
        if blur:
            counts = (_neighbours(counts.shape[axis], blur) @ counts.swapaxes(axis, -2)).swapaxes(axis, -2)
    return counts


def grid_evidence(
    counts: np.ndarray,
    blurs: tuple[float, ...],
    smoothing: float,
    cells: np.ndarray,
    left_out: np.ndarray | float = 0.0,
) -> np.ndarray:
    """The evidence of some cells of a grid of one or two columns, as (cells, classes).

    A pair's evidence is only what its two columns do not already say apart. `left_out` is taken from each
    cell's counts first.
    """
    classes = counts.shape[-1]
    expected = shares(counts.reshape(-1, classes).sum(axis=0) - left_out)
    if counts.ndim == 3:
        first, second = (
            lift(
                _blurred(counts.sum(axis=1 - axis), (blurs[axis],)).take(levels, axis=0) - left_out,
                expected,
                smoothing,
            )
            for axis, levels in enumerate(np.divmod(cells, counts.shape[1]))
        )
        expected, smoothing = shares(expected * first * second), smoothing * _PAIR_SMOOTHING
    return np.log(
        lift(_blurred(counts, blurs).reshape(-1, classes).take(cells, axis=0) - left_out, expected, smoothing)
    )
