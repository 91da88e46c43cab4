"""Categories that tuning's sample cannot judge, weighted last and on the counts of all rows.

They are an identifier, which says nothing while its groups are held out, and any category with so many values
that the sample holds few rows of each. The other evidence is fixed by then, so it still suits a row whose
value is new.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

import numpy as np

from pusu.distributions.log_ratio import lift, shares
from pusu.distributions.log_scores import LogScores
from pusu.evidence.held_out import DedupedSample
from pusu.features.categorical import CategoricalFeature
from pusu.statistics.base import Statistics
from pusu.statistics.sparse_counts import SparseCounts
from pusu.tuning.calibration import OutOfFold, convex_minimum

_MANY_VALUES, _FEW_ROWS_PER_VALUE = 1000, 10  # in the sample
_WEIGHTS = np.linspace(0, 2.5, 26).tolist()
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


def leave_copies_out(
    feature: CategoricalFeature, counts: Statistics, sample: DedupedSample, rows: np.ndarray, smoothing: float
) -> dict[str, np.ndarray]:
    """Each column's evidence (rows, classes), from the full counts less the row and its near copies."""
    assert isinstance(counts, SparseCounts)
    terms = feature.encode(sample.batch, counts.vocabulary).indices.reshape(len(sample), -1)
    _, labels, weights = sample.targets
    evidence = {}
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
        evidence[name] = np.log(lift(left, shares(totals), smoothing)) * (own_terms[rows] >= 0)[:, None]
    return evidence


def add_on_top(
    scores: OutOfFold, evidence: Mapping[str, np.ndarray], sample: DedupedSample, log_prior: np.ndarray
) -> tuple[tuple[float, ...], OutOfFold, OutOfFold]:
    """Each column's weight, chosen in turn; and the scores with and without the identifier, which is last."""
    weights, without = dict.fromkeys(evidence, 0.0), None
    for name in sorted(evidence, key=lambda name: name == sample.identifier):
        without = scores if name == sample.identifier else None
        weights[name] = _best_weight(scores, evidence[name], sample, log_prior)
        scores = scores.plus(LogScores(weights[name] * evidence[name]))
    return tuple(weights.values()), scores, without or scores


def _best_weight(
    scores: OutOfFold, evidence: np.ndarray, sample: DedupedSample, log_prior: np.ndarray
) -> float:
    """That which lowers the loss most, or 0 if it does not do so clearly."""

    @cache
    def loss(weight: float) -> float:
        return float(scores.plus(LogScores(weight * evidence)).losses(sample, log_prior).sum())

    best = convex_minimum(loss, _WEIGHTS)
    return best if loss(best) < loss(0.0) - _LEAST_GAIN else 0.0
