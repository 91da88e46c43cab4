"""The loops of `schema.stable_hashes`. Sums and products wrap at 64 bits, interpreted or compiled."""

import numpy as np

from pusu.runtime.jit import inlined, kernel

NAN_BITS = 0x7FC00000
_UNSIGNED = 0x7FFFFFFF  # makes -0 into 0
_MULTIPLIER = 0x2545F4914F6CDD1D


@inlined
def factor[Places: (np.uint64, np.ndarray)](place: Places) -> Places:
    """What multiplies a column's codes: SplitMix64 of its place, made odd. Of one place, or an array."""
    mixed = place + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return mixed ^ mixed >> np.uint64(31) | np.uint64(1)


@inlined
def _bits(value: float) -> np.uint64:
    single = np.float32(np.float32(value) + np.float32(0))  # which makes -0 into 0
    return np.uint64(single.view(np.uint32)) if single == single else np.uint64(NAN_BITS)


@kernel
def hash_by_rows(table: np.ndarray, factors: np.ndarray, sums: np.ndarray) -> None:
    """`table` is (rows, columns), in C order."""
    for row in range(len(table)):
        cells, total = table[row], np.uint64(0)
        for column in range(len(cells)):
            total += _bits(cells[column]) * factors[column]
        sums[row] = total


@kernel
def hash_by_columns(columns: np.ndarray, factors: np.ndarray, sums: np.ndarray) -> None:
    """`columns` is (columns, rows), in C order, and `sums` starts at zero."""
    for column in range(len(columns)):
        cells, own = columns[column], factors[column]
        for row in range(len(cells)):
            sums[row] += _bits(cells[row]) * own


@kernel
def hash_sparse(indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, sums: np.ndarray) -> bool:
    """Of a CSR matrix with no cell NaN or negative. Returns whether the indices rise in every row."""
    falls = 0
    for row in range(len(sums)):
        columns, cells = indices[indptr[row] : indptr[row + 1]], data[indptr[row] : indptr[row + 1]]
        total = np.uint64(0)
        for at in range(len(columns)):
            # Working out several factors at once is quicker than looking each up.
            bits = np.uint64(np.float32(cells[at]).view(np.uint32) & _UNSIGNED)
            total += bits * factor(np.uint64(columns[at]))
        sums[row] = total
        for at in range(len(columns) - 1 if falls == 0 else 0):
            falls += int(columns[at + 1] <= columns[at])
    return falls == 0


@kernel
def hash_runs(data: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Of each run of bytes between two edges. Eight bytes must be readable from any place in a run."""
    words = np.lib.stride_tricks.as_strided(data[:8].view(np.uint64), (len(data) - 7,), (1,))
    hashes = np.empty(len(edges) - 1, np.uint64)
    for run in range(len(hashes)):
        start, end = int(edges[run]), int(edges[run + 1])
        state = np.uint64(0)
        for at in range(start, end, 8):
            spare = np.uint64(8 * max(0, at + 8 - end))
            word = words[np.uint64(at)] << spare >> spare
            state = (state ^ word) * np.uint64(_MULTIPLIER)
            state ^= state >> np.uint64(32)
        hashes[run] = state
    return hashes
