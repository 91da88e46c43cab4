"""A folder of text files, each one a row. Subfolders name the classes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa

from pusu import limits
from pusu.io.files.base import Chunk, FileSource, text_schema
from pusu.io.files.paths import File
from pusu.io.files.text import TextFile
from pusu.io.source import CHUNK_BYTES
from pusu.runtime.arrow import strings


class Documents(FileSource):
    typed = False

    def __init__(self, folder: str, paths: list[str], encoding: str | None, labelled: bool) -> None:
        super().__init__(folder, text_schema(["text", "label"] if labelled else ["text", "file"]), [])
        self.note("Read each file as one 'text'" + (", and its folder as its 'label'." if labelled else "."))
        self._paths, self._encoding = paths, encoding
        self._styles = {}  # it has no numbers, so no file need be read to settle them

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        names = self.wanted(columns)
        rows: list[list[str]] = []
        size = 0
        for count, path in enumerate(self._paths, 1):
            rows.append([self._read(path) if name == "text" else self._top_name(path) for name in names])
            size += sum(map(len, rows[-1]))
            if size >= CHUNK_BYTES or count == len(self._paths):
                table = pa.Table.from_arrays([strings(cells) for cells in zip(*rows, strict=True)], names)
                yield Chunk(table, partial(self._locate, count - len(rows)), count / len(self._paths))
                rows, size = [], 0

    def _read(self, path: str) -> str:
        text = TextFile(File(path), self._encoding)
        content = text.read(limits.CELL_BYTES, "Shorten or split it.")
        for note in text.notes:
            self.note(note.replace("the text", "some files"))
        return content

    def _top_name(self, path: str) -> str:
        return Path(path).relative_to(self.name).parts[0]

    def _locate(self, start: int, row: int) -> str:
        return self._paths[start + row]
