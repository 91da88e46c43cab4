"""What a model holds, as JSON values: its priors, one table for each column, and the most telling words."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from msgspec import to_builtins
from msgspec.structs import asdict

from pusu.distributions.lidstone import Contingency
from pusu.distributions.multinomial import Multinomial
from pusu.evidence.description import (
    Densities,
    Intervals,
    Joint,
    Levels,
    LookupTable,
    Scope,
    Term,
    TokenTable,
)
from pusu.model.scorer import Scorer
from pusu.schema.calendar import calendar_place
from pusu.schema.categories import MISSING_SHOWN

type Json = dict[str, Any]  # what `Model.inspect` gives its users

_MOST_BINS = 8
_NAMED_COLUMNS = 3  # of a bag of counts
# Tuning is stale once the model has this many times the rows that it was tuned on.
_STALE_GROWTH = 3


def is_stale(scorer: Scorer) -> bool:
    params = scorer.params
    return (
        bool(params.rows and (scorer.plan.tuned or params.estimate))
        and scorer.counts.rows.sum().item() >= _STALE_GROWTH * params.rows
    )


def overview(scorer: Scorer) -> Json:
    """The plan, and what tuning chose."""
    plan, params, counts = scorer.plan, scorer.params, scorer.counts
    threshold = None
    if params.threshold:
        positive = counts.classes.get(params.threshold.positive, params.threshold.positive)
        threshold = asdict(params.threshold) | {
            "positive": positive,
            "probability": params.threshold.probability,
        }
    return {
        "rows": int(counts.rows.sum()),
        "classes": scorer.labels,
        "class_rows": counts.rows.tolist(),
        "priors": scorer.prior.shares.tolist(),
        "prior": params.prior if isinstance(params.prior, str) else "given",
        "target": plan.target,
        "mode": "tuned" if plan.tuned else "plain",
        "smoothing": None if plan.tuned else params.smoothing,
        "variance": plan.variance,
        "columns": {column.name: column.kind for column in plan.columns},
        "reasons": {column.name: column.reason for column in plan.columns},
        "derived": {column.name: list(column.sources) for column in plan.derived},
        **_choices(scorer, scorer.describe(Scope.OUTLINE)),
        "estimate": to_builtins(params.estimate),
        "positive": None if scorer.positive is None else scorer.labels[scorer.positive],
        "positive_is_named": scorer.positive_is_named,
        "threshold": threshold,
        "tuned_on_rows": params.rows,
        "stale": is_stale(scorer),
        "pruned": counts.pruned,
    }


def _choices(scorer: Scorer, terms: list[Term]) -> Json:
    weights: defaultdict[tuple[str, ...], float] = defaultdict(float)
    bins: defaultdict[str, set[int]] = defaultdict(set)
    blocks, joint, many_weights = {}, {}, set[str]()
    for term in terms:
        match term:
            case Densities():
                for name, weight in zip(term.columns, term.weights.tolist(), strict=True):
                    weights[name,] += weight
            case LookupTable():
                weights[term.columns] += term.weight
                if term.bins:
                    bins[term.columns[0]].add(term.bins)
            case Joint():
                joint[term.name] = {
                    "columns": list(term.columns),
                    "weight": term.weight,
                    "together": list(map(list, term.together())),
                }
            case TokenTable():
                if term.blocks is not None:
                    blocks[term.columns[0]] = term.blocks
                for name in term.columns:
                    weights[name,] += term.weight or 0.0
                many_weights.update(term.columns if term.weight is None else ())
    weighed = [
        column.name for column in scorer.plan.counted if scorer.plan.tuned and column.name not in many_weights
    ]
    pairs = sorted((names for names in weights if len(names) == 2), key=lambda names: -weights[names])
    return {
        "weights": {name: weights.get((name,), 0.0) for name in weighed},
        "bins": {name: sorted(sizes) for name, sizes in bins.items()},
        "pairs": [{"columns": list(names), "weight": weights[names]} for names in pairs],
        "joint": joint,
        "without_joint": to_builtins(scorer.params.without_joint),
        "with_joint": to_builtins(scorer.params.with_joint),
        "terms": blocks,
    }


def summary(scorer: Scorer) -> Json:
    """The overview, with `tables`, `distributions` and `words` by column. Inner lists are by class."""
    tables: dict[str, Json] = {}
    words, distributions, finest = {}, dict[str, str](), dict[str, int]()
    for term in scorer.describe(Scope.SUMMARY):
        match term:
            case Densities():
                tables |= _density_tables(term)
                distributions |= dict.fromkeys(term.columns, term.distribution)
            case LookupTable(axes=(axis,)) if term.size >= finest.get(axis.column, 0):
                tables[axis.column], finest[axis.column] = _counted_table(scorer, term), term.size
            case TokenTable():
                words[", ".join(term.columns[:_NAMED_COLUMNS])] = term.telling
    ordered = {name: tables[name] for name in scorer.plan.by_name if name in tables}
    return overview(scorer) | {"tables": ordered, "distributions": distributions, "words": words}


def _density_tables(term: Densities) -> dict[str, Json]:
    figures = zip(
        term.columns, term.mean.T.tolist(), term.deviation.T.tolist(), term.rows.T.tolist(), strict=True
    )
    return {
        name: {"mean": mean, "deviation": deviation, "rows": rows} for name, mean, deviation, rows in figures
    }


def _counted_table(scorer: Scorer, term: LookupTable) -> Json:
    assert term.counts is not None
    [axis], smoothing = term.axes, 0.0 if scorer.plan.tuned else scorer.params.smoothing
    if isinstance(axis, Levels):
        column = scorer.plan.by_name[axis.column]
        shown = list(map(column.normalizer.show, axis.keys))
        order = sorted(range(len(shown)), key=lambda at: (calendar_place(column, shown[at]), shown[at]))
        values, counts = [shown[place] for place in order], term.counts[order]
    else:
        values, counts = _merged_bins(axis, term.counts)
    logs = Multinomial().evidence(
        Contingency(counts, class_total=term.class_totals, n_terms=term.size), smoothing
    )
    return {
        "values": values,
        "counts": counts.tolist(),
        "probabilities": (np.exp(logs.to_real()) * (term.class_totals + smoothing > 0)).tolist(),
        "more": term.size - len(axis),
    }


def _merged_bins(axis: Intervals, counts: np.ndarray) -> tuple[list[str], np.ndarray]:
    """A tuned column's finest bins are too many to read, so neighbours are merged."""
    n_bins = len(axis.edges) + 1
    step = math.ceil(n_bins / _MOST_BINS) if axis.has_missing else 1
    coarse = Intervals(axis.column, axis.edges[step - 1 :: step], has_missing=False)
    values = [coarse.show(level) for level in range(len(coarse))]
    merged = np.add.reduceat(counts[:n_bins], range(0, n_bins, step))
    if counts[n_bins:].any():
        return [*values, MISSING_SHOWN], np.vstack([merged, counts[n_bins:]])
    return values, merged
