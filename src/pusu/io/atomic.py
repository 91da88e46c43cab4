"""Replace a file all at once, or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pusu.errors import PusuError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to. It takes the place of `path` only if the block succeeds."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise PusuError(f"Cannot write {path}: it is not a regular file. Give the name of a file.")
    target = Path(path).resolve()  # through a link, so that the link survives
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.tmp")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except OSError as error:
        raise PusuError(f"Cannot write {path}: {error.strerror or error}. Nothing was changed.") from error
    finally:
        draft.unlink(missing_ok=True)
