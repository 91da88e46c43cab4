"""A column of numbers or dates as floats, or an error that names the first cell that is neither."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pusu.cells.column import Cells
from pusu.cells.dates import DateFormat, date_in, is_ambiguous, readings_of
from pusu.cells.numbers import LARGEST, NumberFormat, NumberStyle, number_in
from pusu.cells.table import Table
from pusu.cells.values import plain_cell
from pusu.errors import PusuError, shorten
from pusu.wording import kind_option, unless_http

_Parsed = tuple[np.ndarray, np.ndarray | None]  # the values, and which cells hold none, if any
_PERCENT_DIGITS = 10  # 0.07 × 100 is 7.000000000000001, which could cross the edge of a bin


class Complaint(NamedTuple):
    """How to word an error about a column's cell."""

    locate: Callable[[int], str]
    what: str  # "column 'age'"
    remedy: Callable[[], str]

    def raise_if(self, wrong: np.ndarray, cells: Cells, fault: str) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            cell = plain_cell(cells[row : row + 1].to_list()[0])
            raise PusuError(f"{self.locate(row)}: {self.what} has {shorten(cell)}, {fault}. {self.remedy()}")


def parse_numbers(table: Table, name: str, trained: NumberFormat, complaint: Complaint) -> np.ndarray:
    """Finite numbers, with NaN for missing cells.

    Each depends on its own cell, the `trained` format and its file's style, and so on no other row.
    """
    cells = table[name]
    numbers, unreadable = _by_style(table, name, partial(_numbers, trained))
    if unreadable is not None:
        complaint.raise_if(unreadable, cells, "not a number")
    if not is_moderate(numbers):
        complaint.raise_if(np.abs(numbers) > LARGEST, cells, "which is infinite or too large")
    return numbers


def parse_dates(table: Table, name: str, trained: DateFormat, complaint: Complaint) -> np.ndarray:
    """Seconds since 1970, with NaN for missing cells. Like a number, each depends on no other row."""
    cells = table[name]
    seconds, unreadable = _by_style(table, name, partial(_dates, trained))
    if unreadable is not None and unreadable.any():
        row = int(unreadable.argmax())
        [cell] = cells[row : row + 1].to_list()
        if is_ambiguous(cell):
            choices = " or ".join(kind_option(name, kind) for kind in ("day-first", "month-first"))
            remedy = f"Write dates as 2024-12-31{unless_http(f', or train with {choices}')}."
            fault = "and nothing settles whether the day or the month comes first"
            complaint._replace(remedy=lambda: remedy).raise_if(unreadable, cells, fault)
        order = table.styles(name)[table.files[row]].date_order or trained.order
        fault = f"but its dates have the {order} first" if readings_of(cell) else "not a date"
        complaint.raise_if(unreadable, cells, fault)
    return seconds


def _by_style(table: Table, name: str, parse: Callable[[Cells, NumberStyle], _Parsed]) -> _Parsed:
    cells, styles = table[name], table.styles(name)
    if len(set(styles)) == 1:
        return parse(cells, styles[0])
    numbers, unreadable = np.empty(len(cells)), np.zeros(len(cells), bool)
    for style in set(styles):  # a sample of several files
        rows = np.flatnonzero(np.array([own == style for own in styles])[table.files])
        numbers[rows], failed = parse(cells[rows], style)
        unreadable[rows] = False if failed is None else failed
    return numbers, unreadable


def _one_by_one(cells: Cells, parse: Callable[[object], float | None]) -> _Parsed:
    values, codes = cells.distinct()
    parsed = list(map(parse, values))
    unreadable = np.array([number is None for number in parsed])[codes] if None in parsed else None
    return np.array(parsed, np.float64)[codes], unreadable


def _dates(trained: DateFormat, cells: Cells, style: NumberStyle) -> _Parsed:
    if (seconds := cells.plain_seconds()) is not None:
        return seconds, None
    parse = partial(date_in, written=replace(trained, order=style.date_order or trained.order))
    if not (addends := cells.date_addends()):
        return _one_by_one(cells, parse)
    seconds, unreadable = np.sum([_one_by_one(own, parse)[0] for own in addends], axis=0), None
    if len(rest := np.flatnonzero(np.isnan(seconds))):
        seconds[rest], failed = _one_by_one(cells[rest], parse)
        if failed is not None:
            unreadable = np.isin(np.arange(len(cells)), rest[failed])
    return seconds, unreadable


def _numbers(trained: NumberFormat, cells: Cells, style: NumberStyle) -> _Parsed:
    decimal, unreadable = trained.decimal_in(style), None
    numbers = cells.plain_numbers(decimal)
    if numbers is None:
        numbers, unreadable = _one_by_one(
            cells, partial(number_in, decimal=decimal, unit=trained.unit_in(style))
        )
    if (scale := trained.scale_in(style)) != 1:
        numbers = (numbers * scale).round(_PERCENT_DIGITS)
    return numbers, unreadable


def is_moderate(numbers: np.ndarray) -> bool:
    """Whether none is infinite, or so large that sums of squares could overflow."""
    flat = numbers.reshape(-1, order="A")
    with np.errstate(all="ignore"):
        quick = np.einsum("i,i", flat, flat) <= LARGEST**2
    return bool(quick or not (np.abs(flat) > LARGEST).any())
