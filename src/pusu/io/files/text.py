"""A file in any encoding, as blocks of whole lines in UTF-8."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pusu import limits
from pusu.errors import PusuError
from pusu.io.files.paths import File
from pusu.io.source import CHUNK_BYTES
from pusu.runtime.arrow import one_string
from pusu.wording import option

# Left to choose among all that it knows, chardet takes Western text for cp850, cp1250 and others.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("gb18030", "big5", "cp932", "euc-jp", "cp949", "cp874"),
    *("cp1251", "cp1252", "cp1256"),
)
_HEAD_BYTES = 2**16
_HEAD_LINES = 50


class Block(NamedTuple):
    data: bytes
    line: int  # the number of its first line
    progress: float


class TextFile:
    def __init__(self, file: File, encoding: str | None) -> None:
        self.file = file
        self.name = file.name
        self.notes: list[str] = []
        self._encoding = encoding and _codec(encoding)

    @cached_property
    def head(self) -> list[str]:
        """The first lines, with their ends: enough to tell the format and the layout."""
        lines: list[bytes] = []
        for block in self.blocks(_HEAD_BYTES):
            lines += block.data.splitlines(keepends=True)
            if len(lines) >= _HEAD_LINES or sum(map(len, lines)) > CHUNK_BYTES:
                break
        return [line.decode() for line in lines]

    def opening(self) -> str:
        """The first characters that are not white space, however long the first line is."""
        with self._decoding(lambda: 1):
            for piece, _, _ in self._transcoded(_HEAD_BYTES):
                if text := piece.decode("utf-8-sig", "ignore").lstrip():
                    return text
        return ""

    def lines(self, first: int) -> Iterator[str]:
        """The lines from a given number on. Slow: for finding the place of an error."""
        for block in self.blocks():
            lines = block.data.splitlines(keepends=True)
            yield from map(bytes.decode, lines[max(first - block.line, 0) :])

    def read(self, limit: int, remedy: str) -> str:
        """The whole text, for formats that cannot be read in parts."""
        whole = bytearray()
        for block in self.blocks(longest=limit):
            whole += block.data
            if len(whole) > limit:
                raise PusuError(f"{self.name} is larger than {limit >> 20} MB. {remedy}")
        return whole.decode()

    def blocks(self, size: int = CHUNK_BYTES, longest: int = limits.CELL_BYTES) -> Iterator[Block]:
        line, rest = 1, b""
        with self._decoding(lambda: line):
            for piece, progress, last in self._transcoded(size):
                # A final \r may be half of \r\n.
                end = len(piece) if last else piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1
                if len(rest) + (piece.find(b"\n") if end else len(piece)) > longest:
                    raise too_long(f"{self.name}, line {line:,}", longest)
                if not end and not last:
                    rest += piece
                    continue
                data, rest = b"".join([rest, memoryview(piece)[:end]]), piece[end:]
                if line == 1:
                    data = data.removeprefix(codecs.BOM_UTF8)
                if data:
                    _check_utf8(data)
                    yield Block(data, line, progress)
                    line += count_lines(data)

    @contextmanager
    def _decoding(self, first_line: Callable[[], int]) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            line = first_line()
            if isinstance(error, UnicodeDecodeError):
                before = error.object[: error.start].decode(self._encoding or "utf-8", "replace")
                line += count_lines(before.encode())
            raise PusuError(
                f"{self.name}, line {line:,} is not valid {self._encoding} text. "
                f"Name the file's encoding with {option('encoding')}, or save it as UTF-8."
            ) from error

    def _transcoded(self, size: int) -> Iterator[tuple[bytes, float, bool]]:
        decoder = None
        for piece, progress in self.file.pieces(size):
            last = not piece
            # ASCII says nothing about the encoding, and the first accent may be far down.
            if not self._encoding and (not piece.isascii() or b"\0" in piece[:64]):
                self._encoding = self._detect(piece)
            if self._encoding not in (None, "utf-8", "utf-8-sig"):
                decoder = decoder or codecs.getincrementaldecoder(self._encoding)()
                piece = decoder.decode(piece, last).encode()
            yield piece, progress, last

    def _detect(self, piece: bytes) -> str:
        import chardet

        if b"\0" not in piece:  # UTF-16 cannot be cut into lines before it is decoded
            piece = b"\n".join(islice((line for line in piece.splitlines() if not line.isascii()), 2000))
            piece = re.sub(rb"([\0-\x7f]{200})[\0-\x7f]+", rb"\1 ", piece)  # it reads only the start
        found = chardet.detect(piece, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
        if found is None:
            raise PusuError(
                f"{self.name} is not text, Parquet or an Excel workbook. "
                f"Save it as CSV, or if it is text, name its encoding with {option('encoding')}."
            )
        if not found.startswith("utf-8"):
            self.notes.append(f"Read the text as {found} ({option('encoding')} overrides).")
        return _codec(found)


def count_lines(data: bytes) -> int:
    """The number of line ends of any kind. NumPy counts several times faster than bytes.count."""
    codes = np.frombuffer(data, np.uint8)
    count = np.count_nonzero(codes == 10)
    if b"\r" in data:
        count += np.count_nonzero(codes.take(np.flatnonzero(codes == 13) + 1, mode="clip") != 10)
    return int(count)


def too_long(where: str, limit: int = limits.CELL_BYTES) -> PusuError:
    return PusuError(f"{where} is longer than the limit of {limit >> 20} MB. Shorten or split it.")


def _check_utf8(data: bytes) -> None:
    try:
        one_string(data).validate(full=True)
    except pa.ArrowInvalid:
        data.decode()  # slower, but its error says where


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)  # unlike lookup, refuses codecs such as "zip"
        return codecs.lookup(encoding).name
    except LookupError:
        raise PusuError(
            f"There is no encoding {encoding!r}. Give a name such as utf-8, gb18030 or cp1252."
        ) from None
