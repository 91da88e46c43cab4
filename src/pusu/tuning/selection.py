"""Forward selection of columns, with stacking to weight them.

Each round screens the columns against the model's errors, adds the tables of those that pass, refits all the
weights, and drops what got none.
"""

from __future__ import annotations

import math
from copy import copy
from dataclasses import dataclass, field

import numpy as np

from pusu.evidence.held_out import StackingFeatures
from pusu.evidence.score_test import design_effect, gradients_and_hessians
from pusu.runtime.threads import ordered_map
from pusu.tuning import budgets
from pusu.tuning.candidates import Candidates
from pusu.tuning.discretizer import BinnedColumn
from pusu.tuning.newton import Fit, Problem, fit_weights
from pusu.tuning.screening import screen_main_effects

_RIDGE = 1.5  # the L2 penalty on a table's weight
# In log likelihood: twice what Akaike's criterion asks of one more parameter.
_LEAST_GAIN = 2.0
_FEWEST_THREADED_CELLS = 30_000  # of one table's evidence


@dataclass
class StackedModel:
    """A weight for each stacking feature that is always on offer, and then one for each group of tables."""

    candidates: Candidates
    offered: StackingFeatures
    log_prior: np.ndarray
    fit: Fit
    weight_groups: list[list[BinnedColumn]] = field(default_factory=list)
    scores: np.ndarray = field(default_factory=lambda: np.zeros(0))  # of the rows of the last fit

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
        evidence = np.empty((len(known) + len(fresh), *known.shape[1:]), np.float32)
        evidence[: len(known)] = known

        def fill(place: int) -> None:
            held_out = self.candidates.out_of_fold if by_fold else self.candidates.leave_one_out
            tables = (held_out(candidate, counted, rows) for candidate in fresh[place])
            evidence[len(known) + place] = sum(tables)

        threaded = known.shape[1] * known.shape[2] > _FEWEST_THREADED_CELLS
        list((ordered_map if threaded else map)(fill, range(len(fresh))))
        return evidence

    def refit(self, evidence: np.ndarray, counted: np.ndarray, rows: np.ndarray) -> None:
        """Rows that are not counted have no part in it."""
        sample, n_groups = self.candidates.sample, len(self.weight_groups)
        ridge = np.append(self.offered.ridge, np.full(n_groups, _RIDGE))
        signed = np.append(self.offered.signed, np.zeros(n_groups, bool))
        centre = np.append(self.offered.centre, np.zeros(n_groups))
        labels, weights = sample.targets.codes[rows], sample.scoring_weights(rows) * (counted[rows] > 0)
        problem = Problem(evidence, labels, weights, self.log_prior, ridge, signed, centre)
        self.fit = fit_weights(problem, self.fit)
        self.scores = self.fit.scores(evidence)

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
) -> StackedModel:
    """Select and fit on `rows`, with counts from the rows that `counted` weighs."""
    model = StackedModel(candidates, offered, log_prior, Fit(offered.centre, np.zeros(len(log_prior))))
    model.scores = np.zeros((len(rows), len(log_prior)))
    search = _Search(model, counted, rows)
    if candidates.main_effects:
        search.first_round()
        for _ in range(budgets.LATER_ROUNDS):
            if not search.later_round():
                break
    return model


class _Search:
    def __init__(self, model: StackedModel, counted: np.ndarray, rows: np.ndarray) -> None:
        self.model, self.candidates, self.counted, self.rows = model, model.candidates, counted, rows
        self.admitted: set[str] = set()  # columns that have been offered a weight
        self.evidence = model.evidence(counted, rows)
        if len(self.evidence):
            model.refit(self.evidence, counted, rows)

    def first_round(self) -> None:
        self._offer(self._weight_groups(budgets.OWN_WEIGHTS_AT_FIRST))
        if len(self.candidates.main_effects) > 2:
            self._try_all_together()
        self._drop_unused()

    def later_round(self) -> bool:
        """A column may tell only once others are allowed for. Says whether it found any."""
        if groups := self._weight_groups(budgets.OWN_WEIGHTS_LATER):
            self._offer(groups)
            self._drop_unused()
        return bool(groups)

    def _errors(self) -> np.ndarray:
        predicted = self.model.fit.predict(self.evidence, self.model.log_prior)
        sample = self.candidates.sample
        _, labels, weights = sample.targets.take(self.rows)
        return gradients_and_hessians(predicted, labels, weights, sample.shared_weights[self.rows])

    def _weight_groups(self, most_own: int) -> list[list[BinnedColumn]]:
        """Admits the columns that now pass. Only the weaker tables of wide data share weights."""
        if len(self.admitted) == len(self.candidates.main_effects):
            return []
        passed = screen_main_effects(self.candidates, self.rows, self._errors()).passed
        fresh = [name for name in passed if name not in self.admitted]
        self.admitted.update(fresh)
        alone = [binned for name in fresh for binned in self.candidates.main_effects[name]]
        n_own = most_own if self.candidates.wide else len(alone)
        step = max(1, math.ceil(len(alone) / budgets.SHARED_WEIGHTS))
        shared = [alone[low : low + step] for low in range(n_own, len(alone), step)]
        return [[binned] for binned in alone[:n_own]] + shared

    def _offer(self, groups: list[list[BinnedColumn]]) -> None:
        self.model.weight_groups = self.model.weight_groups + groups
        self.evidence = self.model.evidence(self.counted, self.rows, self.evidence)
        self.model.refit(self.evidence, self.counted, self.rows)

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
