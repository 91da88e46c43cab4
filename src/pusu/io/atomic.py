"""Replace a file all at once or not at all, and only with a file of its own kind."""

import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pusu.errors import PusuError
from pusu.io.privacy import Privacy

_NEW_FILE_MODE = 0o666  # as `open` has it; the umask is then applied
_OWNER_ONLY = 0o600
_NAME_IN_DRAFT = 50  # characters of up to four bytes, in a name of at most 255 bytes
# Windows cannot replace a file that is open. A reader holds a model only while it loads it.
_RETRY_SECONDS = (0.01, 0.03, 0.1, 0.3, 0.6, 1.0)


class FileKind(NamedTuple):
    name: str  # as in "it is not a pusu model"
    recognises: Callable[[BinaryIO], bool]  # whether an open file is one, by its content


def require_replaceable(path: str | os.PathLike[str], kind: FileKind) -> None:
    """Refuse a path unless it is free, empty, or a file of this kind. It is cheap enough to ask first."""
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise PusuError(f"Cannot write {path}: there is no such folder.")
    if not os.path.exists(path):
        return
    if not os.path.isfile(path):
        raise PusuError(f"Cannot write {path}: it is not a regular file. Give the name of a file.")
    with _writing(path), open(path, "rb") as existing:
        if os.path.getsize(path) and not kind.recognises(existing):
            raise PusuError(
                f"{path} is not {kind.name}, and writing one there would destroy it. "
                "Choose another name, or delete the file first."
            )


@contextmanager
def replacing(path: str | os.PathLike[str], kind: FileKind, privacy: Privacy) -> Iterator[Path]:
    """Yield a draft to write to. It takes the place of `path` only if the block succeeds.

    The draft is never more readable than `privacy` allows, nor than the file that it replaces.
    """
    require_replaceable(path, kind)
    target = Path(path).resolve()  # through a link, so that the link survives
    draft = target.with_name(f".{target.name[:_NAME_IN_DRAFT]}.{os.urandom(4).hex()}.tmp")
    with _writing(path):
        try:
            _create(draft, target, privacy)
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            _replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _writing(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PusuError(f"Cannot write {path}: {error.strerror or error}. Nothing was changed.") from error


def _create(draft: Path, target: Path, privacy: Privacy) -> None:
    """Make the empty draft. Tightening it later would not shut out a reader who had opened it by then."""
    if os.name != "posix":  # where a mode says nothing about readers
        draft.touch(exist_ok=False)
    elif not target.exists():
        mode = _NEW_FILE_MODE & privacy.widest_mode(target, _group_of_new_files(target.parent))
        draft.touch(mode, exist_ok=False)
    else:
        old = target.stat()
        draft.touch(_OWNER_ONLY, exist_ok=False)
        with suppress(OSError):  # only a member may give a file to a group
            os.chown(draft, -1, old.st_gid)
        mode, group = stat.S_IMODE(old.st_mode), draft.stat().st_gid
        if group != old.st_gid:  # the new group's members keep the rights that they had as others
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
        draft.chmod(mode & privacy.widest_mode(target, group))


def _group_of_new_files(folder: Path) -> int:
    """The folder's on macOS and BSD. On Linux it is the user's, unless the folder has the setgid bit."""
    status = folder.stat()
    return status.st_gid if sys.platform != "linux" or status.st_mode & stat.S_ISGID else os.getegid()


def _replace(draft: Path, target: Path) -> None:
    for pause in _RETRY_SECONDS:
        with suppress(PermissionError):
            return os.replace(draft, target)
        time.sleep(pause)
    os.replace(draft, target)
