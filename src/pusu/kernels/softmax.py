"""Scores to probabilities."""

import math

import numpy as np

from pusu.runtime.jit import vectorised_kernel

_BLOCK_CELLS = 2048
_LOG2_E = 1 / math.log(2)
_LN_2 = math.log(2)
# Below this, exp is zero in float64.
_LEAST = -746.0
_HALVES = np.ldexp(1.0, -np.arange(1080))
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))


@vectorised_kernel
def softmax(scores: np.ndarray, start: int, stop: int, fallback: np.ndarray) -> None:
    """Normalise rows of C-ordered scores in place. A row with no finite best score uses `fallback`'s.

    The C library's exp takes one number at a time, so this uses exp(x) = 2⁻ⁿ exp(x + n ln 2) and a series.
    """
    classes = scores.shape[1]
    step = max(1, _BLOCK_CELLS // classes)
    halvings = np.empty(min(step, stop - start) * classes, np.int32)
    for first in range(start, stop, step):
        block = scores[first : min(first + step, stop)]
        for row in range(len(block)):
            best = -np.inf
            for label in range(classes):
                best = block[row, label] if block[row, label] > best else best
            if not abs(best) < np.inf:
                best = fallback.max()
                for label in range(classes):
                    block[row, label] = fallback[label]
            for label in range(classes):
                block[row, label] -= best
        cells = block.reshape(-1)
        for cell in range(len(cells)):
            score = cells[cell] if cells[cell] > _LEAST else _LEAST
            halvings[cell] = np.int32(0.5 - score * _LOG2_E)
            rest = score + halvings[cell] * _LN_2
            series = 0.0
            for coefficient in _TAYLOR:
                series = series * rest + coefficient
            cells[cell] = series
        for row in range(len(block)):
            total = 0.0
            for label in range(classes):
                block[row, label] *= _HALVES[np.uint32(halvings[row * classes + label])]
                total += block[row, label]
            for label in range(classes):
                block[row, label] /= total
