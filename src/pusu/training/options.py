"""What the user may ask of training, checked before any work is done."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, cast, get_args

from msgspec.structs import replace

from pusu.errors import PusuError, suggest
from pusu.features import ASKABLE_KINDS
from pusu.model.counts import Counts
from pusu.model.params import PRIORS, PriorName
from pusu.model.plan import Plan
from pusu.schema.columns import BAGS, Variance
from pusu.wording import option

_LARGEST = 1e100
_LISTED_CLASSES = 12


@dataclass(frozen=True)
class Options:
    plain: bool = False
    columns: Mapping[Any, str] | str | None = None
    smoothing: float | None = None
    prior: str | Mapping[Any, float] | Sequence[float] | None = None
    min_count: float | None = None
    max_words: int | None = None
    positive: object = None
    max_false_positive_rate: float | None = None
    estimate: bool = False  # in plain mode; tuned mode always makes one
    variance: str | None = None
    group: str | None = None  # columns
    time: str | None = None
    simple: bool = False  # no joint evidence
    first_lesson: bool = False  # of an empty model, so one class will do
    by_default: bool = False  # text keeps its default weights, however many rows there are

    def __post_init__(self) -> None:
        for name in ("smoothing", "min_count", "max_words", "max_false_positive_rate"):
            if (value := getattr(self, name)) is not None and not (
                isinstance(value, Real) and 0 <= float(value) < _LARGEST
            ):
                raise PusuError(
                    f"{name.replace('_', ' ').capitalize()} must be a number, zero or above, not {value!r}."
                )
        if self.max_words is not None and (self.max_words < 1 or self.max_words % 1):
            raise PusuError("Max words must be a whole number, 1 or above.")
        if not isinstance(self.columns, Mapping | str | None):
            raise PusuError(
                "Give columns as kinds by name, such as {'zip': 'categorical'}, or as one kind for all."
            )
        for kind in [self.columns] if isinstance(self.columns, str) else (self.columns or {}).values():
            if kind not in ASKABLE_KINDS:
                raise PusuError(f"There is no kind of column {kind!r}. {suggest(str(kind), ASKABLE_KINDS)}")
        if isinstance(self.prior, str) and self.prior not in PRIORS:
            raise PusuError(
                f"There is no prior {self.prior!r}. {suggest(self.prior, PRIORS)} Numbers work too."
            )
        if self.variance not in (None, *get_args(Variance)):
            raise PusuError(
                f"There is no variance {self.variance!r}. Give {option('variance', 'population')} to divide "
                f"by n, or {option('variance', 'sample')} to divide by n - 1."
            )
        if self.needs_threshold and self.positive is None:
            raise PusuError(
                f"{option('max_false_positive_rate')} limits the false alarms of one class. "
                f"Name it with {option('positive')}."
            )
        if self.max_false_positive_rate is not None and not 0 < self.max_false_positive_rate < 1:
            raise PusuError("The false-positive rate is a share between 0 and 1, such as 0.001.")

    @property
    def needs_threshold(self) -> bool:
        return self.max_false_positive_rate is not None

    @property
    def wants_estimate(self) -> bool:
        return bool(self.estimate or self.needs_threshold or self.group or self.time)

    def applied_to(self, plan: Plan) -> Plan:
        return replace(plan, variance=cast(Variance, self.variance)) if self.variance else plan

    def prior_for(self, plan: Plan, counts: Counts) -> PriorName | dict[str, float] | None:
        if (
            isinstance(self.prior, str)
            and self.prior == "tokens"
            and not any(column.kind in BAGS for column in plan.used)
        ):
            raise PusuError("The prior 'tokens' needs a column of text or of counts. Choose another prior.")
        if self.prior is None or isinstance(self.prior, str):
            return cast(PriorName | None, self.prior)
        try:
            if hasattr(self.prior, "items"):  # a dict, or a pandas Series
                given = {class_key(label, plan, counts): float(share) for label, share in self.prior.items()}
            else:
                given = dict(zip(counts.classes, map(float, self.prior), strict=True))
        except PusuError:
            raise
        except TypeError, ValueError:
            given = {}
        if (
            len(given) != len(counts.classes)
            or min(given.values()) < 0
            or not 0 < sum(given.values()) < math.inf
        ):
            labels = ", ".join(map(str, list(counts.classes.values())[:_LISTED_CLASSES]))
            raise PusuError(f"The prior needs one number, zero or above, for each class: {labels}.")
        return {key: share / sum(given.values()) for key, share in given.items()}


def class_key(label: object, plan: Plan, counts: Counts) -> str:
    if (key := plan.labels.key(label)) not in counts.classes:
        raise PusuError(
            f"There is no class {label!r}. {suggest(str(label), map(str, counts.classes.values()))}"
        )
    return key
