"""From a feature's counts of terms to each term's evidence: by the textbook, or as tuning chose."""

from abc import ABC, abstractmethod

import numpy as np

from pusu.distributions import log_ratio
from pusu.distributions.bernoulli import Bernoulli
from pusu.distributions.complement import Complement
from pusu.distributions.lidstone import Amounts, Contingency, TermDistribution
from pusu.distributions.log_scores import LogScores
from pusu.distributions.multinomial import Multinomial
from pusu.evidence.params import FeatureParams, LogRatioParams, TextbookParams
from pusu.schema.labels import Classes
from pusu.statistics.sparse_counts import CooCounts, SparseCounts

DISTRIBUTIONS: dict[str, TermDistribution] = {
    "multinomial": Multinomial(),
    "bernoulli": Bernoulli(),
    "complement": Complement(),
}


class Likelihood(ABC):
    """Most terms were never seen in most classes, so evidence is kept as defaults and exceptions to them."""

    defaults: LogScores  # (groups, classes): a known term's evidence for a class that it was never seen in
    weights: np.ndarray | None = None  # (groups,), where each group has one
    tuned = True
    all_absent: LogScores | None = None  # (classes,): the evidence of lacking every term, if that is any
    length_norm_power = 0.0  # a row's evidence is divided by its number of known terms to this power
    dense = False

    @abstractmethod
    def evidence(self, terms: np.ndarray, groups: np.ndarray, entries: CooCounts) -> LogScores:
        """Each entry's evidence on top of the default; or if `dense`, all evidence as (terms, classes).

        `groups` and `entries` are those of `terms`, and the entries number the terms by place in that list.
        """

    def absence(self, terms: np.ndarray) -> LogScores:
        """The part of `all_absent` that comes from each of some terms, as (terms, classes)."""
        raise NotImplementedError


class Lidstone(Likelihood):
    """The textbook's estimate, with additive smoothing."""

    def __init__(self, distribution: TermDistribution, counts: SparseCounts, params: FeatureParams) -> None:
        if not isinstance(params, TextbookParams) or len(params.weights) > 1:
            raise ValueError("its weights do not fit its features")
        self.distribution, self._counts, self.smoothing = distribution, counts, params.smoothing
        self.tuned, self._weight = bool(params.weights), params.weights[0] if params.weights else 1.0
        self.weights = np.full(len(counts.totals), self._weight)
        self._sizes, self._group_totals = counts.sizes, counts.totals.sum(axis=1)
        groups, classes = np.arange(len(counts.totals))[:, None], np.arange(len(counts.rows))
        # The complement's default depends on the term's total, but only through a part that is the same for
        # all classes. Any total will do, then, and the table stays sparse.
        self.defaults = self._evidence(self.cells(np.zeros(counts.totals.shape), 1.0, groups, classes))
        self.all_absent = self._all_absent()

    def cells(
        self, count: Amounts, term_total: Amounts, groups: np.ndarray, classes: np.ndarray
    ) -> Contingency:
        counts = self._counts
        margins = (counts.totals[groups, classes], self._group_totals[groups], counts.rows[classes])
        return Contingency(count, term_total, *margins, self._sizes[groups])

    def evidence(self, terms: np.ndarray, groups: np.ndarray, entries: CooCounts) -> LogScores:
        totals = np.bincount(entries.terms, entries.counts)[entries.terms] if len(entries.terms) else 0.0
        seen = self.cells(entries.counts, totals, groups[entries.terms], entries.classes)
        return self._evidence(seen) - self._evidence(seen._replace(count=0.0))

    def absence(self, terms: np.ndarray) -> LogScores:
        absent = self._absent(self._counts.dense(terms), self._counts.rows)
        assert absent is not None
        return absent

    def _evidence(self, cells: Contingency) -> LogScores:
        return self._weight * self.distribution.evidence(cells, self.smoothing)

    def _absent(self, count: Amounts, class_rows: np.ndarray) -> LogScores | None:
        ratio = self.distribution.absent(Contingency(count, class_rows=class_rows))
        return None if ratio is None else self._weight * ratio.log(self.smoothing)

    def _all_absent(self) -> LogScores | None:
        rows = self._counts.rows
        if (each_unseen := self._absent(0.0, rows)) is None:
            return None
        _, classes, counts = self._counts.entries()
        unseen = len(self._counts.groups) - np.bincount(classes, minlength=len(rows))
        seen = self._absent(counts, rows[classes])
        assert seen is not None
        return unseen * each_unseen + seen.map(lambda logs: np.bincount(classes, logs, len(rows)))


class ShrunkLogRatio(Likelihood):
    """Tuned evidence of a column's values, by `distributions.log_ratio`, with a weight for each group."""

    dense = True
    weights: np.ndarray

    def __init__(self, counts: SparseCounts, params: LogRatioParams, classes: Classes) -> None:
        if len(params.weights) != len(counts.totals):
            raise ValueError("its weights do not fit its tables")
        self._counts, self._smoothing, self.weights = counts, params.smoothing, np.array(params.weights)
        self._scales = params.scales(classes)
        self._blank_rows = params.blank_rows
        self.defaults = LogScores(np.zeros(counts.totals.shape))

    def evidence(self, terms: np.ndarray, groups: np.ndarray, entries: CooCounts) -> LogScores:
        return LogScores(self.weights[groups, None] * self._log_ratios(terms, groups))

    def _log_ratios(self, terms: np.ndarray, groups: np.ndarray) -> np.ndarray:
        expected = log_ratio.shares(self._counts.totals[groups] / self._scales)
        return np.log(log_ratio.lift(self._counts.dense(terms) / self._scales, expected, self._smoothing))
