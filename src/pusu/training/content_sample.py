"""Tuning's sample of a large input. It goes by what the rows hold, so their order and format do not matter.

This is distinct sampling (Gibbons, 2001): different rows are ranked by a hash of their cells, and each one's
copies are counted. A row then appears as often as a random sample would have had it. Missing a very common
row would skew that, so where tallies by hash show some, the input is read again with their ranks divided by
how common they are, as in priority sampling.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pusu.cells.batch import RawBatch
from pusu.io.rows import Rows
from pusu.runtime.arrays import splitmix64
from pusu.schema.batch import Batch
from pusu.schema.columns import Schema
from pusu.schema.fingerprints import fingerprints, repeats_of
from pusu.schema.labels import Targets, read_targets
from pusu.training.runners import Both, Runner
from pusu.training.sampling import NO_CUTOFF, BottomKSample, located, places_of, whole_piece

_BUCKETS = 2**16
# A bucket holds a common row if it has over twice the mean number of rows, and this many more.
_CHANCE_ROWS = 10


class _DistinctSample(BottomKSample):
    def merged_copies(self, ranks: np.ndarray, copies: np.ndarray) -> np.ndarray:
        _, firsts, places = np.unique(ranks, return_index=True, return_inverse=True)
        return np.bincount(firsts[places], copies, len(ranks)).astype(np.int64)


@dataclass
class _Tallies:
    """The input's rows, by class and by the bucket of their hash."""

    classes: Counter[object]
    buckets: np.ndarray

    def __iadd__(self, other: _Tallies) -> _Tallies:
        return _Tallies(self.classes + other.classes, self.buckets + other.buckets)

    def priorities(self) -> np.ndarray:
        """Of each bucket: 1, unless it holds a common row."""
        return np.ceil(self.buckets / (2 * self.buckets.mean() + _CHANCE_ROWS)).clip(1).astype(np.uint64)


def sample_by_content(runner: Runner, rows: Rows, schema: Schema, also: Sequence[str], most: int) -> RawBatch:
    """About `most` labelled rows. They are told apart by the used columns, and by those named in `also`."""
    measure = partial(_measure, schema, also, most, rows.source.slow)
    priorities = np.ones(_BUCKETS, np.uint64)
    both = runner.total(rows, partial(measure, priorities), "Choosing rows")
    piece, tallies = both.first.trim(), both.second
    if piece.copies.sum() < tallies.classes.total() and tallies.priorities().max() > 1:
        priorities = tallies.priorities()
        both = runner.total(rows, partial(measure, priorities), "Choosing rows")
        piece = both.first.trim()

    sample, (hashes, _) = both.first, _hashed(schema, also, piece.batch)
    chances = np.minimum(sample.cutoffs[piece.classes] / NO_CUTOFF * priorities[hashes % _BUCKETS], 1)
    class_rows = np.array([tallies.classes[key] for key in sample.classes])
    shares = np.maximum(most / class_rows.sum(), sample.fewest_per_class / class_rows)
    expected = piece.copies / chances * shares[piece.classes]
    rounded_at_random = (expected + splitmix64(hashes) / NO_CUTOFF).astype(np.int64)
    # Rounding would hide that the whole input is repeated, and copies would pass for independent rows.
    times, order = np.minimum(rounded_at_random, piece.copies // repeats_of(piece.copies)), np.argsort(hashes)
    return located(piece.take(np.repeat(order, times[order])), partial(runner.locate, rows))


def _measure(
    schema: Schema, also: Sequence[str], most: int, slow: bool, priorities: np.ndarray, raw: RawBatch
) -> Both[BottomKSample, _Tallies]:
    hashes, (classes, labels, _) = _hashed(schema, also, raw)
    buckets = (hashes % _BUCKETS).astype(np.int64)
    piece = whole_piece(raw, labels, hashes // priorities[buckets])
    by_class = Counter[object](dict(zip(classes, np.bincount(labels[labels >= 0]).tolist(), strict=True)))
    return Both(
        _DistinctSample(most, slow, raw.size, 0.0, [piece], places_of(classes)),
        _Tallies(by_class, np.bincount(buckets[labels >= 0], minlength=_BUCKETS)),
    )


def _hashed(schema: Schema, also: Sequence[str], raw: RawBatch) -> tuple[np.ndarray, Targets]:
    """Each row's hash, and its label. A row that has none is not parsed."""
    targets, hashes = read_targets(schema, raw), np.zeros(raw.size, np.uint64)
    if len(kept := np.flatnonzero(targets.codes >= 0)):
        batch = Batch(raw if len(kept) == raw.size else raw.take(kept), schema.by_name)
        prints = fingerprints(schema, batch, targets.take(kept), also)
        hashes[kept] = splitmix64(prints + targets.weights[kept].view(np.uint64))
    return hashes, targets
