"""What kind of column each is, and why."""

from __future__ import annotations

import math
import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from pusu.data import columns
from pusu.data.batches import Batch, number_in
from pusu.data.cells import decimal_mark, is_moment, spell, tidy
from pusu.data.words import UNSPACED
from pusu.errors import PusuError, plural
from pusu.model.plan import BAGS, Column
from pusu.model.spelling import Spelling, settle

# Checks for "nearly unique" need this many rows.
ENOUGH_ROWS = 50
_PROBES = 200
_ID_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid|key|index|idx|no|nr|rownumber|rownames)\W*$|^unnamed|编号|序号)|[a-z](?:Id|ID)$"
)
_TEXT_NAME = re.compile(
    r"(?i)text|message|review|comment|title|subject|body|content|description|query|sentence|tweet|评论|内容|标题|文本"
)
_CODE_NAME = re.compile(r"(?i)(?:^|[\W_])(?:zip|zip.?code|postcode|postal.?code)$|邮编")
_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")
_UNIT = re.compile(
    r"[\d.,]+ ?(°[CF]?|[kmcd]?[gmlL]|lbs?|oz|ft|mi|km/h|mph|m?s|min|hrs?|years?|months?|days?|[KMGT]B|kWh?|岁|年|天)"
)


def _probes(batch: Batch, name: str) -> list[Any]:
    """Some cells that are not missing, from all over the sample."""
    for most in (_PROBES, batch.size):
        rows = np.unique(np.linspace(0, batch.size - 1, min(most, batch.size)).astype(np.int64))
        cells = [columns.plain_cell(cell) for cell in columns.as_list(columns.take(batch[name], rows))]
        # A long text is plainly not missing, and is slow to normalise.
        found = [cell[:400] if isinstance(cell, str) else cell for cell in cells if cell is not None]
        found = [
            cell for cell in found if not isinstance(cell, str) or len(cell) > 20 or Spelling().key(cell)
        ]
        if len(found) >= 20 or batch.size <= most:
            break
    return found[:: 1 + len(found) // (2 * _PROBES)]


def _tallied(batch: Batch, name: str) -> list[tuple[Any, int]]:
    values, codes = batch.distinct(name)
    return list(zip(values, np.bincount(codes, minlength=len(values)).tolist(), strict=True))


def _marks(batch: Batch, name: str) -> str | None:
    if columns.form_of(batch[name]) != "strings":
        return None
    probes = [cell for cell in _probes(batch, name)[:50] if isinstance(cell, str)]
    if not probes or sum(number_in(cell) is None for cell in probes) > len(probes) / 2:
        return None
    return decimal_mark(probes) or (
        decimal_mark(value for value in batch.distinct(name)[0] if isinstance(value, str))
        if re.search("[.,]", "".join(probes))
        else None
    )


class Inspector:
    """Looks at the columns of a sample. `whole` says that it is the entire input."""

    def __init__(self, batch: Batch, names: list[str], whole: bool, tuned: bool, texts: bool) -> None:
        self.batch, self.names, self.whole, self.tuned, self.texts = batch, names, whole, tuned, texts
        self._decimal: str | None = None

    def column(self, name: str, given: str | None) -> Column:
        cells = self.batch[name]
        if given == "ignore":
            return Column(name, "ignore", "nothing", "as asked")
        if hasattr(cells, "indptr"):
            if given and given not in BAGS:
                raise PusuError(
                    f"A sparse matrix holds counts: it can be {', '.join(BAGS)}. Make it dense for {given!r}."
                )
            return Column(
                name, given or "multinomial", "matrix", "a sparse matrix of counts", width=cells.shape[1]
            )
        form = columns.form_of(cells)
        if form == "tokens":
            if given and given not in (*BAGS, "text"):
                raise PusuError(
                    f"Column {name!r} holds lists of tokens: it can be {', '.join(BAGS)} or ignore."
                )
            return self._text(name, given, "tokens", "lists of tokens")
        if given == "categorical":
            return replace(self._category(name, judge=False), reason="as asked")
        if given == "text" or (self.texts and given in (None, *BAGS)):
            return self._text(name, given, "text", "as asked" if given else "text")
        probes = [] if form == "numbers" else _probes(self.batch, name)
        numeric = (
            Column(name, "", "numbers")
            if form == "numbers"
            else self._numeric(name, probes, lenient=bool(given))
        )
        number_kind = "binned" if self.tuned else "gaussian"
        if given in BAGS and not numeric:
            return self._text(name, given, "text", "as asked")
        if given:
            return replace(
                numeric or Column(name, "", "numbers"),
                kind=number_kind if given == "number" else given,
                reason="as asked",
            )
        if form == "moments" or (
            probes and not numeric and sum(is_moment(spell(cell)) for cell in probes) >= 0.9 * len(probes)
        ):
            return Column(name, "ignore", "nothing", "dates or times")
        if numeric and not _CODE_NAME.search(name):
            return self._judged_number(replace(numeric, kind=number_kind))
        if form == "strings" and (words := self._words_if_text(name, probes)):
            return self._text(name, None, "text", f"text, about {plural(words, 'word')} a row")
        return self._category(name, judge=True)

    def _numeric(self, name: str, probes: list[Any], lenient: bool) -> Column | None:
        """How to read the column as numbers, if it is numbers apart from a few mistakes."""
        spelt = [spell(cell) for cell in probes]
        if not lenient and any(
            text in ("true", "false") or re.fullmatch(r"0\d+|\+\d{7,}", text) for text in spelt
        ):
            return None
        units = Counter(match[1] for text in spelt if (match := _UNIT.fullmatch(text)))
        unit = next(iter(units)) if len(units) == 1 else ""
        parsed = [number_in(cell, unit=unit) for cell in probes]
        numbers = sum(number is not None and not math.isnan(number) for number in parsed)
        if not numbers or parsed.count(None) > 0.2 * numbers:
            return None
        if columns.clean_numbers(self.batch[name]) is None:
            tallied = sorted(_tallied(self.batch, name), key=lambda item: -item[1])[:2000]
            words = sum(count for cell, count in tallied if number_in(cell, unit=unit) is None)
            # A few words among many different numbers are mistakes, which reading the column will point out.
            if words > max(1, 0.02 * self.batch.size) or (words and len(tallied) <= 6):
                return None
        decimal = _marks(self.batch, name)
        if decimal is None and any(isinstance(cell, str) and re.search("[.,]", cell) for cell in probes):
            if self._decimal is None:
                votes = Counter(_marks(self.batch, other) for other in self.names[:100])
                self._decimal = "," if votes[","] > votes["."] else "."
            decimal = self._decimal
        return Column(name, "", "numbers", decimal=decimal or ".", unit=tidy(unit))

    def _judged_number(self, column: Column) -> Column:
        numbers = self.batch.numbers(column.name, column.decimal, column.unit)
        known = numbers[~np.isnan(numbers)]
        if not len(known) or known.min() == known.max():
            return self._constant(column, len(known), len(numbers))
        if (
            len(known) >= ENOUGH_ROWS
            and len(self.names) > 1
            and not (known[:50] % 1).any()
            and not (known % 1).any()
        ):
            different, spread = len(np.unique(known)), known.max() - known.min() + 1
            numbered = different == len(known) and (
                spread <= 1.1 * different or ((np.diff(known) > 0).all() and column.name == self.names[0])
            )
            serial = column.name == self.names[0] and column.name.isdecimal() and np.median(known) >= 1e5
            if numbered or (different >= 0.9 * len(known) and (serial or _ID_NAME.search(column.name))):
                return Column(column.name, "ignore", "nothing", "an identifier")
        return replace(column, reason=f"numbers from {known.min():.6g} to {known.max():.6g}")

    def _constant(self, column: Column, known: int, rows: int) -> Column:
        # Rows outside the sample may differ; and in tuned mode, being missing is a value too.
        if not self.whole or (self.tuned and 0 < known < rows):
            return replace(column, reason="nearly constant")
        return Column(column.name, "ignore", "nothing", "constant" if known else "empty")

    def _words_if_text(self, name: str, probes: list[Any]) -> float:
        if not probes:
            return 0
        spelt = [str(cell) for cell in probes]
        words = sum(len(_WORD.findall(text)) for text in spelt) / len(spelt)
        variety = len(set(spelt)) / len(spelt)
        named = _TEXT_NAME.search(name)
        if len(spelt) < ENOUGH_ROWS:
            return (
                words
                if variety > 0.5 and (words >= 4 or (words > 1.5 and (named or len(self.names) == 1)))
                else 0
            )
        return (
            words
            if (words >= 4 and variety > 0.25) or (variety > 0.6 and (words >= 2 or named)) or words >= 12
            else 0
        )

    def _text(self, name: str, given: str | None, reads: Any, reason: str) -> Column:
        kind = given if given in BAGS else "multinomial"
        blocks: tuple[str, ...] = ()
        if self.tuned and kind == "multinomial":
            long = columns.size_of(self.batch[name]) > 400 * self.batch.size
            blocks = ("words", "bigrams", "stems", "openings", *(() if long else ("trigrams",)))
        return Column(name, kind or "", reads, reason, blocks=blocks)

    def _category(self, name: str, judge: bool) -> Column:
        tallied = _tallied(self.batch, name)
        if judge and len(self.names) > 1:
            known = self.batch.size - sum(count for cell, count in tallied if cell is None or cell == "")
            if known >= ENOUGH_ROWS and len(tallied) >= 0.9 * known:
                return Column(name, "ignore", "nothing", "an identifier: nearly every value is different")
        spelling = settle(tallied)
        column = Column(name, "categorical", "values", spelling=spelling)
        keys = Counter[str]()
        for cell, count in tallied:
            keys[spelling.key(cell)] += count
        missing = keys.pop("", 0)
        if judge and len(keys) <= 1:
            return self._constant(column, self.batch.size - missing, self.batch.size)
        return replace(column, reason=plural(len(keys), "value"))
