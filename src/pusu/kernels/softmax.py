"""Scores to probabilities."""

import math

import numpy as np

from pusu.runtime.jit import vectorised_kernel

# The three passes over a block of this many scores find it in the first-level cache.
_BLOCK_CELLS = 2048
_LOG2_E = 1 / math.log(2)
_LN_2 = math.log(2)
# Below this, exp is zero in float64.
_UNDERFLOW = -746.0
# 2⁻ⁿ for every n that a score down to `_UNDERFLOW` needs.
_POWERS_OF_HALF = np.ldexp(1.0, -np.arange(math.ceil(-_UNDERFLOW * _LOG2_E) + 1))
# 1 / k!, highest power first. For |r| ≤ ln 2 / 2, the first term left out, r¹³ / 13!, is below 2e-16.
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))


@vectorised_kernel
def softmax(scores: np.ndarray, start: int, stop: int, fallback: np.ndarray) -> None:
    """Replace rows `start` to `stop` by exp(score - best) / Σ exp(score - best), in place.

    scores: (rows, classes) log probabilities up to a constant for each row, in C order.
    fallback: (classes,) the scores to use for a row whose best score is not finite.

    exp is written out so that it can be vectorised. `math.exp` takes one number at a time, which makes a
    whole `predict_proba` 1.25 to 1.9 times slower with ten classes or more. NumPy's exp matches this one only
    with AVX-512, and not from inside a kernel. The method is the usual range reduction: with
    n = round(-x / ln 2), exp(x) = 2⁻ⁿ exp(r), where r = x + n ln 2 is small enough for a Taylor series.
    """
    classes = scores.shape[1]
    step = max(1, _BLOCK_CELLS // classes)
    halvings = np.empty(min(step, stop - start) * classes, np.int32)
    for first in range(start, stop, step):
        block = scores[first : min(first + step, stop)]
        # Shift each row so that its best score is zero.
        for row in range(len(block)):
            best = -np.inf
            for label in range(classes):
                best = block[row, label] if block[row, label] > best else best
            if not abs(best) < np.inf:
                best = -np.inf
                for label in range(classes):
                    block[row, label] = fallback[label]
                    best = max(best, fallback[label])
            for label in range(classes):
                block[row, label] -= best
        # Find n and exp(r), by Horner's rule. This loop has no look-up, so that it is vectorised.
        cells = block.reshape(-1)
        for cell in range(len(cells)):
            score = cells[cell] if cells[cell] > _UNDERFLOW else _UNDERFLOW
            halvings[cell] = np.int32(0.5 - score * _LOG2_E)
            rest = score + halvings[cell] * _LN_2
            series = 0.0
            for coefficient in _TAYLOR:
                series = series * rest + coefficient
            cells[cell] = series
        # Multiply by 2⁻ⁿ, and normalise.
        for row in range(len(block)):
            total = 0.0
            for label in range(classes):
                block[row, label] *= _POWERS_OF_HALF[np.uint32(halvings[row * classes + label])]
                total += block[row, label]
            for label in range(classes):
                block[row, label] /= total
