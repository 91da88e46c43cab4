"""Standard streams that fail in one known way, whichever library writes to them."""

import errno
import io
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, BinaryIO, TextIO

from pusu.errors import PusuError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

# What writing to a pipe gives once its reader has gone.
_CLOSED_PIPE = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)


class OutputError(PusuError):
    """Standard output cannot be written."""


def prepare_streams() -> None:
    """Make output UTF-8, and settle what happens when a stream is closed or cannot be written.

    A failure of standard output stops the command. One of standard error only loses the remarks.
    """
    # Python has None for a stream that was closed at the start. The null device takes its descriptor, in
    # order, so that no real file does. It is read-only, so reading finds nothing and writing fails.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDONLY), mode, closefd=False))
    sys.stdout = _watched(sys.stdout, _stop_command)
    sys.stderr = _watched(sys.stderr, lambda error: None)


def _stop_command(error: OSError) -> None:
    if error.errno in _CLOSED_PIPE:
        sys.exit(0)  # `| head` is no failure
    cause = "it is closed" if error.errno == errno.EBADF else error.strerror
    raise OutputError(f"Cannot write to standard output: {cause}. Send it somewhere else.") from error


def _watched(stream: TextIO, on_failure: Callable[[OSError], None]) -> TextIO:
    raw = getattr(stream.buffer, "raw", stream.buffer)  # under `python -u`, the buffer is itself raw
    return io.TextIOWrapper(
        io.BufferedWriter(_WatchedOutput(raw, on_failure, stream)),
        encoding="utf-8",
        errors="backslashreplace",
        line_buffering=bool(stream.line_buffering) or raw is stream.buffer,
    )


class _WatchedOutput(io.RawIOBase):
    """Reports its first failure and then discards, since Python flushes again at exit and would complain."""

    def __init__(self, raw: BinaryIO, on_failure: Callable[[OSError], None], owner: TextIO) -> None:
        self._raw, self._on_failure = raw, on_failure
        self._owner = owner  # which would close `raw` if it were collected
        self._failed = False

    def write(self, data: ReadableBuffer) -> int | None:
        if not self._failed:
            try:
                return self._raw.write(data)
            except OSError as error:
                self._failed = True
                self._on_failure(error)
        return memoryview(data).nbytes

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._raw.fileno()

    def isatty(self) -> bool:
        return self._raw.isatty()
