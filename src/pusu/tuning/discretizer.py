"""Unsupervised discretisation: the ways that each column of the sample might be cut into levels.

No one way is chosen. Each is offered to the stacking regression, whose weights then decide how smooth a
column's evidence is.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple, cast

import numpy as np

from pusu.evidence.binning import (
    Binning,
    NumericBins,
    geometric_edges,
    quantile_edges,
    uniform_edges,
)
from pusu.schema.batch import Batch


class Cut(NamedTuple):
    bins: int
    fewest_rows: int = 0  # that it is tried with
    bandwidth: float = 0.0  # in bins
    equal_width: bool = False  # and not equally full


_TREND = Cut(16, bandwidth=5.0)  # so smoothed that it keeps little but a rise or a fall
_MAIN_EFFECT_CUTS = (
    _TREND,
    Cut(3),
    *(Cut(bins, fewest_rows=8 * bins) for bins in (8, 24, 64)),
    Cut(32, bandwidth=2.0),
    Cut(16, fewest_rows=1024, equal_width=True),  # sets apart a rare, distant cluster
)
_WIDE_TABLE_CUTS = (_TREND, Cut(8, fewest_rows=64))
# Past this many classes, 64 bins may be too few to tell them apart, and one finer cut is added.
_MANY_CLASSES, _BINS_PER_CLASS, _MOST_BINS, _FINE_BANDWIDTH = 26, 4, 512, 0.8
_FEW_ROWS = 2000
_FEWEST_SMOOTHED_BINS = 5


class BinnedColumn(NamedTuple):
    column: str
    binning: Binning | None  # None for a category with all its values, which needs no table in the plan
    levels: np.ndarray  # of each row
    n_levels: int
    blank: int | None = None  # the level of missing cells, if some row is in it

    @property
    def bandwidth(self) -> float:
        return 0.0 if self.binning is None else self.binning.bandwidth


class Discretizer(ABC):
    """Of one column."""

    column: str
    codes: np.ndarray  # each row's place among the column's sorted values

    @staticmethod
    def of(batch: Batch, name: str) -> Discretizer:
        return _Numbers(batch, name) if batch.specs[name].reads == "numbers" else _Categories(batch, name)

    @abstractmethod
    def main_effect_binnings(self, wide: bool, n_classes: int) -> list[BinnedColumn]:
        """For the column alone."""

    def cut_by(self, binnings: Iterable[Binning]) -> list[BinnedColumn]:
        """As a plan has it counted."""
        return self.main_effect_binnings(wide=False, n_classes=2)

    def spare_binnings(self, wide: bool) -> list[Binning]:
        """To be counted with no weight, for when the model has more rows."""
        return []

    def _cut(self, binning: Binning, levels: np.ndarray, has_blanks: bool) -> BinnedColumn:
        """`levels` are those of the column's sorted values."""
        blank = len(binning) - 1 if has_blanks else None
        return BinnedColumn(self.column, binning, levels.take(self.codes), len(binning), blank)


class _Numbers(Discretizer):
    def __init__(self, batch: Batch, name: str) -> None:
        self.column = name
        self._values, self.codes, self._counts = np.unique(
            batch.numbers(name), return_inverse=True, return_counts=True
        )
        self._made: dict[Cut, NumericBins] = {}

    def main_effect_binnings(self, wide: bool, n_classes: int) -> list[BinnedColumn]:
        if wide:
            return self._binned(_WIDE_TABLE_CUTS)
        fine = Cut(min(_BINS_PER_CLASS * n_classes, _MOST_BINS), bandwidth=_FINE_BANDWIDTH)
        return self._binned((*_MAIN_EFFECT_CUTS, fine) if n_classes > _MANY_CLASSES else _MAIN_EFFECT_CUTS)

    def _binned(self, cuts: Iterable[Cut]) -> list[BinnedColumn]:
        return self.cut_by(
            dict.fromkeys(self._bins(cut) for cut in cuts if cut.fewest_rows <= len(self.codes))
        )

    def cut_by(self, binnings: Iterable[Binning]) -> list[BinnedColumn]:
        has_blanks = bool(np.isnan(self._values[-1]))
        return [
            self._cut(bins, cast(NumericBins, bins).levels_of(self._values), has_blanks) for bins in binnings
        ]

    def spare_binnings(self, wide: bool) -> list[Binning]:
        if wide or len(self.codes) >= _FEW_ROWS:
            return [self._bins(_WIDE_TABLE_CUTS[-1])]
        tail = [NumericBins(self.column, geometric_edges(self._values))] if len(self._values) > 2 else []
        return [*map(self._bins, _MAIN_EFFECT_CUTS), *tail]

    def _bins(self, cut: Cut) -> NumericBins:
        if cut not in self._made:
            self._made[cut] = self._make_bins(cut)
        return self._made[cut]

    def _make_bins(self, cut: Cut) -> NumericBins:
        known = slice(-1 if np.isnan(self._values[-1]) else None)  # NaN is sorted last
        values, counts = self._values[known], self._counts[known]
        edges = (
            uniform_edges(values, cut.bins) if cut.equal_width else quantile_edges(values, counts, cut.bins)
        )
        # Where ties leave fewer bins than were asked for, the bandwidth keeps its share of them.
        bins = len(edges) + 1
        return NumericBins(
            self.column, edges, cut.bandwidth * bins / cut.bins if bins >= _FEWEST_SMOOTHED_BINS else 0.0
        )


class _Categories(Discretizer):
    def __init__(self, batch: Batch, name: str) -> None:
        categories = batch.categories(name)
        self.column, self._keys = name, sorted(set(categories.keys))
        places = {key: place for place, key in enumerate(self._keys)}
        self.codes = np.array([places[key] for key in categories.keys], np.int32).take(categories.codes)

    def main_effect_binnings(self, wide: bool, n_classes: int) -> list[BinnedColumn]:
        return [BinnedColumn(self.column, None, self.codes, len(self._keys), None if self._keys[0] else 0)]
