"""What every input looks like once opened: named columns that can be read in chunks, more than once."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pusu.cells.batch import RawBatch

# A chunk is big enough to hide Python's overhead, and small enough that a few in flight cost little.
CHUNK_BYTES = 4 * 2**20


@dataclass(frozen=True)
class ReadOptions:
    """What is known about a file. None leaves the choice to the reader.

    Args:
        encoding: such as "utf-8", "gb18030" or "cp1252".
        separator: the character between cells, or "tab" or "space".
        sheet: a workbook's sheet, by name or number.
        header: whether the first row names the columns.
        expected: set by pusu: names that it will look for, which help to find the header and the sheet.
        lines: set by pusu: it needs one text and no label, so a plain file may hold a text on each line.
        matrix_width: set by pusu once there is a model: the width of its sparse matrix, or 0 for none.
        model_reads: set by pusu once there is a model: mail, one text, or any other table.
    """

    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header: bool | None = None
    expected: tuple[str, ...] = ()
    lines: bool = False
    matrix_width: int | None = None
    model_reads: Literal["mail", "text", "table"] | None = None


class Source(ABC):
    names: list[str]
    notes: Sequence[str] = ()  # what the reader assumed, as short sentences
    origins: Sequence[str] = ()  # the files, folders and pipes that it was opened from
    positional = False  # there was no header, so the names are "1", "2", ...
    slow = True  # a chunk takes long enough to read that the next should be read meanwhile
    texts = False  # a bare list of texts or of token lists
    typed = True  # False where every cell arrives as a string, whatever it means
    # What the file says of its own columns. Training follows it where the user says nothing.
    declared_kinds: Mapping[str, str] = frozendict()  # as users name them
    declared_target: str | None = None

    @abstractmethod
    def batches(self, columns: Sequence[str] | None = None) -> Iterator[RawBatch]:
        """Every row in order, with at least the given columns. No batch is empty."""

    def as_matrix(self, sparse: bool) -> Source:
        """A dense array as a sparse matrix, or the other way round. Any other source stays as it is."""
        return self

    def unnamed(self) -> Source:
        """A frame whose columns pandas numbered from 0, as one with no header. Others stay as they are."""
        return self


def normalize_name(name: str) -> str:
    """A column name without its case, spaces and separators, for matching one header to another."""
    if name.isascii() and name.isalnum():
        return name.lower()
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(folded.replace("_", " ").replace("-", " ").split()) or folded
