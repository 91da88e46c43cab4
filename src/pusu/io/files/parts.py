"""From paths to one table: which files count, and what their folders and names say about their rows.

Finding the parts is kept apart from opening them, so that a cluster's workers can each open their own.
"""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path

from pusu import limits
from pusu.errors import PusuError, listing, plural
from pusu.io.files.archive import is_archive, unpack
from pusu.io.files.base import EmptyFileError, FileSource
from pusu.io.files.encoding import encoding_among_others
from pusu.io.files.mailboxes import (
    Place,
    holds_mail,
    labels_of,
    mostly_mail,
    places_under,
    without_bookkeeping,
)
from pusu.io.files.partitions import Partition, Partitioned, partition_of, telling_partitions
from pusu.io.files.paths import File, Listing, expand, files_under, is_clutter, uncompressed
from pusu.io.source import ReadOptions
from pusu.wording import shell_quoted
lazy from pusu.io.files.combined import Combined
lazy from pusu.io.files.documents import ClassLines, Documents
lazy from pusu.io.files.formats import TABLE_ENDINGS, open_file, prose_lines
lazy from pusu.io.files.layout import is_position
lazy from pusu.io.files.libsvm import Libsvm
lazy from pusu.io.files.messages import Messages
lazy from pusu.io.files.text import TextFile

# Beside a CSV file or the like, these are usually copies of it, so they count only where there is none.
_SPARE_ENDINGS = {".arff", ".svm", ".libsvm", ".zip"}
_ABOUT_THE_DATA = re.compile(r"(?i)(readme|licen[cs]e|copying)(\.\w+)*|.*\.(md|names|pdf)")
_SPARK_PART = re.compile(r"part-(\w-)?\d{5}.*")
_SPLIT = re.compile(r"(?i)(?:.*[-_. ])?(train|test|dev|val|valid|validation)(?:ing)?")


def open_files(paths: Sequence[str | os.PathLike[str]], options: ReadOptions) -> FileSource:
    """Open files, patterns, folders, archives and pipes ("-" is standard input) as one table."""
    source = _joined(find_parts(paths, options), options)
    source.origins = expand(paths)
    return source


def find_parts(paths: Sequence[str | os.PathLike[str]], options: ReadOptions) -> list[Part]:
    if not (found := _without_strays(expand(paths))):
        raise PusuError("There is no file to read. Give at least one.")
    given = {path: _listing(path) if os.path.isdir(path) else File(path) for path in dict.fromkeys(found)}
    if mail := _mail_parts([(path, given[path]) for path in found], options):
        return mail
    plain = {Path(path).parts: File(path) for path in found if os.path.isfile(path)}
    if len(plain) == len(found) and (classes := _class_files(plain, options)):
        return classes
    folders = [Path(path).parts if os.path.isdir(path) else Path(path).parts[:-1] for path in found]
    parts: list[Part] = []
    for path, partition in zip(found, telling_partitions(folders, options.expected), strict=True):
        if isinstance(content := given[path], File):
            parts.append(DataFile(content, partition, alone=len(found) == 1))
        elif os.path.isdir(os.path.join(path, "_delta_log")):
            raise PusuError(f"{path} is a Delta table, whose files keep deleted rows. Export it as Parquet.")
        else:
            parts += _folder_parts(path, content, options, partition, alone=len(found) == 1)
    return parts


def _listing(folder: str) -> Listing:
    return {Path(file).relative_to(folder).parts: File(file) for file in files_under(folder)}


@dataclass
class Part(ABC):
    """Some of the rows, not opened yet."""

    notes: list[str] = field(default_factory=list, kw_only=True)

    def open(self, options: ReadOptions) -> FileSource:
        source = self._read(options)
        for note in self.notes:
            source.note(note)
        return source

    @abstractmethod
    def _read(self, options: ReadOptions) -> FileSource: ...


@dataclass
class DataFile(Part):
    file: File
    partition: Partition
    in_archive: bool = False
    alone: bool = True  # no other file is read with it

    def _read(self, options: ReadOptions) -> FileSource:
        if not is_archive(self.file):
            if not self.alone:
                options = replace(options, encoding=encoding_among_others(self.file, options.encoding))
            source = open_file(self.file, options)
            partitioned = self.partition and not isinstance(source, Libsvm)  # its columns have no names
            return Partitioned(source, self.partition) if partitioned else source
        if self.in_archive:  # archives within archives would multiply the limit on growth
            raise PusuError(f"{self.file.name} is an archive within an archive. Unpack the outer one.")
        members = _unwrapped(unpack(self.file, options.encoding))
        parts = _mail_parts([(self.file.name, members)], options, packed=True) or _folder_parts(
            self.file.name, members, options, self.partition, self.alone, archive=True
        )
        return _joined(parts, options)


@dataclass
class ClassFile(Part):
    file: File
    label: str

    def _read(self, options: ReadOptions) -> FileSource:
        return ClassLines(TextFile(self.file, encoding_among_others(self.file, options.encoding)), self.label)


@dataclass
class TextFolder(Part):
    name: str
    files: Listing
    labelled: bool

    def _read(self, options: ReadOptions) -> FileSource:
        tagged = [(file, steps[0]) for steps, file in self.files.items()]
        return Documents(self.name, tagged, options.encoding, self.labelled)


@dataclass
class MailFiles(Part):
    places: list[Place]
    labels: list[str] | None

    def _read(self, options: ReadOptions) -> FileSource:
        return Messages(self.places, self.labels, options)


def _joined(parts: Sequence[Part], options: ReadOptions) -> FileSource:
    sources, empty = [], []
    for part in parts:
        try:
            sources.append(part.open(options))
        except EmptyFileError as error:
            empty.append(error)
    if not sources:
        raise empty[0]
    for source in sources if empty else ():
        source.note(f"Skipped {plural(len(empty), 'empty file')}.")
    if len(sources) == 1:
        return sources[0]
    numbered = [source for source in sources if isinstance(source, Libsvm)]
    if 0 < len(numbered) < len(sources):
        raise PusuError(f"{numbered[0].name} is a libsvm file, and others are not. Give files of one format.")
    return Libsvm.joined(numbered, options) if numbered else Combined(sources)


def _without_strays(paths: list[str]) -> list[str]:
    """Drop what a pattern, ours or the shell's, matches by the way: clutter, and what is in a given folder.

    Only the steps in which the paths differ are judged, so clutter can still be read on purpose.
    """
    steps = [Path(os.path.abspath(path)).parts for path in paths]
    shared = len(list(takewhile(lambda same: len(set(same)) == 1, zip(*steps, strict=False))))
    folders = {own for own, path in zip(steps, paths, strict=True) if os.path.isdir(path)}
    return [
        path
        for own, path in zip(steps, paths, strict=True)
        if path == "-" or not (is_clutter(own[shared:]) or _is_listed(own, folders))
    ]


def _is_listed(steps: tuple[str, ...], folders: set[tuple[str, ...]]) -> bool:
    """Whether reading one of the folders reaches this path. Maildir/.Junk is hidden from Maildir."""
    hidden = max((place for place, step in enumerate(steps) if step.startswith(".")), default=0)
    return any(steps[:end] in folders for end in range(hidden + 1, len(steps)))


def _mail_parts(
    given: Sequence[tuple[str, Listing | File]], options: ReadOptions, packed: bool = False
) -> list[Part]:
    """One part for all the folders and files, if they hold mail. Otherwise, none."""
    places: list[Place] = []
    for path, content in given:
        folder, name = os.path.split(path)
        places += places_under(
            *((folder, {(name,): content}) if isinstance(content, File) else (path, content))
        )
    expected = options.model_reads == "mail"
    places = without_bookkeeping(places)
    if not mostly_mail([place for place in places if not _is_about_the_data(place)] or places, expected):
        return []
    others = [place.file for place in places if _is_beside_mail(place, expected)]
    if not (left_out := set(others)).isdisjoint(content for _, content in given if isinstance(content, File)):
        raise PusuError(f"{others[0].name} is not mail, as the other files are. Give files of one format.")
    places = [place for place in places if place.file not in left_out]
    labels = labels_of(places)
    if labels and not options.model_reads:
        _refuse_splits(
            {
                label: label if packed else _path_of(place)
                for place, label in zip(places, labels, strict=True)
            },
            packed,
        )
    return [MailFiles(places, labels, notes=_left_out([file.name for file in others]))]


def _is_about_the_data(place: Place) -> bool:
    return not place.in_maildir and _ABOUT_THE_DATA.fullmatch(place.steps[-1]) is not None


def _is_beside_mail(place: Place, expected: bool) -> bool:
    """Whether a file's name says that it is no message, and its content agrees."""
    named = _is_about_the_data(place) or place.file.ending in TABLE_ENDINGS | _SPARE_ENDINGS
    return named and not holds_mail(place, expected)


def _path_of(place: Place) -> str:
    """The path of the file, or of the subfolder that holds it."""
    return str([Path(place.file.name), *Path(place.file.name).parents][len(place.steps) - 1])


def _left_out(names: Sequence[str]) -> list[str]:
    return (
        [f"Left out {plural(len(names), 'other file')} in the folder, such as {names[0]}."] if names else []
    )


def _folder_parts(
    name: str, files: Listing, options: ReadOptions, partition: Partition, alone: bool, archive: bool = False
) -> list[Part]:
    """A folder or archive holds a subfolder of texts for each class, texts to score, a file of texts for each
    class, or data files."""
    if not files:
        raise EmptyFileError(f"{name} has no files. Give data files, or a subfolder of texts per class.")
    content = {
        steps: file for steps, file in files.items() if not _ABOUT_THE_DATA.fullmatch(steps[-1])
    } or files
    tables = _tables(files)
    texts = {steps: file for steps, file in files.items() if steps[1:] and steps not in tables}
    lone = archive and len(content) == 1  # a zip of one file stands for that file
    parts: list[Part]
    if len(texts) > len(tables) and not lone:
        if not options.lines:
            _refuse_splits(
                {steps[0]: steps[0] if archive else os.path.join(name, steps[0]) for steps in texts}, archive
            )
        used, parts = texts, [TextFolder(name, texts, labelled=True)]
    elif options.lines and not tables and not lone:
        used, parts = files, [TextFolder(name, files, labelled=False)]
    elif classes := _class_files(content, options, archive):
        used, parts = content, classes
    else:
        used = tables or content
        parts = [
            DataFile(file, partition | partition_of(steps[:-1]), archive, alone and len(used) == 1)
            for steps, file in used.items()
        ]
    notes = _left_out([file.name for steps, file in files.items() if steps not in used])
    for part in parts:
        part.notes += notes
    return parts


def _unwrapped(members: Listing) -> Listing:
    """An archive's members without any folder that holds them all, or all but a README."""
    data = [steps for steps in members if steps[1:] or not _ABOUT_THE_DATA.fullmatch(steps[0])]
    # A folder named like city=Paris stands for a column.
    if len({steps[0] for steps in data}) == 1 and all(steps[1:] and "=" not in steps[0] for steps in data):
        return _unwrapped({steps[1:] or steps: file for steps, file in members.items()})
    return members


def _refuse_splits(paths: Mapping[str, str], packed: bool) -> None:
    """`paths` are by class. One split's name may be a class, as in bus and train, or valid and invalid."""
    splits = {match[1].lower(): name for name in paths if (match := _SPLIT.fullmatch(name))}
    if len(splits) > 1:
        one = paths[splits.get("train") or min(splits.values())]
        raise PusuError(
            f"The names {listing(splits.values())} are those of a data set's splits, not of classes. "
            f"{'Unpack the archive, and give' if packed else 'Give'} only one, such as {shell_quoted(one)}. "
            "Or if they are classes, rename them."
        )


def _tables(files: Listing) -> Listing:
    """The files whose names say that they hold rows."""
    named = {
        steps: file
        for steps, file in files.items()
        if file.ending in TABLE_ENDINGS or _SPARK_PART.fullmatch(steps[-1])
    }
    return named or {steps: file for steps, file in files.items() if file.ending in _SPARE_ENDINGS}


def _class_files(files: Listing, options: ReadOptions, packed: bool = False) -> list[Part]:
    """A part for each file, if each is a class with a text on each line. Otherwise, none.

    Texts with a file each look much the same, and their names would make nonsense classes, so files that are
    numbered, or have one line each, are refused.
    """
    names, heads = _class_names(files), []
    if options.lines or _tables(files) or len(set(names)) == 1:
        return []
    if any(is_position(name, limits.COLUMNS) for name in options.expected):  # only a table has positions
        return []
    for file in files.values():
        if (lines := prose_lines(file, options)) is None:
            return []
        heads.append(lines)
    if len({lines[0] for lines in heads if lines}) <= 1:  # a header that they share
        return []
    _refuse_splits({name: file.name for name, file in zip(names, files.values(), strict=True)}, packed)
    numbered = sum(any(map(str.isdigit, name)) for name in names)
    if 2 * numbered > len(names) or max(map(len, heads)) == 1:
        raise PusuError(
            f"The files {listing((file.name for file in files.values()), 2)} seem to be unlabelled texts. "
            "Put them in a subfolder for each class. Or if each file is a class with a text on each line, "
            "name the files without digits, such as good.txt and bad.txt."
        )
    return list(map(ClassFile, files.values(), names, strict=True))


def _class_names(files: Listing) -> list[str]:
    """What tells the files apart: "pos" for pos.txt beside neg.txt, or reviews.pos beside reviews.neg."""
    stems = [uncompressed(steps[-1]).stem for steps in files]
    return stems if len(set(stems)) > 1 else [file.ending.lstrip(".") for file in files.values()]
