"""What tuning gives a feature, and what it gets back: evidence for rows that the counts did not include.

Tuning is stacked generalisation (Wolpert, 1992): held-out evidence is the input of a logistic regression,
whose coefficients become the features' weights.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from pusu.distributions.log_scores import LogScores
from pusu.evidence.params import FeatureParams
from pusu.runtime.threads import ordered_map
from pusu.schema.batch import Batch
from pusu.schema.columns import Schema
from pusu.schema.labels import Targets
from pusu.statistics.base import Statistics

FOLDS = 5
INNER_FOLDS = 2 * FOLDS  # where rows are in groups, these stand in for leaving one row out
# A far outlier's log density would overflow single precision, so no class trails the best by more than this.
_LARGEST_GAP = 1e4
_UNIT_RIDGE = 1.0
MOSTLY = 0.6  # as a share, or as agreement
# A group is scored as at most this many rows, or as many as this quantile of the groups has.
_SCORED_ROWS, _SCORED_QUANTILE = 10, 0.9
_SCORED_COPIES = 3


class DedupedSample(Struct, frozen=True, dict=True):
    """Training's sample in a random order that depends on the rows' content alone.

    A row that could see its own copy would flatter every choice, so copies are one row, with their weights
    summed. Rows that belong together are a group, which is numbered by its first row and lies in one fold.
    """

    schema: Schema
    batch: Batch
    targets: Targets  # its weights are in multiples of `weight_scale`
    weight_scale: float  # the `typical_weight`
    groups: np.ndarray
    inner_folds: np.ndarray  # each row's, stratified by class
    identifier: str | None  # a used column whose every value lies in one group
    near_copies: np.ndarray  # finer groups, of rows that are alike for another reason than the identifier
    copies: np.ndarray  # how many rows of the input each stands for
    # Each row's first copy, where copies were kept apart as coincidences but are too many to be sure of it.
    doubtful_copies: np.ndarray | None = None

    @cached_property
    def folds(self) -> np.ndarray:
        return self.inner_folds % FOLDS

    @cached_property
    def n_groups(self) -> int:
        return n_groups(self.groups)

    def __len__(self) -> int:
        return self.batch.size

    @property
    def n_classes(self) -> int:
        return len(self.targets.classes)

    @cached_property
    def shared_weights(self) -> np.ndarray:
        """Each row's weight with that of the rows that err as it does: its group, if that has one label.

        Where most groups have several labels, one that has not is chance, and its rows stay apart.
        """
        if agreement_in_groups(self.targets.codes, self.groups) < MOSTLY:
            return self.targets.weights
        observations = _observations(self.targets.codes, self.groups)
        return np.bincount(observations, self.targets.weights)[observations]

    def scoring_weights(self, rows: np.ndarray) -> np.ndarray:
        """These rows' weights in a loss. A class's only group has none: held out, it cannot be known."""
        weights = self.targets.weights[rows] * self.discounts[rows] * self._copy_discounts[rows]
        return weights * self._in_several_groups[self.targets.codes[rows]]

    @cached_property
    def discounts(self) -> np.ndarray:
        """Each row's factor in a score, so that a few very large groups do not decide it."""
        sizes = np.bincount(self.groups)
        most = max(_SCORED_ROWS, float(np.quantile(sizes[sizes > 0], _SCORED_QUANTILE)))
        return np.minimum(1, most / sizes[self.groups])

    @cached_property
    def _copy_discounts(self) -> np.ndarray:
        """A row that is repeated far more than most is still one piece of news."""
        return np.minimum(1, _SCORED_COPIES * np.median(self.copies) / self.copies)

    @cached_property
    def _in_several_groups(self) -> np.ndarray:
        labels, any_group = self.targets.codes, np.zeros(self.n_classes, np.int64)
        any_group[labels] = self.groups
        return np.bincount(labels, self.groups != any_group[labels], self.n_classes) > 0

    def cross_validate(
        self, score_fold: Callable[[Targets, np.ndarray], list[LogScores]], n_rows: int
    ) -> list[LogScores]:
        """Out-of-fold scores for the first rows, in order, from each of several models.

        `score_fold` gets targets in which one fold weighs nothing, and the rows of that fold to score.
        """
        held = [np.flatnonzero(self.folds[:n_rows] == fold) for fold in range(FOLDS)]
        weights = self.targets.weights * self.weight_scale

        def run(fold: int) -> list[LogScores]:
            return score_fold(self.targets._replace(weights=weights * (self.folds != fold)), held[fold])

        by_fold = list(ordered_map(run, [fold for fold in range(FOLDS) if len(held[fold])]))
        order = np.argsort(np.concatenate(held))
        return [LogScores.concatenate(parts)[order] for parts in zip(*by_fold, strict=True)]


def n_groups(groups: np.ndarray) -> int:
    return int(np.count_nonzero(groups == np.arange(len(groups))))


def agreement_in_groups(codes: np.ndarray, groups: np.ndarray) -> float:
    """How much oftener than by chance rows have the code of their group's first row: Cohen's kappa."""
    later = groups != np.arange(len(groups))
    by_chance = float(np.square(np.bincount(codes) / len(codes)).sum())
    if by_chance == 1 or not later.any():
        return 0.0
    return ((codes == codes[groups])[later].mean() - by_chance) / (1 - by_chance)


def typical_weight(targets: Targets, groups: np.ndarray) -> float:
    """The median weight of one observation: a row, or a whole group if its rows all have one label."""
    totals = np.bincount(_observations(targets.codes, groups), targets.weights)
    return float(np.median(totals[totals > 0]))


def _observations(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    mixed = np.bincount(groups, labels != labels[groups])[groups] > 0
    return np.where(mixed, np.arange(len(groups)), groups)


class HeldOutTask(NamedTuple):
    sample: DedupedSample
    log_prior: np.ndarray
    smoothing: float | None  # if the user gave one
    weight_groups: Sequence[
        Collection[str]
    ] = ()  # columns that are to share a weight; else the feature chooses


class FullCounts(NamedTuple):
    statistics: Statistics  # of the whole input
    own_weights: np.ndarray  # how much of the whole input is each row of the sample, or a copy of it
    pruned: bool = False


class StackingFeatures(NamedTuple):
    """Inputs of the stacking regression. Each gets one weight, which all classes share."""

    log_likelihood_ratios: (
        np.ndarray
    )  # (features, rows, classes), float32; only differences within a row matter
    ridge: np.ndarray  # (features,): the L2 penalty on each weight
    signed: np.ndarray  # (features,): the weight may be negative
    centre: np.ndarray  # (features,): what the penalty pulls each weight toward

    @classmethod
    def of_log_likelihoods(cls, scores: Sequence[np.ndarray]) -> StackingFeatures:
        """From arrays of (rows, classes)."""
        finite = np.array(scores, np.float64)
        if not np.isfinite(finite).all():
            finite = np.nan_to_num(finite, neginf=-np.finfo(np.float64).max / 2)
        best = np.ascontiguousarray(finite.swapaxes(1, 2)).max(axis=1)  # a short last axis is slow to reduce
        ratios = np.maximum(finite - best[..., None], -_LARGEST_GAP)
        zeros = np.zeros(len(scores))
        return cls(ratios.astype(np.float32), zeros + _UNIT_RIDGE, zeros.astype(bool), zeros)

    @classmethod
    def concatenate(cls, parts: Sequence[StackingFeatures], n_rows: int, n_classes: int) -> StackingFeatures:
        if len(parts) == 1:
            return parts[0]
        none = cls(np.zeros((0, n_rows, n_classes), np.float32), np.zeros(0), np.zeros(0, bool), np.zeros(0))
        return cls(*map(np.concatenate, zip(none, *parts, strict=True)))


class HeldOutEvidence(NamedTuple):
    features: StackingFeatures
    to_params: Callable[[tuple[float, ...]], FeatureParams]  # from the weights that tuning fitted to them
