"""Write a stream of tables as CSV, TSV, Parquet, JSON Lines or Excel."""

from __future__ import annotations

import codecs
import math
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from pusu.errors import PusuError, shorten
from pusu.io.atomic import replacing
from pusu.runtime.arrow import as_text, cast, strings

_FORMULA = r"^(?:\s*[-+=@]|[\t\r])"
# These begin as formulas do, but a spreadsheet takes them as they are.
_HARMLESS = r"^\s*(?:-+|[-+] ?[$€£¥]?[\d., ]*(?:[eE][-+]?\d+)? ?[%$€£¥]?|[-+](?i:inf|infinity))\s*$"
_CONTROLS = [chr(code) for code in (*range(0x20), *range(0x7F, 0xA0))]
# A number that a spreadsheet shows again digit for digit.
_EXACT_NUMBER = re.compile(
    r"0|-?(?=.{1,15}$)(?:0\.0|[1-9]\d*(?:\.\d*[1-9]|\.0)?|0\.0{0,3}(?:[1-9]\d*)?[1-9])", re.ASCII
)
# Rows become Python objects on their way to JSON. This many at a time take little memory.
_JSON_ROWS_AT_ONCE = 1024
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767


def write_tables(tables: Iterable[pa.Table], path: str | os.PathLike[str] | None) -> None:
    """Write tables with the same columns in the format that `path` ends in, or as CSV to standard output."""
    if path is None:
        sys.stdout.flush()
        _write_csv(iter(tables), sys.stdout.buffer, to_screen=True)
        sys.stdout.buffer.flush()
        return
    if not (write := _WRITERS.get(Path(path).suffix.lower())):
        raise PusuError(
            f"Cannot tell which format to write from {path}. End it in one of {', '.join(_WRITERS)}."
        )
    with replacing(path) as draft, draft.open("wb") as out:
        rest = iter(tables)
        if (first := next(rest, None)) is None:
            raise PusuError(f"There are no rows to write to {path}. Give an input with rows of data.")
        write(chain([first], rest), out)


def _write_csv(
    tables: Iterator[pa.Table], out: BinaryIO, separator: str = ",", to_screen: bool = False
) -> None:
    def write(columns: list[Any]) -> None:
        columns = [
            column if _is_plain(column.type) else _guard(_text(column), to_screen) for column in columns
        ]
        # Arrow quotes either every text or none.
        texts = [column for column in columns if column.type == pa.string()]
        quoted = len(columns) == 1 or any(_present(column, separator + '"\r\n') for column in texts)
        options = csv.WriteOptions(
            include_header=False, delimiter=separator, quoting_style="needed" if quoted else "none"
        )
        buffer = pa.BufferOutputStream()
        csv.write_csv(pa.Table.from_arrays(columns, [""] * len(columns)), buffer, options)
        out.write(buffer.getvalue())

    for index, table in enumerate(tables):
        if index == 0:
            out.write(b"" if to_screen else codecs.BOM_UTF8)  # without it, Excel assumes the local code page
            write([strings([name]) for name in table.column_names])
        write(table.columns)


def _guard(column: pa.Array, to_screen: bool) -> pa.Array:
    """Make formulas plain text, and on standard output, which may end at a terminal, escapes visible."""
    if _present(column, "=+-@\t\r") and pc.any(suspect := pc.match_substring_regex(column, _FORMULA)).as_py():
        formula = pc.and_not(suspect, pc.match_substring_regex(column, _HARMLESS))
        column = pc.if_else(formula, pc.utf8_replace_slice(column, 0, 0, "'"), column)
    for control in _present(column, _CONTROLS) if to_screen else ():
        if control not in "\t\r\n":
            column = pc.replace_substring(column, control, f"\\x{ord(control):02x}")
    return column


def _write_json_lines(tables: Iterator[pa.Table], out: BinaryIO) -> None:
    """One object for each row. JSON has no NaN or infinity, and msgspec writes them as null."""
    encoder = msgspec.json.Encoder(enc_hook=str, decimal_format="number")
    first = next(tables)
    make_record = _record_maker(first.column_names)
    for table in chain([first], tables):
        columns = [_for_json(column) for column in table.columns]
        for start in range(0, len(table), _JSON_ROWS_AT_ONCE):
            cells = [column.slice(start, _JSON_ROWS_AT_ONCE).to_pylist() for column in columns]
            out.write(encoder.encode_lines(map(make_record, *cells)))


def _record_maker(names: list[str]) -> Callable[..., object]:
    """From a row's cells to what encodes as a JSON object. A Struct takes half the time of a dict."""
    keys = {f"field{at}": name for at, name in enumerate(names)}
    try:
        return msgspec.defstruct("Record", list(keys), rename=keys, gc=False)
    except ValueError:  # a Struct's keys cannot hold characters that need escaping
        return lambda *cells: dict(zip(names, cells, strict=True))


def _for_json(column: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """The column in a type that JSON has. Dates, times and bytes become the text that CSV would hold."""
    if pa.types.is_float32(column.type):
        return _text(column).cast(pa.float64())  # widened directly, 0.1 would be 0.10000000149011612
    if _is_plain(column.type) or pa.types.is_decimal(column.type) or pa.types.is_nested(column.type):
        return column
    return _text(column)


def _write_parquet(tables: Iterator[pa.Table], out: BinaryIO) -> None:
    import pyarrow.parquet as pq

    first = next(tables)
    with pq.ParquetWriter(out, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _write_excel(tables: Iterator[pa.Table], out: BinaryIO) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory(prefix="pusu-") as scratch:
        book = xlsxwriter.Workbook(out, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        sheet = book.add_worksheet()
        formats = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss"}
        styles = {kind: book.add_format({"num_format": code}) for kind, code in formats.items()}
        try:
            for row, cells in enumerate(_excel_rows(tables)):
                for at, cell in enumerate(cells):
                    _write_cell(sheet, row, at, cell, styles)
        except BaseException:
            sheet.row_data_fh.close()  # closing the book would first compress all the rows so far
            raise
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError inside


def _excel_rows(tables: Iterator[pa.Table]) -> Iterator[Iterable[object]]:
    first = next(tables)
    yield first.column_names
    # A column that came as text is written as numbers if that changes none of its first cells.
    numeric = [
        all(_EXACT_NUMBER.fullmatch(cell) for cell in column.to_pylist() if cell and cell.strip())
        if column.type == pa.string()
        else False
        for column in first.columns
    ]
    rows = 1
    for table in chain([first], tables):
        rows += len(table)
        if rows > _EXCEL_ROWS or table.num_columns > _EXCEL_COLUMNS:
            raise PusuError(
                f"An Excel sheet holds at most {_EXCEL_ROWS:,} rows and {_EXCEL_COLUMNS:,} columns. "
                "Write .csv or .parquet instead."
            )
        columns = [column.to_pylist() for column in table.columns]
        for at, cells in enumerate(columns):
            if numeric[at]:
                columns[at] = [
                    float(cell) if cell and _EXACT_NUMBER.fullmatch(cell) else cell for cell in cells
                ]
        yield from zip(*columns, strict=True)


def _write_cell(sheet: Any, row: int, at: int, cell: object, styles: dict[Any, Any]) -> None:
    if cell is None or cell == "" or (isinstance(cell, float) and math.isnan(cell)):
        return
    if isinstance(cell, bool):
        sheet.write_boolean(row, at, cell)
    elif (isinstance(cell, float) and math.isfinite(cell)) or (isinstance(cell, int) and abs(cell) < 10**15):
        sheet.write_number(row, at, cell)
    elif isinstance(cell, date) and cell.year > 1900 and getattr(cell, "tzinfo", None) is None:
        sheet.write_datetime(row, at, cell, styles[datetime if isinstance(cell, datetime) else date])
    elif len(text := as_text(cell)) > _EXCEL_CHARACTERS:
        raise PusuError(
            f"Row {row:,}, column {at + 1} ({shorten(text)}) is longer than the {_EXCEL_CHARACTERS:,} "
            "characters that an Excel cell holds. Write .csv or .parquet instead."
        )
    elif text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup
        sheet.write_rich_string(row, at, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, at, text)


def _is_plain(kind: pa.DataType) -> bool:
    """Whether values of this type are written the same way everywhere, with no quotes or guards."""
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def _text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    text = cast(column, pa.string())
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def _content(column: pa.Array | pa.ChunkedArray) -> bytes:
    """The bytes of all the cells, end to end."""
    column = _text(column)
    _, offsets, data = column.buffers()
    if not len(column) or data is None:
        return b""
    ends = memoryview(offsets)[: 4 * (column.offset + len(column) + 1)].cast("i")
    return data[ends[column.offset] : ends[-1]].to_pybytes()


def _present(column: pa.Array, characters: Iterable[str]) -> list[str]:
    """Which of these ASCII or control characters a column holds. Far quicker than a regex on each cell."""
    content = _content(column)
    wide = set(re.findall(rb"\xc2[\x80-\x9f]", content)) if b"\xc2" in content else set()
    return [one for one in characters if (ord(one) in content if one.isascii() else one.encode() in wide)]


_WRITERS: dict[str, Callable[[Iterator[pa.Table], BinaryIO], None]] = {
    ".csv": _write_csv,
    ".tsv": partial(_write_csv, separator="\t"),
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".xlsx": _write_excel,
}
