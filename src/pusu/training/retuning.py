"""New weights for a model that one `learn` has brought more rows than it was tuned on.

The plan stays, since the earlier rows are gone and their counts must still fit it. That is why training also
counts the tables that it gives no weight.
"""

import dataclasses
from contextlib import suppress
from functools import partial
from operator import iadd

import numpy as np
from msgspec.structs import replace

from pusu.cells.batch import RawBatch
from pusu.errors import PusuError, plural
from pusu.evidence.held_out import DedupedSample, FullCounts
from pusu.io.rows import Rows
from pusu.model.counts import Counts, labelled_rows_of
from pusu.model.record import row_prints
from pusu.runtime.blas import one_blas_thread
from pusu.schema.identifiers import ENOUGH_ROWS
from pusu.schema.labels import Targets
from pusu.schema.names import find_column
from pusu.training.assessment import assess
from pusu.training.content_sample import sample_by_content
from pusu.training.fitting import Trained, finish_tuning
from pusu.training.options import Options
from pusu.training.runners import Runner
from pusu.training.sampling import BottomKSample, affordable_rows, located
from pusu.tuning import budgets
from pusu.tuning.joint import JointTuner
from pusu.tuning.sample import deduplicate
from pusu.tuning.tables import CountedTables
from pusu.tuning.tuner import Tuner

# A heap of mistakes is no sample. On it, the model does under this share as well as guessing would.
_LEAST_SHARE_OF_CHANCE = 0.5


def retune(before: Trained, added: Counts, runner: Runner, rows: Rows) -> Trained:
    """A new model, with the `rows` whose counts are `added`. It keeps its tuning if they will not do."""
    plan, counts, old = before.plan, iadd(before.counts.copy(), added), before.params
    model = Trained(plan, counts, old)
    tables = CountedTables.of(plan)
    group = old.estimate and old.estimate.new_groups and old.estimate.new_groups.column
    if group and group not in rows.names:
        if not (theirs := find_column(group, rows.source.names)):
            return _kept(model, f"the new rows lack {group!r}, which made its groups")
        rows = dataclasses.replace(rows, names=rows.names | {group: theirs})
    if tables.has_pairs:
        return _kept(model, "its pairs of columns can only be weighted by training afresh")
    drawn, sampled = _sample(model, runner, rows, [group] if group else [])
    batch, targets, _ = labelled_rows_of(plan, drawn)
    targets = Targets(counts.classes, counts.positions(targets.classes)[targets.codes], targets.weights)
    try:
        sample = deduplicate(plan, batch, targets, group or None, sampled)
    except PusuError:  # the rows were counted, so it can only be their groups
        return _kept(model, f"the new rows have too few values of {group!r} to hold any out")
    if len(sample) < max(ENOUGH_ROWS, min(old.rows, drawn.size) / 2):
        return _kept(model, f"the new rows are copies of only {len(sample):,}")

    if _are_mistakes(before, sample):
        return _kept(model, "it got nearly all the new rows wrong, so they are no fair sample")

    set_aside = tables.last.columns if tables.last else ()
    bare = replace(plan, features=tables.others)
    tuner = Tuner(bare, sample, old.asked_smoothing, old.threshold is not None, set_aside, counted=tables)
    own_weights = _learned_weights(model, sample)
    full_counts = [
        FullCounts(statistics, own_weights, counts.pruned)
        for feature, statistics in zip(plan.features, counts.statistics, strict=True)
        if feature.needs_full_counts
    ]
    with one_blas_thread():
        tuned = tuner.tune(full_counts)
        tuned = JointTuner(tuner.task, tuned).reweigh(tables.joint) if tables.joint else tuned
    params, held_out = finish_tuning(tuner, tuned, tables.last, counts)
    # A threshold is checked for the weights as tuned, so those must not give way at once.
    share = 1.0 if old.threshold else float(added.weights.sum() / counts.weights.sum())
    params = replace(
        old,
        features=tuple(own.tuned_on_part(share) for own in params.features),
        bias=params.bias,
        without_joint=params.without_joint,
        with_joint=params.with_joint,
        rows=int(counts.rows.sum()),
        estimate=None,
    )
    retuned = Trained(plan, counts, params)
    assess(retuned, held_out, Options(group=group or None))
    retuned.notes = [f"Tuned again, on {'a sample of ' * sampled}the {plural(added.rows.sum(), 'new row')}."]
    if threshold := old.threshold:
        limit = Options(
            group=group or None,
            positive=counts.classes.get(threshold.positive, threshold.positive),
            max_false_positive_rate=threshold.false_positive_rate,
        )
        with suppress(PusuError):
            assess(retuned, held_out, limit)
            return retuned
        return _kept(model, "the new rows are too few to check its threshold")
    return retuned


def _are_mistakes(before: Trained, sample: DedupedSample) -> bool:
    """Tuning on such rows would find that all the old evidence misleads, and give it no weight."""
    scorer = before.scorer()
    rows = np.arange(min(len(sample), budgets.PLAIN_ESTIMATE_CELLS // len(scorer.labels)))
    verdicts = scorer.scores(sample.batch.take(rows)).comparable().argmax(axis=1)
    labels = before.counts.positions(sample.targets.classes)[sample.targets.codes[rows]]
    recalls = [np.mean(verdicts[labels == label] == label) for label in np.unique(labels[labels >= 0])]
    return len(recalls) > 1 and sum(recalls) < _LEAST_SHARE_OF_CHANCE  # any guess makes them add up to 1


def _kept(model: Trained, why: str) -> Trained:
    return dataclasses.replace(model, notes=[f"The model keeps its tuning, since {why}."])


def _sample(model: Trained, runner: Runner, rows: Rows, also: list[str]) -> tuple[RawBatch, bool]:
    """Some of the rows, and whether there are more."""
    most = budgets.TUNED_SAMPLE_ROWS
    first = runner.total(
        rows, partial(BottomKSample.of, most=most, trim_eagerly=rows.source.slow), "Sampling"
    )
    if first.seen <= first.most:
        return located(first.trim(), partial(runner.locate, rows)), False
    room = affordable_rows(most, len(rows.names), first.nbytes / first.seen)
    return sample_by_content(runner, rows, model.plan, also, room), True


def _learned_weights(model: Trained, sample: DedupedSample) -> np.ndarray:
    """How much of the counts each row is, with any copies that were learned before, if the record tells."""
    if not model.counts.record:
        return sample.targets.weights * sample.weight_scale
    prints = row_prints(model.plan.features, sample.batch, sample.targets)
    _, places, twins = np.unique(prints, return_inverse=True, return_counts=True)
    return model.counts.record.entries.held(prints).weights / twins[places]
