"""The few numbers that turn counts into scores. `learn`, `unlearn` and `merge` leave them alone."""

from __future__ import annotations

from dataclasses import dataclass, field

PRIORS = ("smoothed", "frequency", "tokens", "uniform")
GAUSSIAN = "gaussian"  # the name under which the Gaussian columns are tuned


@dataclass(frozen=True)
class Weighting:
    """How one feature is scored, where that is not the textbook's way."""

    rule: str  # "textbook", "shrunk" or "blocks"
    weights: list[float]
    smoothing: float = 1.0
    unit: float = 1.0  # the count that stands for one row of those that tuning saw
    units: dict[str, float] = field(default_factory=dict)  # the same for each class, by key
    totals: list[float] = field(default_factory=list)  # the edges of a text's bands
    skews: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Threshold:
    positive: str  # a class's key
    log_odds: float  # it is predicted only above this
    false_positive_rate: float
    recall: float


@dataclass(frozen=True)
class Estimate:
    """How the model is expected to do on new rows."""

    accuracy: float
    log_loss: float
    baseline_accuracy: float
    rows: int  # held-out rows that it rests on


@dataclass(frozen=True)
class Hyperparameters:
    smoothing: float = 1.0
    prior: str | dict[str, float] = "smoothed"  # given numbers are by class key
    weightings: dict[str, Weighting] = field(default_factory=dict)
    bias: dict[str, float] = field(default_factory=dict)  # by class key
    threshold: Threshold | None = None
    estimate: Estimate | None = None
    rows: int = 0  # that the model had when all this was chosen
