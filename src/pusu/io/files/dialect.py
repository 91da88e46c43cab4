"""How a CSV file separates and quotes its cells: as RFC 4180 says, unless it cannot be read so."""

import csv
import re
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
lazy import pyarrow.compute as pc

from pusu import limits
from pusu.cells.numbers import parse_number
from pusu.errors import PusuError
from pusu.io.files.layout import SAMPLE_ROWS, filled, has_row_names, named_row
from pusu.io.formulas import unguard_header
from pusu.runtime.arrow import one_string

SEPARATORS = "\t,;|"  # the first wins a tie: a tab is seldom part of a cell, and RFC 4180 has commas
# Arrow needs a separator even for one column. No text holds this control character.
NO_SEPARATOR = "\x1e"
_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " ", "\\t": "\t"}
_JUDGED_ROWS, _JUDGED_CELLS = 5, 100  # enough to break a tie between separators
_MEASURE = re.compile(r"^-?\d+,\d+(?= ?[^\W\d]+$)")  # the number in 1,5 kg
_FIELD_LIMIT_LOCK = threading.Lock()


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = '"'
    escape: str = ""
    padded: bool = False  # a space follows each separator, even before a quote

    def describe(self) -> str:
        names = [f"{name}s" for name, separator in _NAMES.items() if separator == self.separator]
        return names[0] if names else repr(self.separator)

    def records(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Each row, after the number of lines before it. For samples and errors: Arrow reads the bulk."""
        spaced = self.separator == " "
        reader = csv.reader(
            (re.sub(r"(?<! ) ++(?![^\r\n])", "", line) for line in lines) if spaced else lines,
            skipinitialspace=self.padded or spaced,
            delimiter=self.separator,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape or None,
        )
        before = 0
        while (row := _next_row(reader)) is not None:
            yield before, row
            before = reader.line_num

    def tidy(self, data: bytes) -> bytes:
        """Rows for Arrow, which cannot skip spaces that line cells up, and takes any \\ for an escape."""
        if self.escape:  # R escapes quotes, but leaves C:\new as it is
            data = re.sub(rb"""(\\[\\"'])|(\\)""", rb"\1\2\2", data)
        if self.separator != " " and not self.padded:
            return data
        cell_start = f"(?<![^{re.escape(self.separator)}\r\n])"
        quoted = f"({self._opened()}{self.quote}?)"
        spare_spaces = r"|(?<![^ \r\n]) +| +(?![^\r\n])" if self.separator == " " else ""
        return re.sub(f"{cell_start} *{quoted}{spare_spaces}".encode(), rb"\1", data)

    def fitted(self, data: bytes, last: bool) -> Dialect:
        """This dialect, or if its quotes do not pair up in these lines, one that can read them.

        R and MySQL write a quote inside a cell as \\". Tab-separated and one-column files are often written
        with no quoting: a quote is then just text.
        """
        if not self.quote:
            return self
        others = []
        # RFC 4180 has a quote after a backslash only where it is doubled or ends the cell.
        if b"\\" in data and _matches(data, rf"\\{self.quote}[^{self.quote}\r\n\x{ord(self.separator):02x}]"):
            others.append(replace(self, escape="\\"))
        if self.separator in ("\t", NO_SEPARATOR) and self.quote.encode() in data:
            others.append(replace(self, quote="", escape="", padded=False))
        if not others:
            return self
        return next((dialect for dialect in (self, *others) if dialect.pairs_quotes(data, last)), self)

    def pairs_quotes(self, data: bytes, last: bool) -> bool:
        """Whether each quote that opens a cell closes at its end. Unless `last`, one may close later."""
        if not self.quote:
            return True
        open_cell = "" if last else f"(?: *{self._opened()})?"
        return _matches(data, f"^{self._rows(sloppy=False)}{open_cell}$")

    def before_stray_quote(self, data: bytes) -> bytes | None:
        """What comes before a quote that would join one row to the next, or None if none would."""
        pattern = f"^(?P<sound>{self._rows(sloppy=True)})"
        if _matches(data, pattern + "$"):
            return None
        return pc.extract_regex(one_string(data), pattern)[0].as_py()["sound"].encode()

    def _opened(self, one_line: bool = False) -> str:
        """A regex for a quoted cell without its closing quote. Apostrophes are too common to join lines."""
        quote, escape = self.quote, re.escape(self.escape)
        line_ends = r"\r\n" if one_line or quote == "'" else ""
        escaped = rf"|{escape}[\s\S]" if escape else ""
        return rf"{quote}(?:[^{quote}{escape}{line_ends}]|{quote}{quote}{escaped})*"

    def _rows(self, sloppy: bool) -> str:
        """A regex for whole rows. A sloppy cell goes on after its closing quote, but stays on one line."""
        quote, end = self.quote, rf"\x{ord(self.separator):02x}\r\n"
        unquoted = rf"[^{quote}{end}][^{end}]*"
        cells = [f"{' *' * self.padded}{self._opened()}{quote} *", unquoted, ""]
        if sloppy:
            cells.append(f"{self._opened(one_line=True)}{quote}{unquoted}")
        return rf"(?:(?:{'|'.join(cells)})[{end}])*"


class Sample(NamedTuple):
    """The first rows of a file, as one dialect reads them."""

    dialect: Dialect
    rows: list[list[str]]
    lines: list[int]  # where each row starts, and then where the next one would
    quoted: bool  # every row starts with a quote

    def is_like_r(self) -> bool:
        """Whether an extra cell in each row may be its name, and not come of a comma inside a cell."""
        return self.quoted or self.dialect.separator in " \t"

    def is_unlike_prose(self) -> bool:
        """Whether rows have R's row names, or spaces inside quotes as well as between cells."""
        quoted_spaces = self.dialect.separator == " " and any(" " in "".join(row) for row in self.rows)
        return quoted_spaces or (self.is_like_r() and has_row_names(self.rows[0], self.rows[1:]))


def take_sample(head: Sequence[str], separator: str | None, expected: Sequence[str]) -> Sample:
    """Read a file's first lines with the separator that is given or declared, or else with the likeliest."""
    declared = _declared_separator(head[0])
    first = 2 if declared else 1
    head, text = head[first - 1 :], "".join(head[first - 1 :])

    def read_with(separator: str) -> Sample:
        return _read_best_quoting(head, first, separator, expected)

    def merit(sample: Sample) -> tuple[bool, float, int, int]:
        rows = sample.rows
        return _is_named(sample, expected), _regular_share(rows), -_miscuts(rows), -_spaced_cuts(rows)

    if separator := separator or declared:
        return read_with(_checked(separator))
    if _may_be_spaced(text) and _is_regular((spaced := read_with(" ")).rows):
        return spaced
    samples = [read_with(separator) for separator in SEPARATORS if separator in text]
    tables = [sample for sample in samples if _splits_most(sample.rows) or _is_named(sample, expected)]
    if len(tables) > 1:
        return max(tables, key=merit)
    return tables[0] if tables else read_with(NO_SEPARATOR)


def _declared_separator(line: str) -> str | None:
    """The separator in the line "sep=;" that some programs write first for Excel."""
    match = re.fullmatch(r'"?sep=([ -~\t])"?[,;\t]*\s*', line, re.I)
    return match[1] if match else None


def _checked(separator: str) -> str:
    separator = _NAMES.get(separator.lower(), separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise PusuError(f"The separator is one ASCII character, or 'tab' or 'space', not {separator!r}.")
    return separator


def _read_best_quoting(head: Sequence[str], first: int, separator: str, expected: Sequence[str]) -> Sample:
    """Double quotes, unless no cell has them and single ones mend ragged rows or uncover the names."""
    text = "".join(head)

    def opens_cell(quote: str) -> bool:
        return text.startswith(quote) or any(mark + quote in text for mark in (*"\r\n", separator, gap))

    def read_with(quote: str) -> Sample:
        padded = gap + quote in text and head[0].count(gap) == head[0].count(separator) > 0
        return _read(head, first, Dialect(separator, quote, padded=padded))

    def merit(sample: Sample) -> tuple[bool, int]:
        return _is_named(sample, expected), _regular_count(sample.rows)

    gap = separator + " "
    double = read_with('"')
    if separator == NO_SEPARATOR or not opens_cell("'") or opens_cell('"'):
        return double
    single, data = read_with("'"), text.encode() + b"\n"
    paired = single.dialect.quote and single.dialect.pairs_quotes(data, last=True)
    return single if paired and merit(single) > merit(double) else double


def _read(head: Sequence[str], first: int, dialect: Dialect) -> Sample:
    dialect = dialect.fitted("".join(head).encode() + b"\n", last=False)
    records = list(islice(dialect.records([*head, ""]), SAMPLE_ROWS + 1))
    # The last record only marks where the others end, unless the head ends inside a quoted cell. The part of
    # a row that it then holds may lack cells, so it is kept only where there is little else to go by.
    if records[-1][1] and len(records) <= 2:
        records.append((len(head), []))
    rows = [unguard_header(row) for _, row in records[:-1]]
    quoted = all(head[before].startswith('"') for before, row in records[:-1] if row)
    return Sample(dialect, rows, [first + before for before, _ in records], quoted)


def _may_be_spaced(text: str) -> bool:
    """Spaces are a candidate where they part quoted names, or where no other separator is outside quotes."""
    if re.match(r'"[^"\r\n]*"( +"[^"\r\n]*")+ *[\r\n]', text):
        return True
    unquoted = re.sub(r'"(?:[^"\\]++|\\.)*+"', "", text)
    return not any(separator in unquoted for separator in SEPARATORS)


def _is_regular(rows: Sequence[Sequence[str]]) -> bool:
    """Prose is full of spaces, so they must cut every line alike."""
    rows = [row for row in rows if row]
    return bool(rows) and (_regular_share(rows) == 1 or has_row_names(rows[0], rows[1:]))


def _splits_most(rows: Sequence[Sequence[str]]) -> bool:
    """Whether most rows have several cells, or most of the later ones do, below a long title."""
    split = [len(row) > 1 for row in rows if filled(row)]
    return any(2 * sum(part) > len(part) for part in (split, split[len(split) // 2 :]))


def _is_named(sample: Sample, expected: Sequence[str]) -> bool:
    top = [row for row in sample.rows[:1] if len(row) > 1]
    return named_row(top, expected) is not None


def _regular_count(rows: Sequence[Sequence[str]]) -> int:
    """How many rows have the usual number of cells, if that is more than one."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _regular_share(rows: Sequence[Sequence[str]]) -> float:
    return _regular_count(rows) / sum(map(bool, rows))


def _miscuts(rows: Sequence[Sequence[str]]) -> int:
    """How many cells suggest a wrong separator: they hold half of a quoted cell, or another separator."""
    cells = [
        cell for row in rows[:_JUDGED_ROWS] for cell in row[:_JUDGED_CELLS] if parse_number(cell) is None
    ]
    return sum(
        cell.count('"') % 2 or not set(_MEASURE.sub("", cell)).isdisjoint(SEPARATORS) for cell in cells
    )


def _spaced_cuts(rows: Sequence[Sequence[str]]) -> int:
    """How many separators have a space after them, as punctuation does."""
    return sum(cell.startswith(" ") for row in rows[:_JUDGED_ROWS] for cell in row[1:_JUDGED_CELLS])


def _next_row(reader: Iterator[list[str]]) -> list[str] | None:
    """The csv module's limit on a cell's size is process-wide, so it is lifted for one row only."""
    with _FIELD_LIMIT_LOCK:
        usual = csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.CELL_BYTES))
        try:
            return next(reader, None)
        finally:
            csv.field_size_limit(usual)


def _matches(data: bytes, pattern: str) -> bool:
    return pc.match_substring_regex(one_string(data).view(pa.binary()), pattern)[0].as_py()
