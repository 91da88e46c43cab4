"""Whether 1.234 and 1,234 are about one or about a thousand, from the cells around them."""

import re
from collections import Counter
from itertools import islice

from pusu.cells.columns import distinct, form_of
from pusu.cells.holders import Cells, as_list
from pusu.cells.values import decimal_mark, parse_number

_PROBES = 100


def _strings(cells: Cells, most: int) -> list[str]:
    if hasattr(cells, "dtype") or form_of(head := cells[:most]) != "strings":
        return []
    return [cell for cell in as_list(head) if isinstance(cell, str) and 0 < len(cell) < 40]


def _marked(texts: list[str]) -> list[str]:
    return [text for text in texts if "." in text or "," in text]


def column_mark(cells: Cells) -> str | None:
    """The decimal mark that a column of numbers shows, if it shows one."""
    if not _marked(first := _strings(cells, _PROBES)):
        return None
    if mark := decimal_mark(first):
        return mark
    every = [value for value in distinct(cells)[0] if isinstance(value, str)]
    if mark := decimal_mark(every):
        return mark
    # As decimals, 950 and 2.400 would have been written 950.000 and 2.400, or else 950 and 2.4.
    dotted = [text for text in every if "." in text]
    whole = any(re.fullmatch(r"\D*[1-9]\d{0,2}\D*", text) for text in every)
    return "," if whole and any(re.search(r"\.\d\d0", text) for text in dotted) else None


def table_mark(table: dict[str, Cells]) -> str | None:
    """The decimal mark that most of a table's columns show."""
    votes: Counter[str | None] = Counter()
    for cells in islice(table.values(), 50):
        marked = _marked(_strings(cells, 20))
        votes[decimal_mark(marked) if marked and parse_number(marked[0]) is not None else None] += 1
    return None if votes["."] == votes[","] else max(".,", key=votes.__getitem__)
