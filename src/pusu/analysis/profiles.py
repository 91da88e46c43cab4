"""Each column's own evidence across its values, found by scoring made-up rows."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pusu.analysis.lines import column_lines
from pusu.distributions.logs import real_log
from pusu.model.features import MISSING_SHOWN
from pusu.model.plan import Column
from pusu.model.scorer import Scorer
from pusu.schema.batch import Batch

_POINTS = 160
_MOST_VALUES = 12
CAP = 8  # evidence beyond this is drawn at this, so that the rest can be seen


class Profile(NamedTuple):
    column: str
    values: list[Any]  # rising numbers, or the commonest categories
    numeric: bool
    # (values, classes). Of two classes, each against the other; of more, each against their mean likelihood.
    evidence: np.ndarray


def profiles(scorer: Scorer, tables: dict[str, Any]) -> list[Profile]:
    """Of the columns that have evidence of their own, the strongest first. `tables` is from the summary."""
    plan = scorer.plan
    probes = {name: _probes(scorer, plan.by_name[name], table) for name, table in tables.items()}
    if not probes:
        return []
    cells = {column.name: [*probes.get(column.name, ()), *[None] * _POINTS][:_POINTS] for column in plan.used}
    for name in tables:
        cells[name] = [None if cell == MISSING_SHOWN else cell for cell in cells[name]]
    found = []
    for lines in column_lines(scorer, scorer.score(Batch(cells, _POINTS, str))):
        for place, (name, *paired) in enumerate(lines.columns):
            if not paired and probes.get(name):
                evidence = _contrasts(real_log(lines.evidence[: len(probes[name]), place]))
                if np.abs(evidence).max() > 1e-9:
                    found.append(Profile(name, probes[name], plan.by_name[name].reads == "numbers", evidence))
    return sorted(found, key=lambda profile: -np.abs(profile.evidence).mean())


def _probes(scorer: Scorer, column: Column, table: dict[str, Any]) -> list[Any]:
    if "mean" in table:
        mean, spread = np.array(table["mean"]), 2.5 * np.array(table["deviation"])
        return np.linspace((mean - spread).min(), (mean + spread).max(), _POINTS).tolist()
    if column.reads != "numbers":
        commonest = np.argsort([-sum(counts) for counts in table["counts"]], kind="stable")[:_MOST_VALUES]
        return [table["values"][place] for place in commonest]
    sides = (side for grid in scorer.plan.grids for side in grid if side.column == column.name)
    edges = [edge for side in sides for edge in side.edges] or [0.0]
    low, high = min(edges), max(edges)
    room = (high - low) / 10 or min(abs(low), 0.5) or 1.0
    return np.linspace(max(low - room, 0) if low > 0 else low - room, high + room, _POINTS).tolist()


def _contrasts(evidence: np.ndarray) -> np.ndarray:
    evidence = np.nan_to_num(evidence, neginf=-1e300, posinf=1e300)
    evidence = evidence - evidence.max(axis=1, keepdims=True)
    if evidence.shape[1] == 2:
        others = evidence[:, ::-1]
    else:
        others = np.log(np.exp(evidence).mean(axis=1, keepdims=True))
    return np.clip(evidence - others, -CAP, CAP)
