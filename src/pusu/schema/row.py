"""One row's cells straight into two small arrays, with none of a batch's bookkeeping."""

import math
import struct
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import lru_cache, partial
from operator import call

import numpy as np

from pusu.cells.dates import date_in
from pusu.cells.numbers import number_in
from pusu.cells.values import plain_cell
from pusu.kernels.rows import NUMBER
from pusu.schema.calendar import NAMES, part_numbers
from pusu.schema.columns import ColumnSpec, Schema

type Slot = tuple[int, int]  # where a cell will be; see `kernels.rows`
type Coder = Callable[[str], int]  # from a category's key to a feature's own number for it

_NUMBER_TYPES = frozenset({float, int, bool})
_REMEMBERED_CELLS, _LONGEST_REMEMBERED = 1024, 200  # in each column; in characters


class _UnusualCell(Exception):
    """It is left to a batch, which reads it or says what is wrong with it."""


class RowLayout:
    """Features say here what they need of a row, and are told where they will find it."""

    def __init__(self) -> None:
        self.numbers: dict[str, Slot] = {}
        self.coders: dict[str, list[Coder]] = {}

    def number(self, name: str) -> Slot:
        return self.numbers.setdefault(name, (len(self.numbers), NUMBER))

    def category(self, name: str, coder: Coder) -> Slot:
        coders = self.coders.setdefault(name, [])
        coders.append(coder)
        return list(self.coders).index(name), len(coders) - 1


class RowReader:
    """Fills `numbers` and `codes` as a layout asks. Not for two threads at once."""

    def __init__(self, schema: Schema, layout: RowLayout) -> None:
        specs, depth = schema.by_name, max(map(len, layout.coders.values()), default=1)
        self.numbers, self.codes = (
            np.zeros(len(layout.numbers)),
            np.zeros((len(layout.coders), depth), np.int32),
        )
        self._numeric, self._categorical = list(layout.numbers), list(layout.coders)
        self._number_specs = [specs[name] for name in self._numeric]
        self._store_numbers = partial(struct.Struct(f"{len(self.numbers)}d").pack_into, self.numbers.data, 0)
        self._store_codes = partial(struct.Struct(f"{self.codes.nbytes}s").pack_into, self.codes.data, 0)
        # Typed, since True and 1 are equal but are different categories.
        remembered = lru_cache(_REMEMBERED_CELLS, typed=True)
        self._coders = [
            remembered(partial(_codes, specs[name], own, depth)) for name, own in layout.coders.items()
        ]
        asked = {*self._numeric, *self._categorical}
        self._derived = [spec for spec in schema.derived if spec.name in asked]
        self._dates = {source: specs[source] for spec in self._derived for source in spec.sources}
        self._unread = {spec.name for spec in schema.used} - asked

    def read(self, row: dict[str, object]) -> bool:
        """False unless the row has each used column under its exact name, and only ordinary cells."""
        if not row.keys() >= self._unread:
            return False
        try:
            cell = (row | self._derived_cells(row) if self._derived else row).__getitem__
            if self._numeric:
                numbers = list(map(cell, self._numeric))
                if not _NUMBER_TYPES.issuperset(map(type, numbers)):
                    numbers = list(map(_number, self._number_specs, numbers, strict=True))
                self._store_numbers(*numbers)
            if self._categorical:
                self._store_codes(
                    b"".join(map(call, self._coders, map(cell, self._categorical), strict=True))
                )
        except _UnusualCell, KeyError, TypeError, struct.error:  # or absent, unhashable or beyond a float
            return False
        return True

    def _derived_cells(self, row: Mapping[str, object]) -> dict[str, object]:
        seconds = {name: _seconds(spec, row[name]) for name, spec in self._dates.items()}
        return {
            spec.name: float(part_numbers(spec.part, [seconds[source] for source in spec.sources]))
            for spec in self._derived
        }


def _ordinary(cell: object) -> str | float | None:
    cell = plain_cell(cell)
    if (
        cell is None
        or isinstance(cell, int | float)
        or (isinstance(cell, str) and len(cell) <= _LONGEST_REMEMBERED)
    ):
        return cell
    raise _UnusualCell


def _number(spec: ColumnSpec, cell: object) -> object:
    if type(cell) in _NUMBER_TYPES:
        return cell
    if (cell := _ordinary(cell)) is None:
        return math.nan
    if (number := number_in(cell, spec.format.decimal, spec.format.unit)) is None:
        raise _UnusualCell
    return number


def _seconds(spec: ColumnSpec, cell: object) -> np.ndarray:
    cell = plain_cell(cell)
    if (seconds := date_in(cell if isinstance(cell, date) else _ordinary(cell), spec.dates)) is None:
        raise _UnusualCell
    return np.array(seconds, np.float64)


def _codes(spec: ColumnSpec, coders: Sequence[Coder], depth: int, cell: object) -> bytes:
    """The cell's row of `RowReader.codes`."""
    key = _key(spec, _ordinary(cell))
    return struct.pack(f"{depth}i", *(coder(key) for coder in coders), *[0] * (depth - len(coders)))


def _key(spec: ColumnSpec, cell: str | float | None) -> str:
    """A derived cell is a place among its part's names."""
    if not spec.part:
        return spec.normalizer.key(cell)
    return "" if cell is None else NAMES[spec.part][int(cell)]
