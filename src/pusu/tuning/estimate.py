"""What out-of-fold scores say about new rows: the estimate, and the threshold for a false-positive rate."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pusu.distributions.log_scores import LogScores
from pusu.distributions.posterior import log_losses, log_odds
from pusu.errors import PusuError, plural
from pusu.evidence.held_out import DedupedSample
from pusu.model.params import Estimate, Hyperparameters, Threshold
from pusu.model.plan import Plan
from pusu.model.scorer import Scorer
from pusu.tuning import budgets
from pusu.tuning.calibration import OutOfFold

_ROUNDING = 1e-12
_ROUNDING_UP = 1.05  # so that a rate shown to two digits is still one that the data supports


class FalseAlarmLimit(NamedTuple):
    positive: str  # a class's key
    rate: float


def cross_validate_plain(plan: Plan, sample: DedupedSample, smoothing: float) -> OutOfFold:
    """A plain model chooses nothing, so its out-of-fold scores are just the sum of its features'."""
    affordable = max(budgets.FEWEST_PLAIN_ESTIMATE_ROWS, budgets.PLAIN_ESTIMATE_CELLS // sample.n_classes)
    n_rows = min(len(sample), affordable)
    evidence = LogScores(np.zeros((n_rows, sample.n_classes)))
    for feature in plan.features:
        evidence += feature.out_of_fold_scores(sample, n_rows, [smoothing])[0]
    return OutOfFold(np.arange(n_rows), evidence)


def estimate_performance(
    scorer: Scorer, sample: DedupedSample, out_of_fold: OutOfFold, limit: FalseAlarmLimit | None
) -> Hyperparameters:
    """The scorer's hyperparameters, with an estimate and, given a limit, a threshold."""
    counts, params = scorer.counts, scorer.params
    _, labels, weights = sample.targets.take(out_of_fold.rows)
    # Importance weights: the sample may hold more than their share of rare classes.
    weights = weights * (counts.weights / sample.targets.class_weights())[labels]
    predicted = out_of_fold.probabilities(LogScores.log(scorer.prior.shares))
    if limit:
        place = int(counts.positions([limit.positive])[0])
        odds, positive = log_odds(predicted, place), labels == place
        edge = threshold_for_fpr(odds[~positive], weights[~positive], limit.rate)
        recall = weights[positive] @ (odds[positive] > edge) / (weights[positive].sum() or 1)
        params = replace(params, threshold=Threshold(limit.positive, edge, limit.rate, float(recall)))
        scorer = Scorer(scorer.plan, counts, params)
    estimate = Estimate(
        accuracy=float(np.average(scorer.decide(predicted) == labels, weights=weights)),
        log_loss=float(np.average(log_losses(predicted, labels), weights=weights)),
        baseline_accuracy=float(counts.weights.max() / counts.weights.sum()),
        rows=len(labels),
    )
    return replace(params, estimate=estimate)


def threshold_for_fpr(odds: np.ndarray, weights: np.ndarray, rate: float) -> float:
    """The conformal quantile: a new negative passes the k-th highest of n with chance k/(n + 1)."""
    if rate * (len(odds) + 1) < 1:
        lowest = float(f"{_ROUNDING_UP / (len(odds) + 1):.2g}")
        raise PusuError(
            f"A false-positive rate of {rate:g} cannot be checked on "
            f"{plural(len(odds), 'held-out negative row')}. "
            f"The lowest rate that this data supports is {lowest:g}. Ask for that, or add rows."
        )
    order = np.argsort(-odds, kind="stable")
    rates = np.cumsum(weights[order]) / (weights.sum() or 1) * len(odds) / (len(odds) + 1)
    within_rate = int(np.searchsorted(rates, rate * (1 + _ROUNDING), "right"))
    return float(odds[order[max(0, within_rate - 1)]])
