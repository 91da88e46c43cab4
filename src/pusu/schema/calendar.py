"""Columns that are derived from dates: the weekday, hour, month and day of one, and the wait between two.

Features read them as they do any other column. A date itself is never evidence, since later rows will have
another.
"""

from collections.abc import Sequence

import numpy as np

from pusu.cells.dates import DAY, HOUR, MINUTE
from pusu.schema.columns import ColumnSpec, Part, Schema
from pusu.schema.typed import Categories, Numbers

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
NAMES: dict[Part, tuple[str, ...]] = {"weekday": WEEKDAYS, "month": MONTHS}  # the other parts are numbers
# A wait is the number of midnights, or of whole hours or minutes on the clock, that lie between two dates.
WAITS: dict[Part, int] = {"days": DAY, "hours": HOUR, "minutes": MINUTE}
RANGES: dict[Part, tuple[int, int]] = {"hour": (0, 23), "day": (1, 31)}
FIRST_WEEKDAY = WEEKDAYS.index("Thursday")  # of 1970


_EXAMPLE_DAY, _EXAMPLE_CLOCK = "2024-12-31", "14:30"
_OF_THE_CLOCK: set[Part] = {"hour", "hours", "minutes"}


def example_date(schema: Schema, name: str) -> str:
    """A cell for a column of dates, with a day, a clock or both: whichever the model reads."""
    parts = {column.part for column in schema.derived if name in column.sources}
    if not parts & _OF_THE_CLOCK:
        return _EXAMPLE_DAY
    return f"{_EXAMPLE_DAY} {_EXAMPLE_CLOCK}" if parts - _OF_THE_CLOCK else _EXAMPLE_CLOCK


def calendar_place(column: ColumnSpec, value: object) -> int:
    """To sort weekdays and months by. All other values come after those, and are equal."""
    names = NAMES.get(column.part, ())
    return names.index(value) if value in names else len(names)


def part_numbers(part: Part, dates: Sequence[Numbers]) -> Numbers:
    """From one column of seconds, or for a wait two. A part that has `NAMES` is a place among them."""
    if part in WAITS:
        start, end = dates
        return end // WAITS[part] - start // WAITS[part]
    [seconds] = dates
    if part == "hour":
        return seconds // HOUR % 24
    if part == "weekday":
        return (seconds // DAY + FIRST_WEEKDAY) % len(WEEKDAYS)
    days = (np.nan_to_num(seconds) // DAY).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    numbers = (
        months.astype(np.int64) % len(MONTHS) if part == "month" else (days - months).astype(np.int64) + 1
    )
    return np.where(np.isnan(seconds), np.nan, numbers)


def part_categories(part: Part, dates: Sequence[Numbers]) -> Categories:
    codes = np.nan_to_num(part_numbers(part, dates), nan=len(NAMES[part])).astype(np.int32)
    return Categories([*NAMES[part], ""], codes)[np.arange(len(codes))]
