"""Stop on SIGTERM as on Ctrl+C: by unwinding, which deletes drafts and copies of the data."""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

# Windows has no SIGHUP, which says that the terminal has gone.
_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_STATUS_BASE = 128  # a shell reports death by a signal as this plus its number
_REPEAT_SECONDS = 0.05  # time to leave the code that swallowed an exception


class _Stopped(SystemExit):
    """Raised wherever the main thread is when the signal comes."""


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """A signal unwinds this block, and then ends the process with the conventional status."""
    received: list[int] = []

    def stop(number: int, frame: FrameType | None) -> None:
        signal.signal(number, signal.SIG_IGN)  # `timeout` signals twice, which would cut the cleaning short
        received.append(number)
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # no flush may wait for a reader
        raise _Stopped(_STATUS_BASE + number)

    def repeat_if_swallowed(event: sys.UnraisableHookArgs) -> None:
        """An exception cannot leave a finaliser or a callback from C, and Numba's compiler runs many."""
        if isinstance(event.exc_value, _Stopped):
            signal.signal(received[-1], stop)
            threading.Timer(_REPEAT_SECONDS, os.kill, (os.getpid(), received[-1])).start()
        else:
            sys.__unraisablehook__(event)

    sys.unraisablehook = repeat_if_swallowed
    for number in _SIGNALS:
        if signal.getsignal(number) == signal.SIG_DFL:  # `nohup` has chosen otherwise
            signal.signal(number, stop)
    try:
        yield
    finally:
        if received:
            _exit_without_threads(_STATUS_BASE + received[0])


def _exit_without_threads(status: int) -> None:
    """A normal exit waits for all threads, and for ever if a pool was interrupted while it started one."""
    atexit._run_exitfuncs()  # which deletes each `TemporaryDirectory` that is still there
    os._exit(status)
