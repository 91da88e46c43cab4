"""Which reader a path needs. Content decides before the name, since pipes have none and names mislead."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from pusu.errors import PusuError, plural
from pusu.io.files.base import FileSource
from pusu.io.files.combined import Combined
from pusu.io.files.delimited import Delimited
from pusu.io.files.dialect import SEPARATORS, Sample, take_sample
from pusu.io.files.documents import Documents
from pusu.io.files.layout import named_row
from pusu.io.files.lines import FastText, PlainLines, is_fasttext
from pusu.io.files.paths import File, ending, expand, files_under
from pusu.io.files.records import JsonArray, JsonLines
from pusu.io.files.text import TextFile
from pusu.io.source import ReadOptions, Source

_CSV = {".csv", ".tsv", ".tab"}
_JSON = {".json", ".jsonl", ".ndjson"}
_TABLES = _CSV | _JSON | {".parquet", ".pq", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


def open_files(paths: Sequence[str | os.PathLike[str]], options: ReadOptions) -> Source:
    """Open files, patterns, folders and pipes ("-" is standard input) as one table."""
    parts = []
    for path in expand(paths):
        parts += _open_folder(path, options) if os.path.isdir(path) else [_open_file(File(path), options)]
    if not parts:
        raise PusuError("There is no file to read. Give at least one.")
    return parts[0] if len(parts) == 1 else Combined(parts)


def _open_folder(folder: str, options: ReadOptions) -> list[FileSource]:
    paths = files_under(folder)
    if not paths:
        raise PusuError(
            f"The folder {folder} has no files. Give data files, or a subfolder of texts per class."
        )
    folders = {path: Path(path).relative_to(folder).parts[:-1] for path in paths}
    tables = [path for path in paths if ending(path) in _TABLES]
    texts = [path for path in paths if folders[path] and ending(path) not in _TABLES]
    parts: list[FileSource]
    if len(texts) > len(tables):
        used, parts = texts, [Documents(folder, texts, options.encoding, labelled=True)]
    elif options.lines and not tables:
        used, parts = paths, [Documents(folder, paths, options.encoding, labelled=False)]
    else:
        used = tables or paths
        parts = [_open_file(File(path), options, folders[path]) for path in used]
    if skipped := sorted(set(paths) - set(used)):
        for part in parts:
            part.note(f"Left out {plural(len(skipped), 'other file')} in the folder, such as {skipped[0]}.")
    return parts


def _open_file(file: File, options: ReadOptions, folders: Sequence[str] = ()) -> FileSource:
    start = file.start()
    if start.startswith(b"PAR1\x15"):
        from pusu.io.files.parquet import Parquet

        return Parquet(file, folders)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from pusu.io.files.excel import Workbook

        return Workbook(file, options)
    return _open_text(file, options)


def _open_text(file: File, options: ReadOptions) -> FileSource:
    text = TextFile(file, options.encoding)
    # A JSON array is often one line, far longer than a row may be.
    opening = text.opening()
    if not opening:
        raise PusuError(f"{file.name} is empty. Give a file with rows of data.")
    if re.match(r"\[\s*\{\s*\"", opening) or (file.ending in _JSON and opening.startswith("[")):
        return JsonArray(text)
    if re.match(r"\{\s*\"", opening) or file.ending in _JSON:
        return JsonLines(text)
    if is_fasttext(opening.splitlines()[0]) and not options.separator:
        return FastText(text)
    sample = take_sample(text.head, options.separator, options.expected)
    if options.lines and file.ending not in _CSV and not _is_table(sample, options):
        return PlainLines(text)
    return Delimited(text, sample, options)


def _is_table(sample: Sample, options: ReadOptions) -> bool:
    """Whether a file that may hold a text on each line shows the columns that the caller expects."""
    if options.separator or options.header:
        return True
    widths = [len(row) for row in sample.rows if row] or [1]
    columns = sample.dialect.separator in SEPARATORS and 2 * widths.count(widths[0]) > len(widths)
    if named_row(sample.rows[:1], options.expected) is not None:
        return columns or widths[0] == 1 or sample.is_unlike_prose()
    if not (columns and min(widths) == max(widths) > 1):
        return False
    # Prose has a space after its commas, and a header has none. A table that lacks the column is then
    # refused.
    tight = not any(cell.startswith(" ") for row in sample.rows for cell in row)
    named = len(widths) > 1 and all(re.fullmatch(r"[A-Za-z_]\w*", cell) for cell in sample.rows[0])
    return tight and (named or any(map(str.isdecimal, options.expected)))
