"""Deduplication, and stratified folds: training's sample as rows that can be held out from one another."""

from __future__ import annotations

import numpy as np

from pusu.evidence.held_out import FOLDS, DedupedSample
from pusu.runtime.arrays import splitmix64
from pusu.schema.batch import Batch
from pusu.schema.columns import Schema
from pusu.schema.fingerprints import fingerprints, hash_cells
from pusu.schema.labels import Targets

# Equal rows are copies, unless independent columns would give a row like them this often by chance.
_EXPECTED_BY_CHANCE = 0.05


def deduplicate(schema: Schema, batch: Batch, targets: Targets) -> DedupedSample:
    """Every row must have a label."""
    prints = fingerprints(schema, batch, targets)
    _, rows, twins, copies = np.unique(prints, return_index=True, return_inverse=True, return_counts=True)
    weights = np.bincount(twins, targets.weights)
    if copies.max() > 1:
        parts = _independent_rows(schema, batch, rows, copies)
        rows, weights = np.repeat(rows, parts), np.repeat(weights / parts, parts)
    shuffled = np.argsort(rows, kind="stable")[np.argsort(splitmix64(np.arange(len(rows))))]
    rows, weights = rows[shuffled], weights[shuffled]
    folds = np.empty(len(rows), np.int64)
    folds[np.argsort(targets.codes[rows], kind="stable")] = np.arange(len(rows)) % FOLDS
    scale = float(np.median(weights))
    return DedupedSample(
        schema, batch.take(rows), targets.take(rows)._replace(weights=weights / scale), scale, folds
    )


def _independent_rows(schema: Schema, batch: Batch, rows: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """For each different row, how many independent rows its copies stand for.

    In a table of a few coarse columns, independent rows coincide. Those stay apart, except as far as the
    whole file is repeated.
    """
    repeats = np.gcd.reduce(copies)
    expected = np.full(len(rows), batch.size / repeats)
    for column in schema.used:
        if column.reads not in ("numbers", "values") or expected.max() <= _EXPECTED_BY_CHANCE:
            return np.ones(len(rows), np.int64)
        _, codes, often = np.unique(hash_cells(batch, column), return_inverse=True, return_counts=True)
        expected *= often[codes[rows]] / batch.size
    return np.where(expected > _EXPECTED_BY_CHANCE, copies // repeats, 1)
