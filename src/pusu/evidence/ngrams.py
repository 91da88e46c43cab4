"""Tuned text: how n-grams are weighted, and their leave-one-out evidence.

A text's terms come in blocks (words, bigrams, …). Within a block, terms that are about as common and as
concentrated in few classes share a bucket. A term has three measures for each class, and each bucket has a
weight for each:

    log lift        log(1 + x / α)      x is the count in the class, over the class's share of the block
    smoothed ratio  x / (n + 2)         n is the count in all classes
    purity          c / (1.3 (n + 1) - c)   c is the count in the class

The weights are one flat vector: first those, at `weight_index`, and then one offset for each block.
`ngram_weights` says where they come from.
"""

from typing import NamedTuple

import numpy as np

from pusu.distributions import log_ratio
from pusu.distributions.log_scores import LogScores
from pusu.distributions.posterior import log_losses, probabilities
from pusu.evidence.held_out import HeldOutTask, StackingFeatures
from pusu.evidence.likelihoods import Likelihood
from pusu.evidence.ngram_weights import NgramParams
from pusu.kernels import ngrams
from pusu.kernels.ngrams import LOG_LIFT, PURITY, SMOOTHED_RATIO, TERM_SUMS
from pusu.runtime.arrays import lengths_to_indptr
from pusu.statistics.sparse_counts import CooCounts, SparseCounts, TermMatrix

_EMPTY_BLOCK = 1e-3  # rows added to each class's total in a block, so that no share is zero
_LEAST_TOTAL = 1e-100
# In a class smaller than this, a row's own length shows in the class's share of the text, which would leak
# its label through the offsets.
_ROWS_PER_CLASS_FOR_OFFSETS = 100
# The L2 penalty on a weight's distance from its default. It grows with its feature's mean square, so that
# scale does not matter.
_RIDGE, _RIDGE_PER_MEAN_SQUARE, _FIXING_RIDGE = 2.0, 8.0, 1e6
_LEVELS, _LEVEL_RIDGE = np.linspace(0, 1.5, 16), 12.0
_LEAST_LEVEL, _FULL_LEVEL = 0.02, 0.6
_LEVEL_CELLS, _FEWEST_LEVEL_ROWS = 30_000, 20


class _Measures(NamedTuple):
    totals: np.ndarray  # of each term: n
    squares: np.ndarray  # of each term: the sum over classes of count × x
    scaled: np.ndarray  # of each entry: x
    log_lifts: np.ndarray  # of each entry


class WeightedNgrams(Likelihood):
    length_norm_power = 0.5

    def __init__(self, counts: SparseCounts, params: NgramParams) -> None:
        self._counts, self._params, n_blocks = counts, params, len(counts.totals)
        self.rows, n_classes = counts.rows.sum() / params.weight_scale, len(counts.rows)
        weights = params.weights_for(n_blocks, self.rows, n_classes)
        self._term_weights, offset_weights = weights[:-n_blocks], weights[-n_blocks:]
        self._edges, self.growth = params.edges(n_classes), params.growth(self.rows)
        self._shares = log_ratio.shares(counts.totals + _EMPTY_BLOCK * params.weight_scale)
        # A class with more text has seen more terms. An offset for each known term evens that out.
        # Default weights meet classes with no terms in a block, whose offset would swamp all evidence.
        lengths = np.log(np.maximum(counts.totals, params.weight_scale) if params.defaults else self._shares)
        self._class_length_offset = lengths - lengths.mean(axis=1, keepdims=True)
        self.defaults = LogScores(offset_weights[:, None] * self._class_length_offset)

    def evidence(self, terms: np.ndarray, groups: np.ndarray, entries: CooCounts) -> LogScores:
        totals, squares, scaled, log_lifts = self._measures(groups, entries)
        index = ngrams.weight_index(groups, np.maximum(totals, _LEAST_TOTAL), squares, *self._edges)[
            entries.terms
        ]
        ratios = ngrams.smoothed_ratio(scaled, totals[entries.terms])
        purities = ngrams.purity(entries.counts / self._params.weight_scale, totals[entries.terms])
        measures = {LOG_LIFT: log_lifts, SMOOTHED_RATIO: ratios, PURITY: purities}
        return LogScores(
            np.sum([self._term_weights[index + at] * own for at, own in measures.items()], axis=0)
        )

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
        least_total: float = 0.0,
        into: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> np.ndarray:
        """What each weight multiplies, as (weights, `wanted` rows, classes), without the row's group.

        The rows are whole groups, one after another, and each was counted `own_weights` times. The other
        classes' shares of the text, and the offsets, stay as they were, which differs from a recount by about
        one part in the number of groups. `into` is an array to fill, and the wanted rows' places in it.
        """
        n_rows, (n_blocks, n_classes), scale = (
            int(wanted.sum()),
            self._shares.shape,
            self._params.weight_scale,
        )
        group_starts = np.flatnonzero(np.diff(groups, prepend=-1, append=-1))
        n_weights = len(self._term_weights) + n_blocks
        out, places = into or (np.empty((n_weights, n_rows, n_classes), np.float32), np.arange(n_rows))
        slots = np.full(len(wanted), -1)
        slots[wanted] = places
        occurs = np.zeros(len(self._counts.groups), bool)
        occurs[rows.indices] = True
        renumbered = (np.cumsum(occurs, dtype=np.int32) - 1).take(rows.indices)
        ngrams.leave_one_out.for_workload(20 * len(renumbered))(
            ngrams.HeldOutRows(rows.indptr, renumbered, labels, own_weights / scale, group_starts, slots),
            self._corpus(np.flatnonzero(occurs)),
            self._edges,
            self._params.smoothing,
            least_total / scale,
            self.length_norm_power,
            out,
        )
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
        return ngrams.Corpus(
            sums, entries.classes, by_entry, self._shares, block_totals, self._class_length_offset
        )


def as_stacking_features(
    evidence: np.ndarray, defaults: np.ndarray, n_blocks: int, task: HeldOutTask
) -> StackingFeatures:
    """From what `leave_one_out` gave. Only the offsets may have negative weights."""
    mean_squares = np.einsum("wrc,wrc->w", evidence, evidence) / evidence[0].size
    ridge, signed = (
        _RIDGE + _RIDGE_PER_MEAN_SQUARE * mean_squares,
        np.arange(len(evidence)) >= len(evidence) - n_blocks,
    )
    if task.sample.n_groups < _ROWS_PER_CLASS_FOR_OFFSETS * task.sample.n_classes:
        ridge[signed] = _FIXING_RIDGE
    level, _ = best_level(np.tensordot(defaults.astype(np.float32), evidence, 1), task)
    # Hundreds of weights would find something in noise, so they may stray only in proportion to the level.
    ridge *= (_FULL_LEVEL / np.clip(level, _LEAST_LEVEL, _FULL_LEVEL)) ** 2
    return StackingFeatures(evidence, ridge, signed, level * defaults)


def best_level(scores: np.ndarray, task: HeldOutTask) -> tuple[float, float]:
    """The factor on some held-out scores (rows, classes) that fits best, and the log likelihood it gains.

    A text that says nothing should start from no weight, and not from the defaults.
    """
    rows = np.arange(level_rows(*scores.shape))
    labels, weights = task.sample.targets.codes[rows], task.sample.scoring_weights(rows)
    predictions = (probabilities(level * scores[rows] + task.log_prior, task.log_prior) for level in _LEVELS)
    losses = np.array([weights @ log_losses(own, labels) for own in predictions])
    best = (losses + _LEVEL_RIDGE * (_LEVELS - 1) ** 2 / 2).argmin()
    return float(_LEVELS[best]), float(losses[0] - losses[best])


def level_rows(n_rows: int, n_classes: int) -> int:
    """How many rows `best_level` looks at."""
    return min(n_rows, max(_FEWEST_LEVEL_ROWS, _LEVEL_CELLS // n_classes))
