"""Training from end to end: sample, plan, count, tune."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from pusu.cells.batch import RawBatch
from pusu.errors import PusuError, plural
from pusu.evidence.held_out import DedupedSample
from pusu.io.rows import Rows
from pusu.model.counts import PRUNED, labelled_rows_of
from pusu.model.params import Hyperparameters
from pusu.model.plan import Plan
from pusu.schema.batch import Batch
from pusu.schema.categories import infer_normalizer
from pusu.schema.columns import IGNORE, ColumnSpec, ignored_column
from pusu.schema.identifiers import ENOUGH_ROWS
from pusu.schema.labels import read_targets
from pusu.schema.match import labelled_rows
from pusu.schema.names import require_column
from pusu.training.assessment import assess, hold_out_plain, on_later_rows
from pusu.training.fitting import Job, Trained, fit_plain, fit_tuned, with_options
from pusu.training.hints import category_hints
from pusu.training.options import Options
from pusu.training.planner import asked_kinds, check_classes, draw_plan, training_rows
from pusu.training.runners import Runner, count
from pusu.training.survey import survey
from pusu.training.timeline import find_timeline, year_columns
from pusu.tuning import budgets
from pusu.tuning.codes import codes_among_numbers
from pusu.tuning.sample import deduplicate
from pusu.wording import option

_LEAST_TUNED_SMOOTHING = 1e-6
_TIME, _GROUPS = "the time, which says nothing of later rows", "the groups"  # why a column is left out


def train_afresh(runner: Runner, target: object, weight: object, options: Options) -> Trained:
    rows = training_rows(runner.source, target, weight)
    options = dataclasses.replace(
        options, group=_role(rows, options.group, "the groups"), time=_role(rows, options.time, "the time")
    )
    asked = asked_kinds(rows, options.columns)
    roles = {
        name: why
        for name, why in ((options.group, _GROUPS), (options.time, _TIME))
        if name and name not in asked
    }
    kinds = asked | dict.fromkeys(roles, IGNORE)
    plain = options.plain or (options.smoothing is not None and options.smoothing < _LEAST_TUNED_SMOOTHING)
    notes = [] if plain == options.plain else ["Tuning needs some smoothing, so this is plain mode."]
    size = budgets.PLAIN_SAMPLE_ROWS if plain and options.positive is None else budgets.TUNED_SAMPLE_ROWS
    drawn, total, plan, counts = survey(runner, rows, kinds, size, plain)
    job, plan = (
        Job(runner, rows, options, asked, drawn.size < total),
        _leaving_out(options.applied_to(plan), roles),
    )
    if plain and not options.wants_estimate:
        return _noted(fit_plain(job, plan, counts), notes + category_hints(plan, drawn, kinds))

    labelled = _labelled(plan, drawn)
    batch = Batch(labelled, plan.by_name)
    years = year_columns(plan, batch)
    timeline = find_timeline(plan, batch, options.time, list(years))
    if not plain:
        times = {name: _TIME for name, only_time in years.items() if only_time and name not in asked}
        plan, sample = _ready_to_tune(job, _leaving_out(plan, times), labelled)
        if plain := len(sample) < ENOUGH_ROWS:
            notes.append(
                f"{plural(len(sample), 'different row')} are too few to tune on, so this is plain mode."
            )
            plan = _leaving_out(options.applied_to(draw_plan(rows, drawn, kinds, total, tuned=False)), roles)
    if plain:
        notes += category_hints(plan, drawn, kinds)
        trained = fit_plain(job, plan, counts)
        if not options.wants_estimate:
            return _noted(trained, notes)
        held_out = hold_out_plain(trained, _deduplicated(plan, labelled, job))
    else:
        trained, held_out = fit_tuned(job, plan, sample)

    assess(trained, held_out, options)
    if timeline and (estimate := trained.params.estimate):
        later = on_later_rows(job, plan, labelled, timeline, trained.scorer())
        trained.params = replace(trained.params, estimate=replace(estimate, later=later))
        if options.time and not later:
            notes.append(
                f"By {options.time!r}, too few rows are on an earlier or a later day for an estimate."
            )
    return _noted(trained, notes)


def train_like(
    runner: Runner, target: object, weight: object, options: Options, plan: Plan, params: Hyperparameters
) -> Trained:
    changes_tuning = plan.tuned and (options.plain or options.smoothing is not None)
    if options.columns or options.group or options.time or options.positive is not None or changes_tuning:
        raise PusuError(
            f"{option('like')} takes the columns, the tuning and the threshold from the other model. "
            "Leave those options out."
        )
    counts = count(runner, labelled_rows(plan, runner.source, target, weight), plan, plan.features)
    if not counts.classes:
        raise PusuError("No row has a label. Is this the right target?")
    counts.prune(options.min_count, options.max_words)
    params = replace(with_options(params, plan, counts, options), rows=params.rows, estimate=None)
    return _noted(Trained(options.applied_to(plan), counts, params), [])


def _role(rows: Rows, asked: str | None, role: str) -> str | None:
    name = None if asked is None else require_column(asked, rows.source, role)
    if name is not None and name not in rows.names:
        raise PusuError(f"Column {name!r} holds the labels or the weights, so it cannot hold {role}.")
    return name


def _leaving_out(plan: Plan, reasons: Mapping[str, str]) -> Plan:
    """Of columns that no feature has yet."""
    return _with_columns(plan, [ignored_column(name, why) for name, why in reasons.items()])


def _with_columns(plan: Plan, columns: list[ColumnSpec]) -> Plan:
    changed = {column.name: column for column in columns}
    return (
        replace(plan, columns=tuple(changed.get(own.name, own) for own in plan.columns)) if changed else plan
    )


def _labelled(plan: Plan, drawn: RawBatch) -> RawBatch:
    has_label = read_targets(plan, drawn).codes >= 0
    return drawn if has_label.all() else drawn.take(np.flatnonzero(has_label))


def _ready_to_tune(job: Job, plan: Plan, labelled: RawBatch) -> tuple[Plan, DedupedSample]:
    """The plan with its numeric codes as categories, and the sample as that plan reads it."""
    sample = _deduplicated(plan, labelled, job)
    codes = []
    for name in codes_among_numbers(sample, job.asked):
        tallied = labelled.table[name].distinct().tallied()
        reason = plural(len(tallied), "code")
        codes.append(ColumnSpec(name, "categorical", "values", reason, normalizer=infer_normalizer(tallied)))
    plan = _with_columns(plan, codes)
    return plan, _deduplicated(plan, labelled, job) if codes else sample


def _deduplicated(plan: Plan, labelled: RawBatch, job: Job) -> DedupedSample:
    batch, targets, _ = labelled_rows_of(plan, labelled)
    check_classes(plan, np.bincount(targets.codes), list(targets.classes.values()))
    return deduplicate(plan, batch, targets, job.options.group, job.sampled)


def _noted(trained: Trained, notes: list[str]) -> Trained:
    trained.notes[:0] = notes
    if trained.counts.pruned:
        trained.notes.append(PRUNED)
    if trained.plan.variance == "sample" and not trained.plan.names_of("gaussian"):
        trained.notes.append(f"No column is gaussian, so {option('variance')} changes nothing.")
    if not trained.plan.used:
        trained.notes.append("No column is of any use, so this model predicts the prior alone.")
    return trained
