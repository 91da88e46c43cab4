"""A column of cells as floats, or an error that names the first cell that is no number."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pusu.cells.column import Cells
from pusu.cells.numbers import LARGEST, NumberFormat, NumberStyle, number_in
from pusu.cells.table import Table
from pusu.cells.values import plain_cell
from pusu.errors import PusuError, shorten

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
    cells, styles = table[name], table.styles(name)
    if len(set(styles)) == 1:
        numbers, unreadable = _parsed(cells, trained, styles[0])
    else:  # a sample of several files
        numbers, unreadable = np.empty(len(cells)), np.zeros(len(cells), bool)
        for style in set(styles):
            rows = np.flatnonzero(np.array([own == style for own in styles])[table.files])
            numbers[rows], failed = _parsed(cells[rows], trained, style)
            unreadable[rows] = False if failed is None else failed
    if unreadable is not None:
        complaint.raise_if(unreadable, cells, "not a number")
    if not is_moderate(numbers):
        complaint.raise_if(np.abs(numbers) > LARGEST, cells, "which is infinite or too large")
    return numbers


def _parsed(cells: Cells, trained: NumberFormat, style: NumberStyle) -> tuple[np.ndarray, np.ndarray | None]:
    """The numbers, and which cells hold none, if any."""
    decimal, unreadable = trained.decimal_in(style), None
    numbers = cells.plain_numbers(decimal)
    if numbers is None:
        values, codes = cells.distinct()
        parsed = [number_in(value, decimal, trained.unit_in(style)) for value in values]
        numbers = np.array(parsed, np.float64)[codes]
        if None in parsed:
            unreadable = np.array([number is None for number in parsed])[codes]
    if (scale := trained.scale_in(style)) != 1:
        numbers = (numbers * scale).round(_PERCENT_DIGITS)
    return numbers, unreadable


def is_moderate(numbers: np.ndarray) -> bool:
    """Whether none is infinite, or so large that sums of squares could overflow."""
    flat = numbers.reshape(-1, order="A")
    with np.errstate(all="ignore"):
        quick = np.einsum("i,i", flat, flat) <= LARGEST**2
    return bool(quick or not (np.abs(flat) > LARGEST).any())
