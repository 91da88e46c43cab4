"""Features that give each column of numbers a parametric distribution in each class."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from pusu.distributions.exact import Factor
from pusu.distributions.log_scores import LogScores
from pusu.evidence.contributions import ColumnContributions, Contrast, Contributions, Detail, shown_cell
from pusu.evidence.held_out import FullCounts, HeldOutEvidence, HeldOutTask, StackingFeatures
from pusu.evidence.params import FeatureParams, TextbookParams
from pusu.evidence.protocol import Context, Coverage, Factors, Feature, FittedFeature
from pusu.schema.batch import Batch
from pusu.schema.typed import Numbers

# Past this many columns, there are too few rows to fit a weight to each, and all share one.
_MOST_OWN_WEIGHTS = 150


class DensityFeature(Feature, frozen=True):
    """All its columns are counted together, which is what makes wide data quick. Each gets its own weight."""

    reads = ("numbers",)

    def _weight_groups(self, task: HeldOutTask) -> list[tuple[str, ...]]:
        asked = [tuple(name for name in self.columns if name in group) for group in task.weight_groups]
        if any(asked):
            return [group for group in asked if group]
        return (
            [(name,) for name in self.columns] if len(self.columns) <= _MOST_OWN_WEIGHTS else [self.columns]
        )

    def n_stacking_features(self, task: HeldOutTask) -> int:
        return len(self._weight_groups(task))

    def held_out(self, task: HeldOutTask, n_rows: int, full: FullCounts | None) -> HeldOutEvidence:
        groups, smoothing = self._weight_groups(task), task.smoothing or task.sample.weight_scale
        scores = [
            replace(self, columns=group).out_of_fold_scores(task.sample, n_rows, [smoothing])[0].to_real()
            for group in groups
        ]

        def to_params(weights: tuple[float, ...]) -> FeatureParams:
            by_column = dict.fromkeys(self.columns, 0.0)
            for group, weight in zip(groups, weights, strict=True):
                for name in group:
                    by_column[name] += weight
            return TextbookParams(smoothing, tuple(by_column.values()))

        return HeldOutEvidence(StackingFeatures.of_log_likelihoods(scores), to_params)


class FittedDensities(FittedFeature):
    def __init__(self, columns: tuple[str, ...], params: FeatureParams, context: Context) -> None:
        if not isinstance(params, TextbookParams) or len(params.weights) not in (0, len(columns)):
            raise ValueError("its weights do not fit its columns")
        self.columns, self.smoothing, self.labels = columns, params.smoothing, list(context.classes.values())
        self.weights = np.array(params.weights) if params.weights else np.ones(len(columns))

    @abstractmethod
    def read(self, batch: Batch) -> Numbers:
        """The columns, as (rows, columns)."""

    @abstractmethod
    def log_densities(self, values: Numbers) -> LogScores:
        """Each cell's weighted evidence, as (rows, columns, classes)."""

    @abstractmethod
    def add_log_densities(self, values: Numbers, scores: LogScores) -> None:
        """Add the sum of `log_densities` over the columns, without ever holding them all."""

    @abstractmethod
    def formula(self, column: int, label: int) -> str:
        """One distribution as a textbook would give it: "normal(mean 3, variance 2)"."""

    @abstractmethod
    def in_brief(self, column: int, label: int) -> str:
        """The same in a few characters: "3 ± 1.41"."""

    def add_scores(self, batch: Batch, scores: LogScores, coverage: Coverage | None = None) -> None:
        values = self.read(batch)
        self.add_log_densities(values, scores)
        if coverage is not None and coverage.informed is not None:
            # Most often the first column alone shows that every row has a number.
            all_have = not np.isnan(values[:, 0]).any()
            coverage.informed |= all_have or ~np.isnan(np.fmax.reduce(values, axis=1))

    def contributions(self, batch: Batch) -> Contributions:
        evidence = self.log_densities(self.read(batch))

        def details(contrast: Contrast) -> list[Detail | None]:
            telling = evidence[0].any(axis=1).tolist()
            return [self._detail(place, contrast) if tells else None for place, tells in enumerate(telling)]

        return ColumnContributions(batch, [(name,) for name in self.columns], evidence, details)

    def _detail(self, column: int, contrast: Contrast) -> Detail:
        shapes = (f"{self.labels[label]} {self.in_brief(column, label)}" for label in dict.fromkeys(contrast))
        return Detail("column", (self.columns[column],), note=", ".join(shapes))

    def factors(self, row: Batch) -> Iterator[Factors]:
        evidence = self.log_densities(self.read(row))[0].to_real()
        for column, (name, logs) in enumerate(zip(self.columns, evidence.tolist(), strict=True)):
            if any(logs):
                event = f"{name} = {shown_cell(row, name)}"
                by_class = [
                    Factor(f"p({event} | {label})", self.formula(column, place), None, logs[place])
                    for place, label in enumerate(self.labels)
                ]
                yield Factors((name,), by_class)
