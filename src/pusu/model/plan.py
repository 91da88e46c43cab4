"""What gets counted. Counts made under the same plan can be added and subtracted."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from pusu.cells.values import canonical_str
from pusu.errors import PusuError
from pusu.io.source import normalize_name
from pusu.schema.categories import CategoryNormalizer

BAGS = ("multinomial", "bernoulli", "complement")
KINDS = ("categorical", "gaussian", "binned", *BAGS, "ignore")

_USUAL = CategoryNormalizer()

Label = str | int | float | bool
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,17})(\.\d+)?", re.ASCII)


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    reads: Literal["numbers", "values", "text", "tokens", "matrix", "nothing"]
    reason: str = ""
    decimal: str = "."  # settles cells such as 1,234
    unit: str = ""  # follows each number
    spelling: CategoryNormalizer = _USUAL
    width: int = 1  # of a sparse matrix
    blocks: tuple[str, ...] = ()  # of a tuned text; a plain one has words alone

    @property
    def meaning(self) -> tuple[object, ...]:
        """Everything that changes what is counted, as opposed to how a file spells it."""
        return (self.kind, self.reads, self.spelling, self.width, self.blocks)


@dataclass(frozen=True)
class Side:
    """One column of a grid: a number cut at edges, or a category's commonest values. Missing comes last."""

    column: str
    edges: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()
    blur: float = 0.0  # when scored, a bin borrows counts from neighbours about this far away

    def __len__(self) -> int:
        return len(self.levels) + 1 if self.levels else len(self.edges) + 2


Grid = tuple[Side, ...]  # a binned column alone, or a pair of columns


@dataclass(frozen=True)
class Plan:
    columns: tuple[Column, ...]
    target: str | None = None  # None where the labels came apart from the data
    weight: str | None = None
    labels: CategoryNormalizer = field(default_factory=CategoryNormalizer)
    label_type: Literal["str", "int", "float", "bool"] = "str"
    layout: tuple[str, ...] = ()  # every column of the training data, in order
    grids: tuple[Grid, ...] = ()
    tuned: bool = False  # then "missing" is counted as a value

    @cached_property
    def used(self) -> list[Column]:
        """The columns that are counted, in an order that does not depend on the file's."""
        used = [column for column in self.columns if column.kind != "ignore"]
        return sorted(used, key=lambda column: (len(key := normalize_name(column.name)), key, column.name))

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def of_kind(self, kind: str, *reads: str) -> list[Column]:
        return [
            column for column in self.used if column.kind == kind and (not reads or column.reads in reads)
        ]

    @property
    def texts(self) -> list[Column]:
        return [column for column in self.used if column.reads in ("text", "tokens")]

    @property
    def one_text(self) -> bool:
        return len(self.used) == 1 == len(self.texts)

    @property
    def layouts(self) -> list[list[str]]:
        """The orders of columns that data without a header may have."""
        whole = list(self.layout)
        return [
            [column.name for column in self.columns],
            whole,
            [name for name in whole if name != self.weight],
        ]

    def showing(self, other: Plan) -> Plan:
        """This plan, also knowing how to write the values that only an equal plan's data had."""
        theirs = {normalize_name(column.name): column.spelling.shown for column in other.used}
        columns = tuple(
            replace(
                column,
                spelling=replace(
                    column.spelling, shown=theirs.get(normalize_name(column.name), {}) | column.spelling.shown
                ),
            )
            for column in self.columns
        )
        return replace(self, columns=columns)

    def label(self, cell: Any) -> Label:
        """A label of the model's own type, whichever format it came from."""
        key = self.labels.key(cell)
        if self.label_type == "bool" and key in ("true", "false"):
            return key == "true"
        if self.label_type in ("int", "float"):
            if number := _PLAIN_NUMBER.fullmatch(key):
                return float(key) if number[1] or self.label_type == "float" else int(key)
            if isinstance(cell, int | float) and not isinstance(cell, bool):
                return cell
        return self.labels.shown.get(key) or (cell.strip() if isinstance(cell, str) else canonical_str(cell))

    def difference(self, other: Plan) -> str | None:
        """The first thing that the plans count differently, in words."""
        ours, theirs = (
            {normalize_name(column.name): column for column in plan.used} for plan in (self, other)
        )
        for key in sorted(ours.keys() | theirs.keys()):
            one, two = ours.get(key), theirs.get(key)
            if one is None or two is None:
                return f"only one uses the column {(ours | theirs)[key].name!r}"
            if one.kind != two.kind:
                return f"the column {one.name!r} is {one.kind} in one and {two.kind} in the other"
            if one.meaning != two.meaning:
                return f"they read the column {one.name!r} in different ways"
        cuts = [
            [[(normalize_name(side.column), side.edges, side.levels) for side in grid] for grid in plan.grids]
            for plan in (self, other)
        ]
        for one_cut, two_cut, grid in zip(
            [*cuts[0], None], [*cuts[1], None], self.grids + other.grids, strict=False
        ):
            if one_cut != two_cut:
                return f"they bin or pair the column {grid[0].column!r} in different ways"
        if self.tuned != other.tuned:
            return "one is tuned and the other is plain"
        if self.labels != other.labels or (
            self.target and other.target and normalize_name(self.target) != normalize_name(other.target)
        ):
            return f"their labels differ ({self.target or 'labels'!r} and {other.target or 'labels'!r})"
        return None

    def require_same(self, other: Plan) -> None:
        if difference := self.difference(other):
            raise PusuError(
                f"These models cannot be combined: {difference}. Train one with --like the other "
                "(like= in Python), so that both count the same things."
            )


def label_type(cells: list[Any], typed: bool) -> Literal["str", "int", "float", "bool"]:
    """The Python type for these labels. In a text file, labels that are all plain numbers are numbers."""
    if all(isinstance(cell, bool) for cell in cells):
        return "bool"
    if all(isinstance(cell, int | float) for cell in cells):
        return "float" if any(isinstance(cell, float) for cell in cells) else "int"
    as_text = typed and all(isinstance(cell, str) for cell in cells)
    numbers = [_PLAIN_NUMBER.fullmatch(canonical_str(cell)) for cell in cells]
    if as_text or not all(numbers):
        return "str"
    return "float" if any(number and number[1] for number in numbers) else "int"
