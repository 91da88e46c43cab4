"""The SQL that all engines write alike."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from pusu.errors import PusuError, shorten

# One SELECT's columns, by name. Each is an expression in those of the step before.
type Step = dict[str, str]

_NAME = r'"(?:[^"]|"")+"|[^."][^.]*'
_AT_ONCE = 50


class Calculation(NamedTuple):
    """Evidence that takes steps of its own. Each may read the one before, and the columns' readings."""

    steps: list[Step]
    terms: list[list[str]]  # of each class's score, in the columns of the last step


def quoted(name: str) -> str:
    if not name or "\0" in name:
        raise PusuError(f"SQL cannot have the name {shorten(name)}. Rename it in the data, and train again.")
    return '"' + name.replace('"', '""') + '"'


def table_name(name: str) -> str:
    """Dots separate a schema from a table, unless they are within double quotes."""
    if not re.fullmatch(rf"(?:{_NAME})(?:\.(?:{_NAME})){{0,2}}", name):
        raise PusuError(
            f"{shorten(name)} is not the name of a table. Write TABLE or SCHEMA.TABLE, with double quotes "
            "around a part that holds a dot."
        )
    return ".".join(part if part[0] == '"' else quoted(part) for part in re.findall(_NAME, name))


def nested(items: Sequence[str], combine: Callable[[Sequence[str]], str]) -> str:
    """Combine a few items at a time, since engines limit an expression's depth and a function's arguments."""
    while len(items) > 1:
        runs = (items[low : low + _AT_ONCE] for low in range(0, len(items), _AT_ONCE))
        items = [combine(run) if len(run) > 1 else run[0] for run in runs]
    return items[0]


def chain(operator: str, items: Sequence[str]) -> str:
    return nested(items, lambda run: "(" + f" {operator} ".join(run) + ")")


def case(branches: Iterable[tuple[object, object]], otherwise: object = "NULL", of: str = "") -> str:
    whens = " ".join(f"WHEN {condition} THEN {value}" for condition, value in branches)
    ending = "" if otherwise == "NULL" else f" ELSE {otherwise}"
    return f"CASE {of}{' ' * bool(of)}{whens}{ending} END" if whens else str(otherwise)


def kept(*names: str) -> Step:
    return {name: name for name in names}


def select(step: Step) -> str:
    return "SELECT\n  " + ",\n  ".join(
        name if value == name else f"{value} AS {name}" for name, value in step.items()
    )
