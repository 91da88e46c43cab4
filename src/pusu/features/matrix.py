"""Counts that the user made: a sparse matrix, or columns of numbers taken as one bag."""

import threading
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from msgspec import Meta

from pusu.distributions.linear import LinearScorer
from pusu.distributions.log_scores import LogScores
from pusu.evidence.bags import BagFeature, FittedBag, WordContributions, Words
from pusu.evidence.baselines import Baseline, Census, Spread
from pusu.evidence.contributions import Contributions
from pusu.evidence.description import Quadratic, Scope, Term, TokenTable
from pusu.evidence.likelihoods import Lidstone
from pusu.evidence.params import FeatureParams
from pusu.evidence.protocol import Context, Coverage, FittedFeature
from pusu.schema.batch import Batch
from pusu.schema.columns import Schema
from pusu.schema.labels import Targets
from pusu.schema.stable_hashes import hash_table
from pusu.schema.typed import CountMatrix
from pusu.statistics import matrices
from pusu.statistics.base import Statistics
from pusu.statistics.sparse_counts import SparseCounts, TermMatrix, TermSet
from pusu.statistics.vocabulary import Vocabulary

# Below this many cells, a batch is not worth a dense table of its own.
_FEWEST_DENSE_CELLS = 50_000


class MatrixFeature(BagFeature, frozen=True, tag="matrix"):
    """Each column of the matrix is a term. A missing count is zero."""

    width: Annotated[int, Meta(ge=0, lt=2**31)]
    reads = ("numbers", "matrix")

    @classmethod
    def for_columns(cls, schema: Schema, sample: Batch, tuned: bool) -> list[Self]:
        """Bernoulli columns of numbers are flags instead."""
        features = [
            cls(schema.names_of("multinomial", "matrix", "numbers"), "multinomial", 0),
            cls(schema.names_of("bernoulli", "matrix"), "bernoulli", 0),
            cls(schema.names_of("complement", "matrix", "numbers"), "complement", 0),
        ]
        return [cls(own.columns, own.distribution, own.width_in(schema)) for own in features if own.columns]

    def width_in(self, schema: Schema) -> int:
        return sum(schema.by_name[name].width for name in self.columns)

    @cached_property
    def term_set(self) -> TermSet:
        return TermSet(1, np.zeros(self.width, np.int32))

    def read(self, batch: Batch) -> CountMatrix:
        if self.distribution == "bernoulli":
            return batch.presence(self.columns)
        return batch.counts(self.columns).filled()

    def suits_dense(self, batch: Batch, n_classes: int) -> bool:
        """Whether a table of all terms and classes is small beside the batch, and so the quickest way."""
        return batch.counts(self.columns).stored.size > max(self.width * n_classes, _FEWEST_DENSE_CELLS)

    def encode(self, batch: Batch, vocabulary: Vocabulary | None, grow: bool = False) -> TermMatrix:
        return TermMatrix(*self.read(batch).to_csr())

    def count(self, batch: Batch, targets: Targets) -> Statistics:
        if not self.suits_dense(batch, len(targets.classes)):
            return super().count(batch, targets)
        counts, _ = matrices.count(
            self.read(batch).values, targets.codes, targets.weights, len(targets.classes)
        )
        return SparseCounts.of_dense(counts.T, targets.class_weights())

    def hash_rows(self, batch: Batch) -> np.ndarray:
        return hash_table(self.read(batch).values)

    def fit(self, statistics: Statistics, params: FeatureParams, context: Context) -> FittedFeature:
        assert isinstance(statistics, SparseCounts)
        if self.width != self.width_in(context.schema):
            raise ValueError("its matrix does not fit its columns")
        return FittedMatrix(self, statistics, Lidstone(self.term_distribution, statistics, params), context)


class FittedMatrix(FittedBag):
    feature: MatrixFeature
    _dense: LinearScorer | None = None
    _deriving = threading.Lock()

    def show(self, term: int) -> str:
        return str(term + 1) if self.schema.reads_matrix else self.feature.columns[term]

    def _each_term(self) -> LogScores:
        """As (classes, terms)."""
        return self.scorer.each(np.arange(self.feature.width)).map(np.transpose)

    def add_scores(self, batch: Batch, scores: LogScores, coverage: Coverage | None = None) -> None:
        by_row = coverage is not None and coverage.informed is not None
        if by_row or not self.feature.suits_dense(batch, len(self.labels)):
            super().add_scores(batch, scores, coverage)
            return
        with self._deriving:
            self._dense = self._dense or LinearScorer(self._each_term())
        absent = self.likelihood.all_absent
        base = LogScores(np.zeros(len(self.labels))) if absent is None else absent
        scores += self._dense.scores(self.feature.read(batch).values, base)[0]

    def contributions(self, batch: Batch) -> Contributions:
        indptr, indices, data = self.feature.read(batch).to_csr()
        held = np.flatnonzero(data)
        rows, shares = (
            np.searchsorted(indptr, held, "right") - 1,
            TermMatrix(np.arange(len(held) + 1), indices[held], data[held]),
        )
        return _CountContributions(self, batch, Words(rows, indices[held], data[held], shares))

    def baselines(self, census: Census) -> list[Baseline]:
        """A sparse matrix is one column, whose number is the row's total."""
        feature, whole = self.feature, self.schema.reads_matrix
        sums = self.counts.totals if whole else self.counts.dense(np.arange(feature.width))

        def read(batch: Batch) -> np.ndarray:
            values = feature.read(batch).values
            return np.asarray(values.sum(axis=1), np.float64).reshape(-1, 1) if whole else values

        spread = Spread.of_sums(np.broadcast_to(census.weights, sums.shape), sums)
        return [Baseline(feature.columns, read, spread=spread)]

    def describe(self, scope: Scope) -> list[Term]:
        feature = self.feature
        has_formula = scope is Scope.FULL and not self.schema.reads_matrix
        return [
            TokenTable(
                feature.columns,
                feature.width,
                self.weight(),
                self.counts.totals[0],
                telling=self.telling(np.arange(feature.width)) if scope is Scope.SUMMARY else None,
                formula=Quadratic(slope=self._each_term()) if has_formula else None,
            )
        ]


class _CountContributions(WordContributions):
    def __init__(self, fitted: FittedMatrix, batch: Batch, words: Words) -> None:
        super().__init__(fitted, batch, words)
        self.implicit = fitted.feature.columns  # a count of zero has no line

    def columns_of(self, term: int) -> tuple[str, ...]:
        return self.implicit if self.fitted.schema.reads_matrix else (self.implicit[term],)


FEATURE = MatrixFeature
