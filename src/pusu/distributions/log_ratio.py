"""A table's evidence in tuned mode: the log of each class's count in a cell over the count that was expected.

This is pointwise mutual information, shrunk toward zero by a pseudo-count. Arrays have the classes on their
last axis.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

# A missing cell has half its evidence where this many of a column's rows were missing.
BLANK_ROWS = 20.0
_BLANK_STEEPNESS = 4  # a number's cuts each repeat the same few blanks, so those must keep very little
# A pair's cells are thinner than a column's, so they are smoothed this much more.
_PAIR_SMOOTHING = 2.0
_LEAST_COUNT = 1e-9  # keeps every share above zero
_FAR_AWAY = 1e6  # in bins


def shares(counts: np.ndarray) -> np.ndarray:
    counts = np.maximum(counts, _LEAST_COUNT)
    return counts / _total(counts)


def _total(counts: np.ndarray) -> np.ndarray:
    # With few classes, a product is several times quicker than a sum along the last axis.
    return (counts @ _ones(counts.shape[-1], counts.dtype))[..., None]


_ones = cache(np.ones)


def lift(counts: np.ndarray, expected: np.ndarray, smoothing: float) -> np.ndarray:
    """Counts over those that the `expected` shares would give. It tends to 1 where either is small."""
    counts = np.maximum(counts, 0)
    pseudo_count = smoothing * np.sqrt(2 * expected)
    return (counts + pseudo_count) / (_total(counts) * expected + pseudo_count)


def blank_support(counts: np.ndarray, blank_rows: float) -> np.ndarray:
    """The share of its evidence that a missing cell keeps, as (…, 1), from the `counts` of such cells.

    A column's weights are fitted mostly to its filled cells, and a later blank often has another cause than
    training's few. So the share, n⁴ / (n⁴ + blank_rows⁴), is near 0 for a few rows and soon near 1.
    """
    rows = np.maximum(_total(counts), _LEAST_COUNT).astype(np.float64)
    return 1 / (1 + (blank_rows / rows) ** _BLANK_STEEPNESS)


@cache
def _gaussian_kernel(levels: int, bandwidth: float) -> np.ndarray:
    """How much each bin borrows from each other. The last level is "missing", which has no neighbours."""
    places = np.append(np.arange(levels - 1), _FAR_AWAY)
    return np.exp(-0.5 * ((places[:, None] - places) / bandwidth) ** 2).astype(np.float32)


def kernel_smoothed(counts: np.ndarray, bandwidths: tuple[float, ...]) -> np.ndarray:
    """Each level's counts with a share of its neighbours', along each of the first axes."""
    for axis, bandwidth in enumerate(bandwidths):
        if bandwidth:
            kernel = _gaussian_kernel(counts.shape[axis], bandwidth)
            counts = (kernel @ counts.swapaxes(axis, -2)).swapaxes(axis, -2)
    return counts


def cell_evidence(
    counts: np.ndarray, class_counts: np.ndarray, smoothing: float, blank: np.ndarray
) -> np.ndarray:
    """`grid_evidence` for cells of single columns, from their smoothed counts and their tables' totals.

    Both are (cells, classes), and `blank` (cells,) marks the missing cells.
    """
    logs = np.log(lift(counts, shares(class_counts), smoothing))
    logs[blank] *= blank_support(counts[blank], BLANK_ROWS)
    return logs


def grid_evidence(
    counts: np.ndarray,
    bandwidths: tuple[float, ...],
    smoothing: float,
    cells: np.ndarray,
    left_out: np.ndarray | float = 0.0,
    blanks: Sequence[int | None] = (),
    blank_rows: float = BLANK_ROWS,
) -> np.ndarray:
    """The evidence of some cells of the table of one or two columns, as (cells, classes).

    `counts` is (levels, classes) or (levels, levels, classes), and `cells` are flat indices into its levels.
    A pair's evidence is only what its two columns do not already say apart. `left_out` (cells, classes) is
    taken from each cell's counts first, which gives leave-one-out evidence. `blanks` has each axis's level
    for missing cells, if any, whose evidence is scaled by `blank_support`.
    """
    classes = counts.shape[-1]
    expected = shares(counts.reshape(-1, classes).sum(axis=0) - left_out)
    if len(bandwidths) == 2:
        independent = expected
        for axis, levels in enumerate(np.unravel_index(cells, counts.shape[:-1])):
            marginal = kernel_smoothed(counts.sum(axis=1 - axis), (bandwidths[axis],))
            independent = independent * lift(marginal.take(levels, axis=0) - left_out, expected, smoothing)
        expected, smoothing = shares(independent), smoothing * _PAIR_SMOOTHING
    observed = kernel_smoothed(counts, bandwidths).reshape(-1, classes).take(cells, axis=0)
    logs = np.log(lift(observed - left_out, expected, smoothing))
    for axis, blank in enumerate(blanks):
        if blank is None:
            continue
        own = np.flatnonzero(np.unravel_index(cells, counts.shape[:-1])[axis] == blank)
        missing = counts.take(blank, axis).reshape(-1, classes).sum(axis=0)
        logs[own] *= blank_support(missing - np.broadcast_to(left_out, logs.shape)[own], blank_rows)
    return logs
