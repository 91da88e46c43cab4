"""Numbers that are normally distributed within each class."""

import numpy as np
from numpy.typing import ArrayLike

from pusu.kernels.gaussian import add_log_densities
from pusu.runtime.threads import over_rows
from pusu.statistics.moments import VARIANCE_FLOOR, Moments

_TINY_VARIANCE = 1e-9


class Normal:
    """A density for each class and column. A column's weight multiplies its log density; 0 leaves it out."""

    def __init__(self, mean: np.ndarray, variance: np.ndarray, weights: ArrayLike | None = None) -> None:
        self.mean, self.variance = mean, variance
        self.weights = np.ones(mean.shape[1]) if weights is None else np.asarray(weights, dtype=np.float64)
        used = self.weights > 0
        variance = np.where(used, variance, 1.0)
        # A log density is peak - ((value - mean) × scale)². This stacks mean, scale and peak.
        self.table = np.empty((3, *mean.shape))
        self.table[0] = np.where(used, mean, 0.0)
        self.table[1] = np.sqrt(self.weights / 2) / np.sqrt(variance)
        self.table[2] = -0.5 * self.weights * (np.log(variance) + np.log(2 * np.pi))
        self._peaks = self.table[2].sum(axis=1)

    def add_scores(self, values: np.ndarray, out: np.ndarray) -> bool:
        """Add each row's log densities to `out` (rows, classes), and say whether any value was infinite."""
        if (len(values), len(self.mean)) != out.shape or values.shape[1] != self.mean.shape[1]:
            raise ValueError(
                f"Cannot score {values.shape} values into {out.shape} with {self.mean.shape} means."
            )
        steps = values.size * len(self.mean)
        score = add_log_densities.for_workload(steps)
        with np.errstate(over="ignore", invalid="ignore"):
            runs = over_rows(
                lambda start, stop: score(values, start, stop, self.table, self._peaks, out),
                len(values),
                steps // 4,
            )
        return any(runs)

    def log_densities(self, values: np.ndarray) -> np.ndarray:
        """Each cell's weighted log density, as (rows, columns, classes). A missing value's are zero."""
        mean, scale, peak = self.table.transpose(0, 2, 1)
        with np.errstate(over="ignore", invalid="ignore"):
            terms = peak - ((values[:, :, None] - mean) * scale) ** 2
        return np.where(np.isnan(terms), 0.0, terms)


def class_parameters(
    moments: Moments, pool: Moments, gaps: np.ndarray, floor: np.ndarray | float = 0.0, sample: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Means and population or `sample` variances, as (classes, columns), with variances of at least `floor`.

    In the `gaps`, where a class has no value, it takes those of `pool`, the whole column.
    """
    own, whole = (part.sample_variance if sample else part.variance for part in (moments, pool))
    variance = np.where(gaps, whole, np.maximum(own, floor))
    return np.where(gaps, pool.mean, moments.mean), variance


def estimate(moments: Moments, weights: ArrayLike | None = None, sample: bool = False) -> Normal:
    """Densities with variances floored at a share of their column's. A constant column gets no weight."""
    pool = moments.pooled()
    floor = VARIANCE_FLOOR * pool.variance
    varies = ((pool.m2 > pool.error) & (floor > 0))[0]
    mean, variance = class_parameters(moments, pool, moments.weight == 0, floor, sample)
    asked = 1.0 if weights is None else np.asarray(weights, dtype=np.float64)
    return Normal(mean, np.where(varies, variance, 1.0), varies * asked)


def telling_and_whole(mean: np.ndarray, variance: np.ndarray, live: np.ndarray) -> tuple[Normal, Normal]:
    """Densities from given parameters: of the columns in which the `live` classes differ, and of all.

    A term that all classes share cannot change a probability, but a large one rounds the others away.
    """
    mean, variance = np.asarray(mean, np.float64), np.asarray(variance, np.float64)
    means, variances = mean[live], variance[live]
    telling = ((means != means[0]) | (variances != variances[0])).any(axis=0)
    # A variance of zero has no density. A tiny one, in the column's own units, gives the limit.
    if not variance.all():
        scale = variances.max(axis=0) + np.ptp(means, axis=0) ** 2
        variance = np.where(variance > 0, variance, np.where(scale > 0, _TINY_VARIANCE * scale, 1.0))
    whole = Normal(mean, variance, telling | (variances[0] > 0))
    return whole if telling.all() else Normal(mean, variance, telling), whole
