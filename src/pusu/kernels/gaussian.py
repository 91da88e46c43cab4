"""Sums and scores for normal distributions. NaN is a missing value."""

import numpy as np

from pusu.runtime.jit import kernel, vectorised_kernel

Arrays = tuple[np.ndarray, ...]

_BLOCK_CELLS = 6400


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

    A centre of NaN becomes the first value seen. Empty `weights` are all 1.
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
    """Turn the sums of `add_deviations` into weight, spread and error, and `centre` into the mean.

    Says whether digits cancelled because a centre was far from its mean.
    """
    cancelled = 0
    zeroth, firsts, seconds = sums[0], sums[1], sums[2]
    for label in range(centre.shape[0]):
        for column in range(centre.shape[1]):
            weight, first, second = zeroth[label, column], firsts[label, column], seconds[label, column]
            shift = first / weight if weight > 0 else 0.0
            spread = max(second - first * shift, 0.0)
            cancelled += second > 100 * spread
            centre[label, column] = centre[label, column] + shift if weight > 0 else 0.0
            firsts[label, column] = spread
            seconds[label, column] = second * rounding
    return cancelled > 0


@kernel
def merge(ours: Arrays, rows: np.ndarray, theirs: Arrays, rounding: float) -> None:
    """Add their row i of weight, mean, spread and error to our row `rows[i]`."""
    for row in range(len(rows)):
        weights, means, spreads, errors = (
            ours[0][rows[row]],
            ours[1][rows[row]],
            ours[2][rows[row]],
            ours[3][rows[row]],
        )
        added, centres, deviations, doubts = theirs[0][row], theirs[1][row], theirs[2][row], theirs[3][row]
        for column in range(len(weights)):
            weight, mean, other, centre = weights[column], means[column], added[column], centres[column]
            gap = centre - mean
            lesser = min(weight, other) / (weight + other) if weight + other > 0 else 0.0
            pull = abs(gap) * lesser * max(weight, other)
            spread = spreads[column] + deviations[column] + pull * abs(gap)
            weights[column] = weight + other
            # Moving from the heavier side keeps a light, distant value from rounding the mean away.
            means[column] = centre - gap * lesser if other > weight else mean + gap * lesser
            spreads[column] = spread
            errors[column] += doubts[column] + rounding * (spread + pull * (abs(mean) + abs(centre)))


@vectorised_kernel
def add_log_densities(
    values: np.ndarray, start: int, stop: int, table: np.ndarray, peaks: np.ndarray, out: np.ndarray
) -> bool:
    """Add `peak - ((value - mean) * scale)²` over the columns, and say whether any value was infinite.

    `table` stacks mean, scale and peak, each (classes, columns). `peaks` sums each class's peaks.
    """
    mean, scale, peak = table[0], table[1], table[2]
    classes, columns = mean.shape
    # A block of rows is transposed, so that the innermost loop is long however few the columns are.
    step = max(1, min(stop - start, 16 * max(1, _BLOCK_CELLS // 16 // max(columns, 32))))
    # The padding keeps a row's cells from competing for one set of the cache.
    cells, totals = np.empty((columns, step + 8)), np.empty((classes, step + 8))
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
