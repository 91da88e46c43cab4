"""Raw counts, keyed by label and value. Training, learning and merging are all their sum."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pusu import limits
from pusu.cells import columns
from pusu.errors import PusuError
from pusu.kernels.counts import count_terms
from pusu.model.features import Bag, Feature, Terms, Text, numbers_of
from pusu.model.plan import Label, Plan
from pusu.schema.batch import Batch
from pusu.statistics import matrices
from pusu.statistics.moments import Moments
from pusu.statistics.sparse_counts import CooCounts, SparseCounts
from pusu.statistics.vocabulary import Vocabulary

TOO_MANY_CLASSES = (
    f"The labels have over {limits.CLASSES:,} different values, which is the limit. Is this the right target?"
)
PRUNED = (
    f"The rarest terms were pruned, as asked or to stay under {limits.TERMS:,} in a column. "
    "This model cannot unlearn."
)


def in_class_order(labels: dict[str, Label]) -> dict[str, Label]:
    if len(labels) > limits.CLASSES:
        raise PusuError(TOO_MANY_CLASSES)
    return dict(sorted(labels.items(), key=lambda item: (isinstance(item[1], str), item[1])))


def read_labels(plan: Plan, batch: Batch) -> tuple[dict[str, Label], np.ndarray, np.ndarray]:
    """The classes by key, each row's place among them (-1 if it has none or weighs 0), and its weight."""
    values, codes = columns.distinct(batch.labels)
    weights = batch.row_weights()
    weighed = np.bincount(codes, weights, len(values)) > 0
    keys = [
        plan.labels.key(value) if counts else ""
        for value, counts in zip(values, weighed.tolist(), strict=True)
    ]
    classes = in_class_order(
        {key: plan.label(value) for key, value in zip(keys[::-1], values[::-1], strict=True) if key}
    )
    places = {key: place for place, key in enumerate(classes)}
    labels = np.array([places.get(key, -1) for key in keys], np.int32).take(codes)
    if batch.weights is not None:
        labels[weights == 0] = -1
    return classes, labels, weights


def count_feature(
    feature: Feature,
    terms: Terms,
    known: Vocabulary | np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    classes: int,
) -> SparseCounts:
    size = known.size
    order = np.argsort(labels.astype(np.int16), kind="stable")
    most = min(len(terms.terms), size * classes)
    count = count_terms.for_workload(3 * len(terms.terms))
    entries = count(terms.pointers, terms.terms, terms.values, order, labels, weights, size, most)
    rows = np.bincount(labels, weights if terms.present is None else weights * terms.present, classes)
    return SparseCounts.of(known, len(feature.groups), rows, CooCounts(*entries))


def _tally(
    feature: Feature, batch: Batch, labels: np.ndarray, weights: np.ndarray, classes: int
) -> SparseCounts:
    vocabulary = Vocabulary()
    known = vocabulary if feature.fixed is None else feature.fixed
    if isinstance(feature, Bag) and feature.suits_dense(batch, classes):
        counts = matrices.count(feature.matrix(batch), labels, weights, classes)[0]
        return SparseCounts.of(known, 1, np.bincount(labels, weights, classes), CooCounts.of_dense(counts.T))
    terms = (
        feature.terms(batch, vocabulary, grow=True) if classes else Terms.of_table(np.zeros((0, 0), np.int32))
    )
    return count_feature(feature, terms, known, labels, weights, classes)


@dataclass
class Counts:
    classes: dict[str, Label]  # by key, in the order of their labels
    rows: np.ndarray  # in each class
    weights: np.ndarray
    moments: Moments
    tallies: dict[str, SparseCounts]
    pruned: bool = False  # some counts were deleted, so rows can no longer be taken out
    unlabelled: int = 0  # rows that were skipped in making these counts

    @classmethod
    def of(cls, plan: Plan, features: Sequence[Feature], batch: Batch) -> Counts:
        classes, labels, weights = read_labels(plan, batch)
        unlabelled = 0
        if labels.min() < 0:
            unlabelled = int(((labels < 0) & (weights > 0)).sum())
            kept = np.flatnonzero(labels >= 0)
            batch, labels, weights = batch.take(kept), labels[kept], weights[kept]
        moments = Moments.empty(len(classes), len(numeric := plan.of_kind("gaussian")))
        if numeric and classes:
            moments = Moments.count(numbers_of(batch, numeric), labels, weights, len(classes))
        tallies = {
            feature.name: _tally(feature, batch, labels, weights, len(classes)) for feature in features
        }
        rows, total = (np.bincount(labels, amounts, len(classes)) for amounts in (None, weights))
        return cls(classes, rows, total.astype(np.float64), moments, tallies, False, unlabelled)

    def positions(self, keys: Sequence[str] | dict[str, Label]) -> np.ndarray:
        """Each key's place among these classes, or -1."""
        places = {key: place for place, key in enumerate(self.classes)}
        return np.array([places.get(key, -1) for key in keys], np.int32)

    def relabel(self, labels: dict[str, Label]) -> None:
        """Take these as the classes. They include the present ones, perhaps under other labels."""
        before, self.classes = self.classes, in_class_order(labels)
        if list(before) != list(self.classes):
            positions, size = self.positions(before), len(self.classes)
            self.rows = np.bincount(positions, self.rows, size).astype(np.int64)
            self.weights = np.bincount(positions, self.weights, size).astype(np.float64)
            self.moments = self.moments.reindex_classes(positions, size)
            for tally in self.tallies.values():
                tally.place(positions, size)

    def __iadd__(self, other: Counts) -> Counts:
        self.relabel(other.classes | self.classes)
        positions = self.positions(other.classes)
        self.moments += other.moments.reindex_classes(positions, len(self.classes))
        self.rows[positions] += other.rows
        self.weights[positions] += other.weights
        for name, tally in self.tallies.items():
            tally.add(other.tallies[name], positions)
            # Cutting to well under the budget keeps pruning rare.
            if name.startswith("text") and len(tally.groups) > limits.TERMS:
                self._keep(name, 1, limits.TERMS * 2 // 3)
        self.pruned |= other.pruned
        self.unlabelled += other.unlabelled
        return self

    def __sub__(self, other: Counts) -> Counts:
        if self.pruned:
            raise PusuError(
                "This model was pruned, so it no longer knows all that a row added. "
                "Train again without the rows."
            )
        positions = self.positions(other.classes)
        for label, position, rows in zip(other.classes.values(), positions, other.rows, strict=True):
            if position < 0 or rows > self.rows[position]:
                raise PusuError(
                    f"The model has not learned all of these rows: it has too few of the class {label!r}."
                )
        size = len(self.classes)
        rows = self.rows - np.bincount(positions, other.rows, size).astype(np.int64)
        weights = self.weights - np.bincount(positions, other.weights, size)
        kept = rows > 0
        if (np.where(kept, weights <= 1e-9 * self.weights, np.abs(weights) > 1e-9 * self.weights)).any():
            raise PusuError(
                "The rows' weights are not those that the model learned, or they dwarf all the others."
            )
        moments = self.moments - other.moments.reindex_classes(positions, size)
        return Counts(
            {key: label for (key, label), stays in zip(self.classes.items(), kept, strict=True) if stays},
            rows[kept],
            weights[kept],
            moments.reindex_classes(np.where(kept, np.cumsum(kept) - 1, -1), int(kept.sum())),
            {
                name: tally.without(other.tallies[name], positions, kept)
                for name, tally in self.tallies.items()
            },
        )

    def copy(self) -> Counts:
        tallies = {name: tally.select(np.arange(len(tally.groups))) for name, tally in self.tallies.items()}
        return replace(self, rows=self.rows.copy(), weights=self.weights.copy(), tallies=tallies)

    def prune(self, features: Sequence[Feature], min_count: float | None, max_words: int | None) -> None:
        for feature in features:
            if isinstance(feature, Text) and (min_count or max_words):
                self._keep(feature.name, min_count or 0, max_words)

    def _keep(self, name: str, least: float, most: int | None) -> None:
        tally = self.tallies[name]
        totals = tally.term_totals()
        kept = np.flatnonzero(totals >= least)
        if most is not None and len(kept) > most:
            kept = np.sort(kept[np.argsort(-totals[kept], kind="stable")[:most]])
        if len(kept) < len(totals):
            self.tallies[name], self.pruned = tally.select(kept), True
