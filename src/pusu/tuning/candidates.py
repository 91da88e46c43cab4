"""The tables that selection may choose from, and their leave-one-out evidence."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from pusu.distributions.log_ratio import cell_evidence, kernel_smoothed
from pusu.evidence.binning import Binning
from pusu.evidence.held_out import INNER_FOLDS, DedupedSample
from pusu.kernels.stacking import count_cells
from pusu.kernels.trees import add_cell_scores
from pusu.runtime.arrays import lengths_to_indptr
from pusu.runtime.threads import ordered_map
from pusu.tuning import budgets
from pusu.tuning.discretizer import BinnedColumn, Discretizer

_CELLS_AT_ONCE = 2**19  # tables × rows × classes
_MOST_THREADED_CELLS = 2**22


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
        strata, places = np.unique(
            sample.targets.codes * np.int64(len(weights)) + weight_codes, return_inverse=True
        )
        self._strata = places
        self._stratum_classes, self._stratum_weights = strata // len(weights), weights[strata % len(weights)]

    def spare_binnings(self) -> list[Binning]:
        return [binning for own in self._discretizers.values() for binning in own.spare_binnings(self.wide)]

    def counts(
        self, cells: np.ndarray, n_cells: int, weights: np.ndarray, by_fold: bool = False
    ) -> np.ndarray:
        """From each row's `cells` (tables, rows), as (cells, classes) or (cells, inner folds × classes)."""
        sample = self.sample
        places = sample.targets.codes + sample.n_classes * sample.inner_folds * by_fold
        counts = np.zeros((n_cells, sample.n_classes * (INNER_FOLDS if by_fold else 1)))
        count_cells.for_workload(cells.size)(cells, places, weights, counts)
        return counts

    def add_held_out(
        self,
        groups: Sequence[Sequence[BinnedColumn]],
        counted: np.ndarray,
        rows: np.ndarray,
        evidence: np.ndarray,
        by_fold: bool = False,
    ) -> None:
        """Add each group of tables to `evidence` (groups, rows, classes), from counts that lack the row.

        `counted` is every row's weight in the counts. With `by_fold`, or where rows are in groups, the counts
        lack the row's whole inner fold. Leaving out one row ranks it below its equals of other classes, which
        does no harm to the weights but would to an estimate.
        """
        by_fold |= self.sample.n_groups < (1 - budgets.UNHEEDED_GROUPING) * len(self.sample)
        places = (place for place, group in enumerate(groups) for _ in group)
        # A table that is too large for the budget by itself is not joined by others on other threads.
        threaded = len(self.sample) * self.sample.n_classes <= _MOST_THREADED_CELLS
        for cases, by_case in (ordered_map if threaded else map)(
            lambda tables: self._cases(tables, counted, rows, by_fold),
            self._in_runs([binned for group in groups for binned in group]),
        ):
            add = add_cell_scores.for_workload(cases.size * self.sample.n_classes)
            for table in range(len(cases)):
                add(cases[table : table + 1], by_case, evidence[next(places)])

    def _in_runs(self, tables: list[BinnedColumn]) -> Iterator[list[BinnedColumn]]:
        """As many at a time as repay NumPy's calls, and stay in the cache."""
        step = max(1, _CELLS_AT_ONCE // (len(self.sample) * self.sample.n_classes))
        return (tables[low : low + step] for low in range(0, len(tables), step))

    def _cases(
        self, tables: list[BinnedColumn], counted: np.ndarray, rows: np.ndarray, by_fold: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's case in each table, as (tables, rows), and each case's evidence, as (cases, classes).

        A case is a cell and what is left out of it: a fold, or a row of one stratum.
        """
        sample, starts = self.sample, lengths_to_indptr(np.array([own.n_levels for own in tables]))
        cells = np.array([own.levels for own in tables], np.int32) + starts[:-1, None].astype(np.int32)
        counts = self.counts(cells, starts[-1], counted, by_fold).astype(np.float32)
        totals = counts[: starts[1]].sum(axis=0)  # the same for all, since every row is in some cell of each
        blank = np.zeros(len(counts), bool)
        for own, start, end in zip(tables, starts[:-1], starts[1:], strict=True):
            if own.bandwidth:
                counts[start:end] = kernel_smoothed(counts[start:end], (own.bandwidth,))
            if own.blank is not None:
                blank[start + own.blank] = True

        parts, n_parts = (
            (sample.inner_folds, INNER_FOLDS) if by_fold else (self._strata, len(self._stratum_classes))
        )
        cells, parts = cells.take(rows, axis=1), parts.take(rows).astype(np.int32)
        if len(counts) * n_parts < cells.size:
            cases = cells * n_parts + parts
            cell, part = np.arange(len(counts)).repeat(n_parts), np.tile(np.arange(n_parts), len(counts))
        else:  # few rows would share a case
            cases = np.arange(cells.size, dtype=np.int32).reshape(cells.shape)
            cell, part = cells.reshape(-1).astype(np.intp), np.tile(parts, len(tables))

        leave_out = self._without_fold if by_fold else self._without_row
        return cases, cell_evidence(*leave_out(counts, totals, cell, part), self.smoothing, blank.take(cell))

    def _without_fold(
        self, counts: np.ndarray, totals: np.ndarray, cell: np.ndarray, fold: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each case's counts and totals, as (cases, classes), from (cells, folds × classes) and its sum."""
        shape = (-1, INNER_FOLDS, self.sample.n_classes)
        others = 1 - np.eye(INNER_FOLDS, dtype=np.float32)  # sums all the folds but one
        counts, totals = ((others @ own.reshape(shape)).reshape(-1, shape[-1]) for own in (counts, totals))
        return counts.take(cell * INNER_FOLDS + fold, axis=0), totals.take(fold, axis=0)

    def _without_row(
        self, counts: np.ndarray, totals: np.ndarray, cell: np.ndarray, stratum: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same from (cells, classes) and its sum."""
        left_out = np.zeros((len(cell), self.sample.n_classes), np.float32)
        left_out[np.arange(len(cell)), self._stratum_classes[stratum]] = self._stratum_weights[stratum]
        return counts.take(cell, axis=0) - left_out, totals - left_out
