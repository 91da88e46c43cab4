"""Out-of-time validation: a model of the sample's earlier rows, scored on the rest."""

import dataclasses
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pusu.cells.batch import RawBatch
from pusu.model.counts import labelled_rows_of
from pusu.model.params import Performance
from pusu.model.plan import Plan
from pusu.model.scorer import Scorer
from pusu.schema.batch import Batch
from pusu.schema.identifiers import ENOUGH_ROWS
from pusu.schema.labels import Targets
from pusu.training.fitting import Job, Trained, fit_plain, fit_tuned
from pusu.training.runners import AtHand
from pusu.training.timeline import Timeline
from pusu.tuning import budgets
from pusu.tuning.estimate import Predicted
from pusu.tuning.sample import deduplicate

_FEWEST_LATER_ROWS = 20


class Backtest(NamedTuple):
    column: str  # that ordered the rows
    earlier: Trained
    batch: Batch  # of the later rows
    targets: Targets
    sampled_weights: np.ndarray  # of each class, in the whole sample

    def probabilities(self, scorer: Scorer) -> np.ndarray:
        """Of the later rows, with a column for each class of the whole sample."""
        places = [place for place, key in enumerate(self.targets.classes) if key in scorer.counts.classes]
        probabilities = np.zeros((self.batch.size, len(self.targets.classes)))
        probabilities[:, places] = scorer.probabilities(scorer.scores(self.batch))
        return probabilities

    def performance(self, whole: Scorer) -> Performance:
        """`whole` is the model of all rows, which gives the prior and any threshold."""
        plan, counts, params = self.earlier.plan, self.earlier.counts, self.earlier.params
        # The sample may hold more than their share of rare classes.
        importance, places = (
            whole.counts.weights / self.sampled_weights,
            whole.counts.positions(counts.classes),
        )
        shares = whole.prior.shares[places] * counts.weights / self.sampled_weights[places]
        prior = dict(zip(counts.classes, (shares / (shares.sum() or 1)).tolist(), strict=True))
        probabilities, (_, labels, weights) = (
            self.probabilities(Scorer(plan, counts, replace(params, prior=prior))),
            self.targets,
        )
        return Predicted(probabilities, labels, weights * importance[labels]).performance(whole, self.column)


def backtest(job: Job, plan: Plan, drawn: RawBatch, timeline: Timeline | None) -> Backtest | None:
    """None where there are too few rows on either side. `plan` is as it was before tuning."""
    if timeline is None:
        return None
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
    later = later[:: 1 + len(later) * len(targets.classes) // budgets.PLAIN_ESTIMATE_CELLS]
    scored = (batch.take(later), targets.take(later), targets.class_weights())
    if not plan.tuned:
        return Backtest(timeline.column, fit_plain(job, plan), *scored)
    if len(sample := deduplicate(plan, *before)) < ENOUGH_ROWS // 2:
        return None
    return Backtest(timeline.column, fit_tuned(job, plan, sample)[0], *scored)


def assess_later(trained: Trained, job: Job, tested: Backtest | None) -> None:
    """Add the estimate for later rows."""
    if tested and (estimate := trained.params.estimate):
        later = tested.performance(trained.scorer())
        trained.params = replace(trained.params, estimate=replace(estimate, later=later))
    if job.options.time and not tested:
        trained.notes.append(
            f"By {job.options.time!r}, too few rows are on an earlier or a later day for an estimate."
        )
