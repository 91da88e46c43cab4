"""From a table's cells to terms: numbers into intervals, and one or two columns into a cell of a grid."""

import numpy as np

from pusu.runtime.jit import kernel

NO_LEVEL = -(2**30)


@kernel
def cut_numbers(values: np.ndarray, edges: np.ndarray, codes: np.ndarray) -> None:
    """How many edges lie below each value; one more than all of them for NaN."""
    for row in range(len(values)):
        value = values[row]
        below = 0
        # Counting them all is quicker than a binary search, whose branches cannot be predicted.
        for edge in range(len(edges)):
            below += edges[edge] < value
        codes[row] = below if value == value else len(edges) + 1


@kernel
def grid_terms(codes: np.ndarray, layout: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Each row's term in each grid, or -1.

    `codes` is (columns, rows). `layout[grid]` is, for each of two sides, a column and the start of the part
    of `places` that turns that column's code into its share of the term number.
    """
    rows = codes.shape[1]
    terms = np.empty((rows, len(layout)), np.int32)
    for low in range(0, rows, 256):
        for grid in range(len(layout)):
            first, second = codes[layout[grid, 0], low : low + 256], codes[layout[grid, 2], low : low + 256]
            across, down, out = places[layout[grid, 1] :], places[layout[grid, 3] :], terms[low:, grid]
            for row in range(len(first)):
                out[row] = max(-1, across[np.uint32(first[row])] + down[np.uint32(second[row])])
    return terms
