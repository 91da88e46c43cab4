"""Which rows a model has learned: the fingerprint of each, with its copies and weight. Records add."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pusu import limits
from pusu.evidence.protocol import Feature
from pusu.runtime.arrays import narrowed, splitmix64
from pusu.schema.batch import Batch
from pusu.schema.labels import Targets
from pusu.schema.stable_hashes import key_codes
from pusu.statistics.base import Tensors, require

# A full record takes a strange row for one of its own once in five million, and its gaps fit in 32 bits.
_BITS = 40
# Weights agree if they do to this share, as they do after a trip through float32.
_WEIGHT_TOLERANCE = 1e-6
# Rounding may leave this share of a weight that was all taken out.
_ROUNDING = 1e-12
_MOST_UNSORTED_PARTS = 256


def row_prints(features: Sequence[Feature], batch: Batch, targets: Targets) -> np.ndarray:
    """int64 (rows,), from each row's label and what the features read of it. Some row must have a label."""
    prints = splitmix64(key_codes(list(targets.classes))).take(targets.codes)
    for feature in features:
        prints += feature.hash_rows(batch)
        prints = splitmix64(prints)
    prints >>= np.uint64(64 - _BITS)
    return prints.view(np.int64)


class Entries(NamedTuple):
    """Each array is (different rows,)."""

    prints: np.ndarray  # rising
    copies: np.ndarray  # above zero
    weights: np.ndarray  # of all the copies

    @classmethod
    def of(cls, prints: np.ndarray, weights: np.ndarray) -> Entries:
        if (weights == 1).all():  # sorting is several times as quick as finding the order
            different, copies = np.unique(prints, return_counts=True)
            return cls(different, copies, copies.astype(np.float64))
        different, places, copies = np.unique(prints, return_inverse=True, return_counts=True)
        return cls(different, copies, np.bincount(places, weights))

    def find(self, prints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The place that each print has or would have, and whether it is there."""
        places = np.searchsorted(self.prints, prints)
        return places, np.append(self.prints, -1)[places] == prints

    def held(self, prints: np.ndarray) -> Entries:
        """The entries of these prints, with zeros for those that are not here."""
        places, found = self.find(prints)
        return Entries(
            prints, *(own.take(places, mode="clip") * found for own in (self.copies, self.weights))
        )

    def plus(self, other: Entries) -> Entries:
        places, found = self.find(other.prints)
        copies, weights = self.copies.copy(), self.weights.copy()
        copies[places[found]] += other.copies[found]
        weights[places[found]] += other.weights[found]
        pairs = zip((self.prints, copies, weights), other, strict=True)
        return Entries(*(np.insert(ours, places[~found], theirs[~found]) for ours, theirs in pairs))

    def cannot_spare(self, taken: Entries) -> np.ndarray:
        """Where `taken`, entry by entry, is more than these, or is all the copies and not all the weight."""
        copies, weights = self.copies - taken.copies, self.weights - taken.weights
        unequal = np.abs(weights) > _WEIGHT_TOLERANCE * self.weights
        return (copies < 0) | np.where(copies > 0, weights <= _ROUNDING * self.weights, unequal)


class Record:
    """Its content never changes, so models and threads may share it. Rows are sorted when first needed."""

    def __init__(
        self, entries: Entries | None = None, unsorted: tuple[tuple[np.ndarray, np.ndarray], ...] = ()
    ) -> None:
        self._state = entries, unsorted  # the latter as prints and weights; one attribute, for threads' sake

    @classmethod
    def of(cls, prints: np.ndarray, weights: np.ndarray) -> Record:
        return cls(None, ((prints, weights),))

    @property
    def entries(self) -> Entries:
        entries, unsorted = self._state
        if entries is None or unsorted:
            more = Entries.of(*map(np.concatenate, zip(*unsorted, strict=True)))
            entries = more if entries is None else entries.plus(more)
            self._state = entries, ()
        return entries

    def __add__(self, other: Record) -> Record:
        (ours, our_rest), (theirs, their_rest) = self._state, other._state
        total = Record(ours.plus(theirs) if ours and theirs else ours or theirs, our_rest + their_rest)
        return Record(total.entries) if len(our_rest + their_rest) > _MOST_UNSORTED_PARTS else total

    def includes(self, other: Record) -> bool:
        return not self.entries.held(other.entries.prints).cannot_spare(other.entries).any()

    def __sub__(self, other: Record) -> Record:
        """This must include the other."""
        prints, copies, weights = other.entries
        rest = self.entries.plus(Entries(prints, -copies, -weights))
        return Record(Entries(*(own[rest.copies > 0] for own in rest)))

    def to_tensors(self) -> Tensors:
        prints, copies, weights = self.entries
        tensors = {"gaps": narrowed(np.diff(prints, prepend=0)), "copies": narrowed(copies)}
        return tensors if np.array_equal(weights, copies) else tensors | {"weights": narrowed(weights)}

    @classmethod
    def from_tensors(cls, tensors: Tensors, rows: int) -> Record:
        """`rows` is how many the model has. Raises ValueError or LookupError if they do not fit."""
        gaps, copies = tensors["gaps"], tensors["copies"]
        weights = tensors.get("weights", copies).astype(np.float64)
        require(gaps.dtype.kind in "iu" and copies.dtype.kind in "iu")
        require(gaps.ndim == 1 and gaps.shape == copies.shape == weights.shape)
        require(0 < len(gaps) <= rows and gaps[0] >= 0 and gaps[1:].all() and gaps.min() >= 0)
        require(gaps.sum(dtype=np.float64) < 2**_BITS)
        require(copies.min() > 0 and weights.min() > 0 and copies.sum(dtype=np.float64) == rows)
        return cls(Entries(np.cumsum(gaps, dtype=np.int64), copies.astype(np.int64), weights))


@dataclass
class Recorder:
    """For one pass over the data. It stops hashing once the rows that it has met are past the limit.

    The sum of the pass then has no record in any case, so the order of the batches changes only the cost.
    """

    features: Sequence[Feature]
    # By each batch's first row, so that a batch that a cluster measures twice is counted once.
    _sizes: dict[int, int] = field(default_factory=dict)
    _full: bool = False

    def admits(self, start: int, rows: int) -> bool:
        if not self._full:
            self._sizes[start] = rows
            self._full |= sum(self._sizes.copy().values()) > limits.RECORDED_ROWS
        return not self._full

    def record(self, batch: Batch, targets: Targets) -> Record:
        return Record.of(row_prints(self.features, batch, targets), targets.weights)
