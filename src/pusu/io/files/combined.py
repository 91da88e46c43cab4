"""Several files as one table."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from pusu.cells.numbers import NO_STYLE
from pusu.errors import PusuError, shorten
from pusu.io.files.base import Chunk, FileSource
from pusu.io.source import normalize_name
from pusu.runtime.arrow import cast, common_type
from pusu.wording import option


class Combined(FileSource):
    """Columns take the names and order that they have in the first file.

    One that its file declares to be no evidence may be lacking in others: pandas saves an index only for some
    frames.
    """

    def __init__(self, parts: Sequence[FileSource]) -> None:
        first = parts[0]
        self._parts = [(part, _match(first, part)) for part in parts]
        types: dict[str, list[pa.DataType]] = {}
        for part, own in self._parts:
            for name, theirs in own.items():
                types.setdefault(name, []).append(part.schema.field(theirs).type)
        super().__init__(first.name, pa.schema((name, common_type(own)) for name, own in types.items()), [])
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
        types = [self.schema.field(name).type for name in names]
        for done, (part, own) in enumerate(self._parts):
            present = {name: own[name] for name in names if name in own}
            styles = {name: part.styles().get(theirs, NO_STYLE) for name, theirs in present.items()}
            for chunk in part.chunks(list(present.values())):
                cells = [
                    cast(chunk.cells[own[name]], kind) if name in own else pa.nulls(len(chunk.cells), kind)
                    for name, kind in zip(names, types, strict=True)
                ]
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
    """For each of a file's columns, under the first file's name for it, its own name."""
    spare = {normalize_name(name): name for name in set(part.names) - set(first.names)}
    present = set(part.names)
    own = {name: name if name in present else spare.pop(normalize_name(name), None) for name in first.names}
    lacking = [(part, name, first) for name, found in own.items() if found is None]
    used = set(own.values())
    lacking += [(first, name, part) for name in part.names if name not in used]
    for without, name, having in lacking:
        if having.declared_kinds.get(name) == "ignore":
            continue
        remedy = (
            f"Give {option('header', True)} or {option('header', False)}"
            if first.positional != part.positional
            else "Add or rename it"
        )
        raise PusuError(
            f"{without.name} has no column {shorten(name)}, which {having.name} has. "
            f"{remedy}: files read together need the same columns."
        )
    extra = {name: name for name in part.names if name not in used}
    return {name: found for name, found in own.items() if found is not None} | extra
