"""Each column's own evidence across its values, found by scoring made-up rows."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pusu.analysis.effects import NO_EVIDENCE, finite
from pusu.cells.batch import RawBatch
from pusu.cells.column import ListCells
from pusu.cells.table import ColumnTable
from pusu.evidence.description import Densities, Intervals, Levels, LookupTable, Scope
from pusu.model.scorer import Scorer
from pusu.schema.calendar import NAMES, RANGES, calendar_place
from pusu.schema.columns import Part

CAP = 5  # evidence beyond this is drawn at this, so that the rest can be seen
_POINTS = 160
_MOST_VALUES = 12
_DEVIATIONS = 2.5  # that a density is drawn to, on either side
_OUTLYING, _FEWEST_NUMBERS = 0.002, 500  # the share of rows left out at each end, if there are this many
_MARGIN = 0.1  # of the range of a column's edges, drawn beyond them


class Profile(NamedTuple):
    column: str
    values: Sequence[float | str]  # rising numbers, or the commonest categories
    numeric: bool
    # (values, classes). Of two classes, each against the other; of more, each against their mean likelihood.
    evidence: np.ndarray
    rarer: int  # categories that are left out
    part: Part  # of a date, if the column is derived from one


def profiles(scorer: Scorer, sample: RawBatch) -> dict[str, Profile]:
    """Of the columns that have evidence of their own. Numbers span what is usual in the `sample`."""
    if not (by_column := probes(scorer)):
        return {}
    real = scorer.read(sample)
    numeric = {name for name in by_column if scorer.plan.by_name[name].reads == "numbers"}
    by_column |= {name: _without_outliers(by_column[name], real.numbers(name)) for name in numeric}
    batch, found = scorer.read(_probe_rows(scorer, by_column)), {}
    sizes = {own.columns: own.size for own in scorer.describe(Scope.OUTLINE) if isinstance(own, LookupTable)}
    for feature in scorer.features:
        for name, scores in feature.contributions(batch).by_column():
            values, column = by_column.get(name, ()), scorer.plan.by_name[name]
            evidence = _contrasts(scores[: len(values)].to_real())
            if np.abs(evidence).max(initial=0) > NO_EVIDENCE:
                shown = [column.normalizer.show(own) if isinstance(own, str) else own for own in values]
                rarer = 0 if name in numeric else sizes[name,] - len(values)
                found[name] = Profile(name, shown, name in numeric, evidence, rarer, column.part)
    return found


def _probe_rows(scorer: Scorer, by_column: dict[str, Sequence[float | str]]) -> RawBatch:
    """Rows in which each column runs through its probes, and is then missing."""
    cells = {
        column.name: ListCells([*by_column.get(column.name, ()), *[None] * _POINTS][:_POINTS])
        for column in scorer.plan.counted
    }
    return RawBatch(ColumnTable(cells, _POINTS), str)


def probes(scorer: Scorer) -> dict[str, Sequence[float | str]]:
    """By column, rising numbers across its range, its commonest values' keys, or its weekdays or months."""
    found: dict[str, Sequence[float | str]] = {}
    edges: defaultdict[str, list[float]] = defaultdict(list)
    for term in scorer.describe(Scope.SUMMARY):
        match term:
            case Densities():
                lows = np.maximum((term.mean - _DEVIATIONS * term.deviation).min(axis=0), term.least)
                highs = (term.mean + _DEVIATIONS * term.deviation).max(axis=0)
                found |= zip(term.columns, np.linspace(lows, highs, _POINTS).T.tolist(), strict=True)
            case LookupTable(axes=(Levels() as axis,)):
                column = scorer.plan.by_name[axis.column]
                keys = sorted(axis.keys, key=partial(calendar_place, column))
                found[axis.column] = keys if column.part in NAMES else keys[:_MOST_VALUES]
            case LookupTable():
                for cut in term.axes:
                    if isinstance(cut, Intervals):
                        edges[cut.column] += cut.edges
    for name, own in edges.items():
        whole = RANGES.get(scorer.plan.by_name[name].part)
        found.setdefault(name, np.linspace(*whole, _POINTS).tolist() if whole else _around(own or [0.0]))
    return found


def _without_outliers(span: Sequence[float | str], numbers: np.ndarray) -> Sequence[float | str]:
    """The part of a span where nearly all the numbers lie; all of it if they say too little."""
    if len(numbers := numbers[~np.isnan(numbers)]) < _FEWEST_NUMBERS:
        return span
    least, most = np.quantile(numbers, [_OUTLYING, 1 - _OUTLYING]).tolist()
    room = (most - least) * _MARGIN
    low, high = max(float(span[0]), least - room), min(float(span[-1]), most + room)
    return np.linspace(low, high, _POINTS).tolist() if low < high else span


def _around(edges: list[float]) -> list[float]:
    low, high = min(edges), max(edges)
    between_whole_numbers = all(edge % 1 == 0.5 for edge in edges)  # then the outermost must be in view
    room = max((high - low) * _MARGIN, between_whole_numbers) or min(abs(low), 0.5) or 1.0
    return np.linspace(max(low - room, 0) if low > 0 else low - room, high + room, _POINTS).tolist()


def _contrasts(evidence: np.ndarray) -> np.ndarray:
    evidence = finite(evidence)
    evidence = evidence - evidence.max(axis=1, keepdims=True)
    if evidence.shape[1] == 2:
        others = evidence[:, ::-1]
    else:
        others = np.log(np.exp(evidence).mean(axis=1, keepdims=True))
    return np.clip(evidence - others, -CAP, CAP)
