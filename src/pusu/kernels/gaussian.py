"""Sums and scores for normal distributions. NaN is a missing value, and `x == x` says that x is not one.

`statistics.moments` defines weight, mean, M2 and error. Indices are cast to unsigned integers to spare
Numba's check for negative ones.
"""

import numpy as np

from pusu.runtime.jit import kernel, vectorised_kernel

# Weight, mean, M2 and error, each (classes, columns).
type MomentArrays = tuple[np.ndarray, ...]

# Centring has cancelled too much if it shrinks a sum of squares by this factor, which is two digits.
_MAX_CANCELLATION = 100
# A block of rows holds about this many values (50 kB), so that it stays in the cache for every class.
_BLOCK_CELLS = 6400
# Its rows are a multiple of this, so that vectorised loops leave no remainder.
_ROW_MULTIPLE = 16
# Narrower input is blocked as if this wide, since the block's totals take room in the cache too.
_LEAST_COLUMNS = 32
# One cache line of padding keeps a row's cells from competing for one set of the cache.
_PADDING = 8


@kernel
def add_deviations(
    values: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
    centre: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add the weighted 0th, 1st and 2nd powers of `value - centre` to `sums[power, class, column]`.

    values: (rows, columns), of which rows `start` to `stop` are read.
    labels: (rows,) each row's class.
    weights: (rows,), or empty if all are 1.
    centre: (classes, columns) a value near each mean, so that the sums cancel little. NaN is replaced by the
        first value seen.
    sums: (3, classes, columns), added to.
    """
    zeroth, first, second = sums[0], sums[1], sums[2]
    for row in range(start, stop):
        weight = weights[row] if len(weights) else 1.0
        if weight == 0:
            continue
        label = np.uint32(labels[row])
        for column in range(values.shape[1]):
            value = np.float64(values[np.uint64(row), column])
            origin = centre[label, column]
            origin = origin if origin == origin else value
            centre[label, column] = origin
            deviation = value - origin if value == value else 0.0
            zeroth[label, column] += weight if value == value else 0.0
            first[label, column] += weight * deviation
            second[label, column] += weight * deviation * deviation


@kernel
def centre_sums(centre: np.ndarray, sums: np.ndarray, rounding: float) -> bool:
    """Turn the output of `add_deviations` into moments, in place, by M2 = Σwd² - (Σwd)² / Σw.

    centre: (classes, columns); becomes the mean.
    sums: (3, classes, columns) Σw, Σwd and Σwd² of the deviations d; become weight, M2 and error.
    rounding: the relative error of Σwd².

    Returns whether digits cancelled because a centre was far from its mean.
    """
    cancelled = 0
    zeroth, firsts, seconds = sums[0], sums[1], sums[2]
    for label in range(centre.shape[0]):
        for column in range(centre.shape[1]):
            weight, first, second = zeroth[label, column], firsts[label, column], seconds[label, column]
            shift = first / weight if weight > 0 else 0.0
            m2 = max(second - first * shift, 0.0)
            cancelled += second > _MAX_CANCELLATION * m2
            centre[label, column] = centre[label, column] + shift if weight > 0 else 0.0
            firsts[label, column] = m2
            seconds[label, column] = second * rounding
    return cancelled > 0


@kernel
def merge(ours: MomentArrays, rows: np.ndarray, theirs: MomentArrays, rounding: float) -> None:
    """Merge their row i into our row `rows[i]`, in place, by the pairwise formula.

    rows: (their classes,) positions among our classes.
    rounding: the relative error of one step. The error grows by that share of the new M2, and by what the
        same share of each mean does to the term between the two sets.
    """
    for row in range(len(rows)):
        target = rows[row]
        weights, means, m2s, errors = ours[0][target], ours[1][target], ours[2][target], ours[3][target]
        their_weights, their_means = theirs[0][row], theirs[1][row]
        their_m2s, their_errors = theirs[2][row], theirs[3][row]
        for column in range(len(weights)):
            weight, mean = weights[column], means[column]
            their_weight, their_mean = their_weights[column], their_means[column]
            total = weight + their_weight
            gap = their_mean - mean
            lighter_share = min(weight, their_weight) / total if total > 0 else 0.0
            weighted_gap = abs(gap) * lighter_share * max(weight, their_weight)  # |gap| w_a w_b / w
            m2 = m2s[column] + their_m2s[column] + weighted_gap * abs(gap)
            weights[column] = total
            # Moving from the heavier side keeps a light, distant value from rounding the mean away.
            shift = gap * lighter_share
            means[column] = their_mean - shift if their_weight > weight else mean + shift
            m2s[column] = m2
            new_error = rounding * (m2 + weighted_gap * (abs(mean) + abs(their_mean)))
            errors[column] += their_errors[column] + new_error


@vectorised_kernel
def add_log_densities(
    values: np.ndarray, start: int, stop: int, table: np.ndarray, peaks: np.ndarray, out: np.ndarray
) -> bool:
    """Add `peak - ((value - mean) * scale)²` over the columns, and say whether any value was infinite.

    values: (rows, columns), of which rows `start` to `stop` are read. NaN adds nothing.
    table: (3, classes, columns) mean; scale, 1 / √(2 variance); and peak, the log density at the mean.
        A column's weight is already folded into its scale and peak.
    peaks: (classes,) the sum of each class's peaks.
    out: (rows, classes) scores, added to.
    """
    mean, scale, peak = table[0], table[1], table[2]
    classes, columns = mean.shape
    # A block of rows is transposed, so that the innermost loop is long however few the columns are.
    multiples = max(1, _BLOCK_CELLS // _ROW_MULTIPLE // max(columns, _LEAST_COLUMNS))
    step = max(1, min(stop - start, _ROW_MULTIPLE * multiples))
    cells, totals = np.empty((columns, step + _PADDING)), np.empty((classes, step + _PADDING))
    infinite = False
    for top in range(start, stop, step):
        rows = min(step, stop - top)
        n_invalid = 0
        for row in range(rows):
            for column in range(columns):
                cells[column, row] = values[np.uint64(top + row), column]
        for column in range(columns):
            for row in range(rows):
                n_invalid += not abs(cells[column, row]) < np.inf
        for label in range(classes):
            # With every value finite, the peaks are added at once and the columns go four at a time.
            # Otherwise every column takes the last loop, which leaves out a missing value's whole term.
            for row in range(rows):
                totals[label, row] = 0.0 if n_invalid else peaks[label]
            fours = 0 if n_invalid else columns // 4
            for four in range(fours):
                a, b, c, d = 4 * four, 4 * four + 1, 4 * four + 2, 4 * four + 3
                means = mean[label, a], mean[label, b], mean[label, c], mean[label, d]
                scales = scale[label, a], scale[label, b], scale[label, c], scale[label, d]
                for row in range(rows):
                    p, q = (cells[a, row] - means[0]) * scales[0], (cells[b, row] - means[1]) * scales[1]
                    r, s = (cells[c, row] - means[2]) * scales[2], (cells[d, row] - means[3]) * scales[3]
                    totals[label, row] -= p * p + q * q + r * r + s * s
            for column in range(4 * fours, columns):
                centre, factor = mean[label, column], scale[label, column]
                height = peak[label, column] if n_invalid else 0.0
                for row in range(rows):
                    distance = (cells[column, row] - centre) * factor
                    term = height - distance * distance
                    totals[label, row] += term if term == term else 0.0
        for row in range(rows):
            for label in range(classes):
                out[np.uint64(top + row), label] += totals[label, row]
        if n_invalid:
            for column in range(columns):
                for row in range(rows):
                    infinite |= abs(cells[column, row]) == np.inf
    return infinite
