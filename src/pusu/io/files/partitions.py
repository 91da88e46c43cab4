"""Folders named like `city=Paris`, which stand for a column that Spark, Hive and Arrow leave out of files."""

from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import unquote

import pyarrow as pa

from pusu.cells.numbers import NumberStyle
from pusu.io.files.base import Chunk, FileSource, text_schema
from pusu.io.source import normalize_name
from pusu.runtime.arrow import strings

type Partition = dict[str, str | None]  # each such column's one value in a file

_MISSING = "__HIVE_DEFAULT_PARTITION__"


def partition_of(folders: Iterable[str]) -> Partition:
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder[1:])
    return {unquote(key): None if value == _MISSING else unquote(value) for key, value in pairs}


def telling_partitions(folders: Sequence[Sequence[str]], expected: Sequence[str]) -> list[Partition]:
    """The columns that the folders above each of the user's paths stand for.

    Any folder may have an equals sign in its name. It counts if every path has its key, and either their
    values differ or the caller looks for that column.
    """
    partitions, sought = list(map(partition_of, folders)), set(map(normalize_name, expected))
    keys = [
        key
        for key in partitions[0]
        if all(key in own for own in partitions)
        and (len({own[key] for own in partitions}) > 1 or normalize_name(key) in sought)
    ]
    return [{key: own[key] for key in keys} for own in partitions]


class Partitioned(FileSource):
    """A file's own columns, and then those of its partition that it lacks."""

    def __init__(self, file: FileSource, partition: Partition) -> None:
        stored = set(map(normalize_name, file.names))
        self._file = file
        self._values = {
            key: strings([value])[0] for key, value in partition.items() if normalize_name(key) not in stored
        }
        super().__init__(file.name, pa.schema([*file.schema, *text_schema(list(self._values))]), file.notes)
        self.positional, self.typed = file.positional, file.typed
        self.declared_kinds, self.declared_target = file.declared_kinds, file.declared_target

    def styles(self) -> dict[str, NumberStyle]:
        return dict.fromkeys(self._values, NumberStyle(".")) | self._file.styles()

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        names = self.wanted(columns)
        for chunk in self._file.chunks([name for name in names if name not in self._values]):
            cells = [
                pa.repeat(self._values[name], len(chunk.cells)) if name in self._values else chunk.cells[name]
                for name in names
            ]
            yield chunk._replace(cells=pa.Table.from_arrays(cells, names))
