"""Which files hold mail, and the class that the place of each gives it."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pusu.errors import PusuError
from pusu.io.files.paths import File, Listing, uncompressed
from pusu.io.mail.recognition import OPENING_BYTES, is_mailbox, looks_like_mail

_MESSAGE_ENDING, _MAILBOX_ENDINGS = ".eml", (".mbox", ".mbx")
_DELIVERED, _UNFINISHED = ("cur", "new"), "tmp"  # the folders of a Maildir
# What mail servers and clients, and SpamAssassin's corpus, keep beside messages.
_BOOKKEEPING = re.compile(
    r"dovecot.*|courier.*|cyrus\..*|maildir(folder|size)|subscriptions|table_of_contents|cmds"
    r"|.*\.(msf|lock|plist|dat|ibex\.index.*|ev-summary.*|cmeta)"
)
_PROBED_FILES = 20


class Place(NamedTuple):
    """A file, under the folder that was given or, if the file itself was, the folder that holds it."""

    file: File
    root: tuple[str, ...]
    steps: tuple[str, ...]  # from there: any folders, and then its name

    @property
    def folders(self) -> tuple[str, ...]:
        return (*self.root, *self.steps[:-1])

    @property
    def in_maildir(self) -> bool:
        return self.folders[-1] in _DELIVERED

    @property
    def is_one_message(self) -> bool:
        """Whether it is that even if it starts as an mbox does."""
        return self.file.ending == _MESSAGE_ENDING


def places_under(folder: str, files: Listing) -> list[Place]:
    root = Path(os.path.abspath(folder)).parts
    return [Place(file, root, steps) for steps, file in files.items()]


def without_bookkeeping(places: Sequence[Place]) -> list[Place]:
    """Without indexes, and without what is still being written to a Maildir."""
    unfinished = {(*place.folders[:-1], _UNFINISHED) for place in places if place.in_maildir}
    return [place for place in places if place.folders not in unfinished and not _is_index(place)]


def _is_index(place: Place) -> bool:
    return _BOOKKEEPING.fullmatch(place.steps[-1]) is not None and not holds_mail(place, expected=True)


def mostly_mail(places: Sequence[Place], expected: bool) -> bool:
    """Judging by a few files from all over, since some messages are too malformed to be known."""
    probed = places[:: 1 + len(places) // _PROBED_FILES]
    return 2 * sum(holds_mail(place, expected) for place in probed) > len(probed)


def holds_mail(place: Place, expected: bool) -> bool:
    expected = expected or place.file.ending in _MAILBOX_ENDINGS
    return place.is_one_message or looks_like_mail(_opening(place.file), expected)


def labels_of(places: Sequence[Place]) -> list[str] | None:
    """Each file's class, or None if nothing sets any apart.

    A message beside class folders, or beside several mailboxes, has none.
    """
    subfolders = list(map(_subfolder, places))
    names = [subfolder or _mailbox_name(place) for place, subfolder in zip(places, subfolders, strict=True)]
    divided = {place.root for place, subfolder in zip(places, subfolders, strict=True) if subfolder}
    mailboxes = Counter(place.root for place in places if place.file.ending in _MAILBOX_ENDINGS)
    labels = [
        _class_name(name or ("" if place.root in divided or mailboxes[place.root] > 1 else _holder(place)))
        for place, name in zip(places, names, strict=True)
    ]
    return labels if divided or len(set(labels)) > 1 else None


def _subfolder(place: Place) -> str:
    """The first folder below the one given, unless it is only a Maildir's own."""
    return place.steps[0] if len(place.steps) > 1 + place.in_maildir else ""


def _holder(place: Place) -> str:
    return place.folders[-1 - place.in_maildir]


def _mailbox_name(place: Place) -> str:
    """Single messages often start as an mbox does, but their names are numbered."""
    name = uncompressed(place.steps[-1])
    if place.is_one_message or name.name == "mbox":  # Apple Mail exports Junk.mbox/mbox
        return ""
    named = place.file.ending in _MAILBOX_ENDINGS
    return (
        name.stem if named or (not re.search(r"\d", name.stem) and is_mailbox(_opening(place.file))) else ""
    )


def _class_name(name: str) -> str:
    return name.removeprefix(".").removesuffix(".mbox")


def _opening(file: File) -> bytes:
    try:
        return file.head(OPENING_BYTES)
    except PusuError:  # left for whichever reader the file goes to
        return b""
