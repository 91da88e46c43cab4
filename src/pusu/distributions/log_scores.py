"""Logarithms that stay exact where a probability is zero.

Without smoothing a count of zero has the logarithm minus infinity, and sums and differences of infinities
are NaN. So a product is kept as two arrays: the log of its factors that are not zero, and the number that
are. Both are linear, so they can be added, subtracted and weighted.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

# Zero factors are counted in floating point, since terms carry weights. Fewer than this are none.
NO_ZEROS = 1e-9

type Index = int | slice | np.ndarray | tuple[object, ...]


class LogScores:
    """An array of logarithms. `zeros` is None where no factor is zero, as is usual."""

    __slots__ = ("finite", "zeros")
    __array_ufunc__ = None  # so that `array * scores` comes here

    def __init__(self, finite: np.ndarray, zeros: np.ndarray | None = None) -> None:
        self.finite, self.zeros = finite, zeros

    @classmethod
    def log(cls, values: ArrayLike) -> LogScores:
        """The logarithms of values that are not negative."""
        values = np.asarray(values, dtype=np.float64)
        if values.size == 0 or values.min() > 0:
            return cls(np.log(values))
        zero = values <= 0
        return cls(np.log(np.where(zero, 1.0, values)), zero.astype(np.float64))

    @classmethod
    def from_real(cls, logs: np.ndarray) -> LogScores:
        """The inverse of `to_real`."""
        infinite = np.isinf(logs)
        if not infinite.any():
            return cls(logs)
        return cls(np.where(infinite, 0.0, logs), np.where(infinite, -np.sign(logs), 0.0))

    @classmethod
    def combine(cls, linear: Callable[..., np.ndarray], *parts: LogScores) -> LogScores:
        """Apply a function that is linear in its arrays: one that only moves, sums or scales their cells."""
        finite = linear(*(part.finite for part in parts))
        if all(part.zeros is None for part in parts):
            return cls(finite)
        return cls(finite, linear(*(part.zero_counts for part in parts)))

    @classmethod
    def concatenate(cls, parts: Sequence[LogScores]) -> LogScores:
        return parts[0] if len(parts) == 1 else cls.combine(lambda *arrays: np.concatenate(arrays), *parts)

    def map(self, linear: Callable[[np.ndarray], np.ndarray]) -> LogScores:
        """`combine`, for these alone."""
        return LogScores(linear(self.finite), None if self.zeros is None else linear(self.zeros))

    @property
    def zero_counts(self) -> np.ndarray:
        return np.zeros(np.shape(self.finite)) if self.zeros is None else self.zeros

    def nonzero(self) -> np.ndarray:
        """Where the logarithm is not 0."""
        return self.finite != 0 if self.zeros is None else (self.finite != 0) | (self.zeros != 0)

    def any(self, axis: int) -> np.ndarray:
        """Where some logarithm along the axis is not 0."""
        return np.asarray(self.nonzero().any(axis=axis))

    def to_real(self) -> np.ndarray:
        """Ordinary logarithms: minus infinity with a zero factor, and plus infinity with a zero divisor."""
        if self.zeros is None:
            return self.finite
        return np.where(np.abs(self.zeros) < NO_ZEROS, self.finite, np.copysign(np.inf, -self.zeros))

    def comparable(self) -> np.ndarray:
        """Scores (rows, classes) as real numbers that rank the classes as next to no smoothing would.

        A class with a zero factor is impossible. Where some have zero divisors, only those with the most are
        possible. The result may be `finite` itself.
        """
        if self.zeros is None:
            return self.finite
        fewest = self.zeros.min(axis=1, keepdims=True, initial=0.0)
        return np.where(self.zeros < fewest + NO_ZEROS, self.finite, -np.inf)

    def __len__(self) -> int:
        return len(self.finite)

    def __getitem__(self, index: Index) -> LogScores:
        return self.map(lambda array: array[index])  # type: ignore[index]

    def __add__(self, other: LogScores) -> LogScores:
        return self._with(other, np.add)

    def __sub__(self, other: LogScores) -> LogScores:
        return self._with(other, np.subtract)

    def _with(self, other: LogScores, operation: np.ufunc) -> LogScores:
        if (
            self.zeros is None and other.zeros is None
        ):  # on small arrays, `combine` would cost more than the sum
            return LogScores(operation(self.finite, other.finite))
        return LogScores.combine(operation, self, other)

    def __mul__(self, weights: np.ndarray | float) -> LogScores:
        return self.map(lambda array: array * weights)

    __rmul__ = __mul__

    def __neg__(self) -> LogScores:
        return self.map(np.negative)

    def __iadd__(self, other: LogScores) -> LogScores:
        self.finite += other.finite
        if other.zeros is not None:
            self.zeros = self.zero_counts + other.zeros
        return self
