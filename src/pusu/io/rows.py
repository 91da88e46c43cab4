"""A source's rows, with columns under the names that a model knows them by, and with labels and weights."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from pusu.cells.batch import RawBatch
from pusu.cells.column import Cells
from pusu.cells.numbers import NumberFormat
from pusu.cells.parsing import Complaint, parse_numbers
from pusu.cells.table import ColumnTable, Table
from pusu.errors import PusuError, plural
from pusu.io.source import Source
from pusu.runtime.threads import read_ahead

# Labels or weights: the name of their column in the source, or their own cells.
type Extra = str | Cells | None


@dataclass(frozen=True)
class Rows:
    source: Source
    names: dict[str, str]  # from the model's name for each column to the source's
    labels: Extra = None
    weights: Extra = None
    whole: bool = False  # read the other columns too, to write them out again

    def locate(self, number: int) -> str:
        """Where the row with this number is. Slow: for errors."""
        return next(batch.locate(number - batch.start) for batch in self if number < batch.start + batch.size)

    def __iter__(self) -> Iterator[RawBatch]:
        extras = {"labels": self.labels, "weights": self.weights}
        given = {what: cells for what, cells in extras.items() if isinstance(cells, Cells)}
        wanted = [*self.names.values(), *(name for name in extras.values() if isinstance(name, str))]
        batches = self.source.batches(None if self.whole or not wanted else list(dict.fromkeys(wanted)))
        start = 0
        if self.source.slow:
            batches = read_ahead(batches, lambda batch: batch.table.nbytes)
        for batch in batches:
            # If too few were given, the rest is only counted, for the error below.
            if all(len(cells) >= start + batch.size for cells in given.values()):
                yield self._matched(batch, start)
            start += batch.size
        for what, cells in given.items():
            if len(cells) != start:
                raise PusuError(
                    f"There are {len(cells):,} {what} for {plural(start, 'row')}. Give one for each row."
                )

    def _matched(self, batch: RawBatch, start: int) -> RawBatch:
        table = batch.table

        def column(extra: str | Cells) -> tuple[Table, str]:
            if isinstance(extra, str):
                return table, extra
            return ColumnTable({"": extra[start : start + table.size]}, table.size), ""

        labels = weights = None
        if self.labels is not None:
            holder, name = column(self.labels)
            labels = holder[name]
        if self.weights is not None:
            weights = _parse_weights(*column(self.weights), batch.locate)
        original = table if self.whole else None
        return RawBatch(
            table.renamed(self.names), batch.locate, labels, weights, start, batch.progress, original
        )


def _parse_weights(table: Table, name: str, locate: Callable[[int], str]) -> np.ndarray:
    complaint = Complaint(locate, "the weight", lambda: "A weight is a number, zero or above.")
    weights = parse_numbers(table, name, NumberFormat(), complaint)
    complaint.raise_if(~(weights >= 0), table[name], "which is missing or negative")
    return weights.copy()  # writable and contiguous, as the kernels were compiled for
