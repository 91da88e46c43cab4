"""Parquet."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
lazy import pyarrow.compute as pc

from pusu import limits
from pusu.errors import PusuError
from pusu.io.files.base import Chunk, EmptyFileError, FileSource
from pusu.io.files.paths import File
from pusu.io.files.text import too_long
from pusu.io.source import CHUNK_BYTES
from pusu.runtime.arrow import from_numpy

_UNNAMED_INDEX = ("__index_level_", "__null_dask_index__")  # how pandas and Dask start its column's name


class Parquet(FileSource):
    """pandas saves a frame's index too. It is a column like any other, but may be declared no evidence."""

    def __init__(self, file: File) -> None:
        self._file = file
        with self._open() as reader:
            stored = {field.name: _plain(field.type) for field in reader.schema_arrow}
            fields = [(field.name, stored[field.name]) for field in reader.schema_arrow]
            levels, ranges = _pandas_index(reader.schema_arrow)
            rows = reader.metadata.num_rows
        if not fields:
            raise EmptyFileError(f"{file.name} has no columns. Give a file with rows of data.")
        # Other programs pass the metadata on when they drop columns or rows, so it may be stale.
        levels = [name for name in levels if name in stored]
        self._ranges = {name: own for name, own in ranges.items() if name not in stored and len(own) == rows}
        super().__init__(file.name, pa.schema(fields + [(name, pa.int64()) for name in self._ranges]), [])
        self.declared_kinds = dict.fromkeys([*filter(self._only_names_rows, levels), *self._ranges], "ignore")

    def _only_names_rows(self, level: str) -> bool:
        """Whether a level of the index is row labels, and not a real column that `set_index` moved there.

        A real column has a name, and either repeats its values or holds measurements or sentences.
        """
        if level.startswith(_UNNAMED_INDEX):
            return True
        if not pa.types.is_integer(self.schema.field(level).type):
            return False  # training itself tells identifiers from other text, and leaves dates out
        head = self._head([level])
        return head is None or len(head[level].unique()) == len(head)

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        names = self.wanted(columns)
        stored = [name for name in names if name not in self._ranges] or self.names[:1]
        with self._open() as reader:
            # Sizes in the metadata are of encoded values, which can be far smaller than the cells.
            if (probe := next(reader.iter_batches(256, columns=stored, use_threads=False), None)) is None:
                return
            start, step = 0, min(max(CHUNK_BYTES * len(probe) // max(probe.nbytes, 1), 1), 2**18)
            # Arrow's threads would need the GIL to read from a stream of Python's.
            for batch in reader.iter_batches(step, columns=stored, use_threads=bool(self._file.path)):
                cells = [self._column(batch, name, start) for name in names]
                progress = (start + len(batch)) / reader.metadata.num_rows
                yield Chunk(pa.Table.from_arrays(cells, names), partial(self._locate, start), progress)
                start += len(batch)

    def _column(self, batch: pa.RecordBatch, name: str, start: int) -> pa.Array:
        if name in self._ranges:
            own = self._ranges[name][start : start + len(batch)]
            return from_numpy(np.arange(own.start, own.stop, own.step, dtype=np.int64))
        column = batch[name].cast(self.schema.field(name).type)
        if column.type == pa.string() and column.nbytes > limits.CELL_BYTES:
            lengths = pc.binary_length(column)
            if (longest := pc.max(lengths)).as_py() > limits.CELL_BYTES:
                raise too_long(f"{self._locate(start, pc.index(lengths, longest).as_py())}, column {name!r}")
        return column

    @contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        try:
            # By default Arrow holds whole row groups in memory.
            with (
                self._file.open() as stream,
                pq.ParquetFile(self._file.path or stream, buffer_size=2**16, pre_buffer=False) as reader,
            ):
                yield reader
        except (OSError, pa.ArrowException) as error:
            raise PusuError(
                f"Cannot read {self._file.name} as Parquet: it may be cut short. Save it again. ({error})"
            ) from error

    def _locate(self, start: int, row: int) -> str:
        return f"{self.name}, row {start + row + 1:,}"


def _pandas_index(schema: pa.Schema) -> tuple[list[str], dict[str, range]]:
    """The columns that hold the index; and by name, an evenly spaced index, which only the metadata holds."""
    try:
        levels = json.loads((schema.metadata or {})[b"pandas"])["index_columns"]
        ranges = {
            str(level["name"]): range(level["start"], level["stop"], level["step"])
            for level in levels
            if isinstance(level, dict) and level["name"] is not None
        }
    except LookupError, TypeError, ValueError:  # not written by pandas
        return [], {}
    return [level for level in levels if isinstance(level, str)], ranges


def _plain(kind: pa.DataType) -> pa.DataType:
    """One type for text, however the writer stored it."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.string() if kind in (pa.large_string(), pa.string_view()) else kind
