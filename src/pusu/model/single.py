"""One row at a time, where each call into NumPy counts."""

from typing import NamedTuple

import numpy as np

from pusu.evidence.protocol import CellClassifier
from pusu.model.scorer import Scorer
from pusu.schema.columns import Label
from pusu.schema.match import one_row

_CLEAR_MAJORITY = 0.500001  # no other class can tie with this


class Prediction(NamedTuple):
    label: Label
    probabilities: dict[Label, float]


class RowClassifier:
    """Not for two threads at once: it reuses its output."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.labels = scorer, scorer.labels
        self._out = np.empty((1, len(self.labels)))
        self._only_feature = (
            scorer.features[0] if len(scorer.features) == 1 == len(scorer.plan.used) else None
        )
        self._short_cut: CellClassifier | None = None

    def classify(self, row: object) -> Prediction:
        if self._only_feature and type(row) is str and row:
            short_cut = self._short_cut = self._short_cut or self._only_feature.cell_classifier(
                self.scorer.log_prior
            )
            if short_cut and short_cut(row.encode("utf-8", "replace"), self._out):
                return self._prediction(self._out)
        return self._prediction(self.scorer.predict(one_row(self.scorer.plan, row)))

    def _prediction(self, probabilities: np.ndarray) -> Prediction:
        shares = probabilities.tolist()[0]
        best = max(shares)
        # NumPy is slow on one row, so it is asked only where the likeliest class may not be the verdict.
        clear = best > _CLEAR_MAJORITY and not self.scorer.cutoff
        verdict = shares.index(best) if clear else self.scorer.decide(probabilities)[0]
        return Prediction(self.labels[verdict], dict(zip(self.labels, shares)))  # noqa: B905
