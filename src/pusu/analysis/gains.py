"""What acting on the positive class would yield: by rank, and by threshold."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pusu.analysis.decision import Cost, Decision, log_odds_to_pass
from pusu.analysis.ranking import Ranking
from pusu.distributions.posterior import log_odds

_THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_EQUAL_COSTS = Cost(missed=1, false_alarm=1)
_TENTHS, _PROBABILITY_BINS = 10, 10


@dataclass(frozen=True)
class Tenth:
    """A tenth of the rows, ranked from the likeliest to be positive."""

    tenth: int  # counted from 1
    rows: float
    positives: float
    lift: float  # its rate of positives, over that of all rows
    cumulative_recall: float  # the share of all positives that are in it or above it


@dataclass(frozen=True)
class AtThreshold:
    """The outcome of flagging each row whose probability is at least `threshold`."""

    threshold: float
    flagged: float
    caught: float
    missed: float
    false_alarms: float
    cost: float
    in_use: bool


class Focus(NamedTuple):
    """A batch as the positive class against the rest."""

    probabilities: np.ndarray  # (rows, 2): of the rest, and of the positive class
    is_positive: np.ndarray  # (rows,)
    weights: np.ndarray

    @classmethod
    def on(cls, positive: int, probabilities: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> Focus:
        """The rest's probability is summed, since 1 - p would round to zero."""
        rest = probabilities @ (np.arange(probabilities.shape[1]) != positive)
        return cls(np.column_stack([rest, probabilities[:, positive]]), truth == positive, weights)


@dataclass
class Gains:
    """Sums about the positive class. Gains add."""

    ranking: Ranking
    passed: np.ndarray  # (2, thresholds + 1): the weight of negatives and of positives that pass just so many
    bins: np.ndarray  # (3, bins): weight, probability and positives in each bin of probability

    @classmethod
    def of(cls, focus: Focus, decision: Decision) -> Gains:
        probabilities, is_positive, weights = focus
        bars = list(_bars(decision).values())
        passed = np.searchsorted(bars, log_odds(probabilities, 1), "left")
        return cls(
            Ranking.of(probabilities, is_positive.astype(np.intp), weights),
            np.array(
                [np.bincount(passed, weights * own, len(bars) + 1) for own in (~is_positive, is_positive)]
            ),
            calibration_bins(probabilities[:, 1], is_positive, weights),
        )

    def __iadd__(self, other: Gains) -> Gains:
        self.ranking += other.ranking
        return Gains(self.ranking, self.passed + other.passed, self.bins + other.bins)

    def tenths(self) -> list[Tenth]:
        """Rows that tie across an edge are shared in proportion. Empty without rows on both sides."""
        for _, true, false in self.ranking.curves():
            rows, positives = float(true[-1] + false[-1]), float(true[-1])
            found = np.interp(np.linspace(0, rows, _TENTHS + 1), true + false, true)
            return [
                Tenth(number, rows / _TENTHS, own, _TENTHS * own / positives, so_far / positives)
                for number, (own, so_far) in enumerate(
                    zip(np.diff(found).tolist(), found[1:].tolist(), strict=True), 1
                )
            ]
        return []

    def thresholds(self, decision: Decision) -> list[AtThreshold]:
        """Counted row by row, and not from the ranking's bins, so they are what `predict` would give."""
        cost = decision.cost or _EQUAL_COSTS
        false_alarms, caught = np.cumsum(self.passed[:, :0:-1], axis=1)[:, ::-1].tolist()
        missed = np.cumsum(self.passed[1, :-1]).tolist()
        return [
            AtThreshold(
                threshold,
                true + false,
                true,
                lost,
                false,
                cost.missed * lost + cost.false_alarm * false,
                threshold == decision.threshold,
            )
            for threshold, true, lost, false in zip(
                _bars(decision), caught, missed, false_alarms, strict=True
            )
        ]


def calibration_bins(probabilities: np.ndarray, came_true: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(3, bins): the weight, weighted probability and weight that came true, in bins of equal width."""
    bins = np.minimum(probabilities * _PROBABILITY_BINS, _PROBABILITY_BINS - 1).astype(np.intp)
    return np.array(
        [np.bincount(bins, weights * part, _PROBABILITY_BINS) for part in (1, probabilities, came_true)]
    )


def _bars(decision: Decision) -> dict[float, float]:
    """From the lowest: the round thresholds and the one in use, each with the log odds to exceed."""
    bars = {threshold: log_odds_to_pass(threshold) for threshold in _THRESHOLDS}
    if decision.threshold is not None and decision.cutoff:
        bars[decision.threshold] = decision.cutoff.log_odds
    return dict(sorted(bars.items(), key=lambda bar: bar[1]))
