"""Rows that belong together: one person's visits, or one message's reposts.

A held-out row that can see its group is recognised, and not predicted. Groups are numbered by their first
row, so a row that is alone has its own number.
"""

import numpy as np

from pusu.cells.column import numbered
from pusu.evidence.held_out import MOSTLY, agreement_in_groups, n_groups
from pusu.schema.batch import Batch
from pusu.schema.columns import ColumnSpec, Schema
from pusu.schema.fingerprints import hash_cells
from pusu.schema.identifiers import ENOUGH_ROWS, names_an_identifier
from pusu.tuning.linkage import FEWEST_ROWS, Comparison
from pusu.tuning.minhash import similar_texts
from pusu.tuning.recurrence import recurring_groups

# A group has at most this many rows, or this share of them. More are a kind of row, which new rows will be
# too: a template, or a city with its latitude and longitude.
_MOST_ROWS, _LARGEST_SHARE, _LARGEST_PURE_SHARE = 50, 0.01, 0.05
FEWEST_GROUPS = 20  # that are found and not named
# Groups matter once this share of the rows is in them.
LEAST_GROUPED_SHARE = 0.1
# An identifier has this many values, and most rows have one. Unless its name says what it is, its values have
# between these numbers of rows on average.
_FEWEST_VALUES, _FEWEST_MEAN_ROWS, _MOST_MEAN_ROWS = ENOUGH_ROWS, 2, 30
_MOST_SLIPS = 0.01  # the share of a numeric identifier's cells that may be fractions


def found_groups(schema: Schema, batch: Batch, labels: np.ndarray, identifier: str | None) -> np.ndarray:
    """Each row's group, judging by its content apart from any identifier."""
    cells = [column for column in schema.used if column.reads in ("numbers", "values")]
    cells = [column for column in cells if column.name != identifier]
    groups = np.arange(batch.size)
    if len(cells) > 1 and batch.size >= FEWEST_ROWS:
        groups = _alike_in_cells(Comparison(batch, cells), labels)
    for column in schema.texts:
        close, loose = (
            _plausible(_components(batch.size, pairs), labels)
            for pairs in similar_texts(batch.texts(column.name), labels)
        )
        groups = _plausible(joined(groups, loose if grouped_share(loose) > MOSTLY else close), labels, groups)
    return groups


def _alike_in_cells(comparison: Comparison, labels: np.ndarray) -> np.ndarray:
    recurring = [own for own in map(recurring_groups, comparison.shared_columns()) if own is not None]
    if people := [
        own
        for own in recurring
        if n_groups(own) >= FEWEST_GROUPS and agreement_in_groups(labels, own) > MOSTLY
    ]:
        return min(people, key=n_groups)
    linked = _within(_largest(len(labels)), _components(len(labels), comparison.linked_rows()))
    return linked if grouped_share(linked) >= LEAST_GROUPED_SHARE else np.arange(len(labels))


def named_groups(batch: Batch, name: str) -> np.ndarray:
    """The rows that have one value in this column. A row that has none is alone."""
    categories = batch.categories(name)
    keys, places = numbered(categories.keys)
    codes = places.take(categories.codes)
    _, firsts, inverse = np.unique(codes, return_index=True, return_inverse=True)
    blank = keys.index("") if "" in keys else -1
    return np.where(codes == blank, np.arange(batch.size), firsts[inverse])


def column_that_names(groups: np.ndarray, schema: Schema, batch: Batch) -> str | None:
    """A category that has one value for each of these groups."""
    n_values = n_groups(groups)
    names = (name for name in schema.names_of("categorical") if len(batch.categories(name).keys) == n_values)
    return next((name for name in names if np.array_equal(named_groups(batch, name), groups)), None)


def repeating_identifier(schema: Schema, batch: Batch, sampled: bool) -> str | None:
    """The column that says whose row it is, such as a customer's number. Of several, the finest.

    `sampled` says that the input has more rows, so that values repeat more than they do here.
    """
    sizes = {
        column.name: size
        for column in schema.used
        if (column.kind == "categorical" or (column.reads == "numbers" and names_an_identifier(column.name)))
        and (size := _n_identified(batch, column, sampled))
    }
    return max(sizes, key=sizes.__getitem__, default=None)


def _n_identified(batch: Batch, column: ColumnSpec, sampled: bool) -> int:
    """How many things the column identifies, or 0 if it is no identifier."""
    if column.reads == "values" and len(batch.categories(column.name).keys) < _FEWEST_VALUES:
        return 0
    if column.reads == "numbers" and (batch.numbers(column.name) % 1 > 0).mean() > _MOST_SLIPS:
        return 0
    n_values = len(np.unique(hash_cells(batch, column)))
    groups = named_groups(batch, column.name)
    sizes = np.bincount(groups)
    n_blank = np.count_nonzero(sizes) - n_values
    mean_rows = (batch.size - n_blank) / n_values
    small = (
        (sampled or mean_rows >= _FEWEST_MEAN_ROWS)
        and mean_rows <= _MOST_MEAN_ROWS
        and sizes.max() <= _largest(batch.size)
    )
    repeats = (
        n_values >= _FEWEST_VALUES
        and 2 * n_blank < batch.size
        and grouped_share(groups) >= LEAST_GROUPED_SHARE
    )
    return n_values if repeats and (small or names_an_identifier(column.name)) else 0


def joined(groups: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The finest groups that split none of either."""
    return _components(len(groups), np.array([groups, others]), groups)


def grouped_share(groups: np.ndarray) -> float:
    return float((np.bincount(groups)[groups] > 1).mean())


def _largest(n_rows: int) -> float:
    return max(_MOST_ROWS, _LARGEST_SHARE * n_rows)


def _plausible(groups: np.ndarray, labels: np.ndarray, instead: np.ndarray | None = None) -> np.ndarray:
    """`_within` the size that a group of texts may have, which is larger if they have one label."""
    pure = np.bincount(groups, labels != labels[groups])[groups] == 0
    return _within(
        np.maximum(_largest(len(groups)), pure * _LARGEST_PURE_SHARE * len(groups)), groups, instead
    )


def _within(most: float | np.ndarray, groups: np.ndarray, instead: np.ndarray | None = None) -> np.ndarray:
    """Rows of a group of over `most` rows, or half of all, are alone, or in their group of `instead`."""
    large = np.bincount(groups)[groups] > np.minimum(most, len(groups) / 2)
    return np.where(large, np.arange(len(groups)) if instead is None else instead, groups)


def _components(n_rows: int, pairs: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """The connected components of a graph, by hooking and pointer jumping. `groups` are joined already."""
    roots = np.arange(n_rows) if groups is None else groups.copy()
    while (ends := roots[pairs])[:, ends[0] != ends[1]].size:
        np.minimum.at(roots, ends.max(axis=0), ends.min(axis=0))
        while ((higher := roots[roots]) != roots).any():
            roots = higher
    return roots
