"""The ways to cut a column into a few levels. The last level is always "missing"."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct

from pusu.evidence.description import Intervals, Levels
from pusu.evidence.params import Finite, NonNegative
from pusu.kernels.bins import bin_numbers
from pusu.runtime.arrays import lengths_to_indptr
from pusu.schema.batch import Batch
from pusu.schema.columns import Reads, Schema
from pusu.schema.row import RowLayout, Slot
from pusu.schema.typed import Categories

_CAPPING_ROUNDS = 5  # enough for the cap on a value's count to settle
_FEWEST_ROWS_PER_VALUE = 5
_REACH, _GEOMETRIC_EDGES = 4, 48
_ROUNDING = 1e-9


class NumericBins(Struct, frozen=True, tag_field="type", tag="bins", forbid_unknown_fields=True):
    """Level i is `edges[i - 1] < x <= edges[i]`. The SQL export must match this."""

    column: str
    edges: tuple[Finite, ...]
    bandwidth: NonNegative = 0.0  # in bins: when scored, a bin borrows counts from neighbours about this far

    def __post_init__(self) -> None:
        if any(low >= high for low, high in pairwise(self.edges)):
            raise ValueError("the edges of its bins do not rise")

    def __len__(self) -> int:
        return len(self.edges) + 2

    def levels_of(self, numbers: np.ndarray) -> np.ndarray:
        levels = np.empty(len(numbers), np.int32)
        kernel = bin_numbers.for_workload(len(numbers) * (1 + len(self.edges)))
        kernel(np.require(numbers, requirements=["C", "W"]), np.array(self.edges, np.float64), levels)
        return levels

    def transform(self, batch: Batch) -> np.ndarray:
        """Each row's level."""
        return self.levels_of(batch.numbers(self.column))

    def in_row(self, layout: RowLayout) -> tuple[Slot, tuple[float, ...]]:
        """Where one row's cell will be, and the edges that are still to cut it."""
        return layout.number(self.column), self.edges

    def refined(self, others: Sequence[NumericBins]) -> NumericBins:
        """Bins from which these and the others can all be read off."""
        return NumericBins(
            self.column, tuple(sorted({edge for own in (self, *others) for edge in own.edges}))
        )

    def levels_within(self, finer: NumericBins) -> np.ndarray:
        """The level that each of the finer ones lies in."""
        return self.levels_of(np.array([*finer.edges, np.inf, np.nan]))

    def require_fit(self, schema: Schema) -> None:
        _require_reads(schema, self.column, "numbers")

    def axis(self, has_missing: bool) -> Intervals:
        return Intervals(self.column, self.edges, has_missing)


class CategoryLevels(Struct, frozen=True, tag_field="type", tag="levels", forbid_unknown_fields=True):
    """A level for each of some keys. Any other value gets `len(self)`, which is no level."""

    column: str
    keys: tuple[str, ...]

    @property
    def bandwidth(self) -> float:
        return 0.0  # categories have no neighbours

    def __len__(self) -> int:
        return len(self.keys) + 1

    def levels_of(self, keys: Sequence[str]) -> np.ndarray:
        levels = {key: level for level, key in enumerate((*self.keys, ""))}
        return np.array([levels.get(key, len(self)) for key in keys], np.int32)

    def transform(self, batch: Batch) -> np.ndarray:
        categories = batch.categories(self.column)
        return self.levels_of(categories.keys).take(categories.codes)

    def in_row(self, layout: RowLayout) -> tuple[Slot, tuple[float, ...]]:
        return layout.category(self.column, lambda key: int(self.levels_of([key])[0])), ()

    def refined(self, others: Sequence[CategoryLevels]) -> CategoryLevels:
        return CategoryLevels(
            self.column, tuple(dict.fromkeys(key for own in (self, *others) for key in own.keys))
        )

    def levels_within(self, finer: CategoryLevels) -> np.ndarray:
        return np.append(self.levels_of([*finer.keys, ""]), len(self))

    def require_fit(self, schema: Schema) -> None:
        _require_reads(schema, self.column, "values")

    def axis(self, has_missing: bool) -> Levels:
        return Levels(self.column, (*self.keys, "") if has_missing else self.keys)


Binning = NumericBins | CategoryLevels


def row_binnings(binnings: Sequence[Binning], layout: RowLayout) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `slots`, `edges` and `edge_starts` from which `kernels.rows` finds one row's levels."""
    slots, edges = zip(*(binning.in_row(layout) for binning in binnings), strict=True)
    return np.array(slots), np.concatenate(edges), lengths_to_indptr(np.array(list(map(len, edges))))


def _require_reads(schema: Schema, column: str, reads: Reads) -> None:
    if schema.by_name[column].reads != reads:
        raise ValueError("its tables do not fit its columns")


def common_values(categories: Categories, most: int) -> tuple[str, ...]:
    """The commonest first. A rare one would put a private detail into the plan, and is left out."""
    sizes = Counter[str]()
    for key, rows in zip(categories.keys, np.bincount(categories.codes).tolist(), strict=True):
        sizes[key] += rows
    common = [key for key, rows in sizes.items() if key and rows >= _FEWEST_ROWS_PER_VALUE]
    return tuple(sorted(common, key=lambda key: (-sizes[key], key))[:most])


def quantile_bins(name: str, numbers: np.ndarray, sizes: Sequence[int]) -> list[NumericBins]:
    """One binning into each of these numbers of equally full bins."""
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    return [NumericBins(name, quantile_edges(values, counts, bins)) for bins in sizes]


def quantile_edges(values: np.ndarray, counts: np.ndarray, bins: int) -> tuple[float, ...]:
    """Edges for equally full bins, from sorted distinct values and their counts.

    Counts are capped at one bin's worth, so that a very common value gets one bin and not several.
    """
    if len(values) <= bins:
        return _midpoints(values, np.arange(len(values) - 1))
    cap = counts.sum() / bins
    for _ in range(_CAPPING_ROUNDS if counts.max() > cap else 0):
        cap = np.minimum(counts, cap).sum() / bins
    running = np.cumsum(np.minimum(counts, cap))
    last = np.unique(np.searchsorted(running, np.arange(1, bins) * running[-1] / bins - _ROUNDING))
    return _midpoints(values, last[last < len(values) - 1])


def uniform_edges(values: np.ndarray, bins: int) -> tuple[float, ...]:
    """Edges for equally wide bins, each moved to the middle of the gap that it falls in."""
    if len(values) <= bins:
        return _midpoints(values, np.arange(len(values) - 1))
    above = np.unique(np.searchsorted(values, np.linspace(values[0], values[-1], bins + 1)[1:-1], "right"))
    return _midpoints(values, above[above < len(values)] - 1)


def geometric_edges(values: np.ndarray) -> tuple[float, ...]:
    """Edges at a fixed ratio, well past the positive `values`, whose long tail a few rows do not show."""
    positive = values[values > 0]
    if not len(positive):
        return ()
    low, high = positive[0] / _REACH, positive[-1] * _REACH
    return tuple(sorted({float(f"{edge:.3g}") for edge in np.geomspace(low, high, _GEOMETRIC_EDGES)}))


def _midpoints(values: np.ndarray, last: np.ndarray) -> tuple[float, ...]:
    """An edge after each of `values[last]`: short to write, and strictly below the next value."""
    edges = []
    for low, high in zip(values[last].tolist(), values[last + 1].tolist(), strict=True):
        middle = float(f"{(low + high) / 2:.12g}")
        edges.append(middle if low <= middle < high else low)
    return tuple(edges)
