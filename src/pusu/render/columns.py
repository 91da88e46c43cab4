"""A model's table of columns, worded once for the terminal and for HTML."""

from typing import NamedTuple

from pusu.errors import plural
lazy from pusu.analysis.summary import Json

_UNUSED = "unused"


class ColumnRow(NamedTuple):
    name: str
    kind: str
    why: str
    weight: str

    @property
    def idle(self) -> bool:
        return self.kind == "ignore" or self.weight == _UNUSED


def column_rows(model: Json, most: int) -> list[ColumnRow]:
    """The first columns of the data, and then as many of those derived from dates that have any weight."""
    derived = [row for name in model["derived"] if not (row := _row(model, name)).idle]
    return [_row(model, name) for name in list(model["columns"])[:most]] + derived[:most]


def _row(model: Json, name: str) -> ColumnRow:
    why = model["reasons"].get(name, "from dates")
    if bins := model["bins"].get(name):
        why += f", in {'up to ' if len(bins) > 1 else ''}{plural(bins[-1], 'bin')}"
    return ColumnRow(name, model["columns"].get(name, "derived"), why, _weight(model, name))


def _weight(model: Json, name: str) -> str:
    if name not in model["weights"]:
        return ""
    weight = model["weights"][name]
    shared = [kind for kind, own in model["joint"].items() if name in own["columns"]]
    if shared and not round(weight, 2):
        return f"in {' and '.join(shared)}"
    if weight:
        return f"{weight:.2f}"
    return "in pairs" if any(name in pair["columns"] for pair in model["pairs"]) else _UNUSED
