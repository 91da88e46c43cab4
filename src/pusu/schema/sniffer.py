"""Whether a column of training's sample holds numbers, and how they are written."""

import math
import re
from functools import cache, cached_property

import numpy as np
from msgspec.structs import replace
lazy import pyarrow.compute as pc

from pusu.cells.column import Cells, concatenate
from pusu.cells.numbers import FRACTION, NO_STYLE, PERCENT, NumberFormat, NumberStyle, number_in
from pusu.cells.styles import number_styles
from pusu.cells.table import Table
from pusu.cells.values import canonical_str, plain_cell
from pusu.runtime.arrays import splitmix64
from pusu.schema.categories import CategoryNormalizer

# A column is judged on this many cells, and on all if fewer than the second number of those are filled.
_PROBES, _FEWEST_PROBES = 200, 20
_PROBED_CHARACTERS = 400
_LONGEST_MARKER = 8  # no longer cell means "missing"
_LONGEST_NUMBER = 50
_COLUMNS_AT_ONCE = 200
# A column is not numbers if its probes hold more words than this share of their numbers.
_MOST_WORD_SHARE = 0.2
# Among a column's commonest values, words are mistakes that reading will point out, and not categories, if
# they are in few rows beside several numbers, or are few in kind beside many numbers.
_COMMONEST = 2000
_RARE_SHARE, _SEVERAL_NUMBERS = 0.02, 6
_FEW_WORDS, _MANY_NUMBERS = 3, 30

# Truth values, and digits with a leading zero or a dialling code.
_NO_QUANTITY = re.compile(r"(?im)^(?:true|false|0\d+|\+\d{7,})$")
_COULD_BE_NUMBER = re.compile(r"(?i)\d|true|false|inf|-")
_UNIT = re.compile(
    r"[-+]?[\d.,]+ ?(°[CF]?|[kmcd]?[gmlL]|lbs?|oz|ft|mi|km/h|mph|"
    r"m?s|min|hrs?|years?|months?|days?|[KMGT]B|kWh?|岁|年|天)"
)
# After a fraction, any few letters are a unit. After a whole number they may be part of a code, as in 12B.
_ANY_UNIT = re.compile(r"[-+]?\d[\d., ]*[.,]\d+ ?([^\W\d_][^\d\s]{0,7})")
_PLAIN, _FRACTIONS = NumberFormat(), NumberFormat(unit=FRACTION)


class NumberSniffer:
    def __init__(self, sample: Table, names: list[str]) -> None:
        self._sample, self._names = sample, names
        self._probes: dict[str, list[object]] = {}

    def probes(self, name: str) -> list[object]:
        """Some cells that are not missing, from all over the sample."""
        if name not in self._probes:
            self._probes[name] = self._find_probes(name)
        return self._probes[name]

    def _find_probes(self, name: str) -> list[object]:
        is_filled = cache(CategoryNormalizer().key)  # most columns have few different cells
        for most in (_PROBES, self._sample.size):
            cells = (
                cell[:_PROBED_CHARACTERS] if isinstance(cell, str) else plain_cell(cell)
                for cell in self._some(name, most)
            )
            found = [
                cell
                for cell in cells
                if (
                    len(cell) > _LONGEST_MARKER or is_filled(cell)
                    if isinstance(cell, str)
                    else canonical_str(cell)
                )
            ]
            if len(found) >= _FEWEST_PROBES or self._sample.size <= most:
                break
        return found[:_PROBES]

    def format_of(self, name: str, asked: bool) -> NumberFormat | None:
        """How the column is written, if it is numbers apart from a few mistakes. `asked` lowers the bar."""
        if name in self._plainly_numbers:
            return _PLAIN
        cells = self._sample[name]
        if (form := cells.form) == "numbers":
            return _FRACTIONS if self._shows_percent(name) else _PLAIN
        if form != "strings":
            return _PLAIN if asked and form == "other" else None
        if cells.plain_numbers() is not None:
            texts = [str(cell) for cell in self._some(name, _PROBES) if cell]
            return self._format(name, texts, "") if asked or not _has_codes(texts) else None
        texts = [cell.strip() if isinstance(cell, str) else canonical_str(cell) for cell in self.probes(name)]
        if not asked and _has_codes(texts):
            return None
        if not any(map(_COULD_BE_NUMBER.search, set(texts))):
            return None
        unit = _unit(texts)
        by_text = {text: number_in(text, unit=unit) for text in set(texts) if len(text) < _LONGEST_NUMBER}
        parsed = list(map(by_text.get, texts))
        numbers = sum(number is not None and not math.isnan(number) for number in parsed)
        if not numbers or parsed.count(None) > _MOST_WORD_SHARE * numbers:
            return None
        if not (asked or _words_are_mistakes(cells, unit)):
            return None
        if sum(text.endswith("%") for text in texts) > numbers / 2:
            unit = PERCENT
        return self._format(name, texts, unit)

    def _format(self, name: str, texts: list[str], unit: str) -> NumberFormat:
        found = NumberFormat(
            _PLAIN.decimal_in(self._styles.get(name, NO_STYLE)),
            FRACTION if self._shows_percent(name) else unit,
        )
        if any(found.decimal_in(style) != found.decimal for style in self._sample.styles(name)):
            return found  # the files come from several countries, so what looks like thousands may not be
        thousands = re.compile(rf"\d[{found.thousands}]\d{{3}}")
        return replace(found, grouped=bool(thousands.search("\n".join(texts))))

    def _shows_percent(self, name: str) -> bool:
        """Whether any of it came from a workbook's percentages, which are then kept as they are stored."""
        return any(style.percent for style in self._sample.styles(name))

    def _some(self, name: str, most: int) -> list[object]:
        return self._sample[name][self._shuffled[:most]].to_list()

    @cached_property
    def _shuffled(self) -> np.ndarray:
        return np.argsort(splitmix64(np.arange(self._sample.size)))

    @cached_property
    def _strings(self) -> list[str]:
        return [name for name in self._names if self._sample[name].form == "strings"]

    @cached_property
    def _styles(self) -> dict[str, NumberStyle]:
        return number_styles(
            self._sample, [name for name in self._strings if name not in self._plainly_numbers]
        )

    @cached_property
    def _plainly_numbers(self) -> set[str]:
        """Clears the columns of a wide file a few hundred at a time, since one by one is mostly overhead."""
        if len(self._names) <= _COLUMNS_AT_ONCE or self._sample.all_numbers:
            return set()
        cleared: set[str] = set()
        for low in range(0, len(self._strings), _COLUMNS_AT_ONCE):
            names = self._strings[low : low + _COLUMNS_AT_ONCE]
            if any(_PLAIN.decimal_in(style) == "," for name in names for style in self._sample.styles(name)):
                continue
            cells = concatenate([self._sample[name] for name in names])
            if cells.plain_numbers() is None:
                continue
            if not pc.any(pc.match_substring_regex(cells.to_arrow(), _NO_QUANTITY.pattern)).as_py():
                cleared.update(names)
        return cleared


def _unit(texts: list[str]) -> str:
    """What follows the numbers, if it is always the same and is not a currency, which needs no naming."""
    found = (
        _UNIT.fullmatch(text) or _ANY_UNIT.fullmatch(text)
        for text in set(texts)
        if len(text) < _LONGEST_NUMBER
    )
    units = {match[1] for match in found if match}
    return units.pop() if len(units) == 1 and number_in(f"1{min(units)}") is None else ""


def _has_codes(texts: list[str]) -> bool:
    return _NO_QUANTITY.search("\n".join(text for text in texts if "\n" not in text)) is not None


def _words_are_mistakes(cells: Cells, unit: str) -> bool:
    commonest = sorted(cells.distinct().tallied(), key=lambda item: -item[1])[:_COMMONEST]
    words = [rows for cell, rows in commonest if number_in(cell, unit=unit) is None]
    in_few_rows = sum(words) <= max(1, _RARE_SHARE * len(cells)) and len(commonest) > _SEVERAL_NUMBERS
    few_in_kind = len(words) <= _FEW_WORDS and len(commonest) > _MANY_NUMBERS
    return not words or in_few_rows or few_in_kind
