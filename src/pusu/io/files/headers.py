"""Headers that hold more than names, as Orange and Qualtrics write them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

from pusu.cells.numbers import parse_number
from pusu.cells.values import MISSING
from pusu.io.source import normalize_name
from pusu.wording import option

type Row = Sequence[str]

# Orange's types. pusu has no kind to give a time, so that is inferred as for any other file.
_KINDS: dict[str, str | None] = {
    **dict.fromkeys(("d", "discrete", "categorical"), "categorical"),
    **dict.fromkeys(("c", "continuous", "n", "numeric"), "number"),
    **dict.fromkeys(("s", "string", "text"), "text"),
    **dict.fromkeys(("t", "time", ""), None),
}
_ROLES = {"c": "class", "i": "ignore", "m": "meta", "w": "weight"}
# In a header of one line, a role and a type come before the name: cD#ripe. "C# skill" and "S#1" are names.
_FLAGGED_NAME = re.compile(r"(?P<flags>[cimw][CDST]?|[CDST][cimw]?)#(?P<name>[^\s\d].*)")
_QUALTRICS_ID = '{"ImportId":'


@dataclass(frozen=True)
class Declared:
    """What a header says of its table."""

    names: Row = ()
    rows: int = 1  # how many it takes up
    kinds: Mapping[str, str] = field(default_factory=dict)  # "categorical", "number", "text" or "ignore"
    target: str | None = None
    notes: Sequence[str] = ()


class _Variable(NamedTuple):
    """A column, as Orange declares it."""

    name: str
    type: str  # a key of _KINDS, or the column's values with spaces between
    flags: list[str]  # roles, in full or by their initials, and attributes such as include=True


def declared_by(rows: Sequence[Row]) -> Declared | None:
    """What the header at the top of these rows declares, or None if it is one row of plain names."""
    return _qualtrics(rows) or _orange_in_three_rows(rows) or _orange_in_one_row(rows[0])


def without_flags(name: str) -> str:
    match = _FLAGGED_NAME.fullmatch(name.strip())
    return match["name"] if match else name


def _qualtrics(rows: Sequence[Row]) -> Declared | None:
    """Below the names come the questions in words, and then, except in workbooks, each column's ID."""
    names, *below = rows
    ids = [
        count for count, row in enumerate(below[:2], 2) if any(c.startswith(_QUALTRICS_ID) for c in row[:2])
    ]
    # One row of JSON is the header's only if the rows after it hold none.
    if ids and not any(cell.startswith(_QUALTRICS_ID) for row in rows[ids[0] :] for cell in row[:2]):
        count = ids[0]
    elif len(below) > 1 and _restates(names, below[0], below[1]):
        count = 2
    else:
        return None
    return Declared(names, count, notes=["Skipped the rows that describe the columns, below the header."])


def _restates(names: Row, row: Row, record: Row) -> bool:
    """Whether a row spells out several names, as "Start Date" does StartDate, where a record has figures."""
    restated = [
        value
        for name, cell, value in zip(names, row, record, strict=False)
        if value[:1].isdecimal() and cell[:1].isalpha() and normalize_name(cell) == normalize_name(name)
    ]
    return len(restated) > 1 and list(row) != list(names)


def _orange_in_three_rows(rows: Sequence[Row]) -> Declared | None:
    """Names, types and flags. The last two rows may stop short of the last column."""
    if len(rows) < 3 or len(rows[0]) < 2 or not any(rows[1]):
        return None
    if not all(cell.strip() in _KINDS or " " in cell.strip() for cell in rows[1]):
        return None
    variables = [
        _Variable(name.strip(), type_.strip(), _words(flags))
        for name, type_, flags in zip_longest(*rows[:3], fillvalue="")
    ]
    flags = {flag for variable in variables for flag in variable.flags}
    if not all(flag in _ROLES or flag in _ROLES.values() or re.match(r"\w+=", flag) for flag in flags):
        return None
    # Single letters and phrases are also what data looks like, so without a word such as "class" the rows
    # below must bear the types out.
    if flags.isdisjoint(_ROLES.values()):
        columns = list(zip_longest(*rows[3:], fillvalue=""))
        if not columns or not all(map(_bears_out, variables, columns, strict=False)):
            return None
    return _declared(variables, 3)


def _bears_out(variable: _Variable, column: Sequence[str]) -> bool:
    values = {cell.strip() for cell in column if cell.strip().casefold() not in MISSING}
    if variable.type not in _KINDS:
        return values <= set(_words(variable.type))
    if _KINDS[variable.type] == "number":
        return all(parse_number(value) is not None for value in values)
    return bool(variable.type) and values.isdisjoint([variable.type, *variable.flags])


def _orange_in_one_row(names: Row) -> Declared | None:
    matches = [_FLAGGED_NAME.fullmatch(name.strip()) for name in names]
    flags = [match["flags"] if match else "" for match in matches]
    if len("".join(flags)) < 2:  # one letter may be chance: C#dev
        return None
    variables = [
        _Variable(without_flags(name).strip(), letters.strip("cimw").lower(), [letters.strip("CDST")])
        for name, letters in zip(names, flags, strict=True)
    ]
    return _declared(variables, 1)


def _declared(variables: Sequence[_Variable], rows: int) -> Declared:
    def having(*roles: str) -> list[str]:
        return [v.name for v in variables if any(_ROLES.get(flag, flag) in roles for flag in v.flags)]

    kinds = {v.name: kind for v in variables if (kind := _KINDS.get(v.type, "categorical"))}
    classes, metas = having("class"), having("meta")
    # Orange keeps every text among the metas. One is evidence if it is marked so, or if nothing else is.
    only_metas = len(having(*_ROLES.values())) == len(variables)
    texts = having("include=True") or [name for name in metas if only_metas and kinds.get(name) == "text"]
    kinds |= {name: "ignore" for name in having("ignore", "weight", "meta") if name not in texts}
    notes = ["Took the columns' types and roles from Orange's header."]
    notes += [
        f"To weight the rows as it declares, give {option('weight', name)}." for name in having("weight")
    ]
    names = [variable.name for variable in variables]
    return Declared(names, rows, kinds, classes[0] if len(classes) == 1 else None, notes)


def _words(cell: str) -> list[str]:
    """Orange parts values and flags with spaces, and escapes a space inside one."""
    return [word.replace("\\ ", " ") for word in re.split(r"(?<!\\) +", cell.strip()) if word]
