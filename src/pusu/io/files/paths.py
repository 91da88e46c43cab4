"""From what the user typed to files that can be read more than once."""

import bz2
import glob
import gzip
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from compression import zstd
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

from pusu.errors import PusuError, suggest
from pusu.io.files.spool import Spool

_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": zstd.open,  # pzstd starts with a skippable frame
}
# Spark's and Hadoop's unfinished work and logs, and what macOS adds to an archive. Any other folder that
# starts with an underscore may be a class.
_CLUTTER_FOLDER = re.compile(r"_temporary|_spark_metadata|_logs|__MACOSX")
# Excel's locks; markers of Spark, Databricks, Arrow and S3; and what Windows keeps about a folder.
_CLUTTER_FILE = re.compile(
    r"~\$.*|_[A-Z]+|_(committed|started)_\w+|_(common_)?metadata|.*_\$folder\$|Thumbs\.db|desktop\.ini"
)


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
    """Every file below a folder, but for hidden ones and clutter."""
    found = glob.glob(os.path.join(glob.escape(folder), "**"), recursive=True)
    files = filter(os.path.isfile, found)
    return sorted(path for path in files if not is_clutter(Path(path).relative_to(folder).parts))


def is_clutter(steps: Sequence[str]) -> bool:
    """Whether a path, given as its folders and then its name, is one that programs leave beside data."""
    return any(map(_CLUTTER_FOLDER.fullmatch, steps)) or any(map(_CLUTTER_FILE.fullmatch, steps[-1:]))


def ending(path: str) -> str:
    """The extension that tells the format: ".csv" for "Sales.CSV.gz"."""
    return uncompressed(path).suffix.lower()


def uncompressed(path: str) -> Path:
    return Path(re.sub(r"(?i)\.(gz|bz2|xz|zst)$", "", path))


class File:
    """Content that can be opened any number of times: a regular file, or a private copy of a pipe's.

    Content that is not at `path`, such as an archive's member, comes with its own `opener`.
    """

    def __init__(self, path: str, opener: Callable[[], BinaryIO] | None = None) -> None:
        self.name = "standard input" if path == "-" else path
        self.ending = ending(path)
        self._opener = opener
        # None if it has no file of its own. It is absolute, since a cluster's workers start in other folders.
        self.path = os.path.abspath(path) if not opener and path != "-" and os.path.isfile(path) else None
        if not (opener or self.path):
            with self.reading(), nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as pipe:
                self._opener = Spool().add(pipe)

    def open(self) -> BinaryIO:
        return self._opener() if self._opener else open(str(self.path), "rb")

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
            cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
            raise PusuError(f"Cannot read {self.name}: {cause}.") from error

    def start(self) -> bytes:
        """The first bytes, which tell binary formats apart."""
        with self.reading(), self.open() as stream:
            return stream.read(16)

    def head(self, size: int) -> bytes:
        """The first bytes of the decompressed content."""
        return next(self.pieces(size))[0]

    def pieces(self, size: int) -> Iterator[tuple[bytes, float]]:
        """The decompressed content, with the share of the file read. The last piece is empty."""
        start = self.start()
        unpack = next((way for magic, way in _DECOMPRESSORS.items() if re.match(magic, start)), nullcontext)
        with self.reading(), self.open() as raw:
            total = max(raw.seek(0, os.SEEK_END), 1)
            raw.seek(0)
            with unpack(raw) as stream:
                while piece := stream.read(size):
                    yield piece, min(raw.tell() / total, 1.0)
        yield b"", 1.0


# The files of a folder or an archive, each under the steps that lead to it: its folders, and then its name.
type Listing = dict[tuple[str, ...], File]
