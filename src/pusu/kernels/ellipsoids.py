"""The steps of `features.covariance` that a batch and a single row share."""

import math

import numpy as np

from pusu.runtime.jit import inlined, kernel

NORMAL_TAILS = 0.0  # in place of degrees of freedom


@kernel
def place_numbers(numbers: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """Each of the `numbers` (rows, columns) as its place in its range. A missing one is guessed.

    ranges: (5, columns), the fields of each column's `Range`.
    """
    lows, highs, means, partners, slopes = ranges[0], ranges[1], ranges[2], ranges[3], ranges[4]
    places = np.empty(numbers.shape)
    for row in range(len(numbers)):
        for at in range(len(lows)):
            places[row, at] = (min(max(numbers[row, at], lows[at]), highs[at]) - lows[at]) / (
                highs[at] - lows[at]
            )
        for at in range(len(lows)):
            if math.isnan(numbers[row, at]):
                partner = int(partners[at])
                lead = 0.0 if math.isnan(numbers[row, partner]) else places[row, partner] - means[partner]
                places[row, at] = min(max(means[at] + slopes[at] * lead, 0.0), 1.0)
    return places


@inlined
def fall(distance: np.ndarray, freedom: float, width: int) -> np.ndarray:
    """How far a log density in `width` dimensions is below its peak, at a squared Mahalanobis distance."""
    return (distance if freedom == NORMAL_TAILS else (freedom + width) * np.log1p(distance / freedom)) / 2
