"""Rows with their verdicts, as tables to write out, and what the model could not read in them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pusu.cells.columns import arrow_array
from pusu.errors import listing, plural
from pusu.model.features import Categories, Text, keys_of
from pusu.model.scorer import Scored, Scorer
from pusu.schema.batch import Batch


@dataclass
class Blanks:
    """How much of the input the model knew nothing about. Blanks add."""

    rows: int = 0
    uninformed: int = 0
    undecided: int = 0
    filled: Counter[str] = field(default_factory=Counter)  # cells that are not missing, by column
    unseen: Counter[str] = field(default_factory=Counter)

    def __iadd__(self, other: Blanks) -> Blanks:
        counts = (getattr(self, name) + value for name, value in vars(other).items())
        return Blanks(*counts)

    def notes(self) -> list[str]:
        notes = []
        if self.uninformed:
            notes.append(
                f"{self.uninformed:,} of {plural(self.rows, 'row')} had no known evidence, "
                "so the prior alone decided."
            )
        if strange := [name for name, unseen in self.unseen.items() if 2 * unseen > self.filled[name]]:
            notes.append(f"Most values in {listing(strange)} were unseen in training, and were skipped.")
        if self.undecided:
            notes.append(
                f"{self.undecided:,} of {plural(self.rows, 'row')} fell below the confidence asked for, "
                "and are undecided."
            )
        return notes


def _blanks(scorer: Scorer, batch: Batch, scored: Scored, verdicts: np.ndarray) -> Blanks:
    blanks = Blanks(batch.size, int((~scored.informed).sum()), int((verdicts < 0).sum()))
    for part, terms in zip(scorer.parts, scored.terms, strict=True):
        if isinstance(part.feature, Categories):
            unknown = terms.terms.reshape(batch.size, -1) < 0
            for place, column in enumerate(part.feature.columns):
                keys, codes = keys_of(batch, column)
                filled = np.array([bool(key) for key in keys]).take(codes)
                blanks.filled[column.name] = int(np.count_nonzero(filled))
                blanks.unseen[column.name] = int(np.count_nonzero(filled & unknown[:, place]))
        elif isinstance(part.feature, Text) and terms.present is not None:
            known = np.diff(np.append(0, np.cumsum(terms.terms >= 0))[terms.pointers])
            blanks.filled[part.feature.column.name] = int(terms.present.sum())
            blanks.unseen[part.feature.column.name] = int((terms.present & (known == 0)).sum())
    return blanks


def predicted(scorer: Scorer, batch: Batch, min_confidence: float | None, reasons: int) -> tuple[Any, Blanks]:
    """An Arrow table of the cells as they were read, then the verdict and each class's probability."""
    import pyarrow as pa

    scored = scorer.score(batch)
    probabilities = scorer.probabilities(scored)
    verdicts = scorer.decide(probabilities, min_confidence)
    own = batch.original
    cells = (
        {name: arrow_array(column) for name, column in own.items()}
        if isinstance(own, dict)
        else dict(zip(own.column_names, own.columns, strict=True))
    )
    added = {"predicted": arrow_array(scorer.labels).take(arrow_array(verdicts, verdicts >= 0))}
    added |= {
        f"p_{label}": arrow_array(column)
        for label, column in zip(scorer.labels, probabilities.T, strict=True)
    }
    if reasons:
        from pusu.analysis.reasons import strongest_reasons

        added |= strongest_reasons(scorer, batch, scored, scorer.decide(probabilities), reasons)
    # Scoring a file that was scored before must not lose the earlier verdicts.
    names = list(cells)
    for place, name in enumerate(names):
        while names[place] in added or (names[place] != name and names.count(names[place]) > 1):
            names[place] += "_input"
    return pa.Table.from_arrays([*cells.values(), *added.values()], [*names, *added]), _blanks(
        scorer, batch, scored, verdicts
    )
