"""What a user asks of a model's probabilities: the class that matters, and where the verdict turns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from pusu.distributions.posterior import TINY
from pusu.errors import PusuError, listing, shorten
from pusu.model.scorer import Cutoff, Scorer, decide
from pusu.training.options import class_key
from pusu.wording import option

UNDECIDED = -1
_ROUNDING = 1e-12  # in log odds: a probability that equals a threshold must not miss it by its last digit

type GivenCost = str | Mapping[str, float]


class Cost(NamedTuple):
    """Of each kind of mistake about the positive class. A right answer costs nothing."""

    missed: float
    false_alarm: float

    @classmethod
    def read(cls, given: GivenCost) -> Cost:
        """From a mapping, or from text such as "missed=9,false_alarm=1"."""
        try:
            pairs = (
                [pair.split("=") for pair in given.split(",")] if isinstance(given, str) else given.items()
            )
            amounts = {name.strip().replace("-", "_"): float(amount) for name, amount in pairs}
            cost = cls(**amounts)
            if len(amounts) == len(pairs) and all(0 < amount < math.inf for amount in cost):
                return cost
        except AttributeError, TypeError, ValueError:
            pass
        raise PusuError(
            f"Cannot use the cost {shorten(given)}. Give each of the two mistakes a number above zero, "
            f"as in {option('cost', 'missed=9,false_alarm=1')}."
        )

    @property
    def threshold(self) -> float:
        """The probability p at which flagging, (1 - p) × false_alarm, costs the same as not, p × missed."""
        return self.false_alarm / (self.missed + self.false_alarm)


@dataclass(frozen=True)
class Decision:
    """Checked options for one run of predictions. None of them changes a probability."""

    positive: int | None  # the place of the class that matters
    named: bool  # by the user or in training, and not merely the rarer of two
    cutoff: Cutoff | None
    threshold: float | None = None  # the probability at the cutoff, where that is the positive class's
    cost: Cost | None = None
    min_confidence: float | None = None

    @classmethod
    def of(
        cls,
        scorer: Scorer,
        positive: object = None,
        threshold: float | None = None,
        cost: GivenCost | None = None,
        min_confidence: float | None = None,
    ) -> Decision:
        """The model's own, but for what is given. A threshold or a cost replaces any stored threshold."""
        _require_probability(threshold, "The threshold", 0.2)
        _require_probability(min_confidence, "The least confidence", 0.9)
        if threshold is not None and cost is not None:
            raise PusuError(f"{option('threshold')} and {option('cost')} both set the threshold. Give one.")
        place, named = scorer.positive, scorer.positive_is_named
        if positive is not None:
            place, named = (
                list(scorer.counts.classes).index(class_key(positive, scorer.plan, scorer.counts)),
                True,
            )

        costs, cutoff = None if cost is None else Cost.read(cost), scorer.cutoff
        threshold = costs.threshold if costs else threshold
        if threshold is not None:
            threshold = float(threshold)
            place = require_positive(scorer, place, "cost" if costs else "threshold")
            cutoff = Cutoff(place, log_odds_to_pass(threshold))
        elif cutoff and cutoff.place == place and scorer.params.threshold:
            threshold = scorer.params.threshold.probability
        return cls(place, named, cutoff, threshold, costs, min_confidence)

    def verdicts(self, probabilities: np.ndarray) -> np.ndarray:
        """Each row's class, however unsure."""
        return decide(probabilities, self.cutoff)

    def answers(self, probabilities: np.ndarray) -> np.ndarray:
        """The verdicts, with UNDECIDED for those that are less likely than `min_confidence`."""
        verdicts = self.verdicts(probabilities)
        if self.min_confidence is None:
            return verdicts
        confidence = probabilities[np.arange(len(verdicts)), verdicts]
        return np.where(confidence >= self.min_confidence, verdicts, UNDECIDED)


def log_odds_to_pass(threshold: float) -> float:
    """The log odds that a row exceeds where its probability is at least `threshold`."""
    return math.log(threshold + TINY) - math.log(1 - threshold + TINY) - _ROUNDING


def require_positive(scorer: Scorer, place: int | None, needed_by: str) -> int:
    if place is None:
        raise PusuError(
            f"{option(needed_by)} is about one class, and this model has {len(scorer.labels):,}: "
            f"{listing(scorer.labels)}. Name one with {option('positive')}."
        )
    return place


def _require_probability(value: object, what: str, example: float) -> None:
    if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise PusuError(f"{what} is a probability between 0 and 1, such as {example}.")
