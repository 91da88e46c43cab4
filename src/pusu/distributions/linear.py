"""Scores that are a matrix of counts times a table of log probabilities.

`statistics.matrices` says what a cell's amount and an invalid cell are.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from pusu.distributions.log_scores import LogScores
from pusu.kernels import matrix_loops as loops
from pusu.runtime.jit import Kernel
from pusu.runtime.threads import over_rows
from pusu.statistics.matrices import Matrix

# A table this large overflows a core's own cache. BLAS, which works in tiles, is then the faster, if it gets
# at least a few rows.
_CACHED_CELLS, _FEWEST_BLAS_ROWS = 40_000, 8
_BLAS_BLOCK_CELLS, _BLAS_BLOCK_ROWS = 2**22, 256  # bound the copies that converting a block takes

type Scored = tuple[np.ndarray, bool]


class LinearScorer:
    """`terms` (classes, columns) is what each unit of each column adds to each class's score.

    Its methods give `base` (classes,) plus each row's terms, and say whether any cell was invalid.
    """

    def __init__(self, terms: LogScores) -> None:
        self._finite = _Product(terms.finite)
        self._zeros = None if terms.zeros is None else _Product(terms.zeros)

    def scores(self, matrix: Matrix, base: LogScores, threshold: float = np.nan) -> tuple[LogScores, bool]:
        return self._scores(base, _Product.of_matrix, matrix, threshold)

    def code_scores(self, codes: np.ndarray, edges: np.ndarray, base: LogScores) -> tuple[LogScores, bool]:
        """Code c in column j stands for the table's column `edges[j] + c`.

        A code that reaches `edges[j + 1]` is skipped, as is NaN. A cell is invalid if it is no code at all.
        """
        return self._scores(base, _Product.of_codes, codes, edges)

    def _scores(
        self, base: LogScores, product: Callable[..., Scored], *given: object
    ) -> tuple[LogScores, bool]:
        finite, has_invalid = product(self._finite, base.finite, *given)
        if self._zeros is not None:
            return LogScores(finite, product(self._zeros, base.zero_counts, *given)[0]), has_invalid
        zeros = None if base.zeros is None else np.broadcast_to(base.zeros, finite.shape)
        return LogScores(finite, zeros), has_invalid


class _Product:
    def __init__(self, terms: np.ndarray) -> None:
        self._by_class = np.ascontiguousarray(terms, np.float64)

    @cached_property
    def _by_column(self) -> np.ndarray:
        return np.ascontiguousarray(self._by_class.T)

    def of_matrix(self, base: np.ndarray, matrix: Matrix, threshold: float) -> Scored:
        _check_width(matrix, self._by_class.shape[1])
        if not isinstance(matrix, np.ndarray):
            arguments = (matrix.indptr, matrix.indices, matrix.data, threshold, self._by_column)
            return self._run(loops.score_sparse, arguments, matrix.shape[0], len(matrix.data), base)
        large = self._by_class.size > _CACHED_CELLS and len(matrix) >= _FEWEST_BLAS_ROWS
        if large and (product := _finite_product(matrix, threshold, self._by_class)) is not None:
            product += base
            return product, False
        return self._run(
            loops.score_dense, (matrix, threshold, self._by_class), len(matrix), matrix.size // 2, base
        )

    def of_codes(self, base: np.ndarray, codes: np.ndarray, edges: np.ndarray) -> Scored:
        _check_width(codes, len(edges) - 1)
        return self._run(loops.score_codes, (codes, edges, self._by_column), len(codes), codes.size, base)

    def _run(
        self, kernel: Kernel, arguments: tuple[object, ...], rows: int, cells: int, base: np.ndarray
    ) -> Scored:
        base = np.ascontiguousarray(base, np.float64)
        if len(base) != len(self._by_class):
            raise ValueError("Number of priors must match number of classes.")
        out = np.empty((rows, len(base)))
        steps = cells * len(base) + out.size
        score = kernel.for_workload(steps * 2)
        has_invalid = over_rows(
            lambda start, stop: score(*arguments, base, start, stop, out), rows, steps // 4
        )
        return out, any(has_invalid)


def _finite_product(values: np.ndarray, threshold: float, table: np.ndarray) -> np.ndarray | None:
    """Amounts times `table.T`, or None if a value may be NaN or infinite."""
    out = np.empty((len(values), len(table)))
    step = max(_BLAS_BLOCK_ROWS, _BLAS_BLOCK_CELLS // values.shape[1])
    with np.errstate(invalid="ignore", over="ignore"):
        for start in range(0, len(values), step):
            block = values[start : start + step]
            if threshold == threshold:
                if not np.isfinite(block).all():
                    return None
                block = block > threshold
            np.matmul(block.astype(np.float64, copy=False), table.T, out=out[start : start + step])
    return out if np.isfinite(out).all() else None


def _check_width(matrix: Matrix, columns: int) -> None:
    if matrix.shape[1] != columns:
        raise ValueError(f"Expected input with {columns} features, got {matrix.shape[1]} instead.")
