"""A bounded, seeded sample spread over the whole input, with rows of every class. Samples add."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from pusu import limits
from pusu.cells.batch import RawBatch
from pusu.cells.column import numbered
from pusu.cells.values import canonical_str
from pusu.errors import PusuError
from pusu.runtime.arrays import splitmix64
from pusu.schema.labels import TOO_MANY_CLASSES

# A table with more columns than this gets fewer rows, but never under a fiftieth; and so do longer rows.
_CELLS_PER_ROW, _LARGEST_CUT = 80, 50
_BYTES_PER_ROW, _FEWEST_ROWS = 1200, 100
_RARE_CLASS_DIVISOR = 8  # every class gets at least an equal share of the rows over this, and at least two
_SLACK = 1.5  # the sample is trimmed when it has grown by this factor
_SPELLINGS_PER_CLASS = 10
_NO_CUTOFF = np.iinfo(np.uint64).max


class _Piece(NamedTuple):
    batch: RawBatch
    numbers: np.ndarray  # of its rows, in the whole input
    classes: np.ndarray  # -1 for a row with no weight


@dataclass
class BottomKSample:
    """The k rows whose numbers have the least hashes, and the least few of each class.

    The least of a union are among the least of its parts, so the sample is the same however the input is
    split.
    """

    most: int
    trim_eagerly: bool  # to let go of other rows early, which is wasted work if they stay in memory anyway
    seen: int = 0
    _pieces: list[_Piece] = field(default_factory=list)
    _classes: dict[object, int] = field(default_factory=dict)
    # For each class, the highest hash that can still get in.
    _hash_cutoffs: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))

    @classmethod
    def of(cls, batch: RawBatch, most: int, trim_eagerly: bool) -> BottomKSample:
        assert batch.labels is not None
        values, codes = batch.labels.distinct()
        names, places = numbered(
            [value if isinstance(value, str) else canonical_str(value) for value in values]
        )
        classes = places.take(codes)
        if batch.weights is not None:  # so that weightless rows cannot crowd out a class's others
            classes = np.where(batch.weights > 0, classes, -1)
        piece = _Piece(batch, np.arange(batch.start, batch.start + batch.size), classes)
        by_name = {name: place for place, name in enumerate(names)}
        return cls(_affordable_rows(batch, most), trim_eagerly, batch.size, [piece], by_name)

    def __iadd__(self, other: BottomKSample) -> BottomKSample:
        self.most, self.seen = min(self.most, other.most), self.seen + other.seen
        places = np.array(
            [*(self._classes.setdefault(name, len(self._classes)) for name in other._classes), -1]
        )
        if len(self._classes) > _SPELLINGS_PER_CLASS * limits.CLASSES:
            raise PusuError(TOO_MANY_CLASSES)
        unseen = np.full(len(self._classes) - len(self._hash_cutoffs), _NO_CUTOFF, np.uint64)
        cutoffs = np.append(self._hash_cutoffs, unseen)
        for batch, numbers, classes in other._pieces:
            piece = _Piece(batch, numbers, places[classes])
            if self.trim_eagerly and not (kept := splitmix64(numbers) <= cutoffs[piece.classes]).all():
                rows = np.flatnonzero(kept)
                piece = _Piece(RawBatch.concatenate([batch.take(rows)]), numbers[rows], piece.classes[rows])
            self._pieces.append(piece)
        if self.trim_eagerly and sum(piece.batch.size for piece in self._pieces) > _SLACK * self.most:
            self.trim()
        return self

    def trim(self) -> BottomKSample:
        """Keep only the chosen rows, as one piece."""
        batches = [piece.batch for piece in self._pieces]
        numbers = np.concatenate([piece.numbers for piece in self._pieces])
        classes = np.concatenate([piece.classes for piece in self._pieces])
        kept = classes >= 0
        if kept.sum() > self.most:
            hashes = splitmix64(numbers)
            self._hash_cutoffs = self._cutoffs(hashes[kept], classes[kept])
            kept &= hashes <= self._hash_cutoffs[classes]
        if not kept.all():
            by_piece = np.split(kept, np.cumsum([batch.size for batch in batches])[:-1])
            batches = [batch.take(np.flatnonzero(own)) for batch, own in zip(batches, by_piece, strict=True)]
        self._pieces = [_Piece(RawBatch.concatenate(batches), numbers[kept], classes[kept])]
        return self

    def _cutoffs(self, hashes: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """The k-th least hash; but for a class that would then have too few rows, as high as it needs."""
        n_classes = len(self._classes)
        overall = np.partition(hashes, self.most - 1)[self.most - 1]
        fewest = max(2, self.most // (_RARE_CLASS_DIVISOR * n_classes))
        thin = np.bincount(classes[hashes <= overall], minlength=n_classes) < fewest
        cutoffs = np.where(thin, np.uint64(_NO_CUTOFF), overall)
        rare = np.flatnonzero(thin[classes])
        rare = rare[np.lexsort((hashes[rare], classes[rare]))]
        rank_in_class = np.arange(len(rare)) - np.searchsorted(classes[rare], classes[rare])
        last = rare[rank_in_class == fewest - 1]
        cutoffs[classes[last]] = hashes[last]
        return cutoffs

    def __getstate__(self) -> dict[str, object]:
        """Only the chosen rows travel between workers."""
        return vars(self.trim())

    def rows(self, locate: Callable[[int], str]) -> RawBatch:
        """In the order of the input. `locate` finds a row of the input by its number."""
        batch, numbers, _ = self.trim()._pieces[0]
        return replace(batch, locate=lambda row: locate(int(numbers[row])))


def _affordable_rows(batch: RawBatch, asked: int) -> int:
    most = min(asked, max(asked // _LARGEST_CUT, asked * _CELLS_PER_ROW // max(1, len(batch.table.names))))
    # Halving keeps the size from depending on the exact bytes of a file.
    row_bytes = batch.table.nbytes / batch.size
    while most > _FEWEST_ROWS and most * row_bytes > asked * _BYTES_PER_ROW:
        most //= 2
    return most
