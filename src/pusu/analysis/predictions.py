"""Rows with their verdicts, as tables to write out, and what the model could not read in them."""

from dataclasses import dataclass, field
from operator import iadd

import numpy as np
import pyarrow as pa

from pusu.analysis.decision import UNDECIDED, Decision
from pusu.analysis.drift import drift
from pusu.analysis.reasons import NO_REASON, strongest_reasons
from pusu.analysis.verdicts import Verdicts
from pusu.cells.batch import RawBatch
from pusu.cells.column import ListCells
from pusu.cells.table import Table
from pusu.errors import plural
from pusu.evidence.protocol import Coverage
from pusu.model.scorer import Scorer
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

    @classmethod
    def of(cls, verdicts: Verdicts, answers: np.ndarray) -> Unknowns:
        assert verdicts.coverage.informed is not None
        uninformed, undecided = int((~verdicts.coverage.informed).sum()), int((answers == UNDECIDED).sum())
        return cls(len(answers), uninformed, undecided, verdicts.coverage)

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


def predicted(scorer: Scorer, raw: RawBatch, decision: Decision, reasons: int) -> tuple[pa.Table, Unknowns]:
    """The cells as they were read, and then the `added_columns`."""
    added, unknowns = added_columns(scorer, raw, decision, reasons)
    return beside_input(raw.original or raw.table, added), unknowns


def added_columns(
    scorer: Scorer, raw: RawBatch, decision: Decision, reasons: int
) -> tuple[pa.Table, Unknowns]:
    """The verdict, the probabilities, and so many reasons: for a named class, or else for the verdict."""
    batch = scorer.read(raw)
    verdicts = Verdicts.of(scorer, batch)
    classes = decision.answers(verdicts.probabilities)
    added = {
        PREDICTED: ListCells(scorer.labels).to_arrow().take(arrow.from_numpy(classes, classes != UNDECIDED))
    }
    added |= zip(
        probability_columns(scorer.labels), map(arrow.from_numpy, verdicts.probabilities.T), strict=True
    )
    if reasons:
        argued = (
            np.full(raw.size, decision.positive)
            if decision.named
            else decision.verdicts(verdicts.probabilities)
        )
        names, places = strongest_reasons(scorer, batch, verdicts._replace(classes=argued), reasons)
        named = arrow.from_strings(Strings.of(names))
        for rank, own in enumerate(places, 1):
            added[f"reason_{rank}"] = named.take(arrow.from_numpy(own, own != NO_REASON))
    return pa.Table.from_arrays(list(added.values()), list(added)), Unknowns.of(verdicts, classes)


def beside_input(original: Table, added: pa.Table) -> pa.Table:
    columns, names = [original[name].to_arrow() for name in original.names], added.column_names
    return pa.Table.from_arrays(
        [*columns, *added.columns], [*_apart_from(original.names, set(names)), *names]
    )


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
