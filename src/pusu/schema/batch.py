"""A run of rows, with its columns under the names that a model knows them by."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pusu.cells import columns, holders
from pusu.cells.holders import Cells
from pusu.cells.marks import column_mark, table_mark
from pusu.cells.values import PERCENT, canonical_str, parse_number
from pusu.errors import PusuError, listing, plural, shorten, suggest
from pusu.io.source import Source, normalize_name
from pusu.runtime.threads import prefetch


@dataclass
class Batch:
    cells: Any  # columns by name, or a 2-D array whose columns are named "1", "2", ...
    size: int
    locate: Callable[[int], str]
    labels: Cells = None
    weights: Cells = None
    start: int = 0  # the number of its first row in the whole input
    progress: float = 1.0
    original: Any = None  # the chunk as it was read
    _distinct: dict[str, tuple[list[Any], np.ndarray]] = field(default_factory=dict)
    _numbers: dict[tuple[str, str, str], np.ndarray] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Cells:
        return self.cells[name] if isinstance(self.cells, dict) else self.cells[:, int(name) - 1]

    def distinct(self, name: str) -> tuple[list[Any], np.ndarray]:
        if name not in self._distinct:
            self._distinct[name] = columns.distinct(self[name])
        return self._distinct[name]

    def numbers(self, name: str, decimal: str = ".", unit: str = "") -> np.ndarray:
        """A column's finite numbers, with NaN for missing cells."""
        key = (name, decimal, unit)
        if key not in self._numbers:
            remedy = f"Correct or empty the cell, or train with --column {name}=categorical."
            numbers = self._parsed(self[name], f"column {name!r}", remedy, self.decimal(name, decimal), unit)
            # A workbook stores 21% as 0.21.
            if unit == PERCENT and self.size >= 5 and columns.form_of(self[name]) == "numbers":
                numbers = (numbers * 100).round(10) if np.fmax.reduce(np.abs(numbers)) <= 1 else numbers
            self._numbers[key] = numbers
        return self._numbers[key]

    def decimal(self, name: str, usual: str) -> str:
        """A column's decimal mark. These rows may come from another country than those seen in training."""
        return column_mark(self[name]) or self.usual_decimal or usual

    @cached_property
    def usual_decimal(self) -> str | None:
        return table_mark(self.cells) if isinstance(self.cells, dict) else None

    def row_weights(self) -> np.ndarray:
        if self.weights is None:
            return np.ones(self.size)
        remedy = "A weight is a number, zero or above."
        weights = self._parsed(
            self.weights, "the weight", remedy, column_mark(self.weights) or ".", ""
        ).copy()
        self.refuse(~(weights >= 0), self.weights, "the weight", "which is missing or negative", remedy)
        return weights

    def _parsed(self, cells: Cells, what: str, remedy: str, decimal: str, unit: str) -> np.ndarray:
        numbers = columns.clean_numbers(cells, decimal)
        if numbers is None:
            values, codes = columns.distinct(cells)
            parsed = [number_in(value, decimal, unit) for value in values]
            self.refuse(
                np.array([number is None for number in parsed])[codes], cells, what, "not a number", remedy
            )
            numbers = np.array(parsed, np.float64)[codes]
        if not columns.moderate(numbers):
            self.refuse(
                np.abs(numbers) > columns.LARGEST, cells, what, "which is infinite or too large", remedy
            )
        return numbers

    def refuse(self, wrong: np.ndarray, cells: Cells, what: str, fault: str, remedy: str) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            cell = columns.plain_cell(holders.as_list(cells[row : row + 1])[0])
            raise PusuError(f"{self.locate(row)}: {what} has {shorten(cell)}, {fault}. {remedy}")

    def take(self, rows: np.ndarray) -> Batch:
        cells, labels, weights = (
            holders.take(part, rows) for part in (self.cells, self.labels, self.weights)
        )
        locate = self.locate
        return Batch(cells, len(rows), lambda row: locate(int(rows[row])), labels, weights)

    def part(self, start: int, stop: int) -> Batch:
        parts = (self.cells, self.labels, self.weights, self.original)
        cells, labels, weights, original = (holders.sliced(part, slice(start, stop)) for part in parts)
        size, locate = min(stop, self.size) - start, self.locate
        return Batch(
            cells,
            size,
            lambda row: locate(start + row),
            labels,
            weights,
            self.start + start,
            self.progress,
            original,
        )

    @classmethod
    def concatenate(cls, batches: Sequence[Batch]) -> Batch:
        """The result does not know where its rows came from, and so keeps none of that in memory."""
        parts = zip(*((batch.cells, batch.labels, batch.weights) for batch in batches), strict=True)
        cells, labels, weights = map(holders.concatenate, parts)
        return cls(cells, sum(batch.size for batch in batches), _somewhere, labels, weights)


def _somewhere(row: int) -> str:
    return "A row"


def number_in(cell: object, decimal: str = ".", unit: str = "") -> float | None:
    if isinstance(cell, str):
        truth = {"true": 1.0, "false": 0.0}.get(cell.strip().lower())
        return parse_number(cell, decimal, unit) if truth is None else truth
    return float(cell) if isinstance(cell, bool | float) else parse_number(canonical_str(cell))


def find_column(name: str, names: Sequence[str]) -> str | None:
    """The column that a name means, whatever its case and spacing."""
    if name in names:
        return name
    matches = [other for other in names if normalize_name(other) == normalize_name(name)]
    return matches[0] if len(matches) == 1 else None


def require_column(name: str, source: Source, role: str) -> str:
    """The column that the user named, or in a file without a header numbered."""
    if name not in source.names and re.fullmatch(r"-[1-9]\d*", name) and -int(name) <= len(source.names):
        return source.names[int(name)]
    if found := find_column(name, source.names):
        return found
    if name == "last" or (name.isdecimal() and 1 <= int(name) <= len(source.names)):
        return source.names[-1 if name == "last" else int(name) - 1]
    if source.positional:
        raise PusuError(
            f"There is no column {name!r} for {role}: the data has no header. Give a position from 1 to "
            f"{len(source.names)} or 'last', or pass --header if the first row does hold names."
        )
    raise PusuError(f"There is no column {name!r} for {role}. {suggest(name, source.names)}")


def match_columns(needed: Sequence[str], layouts: Sequence[Sequence[str]], source: Source) -> dict[str, str]:
    """The source's name for each needed column. Data without a header must have one of the given layouts."""
    if source.positional:
        for layout in layouts:
            if len(layout) == len(source.names):
                by_position = dict(zip(layout, source.names, strict=True))
                return {name: by_position[name] for name in needed}
        raise PusuError(
            f"The data has {plural(len(source.names), 'unnamed column')}, but the model was trained on "
            f"{len(layouts[0])}: {listing(layouts[0])}. Give the same columns, or name them."
        )
    present = set(source.names)
    by_loose = {} if present.issuperset(needed) else {normalize_name(name): name for name in source.names}
    found = {name: name if name in present else by_loose.get(normalize_name(name), "") for name in needed}
    if lacking := [name for name in needed if found[name] not in present]:
        raise PusuError(
            f"The data lacks {'the column' if len(lacking) == 1 else 'the columns'} {listing(lacking)}, "
            f"which the model needs. It has {listing(source.names)}. Rename a column, or add what is lacking."
        )
    return found


@dataclass(frozen=True)
class Rows:
    """A source, and which of its columns to read as what. Labels and weights are names, or cells."""

    source: Source
    names: dict[str, str]
    labels: Any = None
    weights: Any = None
    whole: bool = False  # read the other columns too, to write them out again

    def locate(self, number: int) -> str:
        return next(batch.locate(number - batch.start) for batch in self if number < batch.start + batch.size)

    def __iter__(self) -> Iterator[Batch]:
        extras = {"labels": self.labels, "weights": self.weights}
        wanted = [*self.names.values(), *(extra for extra in extras.values() if isinstance(extra, str))]
        start = 0
        chunks = self.source.chunks(None if self.whole or not wanted else list(dict.fromkeys(wanted)))
        for chunk in prefetch(chunks) if self.source.slow else chunks:
            table = chunk.cells
            if hasattr(table, "column_names"):
                table = dict(zip(table.column_names, table.columns, strict=True))
            if isinstance(table, dict):
                first = next(iter(table.values()))
                size = first.shape[0] if hasattr(first, "indptr") else len(first)
            else:
                size = len(table)
            read = Batch(table, size, chunk.locate)
            own = [
                read[extra]
                if isinstance(extra, str)
                else None
                if extra is None
                else extra[start : start + size]
                for extra in extras.values()
            ]
            as_is = not isinstance(table, dict) and all(ours == theirs for ours, theirs in self.names.items())
            cells = table if as_is else {ours: read[theirs] for ours, theirs in self.names.items()}
            if all(extra is None or len(extra) == size for extra in own):
                yield Batch(cells, size, chunk.locate, own[0], own[1], start, chunk.progress, chunk.cells)
            start += size
        for what, extra in extras.items():
            if extra is not None and not isinstance(extra, str) and len(extra) != start:
                raise PusuError(
                    f"There are {len(extra):,} {what} for {plural(start, 'row')}. Give one for each row."
                )
