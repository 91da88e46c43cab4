"""Dates and times as people write them. Each is read as seconds since 1970, on the clock as it is written.

A time zone is dropped, since a weekday or an hour is evidence where the row happened, and not in Greenwich.
"""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time
from functools import lru_cache
from typing import Literal

import numpy as np
from msgspec import Struct

from pusu.cells.numbers import MISSING_AMONG_NUMBERS
from pusu.cells.values import canonical_str

MINUTE, HOUR, DAY = 60, 3600, 86_400
MISSING_AMONG_DATES = MISSING_AMONG_NUMBERS | {"nat", "0", "0000-00-00", "0000-00-00 00:00:00", "00/00/0000"}
EXCEL_EPOCH = -25_569  # the day that a spreadsheet's serial numbers count from

# Which comes first in 03/04/24. Empty where that is not known.
type Order = Literal["", "day", "month", "year"]


class DateFormat(Struct, frozen=True, forbid_unknown_fields=True):
    """How training's data wrote a column. A cell is read by this and its file's style, and nothing else."""

    order: Order = ""
    blanks: tuple[str, ...] = ()  # words that stood for no date, such as "tbd"


_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"[0-3]?\d"
_YEAR = r"(?:19|20)\d\d"
_ZONE = (
    r"(?: ?(?:[a-z]+/[a-z_]+|(?:gmt|utc)?[-+]\d\d(?::?\d\d)?|[a-z]{2,3}t\b|utc|msk|wib|z))?(?: \([\w ]+\))?"
)
_TIME = (
    r"(?:([上下]午|오[전후]) ?)?(?<!\d)([0-2]?\d)(?::|[时時点])([0-5]?\d)分?(?::?([0-6]\d)(?:[.,]\d+|秒)?)?"
    rf"(?: ?([ap])\.?m\.?)?{_ZONE}"
)
_DATE = "|".join(
    [
        rf"\d{{4}}[-/.] ?[01]?\d[-/.] ?{_DAY}\.?|{_YEAR}-w[0-5]\d|{_YEAR}[-/](?:0[1-9]|1[0-2])",
        rf"{_DAY}[-/]{_DAY}[-/](?:\d\d){{1,2}}",
        rf"{_DAY}\. ?{_DAY}\. ?\d{{4}}\.?|[0-3]\d\.[01]\d\.\d\d",
        rf"{_YEAR}-{_MONTH}-{_DAY}|{_MONTH}[-/]{_DAY}[-/]{_YEAR}|{_YEAR}[01]\d[0-3]\dt\d{{6}}z?",
        rf"{_DAY}(?:st|nd|rd|th)?[-/ ]{_MONTH}(?:[-/, ]+(?:\d\d){{1,2}})?|\d\d{_MONTH}{_YEAR}",
        rf"{_MONTH} +{_DAY}(?:st|nd|rd|th)?,? (?:{_TIME} )?\d{{4}}|{_MONTH}[- ]{_YEAR}",
        rf"{_DAY}\.? (?:de )?[^\W\d]{{3,10}}\.? (?:de )?{_YEAR}(?: г\.)?",  # a month in any language
        r"\d{4}[年년] ?\d\d?[月월](?: ?\d\d?[日일])?|\d\d?月\d\d?日",
    ]
)
_DATETIME = rf"(?:[a-z]{{3,9}},? )?(?:{_DATE})(?:(?:[t:, ]*| at ){_TIME})?|{_TIME}"
_DOTTED_CLOCK = re.compile(
    r"(?<=\d )(\d\d?)\.(\d\d)\.(?=\d\d(?:[.,]\d+)?(?: [ap]m|$))"
)  # as Oracle writes it
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_FIELD = r"\d+|(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_NO_FIELD = rf"{_MONTH}|st|nd|rd|th|at|of|t|[\W\d年月日년월일]"
_ONLY_LIKE_A_TIME = r"^\d+:\d$"  # a score or a ratio
_AFTERNOON = ("p", "下午", "오후")

# A date's shape has a letter for each field: y for four digits, n for fewer, and b for a month's name.
_FIELDS_BY_SHAPE = {
    "ynn": "Ymd",
    "nby": "dbY",
    "bny": "bdY",
    "ybn": "Ybd",
    "nbn": "dby",
    "bnn": "bdy",
    "yn": "Ym",
    "ny": "mY",
    "by": "bY",
}
_FIELDS_BY_ORDER: dict[str, dict[Order, str]] = {
    "nny": {"day": "dmY", "month": "mdY"},
    "nnn": {"day": "dmy", "month": "mdy", "year": "ymd"},
}
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}  # by number of digits
_SERIAL_DIGITS, _UNIX_DIGITS, _MILLISECOND_DIGITS = 5, (9, 10), 13
_LONGEST = 90  # characters
_EPOCH = date(1970, 1, 1).toordinal()


def is_datetime(text: str) -> bool:
    """Whether a cell looks like a date, a time of day or both, even if in words that cannot be read."""
    text = _with_colons(canonical_str(text[:_LONGEST]).lower())
    if re.search(_ONLY_LIKE_A_TIME, text) or not re.fullmatch(_DATETIME, text):
        return False
    return any(map(str.isalpha, text)) or bool(readings_of(text))  # 38-25-07 is a code


def date_in(cell: object, written: DateFormat) -> float | None:
    """The seconds in a cell; NaN if it is missing; None if it holds no date, or one of several."""
    readings = readings_of(cell, written.blanks)
    if written.order and "" not in readings:
        return readings.get(written.order)
    possible = set(_likely(readings).values())
    return possible.pop() if len(possible) == 1 else None


def readings_of(cell: object, blanks: tuple[str, ...] = ()) -> dict[Order, float]:
    """The cell's seconds under each order that makes it a date; under "" alone if the order is plain."""
    if isinstance(cell, date):
        return {"": _seconds(cell)}
    text = canonical_str(cell.isoformat() if isinstance(cell, time) else cell).lower()
    if text in MISSING_AMONG_DATES or text in blanks:
        return {"": math.nan}
    if len(text) > _LONGEST:
        return {}
    if re.fullmatch(r"\d+(?:\.\d+)?", text, re.ASCII):
        return _from_digits(text)
    with suppress(ValueError):
        return {"": _seconds(datetime.fromisoformat(text.upper()))}
    day, clock = _without_clock(_with_colons(text))
    return {} if clock is None else {order: start + clock for order, start in _days(day).items()}


def date_order(cells: Iterable[object]) -> Order:
    """The one order that fits the most of a column's different cells, if any does.

    24-03-15 fits two. Of those it is the one that puts the dates closest together. Nothing of the kind is
    guessed between the day and the month, except that with dots the day always leads.
    """
    readings: dict[Order, list[float]] = {"day": [], "month": [], "year": []}
    dotted = False
    for cell in cells:
        if "" not in (own := readings_of(cell)):
            dotted |= bool(own and re.match(r"\s*\d+\.", str(cell)))
            for order, seconds in own.items():
                readings[order].append(seconds)
    most = max(map(len, readings.values()))
    fitting = [order for order, own in readings.items() if len(own) == most]
    if "day" in fitting and "month" in fitting:
        return "day" if dotted else ""
    return min(fitting, key=lambda order: max(readings[order]) - min(readings[order]))


def is_ambiguous(cell: object) -> bool:
    return len(set(_likely(readings_of(cell)).values())) > 1


def show_date(seconds: float) -> str:
    """In ISO 8601, without a clock at midnight; empty for NaN."""
    if math.isnan(seconds):
        return ""
    return str(np.datetime64(int(seconds), "s")).replace("T", " ").removesuffix(" 00:00:00")


def _likely(readings: dict[Order, float]) -> dict[Order, float]:
    """A year of two digits seldom comes first."""
    return {order: own for order, own in readings.items() if order != "year"} or readings


def _seconds(moment: date) -> float:
    clock = moment.hour * HOUR + moment.minute * MINUTE + moment.second if isinstance(moment, datetime) else 0
    return float((moment.toordinal() - _EPOCH) * DAY + clock)


def _from_digits(text: str) -> dict[Order, float]:
    """20240131, a spreadsheet's serial number, or Unix time."""
    digits = len(text.partition(".")[0])
    if digits == _SERIAL_DIGITS:
        return {"": float(round((float(text) + EXCEL_EPOCH) * DAY))}
    if digits in (*_UNIX_DIGITS, _MILLISECOND_DIGITS):
        return {"": float(text) // (1000 if digits == _MILLISECOND_DIGITS else 1)}
    with suppress(KeyError, ValueError):
        return {"": _seconds(datetime.strptime(text, _COMPACT[digits]))}
    return {}


def _with_colons(text: str) -> str:
    return text if ":" in text else _DOTTED_CLOCK.sub(r"\1:\2:", text)


def _without_clock(text: str) -> tuple[str, int | None]:
    """The rest of the text, and the seconds since midnight; None if there is no such time."""
    if not (found := re.search(_TIME, text)):
        return text, 0
    half_before, hour, minute, second, half_after = found.groups()
    half = half_before or half_after
    hours = int(hour) % 12 + 12 * (half in _AFTERNOON) if half else int(hour)
    seconds = hours * HOUR + int(minute) * MINUTE + int(second or 0)
    return f"{text[: found.start()]} {text[found.end() :]}".strip(), seconds if seconds <= DAY else None


@lru_cache(2**16)
def _days(text: str) -> dict[Order, float]:
    """`readings_of` a text with no clock. A time of day alone is on day 0."""
    if not text:
        return {"": 0.0}
    text = re.sub(_WEEKDAY, "", text)
    if re.sub(_NO_FIELD, "", text):
        return {}
    fields = re.findall(_FIELD, text)
    shape = "".join("b" if field.isalpha() else "y" if len(field) == 4 else "n" for field in fields)
    ways = _FIELDS_BY_ORDER.get(shape, {})
    if shape in _FIELDS_BY_SHAPE:
        ways = {"": _FIELDS_BY_SHAPE[shape]}
    readings: dict[Order, float] = {}
    for order, codes in ways.items():
        with suppress(ValueError):
            moment = datetime.strptime("-".join(fields), "-".join(f"%{code}" for code in codes))
            readings[order] = _seconds(moment)
    return readings
