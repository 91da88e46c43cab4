"""The error that users see."""

from collections.abc import Iterable


class PusuError(ValueError):
    """A problem with the input or the request. The message names the cause and the remedy."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a mistyped name, or else lists the choices."""
    from difflib import get_close_matches

    by_folded = {choice.casefold(): choice for choice in choices}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"The choices are {listing(by_folded.values())}."


def listing(items: Iterable[object], most: int = 12) -> str:
    shown = [shorten(item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def shorten(value: object, most: int = 40) -> str:
    """A cell or name, quoted and cut to a length that fits in a message."""
    return repr(value[:most] + "…" if isinstance(value, str) and len(value) > most else value)


def plural(count: float, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,.0f} {noun}{ending}"
