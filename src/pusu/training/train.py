"""Training from end to end: sample, plan, count, tune."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from pusu.distributions.logs import exact_log
from pusu.errors import PusuError, plural
from pusu.model.counts import PRUNED, Counts, read_labels
from pusu.model.features import Text, features_of
from pusu.model.params import Hyperparameters
from pusu.model.plan import Plan
from pusu.model.reading import labelled_rows
from pusu.model.scorer import Scorer
from pusu.schema.batch import Batch, Rows
from pusu.training.kinds import ENOUGH_ROWS
from pusu.training.options import Options, class_key
from pusu.training.passes import Runner, Sums, count
from pusu.training.planner import asked_kinds, check_classes, draw_plan, training_rows
from pusu.training.survey import survey
from pusu.tuning.outlook import HeldOut, with_outlook
from pusu.tuning.tables import Table
from pusu.tuning.texts import Copies
from pusu.tuning.tuner import Tuner, plain_held_out
from pusu.tuning.units import Units, fingerprints, units_of

_TUNED_SAMPLE, _PLAIN_SAMPLE = 50_000, 20_000


@dataclass
class Trained:
    plan: Plan
    counts: Counts
    settings: Hyperparameters
    notes: list[str] = field(default_factory=list)


def train_afresh(runner: Runner, target: Any, weight: Any, options: Options) -> Trained:
    rows = training_rows(runner.source, target, weight)
    kinds = asked_kinds(rows, options.columns)
    plain = options.plain or (options.smoothing is not None and options.smoothing < 1e-6)
    wanted = options.estimate or options.positive is not None
    size = _PLAIN_SAMPLE if plain and options.positive is None else _TUNED_SAMPLE
    drawn, total, plan, counts = survey(runner, rows, kinds, size, plain)
    notes = [] if plain == options.plain else ["Tuning needs some smoothing, so this is plain mode."]
    units = None
    if not plain or wanted:
        classes, labels, _ = read_labels(plan, drawn)
        check_classes(plan, np.bincount(labels[labels >= 0]), list(classes.values()))
        units = units_of(plan, drawn)
    if units is not None and not plain:
        if len(units) >= ENOUGH_ROWS:
            binned = [name for name in kinds if kinds[name] == "binned"]
            return _noted(_tuned(runner, _needed(rows, plan), plan, units, options, binned))
        notes.append(f"{plural(len(units), 'different row')} are too few to tune on, so this is plain mode.")
        plan = draw_plan(rows, drawn, kinds, total, tuned=False)
    counts = counts or count(runner, _needed(rows, plan), plan, features_of(plan))
    check_classes(plan, counts.rows, list(counts.classes.values()))
    counts.prune(features_of(plan), options.min_count, options.max_words)
    trained = Trained(plan, counts, _settings(Hyperparameters(), plan, counts, options), notes)
    if units is not None and (wanted or len(units) >= ENOUGH_ROWS):
        _assess(
            trained,
            units,
            plain_held_out(plan, units, trained.settings.smoothing),
            Table(plan, units, 1.0),
            options,
        )
    return _noted(trained)


def train_like(
    runner: Runner, target: Any, weight: Any, options: Options, plan: Plan, settings: Hyperparameters
) -> Trained:
    if (
        options.columns
        or options.positive is not None
        or (plan.tuned and (options.plain or options.smoothing is not None))
    ):
        raise PusuError(
            "--like takes the columns, the tuning and the threshold from the other model. "
            "Leave those options out."
        )
    counts = count(runner, labelled_rows(plan, runner.source, target, weight), plan, features_of(plan))
    if not counts.classes:
        raise PusuError("No row has a label. Is this the right target?")
    counts.prune(features_of(plan), options.min_count, options.max_words)
    return _noted(
        Trained(
            plan,
            counts,
            replace(_settings(settings, plan, counts, options), rows=settings.rows, estimate=None),
        )
    )


def _needed(rows: Rows, plan: Plan) -> Rows:
    return replace(rows, names={column.name: column.name for column in plan.used})


def _settings(base: Hyperparameters, plan: Plan, counts: Counts, options: Options) -> Hyperparameters:
    smoothing = base.smoothing if options.smoothing is None else float(options.smoothing)
    return replace(
        base,
        smoothing=smoothing,
        prior=options.prior_for(plan, counts) or base.prior,
        rows=int(counts.rows.sum()),
    )


def _tuned(
    runner: Runner, rows: Rows, plan: Plan, units: Units, options: Options, binned: list[str]
) -> Trained:
    from threadpoolctl import threadpool_limits

    tuner = Tuner(plan, units, options.smoothing, thorough=options.positive is not None)
    counts, copies = None, np.zeros(0)
    if tuner.texts:
        prints = fingerprints(plan, units.batch.take(tuner.rows), units.classes, units.labels[tuner.rows])
        sought = Copies(np.unique(prints), np.zeros(0))
        sums = runner.total(rows, partial(_count_texts, plan, tuner.texts, sought), "Counting words").parts
        counts, copies = sums["counts"], sums["copies"].weights[np.searchsorted(sought.prints, prints)]
        counts.prune(tuner.texts, options.min_count, options.max_words)
    # One thread in each BLAS call makes the sums, and so the model, the same on any number of cores.
    with threadpool_limits(1, "blas"):
        tuned = tuner.tune(counts.tallies if counts else {}, copies)
        if rival := tuner.rival(binned):
            other = rival.tune({}, copies)
            if rival.beats(other.held, tuner.losses(tuned.held).mean()):
                plan, tuned = rival.plan, other
    plan = replace(plan, grids=tuned.grids)
    rest = [feature for feature in features_of(plan) if not counts or feature.name not in counts.tallies]
    if rest or counts is None:
        others = count(runner, rows, plan, rest)
        others.prune(rest, options.min_count, options.max_words)
        counts = (
            replace(others, tallies=others.tallies | counts.tallies, pruned=others.pruned or counts.pruned)
            if counts
            else others
        )
    # Tables were tuned on the sample's own counts, so all counts are scaled down to those.
    scales = dict(zip(counts.classes, (counts.weights / units.class_weights()).tolist(), strict=True))
    weightings = {
        name: replace(one, units=scales) if one.rule == "shrunk" else one
        for name, one in tuned.weightings.items()
    }
    settings = _settings(Hyperparameters(weightings=weightings, bias=tuned.bias), plan, counts, options)
    trained = Trained(plan, counts, replace(settings, smoothing=settings.smoothing * units.unit))
    _assess(trained, units, tuned.held, tuner.table, options)
    return trained


def _count_texts(plan: Plan, texts: list[Text], sought: Copies, batch: Batch) -> Sums:
    return Sums({"counts": Counts.of(plan, texts, batch), "copies": sought.among(plan, batch)})


def _assess(trained: Trained, units: Units, held: HeldOut, table: Table, options: Options) -> None:
    plan, counts, rate = trained.plan, trained.counts, options.max_false_positive_rate
    scorer = Scorer(plan, features_of(plan), counts, trained.settings)
    limit = (class_key(options.positive, plan, counts), rate) if rate else None
    trained.settings = with_outlook(scorer, units, held, exact_log(scorer.prior), limit)
    for name in table.leaks():
        trained.notes.append(
            f"Column {name!r} predicts the label almost perfectly alone, which often means a leak. "
            f"If it is not known before the label is, train with --column {name}=ignore."
        )


def _noted(trained: Trained) -> Trained:
    if trained.counts.pruned:
        trained.notes.append(PRUNED)
    if not trained.plan.used:
        trained.notes.append("No column is of any use, so this model predicts the prior alone.")
    return trained
