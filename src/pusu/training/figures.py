"""Whether a column of strings holds numbers, and how they are written."""

import math
import re
from functools import cached_property
from typing import Any

import numpy as np

from pusu.cells import columns, holders
from pusu.cells.values import PERCENT, canonical_str
from pusu.runtime.arrays import splitmix64
from pusu.schema.batch import Batch, number_in
from pusu.schema.categories import CategoryNormalizer

_PROBES = 200
_AT_ONCE = 200
# Truth values, and digits with a leading zero or a dialling code.
_NO_QUANTITY = re.compile(r"(?im)^(?:true|false|0\d+|\+\d{7,})$")
_UNIT = re.compile(
    r"[\d.,]+ ?(°[CF]?|[kmcd]?[gmlL]|lbs?|oz|ft|mi|km/h|mph|"
    r"m?s|min|hrs?|years?|months?|days?|[KMGT]B|kWh?|岁|年|天)"
)


class Figures:
    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self._plain: set[str] = set()

    @cached_property
    def _shuffled(self) -> np.ndarray:
        return np.argsort(splitmix64(np.arange(self.batch.size)))

    def _cells(self, name: str, most: int) -> list[Any]:
        return holders.as_list(holders.take(self.batch[name], self._shuffled[:most]))

    def probes(self, name: str) -> list[Any]:
        """Some cells that are not missing, from all over the sample."""
        key = CategoryNormalizer().key
        for most in (_PROBES, self.batch.size):
            cells = (
                cell[:400] if isinstance(cell, str) else columns.plain_cell(cell)
                for cell in self._cells(name, most)
            )
            found = [cell for cell in cells if (isinstance(cell, str) and len(cell) > 8) or key(cell)]
            if len(found) >= 20 or self.batch.size <= most:
                break
        return found[:_PROBES]

    def tallied(self, name: str) -> list[tuple[Any, int]]:
        values, codes = self.batch.distinct(name)
        return list(zip(values, np.bincount(codes, minlength=len(values)).tolist(), strict=True))

    def find_plain_numbers(self, names: list[str]) -> None:
        """Clear the columns of a wide file a few hundred at a time, since one by one is mostly overhead."""
        if len(names) <= _AT_ONCE or self.batch.usual_decimal == ",":
            return
        strings = [
            name for name in names if holders.is_arrow(self.batch[name]) and self.batch[name].type == "string"
        ]
        for low in range(0, len(strings), _AT_ONCE):
            import pyarrow.compute as pc

            cells = holders.concatenate([self.batch[name] for name in strings[low : low + _AT_ONCE]])
            if (
                columns.clean_numbers(cells) is not None
                and not pc.any(pc.match_substring_regex(cells, _NO_QUANTITY.pattern)).as_py()
            ):
                self._plain.update(strings[low : low + _AT_ONCE])

    def writing(self, name: str, asked: bool) -> tuple[str, str] | None:
        """The decimal mark and the unit, if the column is numbers apart from a few mistakes."""
        form = "numbers" if name in self._plain else columns.form_of(self.batch[name])
        if form != "strings":
            return (".", "") if form == "numbers" or (asked and form == "other") else None
        if columns.clean_numbers(self.batch[name]) is not None:
            cells = [cell for cell in self._cells(name, _PROBES) if cell]
            return (
                None
                if not asked and _NO_QUANTITY.search("\n".join(cells))
                else (self.batch.decimal(name, "."), "")
            )
        spelt = [cell.strip() if isinstance(cell, str) else canonical_str(cell) for cell in self.probes(name)]
        if not asked and _NO_QUANTITY.search("\n".join(text for text in spelt if "\n" not in text)):
            return None
        units = {match[1] for text in spelt if (match := _UNIT.fullmatch(text))}
        unit = units.pop() if len(units) == 1 else ""
        parsed = [number_in(text, unit=unit) if len(text) < 50 else None for text in spelt]
        numbers = sum(number is not None and not math.isnan(number) for number in parsed)
        if not numbers or parsed.count(None) > 0.2 * numbers:
            return None
        tallied = sorted(self.tallied(name), key=lambda item: -item[1])[:2000]
        words = [count for cell, count in tallied if number_in(cell, unit=unit) is None]
        # Among many different numbers, a few words are mistakes, which reading the column will point out.
        rare = sum(words) <= max(1, 0.02 * self.batch.size) and len(tallied) > 6
        if words and not (asked or rare or (len(words) <= 3 and len(tallied) > 30)):
            return None
        percentages = [
            number for number, text in zip(parsed, spelt, strict=True) if number and text.endswith("%")
        ]
        unit = PERCENT if sum(abs(number) > 2 for number in percentages) > numbers / 2 else unit
        return self.batch.decimal(name, "."), unit
