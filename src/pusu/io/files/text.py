"""A file in any encoding, as blocks of whole lines in UTF-8."""

import codecs
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pusu import limits
from pusu.errors import PusuError
from pusu.io.files.encoding import UnknownEncodingError, codec_named, encoding_of
from pusu.io.files.paths import File
from pusu.io.source import CHUNK_BYTES
from pusu.runtime.arrow import one_string
from pusu.wording import option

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
        self._encoding, self._detects = encoding and codec_named(encoding), not encoding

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
        """Name the line that cannot be decoded, given the one on which the piece being read starts."""
        try:
            yield
        except UnicodeError as error:
            line = first_line()
            if isinstance(error, UnicodeDecodeError):
                before = error.object[: error.start].decode(self._encoding or "utf-8", "replace")
                line += count_lines(before.encode())
            if isinstance(error, UnknownEncodingError):
                raise PusuError(f"{self.name}, line {line:,} {error.reason}") from None
            raise PusuError(
                f"{self.name}, line {line:,} is not valid {self._encoding} text. Retype or remove the line, "
                f"or if the whole file is in another encoding, name it with {option('encoding')}."
            ) from error

    def _transcoded(self, size: int) -> Iterator[tuple[bytes, float, bool]]:
        """Pieces in UTF-8, each with the share of the file read and whether it is the last."""
        decoder = None
        for piece, progress in self.file.pieces(size):
            last = not piece
            if self._detects and (found := encoding_of(piece, self._encoding)) != self._encoding:
                self._encoding = found
                if found != "utf-8":
                    self.notes.append(f"Read the text as {found} ({option('encoding')} overrides).")
            if self._encoding not in (None, "utf-8", "utf-8-sig"):
                decoder = decoder or codecs.getincrementaldecoder(self._encoding)()
                piece = decoder.decode(piece, last).encode()
            yield piece, progress, last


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
