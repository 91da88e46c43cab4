"""What kind of column each is, and why, judging by a sample."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from pusu.cells.batch import RawBatch
from pusu.cells.column import Cells
from pusu.cells.dates import DateFormat
from pusu.cells.numbers import FRACTION, NumberFormat
from pusu.cells.values import printed_tokens
from pusu.errors import PusuError, plural
from pusu.schema.batch import Batch
from pusu.schema.categories import infer_normalizer
from pusu.schema.columns import BAGS, IGNORE, ColumnSpec, Reads, ignored_column
from pusu.schema.identifiers import ENOUGH_ROWS, Candidate, names_a_code, names_an_identifier
from pusu.schema.infer_dates import (
    DATE,
    DATE_KINDS,
    DATES,
    are_datetimes,
    date_format,
    numbers_are_dates,
    with_shared_order,
)
from pusu.schema.sniffer import NumberSniffer
from pusu.schema.words import UNSPACED

TOKENS = "tokens"  # the kind of a text that is already split; a bag's name may go before it
TIME = "time"  # as an asked kind: a date as any other, or else left out
UNIQUE_STRINGS = "an identifier: nearly every value is different"
THE_TIME = "the time, which says nothing of later rows"  # why such a column is left out
_FEWEST_NAMES = 10  # fewer single words may be a category by chance all different
_TEXT_NAME = re.compile(
    r"(?i)text|message|review|comment|title|subject|body|content|description|query|sentence|tweet|评论|内容|标题|文本"
)
_CODE_NAME = re.compile(
    r"(?i)(?:^|[\W_])(?:zip|zip.?code|postcode|postal.?code|phone|phone.?number)$|邮编|电话|手机号"
)


class KindInference:
    """Looks at a sample of an input of `total` rows. `texts` says that the input is a bare list of texts.

    `reads` has the type that a column of each kind is parsed as, where that is always the same.
    """

    def __init__(
        self,
        sample: RawBatch,
        names: list[str],
        total: float,
        tuned: bool,
        texts: bool,
        reads: Mapping[str, Reads],
    ) -> None:
        self.reads = reads
        self.sample, self.names, self.total, self.tuned, self.texts = sample, names, total, tuned, texts
        self.sniffer = NumberSniffer(sample.table, names)
        self.number_kind = "binned" if tuned else "gaussian"

    def columns(self, asked: dict[str, str], declared: Mapping[str, str]) -> tuple[ColumnSpec, ...]:
        """`asked` has the kinds that the user chose, which override those that the file has `declared`."""
        split = {name for name, kind in asked.items() if kind in BAGS and declared.get(name) == TOKENS}
        asked = asked | {name: f"{asked[name]}-{TOKENS}" for name in split}
        declared = {name: declared[name] for name in self.names if name in declared and name not in asked}
        found = {
            name: self._as_declared(name, declared[name])
            if name in declared
            else self._column(name, asked.get(name))
            for name in self.names
        }
        numbers = [column for column in found.values() if column.reads == "numbers" and not column.reason]
        found |= {column.name: column for column in self._judge_numbers(numbers)}
        dates = [column for column in found.values() if column.reads == "dates"]
        found |= {column.name: column for column in with_shared_order(dates)}
        for name, kind in declared.items():
            if kind == IGNORE or found[name].kind != IGNORE:
                found[name] = replace(found[name], reason=f"{found[name].reason}, as the file declares")
        return tuple(found.values())

    def _as_declared(self, name: str, kind: str) -> ColumnSpec:
        """Numbers and categories are still left out if they are constant or identify the row."""
        if kind == IGNORE:
            return ignored_column(name, "not evidence")
        if kind == "text":
            return _text(name, None, "text")
        if kind == TOKENS:
            return _text(name, None, TOKENS, "tokens")
        if kind in BAGS:
            return self._column(name, kind)
        if kind == "categorical":
            return self._judge_category(name)
        return replace(self._as_asked(name, kind), reason="")

    def _column(self, name: str, asked: str | None) -> ColumnSpec:
        """Numbers whose kind was not asked for get no reason yet."""
        if asked == IGNORE:
            return ignored_column(name, "as asked")
        if asked == TIME:
            column = self._column(name, None)
            [column] = [column] if column.reason else self._judge_numbers([column])
            return column if column.reason.startswith(DATES) else ignored_column(name, THE_TIME)
        if self.sample.table.all_numbers and not asked:
            return ColumnSpec(name, self.number_kind, "numbers")
        cells = self.sample.table[name]
        if (matrix := cells.matrix()) is not None:
            if asked and asked not in BAGS:
                raise PusuError(
                    f"A sparse matrix holds counts: it can be {', '.join(BAGS)}. Make it dense for {asked!r}."
                )
            return ColumnSpec(
                name, asked or "multinomial", "matrix", "a sparse matrix", width=matrix.shape[1]
            )
        if asked and asked.endswith(TOKENS):
            return _text(name, asked.removesuffix(f"-{TOKENS}"), "split at spaces, as asked", "tokens")
        if cells.holds_tokens or (asked in (None, *BAGS) and _are_printed_lists(cells)):
            if asked and asked not in (*BAGS, "text"):
                raise PusuError(
                    f"Column {name!r} holds lists of tokens: it can be {', '.join(BAGS)} or ignore."
                )
            return _text(name, asked, "lists of tokens", "tokens")
        if asked:
            return self._as_asked(name, asked)
        return _text(name, None, "text") if self.texts else self._guessed(name)

    def _as_asked(self, name: str, kind: str) -> ColumnSpec:
        if kind in DATE_KINDS:
            shown = date_format(self.sample.table[name]) or DateFormat()
            dates = replace(shown, order=DATE_KINDS[kind] or shown.order)
            return ColumnSpec(name, DATE, "dates", f"{DATES}, as asked", dates=dates)
        if self.reads.get(kind) == "text":
            return ColumnSpec(name, kind, "text", "as asked")
        if self.reads.get(kind) == "values":
            normalizer = infer_normalizer(self.sample.table[name].distinct().tallied())
            return ColumnSpec(name, kind, "values", "as asked", normalizer=normalizer)
        if kind == "text" or (self.texts and kind in BAGS):
            return _text(name, kind, "as asked")
        written = self.sniffer.format_of(name, asked=True)
        if kind in BAGS and written is None:
            return _text(name, kind, "as asked")
        kind = self.number_kind if kind == "number" else kind
        return ColumnSpec(name, kind, "numbers", "as asked", written or NumberFormat())

    def _guessed(self, name: str) -> ColumnSpec:
        written = self.sniffer.format_of(name, asked=False)
        if written is not None and not _CODE_NAME.search(name):
            return ColumnSpec(name, self.number_kind, "numbers", "", written)
        form, probes = self.sample.table[name].form, self.sniffer.probes(name)
        if form == "datetimes" or (form == "strings" and are_datetimes(name, probes[:ENOUGH_ROWS])):
            return self._judge_dates(name)
        if form == "strings" and (words := _words_if_text(name, probes, alone=len(self.names) == 1)):
            return _text(name, None, f"text, about {plural(words, 'word')} a row")
        return self._judge_category(name)

    def _judge_dates(self, name: str) -> ColumnSpec:
        """The textbook has no use for dates, and nor has a table that is too small to tune on."""
        if not self.tuned or self.sample.size < ENOUGH_ROWS:
            return ignored_column(name, DATES)
        if (dates := date_format(self.sample.table[name])) is None:
            return ignored_column(name, f"{DATES}, in a spelling that cannot be read")
        first = f", {dates.order} first" if dates.order else ""
        return ColumnSpec(name, DATE, "dates", DATES + first, dates=dates)

    def _judge_numbers(self, chosen: list[ColumnSpec]) -> list[ColumnSpec]:
        """All at once, since a table may have thousands."""
        if not chosen:
            return []
        specs = {column.name: column for column in chosen}
        numbers = Batch(self.sample, specs).number_table(tuple(specs))
        lows, highs = np.fmin.reduce(numbers).tolist(), np.fmax.reduce(numbers).tolist()
        whole = (~(numbers[:ENOUGH_ROWS] % 1 > 0).any(axis=0)).tolist()
        return list(map(self._judge_number, chosen, numbers.T, lows, highs, whole, strict=True))

    def _judge_number(
        self, column: ColumnSpec, values: np.ndarray, low: float, high: float, whole: bool
    ) -> ColumnSpec:
        if not low < high:
            return self._constant(column, int(np.count_nonzero(~np.isnan(values))))
        if whole and numbers_are_dates(column.name, low, high):
            return self._judge_dates(column.name)
        if whole and self._identifies(column.name, values):
            return ignored_column(column.name, "an identifier")
        if whole and not self.tuned and names_a_code(column.name):  # tuning would try both ways
            return self._judge_category(column.name)
        written = column.format
        if (
            not written.unit
            and not whole
            and low >= -1
            and high <= 1
            and not self._has_percent_sign(column.name)
        ):
            written = replace(written, unit=FRACTION)
        return replace(column, reason=f"numbers from {low:.6g} to {high:.6g}", format=written)

    def _has_percent_sign(self, name: str) -> bool:
        first = self.sample.table[name][:ENOUGH_ROWS]
        return first.form != "numbers" and any("%" in str(cell) for cell in first.to_list())

    def _identifies(self, name: str, values: np.ndarray) -> bool:
        candidate = self._candidate(name)
        return candidate is not None and candidate.numbers_identify(
            values, written=candidate.first and self.sample.table[name].form == "strings"
        )

    def _candidate(self, name: str) -> Candidate | None:
        """A table's only column is never left out as an identifier."""
        if len(self.names) == 1:
            return None
        return Candidate(name, name == self.names[0], self.sample.size, self.total)

    def _constant(self, column: ColumnSpec, known: int) -> ColumnSpec:
        # Rows outside the sample may differ; and in tuned mode, being missing is a value too.
        if self.sample.size < self.total or (self.tuned and 0 < known < self.sample.size):
            return replace(column, reason="nearly constant")
        return ignored_column(column.name, "constant" if known else "empty")

    def _judge_category(self, name: str) -> ColumnSpec:
        tallied = self.sample.table[name].distinct().tallied()
        filled = [(cell, rows) for cell, rows in tallied if cell is not None and cell != ""]
        if (candidate := self._candidate(name)) and candidate.values_identify(filled):
            return ignored_column(name, UNIQUE_STRINGS)
        column = ColumnSpec(name, "categorical", "values", normalizer=infer_normalizer(tallied))
        keys = Counter[str]()
        for cell, rows in tallied:
            keys[column.normalizer.key(cell)] += rows
        missing = keys.pop("", 0)
        if len(keys) <= 1:
            return self._constant(column, self.sample.size - missing)
        return replace(column, reason=plural(len(keys), "value"))


def _text(name: str, asked: str | None, reason: str, reads: Reads = "text") -> ColumnSpec:
    return ColumnSpec(name, asked if asked and asked in BAGS else "multinomial", reads, reason)


def _are_printed_lists(cells: Cells) -> bool:
    texts = [cell for cell in cells[:ENOUGH_ROWS].to_list() if cell and isinstance(cell, str)]
    return bool(texts) and all(printed_tokens(text) is not None for text in texts)


def _words_if_text(name: str, probes: list[object], alone: bool) -> float:
    """The mean number of words in a cell, or 0 if the cells are better taken whole, as categories.

    Cells are text if they are long enough for how much they vary. Less will do where text is expected: in a
    table's only column, or under a name such as "comment".
    """
    spelt = Counter(map(str, probes))
    if len(spelt) < 2 or not any(character.isalpha() for text in spelt for character in text):
        return 0
    words = sum(_word_count(text) * rows for text, rows in spelt.items()) / len(probes)
    variety, expected = len(spelt) / len(probes), alone or _TEXT_NAME.search(name)
    if len(probes) < ENOUGH_ROWS:
        varied_enough = variety > 0.5 and (words >= 4 or (words > 1 and bool(expected)))
        names = variety > 0.9 and (len(probes) >= _FEWEST_NAMES or name == "text")
        varied_enough |= names and alone and not names_an_identifier(name)
    else:
        varied_enough = (words >= 4 and variety > 0.25) or (variety > 0.6 and (words >= 2 or bool(expected)))
    long_enough = words >= 12 or (words >= 3 and _TEXT_NAME.fullmatch(name))
    return words if varied_enough or long_enough else 0


def _word_count(text: str) -> int:
    """Where there are no spaces, a word is about two characters."""
    return len(text.split() if text.isascii() else re.findall(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+", text))
