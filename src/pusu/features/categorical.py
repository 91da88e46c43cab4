"""Columns whose every different value is a term."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Self

import numpy as np

from pusu.distributions import log_ratio
from pusu.evidence.baselines import Baseline, Census
from pusu.evidence.description import SUMMARY_VALUES, Levels, LookupTable, Scope, Term
from pusu.evidence.likelihoods import Lidstone, ShrunkLogRatio
from pusu.evidence.params import FeatureParams, LogRatioParams
from pusu.evidence.protocol import Context, Coverage, FittedFeature, RowScorer
from pusu.evidence.tables import FittedTables
from pusu.evidence.terms import TermFeature
from pusu.kernels.rows import add_categories
from pusu.runtime.arrays import lengths_to_indptr
from pusu.runtime.strings import Strings
from pusu.schema.batch import Batch
from pusu.schema.columns import Schema
from pusu.schema.row import RowLayout
from pusu.schema.typed import Categories
from pusu.statistics.base import Statistics
from pusu.statistics.sparse_counts import SparseCounts, TermMatrix, TermSet
from pusu.statistics.vocabulary import Vocabulary, spans_in

# The share of a batch's cells that are unseen is judged on about this many rows.
_ROWS_LOOKED_AT = 4000


class CategoricalFeature(TermFeature, frozen=True, tag="categorical"):
    """Each column is a group of terms, whose text is the category's key."""

    count_missing: bool  # as a value like any other
    reads = ("values",)

    @classmethod
    def for_columns(cls, schema: Schema, sample: Batch, tuned: bool) -> list[Self]:
        """In tuned mode, selection makes this feature."""
        names = schema.names_of("categorical")
        return [cls(names, count_missing=False)] if names and not tuned else []

    @property
    def term_set(self) -> TermSet:
        return TermSet(len(self.columns))

    def encode(self, batch: Batch, vocabulary: Vocabulary | None, grow: bool = False) -> TermMatrix:
        assert vocabulary
        columns = [batch.categories(name) for name in self.columns]
        lengths = np.array([len(column.keys) for column in columns])
        keys = [key for column in columns for key in column.keys]
        found = self.find(keys, np.repeat(np.arange(len(columns)), lengths), vocabulary, grow)
        omitted = batch.omitted
        if batch.size == 1 and not omitted:
            return TermMatrix.of_table(found[None])
        terms = np.empty((batch.size, len(columns)), np.int32)
        for place, start in enumerate(lengths_to_indptr(lengths)[:-1].tolist()):
            terms[:, place] = found[start:].take(columns[place].codes)
            if (rows := omitted.get(self.columns[place])) is not None:
                terms[rows, place] = -1
        return TermMatrix.of_table(terms)

    def find(
        self, keys: list[str], groups: np.ndarray, vocabulary: Vocabulary, grow: bool = False
    ) -> np.ndarray:
        """Each key's term in its group, or -1."""
        strings = Strings.of(keys)
        spans = spans_in(strings, groups)
        counted = slice(None) if self.count_missing else spans[:, 1] > 0
        found = np.full(len(spans), -1, np.int32)
        found[counted] = vocabulary.find(strings.padded(), spans[counted], grow)
        return found

    def held_values(self, statistics: Statistics) -> Mapping[str, Collection[str]]:
        assert isinstance(statistics, SparseCounts) and statistics.vocabulary
        held: dict[str, set[str]] = {name: set() for name in self.columns}
        for term, group in enumerate(statistics.groups.tolist()):
            held[self.columns[group]].add(statistics.vocabulary.spelling(term))
        return held

    def fit(self, statistics: Statistics, params: FeatureParams, context: Context) -> FittedFeature:
        assert isinstance(statistics, SparseCounts)
        if isinstance(params, LogRatioParams):
            return FittedCategories(
                self, statistics, _ValueLogRatio(statistics, params, context.classes), context
            )
        return FittedCategories(
            self, statistics, Lidstone(self.term_distribution, statistics, params), context
        )


class _ValueLogRatio(ShrunkLogRatio):
    """A missing cell's evidence also depends on how many rows support it."""

    def _log_ratios(self, terms: np.ndarray, groups: np.ndarray) -> np.ndarray:
        assert self._counts.vocabulary
        logs = super()._log_ratios(terms, groups)
        if len(blank := np.flatnonzero(self._counts.vocabulary.are_empty(terms))):
            counts = self._counts.dense(terms[blank]) / self._scales
            logs[blank] *= log_ratio.blank_support(counts, self._blank_rows)
        return logs


class FittedCategories(FittedTables):
    feature: CategoricalFeature

    @property
    def table_columns(self) -> list[tuple[str, ...]]:
        return [(name,) for name in self.feature.columns]

    def _key(self, term: int) -> str:
        assert self.counts.vocabulary
        return self.counts.vocabulary.spelling(term)

    def event(self, term: int) -> tuple[tuple[str, ...], str]:
        name = self.feature.columns[self.counts.groups[term]]
        return (name,), f"{name} = {self.schema.by_name[name].normalizer.show(self._key(term))}"

    def value_counts(self, batch: Batch, column: str) -> np.ndarray | None:
        if column not in self.feature.columns:
            return None
        terms = self.encode(batch).indices.reshape(batch.size, -1)[:, self.feature.columns.index(column)]
        return self.counts.dense(np.maximum(terms, 0)) * (terms >= 0)[:, None]

    def row_scorer(self, layout: RowLayout) -> RowScorer | None:
        if (evidence := self.whole_evidence()) is None:
            return None
        slots = [
            layout.category(name, partial(self._term, at)) for at, name in enumerate(self.feature.columns)
        ]
        return partial(add_categories.compiled, np.array(slots), *evidence)

    def _term(self, group: int, key: str) -> int:
        assert self.counts.vocabulary
        return int(self.feature.find([key], np.array([group]), self.counts.vocabulary)[0])

    def note_unseen(self, batch: Batch, terms: TermMatrix, known: np.ndarray, coverage: Coverage) -> None:
        step = 1 + batch.size // _ROWS_LOOKED_AT
        unknown = terms.indices.reshape(batch.size, -1)[::step] < 0
        for place, name in enumerate(self.feature.columns):
            filled = _filled(batch.categories(name), step)
            coverage.filled[name] += step * int(np.count_nonzero(filled))
            coverage.unseen[name] += step * int(np.count_nonzero(filled & unknown[:, place]))

    def baselines(self, census: Census) -> list[Baseline]:
        counts = self.counts
        assert counts.vocabulary
        blank = counts.vocabulary.are_empty(np.arange(len(counts.groups)))
        filled = counts.totals.copy()
        filled[counts.groups[blank]] -= counts.dense(np.flatnonzero(blank))
        unseen = census.good_turing(counts, ~blank, filled)
        return [Baseline(self.feature.columns, self._unseen_cells, census.blank_rate(filled), unseen=unseen)]

    def _unseen_cells(self, batch: Batch) -> np.ndarray:
        filled = np.array([_filled(batch.categories(name)) for name in self.feature.columns]).T
        return np.where(filled, self.encode(batch).indices.reshape(filled.shape) < 0, np.nan)

    def describe(self, scope: Scope) -> list[Term]:
        counts, sizes = self.counts, self.counts.sizes
        members = np.split(np.argsort(counts.groups, kind="stable"), np.cumsum(sizes)[:-1])
        totals = counts.term_totals() if scope is Scope.SUMMARY else None
        tables: list[Term] = []
        for group, (name, terms) in enumerate(zip(self.feature.columns, members, strict=True)):
            if totals is not None:
                terms = terms[np.argsort(-totals[terms], kind="stable")[:SUMMARY_VALUES]]
            keys = () if scope is Scope.OUTLINE else tuple(map(self._key, terms.tolist()))
            tables.append(
                LookupTable(
                    (Levels(name, keys),),
                    int(sizes[group]),
                    self.weight(group),
                    counts.totals[group],
                    counts=counts.dense(terms) if scope is Scope.SUMMARY else None,
                    evidence=self.scorer.each(terms) if scope is Scope.FULL else None,
                )
            )
        return tables


def _filled(column: Categories, step: int = 1) -> np.ndarray:
    """Whether the cell of every `step`th row is not missing."""
    return np.fromiter(map(bool, column.keys), bool).take(column.codes[::step])


FEATURE = CategoricalFeature
