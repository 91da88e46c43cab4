"""Each column's own evidence across its values, found by scoring made-up rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pusu.cells.batch import RawBatch
from pusu.cells.column import ListCells
from pusu.cells.table import ColumnTable
from pusu.evidence.description import Densities, Intervals, Levels, LookupTable, Scope
from pusu.model.scorer import Scorer

CAP = 8  # evidence beyond this is drawn at this, so that the rest can be seen
_POINTS = 160
_MOST_VALUES = 12
_DEVIATIONS = 2.5  # that a density is drawn to, on either side
_MARGIN = 0.1  # of the range of a column's edges, drawn beyond them
_NO_EVIDENCE = 1e-9
_HUGE = 1e300  # stands for infinity, so that differences are not NaN


class Profile(NamedTuple):
    column: str
    values: Sequence[float | str]  # rising numbers, or the commonest categories
    numeric: bool
    # (values, classes). Of two classes, each against the other; of more, each against their mean likelihood.
    evidence: np.ndarray


def profiles(scorer: Scorer) -> list[Profile]:
    """Of the columns that have evidence of their own, the strongest first."""
    plan = scorer.plan
    if not (probes := _probes(scorer)):
        return []
    cells = {
        column.name: ListCells([*probes.get(column.name, ()), *[None] * _POINTS][:_POINTS])
        for column in plan.used
    }
    batch, found = scorer.read(RawBatch(ColumnTable(cells, _POINTS), str)), []
    for feature in scorer.features:
        for name, scores in feature.contributions(batch).by_column():
            values = probes.get(name, ())
            evidence = _contrasts(scores[: len(values)].to_real())
            if np.abs(evidence).max(initial=0) > _NO_EVIDENCE:
                show = plan.by_name[name].normalizer.show
                shown = [show(value) if isinstance(value, str) else value for value in values]
                found.append(Profile(name, shown, plan.by_name[name].reads == "numbers", evidence))
    return sorted(found, key=lambda profile: -np.abs(profile.evidence).mean())


def _probes(scorer: Scorer) -> dict[str, Sequence[float | str]]:
    """By column, the numbers or the keys to score."""
    probes: dict[str, Sequence[float | str]] = {}
    edges: defaultdict[str, list[float]] = defaultdict(list)
    for term in scorer.describe(Scope.SUMMARY):
        match term:
            case Densities():
                lows = np.maximum((term.mean - _DEVIATIONS * term.deviation).min(axis=0), term.least)
                highs = (term.mean + _DEVIATIONS * term.deviation).max(axis=0)
                probes |= zip(term.columns, np.linspace(lows, highs, _POINTS).T.tolist(), strict=True)
            case LookupTable(axes=(Levels() as axis,)):
                probes[axis.column] = axis.keys[:_MOST_VALUES]
            case LookupTable():
                for cut in term.axes:
                    if isinstance(cut, Intervals):
                        edges[cut.column] += cut.edges
    return {name: _around(own or [0.0]) for name, own in edges.items()} | probes


def _around(edges: list[float]) -> list[float]:
    low, high = min(edges), max(edges)
    room = (high - low) * _MARGIN or min(abs(low), 0.5) or 1.0
    return np.linspace(max(low - room, 0) if low > 0 else low - room, high + room, _POINTS).tolist()


def _contrasts(evidence: np.ndarray) -> np.ndarray:
    evidence = np.nan_to_num(evidence, neginf=-_HUGE, posinf=_HUGE)
    evidence = evidence - evidence.max(axis=1, keepdims=True)
    if evidence.shape[1] == 2:
        others = evidence[:, ::-1]
    else:
        others = np.log(np.exp(evidence).mean(axis=1, keepdims=True))
    return np.clip(evidence - others, -CAP, CAP)
