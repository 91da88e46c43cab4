"""Each class's score as a sum in SQL. Every number in it is read from the features' descriptions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pusu.distributions.log_scores import LogScores
from pusu.errors import PusuError, listing
from pusu.evidence.description import (
    Densities,
    EllipsoidSum,
    Intervals,
    Joint,
    Levels,
    LookupTable,
    Quadratic,
    Scope,
    TokenTable,
    TreeSum,
)
from pusu.export.sql.cells import Numbers, Values
from pusu.export.sql.dates import Dates, derived
from pusu.export.sql.dialects import Dialect
from pusu.export.sql.ellipsoids import ellipsoid_sum
from pusu.export.sql.syntax import Calculation, Step, case, chain, kept
from pusu.export.sql.trees import tree_sum
from pusu.model.scorer import Scorer
from pusu.wording import kind_option, option

_MOST_NUMBERS = 5_000_000  # about 100 MB of SQL
_FARTHEST = 1e153  # in a normal density's own units; its square still fits in a float


class _Lookup(NamedTuple):
    place: str  # an expression, which counts from 1
    evidence: LogScores  # (places, classes)


class _Product(NamedTuple):
    number: str
    slope: LogScores  # (classes,)


class Evidence:
    """Collects the terms that bear on the scores, and the columns that they need."""

    def __init__(self, scorer: Scorer, dialect: Dialect) -> None:
        self.scorer, self.dialect = scorer, dialect
        self._readers: dict[str, Numbers | Values | Dates] = {}
        self._inputs: Step = {}  # what the sums read
        self._lookups: list[_Lookup] = []
        self._products: list[_Product] = []
        self._curves: list[list[str]] = [[] for _ in scorer.labels]  # each class's other terms
        self._calculations: list[Calculation] = []
        cells = sum(term.size for term in scorer.describe(Scope.OUTLINE) if not isinstance(term, Densities))
        if cells * len(scorer.labels) > _MOST_NUMBERS:
            raise PusuError(
                f"This model is too large for SQL: it has over {_MOST_NUMBERS:,} numbers. Train "
                f"with {kind_option('COL', 'ignore')} for columns with very many values, "
                f"or with {option('simple')}, or use `predict`."
            )
        tables = []
        for at, term in enumerate(scorer.describe(Scope.FULL)):
            match term:
                case LookupTable(evidence=LogScores() as evidence):
                    tables += [(term.axes, evidence)] if evidence.nonzero().any() else []
                case Densities(formula=Quadratic() as formula) | TokenTable(formula=Quadratic() as formula):
                    self._add_formula(term.columns, formula, term.least)
                case Joint(formula=TreeSum() as trees):
                    levels = list(map(self._level, trees.axes, trees.others, strict=True))
                    self._add_calculation(tree_sum(dialect, trees, levels, f"j{at}"))
                case Joint(formula=EllipsoidSum() as ellipsoids):
                    numbers = [self._reader(Numbers, column).name for column in term.columns]
                    self._add_calculation(ellipsoid_sum(dialect, ellipsoids, numbers, f"j{at}"))
                case _:
                    raise PusuError(
                        f"The evidence of {listing(term.columns)} cannot be written in SQL. "
                        f"Train with {kind_option(term.columns[0], 'ignore')}, or use `predict`."
                    )
        # All keys get their codes first: a pair may name a value whose rows have all been unlearned.
        for axis in (axis for axes, _ in tables for axis in axes if isinstance(axis, Levels)):
            self._reader(Values, axis.column).know(axis.keys)
        for axes, evidence in tables:
            self._add_table(axes, evidence)

    def steps(self) -> list[Step]:
        """From the table's row to what the sums read, and `ok`: whether every cell could be read."""
        raw = [reader for reader in self._readers.values() if not reader.column.sources]
        readings = [(reader.name, reader.steps()) for reader in raw]
        steps: list[Step] = [{} for _ in range(max((len(own) for _, own in readings), default=0))]
        for name, own in readings:
            for at, step in enumerate(steps):
                step |= own[at] if at < len(own) else kept(name)
        if parts := {
            reader.name: derived(reader, [self._readers[source] for source in reader.column.sources])
            for reader in self._readers.values()
            if reader.column.sources
        }:
            steps.append(kept(*steps[-1]) | parts)
        carried = kept(*(reader.name for reader in self._readers.values()))
        for calculation in self._calculations:
            steps += [carried | step for step in calculation.steps]
            carried |= kept(*calculation.steps[-1])
        readable = [reader.readable() for reader in raw]
        return [*steps, {"ok": chain("AND", readable or ["1 = 1"])} | self._inputs]

    @property
    def has_zeros(self) -> bool:
        """Whether a class can be impossible."""
        parts = [self.scorer.log_prior, *(logs for _, logs in (*self._lookups, *self._products))]
        return any(part.zero_counts.any() for part in parts)

    def score(self, label: int) -> str:
        return self._sum(label, lambda logs: logs.finite, self._curves[label])

    def zeros(self, label: int) -> str:
        """How many of the class's factors are zero."""
        return self._sum(label, lambda logs: logs.zero_counts, [])

    def _sum(self, label: int, part: Callable[[LogScores], np.ndarray], curves: list[str]) -> str:
        sql, terms = self.dialect, list(curves)
        for place, evidence in self._lookups:
            if (values := part(evidence[:, label])).any():
                terms.append(sql.pick(values.tolist(), place))
        for number, slope in self._products:
            if value := part(slope)[label]:
                terms.append(f"coalesce({number}, 0) * {sql.number(value)}")
        terms.append(sql.number(part(self.scorer.log_prior)[label]))
        return case([("ok", chain("\n    +", terms))])

    def _reader[Reader: (Numbers, Values, Dates)](self, kind: type[Reader], column: str) -> Reader:
        if column not in self._readers:
            for source in self.scorer.plan.by_name[column].sources:
                self._reader(Dates, source)
            name = f"c{len(self._readers) + 1}"
            self._readers[column] = kind(self.dialect, self.scorer.plan.by_name[column], name)
        reader = self._readers[column]
        assert isinstance(reader, kind)
        return reader

    def _add_calculation(self, calculation: Calculation) -> None:
        self._calculations.append(calculation)
        self._inputs |= kept(*calculation.steps[-1])
        for terms, own in zip(self._curves, calculation.terms, strict=True):
            terms += own

    def _add_formula(self, columns: tuple[str, ...], formula: Quadratic, least: float) -> None:
        sql, nothing = self.dialect, np.zeros((len(self.scorer.labels), len(columns)))
        slopes = LogScores(nothing) if formula.slope is None else formula.slope
        given = (formula.constant, formula.centre, formula.scale)
        constants, centres, scales = (nothing if part is None else part for part in given)
        bears = (slopes.nonzero() | (constants != 0) | (scales != 0)).any(axis=0)
        for at in np.flatnonzero(bears | np.isfinite(least)):  # a bound holds whatever the weight
            reader = self._reader(Numbers, columns[at])
            self._inputs |= kept(reader.name)
            self._products.append(_Product(reader.name, slopes[:, at]))
            if largest := float(scales[:, at].max()):
                reader.high = min(reader.high, _FARTHEST / largest / len(columns) ** 0.5)
            reader.low = max(reader.low, -reader.high, least)
            for terms, constant, centre, scale in zip(
                self._curves, constants[:, at], centres[:, at], scales[:, at], strict=True
            ):
                if scale:
                    square = sql.squared(f"{reader.name} - {sql.number(centre)}", scale)
                    terms.append(f"coalesce({sql.number(constant)} - {square}, 0)")
                elif constant:
                    terms.append(case([(f"{reader.name} IS NULL", 0)], sql.number(constant)))

    def _add_table(self, axes: tuple[Levels | Intervals, ...], evidence: LogScores) -> None:
        if len(axes) == 1 and isinstance(axes[0], Levels):  # its code is its place
            reader = self._reader(Values, axes[0].column)
            name, places, size = (
                reader.name,
                np.array(reader.know(axes[0].keys)) - 1,
                max(reader.codes.values()),
            )
            self._inputs |= kept(name)
        else:  # the first place is for a row that is in no cell
            cell = self._level(axes[0])
            for axis in axes[1:]:
                cell = f"({cell}) * {len(axis)} + {self._level(axis)}"
            name, places, size = f"g{len(self._lookups) + 1}", np.arange(len(evidence)) + 1, len(evidence) + 1
            self._inputs[name] = f"coalesce({cell} + 2, 1)"

        def placed(logs: np.ndarray) -> np.ndarray:
            table = np.zeros((size, logs.shape[1]))
            table[places] = logs
            return table

        self._lookups.append(_Lookup(name, evidence.map(placed)))

    def _level(self, axis: Levels | Intervals, others: bool = False) -> str:
        """A row's level, or NULL if it has none. `others` is as in `TreeSum`."""
        if isinstance(axis, Levels):
            values = self._reader(Values, axis.column)
            levels: dict[int, object] = {code: level for level, code in enumerate(values.know(axis.keys))}
            if not others:
                return case(levels.items(), of=values.name)
            levels.setdefault(values.code_of(""), "NULL")
            return case(levels.items(), len(levels), values.name)
        number, n_edges = self._reader(Numbers, axis.column).name, len(axis.edges)
        bins = [(f"{number} <= {self.dialect.number(edge)}", at) for at, edge in enumerate(axis.edges)]
        return case([*bins, (f"{number} IS NOT NULL", n_edges)], n_edges + 1 if axis.has_missing else "NULL")
