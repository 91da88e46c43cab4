"""Features whose groups are tables: a row has at most one term in each, the cell that it falls in."""

from abc import abstractmethod
from functools import cache, cached_property, partial

import numpy as np

from pusu.distributions.log_scores import LogScores
from pusu.evidence.contributions import ColumnContributions, Contrast, Contributions, Detail
from pusu.evidence.terms import FittedTerms
from pusu.kernels.reasons import add_table_margins
from pusu.runtime.arrays import lengths_to_indptr
from pusu.schema.batch import Batch
from pusu.statistics.sparse_counts import TermMatrix


class FittedTables(FittedTerms):
    @property
    @abstractmethod
    def table_columns(self) -> list[tuple[str, ...]]:
        """The columns that each table is made from."""

    def cell_note(self, term: int, columns: tuple[str, ...]) -> str:
        """What an explanation should add about the cell that a line's counts are from."""
        return ""

    def weight(self, table: int) -> float:
        assert self.likelihood.weights is not None
        return float(self.likelihood.weights[table])

    def whole_evidence(self, wanted: int = 0) -> tuple[np.ndarray, ...] | None:
        """`TermScorer.whole_table` as the arrays that kernels take, unless a factor may be zero."""
        table = self.scorer.whole_table(wanted)
        if table is None or table.has_zeros:
            return None
        return table.runs, table.classes, table.evidence.finite, table.defaults.finite

    @cached_property
    def _lines(self) -> dict[tuple[str, ...], list[int]]:
        """The tables behind each line. A tuned column is binned in several ways, and so may a pair be."""
        lines: dict[tuple[str, ...], list[int]] = {}
        for table, names in enumerate(self.table_columns):
            lines.setdefault(tuple(sorted(names, key=self.schema.places.__getitem__)), []).append(table)
        return lines

    def contributions(self, batch: Batch) -> Contributions:
        tables, cells = list(self._lines.values()), self.encode(batch).indices.reshape(batch.size, -1)

        @cache
        def lines() -> TermMatrix:
            lengths = np.tile([len(own) for own in tables], batch.size)
            return TermMatrix(lengths_to_indptr(lengths), cells[:, np.concatenate(tables)].reshape(-1))

        @cache
        def evidence() -> LogScores:
            return self.scorer.sums(lines())[0].map(lambda logs: logs.reshape(batch.size, len(tables), -1))

        table = self.whole_evidence(cells.size)
        return ColumnContributions(
            batch,
            list(self._lines),
            evidence,
            lambda contrast: self._details(lines(), evidence(), contrast),
            margins=partial(self._line_margins, cells, table) if table else None,
        )

    def _line_margins(
        self, cells: np.ndarray, table: tuple[np.ndarray, ...], verdicts: np.ndarray, runners_up: np.ndarray
    ) -> np.ndarray:
        line_of, margins = np.empty(cells.shape[1], np.int64), np.zeros((len(cells), len(self._lines)))
        for line, tables in enumerate(self._lines.values()):
            line_of[tables] = line
        add_table_margins.for_workload(4 * cells.size)(cells, line_of, *table, verdicts, runners_up, margins)
        return margins

    def _details(self, lines: TermMatrix, evidence: LogScores, contrast: Contrast) -> list[Detail | None]:
        terms = lines.indices
        known, counts = terms >= 0, np.zeros((len(terms), len(self.labels)))
        counts[known] = self.counts.dense(terms[known])
        # Of several binnings, the counts shown are from one that matters and is not nearly empty.
        pulls = np.nan_to_num(np.abs(contrast.margins(self.scorer.each(terms))), posinf=1.0)
        strengths = np.where(known, pulls * np.log1p(counts.sum(axis=1)), -1)
        # A plain term may be certain in every class, and so add zeros; a tuned one that does has no weight.
        listed = evidence[0].any(axis=1) | (not self.likelihood.tuned)
        details: list[Detail | None] = []
        for line, columns in enumerate(self._lines):
            low, high = lines.indptr[line : line + 2]
            at = low + strengths[low:high].argmax()
            if known[at] and listed[line]:
                note = self.cell_note(int(terms[at]), columns)
                details.append(
                    Detail("pair" if len(columns) > 1 else "column", columns, counts[at], note=note)
                )
            else:
                details.append(None)
        return details
