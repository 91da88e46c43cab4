"""From what the user typed to files that can be read more than once."""

from __future__ import annotations

import bz2
import glob
import gzip
import lzma
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from pusu.errors import PusuError, suggest

_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}


def expand(paths: Sequence[str | os.PathLike[str]]) -> list[str]:
    """The paths in the order given, with each pattern replaced by its sorted matches."""
    found = []
    for path in map(os.path.expanduser, paths):
        if path == "-" or os.path.exists(path):  # a real name may hold brackets
            found.append(path)
        elif matches := glob.glob(path, recursive=True):
            found += sorted(matches)
        else:
            nearby = glob.glob(os.path.join(glob.escape(os.path.dirname(path)), "*"))
            advice = suggest(path, sorted(nearby)) if nearby else "Check the path."
            raise PusuError(f"There is no file {path}. {advice}")
    return found


def files_under(folder: str) -> list[str]:
    """Every file below a folder, but for hidden ones, Excel's locks and markers such as _SUCCESS."""
    found = glob.glob(os.path.join(glob.escape(folder), "**"), recursive=True)
    clutter = re.compile(r"~\$.*|_[A-Z]+|_(common_)?metadata|Thumbs\.db|desktop\.ini")
    return sorted(p for p in found if os.path.isfile(p) and not clutter.fullmatch(os.path.basename(p)))


def ending(path: str) -> str:
    """The extension that tells the format: ".csv" for "Sales.CSV.gz"."""
    return Path(re.sub(r"\.(gz|bz2|xz)$", "", path.lower())).suffix


class File:
    """A regular file, or a private copy of what came through a pipe."""

    def __init__(self, path: str) -> None:
        self.name = "standard input" if path == "-" else path
        self.ending = ending(path)
        self.path = path
        if path == "-" or not os.path.isfile(path):
            with self.reading(), nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as pipe:
                self._spool = tempfile.TemporaryDirectory(prefix="pusu-")
                self.path = os.path.join(self._spool.name, "input")
                with open(self.path, "wb") as copy:
                    shutil.copyfileobj(pipe, copy)

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
            raise PusuError(f"Cannot read {self.name}: {cause}.") from error

    def start(self) -> bytes:
        """The first bytes, which tell binary formats apart."""
        with self.reading(), open(self.path, "rb") as stream:
            return stream.read(16)

    def pieces(self, size: int) -> Iterator[tuple[bytes, float]]:
        """The decompressed content, with the share of the file read. The last piece is empty."""
        start = self.start()
        unpack = next((way for magic, way in _DECOMPRESSORS.items() if re.match(magic, start)), nullcontext)
        with self.reading(), open(self.path, "rb") as raw, unpack(raw) as stream:
            total = max(os.path.getsize(self.path), 1)
            while piece := stream.read(size):
                yield piece, min(raw.tell() / total, 1.0)
        yield b"", 1.0
