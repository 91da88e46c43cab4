"""Binned numbers, and pairs of columns. Each is a table fixed in the plan, whose cells are terms."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import compress
from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from pusu.distributions import log_ratio
from pusu.evidence.baselines import Baseline, Census, Histogram, Spread
from pusu.evidence.binning import Binning, NumericBins, quantile_bins, row_binnings
from pusu.evidence.description import Intervals, Levels, LookupTable, Scope, Term
from pusu.evidence.likelihoods import Lidstone, ShrunkLogRatio
from pusu.evidence.params import FeatureParams, LogRatioParams
from pusu.evidence.protocol import Context, FittedFeature, RowScorer
from pusu.evidence.tables import FittedTables
from pusu.evidence.terms import TermFeature
from pusu.kernels.bins import NO_LEVEL, cell_terms
from pusu.kernels.rows import add_tables
from pusu.runtime.arrays import lengths_to_indptr
from pusu.schema.batch import Batch
from pusu.schema.categories import MISSING_SHOWN
from pusu.schema.columns import Schema
from pusu.schema.labels import Classes
from pusu.schema.row import RowLayout
from pusu.statistics.base import Statistics
from pusu.statistics.sparse_counts import SparseCounts, TermMatrix, TermSet
from pusu.statistics.vocabulary import Vocabulary

_PLAIN_BINS = 10

# The axes of one table: a column alone, or a pair.
type Interaction = Annotated[tuple[Binning, ...], Meta(min_length=1, max_length=2)]


class _Encoder(NamedTuple):
    """Each column is cut once, finely enough for all its tables. The arrays are those of `cell_terms`."""

    finest: list[Binning]
    columns: np.ndarray
    starts: np.ndarray
    addends: np.ndarray


class BinnedFeature(TermFeature, frozen=True, tag="binned"):
    interactions: tuple[Interaction, ...]
    count_missing: bool  # as a level like any other; otherwise such a row is in no cell
    reads = ("numbers", "values")
    chose_bins: ClassVar[bool] = True

    def __post_init__(self) -> None:
        kinds = {(binning.column, type(binning)) for axes in self.interactions for binning in axes}
        if sorted(self.columns) != sorted(column for column, _ in kinds):
            raise ValueError("its tables do not fit its columns")

    @classmethod
    def of(cls, interactions: Sequence[Interaction], count_missing: bool) -> Self:
        columns = dict.fromkeys(binning.column for axes in interactions for binning in axes)
        return cls(tuple(columns), tuple(interactions), count_missing)

    @classmethod
    def for_columns(cls, schema: Schema, sample: Batch, tuned: bool) -> list[Self]:
        """In tuned mode, selection makes this feature."""
        if tuned or not (names := schema.names_of("binned")):
            return []
        tables = [tuple(quantile_bins(name, sample.numbers(name), [_PLAIN_BINS])) for name in names]
        return [cls.of(tables, count_missing=False)]

    def renamed(self, rename: Callable[[str], str]) -> Self:
        tables = [
            tuple(replace(own, column=rename(own.column)) for own in axes) for axes in self.interactions
        ]
        return self.of(tables, self.count_missing)

    @cached_property
    def shapes(self) -> list[tuple[int, ...]]:
        return [
            tuple(len(binning) - (not self.count_missing) for binning in axes) for axes in self.interactions
        ]

    @cached_property
    def starts(self) -> np.ndarray:
        """Each table's first term. Its cells follow in C order."""
        return lengths_to_indptr(np.array([np.prod(shape) for shape in self.shapes]))

    @cached_property
    def term_set(self) -> TermSet:
        return TermSet(
            len(self.shapes), np.repeat(np.arange(len(self.shapes), dtype=np.int32), np.diff(self.starts))
        )

    @cached_property
    def _encoder(self) -> _Encoder:
        by_column: dict[str, list[Binning]] = {name: [] for name in self.columns}
        for binning in (binning for axes in self.interactions for binning in axes):
            by_column[binning.column].append(binning)
        # A column's binnings are all of one class, as `__post_init__` checks.
        finest = {name: first.refined(rest) for name, (first, *rest) in by_column.items()}  # type: ignore[arg-type]
        places = {name: place for place, name in enumerate(finest)}
        columns, addends = [], []
        for axes, shape, start in zip(self.interactions, self.shapes, self.starts.tolist(), strict=False):
            # A single column is paired with itself, with a stride of 0.
            strides = (shape[1], 1) if len(axes) == 2 else (1, 0)
            for axis, stride, offset in zip((0, -1), strides, (start, 0), strict=True):
                levels = axes[axis].levels_within(finest[axes[axis].column])  # type: ignore[arg-type]
                addends.append(np.where(levels < shape[axis], offset + levels * stride, NO_LEVEL))
                columns.append(places[axes[axis].column])
        starts = lengths_to_indptr(np.array([len(part) for part in addends]))[:-1]
        layout = (
            np.reshape(columns, (-1, 2)),
            starts.reshape(-1, 2),
            np.concatenate(addends).astype(np.int32),
        )
        return _Encoder(list(finest.values()), *layout)

    def encode(self, batch: Batch, vocabulary: Vocabulary | None, grow: bool = False) -> TermMatrix:
        _, *layout = self._encoder
        levels = np.array([binning.transform(batch) for binning in self._encoder.finest])
        terms = cell_terms.for_workload(2 * batch.size * len(self.shapes))(levels, *layout)
        for name, rows in batch.omitted.items():
            reads_it = [any(binning.column == name for binning in axes) for axes in self.interactions]
            terms[np.outer(rows, reads_it)] = -1
        return TermMatrix.of_table(terms)

    def fit(self, statistics: Statistics, params: FeatureParams, context: Context) -> FittedFeature | None:
        assert isinstance(statistics, SparseCounts)
        for binning in (binning for axes in self.interactions for binning in axes):
            binning.require_fit(context.schema)
        if not isinstance(params, LogRatioParams):
            return FittedBins(self, statistics, Lidstone(self.term_distribution, statistics, params), context)
        # Tables with no weight are counted for a later tuning. Scoring does not read their columns.
        weighted = [weight > 0 for _, weight in zip(self.interactions, params.weights, strict=True)]
        if not any(weighted):
            return None
        feature = self.of(list(compress(self.interactions, weighted)), self.count_missing)
        entries = statistics.entries(np.flatnonzero(np.array(weighted)[statistics.groups]))
        assert feature.term_set.fixed is not None
        counts = SparseCounts(feature.term_set, feature.term_set.fixed, statistics.rows, entries)
        params = replace(params, weights=tuple(compress(params.weights, weighted)))
        return FittedBins(feature, counts, _TableLogRatio(feature, counts, params, context.classes), context)


class _TableLogRatio(ShrunkLogRatio):
    """Here a cell's evidence depends on its whole table: on its neighbours, and on a pair's margins."""

    def __init__(
        self, feature: BinnedFeature, counts: SparseCounts, params: LogRatioParams, classes: Classes
    ) -> None:
        super().__init__(counts, params, classes)
        self._feature = feature

    def _log_ratios(self, terms: np.ndarray, groups: np.ndarray) -> np.ndarray:
        feature, logs = self._feature, np.empty((len(terms), len(self._scales)))
        runs = np.split(np.arange(len(terms)), np.flatnonzero(np.diff(groups)) + 1) if len(terms) else []
        for places in runs:
            table = groups[places[0]]
            start, end = feature.starts[table : table + 2]
            counts = (self._counts.dense(np.arange(start, end)) / self._scales).reshape(
                *feature.shapes[table], -1
            )
            bandwidths = tuple(binning.bandwidth for binning in feature.interactions[table])
            blanks = [size - 1 for size in feature.shapes[table]] if feature.count_missing else []
            logs[places] = log_ratio.grid_evidence(
                counts,
                bandwidths,
                self._smoothing,
                terms[places] - start,
                blanks=blanks,
                blank_rows=self._blank_rows,
            )
        return logs


class FittedBins(FittedTables):
    feature: BinnedFeature

    @property
    def table_columns(self) -> list[tuple[str, ...]]:
        return [tuple(binning.column for binning in axes) for axes in self.feature.interactions]

    def row_scorer(self, layout: RowLayout) -> RowScorer | None:
        if (evidence := self.whole_evidence()) is None:
            return None
        finest, *tables = self.feature._encoder
        return partial(add_tables.compiled, *row_binnings(finest, layout), *tables, *evidence)

    def _axes(self, table: int) -> tuple[Levels | Intervals, ...]:
        return tuple(binning.axis(self.feature.count_missing) for binning in self.feature.interactions[table])

    def _intervals(self, term: int) -> dict[str, str]:
        """By column, the intervals of numbers that a cell lies in."""
        table = self.counts.groups[term]
        levels = np.unravel_index(term - self.feature.starts[table], self.feature.shapes[table])
        return {
            axis.column: axis.show(int(level))
            for axis, level in zip(self._axes(table), levels, strict=True)
            if isinstance(axis, Intervals) and level <= len(axis.edges)
        }

    def event(self, term: int) -> tuple[tuple[str, ...], str]:
        name = self.feature.interactions[self.counts.groups[term]][0].column  # a plain model has no pairs
        return (name,), f"{name} is {self._intervals(term).get(name, MISSING_SHOWN)}"

    def cell_note(self, term: int, columns: tuple[str, ...]) -> str:
        intervals = self._intervals(term)
        return (
            "bin " + " & ".join(intervals[name] for name in columns if name in intervals) if intervals else ""
        )

    def _margins(self) -> Iterator[tuple[Binning, np.ndarray]]:
        """Each axis of each table with its counts, as (levels, classes). Single columns come first."""
        feature = self.feature
        for table in sorted(range(len(feature.shapes)), key=lambda table: len(feature.shapes[table])):
            counts = self.counts.dense(np.arange(*feature.starts[table : table + 2]))
            grid, axes = counts.reshape(*feature.shapes[table], -1), feature.interactions[table]
            for axis, binning in enumerate(axes):
                yield binning, grid if len(axes) == 1 else grid.sum(axis=1 - axis)

    def baselines(self, census: Census) -> list[Baseline]:
        histograms: dict[str, list[Histogram]] = {}
        for binning, counts in self._margins():
            if isinstance(binning, NumericBins):
                filled = counts[: len(binning) - 1]
                histograms.setdefault(binning.column, []).append(Histogram(binning.edges, filled))
        if not (names := tuple(histograms)):
            return []
        return [
            Baseline(
                names,
                lambda batch: np.array([batch.numbers(name) for name in names]).T,
                census.blank_rate(np.array([first.counts.sum(axis=0) for first, *_ in histograms.values()])),
                Spread.of_histograms(list(histograms.values()), census),
            )
        ]

    def describe(self, scope: Scope) -> list[Term]:
        tables: list[Term] = []
        for table, (start, end) in enumerate(zip(self.feature.starts, self.feature.starts[1:], strict=False)):
            axes, terms = self._axes(table), np.arange(start, end)
            chosen = self.feature.chose_bins and len(axes) == 1
            tables.append(
                LookupTable(
                    axes,
                    len(terms),
                    self.weight(table),
                    self.counts.totals[table],
                    bins=len(terms) - self.feature.count_missing if chosen else None,
                    counts=self.counts.dense(terms) if scope is Scope.SUMMARY and len(axes) == 1 else None,
                    evidence=self.scorer.each(terms) if scope is Scope.FULL else None,
                )
            )
        return tables


FEATURE = BinnedFeature
