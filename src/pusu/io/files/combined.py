"""Several files as one table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import pyarrow as pa

from pusu.cells.numbers import NO_STYLE
from pusu.errors import PusuError, shorten
from pusu.io.files.base import Chunk, FileSource
from pusu.io.source import normalize_name
from pusu.runtime.arrow import cast, common_type
from pusu.wording import option


class Combined(FileSource):
    """Columns take the names and order that they have in the first file."""

    def __init__(self, parts: Sequence[FileSource]) -> None:
        first = parts[0]
        self._parts = [(part, _match(first, part)) for part in parts]
        fields = [
            (name, common_type(part.schema.field(own[name]).type for part, own in self._parts))
            for name in first.names
        ]
        super().__init__(first.name, pa.schema(fields), [])
        self.positional = first.positional
        self.typed = all(part.typed for part in parts)
        for part, own in reversed(self._parts):  # so that the first file to declare a thing decides
            ours = {theirs: name for name, theirs in own.items()}
            kinds = {ours[name]: kind for name, kind in part.declared_kinds.items()}
            self.declared_kinds = {**self.declared_kinds, **kinds}
            if part.declared_target is not None:
                self.declared_target = ours[part.declared_target]
        self._gather_notes()

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        names = self.wanted(columns)
        for done, (part, own) in enumerate(self._parts):
            styles = {name: part.styles().get(own[name], NO_STYLE) for name in names}
            for chunk in part.chunks([own[name] for name in names]):
                cells = [cast(chunk.cells[own[name]], self.schema.field(name).type) for name in names]
                progress = (done + chunk.progress) / len(self._parts)
                yield Chunk(pa.Table.from_arrays(cells, names), chunk.locate, progress, styles)
        self._gather_notes()

    def _gather_notes(self) -> None:
        """Each remark once, with the files that it concerns unless it concerns them all."""
        files: dict[str, list[str]] = {}
        for part, _ in self._parts:
            for note in part.notes:
                files.setdefault(note, []).append(part.name)
        self.notes[:] = [
            note if len(names) == len(self._parts) else f"{names[0]}{_others(len(names) - 1)}: {note}"
            for note, names in files.items()
        ]


def _others(count: int) -> str:
    return f" and {count:,} more" if count else ""


def _match(first: FileSource, part: FileSource) -> dict[str, str]:
    """For each of the first file's columns, its name in another file."""
    spare = {normalize_name(name): name for name in set(part.names) - set(first.names)}
    present = set(part.names)
    own = {name: name if name in present else spare.pop(normalize_name(name), None) for name in first.names}
    lacking = [(part, name, first) for name, found in own.items() if found is None]
    used = set(own.values())
    lacking += [(first, name, part) for name in part.names if name not in used]
    if lacking:
        without, name, having = lacking[0]
        remedy = (
            f"Give {option('header', True)} or {option('header', False)}"
            if first.positional != part.positional
            else "Add or rename it"
        )
        raise PusuError(
            f"{without.name} has no column {shorten(name)}, which {having.name} has. "
            f"{remedy}: files read together need the same columns."
        )
    return {name: found for name, found in own.items() if found is not None}
