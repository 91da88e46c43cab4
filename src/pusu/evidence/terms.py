"""Features that count terms: categories, bins, words. A subclass says how a row becomes its terms."""

import threading
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from pusu.distributions.exact import Factor
from pusu.distributions.lidstone import TermDistribution
from pusu.distributions.log_scores import LogScores
from pusu.evidence.evidence_table import EvidenceTable
from pusu.evidence.held_out import DedupedSample
from pusu.evidence.likelihoods import DISTRIBUTIONS, Lidstone, Likelihood
from pusu.evidence.params import TextbookParams
from pusu.evidence.protocol import Context, Coverage, Factors, Feature, FittedFeature
from pusu.schema.batch import Batch
from pusu.schema.labels import Targets
from pusu.statistics.base import Statistics, Tensors
from pusu.statistics.sparse_counts import CooCounts, SparseCounts, TermMatrix, TermSet
from pusu.statistics.vocabulary import Vocabulary

# Deriving any evidence at all costs as much Python time as this many terms do.
_DERIVING_OVERHEAD = 1000
_MOST_DENSE_CELLS = 2**23


class TermFeature(Feature, frozen=True):
    """Each group of its terms is one distribution in each class."""

    @property
    @abstractmethod
    def term_set(self) -> TermSet: ...

    @property
    def term_distribution(self) -> TermDistribution:
        return DISTRIBUTIONS["multinomial"]  # a categorical column is a multinomial with one draw

    @abstractmethod
    def encode(self, batch: Batch, vocabulary: Vocabulary | None, grow: bool = False) -> TermMatrix:
        """Each row's terms. With `grow`, those that the vocabulary lacks are added to it."""

    def count(self, batch: Batch, targets: Targets) -> Statistics:
        vocabulary = Vocabulary() if self.term_set.fixed is None else None
        terms = self.encode(batch, vocabulary, grow=True)
        return self._count_terms(terms, vocabulary or self.term_set.fixed, targets)

    def _count_terms(
        self, terms: TermMatrix, known: Vocabulary | np.ndarray | None, targets: Targets
    ) -> SparseCounts:
        assert known is not None
        classes, labels, weights = targets
        entries = CooCounts.of_rows(terms, labels, weights, (known.size, len(classes)))
        rows = np.bincount(
            labels, weights if terms.present is None else weights * terms.present, len(classes)
        )
        return SparseCounts(self.term_set, known, rows, entries)

    def load(self, tensors: Tensors, n_classes: int) -> Statistics:
        return SparseCounts.from_tensors(tensors, self.term_set, n_classes)

    def out_of_fold_scores(
        self, sample: DedupedSample, n_rows: int, smoothings: Sequence[float]
    ) -> list[LogScores]:
        """As for any feature, but rows become terms once, and not once for each fold."""
        vocabulary = Vocabulary() if self.term_set.fixed is None else None
        terms = self.encode(sample.batch, vocabulary, grow=True)
        groups = vocabulary.groups[: vocabulary.size] if vocabulary else self.term_set.fixed

        def score_fold(counted: Targets, held: np.ndarray) -> list[LogScores]:
            counts, asked = self._count_terms(terms, groups, counted), terms.take(held)
            if vocabulary:  # terms that only this fold has are unknown
                seen = counts.term_totals() > 0
                renumbered = np.append(np.where(seen, np.cumsum(seen) - 1, -1), -1).astype(np.int32)
                counts, asked = (
                    counts.select(np.flatnonzero(seen)),
                    asked._replace(indices=renumbered[asked.indices]),
                )
            textbooks = (Lidstone(self.term_distribution, counts, TextbookParams(own)) for own in smoothings)
            return [TermScorer(counts, likelihood).scores(asked) for likelihood in textbooks]

        return sample.cross_validate(score_fold, n_rows)


class TermScorer:
    """Adds up terms' evidence. A few rows derive only their own terms'; many derive the whole table, once."""

    def __init__(self, counts: SparseCounts, likelihood: Likelihood) -> None:
        counts.arrange()
        self.counts, self.likelihood = counts, likelihood
        self._whole: EvidenceTable | None = None
        self._derived = 0
        self._deriving = threading.Lock()

    def whole_table(self, wanted: int) -> EvidenceTable | None:
        """All terms' evidence, once deriving `wanted` terms now and then has cost as much."""
        size = len(self.counts.groups)
        affordable = not self.likelihood.dense or size * len(self.counts.rows) <= _MOST_DENSE_CELLS
        with self._deriving:
            self._derived += wanted + _DERIVING_OVERHEAD
            if self._whole is None and self._derived >= size and affordable:
                self._whole = EvidenceTable.of(self.counts, self.likelihood, np.arange(size))
        return self._whole

    def add_scores(self, rows: TermMatrix, scores: LogScores) -> np.ndarray:
        """Add each row's whole evidence. Returns its number of known terms."""
        known = self._add_terms(rows, self.likelihood.length_norm_power, scores)
        if (absent := self.likelihood.all_absent) is not None:
            scores += absent if rows.present is None else rows.present[:, None] * absent
        return known

    def scores(self, rows: TermMatrix) -> LogScores:
        scores = self._no_scores(rows)
        self.add_scores(rows, scores)
        return scores

    def sums(self, rows: TermMatrix) -> tuple[LogScores, np.ndarray]:
        """The bare sum of each row's terms, without absent ones or length; and how many are known."""
        scores = self._no_scores(rows)
        return scores, self._add_terms(rows, 0.0, scores)

    def each(self, terms: np.ndarray) -> LogScores:
        """The evidence of one use of each term, as (terms, classes)."""
        return self.sums(TermMatrix(np.arange(len(terms) + 1), terms.astype(np.int32)))[0]

    def _no_scores(self, rows: TermMatrix) -> LogScores:
        return LogScores(np.zeros((len(rows.indptr) - 1, len(self.counts.rows))))

    def _add_terms(self, rows: TermMatrix, length_norm_power: float, scores: LogScores) -> np.ndarray:
        table = self.whole_table(len(rows.indices))
        if table is None:
            used, places = np.unique(np.append(rows.indices, -1), return_inverse=True)
            table = EvidenceTable.of(self.counts, self.likelihood, used[1:])
            rows = rows._replace(indices=(places[:-1] - 1).astype(np.int32))
        return table.add_scores(rows, length_norm_power, scores)


class FittedTerms(FittedFeature):
    def __init__(
        self, feature: TermFeature, counts: SparseCounts, likelihood: Likelihood, context: Context
    ) -> None:
        self.feature, self.counts, self.likelihood, self.schema = feature, counts, likelihood, context.schema
        self.labels, self.scorer = list(context.classes.values()), TermScorer(counts, likelihood)

    @abstractmethod
    def event(self, term: int) -> tuple[tuple[str, ...], str]:
        """A term's columns, and the term as it stands in P(… | class)."""

    def note_unseen(self, batch: Batch, terms: TermMatrix, known: np.ndarray, coverage: Coverage) -> None:
        """Count the cells that training never saw, if there can be any."""

    def encode(self, batch: Batch) -> TermMatrix:
        return self.feature.encode(batch, self.counts.vocabulary)

    def add_scores(self, batch: Batch, scores: LogScores, coverage: Coverage | None = None) -> None:
        terms = self.encode(batch)
        known = self.scorer.add_scores(terms, scores)
        if coverage is not None:
            self.note_unseen(batch, terms, known, coverage)
            if coverage.informed is not None:
                coverage.informed |= known > 0

    def factors(self, row: Batch) -> Iterator[Factors]:
        terms = self.encode(row)
        amounts = [1] * len(terms.indices) if terms.data is None else terms.data.tolist()
        times = Counter[int]()
        for term, amount in zip(terms.indices.tolist(), amounts, strict=True):
            if term >= 0 and amount:
                times[term] += amount
        for term, counts in zip(times, self.counts.dense(np.array(list(times), np.int64)), strict=True):
            columns, event = self.event(term)
            yield Factors(columns, self._term_factors(event, self.counts.groups[term], counts, times[term]))

    @property
    def textbook(self) -> Lidstone:
        """The likelihood of a plain model."""
        assert isinstance(self.likelihood, Lidstone)
        return self.likelihood

    def _term_factors(self, event: str, group: np.ndarray, counts: np.ndarray, times: float) -> list[Factor]:
        textbook, factors = self.textbook, []
        for place, label in enumerate(self.labels):
            cell = textbook.cells(counts[place], counts.sum(), group, np.array(place))
            factors.append(textbook.distribution.factor(event, label, cell, textbook.smoothing, times))
        return factors
