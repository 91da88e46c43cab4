"""Evidence from many columns at once. An explanation shares it among them, and adds it to their own lines."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np

from pusu.distributions.log_scores import LogScores
from pusu.evidence.contributions import ColumnContributions, Contrast, Contributions, Detail
from pusu.evidence.protocol import Coverage, Factors, FittedFeature
from pusu.schema.batch import Batch

_MOST_PAIRS = 8
_ROWS_AT_ONCE = 512  # so that every class's evidence for them stays in the cache
_LEAST_STRENGTH = 0.25  # as a share of the strongest pair's


class FittedJoint(FittedFeature):
    columns: tuple[str, ...]

    @abstractmethod
    def add_evidence(self, batch: Batch, scores: LogScores) -> np.ndarray:
        """Returns which cells it could read, as (rows, columns)."""

    @abstractmethod
    def evidence_by_column(self, batch: Batch) -> np.ndarray:
        """The same evidence, as (rows, columns, classes)."""

    def margins_by_column(self, batch: Batch, verdicts: np.ndarray, runners_up: np.ndarray) -> np.ndarray:
        """The evidence for each row's verdict less that for its runner-up, as (rows, columns)."""
        margins = np.empty((batch.size, len(self.columns)))
        for low in range(0, batch.size, _ROWS_AT_ONCE):
            rows = np.arange(low, min(low + _ROWS_AT_ONCE, batch.size))
            evidence, places = self.evidence_by_column(batch.take(rows)), rows - low
            margins[rows] = evidence[places, :, verdicts[rows]] - evidence[places, :, runners_up[rows]]
        return margins

    def add_scores(self, batch: Batch, scores: LogScores, coverage: Coverage | None = None) -> None:
        read = self.add_evidence(batch, scores)
        if coverage is not None and coverage.informed is not None:
            coverage.informed |= read.any(axis=1)

    def contributions(self, batch: Batch) -> Contributions:
        evidence = cache(lambda: LogScores(self.evidence_by_column(batch)))

        def details(contrast: Contrast) -> list[Detail | None]:
            telling = zip(self.columns, evidence()[0].any(axis=1).tolist(), strict=True)
            return [Detail("column", (name,)) if tells else None for name, tells in telling]

        lines: list[tuple[str, ...]] = [(name,) for name in self.columns]
        margins = partial(self.margins_by_column, batch)
        return ColumnContributions(batch, lines, evidence, details, shared=True, margins=margins)

    def factors(self, row: Batch) -> Iterator[Factors]:
        """A plain model has no such evidence."""
        return iter(())


def strongest_pairs(columns: Sequence[str], strengths: np.ndarray) -> list[tuple[str, str]]:
    """From a symmetric matrix of them."""
    firsts, seconds = np.triu_indices(len(columns), 1)
    own = strengths[firsts, seconds]
    best = np.argsort(-own, kind="stable")[:_MOST_PAIRS]
    return [
        (columns[firsts[at]], columns[seconds[at]]) for at in best if own[at] > _LEAST_STRENGTH * own.max()
    ]
