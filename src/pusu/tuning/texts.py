"""A text column's held-out evidence, block by block and band by band."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from pusu.kernels.heldout import held_out_blocks
from pusu.model.counts import read_labels
from pusu.model.features import Text
from pusu.model.params import Weighting
from pusu.model.plan import Plan
from pusu.model.rules import Blocks
from pusu.runtime.arrays import lengths_to_indptr
from pusu.runtime.threads import over_rows
from pusu.schema.batch import Batch
from pusu.statistics.sparse_counts import SparseCounts
from pusu.tuning.choice import Sources
from pusu.tuning.units import fingerprints

_TOTALS = [1.5, 4.5, 16.5, 64.5, 400.5]
# In a long text, most terms are weak and together drown the strong ones, so each sort gets its own weights.
_SKEWS = [0.05, 0.3]


@dataclass
class Copies:
    """How much of the whole input is a copy of each of some rows."""

    prints: np.ndarray  # sorted
    weights: np.ndarray

    def among(self, plan: Plan, batch: Batch) -> Copies:
        classes, labels, weights = read_labels(plan, batch)
        prints = fingerprints(plan, batch, classes, labels)
        places = np.searchsorted(self.prints, prints) % len(self.prints)
        return Copies(
            self.prints, np.bincount(places, weights * (self.prints[places] == prints), len(self.prints))
        )

    def __iadd__(self, other: Copies) -> Copies:
        return Copies(self.prints, self.weights + other.weights)


def text_weighting(feature: Text, classes: int, smoothing: float | None) -> Weighting:
    """A text's bands and smoothing, before any weights."""
    skews = (
        []
        if "trigrams" in feature.block_names
        else [1 + skew if classes == 2 else classes**skew for skew in _SKEWS]
    )
    return Weighting(
        "blocks", [], classes**0.5 if smoothing is None else smoothing * classes, totals=_TOTALS, skews=skews
    )


def source_count(feature: Text, weighting: Weighting) -> int:
    return len(feature.groups) * (2 * (len(weighting.totals) + 1) * (len(weighting.skews) + 1) + 1)


def text_sources(
    feature: Text,
    tally: SparseCounts,
    weighting: Weighting,
    batch: Batch,
    labels: np.ndarray,
    own: np.ndarray,
) -> tuple[Weighting, Sources]:
    """The evidence for each row, once `own`, the weight of it and its copies, is out of the counts."""
    weighting = replace(weighting, unit=float(np.median(own)))
    rule, classes = Blocks(tally, weighting), len(tally.rows)
    sources = int(np.prod(rule.shape))
    evidence = np.empty((source_count(feature, weighting), batch.size, classes), np.float32)
    # In small classes, a row's own length shows in its class's share of the text, which would leak its label.
    lean = rule.lean * (tally.rows.sum() >= 100 * classes * rule.unit)
    tally.arrange()
    assert tally.vocabulary
    tally.vocabulary.table()

    def fill(low: int, high: int) -> None:
        pointers, terms, _, _ = feature.terms(batch.take(np.arange(low, high)), tally.vocabulary)
        occurs = np.zeros(len(tally.groups), bool)
        occurs[terms] = True
        used = np.flatnonzero(occurs)
        groups, entries = tally.groups[used], tally.entries(used)
        totals, squares, scaled, lifts = rule.measure(groups, entries)
        facts = np.zeros((len(used) + 1, 4))
        facts[:, 0] = lengths_to_indptr(np.bincount(entries.terms, minlength=len(used)))
        facts[:-1, 1], facts[:-1, 2], facts[:-1, 3] = groups, totals, squares
        out = np.zeros((high - low, *rule.shape[:2], classes, 2), np.float32)
        known = np.zeros((high - low, len(rule.shares)))
        held_out_blocks.for_workload(20 * len(terms))(
            pointers,
            (np.cumsum(occurs, dtype=np.int32) - 1).take(terms),
            labels[low:high],
            own[low:high] / rule.unit,
            facts,
            entries.classes,
            np.column_stack([scaled, lifts]),
            rule.shares,
            tally.totals / rule.unit + 1e-3,
            rule.bands,
            rule.smoothing,
            out,
            known,
        )
        part = evidence[:, low:high]
        part[:sources] = out.transpose(1, 2, 4, 0, 3).reshape(sources, high - low, classes)
        part[sources:] = known.T[:, :, None] * lean[:, None]
        part -= (part @ np.full(classes, 1 / classes, np.float32))[..., None]
        part *= (np.maximum(known.sum(axis=1), 1) ** -rule.damping).astype(np.float32)[:, None]

    over_rows(fill, batch.size, evidence.size, most=4)
    power = np.einsum("src,src->s", evidence, evidence) / (batch.size * classes)
    return weighting, Sources(evidence, 0.1 + 3.0 * power, np.arange(len(evidence)) >= sources)
