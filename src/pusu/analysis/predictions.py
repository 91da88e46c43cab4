"""Rows with their verdicts, as tables to write out, and what the model could not read in them."""

from __future__ import annotations

from dataclasses import dataclass, field
from operator import iadd

import pyarrow as pa

from pusu.analysis.drift import drift
from pusu.analysis.reasons import NO_REASON, strongest_reasons
from pusu.analysis.verdicts import Verdicts
from pusu.cells.batch import RawBatch
from pusu.cells.column import ListCells
from pusu.errors import plural
from pusu.evidence.protocol import Coverage
from pusu.model.scorer import UNDECIDED, Scorer
from pusu.runtime import arrow
from pusu.runtime.strings import Strings
from pusu.schema.labels import PREDICTED, probability_columns


@dataclass
class Unknowns:
    """How much of the input the model knew nothing about. These add."""

    rows: int = 0
    uninformed: int = 0
    undecided: int = 0
    coverage: Coverage = field(default_factory=Coverage)

    def __iadd__(self, other: Unknowns) -> Unknowns:
        return Unknowns(*(iadd(getattr(self, name), value) for name, value in vars(other).items()))

    def notes(self, scorer: Scorer) -> list[str]:
        notes = []
        if self.uninformed:
            notes.append(
                f"{self.uninformed:,} of {plural(self.rows, 'row')} had no known evidence, "
                "so the prior alone decided."
            )
        notes += map(str, drift(scorer, self.coverage))
        if self.undecided:
            notes.append(
                f"{self.undecided:,} of {plural(self.rows, 'row')} fell below the confidence asked for, "
                "and are undecided."
            )
        return notes


def predicted(
    scorer: Scorer, raw: RawBatch, min_confidence: float | None, reasons: int
) -> tuple[pa.Table, Unknowns]:
    """The cells as they were read, then the verdict, each class's probability, and so many reasons."""
    batch = scorer.read(raw)
    verdicts = Verdicts.of(scorer, batch)
    classes = (
        verdicts.classes if min_confidence is None else scorer.decide(verdicts.probabilities, min_confidence)
    )
    added = {
        PREDICTED: ListCells(scorer.labels).to_arrow().take(arrow.from_numpy(classes, classes != UNDECIDED))
    }
    added |= zip(
        probability_columns(scorer.labels), map(arrow.from_numpy, verdicts.probabilities.T), strict=True
    )
    if reasons:
        names, places = strongest_reasons(scorer, batch, verdicts, reasons)
        named = arrow.from_strings(Strings.of(names))
        for rank, own in enumerate(places, 1):
            added[f"reason_{rank}"] = named.take(arrow.from_numpy(own, own != NO_REASON))
    original = raw.original or raw.table
    columns = [original[name].to_arrow() for name in original.names]
    table = pa.Table.from_arrays(
        [*columns, *added.values()], [*_apart_from(original.names, set(added)), *added]
    )
    assert verdicts.coverage.informed is not None
    uninformed, undecided = int((~verdicts.coverage.informed).sum()), int((classes == UNDECIDED).sum())
    return table, Unknowns(raw.size, uninformed, undecided, verdicts.coverage)


def _apart_from(names: list[str], added: set[str]) -> list[str]:
    """The input's names. Scoring a file that was scored before must not lose the earlier verdicts."""
    taken, renamed = added | set(names), []
    for name in names:
        if name in added:
            while name in taken:
                name += "_input"
            taken.add(name)
        renamed.append(name)
    return renamed
