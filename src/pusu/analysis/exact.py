"""A plain model's working for one row, in fractions, as a textbook sets it out."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from pusu.analysis.explanation import cell_of
from pusu.errors import PusuError
from pusu.model.features import Bag, Terms, Text
from pusu.model.plan import Label
from pusu.model.scorer import FeatureScorer, Scorer
from pusu.schema.batch import Batch

# Longer fractions tell a reader nothing, and reducing them takes quadratic time.
_MOST_DIGITS = 300
_MOST_ABSENT_LISTED = 8


class Factor(NamedTuple):
    name: str  # "P(outlook = rainy | no)"
    formula: str  # "(2 + 1)/(5 + 3×1)"
    exact: Fraction | None  # None where it is irrational, infinite or too long
    log: float
    power: float = 1

    @property
    def value(self) -> str:
        shown = _shown(self.exact, self.log)
        return shown if self.power == 1 else f"({shown})^{self.power:g}"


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

    def as_dict(self) -> dict[str, Any]:
        classes = [
            vars(own)
            | {"factors": [{"name": f.name, "formula": f.formula, "value": f.value} for f in own.factors]}
            for own in self.classes
        ]
        return {"classes": classes, "total": self.total}


def working(scorer: Scorer, row: Batch) -> Working:
    if scorer.plan.tuned or scorer.settings.weightings:
        raise PusuError(
            "--exact needs a plain model: a tuned one's evidence is weighted, and so is no fraction. "
            "Train with --plain, or leave --exact out."
        )
    scored = scorer.score(row)
    lines: list[_Line] = [((), list(_priors(scorer)))]
    if scored.numbers is not None:
        lines += _densities(scorer, row, scored.numbers[0])
    for part, terms in zip(scorer.parts, scored.terms, strict=True):
        lines += _Conditionals(scorer, part).lines(terms)
    order = {column.name: place for place, column in enumerate(scorer.plan.columns)}
    lines.sort(key=lambda line: order[line[0][0]] if line[0] else -1)
    factors = [list(own) for own in zip(*(line[1] for line in lines), strict=True)]
    joints = [_product(own) for own in factors]
    exact = [joint for joint, _ in joints if joint is not None]
    total = sum(exact, Fraction(0)) if len(exact) == len(joints) else None
    classes = []
    probabilities = scorer.probabilities(scored)[0].tolist()
    for label, own, (joint, log), share in zip(scorer.labels, factors, joints, probabilities, strict=True):
        # Where every class is impossible, the priors stand.
        posterior = None if total is None or joint is None else joint / total if total else own[0].exact
        shown = _shown(posterior, math.log(share) if share else -math.inf)
        classes.append(ClassWorking(label, own, _shown(joint, log), shown, share))
    with np.errstate(invalid="ignore"):
        return Working(classes, _shown(total, float(np.logaddexp.reduce([log for _, log in joints]))))


def _fraction(number: float) -> Fraction:
    """The decimal that the user meant: 0.1, not its nearest float."""
    return Fraction(int(number)) if number % 1 == 0 else Fraction(f"{number:.14g}")


def _digits(fraction: Fraction) -> float:
    return math.log10(max(fraction.numerator, fraction.denominator))


def _shown(exact: Fraction | None, log: float) -> str:
    if exact is not None and _digits(exact) <= _MOST_DIGITS:
        return str(exact)
    if not math.isfinite(log):
        return "0" if log < 0 else "∞"
    if abs(log) < 700:
        return f"{math.exp(log):.6g}"
    exponent, rest = divmod(log / math.log(10), 1)
    return f"{10**rest:.6g}e{exponent:+.12g}"


def _product(factors: list[Factor]) -> tuple[Fraction | None, float]:
    log = sum(factor.power * factor.log for factor in factors)
    exact = [(own.exact, int(own.power)) for own in factors if own.exact is not None and own.power % 1 == 0]
    if len(exact) < len(factors) or sum(power * _digits(base) for base, power in exact) > 10 * _MOST_DIGITS:
        return None, log
    return math.prod((base**power for base, power in exact), start=Fraction(1)), log


def _ratio(name: str, count: float, total: float, smoothing: float, size: int, power: float = 1) -> Factor:
    """(count + λ)/(total + Sλ)."""
    formula = f"({count:.14g} + {smoothing:g})/({total:.14g} + {size}×{smoothing:g})"
    above = _fraction(count) + _fraction(smoothing)
    below = _fraction(total) + size * _fraction(smoothing)
    # A class that has no counts and no smoothing says nothing.
    value = above / below if below else Fraction(1)
    log = math.log(value.numerator) - math.log(value.denominator) if value else -math.inf
    return Factor(name, formula if smoothing else f"{count:.14g}/{total:.14g}", value, log, power)


def _priors(scorer: Scorer) -> Iterator[Factor]:
    kind, counts, smoothing = scorer.settings.prior, scorer.counts.weights, 0.0
    if kind == "smoothed":
        smoothing = scorer.settings.smoothing
    elif kind == "tokens":
        worded = [part for part in scorer.parts if isinstance(part.feature, Text | Bag)]
        counts = np.sum([part.tally.totals[0] for part in worded], axis=0)
    if kind == "uniform" or not counts.any():
        counts = np.ones(len(counts))
    for label, count, share in zip(scorer.labels, counts.tolist(), scorer.prior.tolist(), strict=True):
        if isinstance(kind, dict):
            given = Fraction(share).limit_denominator(10**7)
            yield _ratio(f"P({label})", given.numerator, given.denominator, 0, 0)._replace(formula="as given")
        else:
            yield _ratio(f"P({label})", count, counts.sum(), smoothing, len(counts))


_Line = tuple[tuple[str, ...], list[Factor]]  # its columns, and a factor for each class


def _densities(scorer: Scorer, row: Batch, numbers: np.ndarray) -> Iterator[_Line]:
    normal = scorer.normal
    for place, (column, logs) in enumerate(zip(scorer.numeric, normal.terms(numbers), strict=True)):
        if logs.any():
            shapes = zip(scorer.labels, normal.mean[:, place], normal.variance[:, place], logs, strict=True)
            event = f"{column.name} = {cell_of(row, column)}"
            factors = [
                Factor(
                    f"p({event} | {label})", f"normal(mean {mean:.6g}, variance {variance:.6g})", None, log
                )
                for label, mean, variance, log in shapes
            ]
            yield (column.name,), factors


class _Conditionals:
    def __init__(self, scorer: Scorer, part: FeatureScorer) -> None:
        self.labels, self.smoothing = scorer.labels, scorer.settings.smoothing
        self.feature, self.tally = part.feature, part.tally

    def lines(self, terms: Terms) -> Iterator[_Line]:
        feature, tally = self.feature, self.tally
        times: Counter[int] = Counter()
        amounts = [1] * len(terms.terms) if terms.values is None else terms.values.tolist()
        for term, amount in zip(terms.terms.tolist(), amounts, strict=True):
            if term >= 0 and amount:
                times[term] += amount
        held = np.array(list(times), np.int64)
        for term, counts in zip(times, tally.dense(held).tolist(), strict=True):
            columns, event = feature.groups[tally.groups[term]], feature.show(term, tally.vocabulary)
            if not isinstance(feature, Text | Bag):
                event = f"{columns[0]} {'=' if tally.vocabulary else 'is'} {event}"
            yield columns, list(self._factors(event, int(tally.groups[term]), counts, times[term]))
        if feature.family == "bernoulli" and (terms.present is None or terms.present[0]):
            yield from self._absent(np.setdiff1d(np.arange(len(tally.groups)), held))

    def _factors(self, event: str, group: int, counts: list[float], power: float) -> Iterator[Factor]:
        family, totals, size = self.feature.family, self.tally.totals[group], int(self.tally.sizes[group])
        for label, count, total, rows in zip(self.labels, counts, totals, self.tally.rows, strict=True):
            if family == "bernoulli":
                yield _ratio(f"P({event} | {label})", count, rows, self.smoothing, 2)
            elif family == "complement":
                own = _ratio("", sum(counts) - count, totals.sum() - total, self.smoothing, size)
                inverse = 1 / own.exact if own.exact else None
                yield Factor(f"1/P({event} | not {label})", f"1/({own.formula})", inverse, -own.log, power)
            else:
                yield _ratio(f"P({event} | {label})", count, total, self.smoothing, size, power)

    def _absent(self, terms: np.ndarray) -> Iterator[_Line]:
        tally, columns = self.tally, self.feature.groups[0]
        if len(terms) <= _MOST_ABSENT_LISTED:
            for term, lacking in zip(
                terms.tolist(), np.maximum(tally.rows - tally.dense(terms), 0), strict=True
            ):
                event = f"no {self.feature.show(term, tally.vocabulary)}"
                yield columns, list(self._factors(event, 0, lacking.tolist(), 1))
            return
        entries, factors = tally.entries(terms), []
        for place, (label, rows) in enumerate(zip(self.labels, tally.rows.tolist(), strict=True)):
            seen = entries.counts[entries.classes == place].tolist()
            alike = Counter(seen) + Counter({0.0: len(terms) - len(seen)})
            own = [
                _ratio("", max(rows - count, 0), rows, self.smoothing, 2, words)
                for count, words in sorted(alike.items())
            ]
            shown = [factor.value for factor in own[:_MOST_ABSENT_LISTED]]
            formula = " × ".join(shown + ["…"] * (len(own) > len(shown)))
            factors.append(
                Factor(f"P(none of {len(terms):,} other words | {label})", formula, *_product(own))
            )
        yield columns, factors
