"""Parquet."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pusu import limits
from pusu.errors import PusuError
from pusu.io.files.base import Chunk, FileSource
from pusu.io.files.paths import File
from pusu.io.files.text import too_long
from pusu.io.source import CHUNK_BYTES
from pusu.runtime.arrow import strings


class Parquet(FileSource):
    def __init__(self, file: File, folders: Sequence[str]) -> None:
        """Folders named like "city=Paris" stand for a column that Spark and Arrow leave out of the file."""
        self._file = file
        with self._open() as reader:
            fields = [(field.name, _plain(field.type)) for field in reader.schema_arrow]
        pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
        self._constants = {
            key: strings([None if value == "__HIVE_DEFAULT_PARTITION__" else value])[0]
            for key, value in pairs
            if key not in dict(fields)
        }
        if not fields:
            raise PusuError(f"{file.name} has no columns. Give a file with rows of data.")
        super().__init__(file.name, pa.schema(fields + [(key, pa.string()) for key in self._constants]), [])

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        names = self.wanted(columns)
        stored = [name for name in names if name not in self._constants] or self.names[:1]
        with self._open() as reader:
            # Sizes in the metadata are of encoded values, which can be far smaller than the cells.
            if (probe := next(reader.iter_batches(256, columns=stored, use_threads=False), None)) is None:
                return
            start, step = 0, min(max(CHUNK_BYTES * len(probe) // max(probe.nbytes, 1), 1), 2**18)
            for batch in reader.iter_batches(step, columns=stored):
                cells = [self._column(batch, name, start) for name in names]
                progress = (start + len(batch)) / reader.metadata.num_rows
                yield Chunk(pa.Table.from_arrays(cells, names), partial(self._locate, start), progress)
                start += len(batch)

    def _column(self, batch: pa.RecordBatch, name: str, start: int) -> pa.Array:
        if name in self._constants:
            return pa.repeat(self._constants[name], len(batch))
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
            with pq.ParquetFile(self._file.path, buffer_size=2**16, pre_buffer=False) as reader:
                yield reader
        except (OSError, pa.ArrowException) as error:
            raise PusuError(
                f"Cannot read {self._file.name} as Parquet: it may be cut short. Save it again. ({error})"
            ) from error

    def _locate(self, start: int, row: int) -> str:
        return f"{self.name}, row {start + row + 1:,}"


def _plain(kind: pa.DataType) -> pa.DataType:
    """One type for text, however the writer stored it."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.string() if kind in (pa.large_string(), pa.string_view()) else kind
