"""The ways that each column of a table might be cut into levels."""

from typing import NamedTuple

import numpy as np

from pusu.cells import columns
from pusu.model.features import keys_of
from pusu.model.plan import Column, Side
from pusu.schema.batch import Batch

# (bins, blur) for a number alone, and within a pair.
TREND = (16, 5.0)  # so blurred that it keeps little but a rise or a fall
ALONE = (TREND, (3, 0.0), (8, 0.0), (24, 0.0), (64, 0.0), (32, 2.0), (-16, 0.0))
PAIRED = ((3, 0.0), (8, 0.0), (20, 0.0))
ALONE_IF_WIDE = (TREND, (8, 0.0))
_MOST_LEVELS = 48


class Coded(NamedTuple):
    side: Side
    codes: np.ndarray  # each row's level; `size` means none
    size: int


def bin_edges(values: np.ndarray, counts: np.ndarray, bins: int) -> tuple[float, ...]:
    """Edges for equally full bins, from sorted distinct values. A very common value gets its own bin."""
    if len(values) <= bins:
        last = np.arange(len(values) - 1)
    else:
        most = counts.sum() / bins
        for _ in range(5):
            most = np.minimum(counts, most).sum() / bins
        running = np.cumsum(np.minimum(counts, most))
        last = np.unique(np.searchsorted(running, np.arange(1, bins) * running[-1] / bins - 1e-9))
        last = last[last < len(values) - 1]
    return _middles(values, last)


def _middles(values: np.ndarray, last: np.ndarray) -> tuple[float, ...]:
    pairs = zip(values[last].tolist(), values[last + 1].tolist(), strict=True)
    return tuple(
        middle if low <= (middle := float(f"{(low + high) / 2:.12g}")) < high else low for low, high in pairs
    )


def even_edges(values: np.ndarray, bins: int) -> tuple[float, ...]:
    """Edges for equally wide bins, each moved to the middle of the gap that it falls in."""
    if len(values) <= bins:
        return bin_edges(values, values, bins)
    above = np.unique(np.searchsorted(values, np.linspace(values[0], values[-1], bins + 1)[1:-1], "right"))
    return _middles(values, above[above < len(values)] - 1)


class Cutter:
    """One column of the sample."""

    def __init__(self, batch: Batch, column: Column) -> None:
        self.column, self.rows = column, batch.size
        if column.reads == "numbers":
            numbers = batch.numbers(column.name, column.decimal, column.unit)
            self.values, self.codes, self.counts = np.unique(numbers, return_inverse=True, return_counts=True)
        else:
            keys, places = keys_of(batch, column)
            self.keys = sorted(set(keys))
            self.codes = (columns.distinct(self.keys + keys)[1][len(self.keys) :]).take(places)
            self.counts = np.bincount(self.codes, minlength=len(self.keys))

    def binned(self, bins: int, blur: float = 0.0) -> Coded:
        """Negative `bins` are equally wide, and not equally full: they set apart a rare, distant cluster."""
        known = ~np.isnan(self.values)
        values = self.values[known]
        edges = bin_edges(values, self.counts[known], bins) if bins > 0 else even_edges(values, -bins)
        side = Side(self.column.name, edges, blur=blur * (len(edges) + 1) / bins if len(edges) > 3 else 0.0)
        levels = np.where(known, np.searchsorted(edges, self.values), len(side) - 1)
        return Coded(side, levels.astype(np.int32).take(self.codes), len(side))

    def _binnings(self, ways: list[tuple[int, float]]) -> list[Coded]:
        return list({coded.side: coded for coded in (self.binned(*way) for way in ways)}.values())

    def alone(self, wide: bool, classes: int) -> list[Coded]:
        if self.column.reads != "numbers":
            return [Coded(Side(self.column.name), self.codes, len(self.keys))]
        # With many classes, 64 bins may be too few to tell them apart.
        ways = ALONE_IF_WIDE if wide else (*ALONE, *([(min(4 * classes, 512), 0.8)] if classes > 26 else []))
        return self._binnings(
            [
                (bins, blur)
                for bins, blur in ways
                if bins == 3 or blur or max(8 * bins, -64 * bins) <= self.rows
            ]
        )

    def paired(self) -> list[Coded]:
        if self.column.reads == "numbers":
            return self._binnings(
                [(bins, blur) for bins, blur in PAIRED if bins == 3 or blur or 2 * bins**2 <= self.rows]
            )
        # A value that few rows have would only put a private detail into the plan.
        common = [
            code
            for code in np.argsort(-self.counts, kind="stable")[:_MOST_LEVELS]
            if self.counts[code] >= 5 and self.keys[code]
        ]
        side = Side(self.column.name, levels=tuple(self.keys[code] for code in common))
        levels = np.full(len(self.keys), len(side), np.int32)
        levels[common] = np.arange(len(common))
        if self.keys[0] == "":
            levels[0] = len(side) - 1
        return [Coded(side, levels.take(self.codes), len(side))] if common else []
