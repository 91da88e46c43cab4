"""Columns whose combinations of values all recur, as a person's details do in each of that person's rows.

One pair of rows may prove little, and the whole table much. If the columns were about each row, many of their
combinations would occur only once (Good, 1953). How many is found by shuffling each column apart.
"""

from collections.abc import Sequence

import numpy as np

from pusu.runtime.arrays import splitmix64

# Rows alone in their combination must be fewer than by chance by this factor, and this share of all at most.
_FEWER_BY, _MOST_ALONE = 5, 0.15
_FEWEST_ALONE_BY_CHANCE = 30
# Coarse columns whose combinations have more rows than this describe kinds, such as species, and not people.
# A column is fine if it has this many values for each combination.
_MOST_COARSE_ROWS, _FINE_SHARE = 10, 0.25
# Among this many columns, people stay apart, to this share, without any one of them.
_MANY_COLUMNS, _LEFT_APART = 12, 0.7


def recurring_groups(columns: Sequence[np.ndarray]) -> np.ndarray | None:
    """Each row's first row with the same codes in all these columns, or None if that may be chance."""
    if len(columns) < 2:
        return None
    n_rows = len(columns[0])
    _, firsts, inverse, sizes = np.unique(
        _combined(columns), return_index=True, return_inverse=True, return_counts=True
    )
    if (alone := int(np.count_nonzero(sizes == 1))) > _MOST_ALONE * n_rows:
        return None
    has_fine_column = _FINE_SHARE * len(sizes) <= max(int(codes.max()) + 1 for codes in columns)
    if n_rows > _MOST_COARSE_ROWS * len(sizes) and not has_fine_column:
        return None
    if len(columns) >= _MANY_COLUMNS and _is_factorial([codes[firsts] for codes in columns]):
        return None
    order = np.argsort(splitmix64(np.arange(n_rows)))
    shuffled = [
        np.roll(codes[order], place * (n_rows // len(columns))) for place, codes in enumerate(columns)
    ]
    by_chance = np.count_nonzero(np.unique(_combined(shuffled), return_counts=True)[1] == 1)
    return firsts[inverse] if by_chance >= max(_FEWER_BY * alone, _FEWEST_ALONE_BY_CHANCE) else None


def _is_factorial(combinations: Sequence[np.ndarray]) -> bool:
    """Whether many differ from another in one column alone, as in a designed table. People differ in more."""
    without = ([*combinations[:place], *combinations[place + 1 :]] for place in range(len(combinations)))
    return any(len(np.unique(_combined(rest))) < _LEFT_APART * len(combinations[0]) for rest in without)


def _combined(columns: Sequence[np.ndarray]) -> np.ndarray:
    hashes = np.zeros(len(columns[0]), np.uint64)
    for codes, factor in zip(columns, splitmix64(np.arange(len(columns))) | np.uint64(1), strict=True):
        hashes += codes.astype(np.uint64) * factor
    return hashes
