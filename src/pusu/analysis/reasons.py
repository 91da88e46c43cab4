"""The lines of each row's explanation that most favour its verdict, or the class that matters."""

from typing import NamedTuple

import numpy as np

from pusu.analysis.verdicts import Lines, Verdicts, weigh_lines
from pusu.evidence.description import Scope, TokenTable
from pusu.kernels.reasons import keep_strongest
from pusu.model.scorer import Scorer
from pusu.runtime.arrays import lengths_to_indptr
from pusu.schema.batch import Batch

NO_REASON = -1
_EVIDENCE_AT_ONCE = 2**21  # (lines × classes)
_BYTES_PER_WORD = 4  # or fewer than any language takes, so that lines are not underestimated
_LEAST_MARGIN = 1e-12  # below this it is rounding


class Reasons(NamedTuple):
    names: list[str]
    places: np.ndarray  # (reasons, rows): each one's place among the names, or NO_REASON


def strongest_reasons(scorer: Scorer, batch: Batch, verdicts: Verdicts, count: int) -> Reasons:
    """A row has fewer than `count` where it has no more evidence for its verdict."""
    step = max(1, int(_EVIDENCE_AT_ONCE / (_lines_per_row(scorer, batch) * len(scorer.labels))))
    runners_up, names, places = verdicts.runners_up(), list[str](), []
    for low in range(0, batch.size, step):
        rows = np.arange(low, min(low + step, batch.size))
        part = batch if step >= batch.size else batch.take(rows)
        found = _reasons(scorer, part, verdicts.classes[rows], runners_up[rows], count)
        places.append(np.where(found.places == NO_REASON, NO_REASON, found.places + len(names)))
        names += found.names
    return Reasons(names, np.hstack(places))


def _lines_per_row(scorer: Scorer, batch: Batch) -> float:
    """About as many as there can be."""
    lines = 1.0
    for term in scorer.describe(Scope.OUTLINE):
        if isinstance(term, TokenTable):
            lines += sum(map(batch.nbytes, term.columns)) / batch.size / _BYTES_PER_WORD
        else:
            lines += len(term.columns)
    return lines


def _reasons(
    scorer: Scorer, batch: Batch, verdicts: np.ndarray, runners_up: np.ndarray, count: int
) -> Reasons:
    features = weigh_lines(scorer, batch, verdicts, runners_up)
    chosen = _strongest(features, batch.size, count)
    names, places = list[str](), np.full(chosen.shape, NO_REASON)
    starts = lengths_to_indptr(np.array([len(margins) for _, margins in features], np.int64))
    is_identifier = np.zeros(chosen.shape, bool)
    for (lines, _), start, end in zip(features, starts, starts[1:], strict=False):
        if (among := (chosen >= start) & (chosen < end)).any():
            named = lines.names(chosen[among] - start)
            places[among] = len(names) + named.codes
            names += named.keys
            if scorer.identifier:
                sources, source_of = lines.sources()
                alone = np.array([own == (scorer.identifier,) for own in sources])
                is_identifier[among] = alone[source_of[chosen[among] - start]]
    found = Reasons(names, places)
    return _with_records(found, is_identifier, scorer, batch, verdicts) if is_identifier.any() else found


def _with_records(
    found: Reasons, is_identifier: np.ndarray, scorer: Scorer, batch: Batch, verdicts: np.ndarray
) -> Reasons:
    """An identifier says nothing to a reader, so it gets the record that it stands for."""
    assert scorer.identifier
    (names, places), (ranks, rows) = found, np.nonzero(is_identifier)
    each = (feature.value_counts(batch.take(rows), scorer.identifier) for feature in scorer.features)
    if (counts := next((own for own in each if own is not None), None)) is None:
        return found
    classes = verdicts[rows]
    records = zip(places[ranks, rows].tolist(), classes.tolist(), counts.tolist(), strict=True)
    told = [
        f"{names[place]} ({scorer.labels[label]} in {_shown(own[label])} of {_shown(sum(own))} rows)"
        if any(own)
        else names[place]
        for place, label, own in records
    ]
    places[ranks, rows] = len(names) + np.arange(len(told))
    return Reasons(names + told, places)


def _shown(rows: float) -> str:
    """A weighted row counts as its weight."""
    return f"{round(rows, 2):,.10g}"


def _strongest(features: list[Lines], n_rows: int, count: int) -> np.ndarray:
    """Each row's lines of the largest margins, numbered through all features, as (count, rows)."""
    best, chosen, first = np.full((n_rows, count), _LEAST_MARGIN), np.full((n_rows, count), NO_REASON), 0
    for lines, margins in features:
        keep_strongest.for_workload(len(margins))(lines.rows, margins, first, best, chosen)
        first += len(margins)
    return chosen.T
