"""Pairs of columns, each a table. A cell's evidence is what its two columns do not already say apart.

Trees dilute a sharp interaction among many weak ones, and fit what passes with time. A few pairs that stand
far out by Rao's score test do neither.
"""

import math
from collections.abc import Iterator
from typing import Self

import numpy as np

from pusu.distributions.log_ratio import grid_evidence
from pusu.evidence.binning import Binning, CategoryLevels, NumericBins, common_values, quantile_bins
from pusu.evidence.held_out import INNER_FOLDS, FullCounts, HeldOutEvidence, HeldOutTask, StackingFeatures
from pusu.evidence.params import LogRatioParams
from pusu.evidence.protocol import Proposal, Shortfall
from pusu.evidence.score_test import gradients_and_hessians, score_tables
from pusu.features.binned import BinnedFeature, Interaction
from pusu.kernels.screening import NULL_MEAN, NULL_VARIANCE, STATISTIC
from pusu.schema.batch import Batch
from pusu.schema.columns import Schema

_BINS = (3, 8, 20)  # each is tried with twice as many rows as its square
_MOST_VALUES, _MOST_COLUMNS, _MOST_PAIRS = 96, 40, 48
_SEARCH_STEPS, _EVIDENCE_CELLS = 4e8, 8e6  # pairs × rows × 2 × classes, and pairs × rows × classes
_BINNINGS_PER_COLUMN = 2
# In standard deviations. The bar is high, since the rows that choose the pairs also judge them.
_STANDING_OUT = 5.0
_SMOOTHING, _RIDGE = 0.7, 1.5


class PairFeature(BinnedFeature, frozen=True, tag="pairs"):
    joint_name = "pairs"

    @classmethod
    def for_columns(cls, schema: Schema, sample: Batch, tuned: bool) -> list[Self]:
        return []

    @classmethod
    def propose(cls, task: HeldOutTask, shortfall: Shortfall) -> Iterator[Proposal]:
        sample, (n_rows, n_classes) = task.sample, shortfall.predicted.shape
        _, labels, weights = sample.targets.take(np.arange(n_rows))
        errors = gradients_and_hessians(shortfall.predicted, labels, weights, sample.shared_weights[:n_rows])
        affordable = int(math.sqrt(2 * _SEARCH_STEPS / errors.size) / _BINNINGS_PER_COLUMN)
        binnings = [
            own
            for name in shortfall.columns[: min(affordable, _MOST_COLUMNS)]
            for own in _binnings(sample.batch, name)
        ]
        owners = np.unique([binning.column for binning in binnings], return_inverse=True)[1]
        pairs = np.argwhere(np.triu(owners[:, None] != owners))
        if not len(pairs):
            return
        alone = np.repeat(np.arange(len(binnings)), 2).reshape(-1, 2)
        levels = [binning.transform(sample.batch) for binning in binnings]
        statistics = score_tables(
            sample,
            levels,
            list(map(len, binnings)),
            np.ascontiguousarray(np.vstack([pairs, alone])),
            np.arange(n_rows),
            errors,
        )
        excess = statistics[:, STATISTIC] - statistics[:, NULL_MEAN]
        # Errors that one column explains alone would make its pair with any noise look telling.
        gains = excess[: len(pairs)] - excess[len(pairs) :].clip(0)[pairs].max(axis=1)
        deviations = np.sqrt(statistics[: len(pairs), NULL_VARIANCE])
        best: dict[tuple[str, str], Interaction] = {}  # way of binning each pair of columns
        ranked = np.argsort(deviations - gains, kind="stable")
        for places in pairs[ranked[(gains > _STANDING_OUT * deviations)[ranked]]].tolist():
            one, two = (binnings[place] for place in places)
            best.setdefault((one.column, two.column), (one, two))
        if chosen := list(best.values())[: min(_MOST_PAIRS, int(_EVIDENCE_CELLS / n_rows / n_classes))]:
            feature = cls.of(chosen, count_missing=True)
            yield Proposal(feature, feature.held_out(task, n_rows, None))

    def held_out(self, task: HeldOutTask, n_rows: int, full: FullCounts | None) -> HeldOutEvidence:
        sample, smoothing = task.sample, task.smoothing or _SMOOTHING
        terms = self.encode(sample.batch, None).indices.reshape(len(sample), -1)
        evidence = np.zeros((len(self.shapes), n_rows, sample.n_classes), np.float32)
        for own, cells, shape in zip(evidence, terms.T - self.starts[:-1, None], self.shapes, strict=True):
            n_cells, blanks = math.prod(shape), [size - 1 for size in shape]
            cases = sample.inner_folds * (n_cells + 1) + np.where(cells < 0, n_cells, cells)
            flat = cases * sample.n_classes + sample.targets.codes
            by_fold = np.bincount(
                flat, sample.targets.weights, INNER_FOLDS * (n_cells + 1) * sample.n_classes
            )
            by_fold = by_fold.reshape(INNER_FOLDS, n_cells + 1, -1)[:, :-1].astype(np.float32)
            tables = np.zeros((INNER_FOLDS, n_cells + 1, sample.n_classes), np.float32)
            for table, rest in zip(tables, by_fold.sum(axis=0) - by_fold, strict=True):
                table[:-1] = grid_evidence(
                    rest.reshape(*shape, -1), (0, 0), smoothing, np.arange(n_cells), blanks=blanks
                )
            own[:] = tables.reshape(-1, sample.n_classes).take(cases[:n_rows], axis=0)
        zeros = np.zeros(len(evidence))
        return HeldOutEvidence(
            StackingFeatures(evidence, zeros + _RIDGE, zeros.astype(bool), zeros),
            lambda weights: LogRatioParams(smoothing, weights, sample.weight_scale, {}),
        )


def _binnings(batch: Batch, name: str) -> list[Binning]:
    if batch.specs[name].reads != "numbers":
        keys = common_values(batch.categories(name), _MOST_VALUES)
        return [CategoryLevels(name, keys)] if keys else []
    cuts: list[NumericBins] = quantile_bins(
        name, batch.numbers(name), [bins for bins in _BINS if 2 * bins**2 <= batch.size]
    )
    return list(dict.fromkeys(cuts))


FEATURE = PairFeature
