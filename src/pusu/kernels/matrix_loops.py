"""The loops behind `statistics.matrices`, which count and score matrices. None checks bounds.

Arguments that several kernels share:

values: (rows, columns) a dense matrix.
indptr, indices, data: a CSR matrix. Row i has the values `data[indptr[i]:indptr[i + 1]]`, in the columns
    that the same slice of `indices` gives.
codes: (rows, columns) categories as whole numbers from 0, in any numeric type. NaN is missing.
edges: (columns + 1,) offsets that give all columns' categories one numbering: code c of column j is
    category `edges[j] + c`.
labels: (rows,) each row's class.
weights: (rows,) each row's weight, or empty if all are 1.
threshold: a cell's amount is 1 if its value exceeds this, or else 0. With NaN, the amount is the value.
start, stop: the rows to work on.

`x == x` says that x is not NaN. Indices are cast to unsigned integers to spare Numba's check for negative
ones, and invalid cells are counted rather than branched on, so that loops can be vectorised.
"""

import numpy as np

from pusu.runtime.jit import inlined, kernel, vectorised_kernel

# `_add_terms` works in fours, and pads the last group with up to this many zeros.
_PADDING = 3
# The labels, weights and amounts of this many rows stay in the cache while each column is counted.
_BLOCK_ROWS = 2048


@inlined
def _amount(value: float, threshold: float) -> float:
    """What a cell counts for. Without a threshold, NaN and infinity count for nothing."""
    if threshold == threshold:
        return 1.0 if value > threshold else 0.0
    return value if abs(value) < np.inf else 0.0


@inlined
def _is_code(value: float) -> bool:
    """Whether a value is a whole number, and not negative."""
    return (value >= 0) & (value < np.inf) & (np.floor(value) == value)


@inlined
def _add_terms(
    table: np.ndarray, places: np.ndarray, amounts: np.ndarray, used: int, totals: np.ndarray
) -> None:
    """Add `amounts[i] * table[places[i]]` to `totals`, for each i below `used`.

    table: (terms, classes) what one unit of each term adds to each class's score.
    places, amounts: at least (used + _PADDING,). The padding is overwritten.
    totals: (classes,), added to.
    """
    for at in range(used, used + _PADDING):
        places[at], amounts[at] = 0, 0.0
    # Four at a time, so that their cache misses overlap and `totals` is stored less often.
    for group in range((used + _PADDING) // 4):
        at = 4 * group
        a, b, c, d = places[at], places[at + 1], places[at + 2], places[at + 3]
        p, q, r, s = amounts[at], amounts[at + 1], amounts[at + 2], amounts[at + 3]
        for label in range(len(totals)):
            totals[label] += (
                p * table[a, label] + q * table[b, label] + r * table[c, label] + s * table[d, label]
            )


@kernel
def count_rows(
    values: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
    threshold: float,
    counts: np.ndarray,
) -> bool:
    """Sum the weighted amounts of a C-ordered matrix into `counts` (classes, columns), which must be zeros.

    Returns whether any cell was negative, NaN or infinite.
    """
    n_invalid = 0
    # Adding values unexamined keeps up with memory. NaN or infinity shows in the sums, and means a recount.
    if threshold != threshold:
        for row in range(start, stop):
            weight = weights[row] if len(weights) else 1.0
            label = np.uint32(labels[row])
            for column in range(values.shape[1]):
                value = np.float64(values[np.uint64(row), column])
                n_invalid += 1 if value < 0 else 0
                counts[label, column] += weight * value
        if np.isfinite(counts).all():
            return n_invalid > 0
        counts[:] = 0.0
    for row in range(start, stop):
        weight = weights[row] if len(weights) else 1.0
        label = np.uint32(labels[row])
        for column in range(values.shape[1]):
            value = np.float64(values[np.uint64(row), column])
            n_invalid += not (value >= 0) & (value < np.inf)
            counts[label, column] += weight * _amount(value, threshold)
    return n_invalid > 0


@kernel
def count_columns(
    values: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
    threshold: float,
    counts: np.ndarray,
) -> bool:
    """`count_rows` for Fortran order: a block of rows at a time, down each column."""
    n_invalid = 0
    amounts = np.empty(min(stop - start, _BLOCK_ROWS))
    for top in range(start, stop, _BLOCK_ROWS):
        rows, first = min(_BLOCK_ROWS, stop - top), np.uint64(top)
        for column in range(values.shape[1]):
            for row in range(rows):
                value = np.float64(values[first + np.uint64(row), column])
                n_invalid += not (value >= 0) & (value < np.inf)
                weight = weights[first + np.uint64(row)] if len(weights) else 1.0
                amounts[row] = weight * _amount(value, threshold)
            for row in range(rows):
                counts[np.uint32(labels[first + np.uint64(row)]), column] += amounts[row]
    return n_invalid > 0


@kernel
def count_sparse(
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
    """Add the weighted amounts of a CSR matrix's stored cells to `counts` (classes, columns).

    Only rows whose class is in `range(first, last)` are counted, so that threads can share `counts`.
    Returns whether any of their cells was negative, NaN or infinite.
    """
    n_invalid = 0
    for row in range(len(labels)):
        if not first <= labels[row] < last:
            continue
        weight = weights[row] if len(weights) else 1.0
        label = np.uint32(labels[row])
        begin, end = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        # Checking apart keeps the scattering loops short, so that more of their cache misses overlap.
        before = n_invalid
        for at in range(begin, end):
            n_invalid += not (data[at] >= 0) & (data[at] < np.inf)
        if n_invalid == before and threshold != threshold:
            for at in range(begin, end):
                counts[label, np.uint64(indices[at])] += weight * np.float64(data[at])
        else:
            for at in range(begin, end):
                counts[label, np.uint64(indices[at])] += weight * _amount(np.float64(data[at]), threshold)
    return n_invalid > 0


@vectorised_kernel
def score_dense(
    values: np.ndarray,
    threshold: float,
    table: np.ndarray,
    base: np.ndarray,
    start: int,
    stop: int,
    out: np.ndarray,
) -> bool:
    """Set `out = base + amounts @ table.T`, and return whether any cell was NaN or infinite.

    table: (classes, columns) what one unit of each column adds to each class's score.
    base: (classes,) the scores of a row with no amounts.
    out: (rows, classes).
    """
    classes, columns = table.shape
    amounts = np.zeros((4, columns))
    n_invalid = 0
    # Four rows against two classes make eight products from six loads.
    for top in range(start, stop, 4):
        rows = min(4, stop - top)
        for row in range(rows):
            for column in range(columns):
                value = np.float64(values[np.uint64(top + row), column])
                n_invalid += not abs(value) < np.inf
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
    return n_invalid > 0


@vectorised_kernel
def score_sparse(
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
    """`score_dense` for a CSR matrix's stored cells. Here `table` is transposed: (columns, classes)."""
    longest = 0
    for row in range(start, stop):
        longest = max(longest, indptr[row + 1] - indptr[row])
    room = longest + _PADDING
    places, amounts, totals = np.empty(room, np.uint64), np.empty(room), np.empty(len(base))
    n_invalid = 0
    for row in range(start, stop):
        first, used = np.uint64(indptr[row]), indptr[row + 1] - indptr[row]
        for at in range(used):
            value = np.float64(data[first + np.uint64(at)])
            n_invalid += not abs(value) < np.inf
            places[at], amounts[at] = indices[first + np.uint64(at)], _amount(value, threshold)
        for label in range(len(base)):
            totals[label] = base[label]
        _add_terms(table, places, amounts, used, totals)
        for label in range(len(base)):
            out[row, label] = totals[label]
    return n_invalid > 0


@vectorised_kernel
def score_codes(
    codes: np.ndarray,
    edges: np.ndarray,
    table: np.ndarray,
    base: np.ndarray,
    start: int,
    stop: int,
    out: np.ndarray,
) -> bool:
    """Set each row of `out` to `base` plus the table's row for each of its categories.

    table: (edges[-1], classes) what each category adds to each class's score.
    base: (classes,) the scores of a row with no known category.
    out: (rows, classes).

    NaN and codes beyond a column's categories add nothing. Returns whether a cell was neither code nor NaN.
    """
    room = codes.shape[1] + _PADDING
    places, amounts, totals = np.empty(room, np.uint64), np.empty(room), np.empty(len(base))
    n_invalid = 0
    for row in range(start, stop):
        for column in range(codes.shape[1]):
            code = codes[np.uint64(row), column]
            n_invalid += (code == code) & (not _is_code(code))
            known = (code >= 0) & (code < edges[column + 1] - edges[column])
            places[column] = edges[column] + (np.int64(code) if known else 0)
            amounts[column] = known
        for label in range(len(base)):
            totals[label] = base[label]
        _add_terms(table, places, amounts, codes.shape[1], totals)
        for label in range(len(base)):
            out[row, label] = totals[label]
    return n_invalid > 0


@kernel
def largest_codes(codes: np.ndarray, weights: np.ndarray, start: int, stop: int, largest: np.ndarray) -> bool:
    """Raise `largest` (columns,) to each column's largest code in rows that have weight.

    Returns whether a cell of those rows was neither a code nor NaN.
    """
    n_invalid = 0
    for row in range(start, stop):
        if len(weights) and weights[row] == 0:
            continue
        for column in range(codes.shape[1]):
            code = codes[np.uint64(row), column]
            n_invalid += (code == code) & (not _is_code(code))
            largest[column] = code if code > largest[column] else largest[column]
    return n_invalid > 0


@kernel
def count_codes(
    codes: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
    edges: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add each row's weight to `counts` (classes, edges[-1]) at each of its categories.

    Every code in a row that has weight must be valid and within `edges`: see `largest_codes`.
    """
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
def has_repeats(indptr: np.ndarray, indices: np.ndarray, columns: int, start: int, stop: int) -> bool:
    """Whether any row of a CSR matrix, `columns` wide, stores a column twice.

    A row whose indices rise cannot. For the others, `last_row` (columns,) holds 1 + the last row in which
    each column was seen; it is allocated only when first needed.
    """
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
