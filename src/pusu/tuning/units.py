"""The sample as independent rows. A row that could see its own copy would flatter every choice."""

from __future__ import annotations

import zlib
from dataclasses import dataclass

import numpy as np

from pusu.kernels.lookup import hash_spans
from pusu.model.counts import read_labels
from pusu.model.features import Text, keys_of, numbers_of
from pusu.model.plan import Column, Label, Plan
from pusu.runtime.arrays import splitmix64
from pusu.schema.batch import Batch

FOLDS = 5


def _hash_numbers(numbers: np.ndarray) -> np.ndarray:
    return splitmix64(np.where(np.isnan(numbers), np.inf, numbers + 0.0).view(np.uint64))


def _hash_keys(keys: list[str]) -> np.ndarray:
    return splitmix64(np.array([zlib.crc32(key.encode(errors="replace")) for key in keys]))


def hash_cells(batch: Batch, column: Column) -> np.ndarray:
    """Equal where the cells mean the same. It holds from one batch to another."""
    if column.reads == "numbers":
        return _hash_numbers(batch.numbers(column.name, column.decimal, column.unit))
    if column.reads == "values":
        keys, codes = keys_of(batch, column)
        return _hash_keys(keys).take(codes)
    if column.reads == "matrix":
        matrix = batch[column.name]
        return splitmix64((matrix @ (splitmix64(np.arange(matrix.shape[1])) / 2**64)).view(np.uint64))
    strings, lists, _ = Text(column, "").read(batch)
    hashes = splitmix64(
        hash_spans.for_workload(int(strings.offsets[-1]) // 4)(strings.padded(), strings.offsets)
    )
    if lists is None:
        return hashes
    places = np.arange(len(hashes)) - np.repeat(lists[:-1], np.diff(lists))
    running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashes * splitmix64(places))])
    return splitmix64(running[lists[1:]] - running[lists[:-1]])


def fingerprints(plan: Plan, batch: Batch, classes: dict[str, Label], labels: np.ndarray) -> np.ndarray:
    """A hash of each row's label and of all its cells that are counted."""
    prints = _hash_keys([*classes, ""])[labels]
    if numeric := [column for column in plan.used if column.reads == "numbers"]:
        hashes = _hash_numbers(numbers_of(batch, numeric))
        prints += hashes @ (splitmix64(np.arange(len(numeric))) | np.uint64(1))
    for column in plan.used:
        if column.reads != "numbers":
            prints = prints * np.uint64(0x100000001B3) + hash_cells(batch, column)
    return prints


@dataclass
class Units:
    """Rows in a seeded random order. Copies of a row are one unit, with their weights summed."""

    batch: Batch
    classes: dict[str, Label]
    labels: np.ndarray
    weights: np.ndarray  # in multiples of `unit`
    unit: float  # a typical row's weight, with its copies
    folds: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def class_weights(self) -> np.ndarray:
        return np.bincount(self.labels, self.weights, len(self.classes))


def units_of(plan: Plan, sample: Batch) -> Units:
    classes, labels, weights = read_labels(plan, sample)
    prints = fingerprints(plan, sample, classes, labels)
    labelled = np.flatnonzero(labels >= 0)
    _, firsts, twins, copies = np.unique(
        prints[labelled], return_index=True, return_inverse=True, return_counts=True
    )
    rows, weights = labelled[firsts], np.bincount(twins, weights[labelled])
    if copies.max() > 1:
        # In a table of a few coarse columns, independent rows coincide. Those stay apart, except as far as
        # the whole file is repeated.
        expected = np.full(len(rows), len(labelled) / np.gcd.reduce(copies))
        for column in plan.used:
            if column.reads in ("numbers", "values") and expected.max() > 0.05:
                _, codes, often = np.unique(
                    hash_cells(sample, column)[labelled], return_inverse=True, return_counts=True
                )
                expected *= often[codes[firsts]] / len(labelled)
            else:
                expected[:] = 0
        parts = np.where(expected > 0.05, copies // np.gcd.reduce(copies), 1)
        rows, weights = np.repeat(rows, parts), np.repeat(weights / parts, parts)
    by_place = np.argsort(rows, kind="stable")
    order = by_place[np.argsort(splitmix64(np.arange(len(rows))))]
    rows, weights = rows[order], weights[order]
    folds = np.empty(len(rows), np.int64)
    folds[np.argsort(labels[rows], kind="stable")] = np.arange(len(rows)) % FOLDS
    unit = float(np.median(weights))
    return Units(sample.take(rows), classes, labels[rows], weights / unit, unit, folds)
