"""One row at a time, where each call into NumPy counts."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pusu.cells.numbers import LARGEST
from pusu.distributions.log_scores import LogScores
from pusu.evidence.protocol import CellClassifier
from pusu.kernels.rows import start_row
from pusu.kernels.softmax import softmax
from pusu.model.scorer import Scorer
from pusu.schema.columns import Label
from pusu.schema.match import one_row
from pusu.schema.row import RowLayout, RowReader

_CLEAR_MAJORITY = 0.500001  # no other class can tie with this
_CLEAR_LEAD = 1e-6  # nor with one that is this far ahead
# A short cut for table rows is first sought after this many, so a model that learns between every few rows
# never pays to prepare one. It is sought again each time that they double, until every feature has its own.
_ROWS_BEFORE_SHORT_CUT = 16
_STEPS_PER_ROW = 200  # a batch of one row takes as long as interpreting this many


class Prediction(NamedTuple):
    label: Label
    probabilities: dict[Label, float]


class _TableShortCut:
    """From a dict of cells to probabilities, by one compiled call for each feature that has one."""

    def __init__(self, scorer: Scorer, out: np.ndarray) -> None:
        layout, log_prior = RowLayout(), scorer.log_prior.finite
        quick = [feature.row_scorer(layout) for feature in scorer.features]
        reader = RowReader(scorer.plan, layout)
        self.slow_features = [feature for feature, own in zip(scorer.features, quick, strict=True) if not own]
        self._scorer, self._out, self._read = scorer, out, reader.read
        self._start = partial(start_row.compiled, LARGEST, log_prior, reader.numbers, out)
        self._steps = [partial(own, reader.numbers, reader.codes, out) for own in quick if own]
        self._normalise = partial(softmax.compiled, out, 0, 1, log_prior)

    def classify(self, row: dict[str, object]) -> bool:
        """Write the probabilities to `out`, or return False to leave the row to a batch."""
        if not (self._steps and self._read(row) and self._start()):
            return False
        for step in self._steps:
            step()
        if self.slow_features:
            self._add_slow_features(row)
        self._normalise()
        return True

    def _add_slow_features(self, row: dict[str, object]) -> None:
        batch, scores = self._scorer.read(one_row(self._scorer.plan, row)), LogScores(self._out)
        for feature in self.slow_features:
            feature.add_scores(batch, scores)
        self._out[:] = scores.comparable()


class RowClassifier:
    """Not for two threads at once: it reuses its output."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.labels = scorer, scorer.labels
        self._out = np.empty((1, len(self.labels)))
        self._only_feature = (
            scorer.features[0] if len(scorer.features) == 1 == len(scorer.plan.used) else None
        )
        self._short_cut: CellClassifier | None = None
        self._table: _TableShortCut | None = None
        self._table_rows, self._next_try = 0, _ROWS_BEFORE_SHORT_CUT

    def classify(self, row: object) -> Prediction:
        if self._only_feature and type(row) is str and row:
            short_cut = self._short_cut = self._short_cut or self._only_feature.cell_classifier(
                self.scorer.log_prior
            )
            if short_cut and short_cut(row.encode("utf-8", "replace"), self._out):
                return self._prediction(self._out)
        elif type(row) is dict and (table := self._table_short_cut()) and table.classify(row):
            return self._prediction(self._out)
        return self._prediction(self.scorer.predict(one_row(self.scorer.plan, row)))

    def _table_short_cut(self) -> _TableShortCut | None:
        """None until enough rows have come to repay loading Numba."""
        self._table_rows += 1
        if self._table_rows == self._next_try:
            self._next_try *= 2
            wanted = self.scorer.log_prior.zeros is None and (not self._table or self._table.slow_features)
            if wanted and start_row.for_workload(self._table_rows * _STEPS_PER_ROW) is not start_row.plain:
                self._table = _TableShortCut(self.scorer, self._out)
        return self._table

    def _prediction(self, probabilities: np.ndarray) -> Prediction:
        shares = probabilities.tolist()[0]
        best = max(shares)
        # NumPy is slow on one row, so it is asked only where the likeliest class may not be the verdict.
        clear = not self.scorer.cutoff and (best > _CLEAR_MAJORITY or best - sorted(shares)[-2] > _CLEAR_LEAD)
        verdict = shares.index(best) if clear else self.scorer.decide(probabilities)[0]
        return Prediction(self.labels[verdict], dict(zip(self.labels, shares)))  # noqa: B905
