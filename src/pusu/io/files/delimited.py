"""CSV and TSV.

Arrow parses one block at a time. Its own streaming reader would queue dozens of blocks ahead, and would
take an unclosed quote for one long cell.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import islice

import pyarrow as pa
from pyarrow import csv
lazy import pyarrow.compute as pc

from pusu import limits
from pusu.errors import PusuError, plural
from pusu.io.files.base import HEAD_BYTES, Chunk, FileSource, text_schema
from pusu.io.files.dialect import NO_SEPARATOR, Dialect, Sample
from pusu.io.files.layout import filled, find_footer, find_layout, footer_notes
from pusu.io.files.text import Block, TextFile, count_lines
from pusu.io.formulas import is_guarded, unguard_table
from pusu.io.source import CHUNK_BYTES, ReadOptions
from pusu.runtime.arrow import scalar
from pusu.wording import option

_COLUMN_BYTES = 2**12  # each column of each block costs Python time, so a wide table gets larger blocks
_LARGEST_BLOCK = 16 * CHUNK_BYTES
_TAIL_BYTES = 2**16
_TAIL_LINES = 50


class Delimited(FileSource):
    typed = False

    def __init__(self, text: TextFile, sample: Sample, options: ReadOptions) -> None:
        layout = find_layout(
            sample.rows, options, text.name, lambda row: f"line {sample.lines[row]:,}", sample.is_like_r()
        )
        super().__init__(text.name, text_schema(list(layout.columns)), text.notes)
        self.positional = layout.header is None
        self.declared_kinds, self.declared_target = layout.declared.kinds, layout.declared.target
        self._text, self._layout, self._dialect = text, layout, sample.dialect
        self._first_line = sample.lines[layout.start]
        self._nameless = sorted(set(range(layout.width)) - set(layout.columns.values()))
        if layout.width == 1 and not options.separator:
            self._dialect = replace(self._dialect, separator=NO_SEPARATOR)
            self.note(f"Found only one column ({option('separator')} overrides).")
        elif self._dialect.separator != "," and not options.separator:
            self.note(f"Cells are separated by {self._dialect.describe()}.")
        self.notes += layout.notes

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        return self._chunks(
            columns, max(CHUNK_BYTES, min(_COLUMN_BYTES * self._layout.width, _LARGEST_BLOCK))
        )

    def head_chunks(self, columns: Sequence[str]) -> Iterator[Chunk]:
        return self._chunks(columns, HEAD_BYTES)

    def _chunks(self, columns: Sequence[str] | None, block_bytes: int) -> Iterator[Chunk]:
        names = self.wanted(columns)
        places = [self._layout.columns[name] for name in names] + self._nameless
        dialect, unfinished = self._dialect, b""
        for block, last in self._blocks(block_bytes):
            data, line = unfinished + block.data, block.line - count_lines(unfinished)
            dialect = dialect.fitted(data, last)
            data = dialect.tidy(data)
            table, unfinished = self._parse(data, line, dialect, places)
            self._check_quotes(data[: len(data) - len(unfinished)], line, dialect, len(table))
            if unfinished and (last or len(unfinished) > limits.CELL_BYTES):
                raise self._open_quote(line + count_lines(data) - count_lines(unfinished))
            kept = None
            if self._filler(table) is not None:  # the columns not asked for may show that it is data
                everything = range(self._layout.width)
                whole = (
                    table
                    if len(places) == len(everything)
                    else self._parse(data, line, dialect, everything)[0]
                )
                if (filler := self._filler(whole)) is not None:
                    self.note("Skipped rows that are empty or repeat the header.")
                    kept = pc.indices_nonzero(pc.invert(filler))
                    table = table.take(kept)
            if len(table):
                yield Chunk(
                    self._named(table, names), partial(self._locate, line, dialect, kept), block.progress
                )

    def _blocks(self, size: int) -> Iterator[tuple[Block, bool]]:
        """The blocks between the header and the footer, and whether each is the last."""
        held = None
        for block in self._text.blocks(size):
            if (above := self._first_line - block.line) > 0:
                lines = islice(re.finditer(rb"\r\n?|\n|\Z", block.data), above)
                block = Block(block.data[[*lines][-1].end() :], self._first_line, block.progress)
            if held and held.data and len(block.data) < _TAIL_BYTES:  # keep a footer in one piece
                block = Block(held.data + block.data, held.line, block.progress)
            elif held and held.data:
                yield held, False
            held = block
        if held:
            yield Block(self._without_footer(held.data) + b"\n", held.line, 1.0), True

    def _without_footer(self, data: bytes) -> bytes:
        lines = data[-_TAIL_BYTES:].splitlines(keepends=True)[-_TAIL_LINES:]
        rows = [next(self._dialect.records([line.decode(errors="replace")]))[1] for line in lines]
        start = find_footer(rows, self._layout.width)
        # A line with an odd quote belongs to a cell of several lines, whatever it looks like alone.
        quote = self._dialect.quote.encode()
        start = max(
            [start, *(after for after, line in enumerate(lines, 1) if quote and line.count(quote) % 2)]
        )
        for note in footer_notes(rows[start:]):
            self.note(note)
        return data[: len(data) - sum(map(len, lines[start:]))]

    def _parse(
        self, data: bytes, line: int, dialect: Dialect, places: Sequence[int]
    ) -> tuple[pa.Table, bytes]:
        """The whole rows, with columns named by place, and the start of a row that ends in a later block.

        Arrow does not say whether its input ended inside a quoted cell, so a probe is appended: a quote, and
        then more separators than a row may have. Arrow hands it to `on_invalid` either alone, or at the end
        of the unfinished row whose quote it closed. The control character \\1 at its start keeps its quote
        from opening a cell or doubling one before it; with the one at its end, no real row looks like it.
        """
        width = self._layout.width
        probe = f"\1{dialect.quote}{dialect.separator * width}\1"
        unfinished: list[str] = []

        def on_invalid(row: csv.InvalidRow) -> str:
            if row.text.endswith(probe):
                unfinished.append(row.text.removesuffix(probe))
            elif row.text.replace(dialect.separator, "").strip(" \t\x1a"):  # DOS ends files with \x1a
                return "error"
            return "skip"

        stream = pa.BufferOutputStream()
        stream.write(data)
        stream.write(probe.encode())
        buffer = stream.getvalue()
        keys = [str(at) for at in places]
        try:
            table = csv.read_csv(
                buffer,
                csv.ReadOptions(
                    use_threads=False, block_size=len(buffer) + 1, column_names=map(str, range(width))
                ),
                csv.ParseOptions(
                    delimiter=dialect.separator,
                    quote_char=dialect.quote or False,
                    escape_char=dialect.escape or False,
                    newlines_in_values=True,
                    invalid_row_handler=on_invalid,
                ),
                csv.ConvertOptions(check_utf8=False, column_types=text_schema(keys), include_columns=keys),
            )
        except pa.ArrowInvalid as error:
            raise self._ragged(line, dialect) from error
        table = unguard_table(table) if is_guarded(self._layout.header) else table
        return table, "".join(unfinished).encode()

    def _check_quotes(self, data: bytes, line: int, dialect: Dialect, rows: int) -> None:
        """Refuse a stray quote that would swallow the rows after it."""
        if not dialect.quote or dialect.quote.encode() not in data or rows == count_lines(data):
            return
        if (sound := dialect.before_stray_quote(data)) is not None:
            raise self._open_quote(line + count_lines(sound))

    def _filler(self, table: pa.Table) -> pa.ChunkedArray | None:
        """Which rows are empty or repeat the header, or None if none does."""
        header = self._layout.header
        empty = repeat = None
        for key, column in zip(table.column_names, table.columns, strict=True):
            cells = pc.ascii_trim_whitespace(column)
            is_empty = pc.equal(cells, scalar(""))
            is_name = pc.equal(cells, scalar(header[int(key)])) if header and len(header) > 1 else is_empty
            empty = is_empty if empty is None else pc.and_(empty, is_empty)
            repeat = is_name if repeat is None else pc.and_(repeat, is_name)
            if not pc.any(pc.or_(empty, repeat)).as_py():
                return None
        return pc.or_(empty, repeat)

    def _named(self, table: pa.Table, names: Sequence[str]) -> pa.Table:
        layout = self._layout
        columns = dict(zip(names, table.columns, strict=False))  # the nameless ones come last
        stray = [at for at in self._nameless if pc.max(pc.binary_length(table[str(at)])).as_py()]
        for at in stray:
            if at not in layout.spill:
                self.note(f"Ignored the cells in column {at + 1}, which has no name and is empty at the top.")
        last = self.names[-1]
        if last in columns and any(at in layout.spill for at in stray):
            self.note(f"Text that spilled into columns with no name was joined back onto {last!r}.")
            cells = [columns[last], *(table[str(at)] for at in layout.spill)]
            columns[last] = reduce(self._rejoin, reversed(cells))
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    def _rejoin(self, rest: pa.ChunkedArray, first: pa.ChunkedArray) -> pa.ChunkedArray:
        joined = pc.binary_join_element_wise(first, rest, scalar(self._dialect.separator))
        return pc.if_else(pc.equal(rest, scalar("")), first, joined)

    def _locate(self, line: int, dialect: Dialect, kept: pa.Array | None, row: int) -> str:
        records = dialect.records(self._text.lines(line))
        starts = (before for before, cells in records if len(cells) == self._layout.width)
        index = row if kept is None else kept[row].as_py()
        return f"{self.name}, line {line + next(islice(starts, index, None), 0):,}"

    def _ragged(self, line: int, dialect: Dialect) -> PusuError:
        width = self._layout.width
        records = dialect.records(self._text.lines(line))
        before, cells = next(((n, row) for n, row in records if filled(row) and len(row) != width), (0, []))
        if len(cells) > width:
            remedy = (
                f"column {width + 1} is extra. Put a cell with {dialect.describe()} in double quotes, "
                "or give the header a name for each column"
            )
        else:
            absent = next((name for name, at in self._layout.columns.items() if at >= len(cells)), width)
            remedy = f"it ends before column {absent!r}. Complete or remove the line"
        return PusuError(
            f"{self.name}, line {line + before:,} has {plural(len(cells), 'cell')}, not {width}: "
            f"{remedy}, or if cells are not separated by {dialect.describe()}, give {option('separator')}."
        )

    def _open_quote(self, line: int) -> PusuError:
        return PusuError(
            f"{self.name}, line {line:,}: a quote opens a cell, and does not close at its end or within "
            f"{limits.CELL_BYTES >> 20} MB. Close it, and write a quote inside a quoted cell twice."
        )
