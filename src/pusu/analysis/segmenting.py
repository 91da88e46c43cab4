"""Which segment a row is in, by one column: its value, its month, or the range that its number is in.

A first pass samples the column and fixes the segments, so their number is bounded and no row moves another.
"""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pusu.cells.batch import RawBatch
from pusu.cells.dates import DAY, DateFormat, Order, date_in, date_order, is_ambiguous, readings_of
from pusu.cells.numbers import NumberFormat
from pusu.cells.parsing import Complaint, parse_numbers
from pusu.errors import PusuError
from pusu.io.rows import Rows
from pusu.model.plan import Plan
from pusu.schema.categories import MISSING_SHOWN, CategoryNormalizer, infer_normalizer
from pusu.schema.columns import ColumnSpec, ignored_column
from pusu.schema.infer_dates import are_datetimes
from pusu.schema.labels import read_targets
from pusu.schema.names import find_column, require_column
from pusu.training.runners import Runner
from pusu.wording import option

_COLUMN = "\0segment"  # its name in a batch, apart from those of the model's columns
_OTHER = "(other)"
_SAMPLED_VALUES = 10_000
_MOST_VALUES, _MOST_PERIODS = 50, 120
_FEW_NUMBERS, _RANGES = 31, 5  # so that each hour, or day of the month, is a segment of its own
_EDGE_DIGITS = 3  # of the spread between the edges
_DATE_PROBES = 200


class Sampled(NamedTuple):
    priority: float
    weight: float  # of the rows that hold it
    number: float  # NaN if it is missing, or the column holds words


@dataclass
class ValueSample:
    """A bottom-k sample of a column's different values, or all of them if they are few. Samples add.

    A value's priority is exponential with its weight as the rate, and the lowest are kept. So a common value
    is all but sure to be there, and each is there with a known chance.
    """

    values: dict[object, Sampled]
    numeric: bool

    @classmethod
    def of(cls, plan: Plan, written: NumberFormat, raw: RawBatch) -> ValueSample:
        targets = read_targets(plan, raw)
        values, codes = raw.table[_COLUMN].distinct()
        weights = np.bincount(codes, targets.weights * (targets.codes >= 0), len(values))
        numbers, numeric = np.full(len(values), np.nan), True
        try:
            numbers[codes] = _numbers(raw, written)
        except PusuError:
            numeric = False
        present = np.flatnonzero(weights)
        priorities = np.random.default_rng(raw.start).exponential(1 / weights[present])
        lowest = np.argsort(priorities)[:_SAMPLED_VALUES]
        kept = present[lowest]
        sampled = map(
            Sampled, priorities[lowest].tolist(), weights[kept].tolist(), numbers[kept].tolist(), strict=True
        )
        cells = (cell if isinstance(cell := values[at], Hashable) else str(cell) for at in kept.tolist())
        return cls(dict(zip(cells, sampled, strict=True)), numeric)

    def __iadd__(self, other: ValueSample) -> ValueSample:
        for value, theirs in other.values.items():
            ours = self.values.get(value, theirs._replace(weight=0))
            self.values[value] = Sampled(
                min(ours.priority, theirs.priority), ours.weight + theirs.weight, ours.number
            )
        lowest = sorted(self.values.items(), key=lambda item: item[1].priority)[:_SAMPLED_VALUES]
        return ValueSample(dict(lowest), self.numeric and other.numeric)

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        """Of the numbers, each weighted by the inverse of its chance of being sampled (Horvitz–Thompson)."""
        priorities, weights, numbers = np.array(list(self.values.values())).T
        if len(numbers) == _SAMPLED_VALUES:
            weights = weights / -np.expm1(-weights * priorities.max())
        order = np.argsort(numbers)[: np.count_nonzero(~np.isnan(numbers))]
        at_most = np.cumsum(weights[order])
        return numbers[order][np.searchsorted(at_most, shares * at_most[-1], "right")]


class Segmenter(ABC):
    """Every row has a place among `names`. Those of no rows are left out later."""

    column: str
    names: list[str]

    @abstractmethod
    def places(self, raw: RawBatch) -> np.ndarray:
        """(rows,)."""


class ByValue(Segmenter):
    """A segment for each of some keys, one for the other values, and one for missing cells."""

    def __init__(self, column: str, normalizer: CategoryNormalizer, keys: Sequence[str]) -> None:
        self.column, self.normalizer = column, normalizer
        self.names = [*map(normalizer.show, keys), _OTHER, MISSING_SHOWN]
        self._other = len(keys)
        self._places = {key: place for place, key in enumerate(keys)} | {"": self._other + 1}

    def places(self, raw: RawBatch) -> np.ndarray:
        values, codes = raw.table[_COLUMN].distinct()
        keys = self._grouped([self.normalizer.key(value) for value in values], raw)
        return np.array([self._places.get(key, self._other) for key in keys]).take(codes)

    def _grouped(self, keys: list[str], raw: RawBatch) -> list[str]:
        return keys


class ByPeriod(ByValue):
    """A segment for each month, or for each year if the months are too many."""

    def __init__(
        self, column: str, normalizer: CategoryNormalizer, dates: list[str], trained: DateFormat
    ) -> None:
        self._order, self._unit = date_order(dates) or trained.order, "M"
        if not self._order and any(map(is_ambiguous, dates)):
            raise PusuError(
                f"In column {column!r}, nothing settles whether the day or the month comes first. "
                "Write dates as 2024-12-31."
            )
        # Several files may each have their own order.
        misfits = (key for key in dates if date_in(key, DateFormat(self._order)) is None)
        orders = {self._order, date_order(misfits)}
        if len(periods := self._all_periods(dates, orders)) > _MOST_PERIODS:
            self._unit = "Y"
            periods = self._all_periods(dates, orders)
        super().__init__(column, normalizer, sorted(periods)[-_MOST_PERIODS:])

    def _all_periods(self, dates: list[str], orders: set[Order]) -> set[str]:
        return {period for order in orders for period in self._periods(dates, order)} - {_OTHER}

    def _grouped(self, keys: list[str], raw: RawBatch) -> list[str]:
        return self._periods(keys, raw.table.styles(_COLUMN)[0].date_order or self._order)

    def _periods(self, keys: list[str], order: Order) -> list[str]:
        days = np.array([date_in(key, DateFormat(order)) for key in keys], np.float64) // DAY
        periods = (
            np.nan_to_num(days).astype(np.int64).astype("datetime64[D]").astype(f"datetime64[{self._unit}]")
        )
        named = np.where(np.isnan(days), _OTHER, periods.astype(str)).tolist()
        return [key and period for key, period in zip(keys, named, strict=True)]


class ByRange(Segmenter):
    """Ranges of about equal weight between round edges. Each holds its lower edge."""

    def __init__(self, column: str, written: NumberFormat, sample: ValueSample) -> None:
        least, *inner = sample.quantiles(np.arange(_RANGES) / _RANGES).tolist()
        numbers = sorted({own.number for own in sample.values.values() if own.number > least})
        # Where most rows hold the least number, as with zeros, it is set apart from the rest.
        edges = np.unique(np.maximum(inner, numbers[0]))
        if len(edges) > 1:
            edges = np.unique(edges.round(_EDGE_DIGITS - 1 - int(np.floor(np.log10(np.ptp(edges))))))
        shown = [f"{edge:z,.15g}" for edge in edges.tolist()]
        between = (f"{low} to under {high}" for low, high in pairwise(shown))
        self.column, self._written, self._edges = column, written, edges
        self.names = [f"under {shown[0]}", *between, f"{shown[-1]} or more", MISSING_SHOWN]

    def places(self, raw: RawBatch) -> np.ndarray:
        numbers = _numbers(raw, self._written)
        return np.where(
            np.isnan(numbers), len(self.names) - 1, np.searchsorted(self._edges, numbers, "right")
        )


def segmented(plan: Plan, runner: Runner, rows: Rows, by: str | int) -> tuple[Rows, Segmenter]:
    """The rows with the column `by` too, which the model need not know, and the segments of that column."""
    if not isinstance(by, str | int) or plan.reads_matrix:
        raise PusuError(
            f"{option('by')} takes the name of a column in a table. "
            "To divide the rows in another way, add such a column, or evaluate each part by itself."
        )
    column = require_column(str(by), rows.source, "the segments")
    spec = plan.by_name.get(find_column(column, list(plan.by_name)) or "") or ignored_column(column, "")
    alone = replace(rows, names={_COLUMN: column})
    sample = runner.total(alone, partial(ValueSample.of, plan, spec.format), "Finding segments")
    return replace(rows, names=rows.names | alone.names), _segmenter(column, sample, spec)


def _segmenter(column: str, sample: ValueSample, spec: ColumnSpec) -> Segmenter:
    """`spec` is how the model reads the column, if it does."""
    normalizer = infer_normalizer((value, math.ceil(own.weight)) for value, own in sample.values.items())
    weights: defaultdict[str, float] = defaultdict(float)
    numbers = {}
    for value, own in sample.values.items():
        if key := normalizer.key(value):
            weights[key] += own.weight
            numbers[key] = own.number
    keys = sorted(weights, key=lambda key: (-weights[key], key))
    probes = keys[:_DATE_PROBES]
    if (spec.reads == "dates" or are_datetimes(column, probes)) and _have_days(probes):
        return ByPeriod(column, normalizer, keys, spec.dates)
    different = {number for number in numbers.values() if not math.isnan(number)}
    if sample.numeric and spec.kind != "categorical" and len(different) > _FEW_NUMBERS:
        return ByRange(column, spec.format, sample)
    commonest = keys[:_MOST_VALUES]
    return ByValue(
        column, normalizer, sorted(commonest, key=numbers.__getitem__) if sample.numeric else commonest
    )


def _have_days(keys: list[str]) -> bool:
    """A time of day alone has no month."""
    return any(abs(seconds) > DAY for key in keys for seconds in readings_of(key).values())


def _numbers(raw: RawBatch, written: NumberFormat) -> np.ndarray:
    complaint = Complaint(lambda row: "A row", "the column of segments", lambda: "")
    return parse_numbers(raw.table, _COLUMN, written, complaint)
