"""Training from end to end: sample, plan, count, tune."""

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
from pusu.schema.columns import BAGS, IGNORE, ColumnSpec, ignored_column
from pusu.schema.identifiers import ENOUGH_ROWS
from pusu.schema.infer import THE_TIME, TIME
from pusu.schema.labels import read_targets
from pusu.schema.match import labelled_rows
from pusu.schema.names import require_column
from pusu.training.assessment import assess, hold_out_plain
from pusu.training.content_sample import sample_by_content
from pusu.training.fitting import Job, Trained, fit_by_default, fit_plain, fit_tuned, with_options
from pusu.training.hints import category_hints
from pusu.training.later import assess_later, backtest
from pusu.training.options import Options
from pusu.training.planner import asked_kinds, check_classes, draw_plan, training_rows
from pusu.training.runners import Runner, count
from pusu.training.survey import Survey, survey
from pusu.training.timeline import find_timeline, year_columns
from pusu.tuning import budgets
from pusu.tuning.codes import codes_among_numbers
from pusu.tuning.sample import deduplicate
from pusu.wording import option

_LEAST_TUNED_SMOOTHING = 1e-6
_NEEDS_SMOOTHING = "Tuning needs some smoothing, so this is plain mode."


def train_afresh(runner: Runner, target: object, weight: object, options: Options) -> Trained:
    rows = training_rows(runner.source, target, weight)
    options = dataclasses.replace(
        options, group=_role(rows, options.group, "the groups"), time=_role(rows, options.time, "the time")
    )
    asked = asked_kinds(rows, options.columns)
    evidence = [name for name in rows.names if rows.source.declared_kinds.get(name) != IGNORE]
    if options.first_lesson and len(evidence) == 1:
        asked = {evidence[0]: "text"}
    plain = options.plain or (options.smoothing is not None and options.smoothing < _LEAST_TUNED_SMOOTHING)
    size = budgets.PLAIN_SAMPLE_ROWS if plain and not options.needs_threshold else budgets.TUNED_SAMPLE_ROWS
    surveyed = survey(runner, rows, _kinds(options, asked), size, plain)
    job = Job(runner, rows, options, asked, surveyed.sample.size < surveyed.total)
    trained = _train_plain(job, surveyed) if plain else _train_tuned(job, surveyed)
    return _noted(trained, [] if plain == options.plain else [_NEEDS_SMOOTHING])


def _train_plain(job: Job, surveyed: Survey) -> Trained:
    plan = _as_asked(job, surveyed.plan)
    trained = fit_plain(job, plan, surveyed.counts)
    trained.notes += category_hints(plan, surveyed.sample, job.asked)
    if job.options.wants_estimate:
        labelled = _labelled(plan, surveyed.sample)
        assess(trained, hold_out_plain(trained, _deduplicated(plan, labelled, job)), job.options)
        assess_later(
            trained, job, backtest(job, plan, labelled, find_timeline(plan, labelled, job.options.time))
        )
    return trained


def _train_tuned(job: Job, surveyed: Survey) -> Trained:
    plan = _as_asked(job, surveyed.plan)
    if job.sampled:
        also = [name for name in (job.options.group, job.options.time) if name]
        labelled = sample_by_content(job.runner, job.rows, plan, also, surveyed.room)
    else:
        labelled = _labelled(plan, surveyed.sample)
    timeline = find_timeline(plan, labelled, job.options.time)
    years = year_columns(plan, Batch(labelled, plan.by_name))
    times = {name: THE_TIME for name, only_time in years.items() if only_time and name not in job.asked}
    plan, sample = _ready_to_tune(job, _leaving_out(plan, times), labelled)
    if len(sample) < ENOUGH_ROWS or sample.n_classes < 2:
        return _train_on_few(job, surveyed, plan, sample)
    if job.options.by_default and (untuned := fit_by_default(job, plan, sample.weight_scale)):
        return untuned
    trained, held_out = fit_tuned(job, plan, sample)
    assess(trained, held_out, job.options)
    assess_later(trained, job, backtest(job, plan, labelled, timeline))
    return trained


def _train_on_few(job: Job, surveyed: Survey, plan: Plan, sample: DedupedSample) -> Trained:
    """Text has default weights. A table is the textbook's, and so is text with the textbook's options."""
    options, rows = job.options, plural(len(sample), "different row")
    as_textbook = options.smoothing is not None or set(job.asked.values()) & set(BAGS)
    if not as_textbook and (trained := fit_by_default(job, plan, sample.weight_scale)):
        if options.first_lesson:
            return trained
        if not options.needs_threshold:
            note = (
                f"{rows} are too few to tune on or to estimate accuracy, so the text has default weights. "
                f"For the textbook's model, give {option('plain', True)}."
            )
            return dataclasses.replace(trained, notes=[note])
        trained, held_out = fit_tuned(job, plan, sample)
        assess(trained, held_out, options)
        return trained
    plan = draw_plan(job.rows, surveyed.sample, _kinds(options, job.asked), surveyed.total, tuned=False)
    trained = _train_plain(job, surveyed._replace(plan=plan))
    trained.notes.insert(0, f"{rows} are too few to tune on, so this is plain mode.")
    return trained


def train_like(
    runner: Runner, target: object, weight: object, options: Options, plan: Plan, params: Hyperparameters
) -> Trained:
    changes_tuning = plan.tuned and (options.plain or options.smoothing is not None)
    changes_tuning |= options.simple and any(feature.joint_name for feature in plan.features)
    if options.columns or options.group or options.time or options.needs_threshold or changes_tuning:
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


def _kinds(options: Options, asked: Mapping[str, str]) -> dict[str, str]:
    """A column with another job is not evidence, unless it was given a kind."""
    roles = ((options.group, IGNORE), (options.time, TIME))
    return {name: kind for name, kind in roles if name} | dict(asked)


def _as_asked(job: Job, plan: Plan) -> Plan:
    group = job.options.group
    reasons = {group: "the groups"} if group and group not in job.asked else {}
    return _leaving_out(job.options.applied_to(plan), reasons)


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
        reason = ("at least " if job.sampled else "") + plural(len(tallied), "code")
        codes.append(ColumnSpec(name, "categorical", "values", reason, normalizer=infer_normalizer(tallied)))
    plan = _with_columns(plan, codes)
    return plan, _deduplicated(plan, labelled, job) if codes else sample


def _deduplicated(plan: Plan, labelled: RawBatch, job: Job) -> DedupedSample:
    batch, targets, _ = labelled_rows_of(plan, labelled)
    if len(targets.classes) > 1 or not job.options.first_lesson:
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
