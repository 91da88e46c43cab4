"""Whether 1,234 is about one or about a thousand, and 03/04/2024 in March, from the cells around them.

This is asked once of each file's head, and once of training's sample; never of a batch.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from pusu.cells.column import Cells
from pusu.cells.dates import Order, date_order
from pusu.cells.numbers import NumberStyle, Separator, decimal_separator, number_in, parse_number
from pusu.cells.table import Table

_LONGEST_NUMBER = 40  # characters
_FIRST_CELLS = 4  # most columns of numbers show their separator at once
_VOTING_CELLS, _MOST_VOTERS = 20, 50
_MOST_WORDS = 20  # after this many different cells that are no number, a column is taken to hold none
_NUMERIC_DATE = re.compile(r"(?:\w+,? )?\s*\d\d?[-/.] ?\d\d?[-/.] ?\d\d")


class _Shown(NamedTuple):
    decimal: Separator | None
    separators: str


def number_styles(table: Table, names: Sequence[str]) -> dict[str, NumberStyle]:
    """The style of each of these columns of strings."""
    shown = {name: _shown(table[name]) for name in names}
    # An address or a list may hold 12,14 too, so only columns of numbers have a say in the others.
    voters = (name for name, own in shown.items() if own.decimal and _is_numbers(table[name][:_VOTING_CELLS]))
    votes = Counter(shown[name].decimal for name in islice(voters, _MOST_VOTERS))
    usual: Separator | None = None
    if votes["."] != votes[","]:
        usual = "." if votes["."] > votes[","] else ","
    orders = _date_orders(table, names)
    return {
        name: NumberStyle(own.decimal, usual, own.separators, date_order=orders.get(name, ""))
        for name, own in shown.items()
    }


def _date_orders(table: Table, names: Sequence[str]) -> dict[str, Order]:
    """Of the columns that start with such dates. One that does not show its order takes the others'."""
    orders = {
        name: date_order(table[name].distinct().values)
        for name in names
        if any(_NUMERIC_DATE.match(str(cell)) for cell in table[name][:_VOTING_CELLS].to_list())
    }
    shown = set(orders.values()) - {""}
    return dict.fromkeys(orders, shown.pop()) if len(shown) == 1 else orders


def _shown(cells: Cells) -> _Shown:
    first = [text for text in _numbers(cells[:_FIRST_CELLS]) if "." in text or "," in text]
    if decimal := decimal_separator(first):
        return _Shown(decimal, "")
    data = cells.strings().data.tobytes()
    separators = "".join(separator for separator in ".," if separator.encode() in data)
    if not separators:
        return _Shown(None, "")
    seen = []
    for text in _numbers(cells):
        if decimal := decimal_separator([text]):
            return _Shown(decimal, separators)
        seen.append(text)
    # As decimals, 950 and 2.400 would have been written 950.000 and 2.400, or else 950 and 2.4.
    whole = any(re.fullmatch(r"\D*[1-9]\d{0,2}\D*", text) for text in seen)
    padded = any(re.search(r"\.\d\d0", text) for text in seen)
    return _Shown("," if whole and padded else None, separators)


def _numbers(cells: Cells) -> Iterator[str]:
    """The different strings that hold a number, with or without a unit after it."""
    words = 0
    for cell in dict.fromkeys(cell for cell in cells.to_list() if isinstance(cell, str)):
        if len(cell) < _LONGEST_NUMBER and _is_quantity(cell):
            yield cell
        elif (words := words + 1) > _MOST_WORDS:
            return


def _is_numbers(cells: Cells) -> bool:
    return all(number_in(cell) is not None for cell in cells.to_list() if cell is not None)


def _is_quantity(text: str) -> bool:
    return parse_number(text) is not None or parse_number(re.sub(r" ?[^\d\s]{1,6}\s*$", "", text)) is not None
