"""How far each column moves the scores of real rows."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pusu.cells.batch import RawBatch
from pusu.errors import PusuError
from pusu.io.rows import Rows
from pusu.model.counts import Counts
from pusu.model.record import Recorder
from pusu.model.scorer import Scorer
from pusu.schema.batch import Batch
from pusu.training.runners import Progress, Threads, silent
from pusu.training.sampling import BottomKSample, affordable_rows, whole_piece

_SAMPLE_ROWS = 4000
_FOLDS = 5
_SCORES_AT_ONCE = 2**12  # rows × classes; a row may have hundreds of lines of evidence
_CERTAIN = 10.0  # log odds beyond this count as this, so that a few rows cannot outweigh the rest
_HUGE = 1e100  # stands for infinity, so that differences are not NaN
NO_EVIDENCE = 1e-9  # below this it is rounding


class Effect(NamedTuple):
    column: str
    size: float  # in log odds, on the average row


class Effects(NamedTuple):
    """Each list has the strongest first."""

    columns: list[Effect]  # of numbers and categories
    texts: list[Effect]  # apart, since each is the sum of many words
    flattered: bool  # the rows' own counts are in their evidence


def sample_of(rows: Rows, progress: Progress = silent) -> RawBatch:
    """Enough rows to measure effects on, drawn evenly from all."""
    return Threads(rows.source, progress).total(rows, _even_sample, "Sampling").trim().batch


def _even_sample(batch: RawBatch) -> BottomKSample:
    """All rows are put in one class, so that rare classes are not favoured."""
    nbytes = batch.table.nbytes
    most = affordable_rows(_SAMPLE_ROWS, len(batch.table.names), nbytes / batch.size)
    piece = whole_piece(batch, np.zeros(batch.size, np.intp))
    return BottomKSample(most, True, batch.size, nbytes, [piece], {None: 0})


def effects(scorer: Scorer, rows: RawBatch, learned: bool = False) -> Effects:
    """Of the columns that are evidence in these rows. `learned` says that the model may have learned them."""
    if len(scorer.plan.counted) < 2:
        return Effects([], [], False)
    held_out = _held_out_totals(scorer, rows) if learned else None
    totals, whole = held_out or _totals(scorer, rows), _weights(rows).sum() or 1.0
    found = [Effect(name, float(total / whole)) for name, total in totals.most_common()]
    found = [effect for effect in found if effect.size > NO_EVIDENCE]
    texts = {column.name for column in scorer.plan.texts}
    return Effects(
        [effect for effect in found if effect.column not in texts],
        [effect for effect in found if effect.column in texts],
        learned and held_out is None,
    )


def _held_out_totals(scorer: Scorer, rows: RawBatch) -> Counter[str] | None:
    """Each row is scored without its own counts, or a column of rare values would seem to know its label.

    None where the rows cannot be taken out of the model.
    """
    plan, totals = scorer.plan, Counter[str]()
    for first in range(min(_FOLDS, rows.size)):
        fold = rows.take(np.arange(first, rows.size, _FOLDS))
        try:
            rest = scorer.counts - Counts.of(plan, plan.features, Recorder(plan.features), fold)
        except PusuError:
            return None
        if not rest.classes:
            return None
        totals.update(_totals(Scorer(plan, rest, scorer.params), fold))
    return totals


def _totals(scorer: Scorer, rows: RawBatch) -> Counter[str]:
    """Each column's effect, summed over the rows."""
    step, totals = max(1, _SCORES_AT_ONCE // len(scorer.labels)), Counter[str]()
    for low in range(0, rows.size, step):
        part = rows.part(low, low + step)
        for name, evidence in _by_column(scorer, scorer.read(part)).items():
            totals[name] += _weights(part) @ _spread(evidence)
    return totals


def _weights(rows: RawBatch) -> np.ndarray:
    return np.ones(rows.size) if rows.weights is None else rows.weights


def _by_column(scorer: Scorer, batch: Batch) -> dict[str, np.ndarray]:
    """Each column's evidence (rows, classes): its own, and an equal share of what it gives with others."""
    shares: dict[str, np.ndarray] = {}
    for columns, evidence in _by_source(scorer, batch):
        for name in columns:
            shares[name] = shares.get(name, 0) + evidence / len(columns)
    return shares


def _by_source(scorer: Scorer, batch: Batch) -> Iterator[tuple[tuple[str, ...], np.ndarray]]:
    for feature in scorer.features:
        lines = feature.contributions(batch)
        sources, places = lines.sources()
        sums = np.zeros((len(sources), batch.size, len(scorer.labels)))
        np.add.at(sums, (places, lines.rows), finite(lines.evidence.to_real()))
        yield from zip(sources, sums, strict=True)


def finite(evidence: np.ndarray) -> np.ndarray:
    """The same evidence, with numbers for its infinities."""
    return np.nan_to_num(evidence, neginf=-_HUGE, posinf=_HUGE)


def _spread(evidence: np.ndarray) -> np.ndarray:
    """Twice each row's mean deviation over the classes. For two, that is the size of the log odds."""
    behind = np.minimum(evidence.max(axis=1, keepdims=True) - evidence, _CERTAIN)
    return 2 * np.abs(behind - behind.mean(axis=1, keepdims=True)).mean(axis=1)
