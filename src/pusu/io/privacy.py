"""Who may read what is made from some files: nobody who could not read those files.

A reader must pass the permissions of each input, and of every folder above it. Each of those that shuts
somebody out is a `Barrier`, and a new file gets the mode that shuts the same people out. Only the POSIX mode
and group are considered, and not access control lists.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

lazy from pusu.io.files.paths import files_under

_STANDARD_INPUT = 0


class Barrier(NamedTuple):
    """Permissions that do not let everybody through."""

    group: int | None  # the group that may pass besides the owner, if one may
    folder: Path | None = None  # where they are, if they are a folder's


_OWNER_ONLY = Barrier(None)


@dataclass(frozen=True)
class Privacy:
    """The barriers in front of some data. `a | b` has those of both."""

    barriers: frozenset[Barrier] = frozenset()

    @classmethod
    def of(cls, paths: Iterable[str]) -> Privacy:
        """That of files, of folders with the files in them, and of pipes ("-" is standard input)."""
        try:
            return cls(frozenset(_barriers(paths) if os.name == "posix" else ()))
        except OSError:  # a file has gone since it was read, so who could read it is unknown
            return cls(frozenset({_OWNER_ONLY}))

    def __or__(self, other: Privacy) -> Privacy:
        return Privacy(self.barriers | other.barriers)

    def widest_mode(self, target: Path, group: int) -> int:
        """The most that a file of this group, at this resolved path, may permit."""
        # A folder that the new file is in as well protects it as it does the data.
        barriers = [own for own in self.barriers if own.folder not in target.parents]
        if not barriers:
            return stat.S_IRWXU | stat.S_IRWXG | stat.S_IRWXO
        return stat.S_IRWXU | (stat.S_IRWXG if all(own.group == group for own in barriers) else 0)


PUBLIC = Privacy()  # of data in memory, which leaves the mode to the umask


def _barriers(paths: Iterable[str]) -> Iterator[Barrier]:
    folders = set()
    for path in _files(paths):
        status = os.stat(_STANDARD_INPUT if path == "-" else path)
        if not stat.S_ISREG(status.st_mode):
            yield _OWNER_ONLY  # a pipe does not say where its data came from
            continue
        yield from _barrier(status, stat.S_IRGRP, stat.S_IROTH)
        if path != "-":
            folders.add(os.path.dirname(os.path.realpath(path) if os.path.islink(path) else path))
    real = [Path(folder).resolve() for folder in folders]
    for folder in {above for own in real for above in (own, *own.parents)}:
        yield from _barrier(folder.stat(), stat.S_IXGRP, stat.S_IXOTH, folder)


def _files(paths: Iterable[str]) -> Iterator[str]:
    for path in paths:
        if path != "-" and os.path.isdir(path):
            yield from files_under(path)
        else:
            yield path


def _barrier(
    status: os.stat_result, group_bit: int, others_bit: int, folder: Path | None = None
) -> Iterator[Barrier]:
    """A barrier, unless the mode has both bits, which let the group and all others through."""
    if not status.st_mode & group_bit:
        yield Barrier(None, folder)
    elif not status.st_mode & others_bit:
        yield Barrier(status.st_gid, folder)
