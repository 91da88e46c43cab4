"""The error that users see."""

import re
from collections.abc import Iterable
lazy from difflib import get_close_matches

from pusu.wording import Worded

_STEERING = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_MOST_CHOICES = 20  # enough for all the kinds of column


class PusuError(ValueError):
    """A problem with the input or the request. The message names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        self.message = Worded(message)
        super().__init__(self.message)


class SkippedRows(UserWarning):
    """Some rows had no label."""


class Drift(UserWarning):
    """A column is far from what it was in training."""


class UnseenValues(Drift):
    """Many more of a column's values are new than training leads one to expect."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a mistyped name, or else lists the choices."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"The choices are {listing(by_folded.values(), _MOST_CHOICES)}."


def listing(items: Iterable[object], most: int = 12) -> str:
    shown = [shorten(item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def shorten(value: object, most: int = 40) -> str:
    """A cell or name, quoted and cut to a length that fits in a message."""
    return repr(value[:most] + "…" if isinstance(value, str) and len(value) > most else value)


def plural(count: float, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,.0f} {noun}{ending}"


def printable(text: str) -> str:
    """The text with anything that could steer a terminal written as an escape, as JSON would write it."""
    return _STEERING.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
