"""A fitted feature as plain data. Whatever shows or exports a model reads these, and not the features.

Arrays by class are in the order of the model's classes. A weight is 1 in a plain model. Axes and
formulas speak of a column's own cells. A feature that first transforms them must leave out its `evidence` or
`formula`, and is then not exported.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from pusu.distributions.log_scores import LogScores

SUMMARY_VALUES = 20
SUMMARY_WORDS = 15


class Scope(Enum):
    """How much to describe. A table may have millions of cells, and most readers need few."""

    OUTLINE = auto()  # columns, sizes and weights
    SUMMARY = auto()  # also what a person would read: single columns' counts, and the most telling words
    FULL = auto()  # also all the evidence, to score rows with


class Levels(Struct, frozen=True):
    """An axis with a level for each key. The empty key is a missing cell. Any other value is in no level."""

    column: str
    keys: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.keys)


class Intervals(Struct, frozen=True):
    """An axis on which level i is `edges[i - 1] < x <= edges[i]`, and then perhaps one for missing cells."""

    column: str
    edges: tuple[float, ...]
    has_missing: bool

    def __len__(self) -> int:
        return len(self.edges) + 1 + self.has_missing

    def show(self, level: int) -> str:
        """A level of numbers, in words."""
        bounds = [f"{edge:.12g}" for edge in self.edges[max(0, level - 1) : level + 1]]
        if len(bounds) == 2:
            return f"({bounds[0]}, {bounds[1]}]"
        return f"{'>' if level else '≤'} {bounds[0]}" if bounds else "any number"


class LookupTable(Struct, frozen=True):
    """A row falls in one cell, or in none. Cells are in C order of the axes' levels."""

    axes: tuple[Levels | Intervals, ...]  # short of FULL, `Levels` may list only the commonest keys
    size: int  # cells, listed or not
    weight: float
    class_totals: np.ndarray  # (classes,): the counts of all its cells
    bins: int | None = None  # into which training chose to cut one column of numbers
    counts: np.ndarray | None = None  # (cells, classes), in a SUMMARY of one column
    evidence: LogScores | None = (
        None  # (cells, classes), in FULL, if the axes alone say which cell a row is in
    )

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(axis.column for axis in self.axes)


class Quadratic(Struct, frozen=True):
    """A number x adds `constant + slope × x - (scale × (x - centre))²`. Each array is (classes, columns).

    It may leave out a term that is the same for all classes. A missing number adds nothing.
    """

    slope: LogScores | None = None
    constant: np.ndarray | None = None
    centre: np.ndarray | None = None
    scale: np.ndarray | None = None


class Densities(Struct, frozen=True):
    """A distribution for each class and column of numbers. Each array but `weights` is (classes, columns)."""

    distribution: str  # as a sentence would name it: "normal"
    columns: tuple[str, ...]
    weights: np.ndarray  # (columns,)
    mean: np.ndarray
    deviation: np.ndarray
    rows: np.ndarray
    formula: Quadratic | None = None  # None if the log density is no quadratic in the cell
    least: float = -np.inf  # a number below this is an error


class TokenTable(Struct, frozen=True):
    """A row has any number of terms: the words of a text, or counts that the user made."""

    columns: tuple[str, ...]
    size: int  # terms
    weight: float | None  # None where there are many
    class_totals: np.ndarray  # (classes,): the words counted
    blocks: dict[str, int] | None = None  # a text's number of words, of bigrams and so on
    telling: list[list[str]] | None = None  # each class's most telling terms, in a SUMMARY
    formula: Quadratic | None = None  # in FULL, where each term is a column of numbers

    @property
    def least(self) -> float:
        return 0.0


class TreeSum(NamedTuple):
    """A row adds the evidence of the node where it ends in each tree. Arrays are by node, but for `roots`.

    At a node, a row goes to `children[node]` if its level on the axis `column[node]` is from `low[node]` to
    `high[node]`, and otherwise to the node after that. It ends at a leaf, which is its own child, or where it
    has no level.
    """

    axes: tuple[Levels | Intervals, ...]
    others: tuple[
        bool, ...
    ]  # an axis's other values have the level after the one for missing cells, used or not
    roots: np.ndarray
    children: np.ndarray
    column: np.ndarray
    low: np.ndarray
    high: np.ndarray
    evidence: np.ndarray  # (nodes, classes)


class Ellipsoids(NamedTuple):
    """With q = |whitening (x - centre)|², a class gets `weight × (peak - fall)`.

    The fall is q / 2, or with ν degrees of freedom and d columns, (ν + d) / 2 × log(1 + q / ν).
    """

    weight: float
    centres: np.ndarray  # (classes, columns)
    whitening: np.ndarray  # (classes, columns, columns), lower triangular
    peaks: np.ndarray  # (classes,)
    degrees_of_freedom: float | None


class EllipsoidSum(NamedTuple):
    """The sum of some densities, times the share of a row's cells that it has. Arrays are by column.

    A number x is its place from `lows` (0) to `highs` (1), clipped. A missing one is its mean, plus its slope
    times its partner's distance from the partner's mean, if that is present; and is clipped too.
    """

    lows: np.ndarray
    highs: np.ndarray
    means: np.ndarray
    partners: np.ndarray
    slopes: np.ndarray
    densities: list[Ellipsoids]


class Joint(Struct, frozen=True):
    """Evidence from several columns together."""

    name: str  # as a sentence would have it: "trees"
    columns: tuple[str, ...]
    size: int  # numbers for each class
    weight: float
    together: Callable[[], list[tuple[str, str]]]  # the pairs of columns that most act together
    formula: TreeSum | EllipsoidSum | None = None  # in FULL


Term = LookupTable | Densities | TokenTable | Joint
