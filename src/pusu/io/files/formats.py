"""Which reader a file needs. Content decides before the name, since pipes have none and names mislead."""

import re
from collections.abc import Callable
from statistics import mode

from pusu.io.files.base import EmptyFileError, FileSource
from pusu.io.files.paths import File
from pusu.io.source import ReadOptions
lazy from pusu.io.files.arff import Arff, is_arff
lazy from pusu.io.files.delimited import Delimited
lazy from pusu.io.files.dialect import SEPARATORS, Sample, take_sample
lazy from pusu.io.files.encoding import encoding_among_others
lazy from pusu.io.files.excel import Workbook
lazy from pusu.io.files.layout import named_row
lazy from pusu.io.files.libsvm import Libsvm, is_libsvm
lazy from pusu.io.files.lines import FastText, PlainLines, is_fasttext
lazy from pusu.io.files.parquet import Parquet
lazy from pusu.io.files.records import JsonArray, JsonLines
lazy from pusu.io.files.text import TextFile

_CSV = {".csv", ".tsv", ".tab"}
_JSON = {".json", ".jsonl", ".ndjson"}
TABLE_ENDINGS = _CSV | _JSON | {".parquet", ".pq", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_PARQUET_START = b"PAR1\x15"
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Prose may have as many commas in some of its lines by chance, and a table may have a title.
_TABLE_ROW_SHARE = 0.8


def open_file(file: File, options: ReadOptions) -> FileSource:
    start = file.start()
    if start.startswith(_PARQUET_START):
        return Parquet(file)
    if start.startswith(_WORKBOOK_STARTS):
        return Workbook(file, options)
    return _open_text(file, options)


def _open_text(file: File, options: ReadOptions) -> FileSource:
    text = TextFile(file, options.encoding)
    # A JSON array is often one line, far longer than a row may be.
    opening = text.opening()
    if not opening:
        raise EmptyFileError(f"{file.name} is empty. Give a file with rows of data.")
    if reader := _marked_format(file, opening, options):
        return reader(text)
    sample = take_sample(text.head, options.separator, options.expected)
    if options.lines and file.ending not in _CSV and not _is_table(sample, options):
        return PlainLines(text)
    return Delimited(text, sample, options)


def _marked_format(file: File, opening: str, options: ReadOptions) -> Callable[[TextFile], FileSource] | None:
    """The reader of a text format that its first characters give away, as they do not give away CSV."""
    if re.match(r"\[\s*\{\s*\"", opening) or (file.ending in _JSON and opening.startswith("[")):
        return JsonArray
    if re.match(r"\{\s*\"", opening) or file.ending in _JSON:
        return JsonLines
    if is_arff(opening):
        return Arff
    if is_fasttext(opening.splitlines()[0]) and not options.separator:
        return FastText
    if is_libsvm(opening) and not (options.separator or options.lines or file.ending in _CSV):
        return lambda text: Libsvm([text], options)
    return None


def prose_lines(file: File, options: ReadOptions) -> list[str] | None:
    """The first lines of a file, but for blank ones, or None if it holds columns or is of another format."""
    if options.separator or options.header is not None:
        return None
    if file.start().startswith((_PARQUET_START, *_WORKBOOK_STARTS)):
        return None
    text = TextFile(file, encoding_among_others(file, options.encoding))
    if not (opening := text.opening()):
        return []
    if _marked_format(file, opening, options):
        return None
    sample = take_sample(text.head, options.separator, options.expected)
    if _has_columns(sample) or named_row(sample.rows[:1], options.expected) is not None:
        return None
    lines = [line.strip() for line in text.head if line.strip()]
    return lines if any(map(str.isalpha, "".join(lines))) else None


def _has_columns(sample: Sample) -> bool:
    """Whether nearly all lines split alike: at separators with no space after them, or around numbers."""
    rows = [row for row in sample.rows if row]
    width = mode(map(len, rows)) if rows else 1
    alike = [row for row in rows if len(row) == width]
    if width == 1 or len(alike) < _TABLE_ROW_SHARE * len(rows):
        return False
    spaced = sample.dialect.padded or any(cell.startswith(" ") for row in alike for cell in row)
    if sample.dialect.separator == "\t" or (sample.dialect.separator in SEPARATORS and not spaced):
        return True
    columns = zip(*(alike[1:] or alike), strict=True)  # the first row may be a header
    return any(all(re.fullmatch(r" *-?\d[\d.]*", cell) for cell in column) for column in columns)


def _is_table(sample: Sample, options: ReadOptions) -> bool:
    """Whether a file that may hold a text on each line shows the columns that the caller expects."""
    if options.separator or options.header:
        return True
    widths = [len(row) for row in sample.rows if row] or [1]
    columns = sample.dialect.separator in SEPARATORS and 2 * widths.count(widths[0]) > len(widths)
    if named_row(sample.rows[:1], options.expected) is not None:
        return columns or widths[0] == 1 or sample.is_unlike_prose()
    if not (columns and min(widths) == max(widths) > 1):
        return False
    # Prose has a space after its commas, and a header has none. A table that lacks the column is then
    # refused.
    tight = not any(cell.startswith(" ") for row in sample.rows for cell in row)
    named = len(widths) > 1 and all(re.fullmatch(r"[A-Za-z_]\w*", cell) for cell in sample.rows[0])
    return tight and (named or any(map(str.isdecimal, options.expected)))
