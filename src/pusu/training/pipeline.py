"""Training from end to end: sample, plan, count, tune."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from pusu.cells.batch import RawBatch
from pusu.errors import PusuError, plural
from pusu.evidence.held_out import DedupedSample, FullCounts
from pusu.evidence.protocol import Feature
from pusu.io.rows import Rows
from pusu.model.counts import PRUNED, Counts, labelled_rows_of
from pusu.model.params import Hyperparameters
from pusu.model.plan import Plan
from pusu.model.scorer import Scorer
from pusu.schema.fingerprints import fingerprints
from pusu.schema.infer import ENOUGH_ROWS
from pusu.schema.identifiers import ENOUGH_ROWS
from pusu.schema.match import labelled_rows
from pusu.training.hints import category_hints
from pusu.training.options import Options, class_key
from pusu.training.planner import asked_kinds, check_classes, draw_plan, training_rows
from pusu.training.runners import Both, Runner, count
from pusu.training.survey import survey
from pusu.tuning import budgets
from pusu.tuning.calibration import OutOfFold
from pusu.tuning.candidates import Candidates
from pusu.tuning.estimate import FalseAlarmLimit, cross_validate_plain, estimate_performance
from pusu.tuning.fingerprints import Copies
from pusu.tuning.leaks import find_leaks, plain_suspects
from pusu.tuning.sample import deduplicate
from pusu.tuning.tuner import Tuner, improves_on
from pusu.wording import kind_option, option

_LEAST_TUNED_SMOOTHING = 1e-6


@dataclasses.dataclass
class Trained:
    plan: Plan
    counts: Counts
    params: Hyperparameters
    notes: list[str] = dataclasses.field(default_factory=list)


def train_afresh(runner: Runner, target: object, weight: object, options: Options) -> Trained:
    rows = training_rows(runner.source, target, weight)
    kinds = asked_kinds(rows, options.columns)
    plain = options.plain or (options.smoothing is not None and options.smoothing < _LEAST_TUNED_SMOOTHING)
    notes = [] if plain == options.plain else ["Tuning needs some smoothing, so this is plain mode."]
    wants_estimate = options.estimate or options.positive is not None
    size = budgets.PLAIN_SAMPLE_ROWS if plain and options.positive is None else budgets.TUNED_SAMPLE_ROWS
    drawn, total, plan, counts = survey(runner, rows, kinds, size, plain)
    plan = options.applied_to(plan)

    if not plain:
        sample = _deduplicated(plan, drawn)
        if len(sample) >= ENOUGH_ROWS:
            asked_binned = [name for name, kind in kinds.items() if kind == "binned"]
            return _noted(_tuned(runner, _only_used(rows, plan), plan, sample, options, asked_binned))
        notes.append(f"{plural(len(sample), 'different row')} are too few to tune on, so this is plain mode.")
        plan = options.applied_to(draw_plan(rows, drawn, kinds, total, tuned=False))

    notes += category_hints(plan, drawn, kinds)
    counts = counts or count(runner, _only_used(rows, plan), plan, plan.features)
    check_classes(plan, counts.rows, list(counts.classes.values()))
    counts.prune(options.min_count, options.max_words)
    trained = Trained(plan, counts, _with_options(Hyperparameters(), plan, counts, options), notes)
    if wants_estimate:
        sample = _deduplicated(plan, drawn)
        out_of_fold = cross_validate_plain(plan, sample, trained.params.smoothing)
        _assess(trained, out_of_fold, plain_suspects(sample), options)
    return _noted(trained)


def train_like(
    runner: Runner, target: object, weight: object, options: Options, plan: Plan, params: Hyperparameters
) -> Trained:
    changes_tuning = plan.tuned and (options.plain or options.smoothing is not None)
    if options.columns or options.positive is not None or changes_tuning:
        raise PusuError(
            f"{option('like')} takes the columns, the tuning and the threshold from the other model. "
            "Leave those options out."
        )
    counts = count(runner, labelled_rows(plan, runner.source, target, weight), plan, plan.features)
    if not counts.classes:
        raise PusuError("No row has a label. Is this the right target?")
    counts.prune(options.min_count, options.max_words)
    params = replace(_with_options(params, plan, counts, options), rows=params.rows, estimate=None)
    return _noted(Trained(options.applied_to(plan), counts, params))


def _deduplicated(plan: Plan, drawn: RawBatch) -> DedupedSample:
    batch, targets, _ = labelled_rows_of(plan, drawn)
    check_classes(plan, np.bincount(targets.codes), list(targets.classes.values()))
    return deduplicate(plan, batch, targets)


def _only_used(rows: Rows, plan: Plan) -> Rows:
    return dataclasses.replace(rows, names={column.name: column.name for column in plan.used})


def _with_options(params: Hyperparameters, plan: Plan, counts: Counts, options: Options) -> Hyperparameters:
    smoothing = params.smoothing if options.smoothing is None else float(options.smoothing)
    prior = options.prior_for(plan, counts) or params.prior
    return replace(params, smoothing=smoothing, prior=prior, rows=int(counts.rows.sum()))


def _tuned(
    runner: Runner, rows: Rows, plan: Plan, sample: DedupedSample, options: Options, asked_binned: list[str]
) -> Trained:
    from threadpoolctl import threadpool_limits

    tuner = Tuner(plan, sample, options.smoothing, thorough=options.positive is not None)
    early, full_counts = (
        _count_before_tuning(runner, rows, tuner, options) if tuner.precounted else (None, [])
    )
    # One thread in each BLAS call makes the sums, and so the model, the same on any number of cores.
    with threadpool_limits(1, "blas"):
        tuned = tuner.tune(full_counts)
        if gaussian_tuner := tuner.gaussian_alternative(asked_binned):
            alternative = gaussian_tuner.tune([])
            tuned = alternative if improves_on(alternative, tuned) else tuned

    plan = tuned.plan
    rest = [feature for feature in plan.features if not feature.needs_full_counts]
    if early is not None and not rest:
        counts = early
    else:
        counts = count(runner, rows, plan, rest)
        counts.prune(options.min_count, options.max_words)
        if early is not None:
            before, after = iter(early.statistics), iter(counts.statistics)
            counts.statistics = [next(before if own.needs_full_counts else after) for own in plan.features]
            counts.pruned |= early.pruned

    scales = dict(
        zip(counts.classes, (counts.weights / sample.targets.class_weights()).tolist(), strict=True)
    )
    params = _with_options(tuned.params, plan, counts, options)
    by_feature = tuple(own.for_full_counts(scales) for own in params.features)
    trained = Trained(
        plan, counts, replace(params, features=by_feature, smoothing=params.smoothing * sample.weight_scale)
    )
    _assess(trained, tuned.out_of_fold, tuner.candidates, options)
    return trained


def _count_before_tuning(
    runner: Runner, rows: Rows, tuner: Tuner, options: Options
) -> tuple[Counts, list[FullCounts]]:
    """One pass counts the features that need it, and finds how much of the input repeats each fitted row."""
    plan, sample = tuner.plan, tuner.sample
    prints = fingerprints(plan, sample.batch.take(tuner.rows), sample.targets.take(tuner.rows))
    both = runner.total(
        rows, partial(_count_with_copies, plan, tuner.precounted, np.unique(prints)), "Counting words"
    )
    counts, own_weights = both.first, both.second.weights_of(prints)
    counts.prune(options.min_count, options.max_words)
    return counts, [FullCounts(statistics, own_weights) for statistics in counts.statistics]


def _count_with_copies(
    plan: Plan, features: Sequence[Feature], sought: np.ndarray, raw: RawBatch
) -> Both[Counts, Copies]:
    batch, targets, unlabelled = labelled_rows_of(plan, raw)
    prints = fingerprints(plan, batch, targets) if batch.size else sought[:0]
    return Both(
        Counts.of_labelled(features, batch, targets, unlabelled),
        Copies.among(sought, prints, targets.weights),
    )


def _assess(trained: Trained, out_of_fold: OutOfFold, suspects: Candidates, options: Options) -> None:
    """Add the estimate, any threshold, and notes on leaks."""
    plan, counts, rate = trained.plan, trained.counts, options.max_false_positive_rate
    limit = FalseAlarmLimit(class_key(options.positive, plan, counts), float(rate)) if rate else None
    trained.params = estimate_performance(
        Scorer(plan, counts, trained.params), suspects.sample, out_of_fold, limit
    )
    for name in find_leaks(suspects):
        trained.notes.append(
            f"Column {name!r} predicts the label almost perfectly alone, which often means a leak. "
            f"If it is not known before the label is, train with {kind_option(name, 'ignore')}."
        )


def _noted(trained: Trained) -> Trained:
    if trained.counts.pruned:
        trained.notes.append(PRUNED)
    if trained.plan.variance == "sample" and not trained.plan.names_of("gaussian"):
        trained.notes.append(f"No column is gaussian, so {option('variance')} changes nothing.")
    if not trained.plan.used:
        trained.notes.append("No column is of any use, so this model predicts the prior alone.")
    return trained
