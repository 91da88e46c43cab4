"""The few numbers that turn counts into scores. `learn`, `unlearn` and `merge` leave them alone.

These structs are in the model file.
"""

from typing import Literal, get_args

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from pusu.evidence.params import Finite, NonNegative, Positive
from pusu.features.catalog import AnyParams
from pusu.schema.columns import Label

PriorName = Literal["smoothed", "frequency", "tokens", "uniform"]
PRIORS: tuple[PriorName, ...] = get_args(PriorName)


class Threshold(Struct, frozen=True, forbid_unknown_fields=True):
    positive: str  # a class's key
    log_odds: Finite  # it is predicted only above this
    false_positive_rate: NonNegative
    recall: NonNegative

    @property
    def probability(self) -> float:
        return float(np.exp(-np.logaddexp(0, -self.log_odds)))


class TopTenth(Struct, frozen=True, forbid_unknown_fields=True):
    """What the tenth of the rows that are likeliest to be of one class holds."""

    positive: Label
    share: NonNegative  # of all the rows that are of that class
    recall: NonNegative  # the share of those that are in the top tenth


class Performance(Struct, frozen=True, forbid_unknown_fields=True):
    """How the model did on rows that were held out."""

    accuracy: NonNegative
    log_loss: Finite
    baseline_accuracy: NonNegative
    rows: int  # that it rests on
    roc_auc: NonNegative | None = None  # with more than two classes, the mean of each against the rest
    column: str | None = None  # whose values decided which rows were held out together
    top_tenth: TopTenth | None = None  # where there is a positive class


class Estimate(Performance, frozen=True):
    """How the model is expected to do on new rows."""

    new_groups: Performance | None = None  # on rows whose identifier, or group, training lacked
    later: Performance | None = None  # on the latest rows, when fitted on the earlier ones


class HeldOutScore(Struct, frozen=True, forbid_unknown_fields=True):
    accuracy: NonNegative
    log_loss: Finite


class Hyperparameters(Struct, frozen=True, forbid_unknown_fields=True):
    smoothing: NonNegative = 1.0  # of the prior, and in plain mode of every feature
    prior: PriorName | dict[str, NonNegative] = "smoothed"  # given numbers are by class key
    features: tuple[AnyParams, ...] = ()  # for each of a tuned plan's features; none in plain mode
    bias: dict[str, Finite] = field(default_factory=dict)  # by class key
    positive: str | None = None  # the key of the class that matters, where one was named
    threshold: Threshold | None = None
    estimate: Estimate | None = None
    # What joint evidence gained: the same held-out rows, scored without it and with it.
    without_joint: HeldOutScore | None = None
    with_joint: HeldOutScore | None = None
    asked_smoothing: Positive | None = None  # that tuning must keep to
    rows: int = 0  # that the model had when all this was chosen

    def scaled(self, factor: float) -> Hyperparameters:
        """With all tuned evidence this many times as strong."""
        features = tuple(own.scaled(factor) for own in self.features)
        return replace(self, features=features, bias={key: factor * own for key, own in self.bias.items()})
