"""From a plan to a model: the passes that count, and in tuned mode the choices between them."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pusu.cells.batch import RawBatch
from pusu.evidence.held_out import DedupedSample, FullCounts
from pusu.evidence.params import LogRatioParams
from pusu.io.rows import Rows
from pusu.model.counts import Counts, labelled_rows_of
from pusu.model.params import Hyperparameters
from pusu.model.plan import Plan
from pusu.model.record import Recorder
from pusu.model.scorer import Scorer
from pusu.schema.fingerprints import fingerprints
from pusu.training.options import Options, class_key
from pusu.training.planner import check_classes
from pusu.training.runners import Both, Runner, count
from pusu.tuning.calibration import OutOfFold
from pusu.tuning.candidates import Candidates
from pusu.tuning.fingerprints import Copies
from pusu.tuning.many_values import add_on_top, leave_copies_out, many_valued
from pusu.tuning.tuner import Tuner, improves_on


@dataclasses.dataclass
class Trained:
    plan: Plan
    counts: Counts
    params: Hyperparameters
    notes: list[str] = dataclasses.field(default_factory=list)

    def scorer(self) -> Scorer:
        return Scorer(self.plan, self.counts, self.params)


class HeldOut(NamedTuple):
    """What an estimate is made from."""

    candidates: Candidates  # with the sample
    new_rows: OutOfFold  # which may see other rows with their identifier
    new_groups: OutOfFold  # which may not


class Job(NamedTuple):
    runner: Runner
    rows: Rows
    options: Options
    asked: Mapping[str, str]  # the kinds that the user chose
    sampled: bool  # the input has more rows than training's sample

    def used_rows(self, plan: Plan) -> Rows:
        return dataclasses.replace(self.rows, names={column.name: column.name for column in plan.used})


def fit_plain(job: Job, plan: Plan, counts: Counts | None = None) -> Trained:
    counts = counts or count(job.runner, job.used_rows(plan), plan, plan.features)
    check_classes(plan, counts.rows, list(counts.classes.values()))
    counts.prune(job.options.min_count, job.options.max_words)
    return Trained(plan, counts, with_options(Hyperparameters(), plan, counts, job.options))


def with_options(params: Hyperparameters, plan: Plan, counts: Counts, options: Options) -> Hyperparameters:
    smoothing = params.smoothing if options.smoothing is None else float(options.smoothing)
    prior = options.prior_for(plan, counts) or params.prior
    positive = params.positive if options.positive is None else class_key(options.positive, plan, counts)
    return replace(params, smoothing=smoothing, prior=prior, positive=positive, rows=int(counts.rows.sum()))


def fit_tuned(job: Job, plan: Plan, sample: DedupedSample) -> tuple[Trained, HeldOut]:
    from threadpoolctl import threadpool_limits

    options, last = job.options, many_valued(sample, job.sampled)
    set_aside = last.columns if last else ()
    tuner = Tuner(plan, sample, options.smoothing, options.needs_threshold, set_aside)
    early, full_counts = _count_before_tuning(job, tuner) if tuner.precounted else (None, [])
    # One thread in each BLAS call makes the sums, and so the model, the same on any number of cores.
    with threadpool_limits(1, "blas"):
        tuned = tuner.tune(full_counts)
        if gaussian_tuner := tuner.gaussian_alternative(job.asked):
            alternative = gaussian_tuner.tune([])
            tuned = alternative if improves_on(alternative, tuned) else tuned

    plan = replace(tuned.plan, features=(*tuned.plan.features, last)) if last else tuned.plan
    counts = _count_the_rest(job, plan, early)
    scales = dict(
        zip(counts.classes, (counts.weights / sample.targets.class_weights()).tolist(), strict=True)
    )
    params = replace(
        tuned.params, features=tuple(own.for_full_counts(scales) for own in tuned.params.features)
    )

    new_rows = new_groups = tuned.out_of_fold
    if last:
        held_out = leave_copies_out(last, counts.statistics[-1], sample, new_rows.rows)
        smoothing, weights, boost, new_rows, new_groups = add_on_top(
            new_rows, held_out, sample, tuner.log_prior, options.smoothing
        )
        params, own = params.scaled(boost), LogRatioParams(smoothing, weights, sample.weight_scale, {})
        params = replace(params, features=(*params.features, own))
    params = with_options(params, plan, counts, options)
    params = replace(params, smoothing=params.smoothing * sample.weight_scale)
    return Trained(plan, counts, params), HeldOut(tuner.candidates, new_rows, new_groups)


def _count_the_rest(job: Job, plan: Plan, early: Counts | None) -> Counts:
    rest = [feature for feature in plan.features if not feature.needs_full_counts]
    if early is not None and not rest:
        return early
    counts = count(job.runner, job.used_rows(plan), plan, rest)
    counts.prune(job.options.min_count, job.options.max_words)
    if early is not None:
        before, after = iter(early.statistics), iter(counts.statistics)
        counts.statistics = [next(before if own.needs_full_counts else after) for own in plan.features]
        counts.pruned |= early.pruned
    return counts


def _count_before_tuning(job: Job, tuner: Tuner) -> tuple[Counts, list[FullCounts]]:
    """One pass counts the features that need it, and finds how much of the input repeats each sampled row."""
    plan, sample = tuner.plan, tuner.sample
    prints = fingerprints(plan, sample.batch, sample.targets)
    sought, places, twins = np.unique(prints, return_inverse=True, return_counts=True)
    measure = partial(_count_with_copies, plan, Recorder(tuner.precounted), sought)
    both = job.runner.total(job.used_rows(plan), measure, "Counting words")
    # Equal rows that the sample keeps apart, in different groups, share the weight of their copies.
    counts, own_weights = both.first, (both.second.weights / twins)[places]
    counts.prune(job.options.min_count, job.options.max_words)
    return counts, [FullCounts(statistics, own_weights) for statistics in counts.statistics]


def _count_with_copies(
    plan: Plan, recorder: Recorder, sought: np.ndarray, raw: RawBatch
) -> Both[Counts, Copies]:
    batch, targets, unlabelled = labelled_rows_of(plan, raw)
    prints = fingerprints(plan, batch, targets) if batch.size else sought[:0]
    return Both(
        Counts.of_labelled(recorder.features, batch, targets, unlabelled, recorder, raw.start),
        Copies.among(sought, prints, targets.weights),
    )
