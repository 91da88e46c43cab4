"""Which column says when each row happened, and which rows are the latest."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from pusu.cells.dates import day_numbers
from pusu.cells.numbers import parse_number
from pusu.errors import PusuError
from pusu.schema.batch import Batch
from pusu.schema.columns import ColumnSpec, Schema
from pusu.schema.infer import DATES
from pusu.wording import option

_YEAR_NAME = re.compile(r"(?i:(?:^|[\W_])(?:year|yr|jahr|année|año|ano)(?:$|[\W_]))|[a-z]Year$|^年[份度]?$")
# These describe a person or a thing, and say nothing of when the row was made.
_ATTRIBUTE = re.compile(
    r"(?i)birth|born|built|build|constr|model|found|establ|made|manuf|produc|graduat|since|join|hire|regist|"
    r"releas|publi|vintage|car|vehicle|出生"
)
# So does a year that reaches further back than this.
_FIRST_YEAR, _LAST_YEAR, _MOST_YEARS = 1900, 2100, 10
_LATER_SHARE = 0.2
_START = 0.05  # the quantile that stands for a column's first date, whatever the slips
_MOST_UNDATED = 0.1  # a date that many rows lack, such as that of leaving, may depend on the label


class Timeline(NamedTuple):
    column: str
    times: np.ndarray  # of each row; NaN where it has none

    def split(self) -> tuple[np.ndarray, np.ndarray]:
        """The earlier rows, and as near the latest fifth as can be. Rows of one time stay together."""
        moments, sizes = np.unique(self.times[~np.isnan(self.times)], return_counts=True)
        after = 1 - np.cumsum(sizes)[:-1] / sizes.sum()
        last_earlier = moments[np.abs(np.log(after / _LATER_SHARE)).argmin()] if len(after) else np.inf
        return np.flatnonzero(self.times <= last_earlier), np.flatnonzero(self.times > last_earlier)


def year_columns(schema: Schema, batch: Batch, asked: Collection[str]) -> list[str]:
    """The columns that hold the year of the row. A new row will have a year that they lack."""
    return [column.name for column in schema.used if column.name not in asked and _is_year(batch, column)]


def _is_year(batch: Batch, column: ColumnSpec) -> bool:
    if column.reads != "numbers" or not _YEAR_NAME.search(column.name) or _ATTRIBUTE.search(column.name):
        return False
    numbers = batch.numbers(column.name)
    first, last = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    return bool(
        _FIRST_YEAR <= first < last <= min(_LAST_YEAR, first + _MOST_YEARS) and not (numbers % 1 > 0).any()
    )


def find_timeline(schema: Schema, batch: Batch, asked: str | None, years: list[str]) -> Timeline | None:
    """By the column that was asked for, or a date, or one of the `years`.

    Of several, it is the one that starts last: what happened to a row before it was made reaches further
    back.
    """
    if asked:
        times = _times(batch, asked)
        if np.isnan(times).mean() > 1 / 2:
            raise PusuError(
                f"Column {asked!r} holds no dates or numbers. Give {option('time')} one that does."
            )
        return Timeline(asked, times)
    dates = [column.name for column in schema.columns if column.reason.startswith(DATES)]
    for names in ([name for name in dates if not _ATTRIBUTE.search(name)], years):
        known = {
            name: times for name in names if np.isnan(times := _times(batch, name)).mean() < _MOST_UNDATED
        }
        if varied := [name for name, times in known.items() if np.nanmin(times) < np.nanmax(times)]:
            latest = max(varied, key=lambda name: np.nanquantile(known[name], _START))
            return Timeline(latest, known[latest])
    return None


def _times(batch: Batch, name: str) -> np.ndarray:
    categories = batch.categories(name)
    if all(parse_number(key) is not None for key in categories.keys):
        return np.array([parse_number(key) for key in categories.keys]).take(categories.codes)
    return day_numbers(categories.keys).take(categories.codes)
