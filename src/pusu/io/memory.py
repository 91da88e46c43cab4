"""Frames, arrays and Python collections as sources. This is where users' containers are told apart."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy from scipy.sparse import csr_array

from pusu import limits
from pusu.cells.batch import RawBatch
from pusu.cells.column import ArrayCells, Cells, ListCells, SparseCells
from pusu.cells.table import ArrayTable, ColumnTable, Table, positions
from pusu.errors import PusuError, listing
from pusu.io.mail.recognition import is_message
from pusu.io.python_rows import TEXT, listed, listed_mail
from pusu.io.source import CHUNK_BYTES, ReadOptions, Source
lazy from pusu.cells.arrow import ArrowCells
lazy from pusu.io.files import open_files

MATRIX = "matrix"  # the name of the one column of a sparse matrix


_FEW_ROWS = 8  # so few are never split
_COLUMN_BYTES = 2**15  # each column of each batch costs as much Python time as this many bytes of cells
_SPARSE_BATCH_BYTES = 2**29  # a sparse matrix's kernels share out their own work, so its batches are large
_MANY_COLUMNS = 100


class InMemory(Source):
    slow = False

    def __init__(self, table: Table, positional: bool = False, texts: bool = False) -> None:
        self.table, self.names, self.positional, self.texts = table, table.names, positional, texts
        if len(self.names) > limits.COLUMNS:
            raise PusuError(f"The data has over {limits.COLUMNS:,} columns. Pass it as a sparse matrix.")

    @classmethod
    def of(cls, columns: Mapping[str, Cells], positional: bool = False, texts: bool = False) -> InMemory:
        lengths = set(map(len, columns.values()))
        if len(lengths) > 1:
            raise PusuError(f"The columns have different lengths: {listing(sorted(lengths))}.")
        return cls(ColumnTable(columns, max(lengths, default=0)), positional, texts)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[RawBatch]:
        table = self.table
        if columns is not None and len(columns) < len(self.names):
            table = table.renamed({name: name for name in columns})
        step = max(1, -(-table.size // self._batch_count(table)))
        for start in range(0, table.size, step):
            part = table if step == table.size else table.rows(slice(start, start + step))
            yield RawBatch(part, partial(_locate, start), progress=min(1.0, (start + step) / table.size))

    def _batch_count(self, table: Table) -> int:
        if table.size <= _FEW_ROWS:
            return 1
        size = table.nbytes
        if self.names == [MATRIX]:
            return 1 + int(size // _SPARSE_BATCH_BYTES)
        least = CHUNK_BYTES // 8 + _COLUMN_BYTES * len(self.names)
        most = max(least, 2 * CHUNK_BYTES)
        # An even number keeps both of two threads busy.
        return max(1, min(2, int(size // least)), 2 * round(size / most / 2))

    def as_matrix(self, sparse: bool) -> Source:
        if sparse and isinstance(self.table, ArrayTable):
            return InMemory.of({MATRIX: SparseCells(csr_array(self.table.plain_numbers(self.names)))})
        if not sparse and self.names == [MATRIX] and (matrix := self.table[MATRIX].matrix()) is not None:
            return InMemory(ArrayTable(matrix.toarray()), positional=True)
        return self

    def unnamed(self) -> Source:
        if self.names[:1] == ["0"] and self.names[1:] == positions(len(self.names) - 1):
            return InMemory(self.table, positional=True)
        return self


def _locate(start: int, row: int) -> str:
    return f"Row {start + row + 1:,}"


def column_of(values: Any, what: str) -> Cells:
    """Any sequence of cells. `what` names it in errors."""
    if isinstance(values, list):
        return ListCells(values)
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "biuf":
        return ArrayCells(values)
    if isinstance(values, str | bytes | Mapping) or not (
        isinstance(values, Iterable) or hasattr(values, "__array__")
    ):
        raise PusuError(f"Give {what} as a list with one value for each row, not {type(values).__name__}.")
    if getattr(values, "ndim", 1) != 1 or (hasattr(values, "shape") and len(values.shape) != 1):
        if len(values.shape) != 2 or values.shape[1] != 1:
            raise PusuError(f"Give {what} as one value for each row, not an array of shape {values.shape}.")
        return column_of(np.asarray(values)[:, 0], what)
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind not in "Mm":
        if dtype.kind == "c":
            raise PusuError("Complex data not supported.")
        if np.ma.isMaskedArray(values) or dtype.kind not in "biuf":
            return ListCells(values.tolist())
        return ArrayCells(np.asarray(values))
    if dtype is not None or hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        return _through_arrow(values)
    return ListCells(list(values)) if isinstance(values, Iterable) else column_of(np.asarray(values), what)


def _through_arrow(values: Any) -> Cells:
    try:
        array = pa.chunked_array([values] if isinstance(values, np.ndarray | pa.Array) else values)
    except pa.ArrowException, TypeError:
        return ListCells(list(values))
    # pandas' intervals and periods are best known by how they print.
    if "extension<pandas" in str(array.type) and hasattr(values, "dtype"):
        return ListCells(list(values))
    return ArrowCells(array)


def _named(pairs: Iterable[tuple[object, Any]], positional: bool = False) -> InMemory:
    cells: dict[str, Cells] = {}
    for name, values in pairs:
        if str(name) in cells:
            raise PusuError(f"Two columns are named {str(name)!r}. Rename one.")
        cells[str(name)] = column_of(values, f"column {name!r}")
    return InMemory.of(cells, positional)


def _pandas_columns(frame: Any) -> Iterator[tuple[object, Any]]:
    """Making a Series of each of thousands of columns would take longer than counting them."""
    views: dict[int, np.ndarray] = {}
    dtypes = frame.dtypes.tolist()
    for dtype in set(dtypes) if len(dtypes) > _MANY_COLUMNS else ():
        places = [place for place, own in enumerate(dtypes) if own == dtype]
        if len(places) > _MANY_COLUMNS and isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            block = frame if len(places) == len(dtypes) else frame.iloc[:, places]
            views |= zip(places, block.to_numpy().T, strict=True)
    for place, name in enumerate(frame.columns.tolist()):
        yield name, views[place] if place in views else frame.iloc[:, place]


def _sparse(matrix: Any) -> InMemory:
    try:
        if hasattr(matrix, "check_format"):
            # On a new object, since the check may replace the arrays; the kernels trust these indices.
            type(matrix)((matrix.data, matrix.indices, matrix.indptr), matrix.shape).check_format()
        matrix = matrix.reshape(1, -1).tocsr() if matrix.ndim == 1 else matrix.tocsr()
    except ValueError as error:
        raise PusuError(f"The sparse matrix is corrupt: {error}.") from error
    return InMemory.of({MATRIX: SparseCells(matrix)})


def is_dask(data: Any) -> bool:
    return hasattr(data, "__dask_graph__") and hasattr(data, "npartitions")


def paths_in(data: Any, texts: bool) -> list[Any] | None:
    """The files that `data` names, if it does. Where `texts` may be meant, a list of strings is not files."""
    if isinstance(data, str | os.PathLike):
        return [data]
    if isinstance(data, list | tuple) and data:
        kind = os.PathLike if texts else str | os.PathLike
        if all(isinstance(item, kind) for item in data):
            return list(data)
    return None


def open_data(data: Any, options: ReadOptions, texts: bool, tokens: bool | None = None) -> Source:
    """Any supported input as a source. `tokens` says whether a list of lists holds tokens, where known."""
    if isinstance(data, Source):
        return data
    if paths := paths_in(data, texts):
        return open_files(paths, options)
    if is_message(data, options.model_reads == "mail"):
        data = [data]
    if hasattr(data, "tocsr"):
        return _sparse(data)
    if isinstance(data, Mapping):
        return _named(data.items())
    if (
        hasattr(data, "iloc") and data.ndim == 2
    ):  # pandas: its mixed columns and its index would trouble Arrow
        return _named(_pandas_columns(data))
    if hasattr(data, "collect") and hasattr(data, "collect_schema") and not hasattr(data, "height"):
        data = data.collect()
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype") and not hasattr(data, "num_chunks"):
        try:
            table = pa.table(data)
        except pa.ArrowException as error:
            raise PusuError(
                f"Cannot read the frame: {error}. Cast such a column to a common type."
            ) from error
        return _named(zip(table.column_names, table.columns, strict=True))
    if getattr(getattr(data, "dtype", None), "names", None):
        return _named((name, data[name]) for name in data.dtype.names)
    if getattr(data, "ndim", 1) == 2:
        if data.dtype.kind in "biuf" and not np.ma.isMaskedArray(data):
            return InMemory(ArrayTable(np.asarray(data)), positional=True)
        return _named(zip(positions(data.shape[1]), np.asanyarray(data).T, strict=True), positional=True)
    cells = column_of(data, "the data")
    if isinstance(cells, ListCells):
        rows = cells.to_list()
        found = listed_mail(rows, options) or listed(rows, tokens, options.expected, labelled=not texts)
        source = _named(found.columns, found.positional)
        source.texts, source.declared_kinds, source.declared_target = found.texts, found.kinds, found.target
        return source
    if options.model_reads == "mail" and cells.form in ("strings", "other"):
        return open_data(iter(cells.to_list()), options, texts)
    wordy = cells.form in ("strings", "tokens")
    name = getattr(data, "name", None)
    if not (isinstance(name, str) and name):
        name = TEXT if wordy else "1"
    return InMemory.of({name: cells}, positional=True, texts=wordy)
