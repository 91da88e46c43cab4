"""What every input looks like once opened: named columns that can be read in chunks, more than once."""

from __future__ import annotations

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

# A chunk is big enough to hide Python's overhead, and small enough that a few in flight cost little.
CHUNK_BYTES = 4 * 2**20


@dataclass(frozen=True)
class ReadOptions:
    """What the user said about a file. None leaves the choice to the reader."""

    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header: bool | None = None
    # Names that the caller will look for, which help to find the header and the sheet.
    expected: tuple[str, ...] = ()
    # The caller needs one text and no label, so a .txt file or a pipe may hold one text per line.
    lines: bool = False


@dataclass(frozen=True)
class Chunk:
    cells: Any  # a pyarrow.Table, or for numeric arrays a NumPy or SciPy CSR matrix
    locate: Callable[[int], str]  # where a row of this chunk is: "sales.csv, line 12"
    progress: float = 1.0  # the share of the input read so far


class Source(ABC):
    names: list[str]
    notes: Sequence[str] = ()  # what the reader assumed, as short sentences
    positional = False  # there was no header, so the names are "1", "2", ...
    slow = True  # a chunk takes long enough to read that the next should be read meanwhile
    texts = False  # a bare list of texts or of token lists
    typed = True  # False where every cell arrives as a string, whatever it means

    @abstractmethod
    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        """Every row in order, with at least the given columns. No chunk is empty."""


def positions(width: int) -> list[str]:
    return [str(position) for position in range(1, width + 1)]


def normalize_name(name: str) -> str:
    """A column name without its case, spaces and separators, for matching one header to another."""
    if name.isascii() and name.isalnum():
        return name.lower()
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(folded.replace("_", " ").replace("-", " ").split()) or folded
