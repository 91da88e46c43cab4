"""Raw counts, keyed by label and value. Training, learning and merging are all their sum."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pusu import limits
from pusu.cells.batch import RawBatch
from pusu.errors import PusuError
from pusu.evidence.protocol import Feature
from pusu.model.record import Record, Recorder
from pusu.schema.batch import Batch
from pusu.schema.columns import Schema
from pusu.schema.labels import Classes, Targets, in_class_order, read_targets
from pusu.statistics.base import Statistics

PRUNED = (
    f"The rarest terms were pruned, as asked or to stay under {limits.TERMS:,} in a column. "
    "This model cannot unlearn."
)
NOTHING_LEARNED = "The model has learned nothing yet. Teach it some labelled rows with `learn`."
# Cutting to well under the limit keeps pruning rare.
_SHARE_KEPT = 2 / 3
# When a class's rows are all taken out, rounding may leave this share of its weight.
_ROUNDING = 1e-9


@dataclass
class Counts:
    classes: Classes
    rows: np.ndarray  # in each class
    weights: np.ndarray
    statistics: list[Statistics]  # of each feature; none while there is no class
    pruned: bool = False  # some counts were deleted, so rows can no longer be taken out
    unlabelled: int = 0  # rows that were skipped in making these counts
    record: Record | None = None  # of every row, or None: past the limit, or if any part of the sum had none

    @classmethod
    def empty(cls) -> Counts:
        return cls({}, np.zeros(0, np.int64), np.zeros(0), [])

    @classmethod
    def of(cls, schema: Schema, features: Sequence[Feature], recorder: Recorder, raw: RawBatch) -> Counts:
        return cls.of_labelled(features, *labelled_rows_of(schema, raw), recorder, raw.start)

    @classmethod
    def of_labelled(
        cls,
        features: Sequence[Feature],
        batch: Batch,
        targets: Targets,
        unlabelled: int,
        recorder: Recorder,
        start: int,
    ) -> Counts:
        """`start` is the number of the batch's first row in the whole input."""
        recorded = bool(targets.classes) and recorder.admits(start, batch.size)
        batch.hashes = {} if recorded else None
        statistics = [feature.count(batch, targets) for feature in features] if targets.classes else []
        rows = np.bincount(targets.codes, minlength=len(targets.classes))
        record = recorder.record(batch, targets) if recorded else None
        return cls(targets.classes, rows, targets.class_weights(), statistics, False, unlabelled, record)

    def positions(self, keys: Iterable[str]) -> np.ndarray:
        """Each key's place among these classes, or -1."""
        places = {key: place for place, key in enumerate(self.classes)}
        return np.array([places.get(key, -1) for key in keys], np.int32)

    def relabel(self, classes: Classes) -> None:
        """Take these as the classes. They include the present ones, perhaps under other labels."""
        before, self.classes = self.classes, in_class_order(classes)
        if list(before) != list(self.classes):
            positions, size = self.positions(before), len(self.classes)
            self.rows = np.bincount(positions, self.rows, size).astype(np.int64)
            self.weights = np.bincount(positions, self.weights, size).astype(np.float64)
            self.statistics = [own.reindex_classes(positions, size) for own in self.statistics]

    def __iadd__(self, other: Counts) -> Counts:
        unlabelled = self.unlabelled + other.unlabelled
        if not (self.classes and other.classes):
            return replace(self if self.classes else other.copy(), unlabelled=unlabelled)
        self.relabel(other.classes | self.classes)
        positions = self.positions(other.classes)
        self.rows[positions] += other.rows
        self.weights[positions] += other.weights
        self.pruned, self.unlabelled = self.pruned or other.pruned, unlabelled
        fits = self.rows.sum() <= limits.RECORDED_ROWS
        self.record = self.record + other.record if fits and self.record and other.record else None
        for place, theirs in enumerate(other.statistics):
            self.statistics[place] = self.statistics[place].absorb(theirs, positions)
            if self.statistics[place].vocabulary_size > limits.TERMS:
                self._prune(place, 1, int(limits.TERMS * _SHARE_KEPT))
        return self

    def __sub__(self, other: Counts) -> Counts:
        if self.pruned:
            raise PusuError(
                "This model was pruned, so it no longer knows all that a row added. "
                "Train again without the rows."
            )
        if not other.classes:
            return self
        positions = self.positions(other.classes)
        for label, position, rows in zip(other.classes.values(), positions, other.rows, strict=True):
            if position < 0 or rows > self.rows[position]:
                raise PusuError(
                    f"The model has not learned all of these rows: it has too few of the class {label!r}."
                )
        if self.record and other.record and not self.record.includes(other.record):
            raise PusuError("The model has not learned all of these rows.")
        size = len(self.classes)
        rows = self.rows - np.bincount(positions, other.rows, size).astype(np.int64)
        weights = self.weights - np.bincount(positions, other.weights, size)
        kept, rounding = rows > 0, _ROUNDING * self.weights
        if np.where(kept, weights <= rounding, np.abs(weights) > rounding).any():
            raise PusuError(
                "The rows' weights are not those that the model learned, or they dwarf all the others."
            )
        classes = {
            key: label for (key, label), stays in zip(self.classes.items(), kept, strict=True) if stays
        }
        pairs = zip(self.statistics, other.statistics, strict=True)
        return Counts(
            classes,
            rows[kept],
            weights[kept],
            [ours.without(theirs, positions, kept) for ours, theirs in pairs],
            record=self.record - other.record if self.record and other.record else None,
        )

    def copy(self) -> Counts:
        statistics = [own.copy() for own in self.statistics]
        return replace(self, rows=self.rows.copy(), weights=self.weights.copy(), statistics=statistics)

    def prune(self, min_count: float | None, max_words: int | None) -> None:
        if min_count or max_words:
            for place in range(len(self.statistics)):
                self._prune(place, min_count or 0, max_words)

    def _prune(self, place: int, least: float, most: int | None) -> None:
        before = self.statistics[place]
        self.statistics[place] = before.pruned(least, most)
        self.pruned |= self.statistics[place] is not before


def labelled_rows_of(schema: Schema, raw: RawBatch) -> tuple[Batch, Targets, int]:
    """The rows that have a label and some weight, and how many lacked a label. No other row is parsed."""
    targets = read_targets(schema, raw)
    if targets.codes.min() >= 0:
        return Batch(raw, schema.by_name), targets, 0
    kept = np.flatnonzero(targets.codes >= 0)
    return Batch(raw.take(kept), schema.by_name), targets.take(kept), targets.unlabelled
