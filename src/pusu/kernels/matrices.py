"""Count and score matrices of counts, dense or CSR, and matrices of category codes.

A cell's amount is its value or, given a threshold other than NaN, whether it exceeds that. NaN's amount is 0.
So that checking costs no pass of its own, kernels say whether they met an odd cell, and the caller judges.
"""

from functools import cached_property
from typing import Any

import numpy as np

from pusu.kernels.compiled import inlined, kernel, vectorised_kernel
from pusu.kernels.threads import over_rows, thread_count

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
        dense = (_count_rows if matrix.flags.c_contiguous else _count_columns).sized(matrix.size)

        def count_run(start: int, stop: int) -> tuple[np.ndarray, bool]:
            counts = np.zeros((classes, columns))
            with np.errstate(invalid="ignore"):
                return counts, dense(matrix, labels, weights, start, stop, threshold, counts)

        runs = over_rows(count_run, rows, matrix.size // 2, most_runs(rows, classes))
        return _total([counts for counts, _ in runs]), any(odd for _, odd in runs)
    # A wide table is too big to keep one for each run, so the threads share out the classes instead.
    counts = np.zeros((classes, columns))
    sparse, arrays = (
        _count_sparse.sized(len(matrix.data) + rows),
        (matrix.indptr, matrix.indices, matrix.data),
    )
    odd = over_rows(
        lambda first, last: sparse(*arrays, labels, weights, first, last, threshold, counts),
        classes,
        len(matrix.data),
        most=thread_count(),
    )
    return counts, any(odd)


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
                _score_dense, (matrix, threshold, self._by_class), matrix, matrix.size // 2, base
            )
        arguments = (matrix.indptr, matrix.indices, matrix.data, threshold, self._by_column)
        return self._run(_score_sparse, arguments, matrix, len(matrix.data), base)

    def code_scores(self, codes: np.ndarray, edges: np.ndarray, base: np.ndarray) -> tuple[np.ndarray, bool]:
        """Likewise, where code c in column j stands for the table's column `edges[j] + c`.

        A code that reaches `edges[j + 1]` is skipped, as is NaN. Odd cells are those that are no code at all.
        """
        _check_width(codes, len(edges) - 1)
        return self._run(_score_codes, (codes, edges, self._by_column), codes, codes.size, base)

    def _run(
        self, scorer: Any, arguments: tuple[Any, ...], matrix: Any, cells: int, base: np.ndarray
    ) -> tuple[np.ndarray, bool]:
        base = np.ascontiguousarray(base, complex if self._complex else float).view(np.float64)
        if len(base) != len(self._by_class):
            raise ValueError("Number of priors must match number of classes.")
        out = np.empty((matrix.shape[0], len(base)))
        steps = cells * len(base) + out.size
        score = scorer.sized(steps * 2)
        odd = over_rows(lambda start, stop: score(*arguments, base, start, stop, out), len(out), steps // 4)
        return out.view(complex) if self._complex else out, any(odd)


def largest_codes(codes: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, bool]:
    """Each column's largest code in rows that have weight, and whether any is neither a code nor NaN."""
    weights = UNWEIGHTED if weights is None else weights
    scan = _largest_codes.sized(codes.size)

    def scan_run(start: int, stop: int) -> tuple[np.ndarray, bool]:
        largest = np.zeros(codes.shape[1], codes.dtype)
        return largest, scan(codes, weights, start, stop, largest)

    runs = over_rows(scan_run, len(codes), codes.size // 2)
    return np.max([largest for largest, _ in runs], axis=0), any(odd for _, odd in runs)


def count_codes(
    codes: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, classes: int, edges: np.ndarray
) -> np.ndarray:
    """Rows by class and code, laid out as for `Table.code_scores`. `edges` must have room for every code."""
    weights = UNWEIGHTED if weights is None else weights
    add = _count_codes.sized(codes.size)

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
    scan = _has_repeats.sized(len(matrix.indices))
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


@inlined
def _amount(value: float, threshold: float) -> float:
    if threshold == threshold:
        return 1.0 if value > threshold else 0.0
    return value if abs(value) < np.inf else 0.0


@inlined
def _is_code(value: Any) -> bool:
    return (value >= 0) & (value < np.inf) & (np.floor(value) == value)


@inlined
def _add_terms(
    table: np.ndarray, places: np.ndarray, amounts: np.ndarray, used: int, totals: np.ndarray
) -> None:
    """Add `amounts` of the table's rows at `places`. Both need room for three more than `used`."""
    for at in range(used, used + 3):
        places[at], amounts[at] = 0, 0.0
    # Four at a time, so that their cache misses overlap and `totals` is stored less often.
    for group in range((used + 3) // 4):
        at = 4 * group
        a, b, c, d = places[at], places[at + 1], places[at + 2], places[at + 3]
        p, q, r, s = amounts[at], amounts[at + 1], amounts[at + 2], amounts[at + 3]
        for label in range(len(totals)):
            totals[label] += (
                p * table[a, label] + q * table[b, label] + r * table[c, label] + s * table[d, label]
            )


@kernel
def _count_rows(
    values: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
    threshold: float,
    counts: np.ndarray,
) -> bool:
    odd = 0
    # Adding values unexamined keeps up with memory. NaN or infinity shows in the sums, and means a recount.
    if threshold != threshold:
        for row in range(start, stop):
            weight = weights[row] if len(weights) else 1.0
            label = np.uint32(labels[row])
            for column in range(values.shape[1]):
                value = np.float64(values[np.uint64(row), column])
                odd += 1 if value < 0 else 0
                counts[label, column] += weight * value
        if np.isfinite(counts).all():
            return odd > 0
        counts[:] = 0.0
    for row in range(start, stop):
        weight = weights[row] if len(weights) else 1.0
        label = np.uint32(labels[row])
        for column in range(values.shape[1]):
            value = np.float64(values[np.uint64(row), column])
            odd += not (value >= 0) & (value < np.inf)
            counts[label, column] += weight * _amount(value, threshold)
    return odd > 0


@kernel
def _count_columns(
    values: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
    threshold: float,
    counts: np.ndarray,
) -> bool:
    """`_count_rows` for Fortran order."""
    odd = 0
    amounts = np.empty(min(stop - start, 2048))
    for top in range(start, stop, 2048):
        rows, first = min(2048, stop - top), np.uint64(top)
        for column in range(values.shape[1]):
            for row in range(rows):
                value = np.float64(values[first + np.uint64(row), column])
                odd += not (value >= 0) & (value < np.inf)
                weight = weights[first + np.uint64(row)] if len(weights) else 1.0
                amounts[row] = weight * _amount(value, threshold)
            for row in range(rows):
                counts[np.uint32(labels[first + np.uint64(row)]), column] += amounts[row]
    return odd > 0


@kernel
def _count_sparse(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    first: int,
    last: int,
    threshold: float,
    counts: np.ndarray,
) -> bool:
    odd = 0
    for row in range(len(labels)):
        if not first <= labels[row] < last:
            continue
        weight = weights[row] if len(weights) else 1.0
        label = np.uint32(labels[row])
        begin, end = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        # Checking apart keeps the scattering loops short, so that more of their cache misses overlap.
        before = odd
        for at in range(begin, end):
            odd += not (data[at] >= 0) & (data[at] < np.inf)
        if odd == before and threshold != threshold:
            for at in range(begin, end):
                counts[label, np.uint64(indices[at])] += weight * np.float64(data[at])
        else:
            for at in range(begin, end):
                counts[label, np.uint64(indices[at])] += weight * _amount(np.float64(data[at]), threshold)
    return odd > 0


@vectorised_kernel
def _score_dense(
    values: np.ndarray,
    threshold: float,
    table: np.ndarray,
    base: np.ndarray,
    start: int,
    stop: int,
    out: np.ndarray,
) -> bool:
    classes, columns = table.shape
    amounts = np.zeros((4, columns))
    odd = 0
    # Four rows against two classes make eight products from six loads.
    for top in range(start, stop, 4):
        rows = min(4, stop - top)
        for row in range(rows):
            for column in range(columns):
                value = np.float64(values[np.uint64(top + row), column])
                odd += not abs(value) < np.inf
                amounts[row, column] = _amount(value, threshold)
        for pair in range((classes + 1) // 2):
            left, right = 2 * pair, min(2 * pair + 1, classes - 1)
            a = b = c = d = p = q = r = s = 0.0
            for column in range(columns):
                one, other = table[np.uint64(left), column], table[np.uint64(right), column]
                a, p = a + amounts[0, column] * one, p + amounts[0, column] * other
                b, q = b + amounts[1, column] * one, q + amounts[1, column] * other
                c, r = c + amounts[2, column] * one, r + amounts[2, column] * other
                d, s = d + amounts[3, column] * one, s + amounts[3, column] * other
            for row in range(rows):
                out[top + row, left] = base[left] + (a, b, c, d)[row]
                out[top + row, right] = base[right] + (p, q, r, s)[row]
    return odd > 0


@vectorised_kernel
def _score_sparse(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    threshold: float,
    table: np.ndarray,
    base: np.ndarray,
    start: int,
    stop: int,
    out: np.ndarray,
) -> bool:
    longest = 0
    for row in range(start, stop):
        longest = max(longest, indptr[row + 1] - indptr[row])
    places, amounts, totals = np.empty(longest + 3, np.uint64), np.empty(longest + 3), np.empty(len(base))
    odd = 0
    for row in range(start, stop):
        first, used = np.uint64(indptr[row]), indptr[row + 1] - indptr[row]
        for at in range(used):
            value = np.float64(data[first + np.uint64(at)])
            odd += not abs(value) < np.inf
            places[at], amounts[at] = indices[first + np.uint64(at)], _amount(value, threshold)
        for label in range(len(base)):
            totals[label] = base[label]
        _add_terms(table, places, amounts, used, totals)
        for label in range(len(base)):
            out[row, label] = totals[label]
    return odd > 0


@vectorised_kernel
def _score_codes(
    codes: np.ndarray,
    edges: np.ndarray,
    table: np.ndarray,
    base: np.ndarray,
    start: int,
    stop: int,
    out: np.ndarray,
) -> bool:
    room = codes.shape[1] + 3
    places, amounts, totals = np.empty(room, np.uint64), np.empty(room), np.empty(len(base))
    odd = 0
    for row in range(start, stop):
        for column in range(codes.shape[1]):
            code = codes[np.uint64(row), column]
            odd += (code == code) & (not _is_code(code))
            known = (code >= 0) & (code < edges[column + 1] - edges[column])
            places[column] = edges[column] + (np.int64(code) if known else 0)
            amounts[column] = known
        for label in range(len(base)):
            totals[label] = base[label]
        _add_terms(table, places, amounts, codes.shape[1], totals)
        for label in range(len(base)):
            out[row, label] = totals[label]
    return odd > 0


@kernel
def _largest_codes(
    codes: np.ndarray, weights: np.ndarray, start: int, stop: int, largest: np.ndarray
) -> bool:
    odd = 0
    for row in range(start, stop):
        if len(weights) and weights[row] == 0:
            continue
        for column in range(codes.shape[1]):
            code = codes[np.uint64(row), column]
            odd += (code == code) & (not _is_code(code))
            largest[column] = code if code > largest[column] else largest[column]
    return odd > 0


@kernel
def _count_codes(
    codes: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
    edges: np.ndarray,
    counts: np.ndarray,
) -> None:
    for row in range(start, stop):
        weight = weights[row] if len(weights) else 1.0
        if weight == 0:
            continue
        label = np.uint32(labels[row])
        for column in range(codes.shape[1]):
            code = codes[np.uint64(row), column]
            if code == code:
                counts[label, np.uint64(edges[column] + np.int64(code))] += weight


@kernel
def _has_repeats(indptr: np.ndarray, indices: np.ndarray, columns: int, start: int, stop: int) -> bool:
    last_row = np.zeros(0, np.int64)
    for row in range(start, stop):
        cells = indices[indptr[row] : indptr[row + 1]]
        descents = 0
        for at in range(len(cells) - 1):
            descents += cells[at + 1] <= cells[at]
        if descents == 0:
            continue
        if len(last_row) == 0:
            last_row = np.zeros(columns, np.int64)
        for column in cells:
            if last_row[np.uint64(column)] == row + 1:
                return True
            last_row[np.uint64(column)] = row + 1
    return False
