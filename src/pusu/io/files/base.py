"""What the readers of all formats share."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa

from pusu import limits
from pusu.errors import PusuError, shorten
from pusu.io.source import Source


class FileSource(Source):
    """A Source whose column types are known before it is read."""

    notes: list[str]

    def __init__(self, name: str, schema: pa.Schema, notes: list[str]) -> None:
        check_names(schema.names, name)
        self.name = name
        self.schema = schema
        self.names = schema.names
        self.notes = notes

    def wanted(self, columns: Sequence[str] | None) -> list[str]:
        """The columns to read: at least one, so that rows can be counted."""
        return self.names if columns is None else list(dict.fromkeys(columns)) or self.names[:1]

    def note(self, sentence: str) -> None:
        """Remark on something met while reading, once however many times the file is read."""
        if sentence not in self.notes:
            self.notes.append(sentence)


def text_schema(names: Sequence[str]) -> pa.Schema:
    return pa.schema([(name, pa.string()) for name in names])


def check_width(width: int, where: str) -> None:
    if width > limits.COLUMNS:
        raise PusuError(f"{where} has {width:,} columns, and the limit is {limits.COLUMNS:,}. Keep fewer.")


def check_names(names: Sequence[str], where: str) -> None:
    check_width(len(names), where)
    seen: dict[str, int] = {}
    for position, name in enumerate(names, 1):
        if seen.setdefault(name, position) != position:
            raise PusuError(
                f"{where}: columns {seen[name]} and {position} are both named {shorten(name)}. Rename one."
            )
