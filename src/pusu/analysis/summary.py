"""What a model holds: its priors, one table for each column, and the most telling words."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

import numpy as np

from pusu.distributions import multinomial
from pusu.distributions.logs import real_log
from pusu.model.features import Bag, Categories, Grids, Text
from pusu.model.params import GAUSSIAN
from pusu.model.scorer import FeatureScorer, Scorer

_MOST_VALUES = 20
_MOST_BINS = 8
_WORDS = 15
# Tuning is stale once the model has this many times the rows that it was tuned on.
_STALE_GROWTH = 3


def is_stale(scorer: Scorer) -> bool:
    settings = scorer.settings
    return (
        bool(scorer.plan.tuned or settings.estimate)
        and scorer.counts.rows.sum().item() >= _STALE_GROWTH * settings.rows
    )


def overview(scorer: Scorer) -> dict[str, Any]:
    """The plan and what tuning chose, as JSON values."""
    plan, settings, counts = scorer.plan, scorer.settings, scorer.counts
    threshold = settings.threshold and asdict(settings.threshold)
    if threshold:
        threshold["positive"] = counts.classes.get(threshold["positive"], threshold["positive"])
        threshold["probability"] = float(np.exp(-np.logaddexp(0, -threshold["log_odds"])))
    return {
        "rows": int(counts.rows.sum()),
        "classes": scorer.labels,
        "class_rows": counts.rows.tolist(),
        "priors": scorer.prior.tolist(),
        "prior": settings.prior if isinstance(settings.prior, str) else "given",
        "target": plan.target,
        "mode": "tuned" if plan.tuned else "plain",
        "smoothing": None if plan.tuned else settings.smoothing,
        "columns": {column.name: column.kind for column in plan.columns},
        "reasons": {column.name: column.reason for column in plan.columns},
        **_choices(scorer),
        "estimate": settings.estimate and asdict(settings.estimate),
        "threshold": threshold,
        "tuned_on_rows": settings.rows,
        "stale": is_stale(scorer),
        "pruned": counts.pruned,
    }


def _choices(scorer: Scorer) -> dict[str, Any]:
    weights: defaultdict[tuple[str, ...], float] = defaultdict(float)
    bins: defaultdict[str, set[int]] = defaultdict(set)
    blocks = {}
    weightings = scorer.settings.weightings
    if GAUSSIAN in weightings:
        weights.update(
            zip(((column.name,) for column in scorer.numeric), weightings[GAUSSIAN].weights, strict=True)
        )
    for part in scorer.parts:
        feature, weighting = part.feature, weightings.get(part.feature.name)
        if isinstance(feature, Grids) and feature.name == "grids":
            for side in (grid[0] for grid in feature.grids if len(grid) == 1):
                bins[side.column].add(len(side.edges) + 1)
        if isinstance(feature, Text):
            blocks[feature.column.name] = dict(
                zip(feature.block_names, part.tally.sizes.tolist(), strict=True)
            )
        if weighting and weighting.rule == "shrunk":
            for names, weight in zip(feature.groups, weighting.weights, strict=True):
                weights[names] += weight
        elif weighting and weighting.rule == "textbook":
            weights.update({(name,): weighting.weights[0] for names in feature.groups for name in names})
    weighed = [column.name for column in scorer.plan.used if scorer.plan.tuned and not column.blocks]
    pairs = sorted(
        ((names, weight) for names, weight in weights.items() if len(names) == 2), key=lambda pair: -pair[1]
    )
    return {
        "weights": {name: weights.get((name,), 0.0) for name in weighed},
        "bins": {name: sorted(sizes) for name, sizes in bins.items()},
        "pairs": [{"columns": list(names), "weight": weight} for names, weight in pairs],
        "terms": blocks,
    }


def summary(scorer: Scorer) -> dict[str, Any]:
    """The overview, with `tables` and `words` by column. Each innermost list follows the classes."""
    moments, tables, words = scorer.counts.moments, {}, {}
    for place, column in enumerate(scorer.numeric):
        spread = scorer.normal.variance[:, place] ** 0.5
        tables[column.name] = {
            "mean": scorer.normal.mean[:, place].tolist(),
            "deviation": spread.tolist(),
            "rows": moments.weight[:, place].tolist(),
        }
    for part in scorer.parts:
        if isinstance(part.feature, Text | Bag):
            words[", ".join(part.feature.groups[0][:3])] = _telling_words(part)
        else:
            tables |= _counted_tables(part, 0.0 if scorer.plan.tuned else scorer.settings.smoothing)
    ordered = {column.name: tables[column.name] for column in scorer.plan.columns if column.name in tables}
    return overview(scorer) | {"tables": ordered, "words": words}


def _counted_tables(part: FeatureScorer, smoothing: float) -> dict[str, Any]:
    feature, tally = part.feature, part.tally
    totals, order = tally.term_totals(), np.argsort(tally.groups, kind="stable")
    members = np.split(order, np.cumsum(tally.sizes)[:-1])
    tables = {}
    # A number's finest bins come last, and so are the ones shown.
    for group in np.argsort(tally.sizes, kind="stable").tolist():
        if len(feature.groups[group]) > 1:
            continue
        terms = members[group]
        if isinstance(feature, Categories):
            shown = {
                feature.show(term, tally.vocabulary): term
                for term in terms[np.argsort(-totals[terms])[:_MOST_VALUES]]
            }
            values = sorted(shown)
            counts = tally.dense(np.array([shown[value] for value in values], np.int64))
        else:
            assert isinstance(feature, Grids)
            values, counts = _merged_bins(feature, group, tally.dense(terms))
        logs = multinomial.log_likelihood(counts, tally.totals[group], smoothing, smoothing * len(terms))
        tables[feature.groups[group][0]] = {
            "values": values,
            "counts": counts.tolist(),
            "probabilities": (np.exp(real_log(logs)) * (tally.totals[group] + smoothing > 0)).tolist(),
            "more": max(0, len(terms) - _MOST_VALUES) if isinstance(feature, Categories) else 0,
        }
    return tables


def _merged_bins(feature: Grids, group: int, counts: np.ndarray) -> tuple[list[str], np.ndarray]:
    side = feature.grids[group][0]
    step = -(-(len(side.edges) + 1) // _MOST_BINS) if feature.count_missing else 1
    coarse = type(side)(side.column, side.edges[step - 1 :: step])
    starts = [*range(0, len(side.edges) + 1, step), *([len(side) - 1] if feature.count_missing else [])]
    merged = np.add.reduceat(counts, starts)
    merged = merged[:-1] if feature.count_missing and not merged[-1].any() else merged
    return [feature.show_level(coarse, level) for level in range(len(merged))], merged


def _telling_words(part: FeatureScorer) -> list[list[str]]:
    """For each class, terms that are both common in it and much rarer elsewhere."""
    tally, feature = part.tally, part.feature
    chosen = tally.groups == 0
    if tally.vocabulary and len(feature.groups) > 1:
        # Where each character is a token, words are bigrams.
        strings = tally.vocabulary.strings
        chosen |= (
            (tally.groups == 1)
            & (strings.data[strings.offsets[:-1]] >= 0xE0)
            & (np.diff(strings.offsets) == 7)
        )
    terms = np.flatnonzero(chosen)
    places, classes, counts = tally.entries(terms)
    shares = tally.totals[0] / (tally.totals[0].sum() or 1)
    elsewhere = np.bincount(places, counts)[places] - counts if len(places) else counts
    with np.errstate(divide="ignore"):
        lift = np.log(
            (counts / shares[classes] + 1) / (elsewhere / np.maximum(1 - shares[classes], 1e-9) + 1)
        )
    scores = lift * counts**0.35
    order = np.lexsort((-scores, classes))
    order = order[scores[order] > 1e-12]
    return [
        [feature.show(term, tally.vocabulary) for term in terms[places[own[:_WORDS]]].tolist()]
        for own in np.split(order, np.searchsorted(classes[order], np.arange(1, len(shares))))
    ]
