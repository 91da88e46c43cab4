"""One row at a time, where each call into NumPy counts."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pusu.cells.numbers import LARGEST
from pusu.evidence.protocol import CellClassifier, RowScorer
from pusu.kernels.rows import start_row
from pusu.kernels.softmax import softmax
from pusu.model.scorer import Scorer
from pusu.schema.columns import Label
from pusu.schema.match import one_row
from pusu.schema.row import RowLayout, RowReader

_CLEAR_MAJORITY = 0.500001  # no other class can tie with this
# A short cut for table rows is sought each time that this many have gone without, since preparing it takes
# about as long as they did. A model that learns between every few rows never pays for one.
_ROWS_BETWEEN_TRIES = 16
_STEPS_PER_ROW = 500  # a batch of one row takes as long as interpreting this many


class Prediction(NamedTuple):
    label: Label
    probabilities: dict[Label, float]


class _TableShortCut:
    """From a dict of cells to probabilities, by one compiled call for each feature."""

    def __init__(self, scorer: Scorer, reader: RowReader, features: list[RowScorer], out: np.ndarray) -> None:
        log_prior = scorer.log_prior.finite
        self._read, self._start = reader.read, partial(start_row.compiled, LARGEST, log_prior, reader.numbers, out)
        self._steps = [partial(feature, reader.numbers, reader.codes, out) for feature in features]
        self._steps.append(partial(softmax.compiled, out, 0, 1, log_prior))

    @classmethod
    def of(cls, scorer: Scorer, out: np.ndarray) -> "_TableShortCut | None":
        """None until enough rows have come to repay loading Numba, or if some feature has no short cut."""
        if scorer.log_prior.zeros is not None or scorer.plan.one_text or scorer.plan.reads_matrix:
            return None
        if start_row.for_workload(_ROWS_BETWEEN_TRIES * _STEPS_PER_ROW) is start_row.plain:
            return None
        layout, features = RowLayout(), []
        for feature in scorer.features:
            if (own := feature.row_scorer(layout)) is None:
                return None
            features.append(own)
        return cls(scorer, RowReader(scorer.plan, layout), features, out)

    def classify(self, row: dict[str, object]) -> bool:
        """Write the probabilities to `out`, or return False to leave the row to a batch."""
        if not (self._read(row) and self._start()):
            return False
        for step in self._steps:
            step()
        return True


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
        self._rows_without = 0

    def classify(self, row: object) -> Prediction:
        if self._only_feature and type(row) is str and row:
            short_cut = self._short_cut = self._short_cut or self._only_feature.cell_classifier(
                self.scorer.log_prior
            )
            if short_cut and short_cut(row.encode("utf-8", "replace"), self._out):
                return self._prediction(self._out)
        elif type(row) is dict and (table := self._table or self._seek_table()) and table.classify(row):
            return self._prediction(self._out)
        return self._prediction(self.scorer.predict(one_row(self.scorer.plan, row)))

    def _seek_table(self) -> _TableShortCut | None:
        self._rows_without += 1
        if self._rows_without % _ROWS_BETWEEN_TRIES == 0:
            self._table = _TableShortCut.of(self.scorer, self._out)
        return self._table

    def _prediction(self, probabilities: np.ndarray) -> Prediction:
        shares = probabilities.tolist()[0]
        best = max(shares)
        # NumPy is slow on one row, so it is asked only where the likeliest class may not be the verdict.
        clear = best > _CLEAR_MAJORITY and not self.scorer.cutoff
        verdict = shares.index(best) if clear else self.scorer.decide(probabilities)[0]
        return Prediction(self.labels[verdict], dict(zip(self.labels, shares)))  # noqa: B905
