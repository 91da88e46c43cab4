"""Count and score matrices of counts, dense or CSR, and matrices of category codes.

A cell's amount is its value or, given a threshold other than NaN, whether it exceeds that. NaN's amount is 0.
So that checking costs no pass of its own, kernels say whether a cell was invalid, and the caller judges.
"""

from functools import cached_property
from typing import Any

import numpy as np

from pusu.kernels import matrix_loops as loops
from pusu.runtime.threads import over_rows, thread_count

UNWEIGHTED = np.empty(0)
# A table this large overflows a core's own cache. BLAS, which works in tiles, is then the faster.
_CACHED_CELLS = 40_000


def count(
    matrix: Any, labels: np.ndarray, weights: np.ndarray | None, classes: int, threshold: float = np.nan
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
    return min(8, rows // (32 * classes or 1))


class Table:
    """What each unit of each column adds to each class's score. `terms` is (classes, columns)."""

    def __init__(self, terms: np.ndarray) -> None:
        self._complex = np.iscomplexobj(terms)
        if self._complex:
            terms = np.stack([terms.real, terms.imag], axis=1).reshape(-1, terms.shape[1])
        self._by_class = np.ascontiguousarray(terms, np.float64)

    @cached_property
    def _by_column(self) -> np.ndarray:
        return np.ascontiguousarray(self._by_class.T)

    def scores(self, matrix: Any, base: np.ndarray, threshold: float = np.nan) -> tuple[np.ndarray, bool]:
        """`base` plus each row's terms, and whether any cell was NaN or infinite."""
        _check_width(matrix, self._by_class.shape[1])
        if isinstance(matrix, np.ndarray):
            large = self._by_class.size > _CACHED_CELLS and len(matrix) >= 8 and not self._complex
            if large and (product := _finite_product(matrix, threshold, self._by_class)) is not None:
                product += base
                return product, False
            return self._run(
                loops.score_dense, (matrix, threshold, self._by_class), matrix, matrix.size // 2, base
            )
        arguments = (matrix.indptr, matrix.indices, matrix.data, threshold, self._by_column)
        return self._run(loops.score_sparse, arguments, matrix, len(matrix.data), base)

    def code_scores(self, codes: np.ndarray, edges: np.ndarray, base: np.ndarray) -> tuple[np.ndarray, bool]:
        """Likewise, where code c in column j stands for the table's column `edges[j] + c`.

        A code that reaches `edges[j + 1]` is skipped, as is NaN. A cell is invalid if it is no code at all.
        """
        _check_width(codes, len(edges) - 1)
        return self._run(loops.score_codes, (codes, edges, self._by_column), codes, codes.size, base)

    def _run(
        self, scorer: Any, arguments: tuple[Any, ...], matrix: Any, cells: int, base: np.ndarray
    ) -> tuple[np.ndarray, bool]:
        base = np.ascontiguousarray(base, complex if self._complex else float).view(np.float64)
        if len(base) != len(self._by_class):
            raise ValueError("Number of priors must match number of classes.")
        out = np.empty((matrix.shape[0], len(base)))
        steps = cells * len(base) + out.size
        score = scorer.for_workload(steps * 2)
        has_invalid = over_rows(
            lambda start, stop: score(*arguments, base, start, stop, out), len(out), steps // 4
        )
        return out.view(complex) if self._complex else out, any(has_invalid)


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
    """Rows by class and code, laid out as for `Table.code_scores`. `edges` must have room for every code."""
    weights = UNWEIGHTED if weights is None else weights
    add = loops.count_codes.for_workload(codes.size)

    def count_run(start: int, stop: int) -> np.ndarray:
        counts = np.zeros((classes, edges[-1]))
        add(codes, labels, weights, start, stop, edges, counts)
        return counts

    return _total(
        over_rows(count_run, len(codes), codes.size, min(8, codes.size // (8 * classes * edges[-1])))
    )


def indices_fit(indptr: np.ndarray, indices: np.ndarray, width: int) -> bool:
    """Whether a compressed matrix's offsets and indices all point inside it."""
    if indptr[0] != 0 or indptr[-1] > len(indices) or (indptr[1:] < indptr[:-1]).any():
        return False
    used = indices[: indptr[-1]].view(f"u{indices.itemsize}")
    limit = min(width, 1 << (8 * indices.itemsize - 1))
    return not len(used) or max(over_rows(lambda a, b: used[a:b].max(), len(used), len(used) // 8)) < limit


def has_repeats(matrix: Any) -> bool:
    """Whether any cell of a CSR matrix is stored in several pieces."""
    scan = loops.has_repeats.for_workload(len(matrix.indices))
    rows, columns = matrix.shape
    return any(
        over_rows(lambda a, b: scan(matrix.indptr, matrix.indices, columns, a, b), rows, len(matrix.indices))
    )


def _finite_product(values: np.ndarray, threshold: float, table: np.ndarray) -> np.ndarray | None:
    """Amounts times `table.T`, or None if a value may be NaN or infinite."""
    out = np.empty((len(values), len(table)))
    step = max(256, (1 << 22) // values.shape[1])
    with np.errstate(invalid="ignore", over="ignore"):
        for start in range(0, len(values), step):
            block = values[start : start + step]
            if threshold == threshold:
                if not np.isfinite(block).all():
                    return None
                block = block > threshold
            np.matmul(block.astype(np.float64, copy=False), table.T, out=out[start : start + step])
    return out if np.isfinite(out).all() else None


def _check_width(matrix: Any, columns: int) -> None:
    if matrix.shape[1] != columns:
        raise ValueError(f"Expected input with {columns} features, got {matrix.shape[1]} instead.")


def _total(parts: list[np.ndarray]) -> np.ndarray:
    for part in parts[1:]:
        parts[0] += part
    return parts[0]
