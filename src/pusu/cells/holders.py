"""Cutting and joining whatever holds cells: a list, a NumPy array of numbers, an Arrow array or a CSR matrix.

A table is a dict of those. Lists never load Arrow, which keeps a single row quick.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Cells = Any
LISTS = (list, tuple, np.ndarray)  # a cell of one of these types holds tokens


@dataclass(frozen=True)
class Coded:
    """A list of labels, numbered once, since every pass needs them and numbering a list is slow."""

    values: list[Any]
    codes: np.ndarray

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | np.ndarray) -> "Coded":
        return Coded(self.values, self.codes[rows])


def is_arrow(cells: Cells) -> bool:
    return not isinstance(cells, (list, np.ndarray, Coded)) and not hasattr(cells, "indptr")


def one_array(cells: Cells) -> Any:
    """One Arrow array, of a type that Arrow's functions accept."""
    import pyarrow as pa

    if isinstance(cells, pa.ChunkedArray):
        cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    if pa.types.is_dictionary(cells.type):
        cells = one_array(cells.dictionary).take(cells.indices)
    return cells.cast(pa.large_string()) if pa.types.is_string_view(cells.type) else cells


def buffer_of(array: Any, dtype: Any, extra: int = 0) -> np.ndarray:
    # `to_numpy` would import pandas.
    return np.frombuffer(array.buffers()[1], dtype)[array.offset : array.offset + len(array) + extra]


def valid_rows(array: Any) -> np.ndarray:
    return buffer_of(array.is_valid().cast("int8"), np.bool_)


def as_list(cells: Cells) -> list[Any]:
    return cells if isinstance(cells, list) else cells.to_pylist() if is_arrow(cells) else list(cells)


def take(cells: Cells, rows: np.ndarray) -> Cells:
    """Some rows of a column, or of a whole table."""
    if cells is None:
        return None
    if isinstance(cells, dict):
        indices = arrow_numbers(rows) if any(map(is_arrow, cells.values())) else None
        return {
            name: one_array(part).take(indices) if is_arrow(part) else take(part, rows)
            for name, part in cells.items()
        }
    if isinstance(cells, list):
        return [cells[row] for row in rows.tolist()]
    if not is_arrow(cells):
        return cells[rows]
    return one_array(cells).take(arrow_numbers(rows))


def sliced(cells: Cells, rows: slice) -> Cells:
    """A run of rows of a column, or of a whole table, without copying."""
    if isinstance(cells, dict):
        return {name: sliced(column, rows) for name, column in cells.items()}
    if not hasattr(cells, "indptr"):
        return None if cells is None else cells[rows]
    pointers = cells.indptr[rows.start : rows.stop + 1]
    # SciPy's own slicing and its constructor would both copy the entries.
    part = type(cells)((len(pointers) - 1, cells.shape[1]))
    entries = slice(pointers[0], pointers[-1])
    part.data, part.indices, part.indptr = cells.data[entries], cells.indices[entries], pointers - pointers[0]
    return part


def concatenate(parts: Sequence[Cells]) -> Cells:
    """Parts of a column, or of a whole table, one after another."""
    first = parts[0]
    if first is None or len(parts) == 1:
        return first
    if isinstance(first, dict):
        return {name: concatenate([part[name] for part in parts]) for name in first}
    if isinstance(first, Coded):
        return Coded(first.values, np.concatenate([part.codes for part in parts]))
    if hasattr(first, "indptr"):
        from scipy.sparse import vstack

        return vstack(parts, format="csr")
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    if all(map(is_arrow, parts)):
        import pyarrow as pa

        if any(part.type != first.type or pa.types.is_dictionary(part.type) for part in parts):
            parts = [one_array(part) for part in parts]
        if all(part.type == parts[0].type for part in parts):
            return pa.concat_arrays([chunk for part in parts for chunk in getattr(part, "chunks", [part])])
    return [cell for part in parts for cell in as_list(part)]


def _cell_size(cell: object) -> float:
    if isinstance(cell, str):
        return len(cell) * len(cell[:200].encode(errors="replace")) / max(1, len(cell[:200]))
    return 6 * len(cell) if isinstance(cell, LISTS) else 8


def size_of(cells: Cells) -> float:
    """Roughly the bytes that a column or a whole table holds."""
    if isinstance(cells, dict):
        some = list(cells.values())[:: 1 + len(cells) // 100]
        return sum(map(size_of, some)) * len(cells) / max(1, len(some))
    if isinstance(cells, list):
        probes = cells[:: max(1, len(cells) // 64)]
        return (4 + sum(map(_cell_size, probes)) / max(1, len(probes))) * len(cells)
    return 12 * cells.nnz if hasattr(cells, "indptr") else cells.nbytes


def validity(valid: np.ndarray | None) -> Any:
    import pyarrow as pa

    return None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))


def arrow_numbers(numbers: np.ndarray, valid: np.ndarray | None = None) -> Any:
    import pyarrow as pa

    data = validity(numbers) if numbers.dtype == bool else pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [validity(valid), data])
