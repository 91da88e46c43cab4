"""Whether a column only names its rows, judging by a sample.

An identifier's values hardly repeat in the whole input. A measurement's may not either, and in a small table
nor may a category's, so those need a second sign: the column's name, or values that count the rows.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# From this many rows, values alone can show an identifier.
ENOUGH_ROWS = 50
_MOST_REPEATS = 0.1  # as a share of the input's rows
_FEWEST_WITH_A_REPEAT = 6  # rows, among which one repeat is allowed though it is more than that share
_UNIQUE_AT_FIRST = 40  # of the first ENOUGH_ROWS
# A value that the sample has more often than this is a placeholder, and no sign that the others repeat.
_MOST_CHANCE_MEETINGS = 3
_STANDARD_ERRORS = 2
# A first column may be a row number with gaps: its range is up to this many times the rows.
_WIDEST_GAPS, _LATEST_FIRST_ROW = 5, 20
# Any other row number's range exceeds the rows by at most this factor.
_FEW_GAPS = 1.1
# n random draws from a range of n²/20 would repeat about ten times, so having no repeat there is no chance.
_REPEATS_BY_CHANCE = 20
_LEAST_SERIAL_NUMBER = 1e5
# Fewer numbers, or names with numbers, may run on by chance.
_FEWEST_NUMBERED, _FEWEST_NUMBERED_NAMES = 6, 10

_ID_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid|row.?(?:number|names?))\W*$"
    r"|^unnamed|^__index_level|^column 1$|编号|序号|編號|序號)"
    r"|[a-z](?:Id|ID)$"
)
# In a small table, these may as well be a musical key, a count of votes or a price index.
_LIKELY_ID_NAME = re.compile(r"(?i)(?:^|[\W_])(?:key|no|nr)\W*$|^(?:index|idx)$")
# And at any size, these may be a quantity: a Reynolds number.
_NUMBER_NAME = re.compile(r"(?i:(?:number|num|#)\W*$|[学工单账卡]号$)|[a-z]N[or]$")
# Repeating numbers under such a name stand for someone or something, and measure nothing.
_CODE_NAME = re.compile(r"(?i:(?:^|[\W_])id\W*$|编号|編號)|[a-z](?:Id|ID)$")
_NUMBERED_NAME = re.compile(r"(\D+)\d+")


def names_an_identifier(name: str) -> bool:
    return _ID_NAME.search(name) is not None


def names_a_code(name: str) -> bool:
    return _CODE_NAME.search(name) is not None


class Candidate(NamedTuple):
    """A column that is not its table's only one."""

    name: str
    first: bool  # of its table
    sampled: int  # rows, out of the input's `total`
    total: float

    def numbers_identify(self, values: np.ndarray, written: bool) -> bool:
        """`values` (rows,) are in the input's order, with NaN for missing. `written` means read from text."""
        known = values[~np.isnan(values)]
        enough = len(known) >= ENOUGH_ROWS
        # Most columns fail on their first rows, which is quicker to see.
        if enough and len(set(known[:ENOUGH_ROWS].tolist())) < _UNIQUE_AT_FIRST:
            return False
        hinted = _LIKELY_ID_NAME.search(self.name) or _NUMBER_NAME.search(self.name)
        if not (enough or hinted or _ID_NAME.search(self.name)) or (known % 1).any():
            return False
        tallies = np.unique(known, return_counts=True)[1]
        if not self._hardly_repeat(tallies):
            return False
        if _ID_NAME.search(self.name) or (enough and _LIKELY_ID_NAME.search(self.name)):
            return True
        numbered = len(known) >= _FEWEST_NUMBERED and (self._are_dense(known) or self._rise(known))
        if hinted and (numbered or _are_serial(known)):
            return True
        # A file with no header often starts with a long serial number.
        if (
            enough
            and self.first
            and self.name == "1"
            and written
            and np.median(known) >= _LEAST_SERIAL_NUMBER
        ):
            return True
        return enough and self._count_rows(known, repeats=len(known) - len(tallies))

    def values_identify(self, tallied: Sequence[tuple[object, int]]) -> bool:
        """`tallied` has each different cell that is not empty, and its number of rows."""
        tallies = np.array([rows for _, rows in tallied], np.int64)
        if len(tallies) < 2 or not self._hardly_repeat(tallies):
            return False
        if tallies.sum() >= ENOUGH_ROWS or _ID_NAME.search(self.name) or _NUMBER_NAME.search(self.name):
            return True
        return self.first and _are_numbered_names([str(cell) for cell, _ in tallied])

    def _hardly_repeat(self, tallies: np.ndarray) -> bool:
        """In the whole input. `tallies` has each different value's number of rows in the sample.

        A row's twin is in a sample of a share f with chance f, so the sample shows about f of the input's
        rate of repeats. That is scaled up from the low end of its margin of error.
        """
        rows, repeats = int(tallies.sum()), float(tallies.sum() - len(tallies))
        met = float((tallies[tallies <= _MOST_CHANCE_MEETINGS] - 1).sum())
        scaled = (met - _STANDARD_ERRORS * met**0.5) * self.total / self.sampled
        return repeats + max(0.0, scaled - met) <= max(_MOST_REPEATS * rows, rows >= _FEWEST_WITH_A_REPEAT)

    def _are_dense(self, known: np.ndarray) -> bool:
        return bool(np.ptp(known) < _FEW_GAPS * self.total)

    def _rise(self, known: np.ndarray) -> bool:
        return self.first and bool((np.diff(known) >= 0).all() and np.ptp(known) < _WIDEST_GAPS * self.total)

    def _starts_low(self, known: np.ndarray) -> bool:
        return bool(0 <= known.min() <= _LATEST_FIRST_ROW)

    def _count_rows(self, known: np.ndarray, repeats: int) -> bool:
        """Whether they fill their range, with a tenth of the repeats that random draws from it would have."""
        span, widest_telling = np.ptp(known), len(known) ** 2 / _REPEATS_BY_CHANCE
        if repeats * span > widest_telling:
            return False
        dense = self._are_dense(known) and span < _FEW_GAPS * widest_telling
        return bool(
            dense
            or (
                self.first
                and span < min(_WIDEST_GAPS * self.total, widest_telling / 2)
                and self._starts_low(known)
            )
        )


def _are_serial(known: np.ndarray) -> bool:
    """Long, and all of one length."""
    low, high = int(known.min()), int(known.max())
    return low >= _LEAST_SERIAL_NUMBER and len(str(low)) == len(str(high))


def _are_numbered_names(cells: list[str]) -> bool:
    """As D1, D2, D3."""
    stems = {found and found[1] for found in map(_NUMBERED_NAME.fullmatch, cells)}
    return len(cells) >= _FEWEST_NUMBERED_NAMES and len(stems) == 1 and None not in stems
