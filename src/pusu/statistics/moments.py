"""Weighted means and variances that add and subtract."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from numpy.typing import ArrayLike

from pusu.errors import PusuError
from pusu.kernels.gaussian import add_deviations, centre_sums, merge
from pusu.runtime.threads import over_rows
from pusu.statistics.matrices import UNWEIGHTED, most_runs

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
        accumulate = add_deviations.for_workload(values.size * 3)

        def count_run(start: int, stop: int) -> Moments:
            rounding = _ROUNDING * (2 + ((stop - start) / max(classes, 1)) ** 0.5)
            centre = np.full(shape, np.nan)
            # A second pass, about the mean, is needed only if the first value was far from it.
            for _ in range(2):
                sums = np.zeros((3, *shape))
                with np.errstate(over="ignore", invalid="ignore"):
                    accumulate(values, labels, row_weights, start, stop, centre, sums)
                    if not centre_sums.for_workload(centre.size * 3)(centre, sums, rounding):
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
        merge.for_workload(other.weight.size * 6)(ours, positions, theirs, _ROUNDING)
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

    def reindex_classes(self, positions: ArrayLike, classes: int) -> "Moments":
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


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.inf)
