"""An explanation laid out for reading: what the terminal and HTML views both show."""

import math
from typing import NamedTuple

from pusu.errors import plural
lazy from pusu.analysis.evaluation import ClassScores
lazy from pusu.analysis.explanation import Explanation, Term
lazy from pusu.evidence.contributions import Piece

_FEWEST_TERMS, _MOST_TERMS = 6, 15
_MOST_SKIPPED = 20
_WHY = {"missing": "Skipped as missing", "unknown": "Skipped as unknown", "unused": "Given no weight"}


class Entry(NamedTuple):
    name: str
    margin: float
    share: float  # of the longest bar
    counts: tuple[str, ...] = ()  # of the verdict, and of the runner-up
    note: str = ""


class Account(NamedTuple):
    entries: list[Entry]  # the prior, the strongest terms, and the rest as one
    total: float
    odds: str
    skipped: dict[str, str]


def account(why: Explanation, most: int | None = None) -> Account:
    """Unless told how many terms to list, it lists those whose bars could be seen."""
    if most is None:
        least = _longest([term.margin for term in why.terms[1:]]) / 50
        most = min(_MOST_TERMS, max(_FEWEST_TERMS, sum(abs(term.margin) > least for term in why.terms[1:])))
    shown = why.terms if len(why.terms) <= most + 2 else why.terms[: most + 1]
    entries = [Entry(_name(term), term.margin, 0, _counts(why, term), term.note) for term in shown]
    if rest := why.terms[len(shown) :]:
        entries.append(Entry(plural(len(rest), "weaker term"), _sum([term.margin for term in rest]), 0))
    longest = _longest([entry.margin for entry in entries])
    entries = [entry._replace(share=min(1.0, abs(entry.margin) / longest)) for entry in entries]
    total = _total(why)
    return Account(entries, total, _odds(total), _skipped(why))


def _total(why: Explanation) -> float:
    total = sum(term.margin for term in why.terms)
    if why.runner_up is None or math.isfinite(total):
        return total
    # Infinities do not add, so the scorer's way of settling them is read from its answer.
    ours, theirs = why.probabilities[why.label], why.probabilities[why.runner_up]
    return math.log(ours / theirs) if ours and theirs else math.copysign(math.inf, ours - theirs)


def _sum(margins: list[float]) -> float:
    return 0.0 if math.isnan(total := sum(margins)) else total


def _longest(margins: list[float]) -> float:
    return max((abs(margin) for margin in margins if math.isfinite(margin)), default=0) or 1.0


def _name(term: Term) -> str:
    return term.name if term.times == 1 else f"{term.name} ×{term.times:g}"


def _counts(why: Explanation, term: Term) -> tuple[str, ...]:
    if term.counts is None:
        return ()
    labels = [label for label in (why.label, why.runner_up) if label is not None]
    return tuple(
        f"{round(term.counts[label], 2):,.12g} {'in ' * (named(label) != str(label))}{named(label)}"
        for label in labels
    )


def named(label: object) -> str:
    """Beside a figure, a label that is a number would read as one too."""
    return f"class {label}" if str(label).lstrip("-+<>=")[:1].isdigit() else str(label)


def _odds(total: float) -> str:
    if math.isinf(total):
        return ""
    odds = math.exp(min(abs(total), 20))
    size = "over a million" if odds > 1e6 else f"{odds:,.0f}" if odds >= 100 else f"{odds:.3g}"
    return f"odds of {size} to 1{' against' if total < 0 else ''}"


def _skipped(why: Explanation) -> dict[str, str]:
    lists = {}
    for reason, title in _WHY.items():
        names = [
            own.value
            if own.column in why.texts
            else f"{own.column} = {own.value}"
            if own.value
            else own.column
            for own in why.skipped
            if own.why == reason
        ]
        if names:
            more = f" and {len(names) - _MOST_SKIPPED:,} more" if len(names) > _MOST_SKIPPED else ""
            lists[title] = ", ".join(name[:60] for name in names[:_MOST_SKIPPED]) + more
    return lists


def shaded(pieces: list[Piece]) -> list[tuple[Piece, float]]:
    """Each piece and the depth of its colour: up to 1 for the verdict, and down to -1 against it."""
    longest = _longest([piece.margin or 0.0 for piece in pieces])
    return [(piece, max(-1.0, min(1.0, (piece.margin or 0.0) / longest))) for piece in pieces]


def signed(margin: float) -> str:
    return format(margin, "+z.2f" if abs(margin) < 1e6 else "+.2e").replace("inf", "∞").replace("-", "−")


def percent(probability: float) -> str:
    """Never rounded to certainty."""
    if 0.9995 <= probability < 1 or 0 < probability < 0.0005:
        return ">99.9%" if probability > 0.5 else "<0.1%"
    return f"{probability:.1%}"


def weakest_first(classes: list[ClassScores]) -> list[ClassScores]:
    """By F1. A class with no rows was not measured, and comes last."""
    return sorted(classes, key=lambda own: (not own.rows, own.f1))


def likeliest(why: Explanation, most: int = 5) -> list[tuple[object, float]]:
    """The verdict, then the other classes from the likeliest."""
    order = sorted(
        why.probabilities, key=lambda own: (own != why.label, own != why.runner_up, -why.scores[own])
    )
    return [(label, why.probabilities[label]) for label in order[:most]]
