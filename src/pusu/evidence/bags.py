"""Features where a row is a bag of any number of terms: a text, or counts that the user made."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from pusu.distributions.exact import Factor, product
from pusu.distributions.lidstone import Contingency, TermDistribution
from pusu.distributions.log_scores import LogScores
from pusu.evidence.contributions import Contrast, Contributions, Detail
from pusu.evidence.description import SUMMARY_WORDS
from pusu.evidence.likelihoods import DISTRIBUTIONS
from pusu.evidence.protocol import Factors
from pusu.evidence.terms import FittedTerms, TermFeature
from pusu.schema.batch import Batch
from pusu.schema.typed import Categories
from pusu.statistics.sparse_counts import TermMatrix

_ABSENT = -1  # stands for all the words that a row lacks
_MOST_ABSENT_LISTED = 8
# A telling word is scored by its log lift times its count to this power, which keeps rare words off the list.
_COUNT_POWER = 0.35
_NEGLIGIBLE = 1e-12


class BagFeature(TermFeature, frozen=True):
    distribution: Literal["multinomial", "bernoulli", "complement"]

    @property
    def term_distribution(self) -> TermDistribution:
        return DISTRIBUTIONS[self.distribution]


class Words(NamedTuple):
    """Each row's different known words, one line for each, in the order of the rows."""

    rows: np.ndarray
    heads: np.ndarray  # the term that names each line
    times: np.ndarray  # that the row has it
    shares: TermMatrix  # the terms that add to each line, and how much of each
    encoded: TermMatrix | None = None  # the rows as `encode` gives them, if that came at no cost


class FittedBag(FittedTerms):
    @abstractmethod
    def show(self, term: int) -> str: ...

    def event(self, term: int) -> tuple[tuple[str, ...], str]:
        return self.feature.columns, self.show(term)

    def weight(self) -> float | None:
        return None if self.likelihood.weights is None else float(self.likelihood.weights[0])

    def telling(self, terms: np.ndarray) -> list[list[str]]:
        """For each class, those of the terms that are both common in it and much rarer elsewhere."""
        places, classes, counts = self.counts.entries(terms)
        shares = self.counts.totals[0] / (self.counts.totals[0].sum() or 1)
        elsewhere = np.bincount(places, counts)[places] - counts if len(places) else counts
        with np.errstate(divide="ignore"):
            rate_here = counts / shares[classes]
            rate_elsewhere = elsewhere / np.maximum(1 - shares[classes], _NEGLIGIBLE)
            scores = np.log((rate_here + 1) / (rate_elsewhere + 1)) * counts**_COUNT_POWER
        order = np.lexsort((-scores, classes))
        order = order[scores[order] > _NEGLIGIBLE]
        by_class = np.split(order, np.searchsorted(classes[order], np.arange(1, len(shares))))
        return [list(map(self.show, terms[places[best[:SUMMARY_WORDS]]].tolist())) for best in by_class]

    def factors(self, row: Batch) -> Iterator[Factors]:
        yield from super().factors(row)
        terms = self.encode(row)
        if self.likelihood.all_absent is None or (terms.present is not None and not terms.present[0]):
            return
        held = terms.indices if terms.data is None else terms.indices[terms.data != 0]
        lacking = np.setdiff1d(np.arange(len(self.counts.groups)), held)
        if len(lacking) > _MOST_ABSENT_LISTED:
            yield Factors(self.feature.columns, list(self._absent_together(lacking)))
            return
        for term, counts in zip(lacking.tolist(), self.counts.dense(lacking).tolist(), strict=True):
            names = [f"P(no {self.show(term)} | {label})" for label in self.labels]
            yield Factors(
                self.feature.columns,
                list(map(self._absent, names, counts, self.counts.rows.tolist(), strict=True)),
            )

    def _absent(self, name: str, count: float, class_rows: float, times: int = 1) -> Factor:
        ratio = self.textbook.distribution.absent(Contingency(count, class_rows=class_rows))
        assert ratio is not None
        return ratio.factor(name, self.textbook.smoothing, times)

    def _absent_together(self, terms: np.ndarray) -> Iterator[Factor]:
        """One factor for each class, in which words with the same count are one power."""
        entries = self.counts.entries(terms)
        for place, (label, rows) in enumerate(zip(self.labels, self.counts.rows.tolist(), strict=True)):
            seen = entries.counts[entries.classes == place].tolist()
            alike = Counter(seen) + Counter({0.0: len(terms) - len(seen)})
            powers = [self._absent("", count, rows, words) for count, words in sorted(alike.items())]
            shown = [factor.value for factor in powers[:_MOST_ABSENT_LISTED]]
            formula = " × ".join(shown + ["…"] * (len(powers) > len(shown)))
            yield Factor(f"P(none of {len(terms):,} other words | {label})", formula, *product(powers))


class WordContributions(Contributions):
    """A line for each word; then, where absent words are evidence, one for all of those in each row."""

    def __init__(self, fitted: FittedBag, batch: Batch, words: Words, prefix: str = "") -> None:
        self.fitted, self.words, self.prefix = fitted, words, prefix
        self.rows, self._heads = words.rows, words.heads
        self.evidence = fitted.scorer.sums(words.shares)[0]
        likelihood = fitted.likelihood
        if likelihood.length_norm_power:
            known = fitted.scorer.sums(words.encoded or fitted.encode(batch))[1]
            self.evidence *= (np.maximum(known, 1) ** -likelihood.length_norm_power)[words.rows, None]
        if likelihood.all_absent is not None:
            self._add_absent_lines(batch, likelihood.all_absent)

    def _add_absent_lines(self, batch: Batch, all_absent: LogScores) -> None:
        """Scoring starts from every word being absent, and corrects that for each word that is not.

        Moving the corrections back leaves P(present) on a word's line, and only absent words on theirs.
        """
        present = self.fitted.encode(batch).present
        moved = self.fitted.likelihood.absence(self.words.heads)

        def left_in_each_row(start: np.ndarray, taken: np.ndarray) -> np.ndarray:
            left = np.outer(np.ones(batch.size) if present is None else present, start)
            np.subtract.at(left, self.words.rows, taken)
            return left

        absent = LogScores.combine(left_in_each_row, all_absent, moved)
        self.evidence = LogScores.concatenate([self.evidence + moved, absent])
        self.rows = np.append(self.rows, np.arange(batch.size))
        self._heads = np.append(self._heads, np.full(batch.size, _ABSENT))

    def names(self, lines: np.ndarray) -> Categories:
        terms, codes = np.unique(self._heads[lines], return_inverse=True)
        words = ("absent words" if term == _ABSENT else self.show(term) for term in terms.tolist())
        return Categories([self.prefix + word for word in words], codes)

    def details(self, contrast: Contrast) -> list[Detail | None]:
        heads, counts = self.words.heads, self.fitted.counts
        counted = heads < len(counts.groups)
        by_class = (
            own if known else None for own, known in zip(counts.dense(heads * counted), counted, strict=True)
        )
        facts = (heads.tolist(), by_class, self.words.times.tolist(), self.notes(contrast))
        details: list[Detail | None] = [
            Detail("word", self.columns_of(head), seen, times, note)
            for head, seen, times, note in zip(*facts, strict=True)
        ]
        if len(self.rows) > len(heads):
            note = f"{len(counts.groups) - len(heads):,} of the vocabulary"
            tells = self.evidence[-1].nonzero().any()
            details.append(Detail("absent", self.fitted.feature.columns, note=note) if tells else None)
        return details

    def sources(self) -> tuple[list[tuple[str, ...]], np.ndarray]:
        terms, codes = np.unique(self._heads, return_inverse=True)
        places: dict[tuple[str, ...], int] = {}
        every = self.fitted.feature.columns
        by_term = (every if term == _ABSENT else self.columns_of(term) for term in terms.tolist())
        numbered = np.array([places.setdefault(columns, len(places)) for columns in by_term], np.intp)
        return list(places), numbered[codes]

    def show(self, head: int) -> str:
        return self.fitted.show(head)

    def columns_of(self, term: int) -> tuple[str, ...]:
        return self.fitted.feature.columns

    def notes(self, contrast: Contrast) -> list[str]:
        """One for each word."""
        return [""] * len(self.words.heads)
