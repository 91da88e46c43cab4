"""From a table's cells to terms: numbers into intervals, and one or two columns into a cell of a table."""

import numpy as np

from pusu.runtime.jit import kernel

NO_LEVEL = -(2**30)  # any sum with it is negative, and two of it do not overflow
_ROWS_AT_ONCE = 256  # so that the rows being written stay in the cache


@kernel
def bin_numbers(values: np.ndarray, edges: np.ndarray, levels: np.ndarray) -> None:
    """Write how many edges lie below each value; one more than all of them for NaN."""
    for row in range(len(values)):
        value = values[row]
        below = 0
        # Counting them all is quicker than a binary search, whose branches cannot be predicted.
        for edge in range(len(edges)):
            below += edges[edge] < value
        levels[row] = below if value == value else len(edges) + 1


@kernel
def cell_terms(
    levels: np.ndarray, columns: np.ndarray, starts: np.ndarray, addends: np.ndarray
) -> np.ndarray:
    """Each row's term in each table, or -1, as (rows, tables). A term is the sum of an addend for each axis.

    levels: (columns, rows).
    columns: (tables, 2), the row of `levels` behind each axis.
    starts: (tables, 2), where each axis's addends begin; there is one for each of its column's levels.
    """
    rows = levels.shape[1]
    terms = np.empty((rows, len(columns)), np.int32)
    for low in range(0, rows, _ROWS_AT_ONCE):
        for table in range(len(columns)):
            first = levels[columns[table, 0], low : low + _ROWS_AT_ONCE]
            second = levels[columns[table, 1], low : low + _ROWS_AT_ONCE]
            across, down, out = addends[starts[table, 0] :], addends[starts[table, 1] :], terms[low:, table]
            for row in range(len(first)):
                out[row] = max(-1, across[np.uint32(first[row])] + down[np.uint32(second[row])])
    return terms
