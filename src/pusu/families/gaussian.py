"""Numbers that are normally distributed within each class."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from numpy.typing import ArrayLike

from pusu.errors import PusuError
from pusu.kernels.gaussian import add_deviations, add_log_densities, centre_sums, merge
from pusu.kernels.matrices import UNWEIGHTED, most_runs
from pusu.kernels.threads import over_rows

# No class's variance is estimated below this share of its column's.
VARIANCE_FLOOR = 1e-3

_ROUNDING = 2 * float(np.finfo(np.float64).eps)
# The share of a variance that a subtraction may leave in doubt.
_TOLERANCE = 1e-6
_LARGEST = 1e140


@dataclass(frozen=True, eq=False)
class Moments:
    """What a normal distribution is estimated from. Each array is (classes, columns)."""

    weight: np.ndarray
    mean: np.ndarray
    spread: np.ndarray  # the weighted sum of squared deviations from the mean
    error: np.ndarray  # a bound on the rounding error in `spread`

    @classmethod
    def empty(cls, classes: int, columns: int) -> "Moments":
        return cls(*np.zeros((4, classes, columns)))

    @classmethod
    def count(
        cls, values: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, classes: int
    ) -> "Moments":
        """`labels` are positions below `classes`. NaN is missing, and a row of weight 0 is absent."""
        shape = (classes, values.shape[1])
        row_weights = UNWEIGHTED if weights is None else weights
        accumulate = add_deviations.sized(values.size * 3)

        def count_run(start: int, stop: int) -> Moments:
            rounding = _ROUNDING * (2 + ((stop - start) / max(classes, 1)) ** 0.5)
            centre = np.full(shape, np.nan)
            # A second pass, about the mean, is needed only if the first value was far from it.
            for _ in range(2):
                sums = np.zeros((3, *shape))
                with np.errstate(over="ignore", invalid="ignore"):
                    accumulate(values, labels, row_weights, start, stop, centre, sums)
                    if not centre_sums.sized(centre.size * 3)(centre, sums, rounding):
                        break
            # Within these limits, no later sum can overflow.
            if centre.size and not (
                sums[1].max() < _LARGEST**2 and max(centre.max(), -centre.min()) < _LARGEST
            ):
                raise PusuError(
                    f"The input contains infinity or a value too large to square (over {_LARGEST:.0e}). "
                    "Remove or rescale it."
                )
            return cls(sums[0], centre, sums[1], sums[2])

        return reduce(add, over_rows(count_run, len(values), values.size, most_runs(len(values), classes)))

    @property
    def variance(self) -> np.ndarray:
        return _ratio(self.spread, self.weight)

    def __add__(self, other: "Moments") -> "Moments":
        if other.weight.shape != self.weight.shape:
            raise ValueError(f"Cannot add moments of shapes {self.weight.shape} and {other.weight.shape}.")
        return Moments(*np.array(self._arrays)).absorb(other, np.arange(len(self.weight)))

    def absorb(self, other: "Moments", positions: np.ndarray) -> "Moments":
        """Add `other`'s row i to row `positions[i]`, in place unless these arrays are read-only."""
        ours = tuple(array if array.flags.carray else array.copy() for array in self._arrays)
        theirs = tuple(array if array.flags.carray else array.copy() for array in other._arrays)
        merge.sized(other.weight.size * 6)(ours, positions, theirs, _ROUNDING)
        return Moments(*ours)

    def __sub__(self, other: "Moments") -> "Moments":
        weight = self.weight - other.weight
        weight[np.abs(weight) <= 1e-11 * self.weight] = 0.0
        left = weight > 0
        gap = self.mean - other.mean
        leverage = _ratio(other.weight, weight)
        between = gap * gap * self.weight * np.where(left, leverage, 1.0)
        spread = self.spread - other.spread - between
        # How far off the means may be: they carry the doubt of earlier subtractions too.
        slip = _ROUNDING * (np.abs(self.mean) + np.abs(other.mean) + np.sqrt(self.variance))
        error = self.error + other.error + _ROUNDING * (self.spread + between * (1 + leverage))
        error += (2 * np.abs(gap) + slip) * slip * self.weight * np.where(left, leverage, 1.0)
        if (weight < 0).any() or (np.where(left, -spread, np.abs(spread)) > 16 * error).any():
            raise PusuError(
                "These rows hold numbers that the model never learned. Take away only learned rows."
            )
        mean = self.mean + gap * leverage
        # A remainder of zeros must not keep a trace of what was taken away.
        mean[~left | ((spread <= error) & (weight * mean**2 <= 1e-12 * error))] = 0.0
        error = np.where(left, np.maximum(error, -spread), 0.0)
        rest = Moments(weight, mean, np.where(left & (spread > error), spread, 0.0), error)
        if not (rest._precise() | (other.weight == 0)).all():
            raise PusuError(
                "These rows hold numbers so far from the rest that taking them away would leave only "
                "rounding error. Train again without them."
            )
        return rest

    def placed(self, positions: ArrayLike, classes: int) -> "Moments":
        """These moments among `classes` rows, with row i at `positions[i]`, or dropped if that is -1."""
        positions = np.asarray(positions, dtype=np.intp)
        kept = positions >= 0
        arrays = np.zeros((4, classes, self.weight.shape[1]))
        arrays[:, positions[kept]] = np.stack(self._arrays)[:, kept]
        return Moments(*arrays)

    def pooled(self) -> "Moments":
        """One row, for all classes together."""
        classes, columns = self.weight.shape
        if classes == 0:
            return Moments.empty(1, columns)
        weight = self.weight.sum(axis=0, keepdims=True)
        # Measuring from one class's mean keeps a constant column's spread at exactly zero.
        centre = self.mean[self.weight.argmax(axis=0), np.arange(columns)]
        mean = centre + _ratio((self.weight * (self.mean - centre)).sum(axis=0, keepdims=True), weight)
        gap = np.abs(self.mean - mean)
        pull = self.weight * gap
        spread = (self.spread + pull * gap).sum(axis=0, keepdims=True)
        error = (self.error + _ROUNDING * pull * np.abs(self.mean)).sum(axis=0, keepdims=True)
        return Moments(weight, mean, spread, error + _ROUNDING * spread)

    @property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return self.weight, self.mean, self.spread, self.error

    def _precise(self) -> np.ndarray:
        """Where rounding error cannot have changed the estimated distribution."""
        pool = self.pooled()
        floored = self.spread + self.error <= VARIANCE_FLOOR * pool.variance * self.weight
        floored &= pool.error <= _TOLERANCE * pool.spread
        # Differences below the rounding error look like a constant. Believe in one only where they would be
        # slight both beside the value and in the units that data is written in.
        doubt = _ratio(self.error, self.weight)
        slight = (self.mean == 0) | (doubt <= _TOLERANCE * self.mean**2)
        lone = (self.weight == 1) & ((self.mean != 0) | (doubt <= 1e6))
        constant = (self.spread == 0) & slight & ((doubt <= 1e-2) | lone)
        return (self.error <= _TOLERANCE * self.spread) | floored | constant


class Normal:
    """A density for each class and column. A column's weight multiplies its log density; 0 leaves it out."""

    def __init__(self, mean: np.ndarray, variance: np.ndarray, weights: ArrayLike | None = None) -> None:
        self.mean, self.variance = mean, variance
        self.weights = np.ones(mean.shape[1]) if weights is None else np.asarray(weights, dtype=np.float64)
        used = self.weights > 0
        variance = np.where(used, variance, 1.0)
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
        score = add_log_densities.sized(steps)
        with np.errstate(over="ignore", invalid="ignore"):
            runs = over_rows(
                lambda start, stop: score(values, start, stop, self.table, self._peaks, out),
                len(values),
                steps // 4,
            )
        return any(runs)

    def terms(self, row: ArrayLike) -> np.ndarray:
        """One row's log densities, as (columns, classes). A missing value's are zero."""
        mean, scale, peak = self.table
        with np.errstate(over="ignore", invalid="ignore"):
            terms = peak - ((np.asarray(row, dtype=np.float64) - mean) * scale) ** 2
        return np.where(np.isnan(terms), 0.0, terms).T


def estimate(moments: Moments, weights: ArrayLike | None = None) -> Normal:
    """Floored population variances. A class with no value in a column takes the whole column's density."""
    pool = moments.pooled()
    floor = VARIANCE_FLOOR * pool.variance
    varies = ((pool.spread > pool.error) & (floor > 0))[0]
    seen = moments.weight > 0
    variance = np.where(seen, np.maximum(moments.variance, floor), pool.variance)
    return Normal(
        np.where(seen, moments.mean, pool.mean),
        np.where(varies, variance, 1.0),
        varies * (1.0 if weights is None else np.asarray(weights, dtype=np.float64)),
    )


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
        variance = np.where(variance > 0, variance, np.where(scale > 0, 1e-9 * scale, 1.0))
    whole = Normal(mean, variance, telling | (variances[0] > 0))
    return whole if telling.all() else Normal(mean, variance, telling), whole


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.inf)
