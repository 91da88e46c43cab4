"""Count matrices of counts, dense or CSR, and matrices of category codes.

A cell's amount is its value or, given a threshold other than NaN, whether it exceeds that. NaN's amount is 0.
So that checking costs no pass of its own, kernels say whether a cell was invalid, and the caller judges.
"""

import numpy as np
lazy from scipy.sparse import csr_array

from pusu.kernels import matrix_loops as loops
from pusu.runtime.threads import over_rows, thread_count

UNWEIGHTED = np.empty(0)

# As aliases, they do not import SciPy when they annotate a field.
type Sparse = csr_array
type Matrix = np.ndarray | Sparse
# Each run of rows keeps its own sums, so there are few runs, and each has many rows for each class.
_MOST_RUNS, _ROWS_PER_CLASS, _CELLS_PER_SUM = 8, 32, 8


def count(
    matrix: Matrix, labels: np.ndarray, weights: np.ndarray | None, classes: int, threshold: float = np.nan
) -> tuple[np.ndarray, bool]:
    """Amounts summed as (classes, columns), and whether any cell was negative, NaN or infinite."""
    rows, columns = matrix.shape
    weights = UNWEIGHTED if weights is None else weights
    if isinstance(matrix, np.ndarray):
        dense = (loops.count_rows if matrix.flags.c_contiguous else loops.count_columns).for_workload(
            matrix.size
        )

        def count_run(start: int, stop: int) -> tuple[np.ndarray, bool]:
            counts = np.zeros((classes, columns))
            with np.errstate(invalid="ignore"):
                return counts, dense(matrix, labels, weights, start, stop, threshold, counts)

        runs = over_rows(count_run, rows, matrix.size // 2, most_runs(rows, classes))
        return _total([counts for counts, _ in runs]), any(has_invalid for _, has_invalid in runs)
    # A wide table is too big to keep one for each run, so the threads share out the classes instead.
    counts = np.zeros((classes, columns))
    sparse, arrays = (
        loops.count_sparse.for_workload(len(matrix.data) + rows),
        (matrix.indptr, matrix.indices, matrix.data),
    )
    has_invalid = over_rows(
        lambda first, last: sparse(*arrays, labels, weights, first, last, threshold, counts),
        classes,
        len(matrix.data),
        most=thread_count(),
    )
    return counts, any(has_invalid)


def most_runs(rows: int, classes: int) -> int:
    """How many runs of rows may each have their own sums by class, which must stay small beside the rows."""
    return min(_MOST_RUNS, rows // (_ROWS_PER_CLASS * classes or 1))


def largest_codes(codes: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, bool]:
    """Each column's largest code in rows that have weight, and whether any is neither a code nor NaN."""
    weights = UNWEIGHTED if weights is None else weights
    scan = loops.largest_codes.for_workload(codes.size)

    def scan_run(start: int, stop: int) -> tuple[np.ndarray, bool]:
        largest = np.zeros(codes.shape[1], codes.dtype)
        return largest, scan(codes, weights, start, stop, largest)

    runs = over_rows(scan_run, len(codes), codes.size // 2)
    return np.max([largest for largest, _ in runs], axis=0), any(has_invalid for _, has_invalid in runs)


def count_codes(
    codes: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, classes: int, edges: np.ndarray
) -> np.ndarray:
    """Rows by class and code, with code c of column j at `edges[j] + c`. `edges` must leave room for all."""
    weights = UNWEIGHTED if weights is None else weights
    add = loops.count_codes.for_workload(codes.size)

    def count_run(start: int, stop: int) -> np.ndarray:
        counts = np.zeros((classes, edges[-1]))
        add(codes, labels, weights, start, stop, edges, counts)
        return counts

    return _total(
        over_rows(
            count_run,
            len(codes),
            codes.size,
            min(_MOST_RUNS, codes.size // (_CELLS_PER_SUM * classes * edges[-1])),
        )
    )


def indices_fit(indptr: np.ndarray, indices: np.ndarray, width: int) -> bool:
    """Whether a compressed matrix's offsets and indices all point inside it."""
    if indptr[0] != 0 or indptr[-1] > len(indices) or (indptr[1:] < indptr[:-1]).any():
        return False
    used = indices[: indptr[-1]].view(f"u{indices.itemsize}")
    limit = min(width, 1 << (8 * indices.itemsize - 1))
    return not len(used) or max(over_rows(lambda a, b: used[a:b].max(), len(used), len(used) // 8)) < limit


def has_repeats(matrix: csr_array) -> bool:
    """Whether any cell of a CSR matrix is stored in several pieces."""
    scan = loops.has_repeats.for_workload(len(matrix.indices))
    rows, columns = matrix.shape
    return any(
        over_rows(lambda a, b: scan(matrix.indptr, matrix.indices, columns, a, b), rows, len(matrix.indices))
    )


def _total(parts: list[np.ndarray]) -> np.ndarray:
    for part in parts[1:]:
        parts[0] += part
    return parts[0]
