"""What out-of-fold scores say about new rows: the estimate, and the threshold for a false-positive rate."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from pusu.distributions.log_scores import LogScores
from pusu.distributions.posterior import log_losses, log_odds
from pusu.errors import PusuError, plural
from pusu.evidence.held_out import DedupedSample
from pusu.model.params import Performance, Threshold, TopTenth
from pusu.model.plan import Plan
from pusu.model.scorer import Scorer
from pusu.tuning import budgets
from pusu.tuning.calibration import OutOfFold

_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")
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


class Predicted(NamedTuple):
    """Of rows that were held out."""

    probabilities: np.ndarray  # (rows, classes)
    labels: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, scorer: Scorer, sample: DedupedSample, out_of_fold: OutOfFold, new_groups: bool) -> Predicted:
        _, labels, weights = sample.targets.take(out_of_fold.rows)
        # Importance weights: the sample may hold more than their share of rare classes.
        weights = weights * scorer.counts.weights[labels] / sample.targets.class_weights()[labels]
        if new_groups:
            weights = weights * sample.discounts[out_of_fold.rows]
        return cls(out_of_fold.probabilities(LogScores.log(scorer.prior.shares)), labels, weights)

    def with_class_weights(self, wanted: np.ndarray) -> Predicted:
        """With each class's rows scaled to its `wanted` weight."""
        totals = np.bincount(self.labels, self.weights, len(wanted))
        return self._replace(weights=self.weights * wanted[self.labels] / totals[self.labels])

    def performance(self, scorer: Scorer, column: str | None = None) -> Performance:
        predicted, labels, weights = self
        commonest = scorer.counts.weights.argmax()
        return Performance(
            accuracy=float(np.average(scorer.decide(predicted) == labels, weights=weights)),
            log_loss=float(np.average(log_losses(predicted, labels), weights=weights)),
            baseline_accuracy=float(np.average(labels == commonest, weights=weights)),
            rows=len(labels),
            roc_auc=self._roc_auc(),
            column=column,
            top_tenth=self._top_tenth(scorer),
        )

    def _top_tenth(self, scorer: Scorer) -> TopTenth | None:
        """Rows that tie across the tenth's edge are shared in proportion."""
        if scorer.positive is None or not (own := self.weights * (self.labels == scorer.positive)).any():
            return None
        _, ranks = np.unique(-log_odds(self.probabilities, scorer.positive), return_inverse=True)
        rows, found = (np.append(0, np.cumsum(np.bincount(ranks, part))) for part in (self.weights, own))
        caught = np.interp(rows[-1] / 10, rows, found)
        return TopTenth(
            scorer.labels[scorer.positive], float(found[-1] / rows[-1]), float(caught / found[-1])
        )

    def _roc_auc(self) -> float | None:
        present = np.unique(self.labels).tolist()
        if len(present) < 2:
            return None
        # With two classes, each has the same.
        judged = present[1:] if self.probabilities.shape[1] == 2 else present
        return float(np.mean([self._auc_against_rest(place) for place in judged]))

    def _auc_against_rest(self, place: int) -> float:
        """The chance that a row of this class outranks another row, with half for a tie."""
        scores, own = self.probabilities[:, place], self.labels == place
        order = np.argsort(scores[own])
        ranked, at_most = scores[own][order], np.append(0, np.cumsum(self.weights[own][order]))
        below, not_above = (np.searchsorted(ranked, scores[~own], side) for side in _SIDES)
        return float(
            1
            - np.average((at_most[below] + at_most[not_above]) / 2, weights=self.weights[~own]) / at_most[-1]
        )


def choose_threshold(cases: Sequence[Predicted], place: int, limit: FalseAlarmLimit) -> Threshold:
    """The lowest that keeps to the limit in every case. Its recall is that of the first."""
    odds = [log_odds(case.probabilities, place) for case in cases]
    edge = max(
        threshold_for_fpr(own[case.labels != place], case.weights[case.labels != place], limit.rate)
        for own, case in zip(odds, cases, strict=True)
    )
    weights = cases[0].weights * (cases[0].labels == place)
    return Threshold(
        limit.positive, edge, limit.rate, float(weights @ (odds[0] > edge) / (weights.sum() or 1))
    )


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
