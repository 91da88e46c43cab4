"""Evidence from many columns at once. An explanation shares it among them, and adds it to their own lines."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from pusu.distributions.log_scores import LogScores
from pusu.evidence.contributions import ColumnContributions, Contrast, Contributions, Detail
from pusu.evidence.protocol import Coverage, Factors, FittedFeature
from pusu.schema.batch import Batch

_MOST_PAIRS = 8
_LEAST_STRENGTH = 0.25  # as a share of the strongest pair's


class FittedJoint(FittedFeature):
    columns: tuple[str, ...]

    @abstractmethod
    def add_evidence(self, batch: Batch, scores: LogScores) -> np.ndarray:
        """Returns which cells it could read, as (rows, columns)."""

    @abstractmethod
    def evidence_by_column(self, batch: Batch) -> np.ndarray:
        """The same evidence, as (rows, columns, classes)."""

    def add_scores(self, batch: Batch, scores: LogScores, coverage: Coverage | None = None) -> None:
        read = self.add_evidence(batch, scores)
        if coverage is not None and coverage.informed is not None:
            coverage.informed |= read.any(axis=1)

    def contributions(self, batch: Batch) -> Contributions:
        evidence = LogScores(self.evidence_by_column(batch))

        def details(contrast: Contrast) -> list[Detail | None]:
            telling = zip(self.columns, evidence[0].any(axis=1).tolist(), strict=True)
            return [Detail("column", (name,)) if tells else None for name, tells in telling]

        return ColumnContributions(batch, [(name,) for name in self.columns], evidence, details, shared=True)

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
