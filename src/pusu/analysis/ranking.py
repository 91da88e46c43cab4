"""How well each class's probability ranks its own rows above the others, in bounded memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pusu.model.scorer import TINY
from pusu.runtime.arrays import splitmix64

# Up to this many different scores are kept exactly. Past it, the nearest are rounded together.
_MOST_SCORES = 2**19


@dataclass
class Ranking:
    keys: np.ndarray  # a class << 32 | the bits of a float32 that rises with the score
    weights: np.ndarray  # of rows of that class (real part), and of other rows (imaginary part)
    rounding: int = 0  # low bits of the keys that have been dropped

    @classmethod
    def of(cls, probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Ranking:
        rows, width = probabilities.shape
        # With very many scores, each row stands in for `step` rows as a negative of every step-th class.
        step = max(1, width // 16) if probabilities.size > _MOST_SCORES // 2 else 1
        own = labels[:, None] == np.arange(width)
        chosen = own | (
            np.arange(width) % step == (splitmix64(np.arange(rows)) % np.uint64(step)).astype(int)[:, None]
        )
        chosen[:, 0] &= width != 2
        row, label = np.nonzero(chosen)
        shares = probabilities[row, label]
        rest = probabilities[row, 0] if width == 2 else 1 - shares
        bits = (
            (np.log(shares + TINY) - np.log(np.maximum(rest, TINY)))
            .astype(np.float32)
            .view(np.int32)
            .astype(np.int64)
        )
        keys = label << 32 | np.where(bits < 0, ~bits, bits + 2**31)
        return cls(keys, np.where(own[row, label], 1, 1j * step) * weights[row])._merged()

    def __iadd__(self, other: Ranking) -> Ranking:
        both = Ranking(
            np.append(self.keys, other.keys),
            np.append(self.weights, other.weights),
            max(self.rounding, other.rounding),
        )
        return both._merged() if len(both.keys) > 2 * _MOST_SCORES else both

    def _merged(self) -> Ranking:
        order = np.argsort(self.keys)
        keys, rounding = self.keys[order], self.rounding
        while len(starts := np.flatnonzero(np.diff(keys >> rounding, prepend=-1))) > _MOST_SCORES:
            rounding += 1
        return Ranking(
            keys[starts] >> rounding << rounding, np.add.reduceat(self.weights[order], starts), rounding
        )

    def curves(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each class with rows on both sides: true and false positives as its threshold falls."""
        merged = self._merged()
        classes, starts = np.unique(merged.keys >> 32, return_index=True)
        for label, weights in zip(classes.tolist(), np.split(merged.weights, starts[1:]), strict=True):
            running = np.append(0, np.cumsum(weights[::-1]))
            if running[-1].real and running[-1].imag:
                yield label, running.real, running.imag
