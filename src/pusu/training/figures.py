"""Whether a column of strings holds numbers, and how they are written."""

import math
import re
from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np

from pusu.data import columns, holders
from pusu.data.batches import Batch, number_in
from pusu.data.cells import decimal_mark, spell
from pusu.model.spelling import Spelling
from pusu.tuning.units import scramble

_PROBES = 200
# Truth values, and digits with a leading zero or a dialling code.
_NO_QUANTITY = re.compile(r"(?im)^(?:true|false|0\d+|\+\d{7,})$")
_UNIT = re.compile(
    r"[\d.,]+ ?(°[CF]?|[kmcd]?[gmlL]|lbs?|oz|ft|mi|km/h|mph|"
    r"m?s|min|hrs?|years?|months?|days?|[KMGT]B|kWh?|岁|年|天)"
)


class Figures:
    def __init__(self, batch: Batch, names: list[str]) -> None:
        self.batch, self.names = batch, names

    @cached_property
    def _shuffled(self) -> np.ndarray:
        return np.argsort(scramble(np.arange(self.batch.size)))

    def _cells(self, name: str, most: int) -> list[Any]:
        return holders.as_list(holders.take(self.batch[name], self._shuffled[:most]))

    def probes(self, name: str) -> list[Any]:
        """Some cells that are not missing, from all over the sample."""
        key = Spelling().key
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

    def writing(self, name: str, asked: bool) -> tuple[str, str] | None:
        """The decimal mark and the unit, if the column is numbers apart from a few mistakes."""
        form = columns.form_of(self.batch[name])
        if form != "strings":
            return (".", "") if form == "numbers" or (asked and form == "other") else None
        if columns.clean_numbers(self.batch[name]) is not None:
            cells = [cell for cell in self._cells(name, _PROBES) if cell]
            return (
                None
                if not asked and _NO_QUANTITY.search("\n".join(cells))
                else (self._decimal(name, cells), "")
            )
        spelt = [cell.strip() if isinstance(cell, str) else spell(cell) for cell in self.probes(name)]
        if not asked and _NO_QUANTITY.search("\n".join(text for text in spelt if "\n" not in text)):
            return None
        units = {match[1] for text in spelt if (match := _UNIT.fullmatch(text))}
        unit = units.pop() if len(units) == 1 else ""
        parsed = [number_in(text, unit=unit) if len(text) < 50 else None for text in spelt]
        numbers = sum(number is not None and not math.isnan(number) for number in parsed)
        if not numbers or parsed.count(None) > 0.2 * numbers:
            return None
        tallied = sorted(self.tallied(name), key=lambda item: -item[1])[:2000]
        words = sum(count for cell, count in tallied if number_in(cell, unit=unit) is None)
        # A few words among many different numbers are mistakes, which reading the column will point out.
        if words > max(1, 0.02 * self.batch.size) or (words and len(tallied) <= 6 and not asked):
            return None
        return self._decimal(name, spelt), unit

    def _decimal(self, name: str, cells: list[str]) -> str:
        """Cells such as 1,234 are settled by the rest of their column, or else by the other columns."""
        if not any("." in cell or "," in cell for cell in cells):
            return self._usual_decimal
        return (
            decimal_mark(cells)
            or decimal_mark(cell for cell in self.batch.distinct(name)[0] if isinstance(cell, str))
            or self._usual_decimal
        )

    @cached_property
    def _usual_decimal(self) -> str:
        votes: Counter[str | None] = Counter()
        for name in self.names[:100]:
            if columns.form_of(self.batch[name]) == "strings":
                cells = [cell for cell in self._cells(name, 30) if isinstance(cell, str) and len(cell) < 30]
                votes[
                    decimal_mark(
                        cell for cell in cells if ("." in cell or "," in cell) and number_in(cell) is not None
                    )
                ] += 1
        return "," if votes[","] > votes["."] else "."
