"""What the readers of all formats share."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from pusu import limits
from pusu.cells.arrow import table_of_arrow
from pusu.cells.batch import RawBatch
from pusu.cells.numbers import STORED, NumberStyle
from pusu.cells.styles import number_styles
from pusu.errors import PusuError, shorten
from pusu.io.source import Source

# How a file writes its numbers is settled on its head: this many rows, or fewer if they fill these bytes.
HEAD_ROWS, HEAD_BYTES = 5000, 2**19


class EmptyFileError(PusuError):
    """A file holds nothing, not even a header. Among other files, it is skipped."""


class Chunk(NamedTuple):
    cells: pa.Table
    locate: Callable[[int], str]  # where a row of this chunk is: "sales.csv, line 12"
    progress: float = 1.0  # the share of the input read so far
    styles: Mapping[str, NumberStyle] | None = None  # if they are not the source's own


class FileSource(Source):
    """A Source whose column types are known before it is read. Each format implements `chunks`."""

    notes: list[str]
    declared_styles: Mapping[str, NumberStyle] = {}  # where the file stores numbers, and does not write them
    _styles: dict[str, NumberStyle] | None = None

    def __init__(self, name: str, schema: pa.Schema, notes: list[str]) -> None:
        check_names(schema.names, name)
        self.name = name
        self.schema = schema
        self.names = schema.names
        self.notes = notes

    @abstractmethod
    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        """Every row in order, with at least the given columns. No chunk is empty."""

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[RawBatch]:
        for chunk in self.chunks(columns):
            styles = self.styles() if chunk.styles is None else chunk.styles
            yield RawBatch(table_of_arrow(chunk.cells, styles), chunk.locate, progress=chunk.progress)

    def styles(self) -> dict[str, NumberStyle]:
        """How this file writes each column's numbers. It does not depend on what is then read."""
        if self._styles is None:
            texts = [field.name for field in self.schema if field.type == pa.string()]
            head = self._head(texts) if texts else None
            shown = {} if head is None else number_styles(table_of_arrow(head), texts)
            if any(style.elsewhere == "," for style in shown.values()):
                self.note("Read numbers with a decimal comma.")
            self._styles = {**dict.fromkeys(self.names, STORED), **shown, **self.declared_styles}
        return self._styles

    def head_chunks(self, columns: Sequence[str]) -> Iterator[Chunk]:
        """`chunks`, for a caller who wants only the first few rows."""
        return self.chunks(columns)

    def _head(self, columns: Sequence[str]) -> pa.Table | None:
        tables = []
        for chunk in self.head_chunks(columns):
            tables.append(chunk.cells)
            if sum(map(len, tables)) >= HEAD_ROWS or sum(table.nbytes for table in tables) >= HEAD_BYTES // 2:
                break
        return pa.concat_tables(tables).slice(0, HEAD_ROWS) if tables else None

    def wanted(self, columns: Sequence[str] | None) -> list[str]:
        """The columns to read: at least one, so that rows can be counted."""
        return self.names if columns is None else list(dict.fromkeys(columns)) or self.names[:1]

    def note(self, sentence: str) -> None:
        """Remark on something met while reading, once however many times the file is read."""
        if sentence not in self.notes:
            self.notes.append(sentence)


def text_schema(names: Sequence[str]) -> pa.Schema:
    return pa.schema([(name, pa.string()) for name in names])


def check_width(width: int, where: str) -> None:
    if width > limits.COLUMNS:
        raise PusuError(f"{where} has {width:,} columns, and the limit is {limits.COLUMNS:,}. Keep fewer.")


def check_names(names: Sequence[str], where: str) -> None:
    check_width(len(names), where)
    seen: dict[str, int] = {}
    for position, name in enumerate(names, 1):
        if seen.setdefault(name, position) != position:
            raise PusuError(
                f"{where}: columns {seen[name]} and {position} are both named {shorten(name)}. Rename one."
            )
