"""What held-out scores say about new rows: the estimate, and the threshold for a false-positive rate."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pusu.distributions.posterior import LEAST_PROBABILITY, probabilities
from pusu.errors import PusuError, plural
from pusu.model.params import Estimate, Hyperparameters, Threshold
from pusu.model.scorer import Scorer, log_odds
from pusu.tuning.units import Units


class HeldOut(NamedTuple):
    rows: np.ndarray  # of the units
    evidence: np.ndarray  # (rows, classes), without the prior


def with_outlook(
    scorer: Scorer, units: Units, held: HeldOut, log_prior: np.ndarray, limit: tuple[str, float] | None
) -> Hyperparameters:
    """The scorer's settings, with an estimate and, given a positive class and a rate, a threshold."""
    counts, labels = scorer.counts, units.labels[held.rows]
    predicted = probabilities(held.evidence + log_prior, log_prior)
    # The sample may hold more than their share of rare classes.
    weights = units.weights[held.rows] * (counts.weights / units.class_weights())[labels]
    settings = scorer.settings
    if limit:
        key, rate = limit
        odds, positive = (
            log_odds(predicted, int(counts.positions([key])[0])),
            labels == counts.positions([key])[0],
        )
        edge = _edge(odds[~positive], weights[~positive], rate)
        recall = weights[positive] @ (odds[positive] > edge) / (weights[positive].sum() or 1)
        settings = replace(settings, threshold=Threshold(key, edge, rate, float(recall)))
        scorer = Scorer(scorer.plan, [part.feature for part in scorer.parts], counts, settings)
    losses = -np.log(np.maximum(predicted[np.arange(len(labels)), labels], LEAST_PROBABILITY))
    accuracy, loss = (
        float(np.average(part, weights=weights)) for part in (scorer.decide(predicted) == labels, losses)
    )
    return replace(
        settings,
        estimate=Estimate(accuracy, loss, float(counts.weights.max() / counts.weights.sum()), len(labels)),
    )


def _edge(odds: np.ndarray, weights: np.ndarray, rate: float) -> float:
    """The k-th highest of n negatives is passed by a new one with chance k/(n + 1)."""
    order = np.argsort(-odds, kind="stable")
    rates = np.cumsum(weights[order]) / (weights.sum() or 1) * len(odds) / (len(odds) + 1)
    if rate * (len(odds) + 1) < 1:
        lowest = float(f"{1.05 / (len(odds) + 1):.2g}")
        raise PusuError(
            f"A false-positive rate of {rate:g} cannot be checked on "
            f"{plural(len(odds), 'held-out negative row')}. "
            f"The lowest rate that this data supports is {lowest:g}. Ask for that, or add rows."
        )
    return float(odds[order[max(0, int(np.searchsorted(rates, rate * (1 + 1e-12), "right")) - 1)]])
