"""Room on disk for content that has no file of its own: a pipe's, or that of a zip archive's members."""

import io
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable
from typing import IO, Any, BinaryIO


class Spool:
    """A temporary file with no name, so the system frees it however the process ends, even by a signal."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="pusu-")  # noqa: SIM115 (it lives as long as its readers)
        self._lock = threading.Lock()  # they share the file's one position
        weakref.finalize(self, self._file.close)

    def add(self, content: IO[bytes]) -> Callable[[], BinaryIO]:
        """Copy a stream to its end. Each call of the result opens the copy with a position of its own."""
        with self._lock:
            start = self._file.seek(0, os.SEEK_END)
            shutil.copyfileobj(content, self._file)
            size = self._file.tell() - start
        return lambda: io.BufferedReader(_Stretch(self, start, size))

    def read_at(self, offset: int, count: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(count)


class _Stretch(io.RawIOBase):
    """Part of a spool, as a file."""

    def __init__(self, spool: Spool, start: int, size: int) -> None:
        self._spool, self._start, self._size, self._position = spool, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        if origin + offset < 0:
            raise OSError("a position before the start of the file")
        self._position = origin + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = max(min(len(buffer), self._size - self._position), 0)
        buffer[:count] = self._spool.read_at(self._start + self._position, count)
        self._position += count
        return count
