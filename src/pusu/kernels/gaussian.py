"""Sums and scores for normal distributions. NaN is a missing value."""

import numpy as np

from pusu.kernels.compiled import kernel, vectorised_kernel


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


@vectorised_kernel
def add_log_densities(
    values: np.ndarray, start: int, stop: int, table: np.ndarray, peaks: np.ndarray, out: np.ndarray
) -> bool:
    """Add `peak - ((value - mean) * scale)²` over the columns, and say whether any value was infinite.

    `table` stacks mean, scale and peak, each (classes, columns). `peaks` sums each class's peaks.
    """
    mean, scale, peak = table[0], table[1], table[2]
    classes, columns = mean.shape
    cells = np.empty(columns)
    infinite = False
    for row in range(start, stop):
        odd = 0
        for column in range(columns):
            cells[column] = values[np.uint64(row), column]
            odd += not abs(cells[column]) < np.inf
        if odd == 0:
            for label in range(classes):
                total = 0.0
                for column in range(columns):
                    distance = (cells[column] - mean[label, column]) * scale[label, column]
                    total += distance * distance
                out[np.uint64(row), label] += peaks[label] - total
            continue
        for column in range(columns):
            infinite |= abs(cells[column]) == np.inf
        for label in range(classes):
            total = 0.0
            for column in range(columns):
                distance = (cells[column] - mean[label, column]) * scale[label, column]
                term = peak[label, column] - distance * distance
                total += term if term == term else 0.0
            out[np.uint64(row), label] += total
    return infinite
