"""What a trained model can promise: on new rows, on new groups and on later rows."""

from __future__ import annotations

import dataclasses

import numpy as np
from msgspec.structs import asdict, replace

from pusu.cells.batch import RawBatch
from pusu.evidence.held_out import DedupedSample
from pusu.model.counts import labelled_rows_of
from pusu.model.params import Estimate, Performance
from pusu.model.plan import Plan
from pusu.model.scorer import Scorer
from pusu.schema.identifiers import ENOUGH_ROWS
from pusu.training.fitting import HeldOut, Job, Trained, fit_plain, fit_tuned
from pusu.training.options import Options, class_key
from pusu.training.runners import AtHand
from pusu.training.timeline import Timeline
from pusu.tuning import budgets
from pusu.tuning.estimate import FalseAlarmLimit, Predicted, choose_threshold, cross_validate_plain
from pusu.tuning.leaks import leak_notes, plain_suspects
from pusu.tuning.sample import among_known_identifiers, deduplicate

_FEWEST_LATER_ROWS = 20


def hold_out_plain(trained: Trained, sample: DedupedSample) -> HeldOut:
    plan, smoothing = trained.plan, trained.params.smoothing
    new_rows = new_groups = cross_validate_plain(plan, sample, smoothing)
    if sample.identifier:
        new_rows = cross_validate_plain(plan, among_known_identifiers(sample), smoothing)
    return HeldOut(plain_suspects(sample), new_rows, new_groups)


def assess(trained: Trained, held_out: HeldOut, options: Options) -> None:
    """Add the estimate, any threshold, and notes on leaks."""
    sample, scorer, counts = held_out.candidates.sample, trained.scorer(), trained.counts
    column = sample.identifier or options.group
    cases = [Predicted.of(scorer, sample, held_out.new_rows, new_groups=not sample.identifier)]
    if sample.identifier:
        cases.append(Predicted.of(scorer, sample, held_out.new_groups, new_groups=True))
    if rate := options.max_false_positive_rate:
        limit = FalseAlarmLimit(class_key(options.positive, trained.plan, counts), float(rate))
        threshold = choose_threshold(cases, int(counts.positions([limit.positive])[0]), limit)
        trained.params = replace(trained.params, threshold=threshold)
        scorer = trained.scorer()
    baseline = float(counts.weights.max() / counts.weights.sum())
    usual = cases[0].performance(scorer, None if sample.identifier else column)
    new_groups = cases[-1].performance(scorer, column) if column else None
    estimate = Estimate(**asdict(replace(usual, baseline_accuracy=baseline)), new_groups=new_groups)
    trained.params = replace(trained.params, estimate=estimate)
    trained.notes += leak_notes(held_out.candidates)


def assess_later(trained: Trained, job: Job, plan: Plan, drawn: RawBatch, timeline: Timeline | None) -> None:
    """Add the estimate for later rows. `plan` is as it was before tuning."""
    if not (timeline and (estimate := trained.params.estimate)):
        return
    later = _on_later_rows(job, plan, drawn, timeline, trained.scorer())
    trained.params = replace(trained.params, estimate=replace(estimate, later=later))
    if job.options.time and not later:
        trained.notes.append(
            f"By {job.options.time!r}, too few rows are on an earlier or a later day for an estimate."
        )


def _on_later_rows(
    job: Job, plan: Plan, drawn: RawBatch, timeline: Timeline, whole: Scorer
) -> Performance | None:
    """Fit a model to the sample's earlier rows, and score the rest.

    `whole` is the model of all rows, which gives the classes and any threshold.
    """
    earlier, later = timeline.split()
    if len(earlier) < ENOUGH_ROWS or len(later) < _FEWEST_LATER_ROWS:
        return None
    options = dataclasses.replace(
        job.options, positive=None, max_false_positive_rate=None, prior=None, group=None
    )
    job = job._replace(runner=AtHand(job.runner.source, drawn.take(earlier)), options=options, sampled=False)
    batch, targets, _ = labelled_rows_of(plan, drawn)
    before = labelled_rows_of(plan, drawn.take(earlier))[:2]
    if not 1 < len(before[1].classes) <= len(earlier) / 2:
        return None
    if not plan.tuned:
        trained = fit_plain(job, plan)
    elif len(sample := deduplicate(plan, *before)) >= ENOUGH_ROWS // 2:
        trained, _ = fit_tuned(job, plan, sample)
    else:
        return None

    # The sample may hold more than their share of rare classes.
    importance = whole.counts.weights / targets.class_weights()
    places = whole.counts.positions(trained.counts.classes)
    shares = whole.prior.shares[places] * trained.counts.weights / targets.class_weights()[places]
    prior = dict(zip(trained.counts.classes, (shares / (shares.sum() or 1)).tolist(), strict=True))
    scorer = Scorer(trained.plan, trained.counts, replace(trained.params, prior=prior))
    later = later[:: 1 + len(later) * len(whole.labels) // budgets.PLAIN_ESTIMATE_CELLS]
    probabilities = np.zeros((len(later), len(whole.labels)))
    probabilities[:, places] = scorer.probabilities(scorer.scores(batch.take(later)))
    _, labels, weights = targets.take(later)
    return Predicted(probabilities, labels, weights * importance[labels]).performance(whole, timeline.column)
