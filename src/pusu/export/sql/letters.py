"""The characters that stand between a cell and a column's keys. No engine folds them as Python does."""

import unicodedata
from collections.abc import Iterable
from functools import cache
from itertools import chain, groupby
from typing import NamedTuple

from pusu.cells.values import INVISIBLES, MISSING, caseless
from pusu.schema.categories import STRAIGHT_QUOTES, CategoryNormalizer


class Letters(NamedTuple):
    swaps: dict[str, str]  # the query replaces these
    doubts: list[str]  # text that matches one of these patterns might be a key in another form


def letters_for(keys: Iterable[str], normalizer: CategoryNormalizer, normalised: bool) -> Letters:
    """`normalised` says that the engine has already applied NFKC."""
    # Markers, truth values and exponents are read in either case, even in a cased column.
    cased, fixed = (
        normalizer.cased,
        " ".join([*MISSING, *normalizer.aliases, "true false 0 1 2 3 4 5 6 7 8 9 + - , ."]),
    )
    written = " ".join([*keys, fixed, fixed.upper() * cased])
    alphabet, parts = set(written), _decomposed(written)
    swaps, doubtful = {}, set()
    for letter, (normal, folded) in _changing().items():
        folded = folded if normalizer.invisibles else caseless(folded)
        after = " " if letter.isspace() else normal if cased else folded
        if after == letter or (normalised and normal != letter):
            continue
        common = normal == letter or letter.isspace() or "！" <= letter <= "～"
        if common and len(after) == 1:
            if after in alphabet:
                swaps[letter] = after
        elif (
            (needed := _decomposed(after).strip()) in parts
            # Digits may be part of any number.
            or needed.strip("0123456789.") == ""
        ):
            doubtful.add(letter)
    if not normalizer.invisibles:
        swaps |= {curled: straight for curled, straight in STRAIGHT_QUOTES.items() if straight in alphabet}
        doubtful.update(INVISIBLES + "\u0307" * ("i" in alphabet))
    if not normalised:
        # An accent may be written apart from its letter, and two accents in either order.
        doubtful.update(part for letter in alphabet for part in _decomposed(letter)[1:])
    marks = {letter for letter in alphabet if unicodedata.combining(letter) and not normalised}
    return Letters(swaps, [_any_of(doubtful)] * bool(doubtful) + [_any_of(marks) * 2] * bool(marks))


@cache
def _changing() -> dict[str, tuple[str, str]]:
    """Each character that reading may change, in normal form and then also folded."""
    found = {}
    for letter in map(chr, chain(range(0x20000), range(0x2F800, 0x2FA20))):
        normal = unicodedata.normalize("NFKC", letter)
        if normal != letter or normal.casefold() != letter or letter.isspace():
            found[letter] = normal, normal.casefold()
    return found


def _decomposed(text: str) -> str:
    return unicodedata.normalize("NFD", text)


def _any_of(letters: set[str]) -> str:
    runs = groupby(enumerate(sorted(letters)), lambda pair: ord(pair[1]) - pair[0])
    spans = ("".join(letter for _, letter in run) for _, run in runs)
    return "[" + "".join(span if len(span) < 3 else f"{span[0]}-{span[-1]}" for span in spans) + "]"
