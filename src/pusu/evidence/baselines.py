"""What the counts say is usual in each column, and a sample of new rows to hold against that.

Counts keep no least or greatest value. They bound the share of training's numbers beyond a point, by the bin
that it lies in or by Cantelli's inequality, and limits are set from those bounds. See docs/mathematics.md.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from pusu.schema.batch import Batch
from pusu.statistics.sparse_counts import SparseCounts

# Fewer rows than this say nothing of a distribution, whether they are new data or a class of training's.
FEWEST_ROWS = 30
_SAMPLED_ROWS, _FEWEST_SAMPLED_ROWS, _SAMPLED_CELLS = 500, 100, 20_000

# Limits, in standard deviations: beyond every class's mean, or beyond the outermost edge of the bins.
_NEAR_MEAN, _FAR_FROM_MEAN = 4.0, 10.0
_NEAR_EDGE, _FAR_FROM_EDGE = 2.5, 15.0
_DWARFED = 10.0  # a positive column's numbers are also far off at this many times less than its low end
_MOST, _STRAYS = 0.5, 0.02  # the shares that may always pass a near limit, and a far one
_SINGLETON = 1.5  # a term was seen once if its count is under this many rows of average weight


class Census(NamedTuple):
    """The rows that a model has counted. Arrays are (classes,)."""

    rows: np.ndarray
    weights: np.ndarray
    pruned: bool

    def highest_share(self, part: np.ndarray, whole: np.ndarray) -> np.ndarray:
        """The share in whichever class has most, so that no mix of classes exceeds it. Classes come last."""
        by_class = _share(part, whole)[..., self.rows >= FEWEST_ROWS].max(axis=-1, initial=0)
        return np.maximum(by_class, _share(part.sum(axis=-1), whole.sum(axis=-1)))

    def rate(self, part: np.ndarray, whole: np.ndarray) -> Rate:
        """From (columns, classes)."""
        return Rate(_share(part.sum(axis=-1), whole.sum(axis=-1)), self.highest_share(part, whole))

    def blank_rate(self, filled: np.ndarray) -> Rate:
        """From the weight of the cells that are not missing, as (columns, classes)."""
        return self.rate(np.maximum(self.weights - filled, 0), self.weights)

    def good_turing(self, counts: SparseCounts, counted: np.ndarray, totals: np.ndarray) -> Rate:
        """By group, the chance that the next term is new: the share of `totals` in terms seen only once.

        `counted` masks the terms that `totals` (groups, classes) is the sum of.
        """
        once = counts.term_totals() < _SINGLETON * self.weights.sum() / self.rows.sum()
        singletons = np.flatnonzero(once & counted)
        places, classes, amounts = counts.entries(singletons)
        cells = counts.groups[singletons[places]] * np.int64(len(self.rows)) + classes
        return self.rate(np.bincount(cells, amounts, totals.size).reshape(totals.shape), totals)


class Rate(NamedTuple):
    """A share of training's cells. Arrays are (columns,)."""

    overall: np.ndarray
    highest: np.ndarray  # in any class


class Limit(NamedTuple):
    """No more than a share of a column's numbers should lie beyond a point. Arrays are (columns,)."""

    side: int  # 1 for above, and -1 for below
    point: np.ndarray
    share: np.ndarray | float


class Spread(NamedTuple):
    """Where training's numbers lay."""

    average: str  # "mean" or "median"
    centre: np.ndarray  # that average, as (columns,)
    limits: list[Limit]

    @classmethod
    def of_moments(
        cls, rows: np.ndarray, mean: np.ndarray, variance: np.ndarray, strays: float = _STRAYS
    ) -> Spread:
        """From (columns, classes). Each limit holds for every class."""
        centre = _share((rows * mean).sum(axis=1), rows.sum(axis=1))
        mean, deviation = np.where(rows > 0, mean, np.nan), np.sqrt(variance)
        limits = [
            Limit(side, side * np.fmax.reduce(side * mean + distance * deviation, axis=1), share)
            for distance, share in ((_NEAR_MEAN, _MOST), (_FAR_FROM_MEAN, strays))
            for side in (1, -1)
        ]
        small = np.fmin.reduce(mean, axis=1) / _DWARFED
        cantelli = _share(variance, variance + (mean - small[:, None]) ** 2).max(axis=1)
        limits.append(Limit(-1, np.where(small > 0, small, np.nan), (1 + cantelli) / 2))
        return cls("mean", centre, limits)

    @classmethod
    def of_sums(cls, rows: np.ndarray, sums: np.ndarray) -> Spread:
        """For counts of unknown variance, which is taken to be as wide as a geometric distribution's."""
        mean = _share(sums, rows)
        return cls.of_moments(rows, mean, mean * (1 + mean), strays=1 / _FAR_FROM_MEAN)  # Markov's inequality

    @classmethod
    def of_histograms(cls, columns: Sequence[Sequence[Histogram]], census: Census) -> Spread:
        """From all the ways that each column is binned. One with no edge gets NaN, which is no limit."""
        uncut = [Histogram((np.nan,), np.zeros((2, len(census.rows))))]
        columns = [[bins for bins in own if bins.edges] or uncut for own in columns]
        median, low, high = np.array([_quantiles(own) for own in columns]).T
        lowest = [min(own, key=lambda bins: bins.edges[0]) for own in columns]
        highest = [max(own, key=lambda bins: bins.edges[-1]) for own in columns]
        below, above = (
            census.rate(
                np.array([bins.counts[end] for bins in outer]),
                np.array([bins.counts.sum(axis=0) for bins in outer]),
            )
            for end, outer in ((0, lowest), (-1, highest))
        )
        # That of a normal distribution with the same two quantiles. A single edge gives none.
        deviation = _share(high - low, -_probit(below.overall) - _probit(above.overall))
        deviation[deviation <= 0] = np.nan
        limits = []
        for side, edge, tail in ((1, high, above), (-1, low, below)):
            near, far = (edge + side * distance * deviation for distance in (_NEAR_EDGE, _FAR_FROM_EDGE))
            if side < 0:
                far = np.where(low > 0, np.fmax(far, low / _DWARFED), far)
            limits += [
                Limit(side, near, np.maximum(_MOST, _odds(tail.highest))),
                Limit(side, far, _STRAYS + _odds(tail.overall)),
            ]
        return cls("median", median, limits)


class Histogram(NamedTuple):
    edges: tuple[float, ...]
    counts: np.ndarray  # (bins, classes)


class Baseline(Struct, frozen=True):
    """What is usual in some columns. Whatever the counts cannot tell is None."""

    columns: tuple[str, ...]
    # Gives (rows, columns), with NaN for a missing cell: numbers, or the share of each cell that is unseen.
    read: Callable[[Batch], np.ndarray]
    blank: Rate | None = None
    spread: Spread | None = None
    unseen: Rate | None = None
    terms: str = "values"  # what may be unseen
    terms_per_cell: float = 1.0


class Sample(NamedTuple):
    """A bottom-k sample of rows, as each baseline reads them. Samples add, and never hold over k rows."""

    capacity: int
    keys: np.ndarray  # as if each row of the input had drawn one, uniformly between 0 and 1
    cells: list[np.ndarray]  # by baseline

    @classmethod
    def of(cls, baselines: Sequence[Baseline], batch: Batch) -> Sample:
        """Reads only as many rows as can be among the k of the input so far, so later batches cost less."""
        width = max(1, sum(len(baseline.columns) for baseline in baselines))
        capacity = min(_SAMPLED_ROWS, max(_FEWEST_SAMPLED_ROWS, _SAMPLED_CELLS // width))
        share = min(1.0, capacity / (batch.start + batch.size))
        random = np.random.default_rng(batch.start)
        rows = np.sort(random.choice(batch.size, int(share * batch.size + random.random()), replace=False))
        if not len(rows):
            return NO_SAMPLE
        thinned = batch if len(rows) == batch.size else batch.take(rows)
        return cls(capacity, share * random.random(len(rows)), [own.read(thinned) for own in baselines])

    def merged(self, other: Sample) -> Sample:
        if not (self.cells and other.cells):
            return self if self.cells else other
        keys = np.concatenate([self.keys, other.keys])
        kept = np.argsort(keys)[: self.capacity]
        cells = [np.concatenate(both)[kept] for both in zip(self.cells, other.cells, strict=True)]
        return Sample(self.capacity, keys[kept], cells)


NO_SAMPLE = Sample(0, np.zeros(0), [])


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.inf)


def _odds(shares: np.ndarray) -> np.ndarray:
    """A little over a small share, and 1 from a half: an outer bin that is so full might hold anything."""
    return shares / np.maximum(1 - shares, shares)


def _probit(shares: np.ndarray) -> np.ndarray:
    """The standard normal quantile, by Tukey's lambda approximation, which is finite at 0 and 1."""
    return 4.91 * (shares**0.14 - (1 - shares) ** 0.14)


def _quantiles(histograms: Sequence[Histogram]) -> tuple[float, float, float]:
    """A column's median, interpolated between the edges of all its bins; and its first and last edge."""
    edges = np.concatenate([bins.edges for bins in histograms])
    running = [bins.counts.sum(axis=1).cumsum() for bins in histograms]
    shares = np.concatenate([_share(own[:-1], own[-1]) for own in running])
    edges, shares = np.sort(edges), np.sort(shares)
    return float(np.interp(0.5, shares, edges)), edges[0], edges[-1]
