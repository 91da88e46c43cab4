"""A bounded, seeded sample spread over the whole input, with rows of every class. Samples add."""

from collections.abc import Callable, Iterable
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
NO_CUTOFF = np.iinfo(np.uint64).max


class Piece(NamedTuple):
    """Some rows. Each array is (rows,)."""

    batch: RawBatch
    numbers: np.ndarray  # in the whole input
    classes: np.ndarray  # -1 for a row that does not count
    ranks: np.ndarray  # uint64
    copies: np.ndarray  # how many rows of the input each stands for

    def take(self, rows: np.ndarray) -> Piece:
        return Piece(self.batch.take(rows), *(own[rows] for own in self[1:]))


@dataclass
class BottomKSample:
    """The k rows of least rank, and the least few of each class. A rank is a hash of the row's number.

    The least of a union are among the least of its parts, so the sample is the same however the input is
    split.
    """

    most: int
    trim_eagerly: bool  # to let go of other rows early, which is wasted work if they stay in memory anyway
    seen: int
    nbytes: float  # of all that was seen
    pieces: list[Piece]
    classes: dict[object, int]
    # For each class, the highest rank that can still get in.
    _cutoffs: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))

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
        nbytes = batch.table.nbytes
        most = affordable_rows(most, len(batch.table.names), nbytes / batch.size)
        return cls(most, trim_eagerly, batch.size, nbytes, [whole_piece(batch, classes)], places_of(names))

    def __iadd__(self, other: BottomKSample) -> BottomKSample:
        self.most = min(self.most, other.most)
        self.seen, self.nbytes = self.seen + other.seen, self.nbytes + other.nbytes
        places = np.array([*(self.classes.setdefault(name, len(self.classes)) for name in other.classes), -1])
        if len(self.classes) > _SPELLINGS_PER_CLASS * limits.CLASSES:
            raise PusuError(TOO_MANY_CLASSES)
        for piece in other.pieces:
            piece = piece._replace(classes=places[piece.classes])
            if self.trim_eagerly and not (kept := piece.ranks <= self.cutoffs[piece.classes]).all():
                piece = _joined([piece], kept)
            self.pieces.append(piece)
        if self.trim_eagerly and sum(piece.batch.size for piece in self.pieces) > _SLACK * self.most:
            self.trim()
        return self

    @property
    def cutoffs(self) -> np.ndarray:
        """Of each class, and then of the rows that do not count."""
        unseen = np.full(1 + len(self.classes) - len(self._cutoffs), NO_CUTOFF, np.uint64)
        return np.append(self._cutoffs, unseen)

    @property
    def fewest_per_class(self) -> int:
        return max(2, self.most // (_RARE_CLASS_DIVISOR * len(self.classes)))

    def trim(self) -> Piece:
        """Keep only the chosen rows, as one piece."""
        classes = np.concatenate([piece.classes for piece in self.pieces])
        ranks = np.concatenate([piece.ranks for piece in self.pieces])
        copies = self.merged_copies(ranks, np.concatenate([piece.copies for piece in self.pieces]))
        kept = (classes >= 0) & (copies > 0)
        if kept.sum() > self.most:
            self._cutoffs = np.minimum(self.cutoffs[:-1], self._needed_cutoffs(ranks[kept], classes[kept]))
            kept &= ranks <= self._cutoffs[classes]
        self.pieces = [_joined(self.pieces, kept)._replace(copies=copies[kept])]
        return self.pieces[0]

    def merged_copies(self, ranks: np.ndarray, copies: np.ndarray) -> np.ndarray:
        """What each row stands for, once one has taken the place of all of its rank. Here none are equal."""
        return copies

    def _needed_cutoffs(self, ranks: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """The k-th least rank; but for a class that would then have too few rows, as high as it needs."""
        overall, fewest = np.partition(ranks, self.most - 1)[self.most - 1], self.fewest_per_class
        thin = np.bincount(classes[ranks <= overall], minlength=len(self.classes)) < fewest
        cutoffs = np.where(thin, np.uint64(NO_CUTOFF), overall)
        rare = np.flatnonzero(thin[classes])
        rare = rare[np.lexsort((ranks[rare], classes[rare]))]
        place_in_class = np.arange(len(rare)) - np.searchsorted(classes[rare], classes[rare])
        last = rare[place_in_class == fewest - 1]
        cutoffs[classes[last]] = ranks[last]
        return cutoffs

    def __getstate__(self) -> dict[str, object]:
        """Only the chosen rows travel between workers."""
        self.trim()
        return vars(self)


def whole_piece(batch: RawBatch, classes: np.ndarray, ranks: np.ndarray | None = None) -> Piece:
    numbers = np.arange(batch.start, batch.start + batch.size)
    ranks = splitmix64(numbers) if ranks is None else ranks
    return Piece(batch, numbers, classes, ranks, np.ones(batch.size, np.int64))


def places_of(names: Iterable[object]) -> dict[object, int]:
    return {name: place for place, name in enumerate(names)}


def located(piece: Piece, locate: Callable[[int], str]) -> RawBatch:
    """Its rows. `locate` finds a row of the input by its number."""
    numbers = piece.numbers
    return replace(piece.batch, locate=lambda row: locate(int(numbers[row])))


def _joined(pieces: list[Piece], kept: np.ndarray) -> Piece:
    """The `kept` rows of all, holding on to nothing else of the input."""
    if not kept.all():
        by_piece = np.split(kept, np.cumsum([piece.batch.size for piece in pieces])[:-1])
        pieces = [piece.take(np.flatnonzero(own)) for piece, own in zip(pieces, by_piece, strict=True)]
    batches, *arrays = zip(*pieces, strict=True)
    return Piece(RawBatch.concatenate(batches), *map(np.concatenate, arrays))


def affordable_rows(asked: int, n_columns: int, row_bytes: float) -> int:
    most = min(asked, max(asked // _LARGEST_CUT, asked * _CELLS_PER_ROW // max(1, n_columns)))
    # Halving keeps the size from depending on the exact bytes of a file.
    while most > _FEWEST_ROWS and most * row_bytes > asked * _BYTES_PER_ROW:
        most //= 2
    return most
