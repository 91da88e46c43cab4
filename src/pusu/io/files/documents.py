"""Texts whose classes are the names of their folders, or of their files."""

from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa
lazy import pyarrow.compute as pc

from pusu import limits
from pusu.io.files.base import Chunk, FileSource, text_schema
from pusu.io.files.encoding import encoding_among_others
from pusu.io.files.lines import PlainLines
from pusu.io.files.paths import File
from pusu.io.files.text import TextFile
from pusu.io.source import CHUNK_BYTES
from pusu.runtime.arrow import scalar, strings


class Documents(FileSource):
    """Each file is one row. It comes with its label or, if the texts are not `labelled`, its own name."""

    typed = False

    def __init__(
        self, folder: str, files: Sequence[tuple[File, str]], encoding: str | None, labelled: bool
    ) -> None:
        super().__init__(folder, text_schema(["text", "label"] if labelled else ["text", "file"]), [])
        self.note("Read each file as one 'text'" + (", and its folder as its 'label'." if labelled else "."))
        self._files, self._encoding = files, encoding
        self._styles = {}  # it has no numbers, so no file need be read to settle them

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        names = self.wanted(columns)
        rows: list[list[str]] = []
        size = 0
        for count, (file, tag) in enumerate(self._files, 1):
            rows.append([self._read(file) if name == "text" else tag for name in names])
            size += sum(map(len, rows[-1]))
            if size >= CHUNK_BYTES or count == len(self._files):
                table = pa.Table.from_arrays([strings(cells) for cells in zip(*rows, strict=True)], names)
                yield Chunk(table, partial(self._locate, count - len(rows)), count / len(self._files))
                rows, size = [], 0

    def _read(self, file: File) -> str:
        text = TextFile(file, encoding_among_others(file, self._encoding))
        content = text.read(limits.CELL_BYTES, "Shorten or split it.")
        for note in text.notes:
            self.note(note.replace("the text", "some files"))
        return content

    def _locate(self, start: int, row: int) -> str:
        return self._files[start + row][0].name


class ClassLines(FileSource):
    """A file of one class's texts, one on each line that is not blank."""

    typed = False

    def __init__(self, text: TextFile, label: str) -> None:
        self._lines, self._label = PlainLines(text), scalar(label)
        super().__init__(text.name, text_schema(["text", "label"]), self._lines.notes)
        self.note("Read each file's name as the 'label' of its texts.")
        self._styles = {}

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        for lines in self._lines.chunks():
            kept = pc.indices_nonzero(pc.match_substring_regex(lines.cells["text"], r"\S"))
            if len(kept):
                cells = [lines.cells["text"].take(kept), pa.repeat(self._label, len(kept))]
                locate = partial(_locate_kept, lines, kept)
                yield Chunk(pa.Table.from_arrays(cells, self.names), locate, lines.progress)


def _locate_kept(lines: Chunk, kept: pa.Array, row: int) -> str:
    return lines.locate(kept[row].as_py())
