"""Files with one text on each line: plain, or labelled as fastText does it."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa
lazy import pyarrow.compute as pc

from pusu.errors import PusuError, listing
from pusu.io.files.base import Chunk, FileSource, text_schema
from pusu.io.files.text import TextFile
from pusu.runtime.arrow import one_string, scalar

_LABEL = r"(?:^|\s)__label__(?P<label>\S+)"


def is_fasttext(line: str) -> bool:
    return re.search(r"(^|\s)__label__[^\s,;]+,?(\s|$)", line) is not None


class PlainLines(FileSource):
    """Blank lines are rows too, so that results line up with the input."""

    typed = False

    def __init__(self, text: TextFile) -> None:
        super().__init__(text.name, text_schema(["text"]), text.notes)
        self.note("Read one text from each line.")
        self._text = text

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        for block in self._text.blocks():
            table = pa.Table.from_arrays([_split(block.data)], self.names)
            yield Chunk(table, partial(_locate, self.name, block.line, None), block.progress)


class FastText(FileSource):
    typed = False

    def __init__(self, text: TextFile) -> None:
        super().__init__(text.name, text_schema(["label", "text"]), text.notes)
        self.note("Read fastText lines as the columns 'label' and 'text'.")
        self._text = text
        next(self.chunks())  # several labels are the cause to report, whatever else is wrong

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        for block in self._text.blocks():
            lines = _split(block.data)
            kept = pc.indices_nonzero(pc.match_substring_regex(lines, r"\S"))
            lines = lines.take(kept)
            locate = partial(_locate, self.name, block.line, kept)
            if several := pc.indices_nonzero(pc.match_substring_regex(lines, rf"{_LABEL}.*\s__label__\S")):
                row = several[0].as_py()
                raise PusuError(
                    f"{locate(row)} has several labels: {listing(re.findall(_LABEL, lines[row].as_py()))}. "
                    "A model gives each row one class: keep one label on each line, or train a yes/no model "
                    "for each label."
                )
            labels = pc.fill_null(pc.struct_field(pc.extract_regex(lines, _LABEL), "label"), scalar(""))
            texts = pc.replace_substring_regex(lines, r"^\s*__label__\S+\s?|\s__label__\S+", "")
            if len(lines):
                yield Chunk(pa.Table.from_arrays([labels, texts], self.names), locate, block.progress)


def _split(data: bytes) -> pa.Array:
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return pc.split_pattern(one_string(data.removesuffix(b"\n")), "\n").flatten()


def _locate(name: str, line: int, kept: pa.Array | None, row: int) -> str:
    return f"{name}, line {line + (row if kept is None else kept[row].as_py()):,}"
