"""Columns of counts, such as calls or claims, with a Poisson rate for each class.

    rate = (the class's sum + λ × the column's mean) / (the class's rows + λ)

So smoothing adds λ rows of the whole column's mean, and with λ = 0 the rate is the plain mean.
"""

import math
from typing import Self

import numpy as np

from pusu.distributions.log_scores import LogScores
from pusu.evidence.baselines import Baseline, Census, Spread
from pusu.evidence.densities import DensityFeature, FittedDensities
from pusu.evidence.description import Densities, Quadratic, Scope, Term
from pusu.evidence.params import FeatureParams
from pusu.evidence.protocol import Context, FittedFeature
from pusu.schema.batch import Batch
from pusu.schema.columns import Schema
from pusu.schema.labels import Targets
from pusu.schema.stable_hashes import hash_table
from pusu.schema.typed import Numbers
from pusu.statistics import matrices
from pusu.statistics.base import Statistics, Tensors
from pusu.statistics.sparse_counts import SparseCounts, TermSet

_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in range(256)])


class PoissonFeature(DensityFeature, frozen=True, tag="poisson"):
    """Its terms are each column's sum, and then each column's number of rows that are not missing."""

    @classmethod
    def for_columns(cls, schema: Schema, sample: Batch, tuned: bool) -> list[Self]:
        return [cls(names)] if (names := schema.names_of("poisson")) else []

    def count(self, batch: Batch, targets: Targets) -> Statistics:
        values, by_class = (
            batch.counts(self.columns).values,
            (targets.codes, targets.weights, len(targets.classes)),
        )
        sums, rows = (
            matrices.count(amounts, *by_class)[0] for amounts in (values, (values >= 0).view(np.uint8))
        )
        return SparseCounts.of_dense(np.hstack([sums, rows]).T, targets.class_weights())

    def load(self, tensors: Tensors, n_classes: int) -> Statistics:
        return SparseCounts.from_tensors(
            tensors, TermSet(1, np.zeros(2 * len(self.columns), np.int32)), n_classes
        )

    def hash_rows(self, batch: Batch) -> np.ndarray:
        return hash_table(batch.counts(self.columns).values)

    def fit(self, statistics: Statistics, params: FeatureParams, context: Context) -> FittedFeature:
        assert isinstance(statistics, SparseCounts)
        return FittedPoisson(self.columns, statistics, params, context)


class FittedPoisson(FittedDensities):
    """log P(x) = x log rate - rate - log x!. Arrays are (columns, classes)."""

    def __init__(
        self, columns: tuple[str, ...], counts: SparseCounts, params: FeatureParams, context: Context
    ) -> None:
        super().__init__(columns, params, context)
        sums, self._rows = np.split(counts.dense(np.arange(2 * len(columns))), 2)
        self._sums = sums
        column_means = _mean(sums.sum(axis=1), self._rows.sum(axis=1), 0.0)[:, None]
        self._rates = _mean(sums + self.smoothing * column_means, self._rows + self.smoothing, column_means)
        # A column of only zeros says nothing, though any other count would rule out every class.
        self._weights = self.weights[:, None] * (column_means > 0)
        self._slopes, self._constants = (
            self._weights * LogScores.log(self._rates),
            -self._weights * self._rates,
        )

    def read(self, batch: Batch) -> Numbers:
        return batch.counts(self.columns).values

    def log_densities(self, values: Numbers) -> LogScores:
        counts, present = np.nan_to_num(values)[:, :, None], (values >= 0)[:, :, None]
        return counts * self._slopes + LogScores(
            present * self._constants - self._weights * _log_factorial(counts)
        )

    def add_log_densities(self, values: Numbers, scores: LogScores) -> None:
        counts = np.nan_to_num(values)
        scores += self._slopes.map(lambda slopes: counts @ slopes)
        scores += LogScores((values >= 0) @ self._constants - _log_factorial(counts) @ self._weights)

    def formula(self, column: int, label: int) -> str:
        return f"Poisson(rate {self._rates[column, label]:.6g})"

    def in_brief(self, column: int, label: int) -> str:
        return f"at a rate of {self._rates[column, label]:.4g}"

    def baselines(self, census: Census) -> list[Baseline]:
        spread = Spread.of_sums(self._rows, self._sums)
        return [Baseline(self.columns, self.read, census.blank_rate(self._rows), spread)]

    def describe(self, scope: Scope) -> list[Term]:
        formula = Quadratic(slope=self._slopes.map(np.transpose), constant=self._constants.T)
        rates = self._rates.T
        return [
            Densities(
                "Poisson", self.columns, self.weights, rates, np.sqrt(rates), self._rows.T, formula, least=0.0
            )
        ]


def _mean(sums: np.ndarray, rows: np.ndarray, otherwise: np.ndarray | float) -> np.ndarray:
    return np.where(rows > 0, sums / np.where(rows > 0, rows, 1), otherwise)


def _log_factorial(counts: np.ndarray) -> np.ndarray:
    """By the gamma function, so a count need not be whole. Most are small, and are looked up."""
    whole = np.minimum(counts, len(_LOG_FACTORIALS) - 1).astype(np.intp)
    logs, others = _LOG_FACTORIALS[whole], whole != counts
    different, places = np.unique(counts[others], return_inverse=True)
    logs[others] = np.array([math.lgamma(count + 1) for count in different.tolist()])[places]
    return logs


FEATURE = PoissonFeature
