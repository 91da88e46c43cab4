"""The columns of a model's data, and how the cells of each are read. These structs are in the model file."""

import re
from functools import cached_property
from typing import Annotated, Literal, Self

from msgspec import Meta, Struct
from msgspec.structs import replace

from pusu.cells.dates import DateFormat
from pusu.cells.numbers import NumberFormat
from pusu.cells.values import canonical_str
from pusu.io.source import normalize_name
from pusu.schema.categories import CategoryNormalizer

IGNORE = "ignore"
# The kinds that suit a bag of words or of counts.
BAGS = ("multinomial", "bernoulli", "complement")

type Label = str | int | float | bool
type LabelType = Literal["str", "int", "float", "bool"]
Variance = Literal["population", "sample"]
type Reads = Literal["numbers", "values", "dates", "text", "tokens", "matrix", "nothing"]
Part = Literal["", "weekday", "hour", "month", "day", "days", "hours", "minutes"]  # see `calendar`

_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,17})(\.\d+)?", re.ASCII)


class ColumnSpec(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    kind: str  # as users name it: "gaussian", "categorical", …
    reads: Reads  # what its cells are parsed as
    reason: str = ""  # why it has this kind, in words
    format: NumberFormat = NumberFormat()
    normalizer: CategoryNormalizer = CategoryNormalizer()
    width: Annotated[int, Meta(ge=0, lt=2**31)] = 1  # of a sparse matrix
    dates: DateFormat = DateFormat()
    # A derived column has no cells of its own: it is this part of the dates in its sources.
    part: Part = ""
    sources: tuple[str, ...] = ()

    def reads_like(self, other: ColumnSpec) -> bool:
        """Whether all agrees that changes what is counted, as opposed to how a file spells it."""
        units = {self.format.unit, other.format.unit} - {""}  # bare numbers are taken to be in the other's
        return (
            len(units) <= 1
            and (self.reads, self.width, self.part) == (other.reads, other.width, other.part)
            and self.normalizer.agrees_with(other.normalizer)
        )


def ignored_column(name: str, reason: str) -> ColumnSpec:
    return ColumnSpec(name, IGNORE, "nothing", reason)


def _natural_order(column: ColumnSpec) -> tuple[int, str, str]:
    key = normalize_name(column.name)
    return len(key), key, column.name  # so "2" comes before "10"


class Schema(Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    columns: tuple[ColumnSpec, ...]  # all but the labels and the weights, in the order of training's data
    target: str | None = None  # None where the labels came apart from the data
    weight: str | None = None
    labels: CategoryNormalizer = CategoryNormalizer()
    label_type: LabelType = "str"
    layout: tuple[str, ...] = ()  # every column of training's data, in order
    variance: Variance = "population"  # of every normal density; it changes no count
    derived: tuple[ColumnSpec, ...] = ()

    def __post_init__(self) -> None:
        dates = {column.name for column in self.columns if column.reads == "dates"}
        if not all(
            column.part and column.sources and dates >= set(column.sources) for column in self.derived
        ):
            raise ValueError("its derived columns do not fit its dates")

    @cached_property
    def used(self) -> list[ColumnSpec]:
        """The columns that are read, in an order that does not depend on the file's."""
        return sorted((column for column in self.columns if column.kind != IGNORE), key=_natural_order)

    @cached_property
    def counted(self) -> list[ColumnSpec]:
        """The columns that features may read: the used ones, with those derived from dates in their place."""
        own = [column for column in self.used if column.reads != "dates"]
        return own + sorted(self.derived, key=_natural_order)

    @cached_property
    def by_name(self) -> dict[str, ColumnSpec]:
        return {column.name: column for column in (*self.columns, *self.derived)}

    @cached_property
    def places(self) -> dict[str, int]:
        """Each column's place in training's data, which is the order that people expect to read them in."""
        return {name: place for place, name in enumerate(self.by_name)}

    def sources(self, name: str) -> tuple[str, ...]:
        """The columns of the data that a column comes from."""
        return self.by_name[name].sources or (name,)

    def names_of(self, kind: str, *reads: Reads) -> tuple[str, ...]:
        """The counted columns of a kind; given `reads`, only those that are read in one of those ways."""
        chosen = (column for column in self.counted if column.kind == kind)
        return tuple(column.name for column in chosen if not reads or column.reads in reads)

    @cached_property
    def texts(self) -> list[ColumnSpec]:
        return [column for column in self.used if column.reads in ("text", "tokens")]

    @property
    def one_text(self) -> bool:
        return len(self.used) == 1 == len(self.texts)

    @property
    def reads_matrix(self) -> bool:
        """Whether the data is a sparse matrix, which is then the only column."""
        return bool(self.used) and self.used[0].reads == "matrix"

    @property
    def layouts(self) -> list[list[str]]:
        """The orders of columns that data without a header may have."""
        without_weight = [name for name in self.layout if name != self.weight]
        return [[column.name for column in self.columns], list(self.layout), without_weight]

    def showing(self, other: Schema) -> Self:
        """This schema, also knowing how to write the values that only an equal schema's data had."""
        theirs = {normalize_name(column.name): column.normalizer.shown for column in other.used}

        def with_theirs(column: ColumnSpec) -> ColumnSpec:
            shown = theirs.get(normalize_name(column.name), {}) | column.normalizer.shown
            return replace(column, normalizer=replace(column.normalizer, shown=shown))

        return replace(self, columns=tuple(map(with_theirs, self.columns)))

    def label(self, cell: object) -> Label:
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


def infer_label_type(cells: list[object], typed: bool, versions: bool) -> LabelType:
    """The labels' Python type. In a text file, plain numbers are numbers, unless `versions` would merge."""
    if all(isinstance(cell, bool) for cell in cells):
        return "bool"
    if all(isinstance(cell, int | float) for cell in cells):
        return "float" if any(isinstance(cell, float) for cell in cells) else "int"
    as_text = typed and all(isinstance(cell, str) for cell in cells)
    numbers = [_PLAIN_NUMBER.fullmatch(canonical_str(cell)) for cell in cells]
    if as_text or not all(numbers) or versions:
        return "str"
    return "float" if any(number and number[1] for number in numbers) else "int"
