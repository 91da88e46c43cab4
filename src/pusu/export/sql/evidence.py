"""Each class's score as a sum in SQL. Every number in it is read from the scorer."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from pusu.errors import PusuError
from pusu.export.sql.cells import Numbers, Values
from pusu.export.sql.dialects import Dialect
from pusu.export.sql.syntax import Step, case, chain, kept
from pusu.model.features import Bag, Categories, Grids
from pusu.model.plan import Side
from pusu.model.scorer import FeatureScorer, Scorer

_MOST_NUMBERS = 5_000_000  # about 100 MB of SQL
_FARTHEST = 1e153  # in a normal density's own units; its square still fits in a float

R = TypeVar("R", Numbers, Values)
Part = Callable[[np.ndarray], np.ndarray]


class Evidence:
    """Collects the terms that bear on the scores, and the columns that they need."""

    def __init__(self, scorer: Scorer, dialect: Dialect) -> None:
        self.scorer, self.dialect = scorer, dialect
        self._readers: dict[str, Numbers | Values] = {}
        self._inputs: Step = {}  # what the sums read
        self._constant = scorer.log_prior
        self._tables: list[tuple[str, np.ndarray]] = []  # a place, and (places, classes)
        self._counts: list[tuple[str, np.ndarray]] = []  # a count, and each class's evidence for one
        self._densities: list[list[str]] = [[] for _ in scorer.labels]
        if sum(len(part.tally.groups) for part in scorer.parts) * len(scorer.labels) > _MOST_NUMBERS:
            raise PusuError(
                f"This model is too large for SQL: it has over {_MOST_NUMBERS:,} numbers. Train "
                "with --column COL=ignore for columns that have very many values, or use `pusu predict`."
            )
        self._add_normal()
        for part in scorer.parts:
            if part.rule.base is not None:
                self._constant = self._constant + part.rule.base
            if isinstance(part.feature, Categories):
                self._add_categories(part, part.feature)
            elif isinstance(part.feature, Grids):
                self._add_grids(part, part.feature)
            else:
                assert isinstance(part.feature, Bag)
                self._add_bag(part, part.feature)

    def steps(self) -> list[Step]:
        """From the table's row to what the sums read, and `ok`: whether every cell could be read."""
        readings = [(reader.name, reader.steps()) for reader in self._readers.values()]
        steps: list[Step] = [{} for _ in range(max((len(own) for _, own in readings), default=0))]
        for name, own in readings:
            for at, step in enumerate(steps):
                step |= own[at] if at < len(own) else kept(name)
        readable = [reader.readable() for reader in self._readers.values()]
        return [*steps, {"ok": chain("AND", readable or ["1 = 1"])} | self._inputs]

    @property
    def has_zeros(self) -> bool:
        """Whether a class can be impossible."""
        tables = [self._constant, *(table for _, table in self._tables + self._counts)]
        return any(table.imag.any() for table in tables)

    def score(self, label: int) -> str:
        return self._sum(label, np.real, self._densities[label])

    def zeros(self, label: int) -> str:
        """How many of the class's factors are zero."""
        return self._sum(label, np.imag, [])

    def _sum(self, label: int, part: Part, densities: list[str]) -> str:
        sql, terms = self.dialect, list(densities)
        for place, table in self._tables:
            if (values := part(table[:, label])).any():
                terms.append(sql.pick(values.tolist(), place))
        for count, each in self._counts:
            if value := part(each)[label]:
                terms.append(f"coalesce({count}, 0) * {sql.number(value)}")
        terms.append(sql.number(part(self._constant)[label]))
        return case([("ok", chain("\n    +", terms))])

    def _reader(self, kind: type[R], column: str) -> R:
        if column not in self._readers:
            name = f"c{len(self._readers) + 1}"
            self._readers[column] = kind(self.dialect, self.scorer.plan.by_name[column], name)
        reader = self._readers[column]
        assert isinstance(reader, kind)
        return reader

    def _add_normal(self) -> None:
        sql, normal = self.dialect, self.scorer.normal
        for at in np.flatnonzero(normal.weights > 0):
            reader = self._reader(Numbers, self.scorer.numeric[at].name)
            self._inputs |= kept(reader.name)
            means, scales, peaks = normal.table[:, :, at]
            reader.high = min(reader.high, _FARTHEST / float(scales.max()) / len(normal.weights) ** 0.5)
            reader.low = -reader.high
            for terms, mean, scale, peak in zip(self._densities, means, scales, peaks, strict=True):
                square = sql.squared(f"{reader.name} - {sql.number(mean)}", scale)
                terms.append(f"coalesce({sql.number(peak)} - {square}, 0)")

    def _add_categories(self, part: FeatureScorer, feature: Categories) -> None:
        vocabulary = part.tally.vocabulary
        assert vocabulary
        for group, column in enumerate(feature.columns):
            terms = np.flatnonzero(part.tally.groups == group)
            if (evidence := part.each(terms)).any():
                reader = self._reader(Values, column.name)
                codes = reader.know(vocabulary[term][1].decode(errors="replace") for term in terms.tolist())
                # A pair may name a value whose rows have all been unlearned.
                sides = (side for grid in self.scorer.plan.grids for side in grid)
                reader.know(level for side in sides if side.column == column.name for level in side.levels)
                table = np.zeros((max(reader.codes.values()), evidence.shape[1]), evidence.dtype)
                table[np.array(codes) - 1] = evidence
                self._inputs |= kept(reader.name)
                self._tables.append((reader.name, table))

    def _add_grids(self, part: FeatureScorer, feature: Grids) -> None:
        for at, (grid, shape) in enumerate(zip(feature.grids, feature.shapes, strict=True)):
            if (evidence := part.each(np.arange(feature.starts[at], feature.starts[at + 1]))).any():
                levels = [self._level(side, feature.count_missing) for side in grid]
                cell = f" * {shape[-1]} + ".join(levels)
                name = f"g{len(self._tables) + 1}"
                # The first place is for a row that is in no cell.
                self._inputs[name] = f"coalesce({cell} + 2, 1)"
                self._tables.append((name, np.vstack([np.zeros_like(evidence[:1]), evidence])))

    def _level(self, side: Side, count_missing: bool) -> str:
        if side.levels:
            values = self._reader(Values, side.column)
            codes = values.know([*side.levels, *[""] * count_missing])
            return case(((code, level) for level, code in enumerate(codes)), of=values.name)
        number = self._reader(Numbers, side.column).name
        bins = [(f"{number} <= {self.dialect.number(edge)}", at) for at, edge in enumerate(side.edges)]
        missing = len(side) - 1 if count_missing else "NULL"
        return case([*bins, (f"{number} IS NOT NULL", len(side.edges))], missing)

    def _add_bag(self, part: FeatureScorer, feature: Bag) -> None:
        for column, each in zip(feature.columns, part.each(np.arange(len(feature.columns))), strict=True):
            reader = self._reader(Numbers, column.name)
            reader.low = 0.0
            self._inputs |= kept(reader.name)
            self._counts.append((reader.name, each))
