"""Which format of table a file holds, judged by its content, so that only the same format replaces it."""

import codecs
import csv
import io
import re
from functools import partial
from typing import BinaryIO
lazy import zipfile

from pusu.io.atomic import FileKind

_HEAD_BYTES = 2**16  # enough rows to judge by, and too few for a cell to pass the limit of Python's `csv`
_SEPARATORS = ",;\t|"
_MARKUP_OR_JSON = re.compile(r'\s*(?:<(?:!doctype|html|\?xml|svg)|\{\s*"|\[\s*\{)', re.IGNORECASE)


def _head(file: BinaryIO) -> tuple[str, bool]:
    """The first text, and whether it is the whole file. Only its ASCII characters are sure to be right."""
    data = file.read(_HEAD_BYTES)
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell's `>` writes
    return data.decode("utf-16" if is_utf16 else "utf-8", "replace"), len(data) < _HEAD_BYTES


def _is_delimited(separators: str, file: BinaryIO) -> bool:
    """Whether it is text that one of these separators cuts into rows of equal width."""
    text, is_whole = _head(file)
    is_binary = "\0" in text and not text.startswith("\ufeff")
    text = text.removeprefix("\ufeff")
    if is_binary or _MARKUP_OR_JSON.match(text):
        return False
    for separator in separators:
        rows = [row for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator) if row]
        widths = set(map(len, rows if is_whole else rows[:-1] or rows))
        if len(widths) == 1 and widths != {1}:
            return True
    return not any(separator in text for separator in _SEPARATORS)  # a table of one column


def _is_json_lines(file: BinaryIO) -> bool:
    """Whether the first line is one object. An indented JSON document has only a bracket there."""
    text, is_whole = _head(file)
    line, line_end, _ = text.removeprefix("\ufeff").lstrip().partition("\n")
    is_cut_short = not (is_whole or line_end)
    return line.startswith("{") and (is_cut_short or line.rstrip().endswith("}"))


def _is_parquet(file: BinaryIO) -> bool:
    return file.read(5) == b"PAR1\x15"


def _is_workbook(file: BinaryIO) -> bool:
    """Word's files and OpenDocument's are zip archives too."""
    try:
        with zipfile.ZipFile(file) as archive:
            return "xl/workbook.xml" in archive.namelist()
    except zipfile.BadZipFile:
        return False


CSV = FileKind("a CSV table", partial(_is_delimited, ",;"))  # in much of Europe, Excel saves with semicolons
TSV = FileKind("a TSV table", partial(_is_delimited, "\t"))
JSON_LINES = FileKind("a JSON Lines file", _is_json_lines)
PARQUET = FileKind("a Parquet file", _is_parquet)
WORKBOOK = FileKind("an .xlsx workbook", _is_workbook)
