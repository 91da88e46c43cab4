"""Columns of numbers that are normally distributed within each class."""

from typing import Self

import numpy as np

from pusu.distributions import gaussian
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
from pusu.statistics.base import Statistics, Tensors
from pusu.statistics.moments import Moments


class GaussianFeature(DensityFeature, frozen=True, tag="gaussian"):
    @classmethod
    def for_columns(cls, schema: Schema, sample: Batch, tuned: bool) -> list[Self]:
        return [cls(names)] if (names := schema.names_of("gaussian")) else []

    def count(self, batch: Batch, targets: Targets) -> Statistics:
        return Moments.count(
            batch.number_table(self.columns), targets.codes, targets.weights, len(targets.classes)
        )

    def load(self, tensors: Tensors, n_classes: int) -> Statistics:
        return Moments.from_tensors(tensors, (n_classes, len(self.columns)))

    def hash_rows(self, batch: Batch) -> np.ndarray:
        return hash_table(batch.number_table(self.columns))

    def fit(self, statistics: Statistics, params: FeatureParams, context: Context) -> FittedFeature:
        assert isinstance(statistics, Moments)
        return FittedGaussian(self.columns, statistics, params, context)


class FittedGaussian(FittedDensities):
    def __init__(
        self, columns: tuple[str, ...], moments: Moments, params: FeatureParams, context: Context
    ) -> None:
        super().__init__(columns, params, context)
        self._moments = moments
        self._normal = gaussian.estimate(moments, self.weights, sample=context.schema.variance == "sample")

    def read(self, batch: Batch) -> Numbers:
        return batch.number_table(self.columns)

    def log_densities(self, values: Numbers) -> LogScores:
        return LogScores(self._normal.log_densities(values))

    def add_log_densities(self, values: Numbers, scores: LogScores) -> None:
        self._normal.add_scores(values, scores.finite)

    def formula(self, column: int, label: int) -> str:
        mean, variance = self._normal.mean[label, column], self._normal.variance[label, column]
        return f"normal(mean {mean:.6g}, variance {variance:.6g})"

    def in_brief(self, column: int, label: int) -> str:
        return f"{self._normal.mean[label, column]:.4g} ± {self._normal.variance[label, column] ** 0.5:.3g}"

    def baselines(self, census: Census) -> list[Baseline]:
        rows, mean, variance = self._moments.weight.T, self._moments.mean.T, self._moments.variance.T
        spread = Spread.of_moments(rows, mean, variance)
        return [Baseline(self.columns, self.read, census.blank_rate(rows), spread)]

    def describe(self, scope: Scope) -> list[Term]:
        normal = self._normal
        centre, scale, peak = normal.table
        formula = Quadratic(constant=peak, centre=centre, scale=scale)
        return [
            Densities(
                "normal",
                self.columns,
                self.weights,
                normal.mean,
                np.sqrt(normal.variance),
                self._moments.weight,
                formula,
            )
        ]


FEATURE = GaussianFeature
