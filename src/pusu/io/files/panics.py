"""A panic in a Rust library, as an ordinary exception."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

_STANDARD_ERROR = 2
_ONE_AT_A_TIME = threading.Lock()  # or one thread would save, and later restore, another's redirection


class Panic(Exception):
    pass


@contextmanager
def quiet_panics() -> Iterator[None]:
    """Raise a panic as `Panic`, without the backtrace that Rust prints.

    Standard error is shut off meanwhile for the whole process, so this is for one call that holds the GIL.
    """
    with _ONE_AT_A_TIME, ExitStack() as undo:
        with suppress(OSError), open(os.devnull, "wb") as nowhere:  # there may be no standard error
            saved = os.dup(_STANDARD_ERROR)
            undo.callback(os.close, saved)
            undo.callback(os.dup2, saved, _STANDARD_ERROR)
            os.dup2(nowhere.fileno(), _STANDARD_ERROR)
        try:
            yield
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # PyO3 makes the class, which cannot be imported
                raise
            raise Panic(str(error)) from error
