"""Which column says when each row happened, and which rows are the latest."""

import re
from typing import NamedTuple

import numpy as np

from pusu.cells.batch import RawBatch
from pusu.cells.dates import DAY, DateFormat, date_in, date_order
from pusu.cells.numbers import parse_number
from pusu.errors import PusuError
from pusu.schema.batch import Batch
from pusu.schema.columns import Schema
from pusu.schema.infer_dates import DATES
from pusu.tuning.groups import named_groups, repeating_identifier
from pusu.wording import option

_YEAR_WORDS = {"year", "yr", "jahr", "année", "año", "ano", "年", "年份", "年度"}
# With any other word, as in model_year, a year describes a person or a thing.
_WHEN_WORDS = {
    *(
        "of",
        "date",
        "calendar",
        "fiscal",
        "financial",
        "tax",
        "report",
        "reporting",
        "survey",
        "data",
        "record",
    ),
    *("order", "sale", "sales", "sold", "invoice", "transaction", "booking", "arrival", "visit", "admission"),
    *("claim", "accident", "incident", "event", "application", "observation"),
}
_BIRTH = re.compile(r"(?i)birth|born|\bdob\b|出生|生日")
_FIRST_YEAR, _LAST_YEAR = 1900, 2100
_MOST_YEARS = 10  # a column that reaches further back may be a car's year, so it stays evidence
_SLIPS = 0.01  # this share of the years, at either end, may be mistakes such as 0 or 1900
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


def year_columns(schema: Schema, batch: Batch) -> dict[str, bool]:
    """The columns that hold the year of the row, and of each whether that is all it can mean."""
    years = {}
    for column in schema.used:
        if column.reads == "numbers" and _names_the_year(column.name):
            numbers = batch.numbers(column.name)
            known = numbers[~np.isnan(numbers)]
            first, last = np.quantile(known, [_SLIPS, 1 - _SLIPS]) if len(known) else (0, 0)
            if _FIRST_YEAR <= first < last <= _LAST_YEAR and not (numbers % 1 > 0).any():
                years[column.name] = bool(last - first <= _MOST_YEARS)
    return years


def _names_the_year(name: str) -> bool:
    words = set(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    return bool(words & _YEAR_WORDS) and words <= _YEAR_WORDS | _WHEN_WORDS


def find_timeline(schema: Schema, rows: RawBatch, asked: str | None) -> Timeline | None:
    """By the column that was asked for, or a date, or a year.

    Of several, it is the one that starts last: what happened to a row before it was made reaches further
    back.
    """
    batch = Batch(rows, schema.by_name)
    if asked:
        times = _times(batch, asked)
        if np.isnan(times).mean() > 1 / 2:
            raise PusuError(
                f"Column {asked!r} holds no numbers, and no dates that can be read in one way only. "
                f"Give {option('time')} one that does."
            )
        return Timeline(asked, times)
    dates = [column.name for column in schema.columns if column.reason.startswith(DATES)]
    for names in (_of_the_row(schema, batch, dates), year_columns(schema, batch)):
        known = {
            name: times for name in names if np.isnan(times := _times(batch, name)).mean() < _MOST_UNDATED
        }
        if varied := [name for name, times in known.items() if np.nanmin(times) < np.nanmax(times)]:
            latest = max(varied, key=lambda name: np.nanquantile(known[name], _START))
            return Timeline(latest, known[latest])
    return None


def _of_the_row(schema: Schema, batch: Batch, dates: list[str]) -> list[str]:
    """Without those that are about a person: by name, or by being the same in all a person's rows."""
    dates = [name for name in dates if not _BIRTH.search(name)]
    if len(dates) < 2 or not (identifier := repeating_identifier(schema, batch, sampled=False)):
        return dates
    people = named_groups(batch, identifier)
    times = {name: np.nan_to_num(_times(batch, name)) for name in dates}
    return [name for name in dates if (times[name] != times[name][people]).any()] or dates


def _times(batch: Batch, name: str) -> np.ndarray:
    """Days, or the column's own numbers. In a column that is no evidence, what cannot be read is NaN."""
    if batch.specs[name].reads == "dates":
        return batch.dates(name) // DAY
    keys, codes = batch.categories(name).keys, batch.categories(name).codes
    if all(parse_number(key) is not None for key in keys):
        return np.array([parse_number(key) for key in keys]).take(codes)
    written = DateFormat(date_order(keys))
    return np.array([date_in(key, written) for key in keys], np.float64).take(codes) // DAY
