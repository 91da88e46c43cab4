"""Write a stream of tables as an Excel sheet, and refuse what a sheet cannot hold."""

import math
import re
import tempfile
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from itertools import accumulate, chain
from typing import BinaryIO

import pyarrow as pa
lazy import xlsxwriter
lazy from xlsxwriter.format import Format
lazy from xlsxwriter.worksheet import Worksheet

from pusu.errors import PusuError, shorten
from pusu.runtime.arrow import as_text

_MOST_ROWS = 1_048_576  # with the header
_MOST_COLUMNS = 16_384
_MOST_UTF16_UNITS = 32_767  # in a cell
_EXACT_INTEGERS = 10**15  # Excel keeps 15 digits
_LAST_DOUBTFUL_YEAR = 1900  # Excel has no earlier dates, and takes this one for a leap year
_DATE_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss"}
# A number that a spreadsheet shows again digit for digit.
_EXACT_NUMBER = re.compile(
    r"0|-?(?=.{1,15}$)(?:0\.0|[1-9]\d*(?:\.\d*[1-9]|\.0)?|0\.0{0,3}(?:[1-9]\d*)?[1-9])", re.ASCII
)
_REMEDY = "Write .csv or .parquet instead."


def require_room_in_sheet(columns: int, batch_sizes: Iterable[int]) -> None:
    """Refuse a table that is too large. It stops counting rows once there are too many."""
    if columns > _MOST_COLUMNS:
        raise PusuError(
            f"The output has {columns:,} columns, and an Excel sheet holds at most {_MOST_COLUMNS:,}. "
            f"{_REMEDY}"
        )
    if any(rows >= _MOST_ROWS for rows in accumulate(batch_sizes)):
        raise PusuError(
            f"The output is too long: an Excel sheet holds at most {_MOST_ROWS:,} rows with the header. "
            f"{_REMEDY}"
        )


def write_sheet(tables: Iterator[pa.Table], out: BinaryIO) -> None:
    with tempfile.TemporaryDirectory(prefix="pusu-") as scratch:
        book = xlsxwriter.Workbook(out, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        sheet = book.add_worksheet()
        styles = {kind: book.add_format({"num_format": code}) for kind, code in _DATE_FORMATS.items()}
        try:
            for row, cells in enumerate(_rows(tables)):
                for at, cell in enumerate(cells):
                    _write_cell(sheet, row, at, cell, styles)
        except BaseException:
            sheet.row_data_fh.close()  # closing the book would first compress all the rows so far
            raise
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError inside


def _rows(tables: Iterator[pa.Table]) -> Iterator[Iterable[object]]:
    """The header, and then each row's cells."""
    first = next(tables)
    yield first.column_names
    numeric = list(map(_is_numbers_as_text, first.columns))
    rows = 0
    for table in chain([first], tables):
        rows += len(table)
        require_room_in_sheet(table.num_columns, [rows])  # XlsxWriter would drop the excess without a word
        columns = [column.to_pylist() for column in table.columns]
        for at, cells in enumerate(columns):
            if numeric[at]:
                columns[at] = [
                    float(cell) if cell and _EXACT_NUMBER.fullmatch(cell) else cell for cell in cells
                ]
        yield from zip(*columns, strict=True)


def _is_numbers_as_text(column: pa.ChunkedArray) -> bool:
    """Whether a column of text can be written as numbers with no change to a digit."""
    return column.type == pa.string() and all(
        _EXACT_NUMBER.fullmatch(cell) for cell in column.to_pylist() if cell and cell.strip()
    )


def _write_cell(sheet: Worksheet, row: int, at: int, cell: object, styles: dict[type[date], Format]) -> None:
    if cell is None or cell == "" or (isinstance(cell, float) and math.isnan(cell)):
        return
    if isinstance(cell, bool):
        sheet.write_boolean(row, at, cell)
    elif (isinstance(cell, float) and math.isfinite(cell)) or (
        isinstance(cell, int) and abs(cell) < _EXACT_INTEGERS
    ):
        sheet.write_number(row, at, cell)
    elif isinstance(cell, date) and cell.year > _LAST_DOUBTFUL_YEAR and getattr(cell, "tzinfo", None) is None:
        sheet.write_datetime(row, at, cell, styles[datetime if isinstance(cell, datetime) else date])
    else:
        _write_text(sheet, row, at, as_text(cell))


def _write_text(sheet: Worksheet, row: int, at: int, text: str) -> None:
    # A character is one or two units. XlsxWriter would cut a longer text short.
    if 2 * len(text) > _MOST_UTF16_UNITS and len(text.encode("utf-16-le")) // 2 > _MOST_UTF16_UNITS:
        where = f"Row {row:,}" if row else "The header"
        raise PusuError(
            f"{where}, column {at + 1} ({shorten(text)}) is longer than the {_MOST_UTF16_UNITS:,} characters "
            f"that an Excel cell holds, where an emoji counts as two. {_REMEDY}"
        )
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup
        sheet.write_rich_string(row, at, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, at, text)
