"""From paths to one table: which files count, and what their folders and names say about their rows.

Finding the parts is kept apart from opening them, so that a cluster's workers can each open their own.
"""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from pusu.errors import PusuError, listing, plural
from pusu.io.files.archive import is_archive, unpack
from pusu.io.files.base import EmptyFileError, FileSource
from pusu.io.files.combined import Combined
from pusu.io.files.documents import ClassLines, Documents
from pusu.io.files.formats import TABLE_ENDINGS, open_file, prose_lines
from pusu.io.files.libsvm import Libsvm
from pusu.io.files.partitions import Partition, Partitioned, partition_of, telling_partitions
from pusu.io.files.paths import File, Listing, expand, files_under, is_clutter, uncompressed
from pusu.io.files.text import TextFile
from pusu.io.source import ReadOptions

# Beside a CSV file or the like, these are usually copies of it, so they count only where there is none.
_SPARE_ENDINGS = {".arff", ".svm", ".libsvm", ".zip"}
_ABOUT_THE_DATA = re.compile(r"(?i)(readme|licen[cs]e|copying)(\.\w+)*|.*\.(md|names|pdf)")
_SPARK_PART = re.compile(r"part-(\w-)?\d{5}.*")


def open_files(paths: Sequence[str | os.PathLike[str]], options: ReadOptions) -> FileSource:
    """Open files, patterns, folders, archives and pipes ("-" is standard input) as one table."""
    source = _joined(find_parts(paths, options), options)
    source.origins = expand(paths)
    return source


def find_parts(paths: Sequence[str | os.PathLike[str]], options: ReadOptions) -> list[Part]:
    if not (found := _without_strays(expand(paths))):
        raise PusuError("There is no file to read. Give at least one.")
    plain = {Path(path).parts: File(path) for path in found if os.path.isfile(path)}
    if len(plain) == len(found) and (classes := _class_files(plain, options)):
        return classes
    folders = [Path(path).parts if os.path.isdir(path) else Path(path).parts[:-1] for path in found]
    parts: list[Part] = []
    for path, partition in zip(found, telling_partitions(folders, options.expected), strict=True):
        if not os.path.isdir(path):
            parts.append(DataFile(File(path), partition))
        elif os.path.isdir(os.path.join(path, "_delta_log")):
            raise PusuError(f"{path} is a Delta table, whose files keep deleted rows. Export it as Parquet.")
        else:
            files = {Path(file).relative_to(path).parts: File(file) for file in files_under(path)}
            parts += _folder_parts(path, files, options, partition)
    return parts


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

    def _read(self, options: ReadOptions) -> FileSource:
        if not is_archive(self.file):
            source = open_file(self.file, options)
            partitioned = self.partition and not isinstance(source, Libsvm)  # its columns have no names
            return Partitioned(source, self.partition) if partitioned else source
        if self.in_archive:  # archives within archives would multiply the limit on growth
            raise PusuError(f"{self.file.name} is an archive within an archive. Unpack the outer one.")
        members = unpack(self.file, options.encoding)
        return _joined(_folder_parts(self.file.name, members, options, self.partition, archive=True), options)


@dataclass
class ClassFile(Part):
    file: File
    label: str

    def _read(self, options: ReadOptions) -> FileSource:
        return ClassLines(TextFile(self.file, options.encoding), self.label)


@dataclass
class TextFolder(Part):
    name: str
    files: Listing
    labelled: bool

    def _read(self, options: ReadOptions) -> FileSource:
        tagged = [(file, steps[0]) for steps, file in self.files.items()]
        return Documents(self.name, tagged, options.encoding, self.labelled)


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
        if path == "-"
        or not (is_clutter(own[shared:]) or any(own[:end] in folders for end in range(len(own))))
    ]


def _folder_parts(
    name: str, files: Listing, options: ReadOptions, partition: Partition, archive: bool = False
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
        used, parts = texts, [TextFolder(name, texts, labelled=True)]
    elif options.lines and not tables and not lone:
        used, parts = files, [TextFolder(name, files, labelled=False)]
    elif classes := _class_files(content, options):
        used, parts = content, classes
    else:
        used = tables or content
        parts = [
            DataFile(file, partition | partition_of(steps[:-1]), archive) for steps, file in used.items()
        ]
    if skipped := [file.name for steps, file in files.items() if steps not in used]:
        for part in parts:
            part.notes.append(
                f"Left out {plural(len(skipped), 'other file')} in the folder, such as {skipped[0]}."
            )
    return parts


def _tables(files: Listing) -> Listing:
    """The files whose names say that they hold rows."""
    named = {
        steps: file
        for steps, file in files.items()
        if file.ending in TABLE_ENDINGS or _SPARK_PART.fullmatch(steps[-1])
    }
    return named or {steps: file for steps, file in files.items() if file.ending in _SPARE_ENDINGS}


def _class_files(files: Listing, options: ReadOptions) -> list[Part]:
    """A part for each file, if each is a class with a text on each line. Otherwise, none.

    Texts with a file each look much the same, and their names would make nonsense classes, so files that are
    numbered, or have one line each, are refused.
    """
    names, heads = _class_names(files), []
    if options.lines or _tables(files) or len(set(names)) == 1:
        return []
    for file in files.values():
        if (lines := prose_lines(file, options)) is None:
            return []
        heads.append(lines)
    if len({lines[0] for lines in heads if lines}) <= 1:  # a header that they share
        return []
    numbered = sum(any(map(str.isdigit, name)) for name in names)
    if 2 * numbered > len(names) or max(map(len, heads)) == 1:
        raise PusuError(
            f"The files {listing((file.name for file in files.values()), 2)} seem to be unlabelled texts. "
            "Put them in a subfolder for each class. Or if each file is a class with a text on each line, "
            "name the files without digits, such as good.txt and bad.txt."
        )
    return list(map(ClassFile, files.values(), names))


def _class_names(files: Listing) -> list[str]:
    """What tells the files apart: "pos" for pos.txt beside neg.txt, or reviews.pos beside reviews.neg."""
    stems = [uncompressed(steps[-1]).stem for steps in files]
    return stems if len(set(stems)) > 1 else [file.ending.lstrip(".") for file in files.values()]
