"""A batch's labels as classes and codes."""

from typing import NamedTuple

import numpy as np

from pusu import limits
from pusu.cells.batch import RawBatch
from pusu.errors import PusuError
from pusu.schema.columns import Label, Schema

# Each class's label, by the key that it is counted under, in the order of the labels.
type Classes = dict[str, Label]

TOO_MANY_CLASSES = (
    f"The labels have over {limits.CLASSES:,} different values, which is the limit. Is this the right target?"
)
PREDICTED = "predicted"  # the name of the column of verdicts


class Targets(NamedTuple):
    classes: Classes
    codes: np.ndarray  # (rows,) int32: a place among the classes, or -1 for no label or no weight
    weights: np.ndarray  # (rows,)

    @property
    def unlabelled(self) -> int:
        """The rows that have weight but no label."""
        return int(np.count_nonzero((self.codes < 0) & (self.weights > 0)))

    def take(self, rows: np.ndarray) -> Targets:
        return Targets(self.classes, self.codes[rows], self.weights[rows])

    def class_weights(self) -> np.ndarray:
        """Each class's total weight. No code may be -1."""
        return np.bincount(self.codes, self.weights, len(self.classes)).astype(np.float64)


def probability_columns(labels: list[Label]) -> list[str]:
    return [f"p_{label}" for label in labels]


def in_class_order(classes: Classes) -> Classes:
    if len(classes) > limits.CLASSES:
        raise PusuError(TOO_MANY_CLASSES)
    return dict(sorted(classes.items(), key=lambda item: (isinstance(item[1], str), item[1])))


def read_targets(schema: Schema, raw: RawBatch) -> Targets:
    assert raw.labels is not None
    values, codes = raw.labels.distinct()
    weights = np.ones(raw.size) if raw.weights is None else raw.weights
    has_weight = (np.bincount(codes, weights, len(values)) > 0).tolist()
    keys = [schema.labels.key(value) if kept else "" for value, kept in zip(values, has_weight, strict=True)]
    found: Classes = {}
    for key, value in zip(keys, values, strict=True):
        if key and key not in found:
            found[key] = schema.label(value)
    classes = in_class_order(found)
    places = {key: place for place, key in enumerate(classes)}
    labels = np.array([places.get(key, -1) for key in keys], np.int32).take(codes)
    if raw.weights is not None:
        labels[weights == 0] = -1
    return Targets(classes, labels, weights)
