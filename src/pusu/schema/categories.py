"""Which spellings of a category, or of a label, mean the same.

Programs rewrite values as they load them: Yes becomes true, 01234 becomes 1234, and 2.50 becomes 2.5. Such
forms share a key, unless training's own data tells them apart.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from statistics import mode
from typing import Annotated

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from pusu.cells.values import MISSING, canonical_str, caseless, has_trailing_zero, tidy, visible

MISSING_SHOWN = "(missing)"

# People type these in either case, and never mean two things by them.
_ANSWERS = frozenset({"y", "n", "m", "f", "t", "no", "ok", "si", "ja"})
# Ways of writing false and true. Programs turn any of them into the first two.
_BOOLEANS, _DIGITS, _WORDS = ("false", "true"), ("0", "1"), ("no", "yes")
_TRUTHS = (_BOOLEANS, _WORDS, ("n", "y"), ("f", "t"), _DIGITS)
_MOST_SHOWN = 10_000
# NA is a value where this share of the other values are upper-case codes of at most this length.
_CODE_SHARE, _LONGEST_CODE = 0.8, 5
# Case is a slip if one way of writing has this share of a value's rows: of two ways, or of more.
_SLIP_OF_TWO, _SLIP_OF_MORE = 0.9, 0.99
_WIDEST_CODE = 40
# Phones and word processors curl the quotes that are typed.
STRAIGHT_QUOTES = {"‘": "'", "’": "'", "“": '"', "”": '"'}
_STRAIGHTEN = str.maketrans(STRAIGHT_QUOTES)
_SIGNED_OR_POINTED = re.compile(r"[-+.][0-9.]*[0-9]")


class CategoryNormalizer(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Turns a cell into the key that it is counted under."""

    cased: bool = False  # AA, Aa and aa differ
    codes: bool = False  # NA is a value, like FR and DE
    versions: bool = False  # 3.10 and 3.1 differ
    # Digits are stripped of leading zeros, and padded with them to this width; +1 is 1, and .5 is 0.5.
    # None takes all of those as written.
    digits: Annotated[int, Meta(ge=0, le=_WIDEST_CODE)] | None = 0
    # Characters with no width count, and so do the curl of a quote and the dot that İ leaves when folded.
    invisibles: bool = False
    aliases: dict[str, str] = field(default_factory=dict)  # from a folded cell to the key that it stands for
    shown: dict[str, str] = field(default_factory=dict)  # the usual way to write each key; only for show

    def agrees_with(self, other: CategoryNormalizer) -> bool:
        """Whether counts made under the two can be added."""
        rules = [(own.cased, own.codes, own.versions, own.digits or 0) for own in (self, other)]
        clash = self.aliases.keys() & other.aliases.values() or other.aliases.keys() & self.aliases.values()
        alike = (self.digits, self.invisibles) == (other.digits, other.invisibles)
        usual = () if alike else (*self.shown.values(), *other.shown.values())
        respelt = any(self.key(text) != other.key(text) for text in usual)
        return rules[0] == rules[1] and not clash and not respelt

    def key(self, cell: object) -> str:
        """What the cell is counted under. Empty if it is missing."""
        if isinstance(cell, str) and not self.invisibles:
            cell = visible(cell)
        if isinstance(cell, str) and self.digits is not None:
            cell = _as_programs_write(tidy(cell))
        if self.versions and has_trailing_zero(cell):
            return tidy(str(cell))
        text = " ".join(canonical_str(cell).split())
        if not (self.invisibles or text.isascii()):
            text = text.translate(_STRAIGHTEN)
        folded = text.casefold() if self.invisibles else caseless(text)
        if folded in MISSING and not (self.codes and folded == "na"):
            return ""
        if self.digits is not None and _is_digits(text):
            text = folded = (text.lstrip("0") or "0").zfill(self.digits)
        return self.aliases.get(folded) or (text if self.cased else folded)

    def show(self, key: str) -> str:
        return self.shown.get(key, key) or MISSING_SHOWN


def infer_normalizer(values: Iterable[tuple[object, int]]) -> CategoryNormalizer:
    """The normalizer for a column, from its different cells and how often each occurs."""
    written: Counter[str] = Counter()
    variants: defaultdict[str, Counter[str]] = defaultdict(Counter)
    decimals: defaultdict[str, set[str]] = defaultdict(set)  # the ways that each fraction was written
    for cell, count in values:
        cell = visible(cell) if isinstance(cell, str) else cell
        text = canonical_str(cell)
        straight = text.translate(_STRAIGHTEN)
        variants[caseless(straight)][straight] += count
        # 1.0 is shown as 1, but 3.10, full-width letters and TRUE stay as they were written.
        as_written = isinstance(cell, str) and (not text[-1:].isdigit() or has_trailing_zero(cell))
        written[shown := str(cell).strip() if as_written else text] += count
        if "." in text and isinstance(cell, str):
            decimals[text].add(tidy(shown))
    others = [ways.most_common(1)[0][0] for folded, ways in variants.items() if folded not in MISSING]
    normalizer = CategoryNormalizer(
        cased=_case_matters(variants),
        codes="NA" in variants.get("na", ()) and _are_codes(others),
        versions=any(len(ways) > 1 and any(map(has_trailing_zero, ways)) for ways in decimals.values()),
        digits=_code_width(others),
    )
    usual: dict[str, str] = {}
    for text in sorted(written, key=lambda text: (-written[text], text))[:_MOST_SHOWN]:
        usual.setdefault(normalizer.key(text), text)
    usual.pop("", None)
    aliases = {} if normalizer.cased else _truth_aliases(variants.keys() - MISSING)
    return replace(normalizer, aliases=aliases, shown=dict(sorted(usual.items())))


def _is_digits(text: str) -> bool:
    return text.isdigit() and text.isascii()


def _as_programs_write(text: str) -> str:
    """A number with no plus sign, and with a digit before its point. Other text is unchanged."""
    if not _SIGNED_OR_POINTED.fullmatch(text):
        return text
    return re.sub(r"^(-?)\.", r"\g<1>0.", text.removeprefix("+"))


def _code_width(values: list[str]) -> int | None:
    """None if two values are one number, as 07 and 7 are. Else the usual width of padded codes, or 0."""
    numbers = [text for text in values if _is_digits(text[-1:])]
    loose, strict = (set(map(CategoryNormalizer(digits=digits).key, numbers)) for digits in (0, None))
    if len(loose) < len(strict):
        return None
    widths = sorted(len(text) for text in numbers if re.fullmatch(r"0[0-9]+", text))
    return min(mode(widths), _WIDEST_CODE) if widths else 0


def _truth_aliases(keys: Collection[str]) -> dict[str, str]:
    """For a column that writes false and true in one way, the other ways that may stand for those.

    A column of ticked boxes has only one of the two.
    """
    ways = [way for way in _TRUTHS if 0 < sum(word in keys for word in way) == min(len(keys), 2)]
    if not ways:
        return {}
    own, others = ways[0], [_BOOLEANS]
    if len(keys) == 2 or (len(keys) == 1 and own in (_BOOLEANS, _WORDS)):
        # Booleans may have been letters before they were loaded. Anywhere else, a letter may be a new value.
        others = list(_TRUTHS) if own == _BOOLEANS else [_BOOLEANS, _DIGITS, _WORDS]
    return {word: own[truth] for way in others for truth, word in enumerate(way) if word not in keys}


def _are_codes(values: list[str]) -> bool:
    short = [text for text in values if text.isupper() and text.isalpha() and len(text) <= _LONGEST_CODE]
    mere_answers = all(len(text) == 1 or text.casefold() in (*_ANSWERS, "yes") for text in short)
    return len(short) >= _CODE_SHARE * len(values) and not mere_answers


def _case_matters(variants: dict[str, Counter[str]]) -> bool:
    """`variants` has, for each value in folded case, how often it was written in each way."""
    mixed = {folded: ways for folded, ways in variants.items() if len(ways) > 1 and folded not in MISSING}
    if any(len(folded) > 2 and all(map(_regular, ways)) for folded, ways in mixed.items()):
        return False  # Paris and PARIS: whoever typed this column did not mind
    return any(
        max(ways.values()) <= (_SLIP_OF_MORE if len(ways) > 2 else _SLIP_OF_TWO) * ways.total()
        for folded, ways in mixed.items()
        if folded not in _ANSWERS
    )


def _regular(text: str) -> bool:
    return text.islower() or text.isupper() or text.istitle() or text[1:].islower()
