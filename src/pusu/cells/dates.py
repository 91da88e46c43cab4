"""Dates as day numbers, to put rows in order of time."""

from __future__ import annotations

import numpy as np

from pusu.runtime.arrow import buffer_of, strings, valid_rows

# After each run of other characters has become one dash.
_FORMATS = (
    *("%Y-%m-%d", "%m-%d-%Y", "%d-%m-%Y", "%d-%b-%Y", "%b-%d-%Y", "%Y%m%d", "%Y-%m", "%b-%Y"),
    *("%m-%d-%y", "%d-%m-%y", "%y-%m-%d", "%d-%b-%y"),
)
_CLOCK = r"\d\d?:\d\d[\d:.]*( ?[ap]m)?( ?([-+]\d\d:?\d\d|z|utc|[a-z]{2,3}t)\b)?"
_YEAR_1000 = -3.06e10  # in seconds; %Y also reads two digits, as a year long before this
_FIELDS = r"^-?((?:\d+|[a-z]{3,9}\b)(?:-(?:\d+|[a-z]{3,9}\b)){0,2}).*"  # the first three
_WEEKDAY, _ORDINAL = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", r"(\d)(st|nd|rd|th)\b"
_SECONDS_PER_DAY = 86_400


def day_numbers(texts: list[str]) -> np.ndarray:
    """Of one column's different cells, in lower case; NaN where there is no date. The time of day is dropped.

    All are read in one way: that which reads the most, and of several, that which puts them closest together.
    Twelve days of one month are likelier than the same day of twelve months.
    """
    import pyarrow.compute as pc

    cells = strings(texts)
    for pattern, replacement in (
        (_CLOCK, " "),
        (_WEEKDAY, ""),
        (_ORDINAL, r"\1"),
        ("[^0-9a-z]+", "-"),
        (_FIELDS, r"\1"),
    ):
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    dates = pc.dictionary_encode(cells)
    parsed = (pc.strptime(dates.dictionary, spelling, "s", error_is_null=True) for spelling in _FORMATS)
    readings = [np.where(valid_rows(own), buffer_of(own, np.int64), np.nan) for own in parsed]
    readings = [np.where(own > _YEAR_1000, own, np.nan) for own in readings]
    seconds = min(readings, key=lambda own: (np.isnan(own).sum(), np.fmax.reduce(own) - np.fmin.reduce(own)))
    return seconds.take(buffer_of(dates.indices, np.int32)) / _SECONDS_PER_DAY
