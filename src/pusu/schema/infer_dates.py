"""Which columns of a sample hold dates, how they are written, and what is worth deriving from them."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

import numpy as np
from msgspec.structs import replace

from pusu.cells.column import Cells
from pusu.cells.dates import DAY, HOUR, DateFormat, Order, date_order, is_datetime, readings_of
from pusu.cells.values import canonical_str
from pusu.schema.batch import Batch
from pusu.schema.calendar import NAMES, WAITS, part_numbers
from pusu.schema.categories import CategoryNormalizer
from pusu.schema.columns import ColumnSpec, Part

DATE = "date"
DATES = "dates or times"  # how the reason for such a column begins, whether or not it is used
# The kinds that a user may ask for, and the order that each settles.
DATE_KINDS: dict[str, Order] = {DATE: "", "day-first": "day", "month-first": "month"}

_DATE_SHARE = 0.8  # of a column's different cells
_MOST_BLANK_WORDS = 5
_MOST_SLIPS = 0.02  # with more unreadable rows than this share, it is the spelling that is unknown
# A column whose name ends so holds no dates, whatever 10.11.12 or 3:10 may look like.
_OTHER_THINGS = "version|build|firmware|code|sku|season|score|ratio|duration|length|elapsed|pace"
_OTHER_NAME = re.compile(rf"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:(?:{_OTHER_THINGS})s?)$")
_MORNING = 7 * HOUR  # times that all come before this are scores or durations
# Whole numbers in these ranges are dates if their column's name says so.
_WORD = r"(?i:(?<![a-z])(?:{0})s?(?![a-z]))|[a-z](?=[A-Z])(?i:{0})$|日期|时间"
_RUNNING_TOTAL = re.compile(r"(?i:(?<![a-z])to[-_ ]date)|[a-z]ToDate")
_NUMERIC_DATES = (
    (19000101, 21001231, re.compile(r"(?i)date|day|日期")),
    (20_000, 60_000, re.compile(_WORD.format("date"))),  # a spreadsheet's serial numbers
    *(
        (low, 2.5 * low, re.compile(_WORD.format("date|time|datetime|timestamp|ts|at")))
        for low in (9e8, 1e12)
    ),
)
# A cycle is told from a passing event only once it has come round. These are the days that
# the middle nine tenths of the dates must span.
_LEAST_SPANS: dict[Part, int] = {"weekday": 1, "hour": 0, "month": 270, "day": 80}
_MIDDLE = (0.05, 0.95)
_PART_NAMES: dict[Part, str] = {"day": "day of the month"}
_MOST_PAIRED = 6  # of more dates, only each and the next make a wait
_UNITS_IN_A_WAIT = 3  # a usual wait has at least this many of its unit


def are_datetimes(name: str, probes: Sequence[object]) -> bool:
    """Whether a column of text holds dates or times of day, judging by its name and some of its cells."""
    different = set(map(canonical_str, set(map(str, probes))))
    dates = list(filter(is_datetime, different))
    if _OTHER_NAME.search(name) or len(dates) < _DATE_SHARE * len(different):
        return False
    return not all(0 <= readings_of(text).get("", DAY) < _MORNING for text in dates)


def numbers_are_dates(name: str, low: float, high: float) -> bool:
    named = any(least <= low and high <= most and hint.search(name) for least, most, hint in _NUMERIC_DATES)
    return named and not _RUNNING_TOTAL.search(name)


def date_format(cells: Cells) -> DateFormat | None:
    """None if the cells cannot be read as dates, apart from a few slips, which reading will point out."""
    if cells.plain_seconds() is not None:
        return DateFormat()
    tallied = cells.distinct().tallied()
    unread = {canonical_str(cell).lower(): rows for cell, rows in tallied if not readings_of(cell)}
    words = sorted(text for text in unread if not re.search(r"\d", text))
    blanks = tuple(words) if len(words) <= _MOST_BLANK_WORDS else ()
    slips = sum(rows for text, rows in unread.items() if text not in blanks)
    if slips > _MOST_SLIPS * len(cells) or len(unread) == len(tallied):
        return None
    return DateFormat(date_order(cell for cell, _ in tallied), blanks)


def with_shared_order(columns: Sequence[ColumnSpec]) -> Iterator[ColumnSpec]:
    """A column that does not show its order takes that of the others, if they agree."""
    if len(shown := {column.dates.order for column in columns} - {""}) == 1:
        for column in columns:
            yield replace(column, dates=replace(column.dates, order=min(shown)))


def derived_columns(sample: Batch, names: Sequence[str]) -> tuple[ColumnSpec, ...]:
    """The parts of these dates, and the waits between them, that vary in the sample."""
    dates = {name: seconds for name in names if not np.isnan(seconds := sample.dates(name)).all()}
    found = [
        _derived(f"{_PART_NAMES.get(part, part)} of {name}", part, name)
        for name, seconds in dates.items()
        for part in _telling_parts(seconds[~np.isnan(seconds)])
    ]
    in_order = sorted(dates, key=lambda name: (np.nanmedian(dates[name]), np.nanmean(dates[name]), name))
    for start, end in combinations(in_order, 2) if len(dates) <= _MOST_PAIRED else pairwise(in_order):
        if unit := _unit_of_wait(dates[start], dates[end]):
            found.append(_derived(f"wait from {start} to {end}", unit, start, end))
    return tuple(column for column in found if column.name not in sample.specs)


def _derived(name: str, part: Part, *sources: str) -> ColumnSpec:
    if part in NAMES:
        as_given = CategoryNormalizer(cased=True)
        return ColumnSpec(name, "categorical", "values", normalizer=as_given, part=part, sources=sources)
    return ColumnSpec(name, "binned", "numbers", part=part, sources=sources)


def _telling_parts(seconds: np.ndarray) -> list[Part]:
    span = np.ptp(np.quantile(seconds, _MIDDLE)) / DAY
    parts = [
        part
        for part, least in _LEAST_SPANS.items()
        if span >= least and np.ptp(part_numbers(part, [seconds])) > 0
    ]
    whole_months = (part_numbers("day", [seconds]) == 1).all()
    return [part for part in parts if not (whole_months and part == "weekday")]


def _unit_of_wait(start: np.ndarray, end: np.ndarray) -> Part | None:
    """None where the wait is always the same, or where only one of the two has more than a time of day."""
    both = ~np.isnan(start + end)
    start, end = start[both], end[both]
    if not both.any() or (start // DAY).any() != (end // DAY).any():
        return None
    units = list(WAITS) if (start % DAY).any() and (end % DAY).any() else list(WAITS)[:1]
    usual = np.median(np.abs(end - start))
    unit = next((unit for unit in units if usual >= _UNITS_IN_A_WAIT * WAITS[unit]), units[-1])
    return unit if np.ptp(part_numbers(unit, [start, end])) > 0 else None
