"""Probabilities as fractions, for working that a student can check by hand."""

import math
from fractions import Fraction
from typing import NamedTuple

# Longer fractions tell a reader nothing, and reducing them takes quadratic time.
_MOST_DIGITS = 300
_MOST_UNREDUCED_DIGITS = 10 * _MOST_DIGITS
_LARGEST_EXPONENT = 700  # past this, exp overflows a float


class Factor(NamedTuple):
    """One probability in a class's product."""

    name: str  # "P(outlook = rainy | no)"
    formula: str  # "(2 + 1)/(5 + 3×1)"
    exact: Fraction | None  # None where it is irrational, infinite or too long
    log: float
    power: float = 1

    @property
    def value(self) -> str:
        shown = show_number(self.exact, self.log)
        return shown if self.power == 1 else f"({shown})^{self.power:g}"


def smoothed_fraction(
    name: str, count: float, total: float, smoothing: float, outcomes: int, power: float = 1
) -> Factor:
    """(count + λ)/(total + outcomes × λ)."""
    formula = f"({count:.14g} + {smoothing:g})/({total:.14g} + {outcomes}×{smoothing:g})"
    above = _fraction(count) + _fraction(smoothing)
    below = _fraction(total) + outcomes * _fraction(smoothing)
    value = above / below if below else Fraction(1)  # with no counts and no smoothing, it says nothing
    log = math.log(value.numerator) - math.log(value.denominator) if value else -math.inf
    return Factor(name, formula if smoothing else f"{count:.14g}/{total:.14g}", value, log, power)


def product(factors: list[Factor]) -> tuple[Fraction | None, float]:
    """As a fraction, where it is a short enough one, and as a logarithm."""
    log = sum(factor.power * factor.log for factor in factors)
    exact = [(own.exact, int(own.power)) for own in factors if own.exact is not None and own.power % 1 == 0]
    if (
        len(exact) < len(factors)
        or sum(power * _digits(base) for base, power in exact) > _MOST_UNREDUCED_DIGITS
    ):
        return None, log
    return math.prod((base**power for base, power in exact), start=Fraction(1)), log


def show_number(exact: Fraction | None, log: float) -> str:
    """The fraction if there is a short one, and otherwise six digits, however small the number is."""
    if exact is not None and _digits(exact) <= _MOST_DIGITS:
        return str(exact)
    if not math.isfinite(log):
        return "0" if log < 0 else "∞"
    if abs(log) < _LARGEST_EXPONENT:
        return f"{math.exp(log):.6g}"
    exponent, rest = divmod(log / math.log(10), 1)
    return f"{10**rest:.6g}e{exponent:+.12g}"


def _fraction(number: float) -> Fraction:
    """The decimal that the user meant: 0.1, not its nearest float."""
    return Fraction(int(number)) if number % 1 == 0 else Fraction(f"{number:.14g}")


def _digits(fraction: Fraction) -> float:
    return math.log10(max(fraction.numerator, fraction.denominator))
