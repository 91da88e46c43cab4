"""Categories that tuning's sample cannot judge, weighted last and on the counts of all rows.

They are an identifier, which says nothing while its groups are held out, and any category with so many values
that the sample holds few rows of each. The other evidence is fixed by then, so it still suits a row whose
value is new.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from pusu.distributions.log_ratio import lift, shares
from pusu.distributions.log_scores import LogScores
from pusu.evidence.held_out import DedupedSample
from pusu.evidence.terms import TermFeature
from pusu.features.categorical import CategoricalFeature
from pusu.statistics.base import Statistics
from pusu.statistics.sparse_counts import SparseCounts
from pusu.tuning.calibration import OutOfFold, convex_minimum

_MANY_VALUES, _FEW_ROWS_PER_VALUE = 1000, 10  # in the sample
_WEIGHTS = np.linspace(0, 2.5, 26).tolist()
_SMOOTHINGS = (0.7, 2.0, 5.0)  # with few rows to a value, the best depends on how much the values differ
_BOOSTS = (1.0, 1.15, 1.3, 1.5, 1.75, 2.0)
_NEW_SHARE = 0.25  # of future rows, assumed to have a new identifier
_LEAST_GAIN = 2.0  # in log likelihood


def many_valued(sample: DedupedSample, sampled: bool) -> CategoricalFeature | None:
    """The feature of such columns. `sampled` says that the input has more rows than the sample."""
    least = max(_MANY_VALUES, len(sample) / _FEW_ROWS_PER_VALUE)
    names = tuple(
        name
        for name in sample.schema.names_of("categorical")
        if name == sample.identifier or (sampled and len(sample.batch.categories(name).keys) > least)
    )
    return CategoricalFeature(names, count_missing=False) if names else None


class HeldOutCounts(NamedTuple):
    """Of one column."""

    counts: np.ndarray  # (rows, classes), of each row's value
    shares: np.ndarray  # (classes,), of all values

    def evidence(self, smoothing: float) -> np.ndarray:
        return np.log(lift(self.counts, self.shares, smoothing))


class OnTop(NamedTuple):
    smoothing: float
    weights: tuple[float, ...]  # of each column
    boost: float  # the factor on all other evidence
    scores: OutOfFold
    without_identifier: OutOfFold


def leave_copies_out(
    feature: TermFeature, counts: Statistics, sample: DedupedSample, rows: np.ndarray
) -> dict[str, HeldOutCounts]:
    """For each column, the full counts less the row and its near copies."""
    assert isinstance(counts, SparseCounts)
    terms = feature.encode(sample.batch, counts.vocabulary).indices.reshape(len(sample), -1)
    _, labels, weights = sample.targets
    held_out = {}
    for name, own_terms, totals in zip(feature.columns, terms.T, counts.totals, strict=True):
        _, cases = np.unique(
            sample.near_copies * np.int64(len(counts.groups) + 1) + own_terms, return_inverse=True
        )
        wanted, places = np.unique(cases[rows], return_inverse=True)
        among = np.flatnonzero(np.isin(cases, wanted))
        left_out = np.zeros((len(wanted), sample.n_classes))
        np.add.at(left_out, (np.searchsorted(wanted, cases[among]), labels[among]), weights[among])
        known, rows_of_values = np.unique(np.maximum(own_terms[rows], 0), return_inverse=True)
        left = counts.dense(known)[rows_of_values] / sample.weight_scale - left_out[places]
        held_out[name] = HeldOutCounts(left * (own_terms[rows] >= 0)[:, None], shares(totals))
    return held_out


def add_on_top(
    scores: OutOfFold,
    held_out: Mapping[str, HeldOutCounts],
    sample: DedupedSample,
    log_prior: np.ndarray,
    smoothing: float | None,
) -> OnTop:
    """Each column's weight is chosen in turn, with the identifier last; and so under each smoothing.

    Differences between people dilute all other evidence, and knowing the person undoes that. So that evidence
    is then boosted, as far as the gain on known identifiers outweighs the loss on new ones.
    """

    def loss(fitted: OnTop) -> float:
        known, new = (
            own.losses(sample, log_prior).sum() for own in (fitted.scores, fitted.without_identifier)
        )
        return float((1 - _NEW_SHARE) * known + _NEW_SHARE * new)

    @cache
    def fit(smoothing: float, boost: float) -> OnTop:
        total, weights, without = scores.scaled(boost), dict.fromkeys(held_out, 0.0), None
        for name in sorted(held_out, key=lambda name: name == sample.identifier):
            without, evidence = (
                total if name == sample.identifier else None,
                held_out[name].evidence(smoothing),
            )
            weights[name] = _best_weight(total, evidence, sample, log_prior)
            total = total.plus(LogScores(weights[name] * evidence))
        return OnTop(smoothing, tuple(weights.values()), boost, total, without or total)

    best = min([smoothing] if smoothing else _SMOOTHINGS, key=lambda own: loss(fit(own, 1.0)))
    if not sample.identifier or not any(fit(best, 1.0).weights):
        return fit(best, 1.0)
    return fit(best, convex_minimum(lambda boost: loss(fit(best, boost)), _BOOSTS))


def _best_weight(
    scores: OutOfFold, evidence: np.ndarray, sample: DedupedSample, log_prior: np.ndarray
) -> float:
    """That which lowers the loss most, or 0 if it does not do so clearly."""

    @cache
    def loss(weight: float) -> float:
        return float(scores.plus(LogScores(weight * evidence)).losses(sample, log_prior).sum())

    best = convex_minimum(loss, _WEIGHTS)
    return best if loss(best) < loss(0.0) - _LEAST_GAIN else 0.0
