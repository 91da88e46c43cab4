"""Forward selection of columns, with stacking to weight them.

Each round screens the columns against the model's errors, adds the tables of those that pass, refits all the
weights, and drops what got none.
"""

import math
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pusu.distributions.posterior import probabilities
from pusu.evidence.held_out import StackingFeatures
from pusu.evidence.score_test import design_effect, gradients_and_hessians
from pusu.tuning import budgets
from pusu.tuning.candidates import Candidates
from pusu.tuning.discretizer import BinnedColumn
from pusu.tuning.newton import Fit, Problem, fit_weights
from pusu.tuning.screening import screen_main_effects

_RIDGE = 1.5  # the L2 penalty on a table's weight
# In log likelihood: twice what Akaike's criterion asks of one more parameter.
_LEAST_GAIN = 2.0


class Stage(NamedTuple):
    """One fit of a search. Another fold's search starts its own from it, which saves most of the steps."""

    weight_groups: list[list[BinnedColumn]]
    fit: Fit

    def fit_for(self, weight_groups: list[list[BinnedColumn]]) -> Fit:
        """With the weights of these groups. One that it lacks gets none."""
        n_offered = len(self.fit.weights) - len(self.weight_groups)
        known = dict(zip(map(_key, self.weight_groups), self.fit.weights[n_offered:].tolist(), strict=True))
        weights = [known.get(_key(group), 0.0) for group in weight_groups]
        return Fit(np.append(self.fit.weights[:n_offered], weights), self.fit.bias)


def _key(group: list[BinnedColumn]) -> tuple[int, ...]:
    return tuple(map(id, group))


@dataclass
class StackedModel:
    """A weight for each stacking feature that is always on offer, and then one for each group of tables."""

    candidates: Candidates
    offered: StackingFeatures
    log_prior: np.ndarray
    fit: Fit
    weight_groups: list[list[BinnedColumn]] = field(default_factory=list)
    scores: np.ndarray = field(default_factory=lambda: np.zeros(0))  # of the rows of the last fit
    stages: list[Stage] = field(default_factory=list)  # a guide for the fits up to the first round's

    def evidence(
        self, counted: np.ndarray, rows: np.ndarray, known: np.ndarray | None = None, by_fold: bool = False
    ) -> np.ndarray:
        """What each weight multiplies, as (weights, rows, classes).

        `counted` is every row's weight in the tables' counts. `known` is the first part, if at hand.
        """
        if known is None:
            known = self.offered.log_likelihood_ratios
            known = known if len(rows) == known.shape[1] else known.take(rows, axis=1)
        fresh = self.weight_groups[len(known) - len(self.offered.ridge) :]
        if not fresh:
            return known
        evidence = np.zeros((len(known) + len(fresh), *known.shape[1:]), np.float32)
        evidence[: len(known)] = known
        self.candidates.add_held_out(fresh, counted, rows, evidence[len(known) :], by_fold)
        return evidence

    def refit(
        self, evidence: np.ndarray, counted: np.ndarray, rows: np.ndarray, like: Stage | None = None
    ) -> None:
        """Rows that are not counted have no part in it. It starts from the last fit, or one `like` it."""
        problem = self.problem(evidence, counted, rows)
        self.fit = fit_weights(problem, self.fit if like is None else like.fit_for(self.weight_groups))
        self.scores = self.fit.scores(evidence)
        self.stages.append(Stage(self.weight_groups, self.fit))

    def problem(self, evidence: np.ndarray, counted: np.ndarray, rows: np.ndarray) -> Problem:
        sample, n_groups = self.candidates.sample, len(self.weight_groups)
        ridge = np.append(self.offered.ridge, np.full(n_groups, _RIDGE))
        signed = np.append(self.offered.signed, np.zeros(n_groups, bool))
        centre = np.append(self.offered.centre, np.zeros(n_groups))
        labels, weights = sample.targets.codes[rows], sample.scoring_weights(rows) * (counted[rows] > 0)
        return Problem(evidence, labels, weights, self.log_prior, ridge, signed, centre)

    def drop_unused(self) -> np.ndarray:
        """Forget the groups that have no weight, and say which weights stay."""
        n_offered = len(self.offered.ridge)
        kept = (self.fit.weights > 0) | (np.arange(len(self.fit.weights)) < n_offered)
        self.weight_groups = [
            group for group, stays in zip(self.weight_groups, kept[n_offered:], strict=True) if stays
        ]
        self.fit = self.fit._replace(weights=self.fit.weights[kept])
        return kept


def forward_select(
    candidates: Candidates,
    offered: StackingFeatures,
    log_prior: np.ndarray,
    counted: np.ndarray,
    rows: np.ndarray,
    guide: Iterable[Stage] = (),
) -> StackedModel:
    """Select and fit on `rows`, with counts from the rows that `counted` weighs.

    The `guide` only gives each fit a place to start: the problem is convex, so it ends at the same one, to
    within the tolerance.
    """
    model = StackedModel(candidates, offered, log_prior, Fit(offered.centre, np.zeros(len(log_prior))))
    model.scores = np.zeros((len(rows), len(log_prior)))
    search = _Search(model, counted, rows, guide)
    if candidates.main_effects:
        search.first_round()
        for _ in range(budgets.LATER_ROUNDS):
            if not search.later_round():
                break
    return model


class _Search:
    def __init__(
        self, model: StackedModel, counted: np.ndarray, rows: np.ndarray, guide: Iterable[Stage]
    ) -> None:
        self.guide = iter(guide)
        self.model, self.candidates, self.counted, self.rows = model, model.candidates, counted, rows
        self.admitted: set[str] = set()  # columns that have been offered a weight
        self.evidence = model.evidence(counted, rows)
        if len(self.evidence):
            model.refit(self.evidence, counted, rows, next(self.guide, None))

    def first_round(self) -> None:
        self._offer(self._weight_groups(budgets.OWN_WEIGHTS_AT_FIRST), next(self.guide, None))
        n_columns = len(self.candidates.main_effects)
        if n_columns > 2 and (len(self.admitted) < n_columns or self.candidates.wide):
            self._try_all_together()
        self._drop_unused()

    def later_round(self) -> bool:
        """A column may tell only once others are allowed for. Says whether it found any."""
        if groups := self._weight_groups(budgets.OWN_WEIGHTS_LATER):
            self._offer(groups)
            self._drop_unused()
        return bool(groups)

    def _errors(self) -> np.ndarray:
        predicted = probabilities(self.model.scores + self.model.log_prior, self.model.log_prior)
        sample = self.candidates.sample
        _, labels, weights = sample.targets.take(self.rows)
        return gradients_and_hessians(predicted, labels, weights, sample.shared_weights[self.rows])

    def _weight_groups(self, most_own: int) -> list[list[BinnedColumn]]:
        """Admits the columns that now pass. Only the weaker tables of wide data share weights."""
        if len(self.admitted) == len(self.candidates.main_effects):
            return []
        fresh = screen_main_effects(self.candidates, self.rows, self._errors(), self.admitted).passed
        self.admitted.update(fresh)
        alone = [binned for name in fresh for binned in self.candidates.main_effects[name]]
        n_own = most_own if self.candidates.wide else len(alone)
        step = max(1, math.ceil(len(alone) / budgets.SHARED_WEIGHTS))
        shared = [alone[low : low + step] for low in range(n_own, len(alone), step)]
        return [[binned] for binned in alone[:n_own]] + shared

    def _offer(self, groups: list[list[BinnedColumn]], like: Stage | None = None) -> None:
        self.model.weight_groups = self.model.weight_groups + groups
        self.evidence = self.model.evidence(self.counted, self.rows, self.evidence)
        self.model.refit(self.evidence, self.counted, self.rows, like)

    def _try_all_together(self) -> None:
        """Offer every column under one weight: many that are too weak alone may tell together."""
        before, evidence = copy(self.model), self.evidence
        least_gain = _LEAST_GAIN * design_effect(self.candidates.sample, self.rows, self._errors())
        self._offer([[binnings[0] for binnings in self.candidates.main_effects.values()]])
        if not self.model.fit.loss < before.fit.loss - least_gain:
            vars(self.model).update(vars(before))
            self.evidence = evidence

    def _drop_unused(self) -> None:
        self.evidence = self.evidence[self.model.drop_unused()]
