"""A zip archive's members as files. They are copied to a spool, so no name in it is ever used as a path."""

import os
import re
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from pusu.errors import PusuError
from pusu.io.files.paths import File, Listing, is_clutter
from pusu.io.files.spool import Spool
from pusu.wording import option

_STARTS = (b"PK\x03\x04", b"PK\x05\x06")  # of an archive with members, and of one with none
_WORKBOOK_MEMBER = re.compile(r"(?i)\[Content_Types\]\.xml|xl[/\\]workbook\.(xml|bin)|content\.xml")
# Data files shrink to about a tenth. An archive that passes both of these is made to fill the disk.
_HARMLESS_BYTES, _MOST_GROWTH = 2**30, 100
_ENCRYPTED = 1  # a bit of a member's flags


def is_archive(file: File) -> bool:
    """Whether a file is a zip archive, other than a workbook. A damaged one is known by its name."""
    if not file.start().startswith(_STARTS):
        return False
    try:
        with file.reading(), file.open() as stream, ZipFile(stream) as archive:
            return not any(map(_WORKBOOK_MEMBER.fullmatch, archive.namelist()))
    except BadZipFile, UnicodeError, NotImplementedError:
        return file.ending == ".zip"


def unpack(file: File, encoding: str | None) -> Listing:
    """The members but for hidden ones and clutter."""
    spool, listing = Spool(), {}
    try:
        with file.reading(), file.open() as stream, _open(stream, file.name, encoding) as archive:
            members = _data_members(archive)
            _check(list(members.values()), file.name, stream.seek(0, os.SEEK_END))
            for steps, member in members.items():
                with archive.open(member) as content:
                    listing[steps] = File(os.path.join(file.name, *steps), spool.add(content))
    except (BadZipFile, UnicodeError, NotImplementedError) as error:
        raise PusuError(f"Cannot read {file.name}: it is damaged or cut short ({error}).") from error
    return listing


def _open(stream: BinaryIO, name: str, encoding: str | None) -> ZipFile:
    """Names may be labels. macOS writes them in UTF-8 and Windows in its code page, and neither says so."""
    for codec in filter(None, ("utf-8", encoding)):
        try:
            return ZipFile(stream, metadata_encoding=codec)
        except UnicodeError, LookupError:
            continue
    if len(_data_members(archive := ZipFile(stream))) <= 1:
        return archive
    raise PusuError(
        f"The names of the files in {name} are not valid {encoding or 'utf-8'} text. "
        f"Name their encoding with {option('encoding')}, or unpack the archive."
    )


def _data_members(archive: ZipFile) -> dict[tuple[str, ...], ZipInfo]:
    members = {}
    for member in sorted(archive.infolist(), key=lambda member: member.filename):
        *folders, name = re.split(r"[/\\]", member.filename)  # a folder's own entry ends in a slash
        steps = (*(folder for folder in folders if folder not in ("", ".", "..")), name)
        if name and not is_clutter(steps) and not any(step.startswith(".") for step in steps):
            members[steps] = member
    return members


def _check(members: list[ZipInfo], name: str, packed_bytes: int) -> None:
    """The sizes can be trusted, since `zipfile` gives no more of a member than the archive declares."""
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise PusuError(f"{name} has a password. Unpack it, and give the files.")
    # `zipfile` lacks Deflate64, and would unpack bzip2 and LZMA in memory without any bound.
    if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in members):
        raise PusuError(f"{name} is not compressed with Deflate, as is usual. Unpack it, and give the files.")
    if sum(member.file_size for member in members) > max(_HARMLESS_BYTES, _MOST_GROWTH * packed_bytes):
        raise PusuError(
            f"{name} unpacks to over {_HARMLESS_BYTES >> 30} GB, and over {_MOST_GROWTH} times its size. "
            "If you trust it, unpack it and give the files."
        )
