"""The one scorer: a row's score for a class is the log prior, plus each feature's evidence."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pusu.cells.batch import RawBatch
from pusu.distributions import posterior
from pusu.distributions.log_scores import LogScores
from pusu.distributions.priors import Prior
from pusu.errors import PusuError
from pusu.evidence.baselines import FEWEST_ROWS, Baseline, Census, Sample
from pusu.evidence.description import Scope, Term, TokenTable
from pusu.evidence.params import TextbookParams
from pusu.evidence.protocol import Context, Coverage
from pusu.model.counts import NOTHING_LEARNED, Counts
from pusu.model.params import Hyperparameters
from pusu.model.plan import Plan
from pusu.schema.batch import Batch

TIE_SLOPE = 1e-13  # favours earlier classes just enough that rounding cannot decide a tie
_SCORES_AT_ONCE = 2**20
_FEW_ROWS, _BYTES_PER_COLUMN = 100, 2**14


class Cutoff(NamedTuple):
    """One class is the verdict where its log odds against the rest exceed these, and nowhere else."""

    place: int
    log_odds: float


def decide(probabilities: np.ndarray, cutoff: Cutoff | None) -> np.ndarray:
    """Each row's class: the likeliest, unless the cutoff says otherwise. Ties go to the first."""
    ranks = probabilities * (1 - TIE_SLOPE * np.arange(probabilities.shape[1]))
    if cutoff:
        passes = posterior.log_odds(probabilities, cutoff.place) > cutoff.log_odds
        ranks[:, cutoff.place] = np.where(passes, np.inf, -np.inf)
    return ranks.argmax(axis=1)


class Scorer:
    """Derived from the three parts of a model. It must be made afresh when the counts change."""

    def __init__(self, plan: Plan, counts: Counts, params: Hyperparameters) -> None:
        if not counts.classes:
            raise PusuError(NOTHING_LEARNED)
        self.plan, self.counts, self.params = plan, counts, params
        self.labels = list(counts.classes.values())
        by_feature = params.features or [TextbookParams(params.smoothing)] * len(plan.features)
        context = Context(plan, counts.classes)
        fitted = [
            feature.fit(statistics, own, context)
            for feature, statistics, own in zip(plan.features, counts.statistics, by_feature, strict=True)
        ]
        self.features = [feature for feature in fitted if feature]
        self.prior = self._prior()
        # The biases correct the tuned weights, so they go as far as all of those give way to defaults.
        self.growth = min((feature.growth() for feature in self.features), default=0.0)
        bias = (1 - self.growth) * np.array([params.bias.get(key, 0.0) for key in counts.classes])
        self.log_prior = LogScores.log(self.prior.shares) + LogScores(bias)
        # A class that the parameters name may since have been unlearned.
        places = {key: place for place, key in enumerate(counts.classes)}
        self.cutoff: Cutoff | None = None
        if params.threshold and params.threshold.positive in places:
            self.cutoff = Cutoff(places[params.threshold.positive], params.threshold.log_odds)
        self.positive_is_named = params.positive in places
        # The place of the class that matters.
        self.positive = places.get(params.positive or "", self._rarer_of_two())

    def __reduce__(self) -> tuple[Callable[..., Scorer], tuple[object, ...]]:
        return Scorer, (self.plan, self.counts, self.params)

    def read(self, raw: RawBatch) -> Batch:
        return Batch(raw, self.plan.by_name)

    def pieces(self, raw: RawBatch) -> Iterator[RawBatch]:
        """The rows in runs whose scores take little memory, however many classes there are.

        A tuned model does so much for each cell that even a small batch is worth two threads.
        """
        step = max(1, _SCORES_AT_ONCE // len(self.labels))
        if (
            self.plan.tuned
            and raw.size > _FEW_ROWS
            and raw.table.nbytes > _BYTES_PER_COLUMN * len(self.plan.used)
        ):
            step = min(step, (raw.size + 1) // 2)
        if raw.size <= step:
            return iter([raw])
        return (raw.part(low, low + step) for low in range(0, raw.size, step))

    def scores(self, batch: Batch, coverage: Coverage | None = None) -> LogScores:
        """Joint log probabilities, as (rows, classes)."""
        scores = LogScores(np.zeros((batch.size, len(self.labels))))
        for feature in self.features:
            feature.add_scores(batch, scores, coverage)
        if coverage is not None and batch.start + batch.size >= FEWEST_ROWS:
            coverage.sample = Sample.of(self.baselines, batch)
        scores += self.log_prior
        return scores

    def probabilities(self, scores: LogScores) -> np.ndarray:
        return posterior.probabilities(scores.comparable().copy(), self.log_prior.to_real())

    def predict(self, raw: RawBatch, coverage: Coverage | None = None) -> np.ndarray:
        """From raw cells to probabilities, as (rows, classes)."""
        return posterior.probabilities(
            self.scores(self.read(raw), coverage).comparable(), self.log_prior.to_real()
        )

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Each row's class, by any threshold that the model holds."""
        return decide(probabilities, self.cutoff)

    @property
    def identifier(self) -> str | None:
        """The category that says whose row it is, where training found one and uses it."""
        estimate = self.params.estimate
        column = estimate.new_groups.column if estimate and estimate.new_groups else None
        return column if column in self.plan.names_of("categorical") else None

    def describe(self, scope: Scope) -> list[Term]:
        return [term for feature in self.features for term in feature.describe(scope)]

    @cached_property
    def baselines(self) -> list[Baseline]:
        census = Census(self.counts.rows, self.counts.weights, self.counts.pruned)
        return [baseline for feature in self.features for baseline in feature.baselines(census)]

    def _rarer_of_two(self) -> int | None:
        """By weight. Of equals it is the second, as "yes" and 1 are."""
        weights = self.counts.weights
        return int(weights[1] <= weights[0]) if len(weights) == 2 else None

    def _prior(self) -> Prior:
        chosen, weights = self.params.prior, self.counts.weights
        if isinstance(chosen, dict):
            # A class that was learned after the prior was given takes its share of the rows.
            shares = zip(self.counts.classes, weights / weights.sum(), strict=True)
            return Prior.of(np.array([chosen.get(key, share) for key, share in shares]))
        if chosen == "tokens":
            bags = [
                term.class_totals for term in self.describe(Scope.OUTLINE) if isinstance(term, TokenTable)
            ]
            return Prior.of(sum(bags, np.zeros(len(weights))))
        if chosen == "uniform":
            return Prior.of(np.ones(len(weights)))
        return Prior.of(weights, self.params.smoothing if chosen == "smoothed" else 0.0)
