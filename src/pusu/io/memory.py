"""Frames, arrays and Python collections as sources."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from pusu import limits
from pusu.cells.columns import form_of, plain_cell
from pusu.cells.holders import LISTS, Cells, size_of, sliced
from pusu.errors import PusuError, listing
from pusu.io.source import CHUNK_BYTES, Chunk, ReadOptions, Source, positions

TEXT = "text"  # the name of the one column of a bare list of texts
MATRIX = "matrix"  # and that of a sparse matrix


class InMemory(Source):
    slow = False

    def __init__(self, cells: Any, positional: bool = False, texts: bool = False) -> None:
        self.cells = cells
        self.positional = positional
        self.texts = texts
        if isinstance(cells, dict):
            self.names = list(cells)
            lengths = {part.shape[0] if hasattr(part, "indptr") else len(part) for part in cells.values()}
            if len(lengths) > 1:
                raise PusuError(f"The columns have different lengths: {listing(sorted(lengths))}.")
            self.size = max(lengths, default=0)
        else:
            self.names, self.size = positions(cells.shape[1]), len(cells)
        if len(self.names) > limits.COLUMNS:
            raise PusuError(f"The data has over {limits.COLUMNS:,} columns. Pass it as a sparse matrix.")

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        cells = self.cells
        if isinstance(cells, dict) and columns is not None:
            cells = {name: cells[name] for name in columns}
        step = self.size or 1
        if self.size > 8:
            size = size_of(cells)
            least = CHUNK_BYTES // 8 + 2**15 * len(self.names)  # each column costs Python time in each chunk
            most = max(least, 2 * CHUNK_BYTES)
            # An even number keeps both of two threads busy. A sparse matrix's kernels share out their own
            # work.
            parts = max(1, min(2, int(size // least)), 2 * round(size / most / 2))
            parts = 1 + int(size // 2**29) if self.names == [MATRIX] else parts
            step = -(-self.size // parts)
        for start in range(0, self.size, step):
            rows = slice(start, start + step)
            part = cells if step == self.size else sliced(cells, rows)
            yield Chunk(part, partial(_locate, start), min(1.0, rows.stop / self.size))


def _locate(start: int, row: int) -> str:
    return f"Row {start + row + 1:,}"


def column_of(values: Any, what: str) -> Cells:
    """Any sequence of cells, in one of the forms that `columns` reads."""
    if isinstance(values, list) or (
        type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "biuf"
    ):
        return values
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
            return values.tolist()
        return np.asarray(values)
    if (
        dtype is None
        and not hasattr(values, "__arrow_c_stream__")
        and not hasattr(values, "__arrow_c_array__")
    ):
        return list(values) if isinstance(values, Iterable) else column_of(np.asarray(values), what)
    import pyarrow as pa

    try:
        array = pa.chunked_array([values] if isinstance(values, np.ndarray | pa.Array) else values)
        # pandas' intervals and periods are best known by how they print.
        return list(values) if "extension<pandas" in str(array.type) and dtype is not None else array
    except (pa.ArrowException, TypeError):
        return list(values)


def _named(pairs: Iterable[tuple[object, Any]], positional: bool = False) -> InMemory:
    cells: dict[str, Cells] = {}
    for name, values in pairs:
        if str(name) in cells:
            raise PusuError(f"Two columns are named {str(name)!r}. Rename one.")
        cells[str(name)] = column_of(values, f"column {name!r}")
    return InMemory(cells, positional)


def _pandas_columns(frame: Any) -> Iterator[tuple[object, Any]]:
    """Making a Series of each of thousands of columns would take longer than counting them."""
    views: dict[int, np.ndarray] = {}
    dtypes = frame.dtypes.tolist()
    for dtype in set(dtypes) if len(dtypes) > 100 else ():
        places = [place for place, own in enumerate(dtypes) if own == dtype]
        if len(places) > 100 and isinstance(dtype, np.dtype) and dtype.kind in "biuf":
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
    return InMemory({MATRIX: matrix})


def _listed(rows: list[Any], tokens: bool | None) -> InMemory:
    first = next((row for row in rows if plain_cell(row) is not None), None)
    if isinstance(first, Mapping):
        if not all(isinstance(row, Mapping) for row in rows):
            raise PusuError("Some rows are dicts and some are not. Give every row in the same form.")
        names = dict.fromkeys(name for row in rows for name in row)
        return _named((name, [row.get(name) for row in rows]) for name in names)
    if not isinstance(first, list | tuple | np.ndarray):
        return (
            InMemory({"1": rows}, True)
            if form_of(rows[:100]) == "numbers"
            else InMemory({TEXT: rows}, True, True)
        )
    if tokens is None:
        tokens = all(isinstance(cell, str) for row in rows[:100] if isinstance(row, LISTS) for cell in row)
    if tokens:
        return InMemory({TEXT: rows}, True, True)
    if len({len(row) if isinstance(row, list | tuple | np.ndarray) else -1 for row in rows}) > 1:
        raise PusuError("The rows have different lengths. Give each the same columns, or tokens as strings.")
    return _named(zip(positions(len(first)), map(list, zip(*rows, strict=True)), strict=True), True)


def reshaped(source: Source, sparse: bool) -> Source:
    """A dense array as the sparse matrix that a model was trained on, or the other way round."""
    cells: Any = source.cells if isinstance(source, InMemory) else None
    if sparse and isinstance(cells, np.ndarray):
        from scipy.sparse import csr_array

        return InMemory({MATRIX: csr_array(cells)})
    if not sparse and isinstance(cells, dict) and hasattr(cells.get(MATRIX), "toarray"):
        return InMemory(cells[MATRIX].toarray(), positional=True)
    return source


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
        from pusu.io.files import open_files

        return open_files(paths, options)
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
        import pyarrow as pa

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
            return InMemory(np.asarray(data), positional=True)
        return _named(zip(positions(data.shape[1]), np.asanyarray(data).T, strict=True), positional=True)
    cells = column_of(data, "the data")
    if isinstance(cells, list):
        return _listed(cells, tokens)
    wordy = form_of(cells) in ("strings", "tokens")
    name = getattr(data, "name", None)
    return InMemory({name if isinstance(name, str) and name else TEXT if wordy else "1": cells}, True, wordy)
