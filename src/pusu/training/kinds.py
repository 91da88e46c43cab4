"""What kind of column each is, and why."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from pusu.cells import columns, holders
from pusu.cells.values import FRACTION, canonical_str, is_datetime
from pusu.errors import PusuError, plural
from pusu.model.features import numbers_of
from pusu.model.plan import BAGS, Column
from pusu.schema.batch import Batch
from pusu.schema.categories import infer_normalizer
from pusu.schema.words import UNSPACED
from pusu.training.figures import Figures

# Checks for "nearly unique" need this many rows.
ENOUGH_ROWS = 50
_LONG_TEXT_BYTES = 400
_ID_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid|key|no|nr|rownumber|rownames)\W*$|^(?:index|idx)$|^unnamed|编号|序号)|[a-z](?:Id|ID)$"
)
_TEXT_NAME = re.compile(
    r"(?i)text|message|review|comment|title|subject|body|content|description|query|sentence|tweet|评论|内容|标题|文本"
)
_DATE_NAME = re.compile(r"(?i)date|day|日期")
_CODE_NAME = re.compile(
    r"(?i)(?:^|[\W_])(?:zip|zip.?code|postcode|postal.?code|phone|phone.?number)$|邮编|电话|手机号"
)


def _word_count(text: str) -> int:
    """Where there are no spaces, a word is about two characters."""
    return len(text.split() if text.isascii() else re.findall(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+", text))


class Inspector:
    """Looks at a sample of an input of `total` rows. `texts` says that the input is a bare list of texts."""

    def __init__(self, batch: Batch, names: list[str], total: float, tuned: bool, texts: bool) -> None:
        self.batch, self.names, self.total, self.tuned, self.texts = batch, names, total, tuned, texts
        self.figures = Figures(batch)
        self.number_kind = "binned" if tuned else "gaussian"

    def columns(self, asked: dict[str, str]) -> tuple[Column, ...]:
        self.figures.find_plain_numbers(self.names)
        found = {name: self._column(name, asked.get(name)) for name in self.names}
        numbers = [column for column in found.values() if column.reads == "numbers" and not column.reason]
        return tuple((found | {column.name: column for column in self._judged(numbers)}).values())

    def _column(self, name: str, asked: str | None) -> Column:
        """Numbers whose kind was not asked for get no reason yet."""
        cells = self.batch[name]
        if asked == "ignore":
            return Column(name, "ignore", "nothing", "as asked")
        if hasattr(cells, "indptr"):
            if asked and asked not in BAGS:
                raise PusuError(
                    f"A sparse matrix holds counts: it can be {', '.join(BAGS)}. Make it dense for {asked!r}."
                )
            return Column(name, asked or "multinomial", "matrix", "a sparse matrix", width=cells.shape[1])
        if columns.holds_tokens(cells):
            if asked and asked not in (*BAGS, "text"):
                raise PusuError(
                    f"Column {name!r} holds lists of tokens: it can be {', '.join(BAGS)} or ignore."
                )
            return self._text(name, asked, "lists of tokens", "tokens")
        if asked == "categorical":
            return replace(self._category(name, judge=False), reason="as asked")
        if asked == "text" or (self.texts and asked in (None, *BAGS)):
            return self._text(name, asked, "as asked" if asked else "text")
        writing = self.figures.writing(name, bool(asked))
        if asked in BAGS and not writing:
            return self._text(name, asked, "as asked")
        if asked:
            return Column(
                name,
                self.number_kind if asked == "number" else asked,
                "numbers",
                "as asked",
                *writing or (".", ""),
            )
        if writing and not _CODE_NAME.search(name):
            return Column(name, self.number_kind, "numbers", "", *writing)
        form, probes = columns.form_of(cells), self.figures.probes(name)
        dated = (
            {cell: is_datetime(cell[:90]) for cell in set(map(canonical_str, probes[:50]))}
            if form == "strings"
            else {}
        )
        if form == "datetimes" or (dated and sum(dated.values()) >= 0.8 * len(dated)):
            return Column(name, "ignore", "nothing", "dates or times")
        if form == "strings" and (words := self._words_if_text(name, probes)):
            return self._text(name, None, f"text, about {plural(words, 'word')} a row")
        return self._category(name, judge=True)

    def _judged(self, chosen: list[Column]) -> list[Column]:
        """All at once, since a table may have thousands."""
        if not chosen:
            return []
        numbers, judged = numbers_of(self.batch, chosen), []
        whole = ~(numbers[:ENOUGH_ROWS] % 1 > 0).any(axis=0)
        facts = (np.fmin.reduce(numbers).tolist(), np.fmax.reduce(numbers).tolist(), whole.tolist())
        for column, values, low, high, integers in zip(chosen, numbers.T, *facts, strict=True):
            if not low < high:
                judged.append(self._constant(column, int(np.count_nonzero(~np.isnan(values)))))
            elif integers and low >= 19000101 and high <= 21001231 and _DATE_NAME.search(column.name):
                judged.append(Column(column.name, "ignore", "nothing", "dates or times"))
            elif integers and high - low >= ENOUGH_ROWS - 1 and self._identifies(column.name, values):
                judged.append(Column(column.name, "ignore", "nothing", "an identifier"))
            else:
                reason = f"numbers from {low:.6g} to {high:.6g}"
                fractions = low >= -1 and high <= 1 and not integers and self._bare(column.name)
                unit = column.unit or (FRACTION if fractions else "")
                judged.append(Column(column.name, column.kind, "numbers", reason, column.decimal, unit))
        return judged

    def _bare(self, name: str) -> bool:
        """Whether the column's numbers were written without a percent sign."""
        cells = self.batch[name]
        return columns.form_of(cells) == "numbers" or not any(
            "%" in str(cell) for cell in holders.as_list(cells[:50])
        )

    def _identifies(self, name: str, values: np.ndarray) -> bool:
        known = values[~np.isnan(values)]
        if (
            len(self.names) == 1
            or len(known) < ENOUGH_ROWS
            or len(set(known[:50].tolist())) < 40
            or (known % 1).any()
        ):
            return False
        different, first = len(np.unique(known)), name == self.names[0]
        counts_rows = np.ptp(known) < 1.1 * min(self.total, len(known) ** 2 / 20) or (
            first and (np.diff(known) > 0).all() and np.ptp(known) < 5 * self.total
        )
        # A file with no header often starts with a long serial number.
        serial = (
            first
            and name == "1"
            and columns.form_of(self.batch[name]) == "strings"
            and np.median(known) >= 1e5
        )
        return bool(
            different >= 0.9 * len(known)
            and (serial or _ID_NAME.search(name) or (different == len(known) and counts_rows))
        )

    def _constant(self, column: Column, known: int) -> Column:
        # Rows outside the sample may differ; and in tuned mode, being missing is a value too.
        if self.batch.size < self.total or (self.tuned and 0 < known < self.batch.size):
            return replace(column, reason="nearly constant")
        return Column(column.name, "ignore", "nothing", "constant" if known else "empty")

    def _words_if_text(self, name: str, probes: list[Any]) -> float:
        """The mean number of words in a cell, or 0 if the cells are better taken whole."""
        spelt = Counter(map(str, probes))
        if len(spelt) < 2 or not any(character.isalpha() for text in spelt for character in text):
            return 0
        words = sum(_word_count(text) * count for text, count in spelt.items()) / len(probes)
        variety, expected = len(spelt) / len(probes), len(self.names) == 1 or _TEXT_NAME.search(name)
        if len(probes) < ENOUGH_ROWS:
            textual = variety > 0.5 and (words >= 4 or (words > 1 and expected))
        else:
            textual = (words >= 4 and variety > 0.25) or (variety > 0.6 and (words >= 2 or expected))
        return words if textual or words >= 12 or (words >= 3 and _TEXT_NAME.fullmatch(name)) else 0

    def _text(self, name: str, asked: str | None, reason: str, reads: Any = "text") -> Column:
        kind = asked if asked and asked in BAGS else "multinomial"
        blocks: tuple[str, ...] = ()
        if self.tuned and kind == "multinomial":
            # Trigrams help long texts too, but double the model.
            long = holders.size_of(self.batch[name]) > _LONG_TEXT_BYTES * self.batch.size
            blocks = ("words", "bigrams", "stems", "openings", *(() if long else ("trigrams",)))
        return Column(name, kind, reads, reason, blocks=blocks)

    def _category(self, name: str, judge: bool) -> Column:
        tallied = self.figures.tallied(name)
        known = self.batch.size - sum(count for cell, count in tallied if cell is None or cell == "")
        if judge and known >= ENOUGH_ROWS and len(tallied) >= 0.9 * known and len(self.names) > 1:
            return Column(name, "ignore", "nothing", "an identifier: nearly every value is different")
        column = Column(name, "categorical", "values", spelling=infer_normalizer(tallied))
        keys = Counter[str]()
        for cell, count in tallied:
            keys[column.spelling.key(cell)] += count
        missing = keys.pop("", 0)
        if judge and len(keys) <= 1:
            return self._constant(column, self.batch.size - missing)
        return replace(column, reason=plural(len(keys), "value"))
