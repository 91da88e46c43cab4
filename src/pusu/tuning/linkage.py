"""Record linkage (Fellegi and Sunter, 1969): rows of a table that agree where chance would not.

In each column, two rows are equal, close or apart. A pair's score is the log of how much likelier its
pattern is for two records of one thing than for two rows taken at random. How often such records agree in
each column is not known, so it is estimated from the best pairs. Only neighbours in a few sorted orders are
compared.
"""

from __future__ import annotations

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
_PROBED_PAIRS, _BEST_SHARE, _FEWEST_BEST = 600, 0.05, 20  # the first of these is for each order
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

    def agreement(self, pairs: np.ndarray) -> np.ndarray:
        first, second = self.codes.take(pairs)
        close = np.abs(self.values.take(first) - self.values.take(second)) <= 1
        return np.where(first == second, _EQUAL, np.where(close, _CLOSE, _APART))


def linked_rows(batch: Batch, columns: list[ColumnSpec]) -> np.ndarray:
    """Pairs of rows, as (2, pairs), that are about the same thing."""
    none = np.zeros((2, 0), np.int64)
    if len(columns) < 2 or batch.size < _FEWEST_BEST:
        return none
    compared = [_Column.of(batch, column) for column in columns[:: math.ceil(len(columns) / _MOST_COLUMNS)]]
    neighbours = [_neighbours(compared, turn) for turn in range(_ORDERS)]
    probed = np.hstack([pairs[:, :: 1 + batch.size // _PROBED_PAIRS] for pairs in neighbours])
    least = math.log(batch.size / FALSE_LINKS)

    scores = _scores(compared, probed, np.log([_FIRST_GUESS] * len(compared)))
    best = np.argsort(-scores, kind="stable")[: max(_FEWEST_BEST, int(_BEST_SHARE * len(scores)))]
    linked = _scores(compared, probed, _log_rates(compared, probed[:, best])) > least
    if linked.mean() < _LEAST_LINKED_SHARE:
        return none
    log_rates = _log_rates(compared, probed[:, linked])
    scores = _scores(compared, probed, log_rates)
    # Copies stand apart from other pairs. Where many pairs nearly pass, columns depend on one another, so
    # chance goes further than was reckoned.
    if np.count_nonzero(scores > least) < _CLEAR_MAJORITY * np.count_nonzero(
        (scores > 0) & (scores <= least)
    ):
        least *= _STRICTER
    if (scores > least).mean() < _LEAST_LINKED_SHARE:
        return none
    pairs = np.hstack(neighbours)
    return pairs[:, _scores(compared, pairs, log_rates) > least]


def _neighbours(columns: list[_Column], turn: int) -> np.ndarray:
    """Each row and the next, sorted by the columns in a seeded order: exactly, or on odd turns coarsely."""
    shuffled = np.argsort(splitmix64(np.arange(len(columns)) + turn * len(columns))).tolist()
    # The more values a column has, the nearer it brings rows that agree in it.
    leader = sorted(range(len(columns)), key=lambda at: -len(columns[at].values))[turn // 2 % len(columns)]
    keys, room = np.zeros(len(columns[0].codes), np.int64), 2**62
    for place in shuffled if turn % 2 else dict.fromkeys([leader, *shuffled]):
        column = columns[place]
        codes = column.coarse.take(column.codes) if turn % 2 else column.codes
        size = int(column.coarse[-1]) + 1 if turn % 2 else len(column.values)
        if size > room:
            break
        keys, room = keys * size + codes, room // size
    order = np.argsort(keys, kind="stable")
    return np.array([order[:-1], order[1:]])


def _log_rates(columns: list[_Column], pairs: np.ndarray) -> np.ndarray:
    """How often these pairs are equal, close and apart, as (columns, 3)."""
    counts = np.array([np.bincount(column.agreement(pairs), minlength=3) for column in columns])
    rates = counts / pairs.shape[1] + _LEAST_RATE
    return np.log(rates / rates.sum(axis=1, keepdims=True))


def _scores(columns: list[_Column], pairs: np.ndarray, log_rates: np.ndarray) -> np.ndarray:
    scores = np.zeros(pairs.shape[1])
    for column, own_rates in zip(columns, log_rates, strict=True):
        ratios = own_rates - column.log_chances
        scores += ratios.ravel().take(3 * column.codes.take(pairs[0]) + column.agreement(pairs))
    return scores
