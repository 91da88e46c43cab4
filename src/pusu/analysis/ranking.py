"""ROC curves in bounded memory, from a histogram of scores for each class against the rest.

A row's score for a class is asinh(log odds). Any increasing function of the probability gives the same curve.
This one is linear near even odds and logarithmic far from them, so that bins of equal width suit a confident
model's log odds of hundreds as well as those near zero.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pusu.distributions.posterior import TINY

# The classes share this many occupied bins, of 24 bytes each.
_TOTAL_BINS = 2**19
# But each has enough for a smooth curve: 61 MB in all with 10,000 classes.
_LEAST_BINS_PER_CLASS = 256
# The width that bins start from, once a class has too many distinct scores to keep. A power of two makes
# every edge exact, and an edge of each wider bin an edge of the narrower ones too.
_FIRST_WIDTH = 2.0**-30
# In a batch with more probabilities than this, a row is a negative for only about this many classes.
_MOST_UNSAMPLED_CELLS = 2**18
_NEGATIVES_PER_ROW = 16


class Histogram(NamedTuple):
    """One class's rows by score. Only occupied bins are stored, and each array is (bins,)."""

    edges: np.ndarray  # each bin's lower edge
    positives: np.ndarray  # the weight of the class's own rows
    negatives: np.ndarray  # the weight of other rows
    width: float = 0.0  # zero if each bin holds a single score


class Observations(NamedTuple):
    """Pairs of a row and a class, not yet in a histogram. Each array is (pairs,)."""

    classes: np.ndarray
    scores: np.ndarray
    positives: np.ndarray  # the row's weight if the class is its own, or else zero
    negatives: np.ndarray  # the other way round


@dataclass
class Ranking:
    """How well each class's probability ranks its own rows above the others. Rankings add.

    Each class's bins are the narrowest that fit its share of memory, so a weak model's close scores stay
    apart, and a class with few distinct scores has an exact curve. The order of adding changes no bin.
    """

    n_classes: int
    histograms: dict[int, Histogram] = field(default_factory=dict)
    # Binning takes a step for each class, so observations wait until there are enough to repay that.
    pending: list[Observations] = field(default_factory=list)
    n_pending: int = 0

    @classmethod
    def of(cls, probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Ranking:
        """The ranking of one batch.

        probabilities: (rows, classes).
        labels: (rows,) each row's class, or -1 for a class that the model lacks.
        weights: (rows,).
        """
        n_classes = probabilities.shape[1]
        if n_classes == 2:
            observations = _observe_second_class(probabilities, labels, weights)
        else:
            observations = _observe_each_class(probabilities, labels, weights)
        return cls(n_classes, pending=[observations], n_pending=len(observations.scores))

    @classmethod
    def within(
        cls,
        groups: np.ndarray,
        n_groups: int,
        probabilities: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
    ) -> Ranking:
        """Of two classes, with a curve for each group of rows in place of each class. `groups` is (rows,)."""
        observations = _observe_second_class(probabilities, labels, weights)._replace(classes=groups)
        return cls(n_groups, pending=[observations], n_pending=len(groups))

    def __iadd__(self, other: Ranking) -> Ranking:
        for label, histogram in other.histograms.items():
            self._add_histogram(label, histogram)
        self.pending += other.pending
        self.n_pending += other.n_pending
        if self.n_pending > self.n_classes * self._bins_per_class:
            self._bin_pending()
        return self

    def curves(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each class with rows on both sides: true and false positives as its threshold falls.

        Both are cumulative weights, (bins + 1,), and start from zero.
        """
        self._bin_pending()
        for label, histogram in sorted(self.histograms.items()):
            true_positives = np.append(0, np.cumsum(histogram.positives[::-1]))
            false_positives = np.append(0, np.cumsum(histogram.negatives[::-1]))
            if true_positives[-1] and false_positives[-1]:
                yield label, true_positives, false_positives

    @property
    def _bins_per_class(self) -> int:
        return max(_TOTAL_BINS // self.n_classes, _LEAST_BINS_PER_CLASS)

    def _bin_pending(self) -> None:
        if not self.pending:
            return
        classes, scores, positives, negatives = map(np.concatenate, zip(*self.pending, strict=True))
        self.pending, self.n_pending = [], 0
        # In the smallest integer type, a stable sort is a radix sort.
        by_class = np.argsort(classes.astype(np.min_scalar_type(self.n_classes)), kind="stable")
        class_ends = np.cumsum(np.bincount(classes))
        for label, chosen in enumerate(np.split(by_class, class_ends[:-1])):
            if len(chosen):
                self._add_histogram(label, Histogram(scores[chosen], positives[chosen], negatives[chosen]))

    def _add_histogram(self, label: int, histogram: Histogram) -> None:
        parts = [histogram]
        if label in self.histograms:
            parts.append(self.histograms[label])
        self.histograms[label] = _merge(parts, self._bins_per_class)


def roc_auc(true: np.ndarray, false: np.ndarray) -> float:
    """The area under one of `Ranking.curves`, in which a tie counts half."""
    return float(np.trapezoid(true / true[-1], false / false[-1]))


def precisions(true: np.ndarray, false: np.ndarray) -> np.ndarray:
    """At each point of a curve. Flagging nothing has the precision 1."""
    return np.divide(true, true + false, out=np.ones(len(true)), where=true + false > 0)


def average_precision(true: np.ndarray, false: np.ndarray) -> float:
    """The mean, over the positive rows, of the precision at each one's score. Nothing is interpolated."""
    return float(np.diff(true) @ precisions(true, false)[1:] / true[-1])


def _merge(parts: list[Histogram], most_bins: int) -> Histogram:
    """The sum of histograms, whose bins may be in any order, in at most `most_bins` rising, distinct bins."""
    edges = np.concatenate([part.edges for part in parts])
    order = np.argsort(edges)
    width = max(part.width for part in parts)
    edges = _round_down(edges[order], width)
    while np.count_nonzero(is_first := _first_of_each_run(edges)) > most_bins:
        width = max(2 * width, _FIRST_WIDTH)
        edges = _round_down(edges, width)

    starts = np.flatnonzero(is_first)
    positives = np.concatenate([part.positives for part in parts])[order]
    negatives = np.concatenate([part.negatives for part in parts])[order]
    return Histogram(
        edges[starts], np.add.reduceat(positives, starts), np.add.reduceat(negatives, starts), width
    )


def _round_down(scores: np.ndarray, width: float) -> np.ndarray:
    return np.floor(scores / width) * width if width else scores


def _first_of_each_run(values: np.ndarray) -> np.ndarray:
    is_first = np.ones(len(values), bool)
    is_first[1:] = values[1:] != values[:-1]
    return is_first


def _observe_second_class(probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Observations:
    """Two classes have one curve. The first's probability keeps digits that 1 - p would round away."""
    scores = _score(probabilities[:, 1], probabilities[:, 0])
    return Observations(
        np.ones(len(labels), np.intp), scores, weights * (labels == 1), weights * (labels != 1)
    )


def _observe_each_class(probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Observations:
    """Each row as a positive for its own class, and as a negative for every `stride`-th other one.

    The stride is 1 unless there are so many classes that ranking would cost more than predicting. Then it is
    systematic sampling: each row starts at a random class, and weighs `stride` times as much.
    """
    n_rows, n_classes = probabilities.shape
    stride = 1
    if probabilities.size > _MOST_UNSAMPLED_CELLS:
        stride = max(1, n_classes // _NEGATIVES_PER_ROW)
    # With one seed for all batches, small batches would all miss the same classes.
    random = np.random.default_rng(zlib.crc32(labels.tobytes()))
    sampled = random.integers(stride, size=(n_rows, 1)) + np.arange(0, n_classes, stride)
    is_negative = (sampled < n_classes) & (sampled != labels[:, None])

    candidates = np.column_stack([labels, sampled])
    is_observed = np.column_stack([labels >= 0, is_negative])
    rows, classes = np.nonzero(is_observed)[0], candidates[is_observed]
    probability, weight, is_own = probabilities[rows, classes], weights[rows], classes == labels[rows]
    return Observations(
        classes, _score(probability, 1 - probability), weight * is_own, stride * weight * ~is_own
    )


def _score(probability: np.ndarray, complement: np.ndarray) -> np.ndarray:
    return np.arcsinh(np.log(np.maximum(probability, TINY) / np.maximum(complement, TINY)))
