"""Tuned text: how n-grams are weighted, and their leave-one-out evidence.

A text's terms come in blocks (words, bigrams, …). Within a block, terms that are about as common and as
concentrated in few classes share a bucket. A term has two measures for each class, and each bucket has a
weight for each:

    log lift        log(1 + x / α)      x is the count in the class, over the class's share of the block
    smoothed ratio  x / (n + 2)         n is the count in all classes

The weights are one flat vector: first those, at `weight_index`, and then one offset for each block.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pusu.distributions import log_ratio
from pusu.distributions.log_scores import LogScores
from pusu.evidence.held_out import StackingFeatures
from pusu.evidence.likelihoods import Likelihood
from pusu.evidence.params import FeatureParams, Finite, Positive
from pusu.kernels import ngrams
from pusu.kernels.ngrams import LOG_LIFT, MEASURES, SMOOTHED_RATIO, TERM_SUMS
from pusu.runtime.arrays import lengths_to_indptr
from pusu.statistics.sparse_counts import CooCounts, SparseCounts, TermMatrix

# In rows: terms seen once, 2-4 times, 5-16 times, and so on.
_FREQUENCY_EDGES = (1.5, 4.5, 16.5, 64.5, 400.5)
# Concentration runs from 1, for a term that all classes use alike, to the number of classes. These are powers
# of that number, or for two classes distances above 1.
_CONCENTRATIONS = (0.05, 0.3)
_EMPTY_BLOCK = 1e-3  # rows added to each class's total in a block, so that no share is zero
_LEAST_TOTAL = 1e-100
# In a class smaller than this, a row's own length shows in the class's share of the text, which would leak
# its label through the offsets.
_ROWS_PER_CLASS_FOR_OFFSETS = 100
# The L2 penalty on a weight. It grows with its feature's mean square, so that scale does not matter.
_RIDGE, _RIDGE_PER_MEAN_SQUARE = 0.1, 3.0


class NgramParams(FeatureParams, frozen=True, tag="ngrams"):
    smoothing: Positive  # α
    frequency_edges: tuple[Positive, ...]
    concentration_edges: tuple[Positive, ...]
    weight_scale: Positive = 1.0  # the count that stands for one row
    weights: tuple[Finite, ...] = ()  # none before tuning

    @classmethod
    def untuned(cls, n_classes: int, smoothing: float | None, long_texts: bool) -> NgramParams:
        """In a long text most terms are weak and would drown the strong ones, so they get buckets apart."""
        edges = tuple(1 + step if n_classes == 2 else n_classes**step for step in _CONCENTRATIONS)
        alpha = n_classes**0.5 if smoothing is None else smoothing * n_classes
        return cls(alpha, _FREQUENCY_EDGES, edges if long_texts else ())

    def n_weights(self, n_blocks: int) -> int:
        buckets = (len(self.frequency_edges) + 1) * (len(self.concentration_edges) + 1)
        return n_blocks * buckets * MEASURES + n_blocks

    def word_log_lifts(self, n_blocks: int) -> np.ndarray:
        """A mask of the weights that make up multinomial Naive Bayes: the log lifts of the first block."""
        places, per_block = np.arange(self.n_weights(n_blocks)), self.n_weights(1) - 1
        return (places < per_block) & (places % MEASURES == LOG_LIFT)


class _Measures(NamedTuple):
    totals: np.ndarray  # of each term: n
    squares: np.ndarray  # of each term: the sum over classes of count × x
    scaled: np.ndarray  # of each entry: x
    log_lifts: np.ndarray  # of each entry


class WeightedNgrams(Likelihood):
    length_norm_power = 0.5

    def __init__(self, counts: SparseCounts, params: NgramParams) -> None:
        self._counts, self._params, n_blocks = counts, params, len(counts.totals)
        weights = np.array(params.weights or np.zeros(params.n_weights(n_blocks)))
        if len(weights) != params.n_weights(n_blocks):
            raise ValueError("its weights do not fit its text")
        self._term_weights, offset_weights = weights[:-n_blocks], weights[-n_blocks:]
        self._edges = (
            np.array(params.frequency_edges, np.float64),
            np.array(params.concentration_edges, np.float64),
        )
        self._shares = log_ratio.shares(counts.totals + _EMPTY_BLOCK * params.weight_scale)
        # A class with more text has seen more terms. An offset for each known term evens that out.
        self._class_length_offset = np.log(self._shares) - np.log(self._shares).mean(axis=1, keepdims=True)
        self.defaults = LogScores(offset_weights[:, None] * self._class_length_offset)

    def evidence(self, terms: np.ndarray, groups: np.ndarray, entries: CooCounts) -> LogScores:
        totals, squares, scaled, log_lifts = self._measures(groups, entries)
        index = ngrams.weight_index(groups, np.maximum(totals, _LEAST_TOTAL), squares, *self._edges)[
            entries.terms
        ]
        ratios = ngrams.smoothed_ratio(scaled, totals[entries.terms])
        weights = self._term_weights
        return LogScores(weights[index + LOG_LIFT] * log_lifts + weights[index + SMOOTHED_RATIO] * ratios)

    def _measures(self, blocks: np.ndarray, entries: CooCounts) -> _Measures:
        counts = entries.counts / self._params.weight_scale
        scaled = counts / self._shares[blocks[entries.terms], entries.classes]
        totals = np.bincount(entries.terms, counts, len(blocks))
        squares = np.bincount(entries.terms, counts * scaled, len(blocks))
        return _Measures(totals, squares, scaled, np.log1p(scaled / self._params.smoothing))

    def leave_one_out(
        self,
        rows: TermMatrix,
        labels: np.ndarray,
        own_weights: np.ndarray,
        groups: np.ndarray,
        wanted: np.ndarray,
    ) -> np.ndarray:
        """What each weight multiplies, as (weights, `wanted` rows, classes), without the row's group.

        The rows are whole groups, one after another, and each was counted `own_weights` times. The other
        classes' shares of the text, and the offsets, stay as they were, which differs from a recount by about
        one part in the number of groups.
        """
        n_rows, (n_blocks, n_classes), scale = (
            int(wanted.sum()),
            self._shares.shape,
            self._params.weight_scale,
        )
        group_starts = np.flatnonzero(np.diff(groups, prepend=-1, append=-1))
        slots = np.where(wanted, np.cumsum(wanted) - 1, -1)
        occurs = np.zeros(len(self._counts.groups), bool)
        occurs[rows.indices] = True
        renumbered = (np.cumsum(occurs, dtype=np.int32) - 1).take(rows.indices)
        by_row = np.zeros((n_rows, len(self._term_weights), n_classes), np.float32)
        known = np.zeros((n_rows, n_blocks))
        ngrams.leave_one_out.for_workload(20 * len(renumbered))(
            ngrams.HeldOutRows(rows.indptr, renumbered, labels, own_weights / scale, group_starts, slots),
            self._corpus(np.flatnonzero(occurs)),
            self._edges,
            self._params.smoothing,
            by_row,
            known,
        )
        has_offsets = self._counts.rows.sum() >= _ROWS_PER_CLASS_FOR_OFFSETS * n_classes * scale
        out = np.empty((len(self._term_weights) + n_blocks, n_rows, n_classes), np.float32)
        out[:-n_blocks] = by_row.transpose(1, 0, 2)
        out[-n_blocks:] = known.T[:, :, None] * (has_offsets * self._class_length_offset)[:, None]
        out -= (out @ np.full(n_classes, 1 / n_classes, np.float32))[..., None]  # centred over the classes
        out *= (np.maximum(known.sum(axis=1), 1) ** -self.length_norm_power).astype(np.float32)[:, None]
        return out

    def _corpus(self, terms: np.ndarray) -> ngrams.Corpus:
        blocks, entries = self._counts.groups[terms], self._counts.entries(terms)
        measures = self._measures(blocks, entries)
        indptr = lengths_to_indptr(np.bincount(entries.terms, minlength=len(terms)))
        sums = np.zeros(len(terms), TERM_SUMS)
        sums["first_entry"], sums["end_entry"], sums["block"] = indptr[:-1], indptr[1:], blocks
        sums["total"], sums["squares"] = measures.totals, measures.squares
        by_entry = np.column_stack([measures.scaled, measures.log_lifts])
        block_totals = self._counts.totals / self._params.weight_scale + _EMPTY_BLOCK
        return ngrams.Corpus(sums, entries.classes, by_entry, self._shares, block_totals)


def as_stacking_features(evidence: np.ndarray, n_blocks: int) -> StackingFeatures:
    """From what `leave_one_out` gave. Only the offsets may have negative weights."""
    mean_squares = np.einsum("wrc,wrc->w", evidence, evidence) / evidence[0].size
    signed = np.arange(len(evidence)) >= len(evidence) - n_blocks
    return StackingFeatures(evidence, _RIDGE + _RIDGE_PER_MEAN_SQUARE * mean_squares, signed)
