"""A run of rows as it was read: cells that no one has parsed yet, and where each row came from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pusu.cells.column import Cells, concatenate
from pusu.cells.table import Table


@dataclass
class RawBatch:
    table: Table
    locate: Callable[[int], str]  # where a row is: "sales.csv, line 12"
    labels: Cells | None = None
    weights: np.ndarray | None = None
    start: int = 0  # the number of its first row in the whole input
    progress: float = 1.0  # the share of the input read so far
    original: Table | None = None  # every column under its own name, where the rows are to be written out
    # By column, a mask of the rows that did not give it. Such a cell is empty, but that is no evidence.
    omitted: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return self.table.size

    def take(self, rows: np.ndarray) -> RawBatch:
        locate = self.locate
        return self._rows(rows, lambda row: locate(int(rows[row])))

    def part(self, start: int, stop: int) -> RawBatch:
        locate = self.locate
        part = self._rows(slice(start, stop), lambda row: locate(start + row))
        original = self.original and self.original.rows(slice(start, stop))
        return replace(part, start=self.start + start, progress=self.progress, original=original)

    def _rows(self, rows: slice | np.ndarray, locate: Callable[[int], str]) -> RawBatch:
        labels = None if self.labels is None else self.labels[rows]
        weights = None if self.weights is None else self.weights[rows]
        omitted = {name: mask[rows] for name, mask in self.omitted.items()}
        return RawBatch(self.table.rows(rows), locate, labels, weights, omitted=omitted)

    def omitting(self, names: Iterable[str]) -> RawBatch:
        """The same rows, none of which gave these columns."""
        return replace(self, omitted={name: np.ones(self.size, bool) for name in names})

    @classmethod
    def concatenate(cls, batches: Sequence[RawBatch]) -> RawBatch:
        """The result does not know where its rows came from, and so keeps none of that in memory."""
        tables = [batch.table for batch in batches]
        labels = [batch.labels for batch in batches if batch.labels is not None]
        weights = [batch.weights for batch in batches if batch.weights is not None]
        omitted = {
            name: np.concatenate([batch.omitted.get(name, np.zeros(batch.size, bool)) for batch in batches])
            for name in {name for batch in batches for name in batch.omitted}
        }
        return cls(
            tables[0] if len(tables) == 1 else type(tables[0]).joined(tables),
            _somewhere,
            concatenate(labels) if labels else None,
            np.concatenate(weights) if weights else None,
            omitted=omitted,
        )


def _somewhere(row: int) -> str:
    return "A row"
