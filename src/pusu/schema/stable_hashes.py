"""The hashes of cells that a model's record is made from. A change to any is a change of format.

Each gives uint64 (rows,). That of several columns is the sum of each cell's code times its column's factor.
docs/model-file.md specifies them.
"""

import zlib
from collections.abc import Sequence

import numpy as np
lazy from scipy.sparse import csr_array

from pusu.kernels import hashes
from pusu.schema.typed import Categories, Numbers
from pusu.statistics.matrices import has_repeats

# With fewer cells NumPy is quick enough, and far quicker than a kernel that is interpreted.
_FEWEST_KERNEL_CELLS = 50_000


def key_codes(keys: Sequence[str]) -> np.ndarray:
    return np.array([zlib.crc32(key.encode(errors="replace")) for key in keys], np.uint64)


def hash_columns(columns: Sequence[Numbers | Categories]) -> np.ndarray:
    first = columns[0]
    sums = np.zeros(len(first.codes if isinstance(first, Categories) else first), np.uint64)
    for column, factor in zip(columns, _factors(np.arange(len(columns))), strict=True):
        if isinstance(column, Categories):
            sums += (key_codes(column.keys) * factor).take(column.codes)
        else:
            sums += _number_codes(column) * factor
    return sums


def hash_table(table: np.ndarray | csr_array) -> np.ndarray:
    """Of numbers as (rows, columns). Zero's code is zero, so it is the same for a dense and a sparse one."""
    if not isinstance(table, np.ndarray):
        return _hash_sparse(table)
    factors, sums = _factors(np.arange(table.shape[1])), np.zeros(len(table), np.uint64)
    if table.size < _FEWEST_KERNEL_CELLS:
        return _number_codes(table) @ factors
    with np.errstate(over="ignore"):
        if table.flags.c_contiguous:
            hashes.hash_by_rows.for_workload(table.size)(table, factors, sums)
        else:
            hashes.hash_by_columns.for_workload(table.size)(np.ascontiguousarray(table.T), factors, sums)
    return sums


def hash_tokens(buffer: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Of rows that lie between `edges` in the tokenizer's buffer."""
    with np.errstate(over="ignore"):
        return hashes.hash_runs.for_workload(int(edges[-1]) // 8)(buffer, edges)


def _hash_sparse(matrix: csr_array) -> np.ndarray:
    """No cell may be negative or NaN. One that is stored in pieces counts as their sum."""
    sums, rising = _hash_stored(matrix)
    if rising or not has_repeats(matrix):
        return sums
    whole = matrix.astype(np.float64)  # a copy
    whole.sum_duplicates()
    return _hash_stored(whole)[0]


def _hash_stored(matrix: csr_array) -> tuple[np.ndarray, bool]:
    """The hashes of the entries as they are stored, and whether each row's indices rise."""
    indptr, indices, data, (rows, width) = matrix.indptr, matrix.indices, matrix.data, matrix.shape
    if len(data) < _FEWEST_KERNEL_CELLS:
        factors = _factors(indices) if len(data) < width else _factors(np.arange(width)).take(indices)
        running = np.zeros(len(data) + 1, np.uint64)
        np.cumsum(_number_codes(data) * factors, out=running[1:])
        return np.diff(running[indptr]), matrix.has_canonical_format
    loop, sums = hashes.hash_sparse.for_workload(len(data)), np.empty(rows, np.uint64)
    with np.errstate(over="ignore"):
        return sums, loop(indptr, indices, data, sums)


def _factors(places: np.ndarray) -> np.ndarray:
    return hashes.factor(places.astype(np.uint64))


def _number_codes(numbers: np.ndarray) -> np.ndarray:
    """The bits of the nearest float32, so that a number keeps its code through a narrower type or a file."""
    with np.errstate(over="ignore"):
        singles = numbers.astype(np.float32)
    singles += 0  # which makes -0 into 0
    codes = singles.view(np.uint32).astype(np.uint64)
    codes[np.isnan(singles)] = hashes.NAN_BITS
    return codes
