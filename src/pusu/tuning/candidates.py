"""The tables that selection may choose from, and their leave-one-out evidence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from pusu.distributions.log_ratio import column_evidence, grid_evidence
from pusu.evidence.binning import Binning
from pusu.evidence.held_out import INNER_FOLDS, DedupedSample
from pusu.tuning import budgets
from pusu.tuning.discretizer import BinnedColumn, Discretizer

# Finding which cases occur is worth it while there could be at most this many for each row.
_CASES_PER_ROW = 16


class Candidates:
    def __init__(
        self,
        sample: DedupedSample,
        columns: Sequence[str],
        smoothing: float,
        counted: Mapping[str, list[Binning]] | None = None,
    ) -> None:
        """`counted` has each column's binnings, where the plan has already fixed them."""
        self.sample, self.smoothing = sample, smoothing
        self.wide = len(columns) > budgets.WIDE_COLUMNS
        # A copy of a column has nothing to add, so only the first is kept.
        different: dict[bytes, Discretizer] = {}
        for name in columns:
            discretizer = Discretizer.of(sample.batch, name)
            different.setdefault(discretizer.codes.astype(np.int32).tobytes(), discretizer)
        self._discretizers = {own.column: own for own in different.values()}
        self.main_effects = {
            name: own.cut_by(counted[name])
            if counted
            else own.main_effect_binnings(self.wide, sample.n_classes)
            for name, own in self._discretizers.items()
        }
        # Rows of one class and weight, a stratum, get the same evidence from a cell.
        weights, weight_codes = np.unique(sample.targets.weights, return_inverse=True)
        strata, self._strata = np.unique(
            sample.targets.codes * np.int64(len(weights)) + weight_codes, return_inverse=True
        )
        self._stratum_classes, self._stratum_weights = strata // len(weights), weights[strata % len(weights)]

    def spare_binnings(self) -> list[Binning]:
        return [binning for own in self._discretizers.values() for binning in own.spare_binnings(self.wide)]

    def counts(self, cells: np.ndarray, n_cells: int, weights: np.ndarray | None) -> np.ndarray:
        """As (cells, classes), without the rows whose cell is `n_cells`, which means none."""
        n_classes = self.sample.n_classes
        flat = cells * np.int64(n_classes) + self.sample.targets.codes
        return np.bincount(flat, weights, (n_cells + 1) * n_classes).reshape(-1, n_classes)[:n_cells]

    def leave_one_out(self, binned: BinnedColumn, counted: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The evidence for some rows, as (rows, classes), each from counts that lack it and its group.

        `counted` is every row's weight in the counts.
        """
        grouped = self.sample.n_groups < (1 - budgets.UNHEEDED_GROUPING) * len(self.sample)
        return (self.out_of_fold if grouped else self._without_row)(binned, counted, rows)

    def out_of_fold(self, binned: BinnedColumn, counted: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Without a whole inner fold. Leaving out one row would rank it below its equals of other classes."""
        cells, n_cells, folds = binned.levels, binned.n_levels, self.sample.inner_folds
        n_cases = INNER_FOLDS * (n_cells + 1)  # a case is a fold and a cell, or none
        cases = folds * (n_cells + 1) + cells
        by_fold = self.counts(cases, n_cases, counted).reshape(INNER_FOLDS, n_cells + 1, -1)[:, :-1]
        without = (by_fold.sum(axis=0) - by_fold).astype(np.float32)
        evidence = np.zeros((INNER_FOLDS, n_cells + 1, self.sample.n_classes), np.float32)
        evidence[:, :-1] = column_evidence(without, binned.bandwidth, self.smoothing, binned.blank)
        return evidence.reshape(n_cases, -1).take(cases.take(rows), axis=0)

    def _without_row(self, binned: BinnedColumn, counted: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """It is worked out once for each case: a cell and a stratum."""
        cells, n_cells, n_strata = binned.levels, binned.n_levels, len(self._stratum_classes)
        counts = self.counts(cells, n_cells, counted).astype(np.float32)
        cases, case_of_row = (
            cells.take(rows) * np.int64(n_strata) + self._strata.take(rows),
            np.arange(len(rows)),
        )
        if n_cells * n_strata < _CASES_PER_ROW * len(rows):
            occurs = np.bincount(cases) > 0
            cases, case_of_row = np.flatnonzero(occurs), (np.cumsum(occurs) - 1).take(cases)
        cell, stratum = np.divmod(cases, n_strata)
        left_out = np.zeros((len(cases), self.sample.n_classes), np.float32)
        left_out[np.arange(len(cases)), self._stratum_classes[stratum]] = self._stratum_weights[stratum]
        evidence = grid_evidence(
            counts,
            (binned.bandwidth,),
            self.smoothing,
            np.minimum(cell, n_cells - 1),
            left_out,
            [binned.blank],
        )
        evidence[cell == n_cells] = 0
        return evidence.take(case_of_row, axis=0)
