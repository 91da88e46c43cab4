"""Record linkage (Fellegi and Sunter, 1969): rows of a table that agree where chance would not.

In each column, two rows are equal, close or apart. A pair's score is the log of how much likelier its
pattern is for two records of one thing than for two rows taken at random. How often such records agree in
each column is not known, so it is estimated from the best pairs. Only neighbours in a few sorted orders are
compared.
"""

import math
from typing import NamedTuple

import numpy as np

from pusu.runtime.arrays import splitmix64
from pusu.schema.batch import Batch
from pusu.schema.columns import ColumnSpec
from pusu.schema.fingerprints import hash_cells

_EQUAL, _CLOSE, _APART = range(3)
_CLOSE_SPREADS = 0.05  # numbers within this many standard deviations are close
_MOST_COLUMNS, _ORDERS, _COARSE_LEVELS = 40, 10, 8
_FIRST_GUESS = (0.45, 0.1, 0.45)  # how often two records of one thing are equal, close and apart
_LEAST_RATE = 0.02
FEWEST_ROWS = 20
_PROBED_PAIRS = 600  # of each order
_BEST_SHARE, _SHARES_TRIED, _NEARLY_ALL = 0.05, (0.05, 0.15, 0.35), 0.8
# If the columns are independent, a row is linked by chance at most this often.
FALSE_LINKS = 0.05
_LEAST_LINKED_SHARE = 0.02  # of the probed pairs; fewer are not worth the full search
_CLEAR_MAJORITY, _STRICTER = 1.5, 2.0


class _Column(NamedTuple):
    codes: np.ndarray  # (rows,): the place of each row's value
    values: np.ndarray  # (values,): in tolerances, for numbers; NaN for what is close to nothing
    log_chances: np.ndarray  # (values, 3): that another row is equal, close and apart
    coarse: np.ndarray  # (values,): equal for most values that are close

    @classmethod
    def of(cls, batch: Batch, column: ColumnSpec) -> _Column:
        numeric = column.reads == "numbers"
        cells = batch.numbers(column.name) if numeric else hash_cells(batch, column)
        values, codes, equal = np.unique(cells, return_inverse=True, return_counts=True)
        below, coarse = np.append(0, np.cumsum(equal)), np.arange(len(values))
        if numeric and len(values) > 2:
            values = values / (_CLOSE_SPREADS * np.nanstd(cells) or 1)
            within = (
                below[np.searchsorted(values, values + 1, "right")]
                - below[np.searchsorted(values, values - 1)]
            )
            coarse = below[:-1] * _COARSE_LEVELS // batch.size
        else:
            values, within = np.full(len(values), np.nan), equal
        others = np.column_stack([equal - 1, within - equal, batch.size - within])
        return cls(codes, values, np.log(np.maximum(others, 1) / batch.size), coarse)


class _Patterns(NamedTuple):
    """How some pairs of rows agree."""

    agreements: np.ndarray  # (columns, pairs): equal, close or apart
    log_chances: np.ndarray  # (pairs,): of the pattern, for rows taken at random

    @classmethod
    def of(cls, columns: list[_Column], pairs: np.ndarray) -> _Patterns:
        agreements, log_chances = np.empty((len(columns), pairs.shape[1]), np.int8), np.zeros(pairs.shape[1])
        for column, own in zip(columns, agreements, strict=True):
            first, second = column.codes.take(pairs)
            close = np.abs(column.values.take(first) - column.values.take(second)) <= 1
            own[:] = np.where(close, _CLOSE, _APART)
            own[first == second] = _EQUAL
            log_chances += column.log_chances.ravel().take(3 * first + own)
        return cls(agreements, log_chances)

    def take(self, pairs: np.ndarray) -> _Patterns:
        return _Patterns(self.agreements.take(pairs, axis=1), self.log_chances.take(pairs))

    def log_rates(self) -> np.ndarray:
        """How often these pairs are equal, close and apart, as (columns, 3)."""
        rates = np.column_stack([(self.agreements == way).mean(axis=1) for way in range(3)]) + _LEAST_RATE
        return np.log(rates / rates.sum(axis=1, keepdims=True))

    def scores(self, log_rates: np.ndarray) -> np.ndarray:
        """Given how often two records of one thing agree in each way."""
        scores = -self.log_chances
        for own_rates, own in zip(log_rates, self.agreements, strict=True):
            scores += own_rates.take(own)
        return scores


class Comparison:
    """Of a table's rows, in two or more columns."""

    def __init__(self, batch: Batch, columns: list[ColumnSpec]) -> None:
        step = math.ceil(len(columns) / _MOST_COLUMNS)
        self._columns = [_Column.of(batch, column) for column in columns[::step]]
        self._neighbours = [_neighbours(self._columns, turn) for turn in range(_ORDERS)]
        self._bar = math.log(batch.size / FALSE_LINKS)
        probed = np.hstack([pairs[:, :: 1 + batch.size // _PROBED_PAIRS] for pairs in self._neighbours])
        self._probed = _Patterns.of(self._columns, probed)
        scores = self._probed.scores(np.log([_FIRST_GUESS] * len(self._columns)))
        self._best_first = np.argsort(-scores, kind="stable")

    def _rates_among_best(self, share: float) -> np.ndarray:
        n_pairs = max(FEWEST_ROWS, int(share * len(self._best_first)))
        return self._probed.take(self._best_first[:n_pairs]).log_rates()

    def shared_columns(self) -> list[list[np.ndarray]]:
        """Sets of columns, as codes, in which nearly all of the best pairs are equal."""
        rates = (self._rates_among_best(share)[:, _EQUAL] for share in _SHARES_TRIED)
        sets = dict.fromkeys(tuple(np.flatnonzero(own > math.log(_NEARLY_ALL))) for own in rates)
        return [[self._columns[place].codes for place in places] for places in sets]

    def linked_rows(self) -> np.ndarray:
        """Pairs of rows, as (2, pairs), that are about the same thing."""
        columns, probed, bar, none = self._columns, self._probed, self._bar, np.zeros((2, 0), np.int64)
        linked = probed.scores(self._rates_among_best(_BEST_SHARE)) > bar
        if linked.mean() < _LEAST_LINKED_SHARE:
            return none
        log_rates = probed.take(np.flatnonzero(linked)).log_rates()
        scores = probed.scores(log_rates)
        # Copies stand apart from other pairs. Where many pairs nearly pass, columns depend on one another, so
        # chance goes further than was reckoned.
        if (scores > bar).sum() < _CLEAR_MAJORITY * ((scores > 0) & (scores <= bar)).sum():
            bar *= _STRICTER
        if (scores > bar).mean() < _LEAST_LINKED_SHARE:
            return none
        pairs = np.hstack(self._neighbours)
        return pairs[:, _Patterns.of(columns, pairs).scores(log_rates) > bar]


def _neighbours(columns: list[_Column], turn: int) -> np.ndarray:
    """Each row and the next, sorted by the columns in a seeded order: exactly, or on odd turns coarsely."""
    shuffled = np.argsort(splitmix64(np.arange(len(columns)) + turn * len(columns))).tolist()
    # The more values a column has, the nearer it brings rows that agree in it.
    leader = sorted(range(len(columns)), key=lambda at: -len(columns[at].values))[turn // 2 % len(columns)]
    n_rows = len(columns[0].codes)
    keys, room = np.zeros(n_rows, np.int64), 2**62 // n_rows
    for place in shuffled if turn % 2 else dict.fromkeys([leader, *shuffled]):
        column = columns[place]
        codes = column.coarse.take(column.codes) if turn % 2 else column.codes
        size = int(column.coarse[-1]) + 1 if turn % 2 else len(column.values)
        if size > room:
            break
        keys, room = keys * size + codes, room // size
    order = np.sort(keys * n_rows + np.arange(n_rows)) % n_rows  # several times as quick as a stable argsort
    return np.array([order[:-1], order[1:]])
