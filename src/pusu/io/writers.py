"""Write a stream of tables as CSV, TSV, Parquet, JSON Lines or Excel."""

import codecs
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec
import pyarrow as pa
from pyarrow import csv
lazy import pyarrow.compute as pc
lazy import pyarrow.parquet as pq

from pusu.errors import PusuError, printable
from pusu.io import table_kinds
from pusu.io.atomic import FileKind, replacing
from pusu.io.formulas import guard
from pusu.io.privacy import PUBLIC, Privacy
from pusu.io.spreadsheet import require_room_in_sheet, write_sheet
from pusu.runtime.arrow import cast, characters_in, strings
from pusu.wording import option

# Control characters, but for tabs and line ends.
_CONTROLS = [chr(code) for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\t\r\n"]
# Rows become Python objects on their way to JSON. This many at a time take little memory.
_JSON_ROWS_AT_ONCE = 1024

type Writer = Callable[[Iterator[pa.Table], BinaryIO], None]


class TableFormat(NamedTuple):
    kind: FileKind
    write: Writer
    # For standard output, which may end at a terminal. Only some formats can go there.
    write_to_screen: Writer | None = None
    # Given the columns and each batch's rows, it refuses a table that is too large. Most have no limit.
    require_room: Callable[[int, Iterable[int]], None] = lambda columns, batch_sizes: None


def choose_format(path: str | os.PathLike[str] | None, name: str | None = None) -> TableFormat:
    """The format that `path` ends in, or else the one named. Standard output (None) is CSV by default."""
    named = _FORMATS[f".{name}"] if name else None
    if path is None:
        return named or _FORMATS[".csv"]
    by_ending = _FORMATS.get(Path(path).suffix.lower())
    if named and by_ending and named != by_ending:
        raise PusuError(
            f"{path} is named as {by_ending.kind.name}, but {option('format', name)} asks for "
            f"{named.kind.name}. End the name in .{name}, or leave {option('format')} out."
        )
    if not (chosen := by_ending or named):
        raise PusuError(
            f"Cannot tell which format to write from {path}. End it in one of {', '.join(_FORMATS)}, "
            f"or give {option('format', 'csv')}."
        )
    return chosen


def write_tables(
    tables: Iterable[pa.Table],
    path: str | os.PathLike[str] | None,
    table_format: TableFormat | None = None,
    privacy: Privacy = PUBLIC,
) -> None:
    """Write tables with the same columns to a file, or to standard output if `path` is None."""
    table_format, rest = table_format or choose_format(path), iter(tables)
    if path is None:
        assert table_format.write_to_screen
        sys.stdout.flush()
        table_format.write_to_screen(rest, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    with replacing(path, table_format.kind, privacy) as draft, draft.open("wb") as out:
        if (first := next(rest, None)) is None:
            raise PusuError(f"There are no rows to write to {path}. Give an input with rows of data.")
        table_format.write(chain([first], rest), out)


def _write_csv(
    tables: Iterator[pa.Table], out: BinaryIO, separator: str = ",", to_screen: bool = False
) -> None:
    def harmless(column: pa.Array | pa.ChunkedArray) -> pa.Array:
        return guard(_spell_controls(_text(column)) if to_screen else _text(column))

    def write(columns: list[pa.Array | pa.ChunkedArray]) -> None:
        columns = [column if _is_plain(column.type) else harmless(column) for column in columns]
        # Arrow quotes either every text or none.
        texts = [column for column in columns if column.type == pa.string()]
        quoted = len(columns) == 1 or any(characters_in(column, separator + '"\r\n') for column in texts)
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


def _spell_controls(column: pa.Array) -> pa.Array:
    for control in characters_in(column, _CONTROLS):
        column = pc.replace_substring(column, control, f"\\x{ord(control):02x}")
    return column


def _write_json_lines(tables: Iterator[pa.Table], out: BinaryIO, to_screen: bool = False) -> None:
    """One object for each row. JSON has no NaN or infinity, and msgspec writes them as null."""
    encoder = msgspec.json.Encoder(enc_hook=str, decimal_format="number")
    first = next(tables)
    make_record = _record_maker(first.column_names)
    for table in chain([first], tables):
        columns = [_for_json(column) for column in table.columns]
        for start in range(0, len(table), _JSON_ROWS_AT_ONCE):
            cells = [column.slice(start, _JSON_ROWS_AT_ONCE).to_pylist() for column in columns]
            lines = encoder.encode_lines(map(make_record, *cells, strict=True))
            out.write(_escape_steering(lines) if to_screen else lines)


def _escape_steering(lines: bytes) -> bytes:
    """The same JSON values, with nothing that steers a terminal. msgspec escapes only up to U+001F."""
    return lines if lines.isascii() and b"\x7f" not in lines else printable(lines.decode()).encode()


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
    first = next(tables)
    with pq.ParquetWriter(out, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _is_plain(kind: pa.DataType) -> bool:
    """Whether values of this type are written the same way everywhere, with no quotes or guards."""
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def _text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    text = cast(column, pa.string())
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


_JSON_LINES = TableFormat(
    table_kinds.JSON_LINES, _write_json_lines, partial(_write_json_lines, to_screen=True)
)
_FORMATS = {
    ".csv": TableFormat(table_kinds.CSV, _write_csv, partial(_write_csv, to_screen=True)),
    ".tsv": TableFormat(table_kinds.TSV, partial(_write_csv, separator="\t")),
    ".parquet": TableFormat(table_kinds.PARQUET, _write_parquet),
    ".jsonl": _JSON_LINES,
    ".ndjson": _JSON_LINES,
    ".xlsx": TableFormat(table_kinds.WORKBOOK, write_sheet, require_room=require_room_in_sheet),
}
