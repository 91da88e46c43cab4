"""A plain model's working for one row, in fractions, as a textbook sets it out."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from pusu.cells.batch import RawBatch
from pusu.distributions.exact import Factor, product, show_number, smoothed_fraction
from pusu.errors import PusuError
from pusu.model.scorer import Scorer
from pusu.schema.columns import Label

_LARGEST_DENOMINATOR = 10**7  # of a prior that was given as a number


@dataclass(frozen=True)
class ClassWorking:
    label: Label
    factors: list[Factor]  # the prior first
    joint: str
    posterior: str
    probability: float


@dataclass(frozen=True)
class Working:
    classes: list[ClassWorking]
    total: str  # of the joints

    def as_dict(self) -> dict[str, object]:
        classes = [
            vars(own)
            | {"factors": [{"name": f.name, "formula": f.formula, "value": f.value} for f in own.factors]}
            for own in self.classes
        ]
        return {"classes": classes, "total": self.total}


def working(scorer: Scorer, raw: RawBatch) -> Working:
    if scorer.plan.tuned:
        raise PusuError(
            "--exact needs a plain model: a tuned one's evidence is weighted, and so is no fraction. "
            "Train with --plain, or leave --exact out."
        )
    row = scorer.read(raw)
    lines = [line for feature in scorer.features for line in feature.factors(row)]
    lines.sort(key=lambda line: scorer.plan.places[line.columns[0]])
    by_class = [list(own) for own in zip(_priors(scorer), *(line.by_class for line in lines), strict=True)]
    joints = [product(factors) for factors in by_class]
    exact = [joint for joint, _ in joints if joint is not None]
    total = sum(exact, Fraction(0)) if len(exact) == len(joints) else None
    classes, shares = [], scorer.predict(raw)[0].tolist()
    for label, factors, (joint, log), share in zip(scorer.labels, by_class, joints, shares, strict=True):
        posterior = None
        if total is not None and joint is not None:
            posterior = (
                joint / total if total else factors[0].exact
            )  # where all are impossible, the priors stand
        shown = show_number(posterior, math.log(share) if share else -math.inf)
        classes.append(ClassWorking(label, factors, show_number(joint, log), shown, share))
    with np.errstate(invalid="ignore"):
        return Working(classes, show_number(total, float(np.logaddexp.reduce([log for _, log in joints]))))


def _priors(scorer: Scorer) -> list[Factor]:
    (amounts, smoothing), factors = scorer.prior, []
    for label, amount, share in zip(
        scorer.labels, amounts.tolist(), scorer.prior.shares.tolist(), strict=True
    ):
        if isinstance(scorer.params.prior, dict):
            given = Fraction(share).limit_denominator(_LARGEST_DENOMINATOR)
            factor = smoothed_fraction(f"P({label})", given.numerator, given.denominator, 0, 0)
            factors.append(factor._replace(formula="as given"))
        else:
            factors.append(smoothed_fraction(f"P({label})", amount, amounts.sum(), smoothing, len(amounts)))
    return factors
