"""Out-of-fold scores, and temperature scaling on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pusu.distributions.log_scores import LogScores
from pusu.distributions.posterior import log_losses, probabilities
from pusu.evidence.held_out import DedupedSample
from pusu.model.params import HeldOutScore, Hyperparameters
from pusu.model.plan import Plan

_INVERSE_TEMPERATURES = np.linspace(1, 0, 21).tolist()
_FIRM_PENALTY = 8


class OutOfFold(NamedTuple):
    """Scores of rows that had no part in choosing or weighting the evidence."""

    rows: np.ndarray  # of the sample
    evidence: LogScores  # (rows, classes), without the prior

    def scaled(self, factor: float) -> OutOfFold:
        return OutOfFold(self.rows, self.evidence * factor)

    def plus(self, evidence: LogScores) -> OutOfFold:
        return OutOfFold(self.rows, self.evidence + evidence)

    def probabilities(self, log_prior: LogScores) -> np.ndarray:
        return probabilities((self.evidence + log_prior).comparable(), log_prior.to_real())

    def losses(self, sample: DedupedSample, log_prior: np.ndarray) -> np.ndarray:
        """Each row's weighted log loss."""
        predicted = self.probabilities(LogScores(log_prior))
        return sample.scoring_weights(self.rows) * log_losses(predicted, sample.targets.codes[self.rows])

    def summary(self, sample: DedupedSample, log_prior: np.ndarray) -> HeldOutScore:
        weights, labels = sample.scoring_weights(self.rows), sample.targets.codes[self.rows]
        right, total = self.probabilities(LogScores(log_prior)).argmax(axis=1) == labels, weights.sum() or 1
        return HeldOutScore(
            float(weights @ right / total), float(self.losses(sample, log_prior).sum() / total)
        )


@dataclass
class Tuned:
    plan: Plan
    params: Hyperparameters
    out_of_fold: OutOfFold
    scores: np.ndarray  # of the rows that the weights were fitted to, each left out of the counts


def fit_inverse_temperature(
    out_of_fold: OutOfFold, sample: DedupedSample, log_prior: np.ndarray, selected: bool
) -> float:
    """Temperature scaling (Guo et al., 2017): the factor in [0, 1] on all evidence that minimises log loss.

    Selection overfits the rows that it saw, so the stacked weights are slightly too large, and on noise far
    too large. A penalty of (1 - factor)² keeps it at 1 where the rows say little, and more firmly if nothing
    was `selected`.
    """

    def loss(factor: float) -> float:
        return (
            out_of_fold.scaled(factor).losses(sample, log_prior).sum()
            + (1 if selected else _FIRM_PENALTY) * (1 - factor) ** 2
        )

    return convex_minimum(loss, _INVERSE_TEMPERATURES)


def convex_minimum(loss: Callable[[float], float], grid: Sequence[float]) -> float:
    """The first point that the next does not improve on, which is the best if the loss is convex."""
    tried = pairwise((point, loss(point)) for point in grid)
    return next((point for (point, here), (_, after) in tried if here <= after), grid[-1])
