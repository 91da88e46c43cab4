"""Which spellings of a category, or of a label, mean the same."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, field

from pusu.cells.values import MISSING, canonical_str

# People type these in either case, and never mean two things by them.
_ANSWERS = frozenset({"y", "n", "m", "f", "t", "no", "ok", "si", "ja"})
Truths = Literal["", "words", "digits"]
_TRUTHS: dict[Truths, dict[str, str]] = {
    "words": {"0": "false", "1": "true"},
    "digits": {"false": "0", "true": "1"},
}
_MOST_SHOWN = 10_000
# NA is a value in a column where this share of the other values are upper-case codes of at most this length.
_CODE_SHARE, _LONGEST_CODE = 0.8, 5
# Case is meant, and no slip, unless one way of writing has this share of a value's rows: of two ways, or of
# more.
_SLIP_OF_TWO, _SLIP_OF_MORE = 0.9, 0.99

MISSING_SHOWN = "(missing)"


class CategoryNormalizer(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Turns a cell into the key that it is counted under."""

    cased: bool = False  # AA, Aa and aa differ
    codes: bool = False  # NA is a value, like FR and DE
    # How training wrote no and yes, if that was all it saw. The other way then means the same.
    truths: Truths = ""
    # The usual way to write each key. It is only for show.
    shown: dict[str, str] = field(default_factory=dict)

    @property
    def meaning(self) -> tuple[bool, bool]:
        """What must agree for two models' keys to be added."""
        return self.cased, self.codes

    def key(self, cell: object) -> str:
        """What the cell is counted under. Empty if it is missing."""
        text = " ".join(canonical_str(cell).split())
        folded = text.casefold()
        if folded in MISSING and not (self.codes and folded == "na"):
            return ""
        if self.truths:
            return _TRUTHS[self.truths].get(folded, folded)
        return text if self.cased else folded

    def show(self, key: str) -> str:
        return self.shown.get(key, key) or MISSING_SHOWN


def infer_normalizer(values: Iterable[tuple[object, int]]) -> CategoryNormalizer:
    """The normalizer for a column, from its different cells and how often each occurs."""
    written: Counter[str] = Counter()
    variants: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for cell, count in values:
        text = canonical_str(cell)
        variants[text.casefold()][text] += count
        # 1.0 is shown as 1, but full-width letters and TRUE stay as they were written.
        written[cell.strip() if isinstance(cell, str) and not text[-1:].isdigit() else text] += count
    others = [spelt.most_common(1)[0][0] for folded, spelt in variants.items() if folded not in MISSING]
    cased, codes = _case_matters(variants), "NA" in variants.get("na", ()) and _are_codes(others)
    truths: Truths = next((way for way, swaps in _TRUTHS.items() if set(others) == set(swaps.values())), "")
    key_of, usual = CategoryNormalizer(cased, codes).key, dict[str, str]()
    for text in sorted(written, key=lambda text: (-written[text], text))[:_MOST_SHOWN]:
        usual.setdefault(key_of(text), text)
    return CategoryNormalizer(cased, codes, truths, {key: text for key, text in sorted(usual.items()) if key})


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
    return text in (text.lower(), text.upper(), text.title(), text.capitalize())
