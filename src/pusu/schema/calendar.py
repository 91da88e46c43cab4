"""Columns that are derived from dates: the weekday, hour, month and day of one, and the wait between two.

Features read them as they do any other column. A date itself is never evidence, since later rows will have
another.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pusu.cells.dates import DAY, HOUR, MINUTE
from pusu.schema.columns import Part
from pusu.schema.typed import Categories, Numbers

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
NAMES: dict[Part, tuple[str, ...]] = {"weekday": WEEKDAYS, "month": MONTHS}  # the other parts are numbers
# A wait is the number of midnights, or of whole hours or minutes on the clock, that lie between two dates.
WAITS: dict[Part, int] = {"days": DAY, "hours": HOUR, "minutes": MINUTE}
FIRST_WEEKDAY = WEEKDAYS.index("Thursday")  # of 1970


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
