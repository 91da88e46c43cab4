"""Weighted means and variances that add and subtract.

Sums of squares cancel badly where the mean is large beside the deviations. So, as in Welford's method, a set
of rows is held as its weight w, its mean μ and M2 = Σ wᵢ (xᵢ - μ)². Two sets a and b are merged by the
pairwise formula of Chan, Golub and LeVeque:

    w  = w_a + w_b
    μ  = μ_a + (μ_b - μ_a) w_b / w
    M2 = M2_a + M2_b + (μ_b - μ_a)² w_a w_b / w

Merging adds only non-negative terms, and is stable. Subtraction runs the formula backward and can cancel
every digit, so each M2 carries a running bound on its error, by which a subtraction may be refused.
"""

from dataclasses import dataclass, fields
from functools import reduce
from operator import add

import numpy as np
from numpy.typing import ArrayLike

from pusu.errors import PusuError
from pusu.kernels.gaussian import add_deviations, centre_sums, merge
from pusu.runtime.threads import over_rows
from pusu.statistics.base import Statistics, Tensors, require
from pusu.statistics.matrices import UNWEIGHTED, most_runs

# No class's variance is estimated below this share of its column's.
VARIANCE_FLOOR = 1e-3

# ρ, the relative error of one short formula: four roundings of half an epsilon each.
_ROUNDING = 2 * float(np.finfo(np.float64).eps)
# The relative error that a subtraction may leave in a variance.
_VARIANCE_RTOL = 1e-6
# A weight that falls to this share of itself is zero. Long sums of fractional weights differ by their order.
_WEIGHT_RTOL = 1e-11
# The error bounds are of first order, so only an M2 this many bounds from any possible value proves misuse.
_ERROR_MARGIN = 16
# A constant is zero if its square is at most this share of the hidden variance (see `_precise`).
_ZERO_MEAN_SHARE = 1e-12
# Rows may pass for a constant if they could hide no more variance than this: a deviation of 0.1, which is
# small in the units that data is usually written in.
_MAX_HIDDEN_VARIANCE = 1e-2
# Up to this hidden variance, a value that `_ZERO_MEAN_SHARE` made zero was at most √(1e-12 × 1e6) = 0.001.
_MAX_HIDDEN_VARIANCE_OF_ZERO = 1e6
# Its square leaves a factor of 1e28 for weights and later sums before float64 overflows.
_LARGEST_VALUE = 1e140


@dataclass(frozen=True, eq=False)
class Moments(Statistics):
    """What a normal distribution is estimated from. Each array is (classes, columns).

    Where `weight` is zero, so are the others.
    """

    weight: np.ndarray
    mean: np.ndarray
    m2: np.ndarray  # the weighted sum of squared deviations from the mean
    error: np.ndarray  # a bound on the rounding error in `m2`

    @classmethod
    def empty(cls, classes: int, columns: int) -> Moments:
        return cls(*np.zeros((4, classes, columns)))

    @classmethod
    def count(
        cls, values: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, classes: int
    ) -> Moments:
        """`labels` are positions below `classes`. NaN is missing, and a row of weight 0 is absent."""
        shape = (classes, values.shape[1])
        row_weights = UNWEIGHTED if weights is None else weights
        accumulate = add_deviations.for_workload(values.size * 3)

        def count_run(start: int, stop: int) -> Moments:
            # The roundings of a sum of n terms mostly cancel, and grow as √n. Centring adds two more steps.
            rows_per_class = (stop - start) / max(classes, 1)
            rounding = _ROUNDING * (2 + rows_per_class**0.5)
            centre = np.full(shape, np.nan)
            # A second pass, about the mean, is needed only if the first value was far from it.
            for _ in range(2):
                sums = np.zeros((3, *shape))
                with np.errstate(over="ignore", invalid="ignore"):
                    accumulate(values, labels, row_weights, start, stop, centre, sums)
                    if not centre_sums.for_workload(centre.size * 3)(centre, sums, rounding):
                        break
            weight, m2, error = sums
            mean = centre
            # NaN, which infinite values leave, fails these comparisons too.
            if mean.size and not (
                m2.max() < _LARGEST_VALUE**2 and max(mean.max(), -mean.min()) < _LARGEST_VALUE
            ):
                raise PusuError(
                    "The input contains infinity or a value too large to square "
                    f"(over {_LARGEST_VALUE:.0e}). Remove or rescale it."
                )
            return cls(weight, mean, m2, error)

        return reduce(add, over_rows(count_run, len(values), values.size, most_runs(len(values), classes)))

    @property
    def variance(self) -> np.ndarray:
        """The population variance, M2 / w, or zero where there are no rows."""
        return _ratio(self.m2, self.weight)

    @property
    def sample_variance(self) -> np.ndarray:
        """M2 / (w - 1), where a weight is a number of rows.

        Under two rows' weight that would grow without bound, so there the divisor is w / 2, which meets it.
        """
        return _ratio(self.m2, np.maximum(self.weight - 1, self.weight / 2))

    def __add__(self, other: Moments) -> Moments:
        if other.weight.shape != self.weight.shape:
            raise ValueError(f"Cannot add moments of shapes {self.weight.shape} and {other.weight.shape}.")
        return self.copy().absorb(other, np.arange(len(self.weight)))

    def absorb(self, other: Moments, positions: np.ndarray) -> Moments:
        """Add `other`'s row i to row `positions[i]`, in place unless these arrays are read-only."""
        ours = tuple(array if array.flags.carray else array.copy() for array in self._arrays)
        theirs = tuple(array if array.flags.carray else array.copy() for array in other._arrays)
        merge.for_workload(other.weight.size * 6)(ours, positions, theirs, _ROUNDING)
        return Moments(*ours)

    def __sub__(self, other: Moments) -> Moments:
        """The moments of the rest, r, when the rows b (`other`) are taken from all rows, a (`self`).

        With gap = μ_a - μ_b and leverage = w_b / w_r, the merging formula solves to

            w_r  = w_a - w_b
            μ_r  = μ_a + gap · leverage
            M2_r = M2_a - M2_b - between,  where between = gap² · w_a · leverage

        To first order, the error of M2_r is at most the sum of:

        1. the errors that M2_a and M2_b already have;
        2. ρ · M2_a for the subtractions, since M2_a is the largest of the three terms;
        3. ρ · (1 + leverage) · between, since w_r is off by up to ρ · w_a, and w_a / w_r = 1 + leverage;
        4. (2 |gap| + δ) · δ · w_a · leverage, by which `between` grows if the gap is off by δ.

        Means carry no bound of their own. δ is taken as ρ · (|μ_a| + |μ_b| + σ_a): the rounding of each, and
        of the deviations that were summed into μ_a or taken from it earlier.

        An M2_r within its error of zero becomes zero. Raises PusuError if b cannot have been part of a, or if
        the result is not `_precise`.
        """
        weight = self.weight - other.weight
        weight[np.abs(weight) <= _WEIGHT_RTOL * self.weight] = 0.0
        has_rows = weight > 0
        gap = self.mean - other.mean
        leverage = _ratio(other.weight, weight)
        # Where no rows are left, a must equal b. A factor of 1 makes unequal means show in M2_r.
        gap_factor = np.where(has_rows, leverage, 1.0)
        between = gap * gap * self.weight * gap_factor
        m2 = self.m2 - other.m2 - between

        gap_error = _ROUNDING * (np.abs(self.mean) + np.abs(other.mean) + np.sqrt(self.variance))
        error = self.error + other.error  # term 1
        error += _ROUNDING * (self.m2 + between * (1 + leverage))  # terms 2 and 3
        error += (2 * np.abs(gap) + gap_error) * gap_error * self.weight * gap_factor  # term 4

        # A true M2 is never negative, and is zero where there are no rows.
        violation = np.where(has_rows, -m2, np.abs(m2))
        if (weight < 0).any() or (violation > _ERROR_MARGIN * error).any():
            raise PusuError(
                "These rows hold numbers that the model never learned. Take away only learned rows."
            )

        mean = self.mean + gap * leverage
        is_constant = m2 <= error
        # A remainder of zeros must not keep a trace of what was taken away.
        is_all_zeros = is_constant & (weight * mean**2 <= _ZERO_MEAN_SHARE * error)
        mean[~has_rows | is_all_zeros] = 0.0
        # A negative M2 shows an error of at least its own size.
        error = np.where(has_rows, np.maximum(error, -m2), 0.0)
        rest = Moments(weight, mean, np.where(has_rows & (m2 > error), m2, 0.0), error)
        untouched = other.weight == 0
        if not (rest._precise() | untouched).all():
            raise PusuError(
                "These rows hold numbers so far from the rest that taking them away would leave only "
                "rounding error. Train again without them."
            )
        return rest

    def reindex_classes(self, positions: ArrayLike, classes: int) -> Moments:
        """These moments among `classes` rows, with row i at `positions[i]`, or dropped if that is -1."""
        positions = np.asarray(positions, dtype=np.intp)
        kept = positions >= 0
        arrays = np.zeros((4, classes, self.weight.shape[1]))
        arrays[:, positions[kept]] = np.stack(self._arrays)[:, kept]
        return Moments(*arrays)

    def without(self, other: Moments, positions: np.ndarray, kept: np.ndarray) -> Moments:
        rest = self - other.reindex_classes(positions, len(kept))
        return Moments(*(array[kept] for array in rest._arrays))

    def copy(self) -> Moments:
        return Moments(*np.array(self._arrays))

    def to_tensors(self) -> Tensors:
        return dict(vars(self))

    @classmethod
    def from_tensors(cls, tensors: Tensors, shape: tuple[int, int]) -> Moments:
        moments = cls(*(tensors[field.name].astype(np.float64) for field in fields(cls)))
        require(all(array.shape == shape for array in moments._arrays))
        require(min(moments.weight.min(), moments.m2.min(), moments.error.min()) >= 0)
        return moments

    def pooled(self) -> Moments:
        """One row, for all classes together: M2 = Σ (M2_c + w_c (μ_c - μ)²) over the classes c."""
        classes, columns = self.weight.shape
        if classes == 0:
            return Moments.empty(1, columns)
        weight = self.weight.sum(axis=0, keepdims=True)
        # Measuring from one class's mean keeps a constant column's M2 at exactly zero.
        centre = self.mean[self.weight.argmax(axis=0), np.arange(columns)]
        mean = centre + _ratio((self.weight * (self.mean - centre)).sum(axis=0, keepdims=True), weight)
        gap = np.abs(self.mean - mean)
        weighted_gap = self.weight * gap
        m2 = (self.m2 + weighted_gap * gap).sum(axis=0, keepdims=True)
        # A class's mean is off by about ρ |μ_c|, which moves its term in proportion to w_c |μ_c - μ|.
        error = (self.error + _ROUNDING * weighted_gap * np.abs(self.mean)).sum(axis=0, keepdims=True)
        return Moments(weight, mean, m2, error + _ROUNDING * m2)

    @property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return self.weight, self.mean, self.m2, self.error

    def _precise(self) -> np.ndarray:
        """Where rounding error cannot have changed the estimated distribution, as (classes, columns).

        The true M2 is within `error` of `m2`, so rounding can hide a variance of up to error / w. Any one of
        three things makes that harmless:

        1. Accurate: the error is at most `_VARIANCE_RTOL` of M2.
        2. Floored: even (M2 + error) / w is below the variance floor, so the estimate is the floor whatever
           the truth is. The floor comes from the pooled variance, which must itself be accurate.
        3. Constant: M2 is zero. No relative bound can hold for zero, and refusing would forbid ever leaving
           a class with one row or a constant column. So this case is a judgement, not a proof: the hidden
           variance must be small both beside the squared value, unless that is zero, and absolutely. A weight
           of 1 is taken for one row, which has no variance to hide. It is spared the absolute limit, but for
           a far looser one if its value was set to zero.
        """
        accurate = self.error <= _VARIANCE_RTOL * self.m2

        pool = self.pooled()
        below_floor = self.m2 + self.error <= VARIANCE_FLOOR * pool.variance * self.weight
        floored = below_floor & (pool.error <= _VARIANCE_RTOL * pool.m2)

        hidden_variance = _ratio(self.error, self.weight)
        is_zero = self.mean == 0
        small_relatively = is_zero | (hidden_variance <= _VARIANCE_RTOL * self.mean**2)
        small_absolutely = hidden_variance <= _MAX_HIDDEN_VARIANCE
        one_row = (self.weight == 1) & (~is_zero | (hidden_variance <= _MAX_HIDDEN_VARIANCE_OF_ZERO))
        constant = (self.m2 == 0) & small_relatively & (small_absolutely | one_row)

        return accurate | floored | constant


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """The quotient, or zero where the denominator is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.inf)
