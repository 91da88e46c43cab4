"""A bounded, seeded sample spread over the whole input, with rows of every class. Samples add."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pusu import limits
from pusu.cells import columns, holders
from pusu.cells.values import canonical_str
from pusu.errors import PusuError
from pusu.model.counts import TOO_MANY_CLASSES
from pusu.runtime.arrays import splitmix64
from pusu.schema.batch import Batch

_CELLS_PER_ROW = 80  # a wider table gets fewer rows
_BYTES_PER_ROW = 1200  # and so do longer rows


@dataclass
class Sample:
    """The rows of least hash overall, and those of least hash in each class."""

    most: int
    thrifty: bool  # whether to let go of other rows early, which is wasted work if they stay in memory anyway
    seen: int = 0
    _pieces: list[tuple[Batch, np.ndarray, np.ndarray]] = field(default_factory=list)  # rows, hashes, classes
    _classes: dict[str, int] = field(default_factory=dict)
    _bars: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))  # a class's highest useful hash

    @classmethod
    def of(cls, batch: Batch, most: int, thrifty: bool) -> Sample:
        width = len(batch.cells) if isinstance(batch.cells, dict) else batch.cells.shape[1]
        row_bytes, budget = holders.size_of(batch.cells) / batch.size, most * _BYTES_PER_ROW
        most = min(most, max(most // 50, most * _CELLS_PER_ROW // max(1, width)))
        # Halving keeps the size from depending on the exact bytes of a file.
        while most > 100 and most * row_bytes > budget:
            most //= 2
        values, codes = columns.distinct(batch.labels)
        names, places = columns.distinct([canonical_str(value) for value in values])
        classes = places.take(codes)
        if batch.weights is not None:  # so that weightless rows cannot crowd out a class's others
            classes = np.where(batch.row_weights() > 0, classes, -1)
        piece = (batch, np.arange(batch.start, batch.start + batch.size), classes)
        return cls(most, thrifty, batch.size, [piece], {name: place for place, name in enumerate(names)})

    def __iadd__(self, other: Sample) -> Sample:
        self.most, self.seen = min(self.most, other.most), self.seen + other.seen
        places = np.array(
            [*(self._classes.setdefault(name, len(self._classes)) for name in other._classes), -1]
        )
        if len(self._classes) > 10 * limits.CLASSES:
            raise PusuError(TOO_MANY_CLASSES)
        bars = np.append(self._bars, np.full(len(self._classes) - len(self._bars), 2**64 - 1, np.uint64))
        for batch, numbers, classes in other._pieces:
            classes = places[classes]
            kept = (
                np.flatnonzero(splitmix64(numbers) <= bars[classes])
                if self.thrifty
                else np.arange(batch.size)
            )
            self._pieces.append(
                (
                    batch if len(kept) == batch.size else Batch.concatenate([batch.take(kept)]),
                    numbers[kept],
                    classes[kept],
                )
            )
        if self.thrifty and sum(batch.size for batch, _, _ in self._pieces) > 1.5 * self.most:
            self.trim()
        return self

    def trim(self) -> Sample:
        batches, numbers, classes = zip(*self._pieces, strict=True)
        number, label = np.concatenate(numbers), np.concatenate(classes)
        kept = label >= 0
        if kept.sum() > self.most:
            hashes = splitmix64(number)
            bar = np.partition(hashes[kept], self.most - 1)[self.most - 1]
            self._bars = np.full(len(self._classes), bar)
            least = max(2, self.most // (8 * len(self._classes)))
            thin = np.bincount(label[kept & (hashes <= bar)], minlength=len(self._classes)) < least
            rare = np.flatnonzero(kept & thin[label])
            rare = rare[np.lexsort((hashes[rare], label[rare]))]
            last = rare[np.arange(len(rare)) - np.searchsorted(label[rare], label[rare]) == least - 1]
            self._bars[thin] = 2**64 - 1
            self._bars[label[last]] = hashes[last]
            kept &= hashes <= self._bars[label]
        if not kept.all():
            parts = np.split(kept, np.cumsum([len(part) for part in numbers])[:-1])
            batches = tuple(
                batch.take(np.flatnonzero(part)) for batch, part in zip(batches, parts, strict=True)
            )
        self._pieces = [(Batch.concatenate(batches), number[kept], label[kept])]
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Only the chosen rows travel between workers."""
        return vars(self.trim())

    def rows(self, locate: Callable[[int], str]) -> Batch:
        """In the order of the input. `locate` finds a row of the input by its number."""
        batch, numbers, _ = self.trim()._pieces[0]
        return replace(batch, locate=lambda row: locate(int(numbers[row])))
