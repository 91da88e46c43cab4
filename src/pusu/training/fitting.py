"""From a plan to a model: the passes that count, and in tuned mode the choices between them."""

import dataclasses
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pusu.cells.batch import RawBatch
from pusu.evidence.held_out import DedupedSample, FullCounts
from pusu.evidence.params import LogRatioParams
from pusu.evidence.terms import TermFeature
from pusu.io.rows import Rows
from pusu.model.counts import Counts, labelled_rows_of
from pusu.model.params import Hyperparameters
from pusu.model.plan import Plan
from pusu.model.record import Recorder
from pusu.model.scorer import Scorer
from pusu.runtime.blas import one_blas_thread
from pusu.schema.fingerprints import fingerprints
from pusu.training.options import Options, class_key
from pusu.training.planner import check_classes
from pusu.training.runners import Both, Runner, count
from pusu.tuning.calibration import OutOfFold, Tuned
from pusu.tuning.candidates import Candidates
from pusu.tuning.fingerprints import Copies
from pusu.tuning.joint import JointTuner
from pusu.tuning.many_values import add_on_top, leave_copies_out, many_valued
from pusu.tuning.tuner import Tuner, improves_on

_LEAST_ONCE_PRUNED = 2.5  # in rows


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


def fit_by_default(job: Job, plan: Plan, weight_scale: float) -> Trained | None:
    """A model with no tuning, if each of its columns has a feature with parameters that need none."""
    own = [feature.default_params(plan, job.options.smoothing, weight_scale) for feature in plan.features]
    if not own or len(own) < len(plan.counted) or None in own:
        return None
    counts = count(job.runner, job.used_rows(plan), plan, plan.features)
    counts.prune(job.options.min_count, job.options.max_words)
    trained = Trained(plan, counts, with_options(Hyperparameters(), plan, counts, job.options))
    trained.params = replace(
        trained.params, features=tuple(filter(None, own)), smoothing=weight_scale, rows=0
    )
    return trained


def with_options(params: Hyperparameters, plan: Plan, counts: Counts, options: Options) -> Hyperparameters:
    smoothing = params.smoothing if options.smoothing is None else float(options.smoothing)
    prior = options.prior_for(plan, counts) or params.prior
    positive = params.positive if options.positive is None else class_key(options.positive, plan, counts)
    return replace(params, smoothing=smoothing, prior=prior, positive=positive, rows=int(counts.rows.sum()))


def fit_tuned(job: Job, plan: Plan, sample: DedupedSample) -> tuple[Trained, HeldOut]:
    options, last = job.options, many_valued(sample, job.sampled)
    tuner = Tuner(plan, sample, options.smoothing, options.needs_threshold, last.columns if last else ())
    early, full_counts = _count_before_tuning(job, tuner) if tuner.precounted else (None, [])
    with one_blas_thread():
        tuned = tuner.tune(full_counts)
        if gaussian_tuner := tuner.gaussian_alternative(job.asked):
            alternative = gaussian_tuner.tune([])
            tuned = alternative if improves_on(alternative, tuned, tuner.task) else tuned
        if not options.simple and len(tuner.candidates.main_effects) > 1:
            tuned = JointTuner(tuner.task, tuned).propose(tuner.screened)
    plan = replace(tuned.plan, features=(*tuned.plan.features, last)) if last else tuned.plan
    counts = _count_the_rest(job, plan, early)
    params, held_out = finish_tuning(tuner, tuned, last, counts)
    params = with_options(params, plan, counts, options)
    params = replace(
        params, smoothing=params.smoothing * sample.weight_scale, asked_smoothing=options.smoothing
    )
    return Trained(plan, counts, params), held_out


def finish_tuning(
    tuner: Tuner, tuned: Tuned, last: TermFeature | None, counts: Counts
) -> tuple[Hyperparameters, HeldOut]:
    """What needs the counts of all rows: their scale, and the weights of the `last` feature."""
    sample, new_rows = tuner.sample, tuned.out_of_fold
    sizes = zip(counts.classes, counts.weights.tolist(), sample.targets.class_weights().tolist(), strict=True)
    scales = {key: whole / sampled for key, whole, sampled in sizes if sampled}
    params = replace(
        tuned.params, features=tuple(own.for_full_counts(scales) for own in tuned.params.features)
    )
    if not last:
        return params, HeldOut(tuner.candidates, new_rows, new_rows)
    held_out = leave_copies_out(last, counts.statistics[-1], sample, new_rows.rows)
    top = add_on_top(new_rows, held_out, sample, tuner.log_prior, tuner.task.smoothing)
    params, own = (
        params.scaled(top.boost),
        LogRatioParams(top.smoothing, top.weights, sample.weight_scale, {}),
    )
    params = replace(params, features=(*params.features, own))
    return params, HeldOut(tuner.candidates, top.scores, top.without_identifier)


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
    if counts.pruned:  # the rare terms that are left are those of the last rows, and perhaps of one class
        counts.prune(_LEAST_ONCE_PRUNED * float(np.median(own_weights)), None)
    counts.prune(job.options.min_count, job.options.max_words)
    return counts, [FullCounts(statistics, own_weights, counts.pruned) for statistics in counts.statistics]


def _count_with_copies(
    plan: Plan, recorder: Recorder, sought: np.ndarray, raw: RawBatch
) -> Both[Counts, Copies]:
    batch, targets, unlabelled = labelled_rows_of(plan, raw)
    prints = fingerprints(plan, batch, targets) if batch.size else sought[:0]
    return Both(
        Counts.of_labelled(recorder.features, batch, targets, unlabelled, recorder, raw.start),
        Copies.among(sought, prints, targets.weights),
    )
