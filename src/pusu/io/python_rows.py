"""A Python list as columns, whether it holds texts, tokens, dicts, rows of cells or labelled pairs."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, TypeGuard

import numpy as np

from pusu.cells.column import ListCells
from pusu.cells.table import positions
from pusu.cells.values import LISTS, plain_cell
from pusu.errors import PusuError
from pusu.io.mail.recognition import is_message
from pusu.io.mail.row import KINDS, Mail
from pusu.io.source import ReadOptions
lazy from pusu.io.mail.message import read_message

TEXT, LABEL = "text", "label"  # the names of columns that came without any
_PROBED_ROWS = 100  # that show what a list holds


class Listed(NamedTuple):
    columns: Sequence[tuple[object, list[object]]]  # each name, and its cells
    positional: bool = False  # the names are not the user's
    texts: bool = False  # it is one bare column of texts or of tokens
    kinds: Mapping[str, str] = {}  # that the shape implies
    target: str | None = None


def listed(rows: list[object], tokens: bool | None, expected: Collection[str], labelled: bool) -> Listed:
    """`tokens` says whether the caller wants one text, where that is known, and `expected` which names.

    `labelled` says that the labels must be among the rows, since none were given apart.
    """
    first = next((row for row in rows if plain_cell(row) is not None), None)
    if _is_pair(first):
        nested = isinstance(first[0], Mapping) or (tokens and isinstance(first[0], LISTS))
        if nested or (labelled and (tokens or not expected)):
            return _pairs(rows, tokens, expected)
        if tokens and all(isinstance(row, tuple) and len(row) == 2 for row in rows):
            raise PusuError(
                "Each row is a pair, which may be a text and its label, or two tokens. Give the texts alone, "
                "as [text for text, _ in rows], or tokens in lists, as [list(row) for row in rows]."
            )
    if isinstance(first, Mapping):
        return _dicts(rows, tokens, expected, labelled)
    if not isinstance(first, LISTS):
        numbers = ListCells(rows[:_PROBED_ROWS]).form == "numbers"
        return Listed([("1" if numbers else TEXT, rows)], positional=True, texts=not numbers)
    lists = [row for row in rows if isinstance(row, LISTS)]
    if tokens is None:
        tokens = all(isinstance(cell, str) for row in lists[:_PROBED_ROWS] for cell in row)
    if tokens:
        return Listed([(TEXT, rows)], positional=True, texts=True)
    if len(lists) < len(rows) or len(set(map(len, lists))) > 1:
        raise PusuError("The rows have different lengths. Give each the same columns, or tokens as strings.")
    return Listed(
        list(zip(positions(len(first)), map(list, zip(*lists, strict=True)), strict=True)), positional=True
    )


def listed_mail(rows: list[object], options: ReadOptions) -> Listed | None:
    """The rows, if they are messages, with or without labels. To a model of mail, a string is a body."""
    expected, as_text = options.model_reads == "mail", options.model_reads == "text"

    def is_mail(value: object) -> bool:
        return is_message(value, expected) or (expected and isinstance(value, str))

    def is_labelled(row: object) -> TypeGuard[Sequence[object]]:
        return isinstance(row, tuple | list) and len(row) == 2 and is_mail(row[0])

    if not any(is_mail(row) or is_labelled(row) for row in rows[:_PROBED_ROWS]):
        return None
    pairs = [row for row in rows if isinstance(row, tuple | list) and len(row) == 2]
    labelled = len(pairs) == len(rows)
    cells = [as_mail(row).cells(as_text) for row in ([pair[0] for pair in pairs] if labelled else rows)]
    columns: dict[str, list[object]] = {name: [row[name] for row in cells] for name in cells[0]}
    if labelled:
        columns[LABEL] = [pair[1] for pair in pairs]
    return Listed(list(columns.items()), texts=as_text, kinds=KINDS, target=LABEL if labelled else None)


def as_mail(value: object) -> Mail:
    """A message, or a body alone."""
    if is_message(value, expected=True):
        return read_message(value)
    if isinstance(value, str) or plain_cell(value) is None:
        return Mail(body=value if isinstance(value, str) else "")
    raise PusuError(
        f"Some rows are messages, and one is a {type(value).__name__}. Give every row in the same form."
    )


def tokens_in(features: Mapping[object, object]) -> list[str] | None:
    """The tokens of a `Counter`, or of features as NLTK takes them: {"casino": True}, or 1. Else None."""
    if isinstance(features, Counter):
        return list(map(str, features.elements()))
    if all(isinstance(value, int | np.integer | np.bool_) and value in (0, 1) for value in features.values()):
        return [str(name) for name, value in features.items() if value]
    return None


def _is_pair(row: object) -> TypeGuard[Sequence[object]]:
    """A text, tokens or a dict, and then a label, as NLTK and TextBlob take their rows."""
    if not isinstance(row, tuple | list) or len(row) != 2:
        return False
    return isinstance(row[0], (str, Mapping, *LISTS)) and not isinstance(row[1], (Mapping, *LISTS))


def _pairs(rows: list[object], tokens: bool | None, expected: Collection[str]) -> Listed:
    pairs = [row for row in rows if isinstance(row, tuple | list) and len(row) == 2]
    if len(pairs) < len(rows):
        raise PusuError(
            "Some rows are pairs of data and a label, and some are not. Give every row as a pair."
        )
    inner = listed([pair[0] for pair in pairs], tokens, expected, labelled=False)
    return Listed(
        [*inner.columns, (LABEL, [pair[1] for pair in pairs])],
        texts=inner.texts,
        kinds=inner.kinds,
        target=LABEL,
    )


def _dicts(rows: list[object], tokens: bool | None, expected: Collection[str], labelled: bool) -> Listed:
    dicts = [row for row in rows if isinstance(row, Mapping)]
    if len(dicts) < len(rows):
        raise PusuError("Some rows are dicts and some are not. Give every row in the same form.")
    if tokens is not False and (bags := _bags(dicts, tokens, expected, labelled)):
        return bags
    names = dict.fromkeys(name for row in dicts for name in row)
    return Listed([(name, [row.get(name) for row in dicts]) for name in names])


def _bags(
    dicts: list[Mapping[object, object]], tokens: bool | None, expected: Collection[str], labelled: bool
) -> Listed | None:
    """The rows as one column of tokens, if they list only what each has. A column of labels stays apart."""

    def is_word(value: object) -> bool:
        return value is True or (not labelled and isinstance(value, int) and value == 1)  # 1 may be a label

    counters = isinstance(dicts[0], Counter)
    apart = [
        name for name in expected if not (counters or all(is_word(row.get(name, True)) for row in dicts))
    ]
    bags: list[object] = []
    for row in dicts:
        features = {name: value for name, value in row.items() if name not in apart} if apart else row
        # In training, a False shows that the rows are a table of yes and no, which lists every column.
        if (bag := tokens_in(features)) is None or not (tokens or counters or all(features.values())):
            return None
        bags.append(bag)
    if TEXT in apart or (apart and not any(bags)):
        return None
    columns = [(TEXT, bags), *((name, [row.get(name) for row in dicts]) for name in apart)]
    return Listed(columns, texts=not apart, kinds={} if counters else {TEXT: "bernoulli"})
