"""Which spellings of a category, or of a label, mean the same."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from pusu.cells.values import MISSING, canonical_str

# People type these in either case, and never mean two things by them.
_ANSWERS = frozenset({"y", "n", "m", "f", "t", "no", "ok", "si", "ja"})
_TRUTHS = {"words": {"0": "false", "1": "true"}, "digits": {"false": "0", "true": "1"}}
_MOST_SHOWN = 10_000


@dataclass(frozen=True)
class CategoryNormalizer:
    cased: bool = False  # AA, Aa and aa differ
    codes: bool = False  # NA is a value, like FR and DE
    # How training wrote no and yes, if that was all it saw. The other way then means the same.
    truths: str = field(default="", compare=False)
    # The usual way to write each key. It is only for show.
    shown: dict[str, str] = field(default_factory=dict, compare=False)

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
        return self.shown.get(key, key)


def infer_normalizer(values: Iterable[tuple[object, int]]) -> CategoryNormalizer:
    """The spelling for a column, from its different cells and how often each occurs."""
    written: Counter[str] = Counter()
    variants: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for cell, count in values:
        text = canonical_str(cell)
        variants[text.casefold()][text] += count
        # 1.0 is shown as 1, but full-width letters and TRUE stay as they were written.
        written[cell.strip() if isinstance(cell, str) and not text[-1:].isdigit() else text] += count
    others = [spelt.most_common(1)[0][0] for folded, spelt in variants.items() if folded not in MISSING]
    short = [text for text in others if text.isupper() and text.isalpha() and len(text) <= 5]
    codes = (
        "NA" in variants.get("na", ())
        and len(short) >= 0.8 * len(others)
        and any(len(text) > 1 and text.casefold() not in (*_ANSWERS, "yes") for text in short)
    )
    mixed = {folded: spelt for folded, spelt in variants.items() if len(spelt) > 1 and folded not in MISSING}
    sloppy = any(len(folded) > 2 and all(map(_regular, spelt)) for folded, spelt in mixed.items())
    cased = not sloppy and any(
        folded not in _ANSWERS and max(spelt.values()) <= (0.99 if len(spelt) > 2 else 0.9) * spelt.total()
        for folded, spelt in mixed.items()
    )
    spelling = CategoryNormalizer(cased, codes)
    truths = next((way for way, swaps in _TRUTHS.items() if set(others) == set(swaps.values())), "")
    usual: dict[str, str] = {}
    for text in sorted(written, key=lambda text: (-written[text], text))[:_MOST_SHOWN]:
        usual.setdefault(spelling.key(text), text)
    return CategoryNormalizer(cased, codes, truths, {key: text for key, text in sorted(usual.items()) if key})


def _regular(text: str) -> bool:
    return text in (text.lower(), text.upper(), text.title(), text.capitalize())
