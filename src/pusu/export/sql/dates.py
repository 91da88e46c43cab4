"""Dates, read in SQL as `pusu.cells.dates` reads them, and the columns that are derived from them.

Typed dates are read from the text that the engine prints, which is ISO 8601.
"""

from collections.abc import Iterable, Sequence
from string import ascii_lowercase, digits

from pusu.cells.dates import DAY, EXCEL_EPOCH, HOUR, MINUTE, MISSING_AMONG_DATES
from pusu.export.sql.cells import Reader, Values
from pusu.export.sql.syntax import Step, case, chain, kept
from pusu.schema.calendar import FIRST_WEEKDAY, MONTHS, NAMES, WAITS, WEEKDAYS

_UNREADABLE = -9e10  # seconds: before the year 1, and yet a date to every engine
_SEPARATORS = " -/.,年月日"
_LAST_SHORT_YEAR = 68  # of two digits, that is in this century
_MARCH_OF_YEAR_0 = -719_469  # the day before it


class Dates(Reader):
    """Reads seconds since 1970, to the minute, or NULL if the cell is missing."""

    def readable(self) -> str:
        return f"coalesce({self.name} > {self.dialect.number(_UNREADABLE)}, 1 = 1)"

    def steps(self) -> list[Step]:
        sql, text = self.dialect, self.text
        rest, first, second, third, hour, minute, year, month, day = (
            f"{self.name}_{part}"
            for part in ("rest", "a", "b", "c", "hour", "minute", "year", "month", "day")
        )
        steps: list[Step] = [{text: f"lower(trim({sql.as_text(self.cell)}))"}]

        def then(step: Step) -> None:
            steps.append(kept(*steps[-1]) | step)

        missing = sql.among(text, MISSING_AMONG_DATES | set(self.column.dates.blanks))
        then({text: case([(f"NOT {missing}", text)])})
        then({rest: self._with_fields()})
        word = digits + ascii_lowercase
        for name, characters, gap in (
            *((first, word, _SEPARATORS), (second, word, _SEPARATORS), (third, digits, _SEPARATORS + "t")),
            *((hour, digits, ":"), (minute, digits, "")),
        ):
            after = f"ltrim({rest}, '{characters}')"
            cut = f"substr({rest}, 1, length({rest}) - length({after}))"
            then({name: cut, rest: f"ltrim({after}, {sql.text(gap)})" if gap else after})
        then({year: self._order(first, second, third)})
        places = {"Ymd": (first, second, third), "dmY": (third, second, first), "mdY": (third, first, second)}
        places["mY"] = (second, first, third)
        then(
            {
                name: case(((f"'{order}'", own[at]) for order, own in places.items()), of=year)
                for at, name in enumerate((year, month, day))
            }
        )
        clock = self._clock(hour, minute, rest)
        numbers = {year: self._year(year), month: self._month(month), day: self._whole(day, empty=1)}
        steps.append(kept(text) | numbers | {hour: clock})
        then({year: f"{_day_number(year, month, day)} * {DAY}"})
        exists = f"{sql.calendar_field('day', year)} = {day}"
        written = (
            f"coalesce({case([*self._counted(), (exists, f'{year} + {hour}')])}, {sql.number(_UNREADABLE)})"
        )
        return [*steps, {self.name: case([(f"{text} IS NOT NULL", written)])}]

    def _with_fields(self) -> str:
        """The text, with a date before a time of day that is alone, and gaps in 20240131."""
        sql, text = self.dialect, self.text
        spaced = " || '-' || ".join(f"substr({text}, {at}, {size})" for at, size in ((1, 4), (5, 2), (7, 2)))
        is_clock = " OR ".join(sql.matches(text, f"^{'[0-9]' * size}[:]") for size in (1, 2))
        return case([(is_clock, f"'1970-1-1 ' || {text}"), (self._is_number(8), spaced)], text)

    def _is_number(self, size: int) -> str:
        """Whether the text is a number with this many digits before any point."""
        sql, text = self.dialect, self.text
        start = sql.matches(f"({text} || '.')", f"^{'[0-9]' * size}[.]")
        return chain("AND", [start, sql.is_numeral(text), f"NOT {sql.matches(text, '[e]')}"])

    def _counted(self) -> list[tuple[str, str]]:
        """A spreadsheet's serial number, and Unix time."""
        number = f"CAST({self.text} AS {self.dialect.real})"
        return [
            (self._is_number(5), f"floor(({number} + ({EXCEL_EPOCH})) * {DAY} + 0.5)"),
            (f"{self._is_number(9)} OR {self._is_number(10)}", f"floor({number})"),
            (self._is_number(13), f"floor({number} / 1000)"),
        ]

    def _order(self, first: str, second: str, third: str) -> str:
        """Which field is which, or NULL if that is not settled."""
        named = (self.dialect.matches(field, "^[a-z]") for field in (first, second))
        one, two = self._whole(first), self._whole(second)
        unsettled = [(f"{one} > 12", "'dmY'"), (f"{two} > 12 OR {one} = {two}", "'mdY'")]
        settled = {"day": "'dmY'", "month": "'mdY'", "year": "'Ymd'"}
        return case(
            [
                (f"length({first}) = 4 AND {one} IS NOT NULL", "'Ymd'"),
                (f"length({second}) = 4 AND {third} = ''", "'mY'"),
                (f"{third} = ''", "NULL"),
                *zip(named, ("'mdY'", "'dmY'"), strict=True),
            ],
            settled.get(self.column.dates.order) or case(unsettled),
        )

    def _whole(self, field: str, empty: int | str = "NULL") -> str:
        short = f"length({field}) <= 4 AND NOT {self.dialect.matches(field, '[^0-9]')}"
        return case([(f"{field} = ''", empty), (short, f"CAST({field} AS {self.dialect.real})")])

    def _year(self, field: str) -> str:
        year = self._whole(field)
        century = case([(f"{year} > {_LAST_SHORT_YEAR}", 1900)], 2000)
        return case([(2, f"{year} + {century}"), (4, year)], of=f"length({field})")

    def _month(self, field: str) -> str:
        names = [(f"'{name[:3].lower()}'", number) for number, name in enumerate(MONTHS, 1)]
        number = case([(f"{self._whole(field)} BETWEEN 1 AND {len(MONTHS)}", self._whole(field))])
        return case(names, number, f"substr({field}, 1, 3)")

    def _clock(self, hour: str, minute: str, rest: str) -> str:
        """Seconds since midnight. After the minutes there may be seconds, a half of the day and a zone."""
        hours, half = self._whole(hour), f"substr(replace(ltrim({rest}, '{digits}:., '), '.', ''), 1, 2)"
        of_half = _modulo(hours, 12)
        hours = case([("'am'", of_half), ("'pm'", f"{of_half} + 12")], hours, half)
        seconds = f"{hours} * {HOUR} + {self._whole(minute)} * {MINUTE}"
        valid = f"{self._whole(minute)} < 60 AND {seconds} <= {DAY}"
        return case([(f"{hour} || {rest} = ''", 0), (valid, seconds)])


def derived(reader: Reader, sources: Sequence[Reader]) -> str:
    """What the reader of a derived column would have read, in terms of what its sources' readers did."""
    part, seconds = reader.column.part, sources[-1].name
    if part in WAITS:
        return f"floor({seconds} / {WAITS[part]}) - floor({sources[0].name} / {WAITS[part]})"
    number = {
        "hour": _modulo(f"floor({seconds} / {HOUR})", 24),
        "weekday": _modulo(f"(floor({seconds} / {DAY}) + {FIRST_WEEKDAY})", len(WEEKDAYS)),
        "month": f"{reader.dialect.calendar_field('month', seconds)} - 1",
        "day": reader.dialect.calendar_field("day", seconds),
    }[part]
    if not isinstance(reader, Values):
        return number
    codes: Iterable[int] = map(reader.code_of, NAMES[part])
    return case(enumerate(codes), reader.code_of(""), f"({number})")


def _modulo(number: str, divisor: int) -> str:
    return f"({number} - floor({number} / {divisor}) * {divisor})"


def _day_number(year: str, month: str, day: str) -> str:
    """Since 1970. Years are counted from March, so that a leap day comes last."""
    early = case([(f"{month} < 3", 1)], 0)
    years, months = f"({year} - {early})", f"({month} - 3 + 12 * {early})"
    leap_days = f"floor({years} / 4) - floor({years} / 100) + floor({years} / 400)"
    return f"(365 * {years} + {leap_days} + floor((153 * {months} + 2) / 5) + {day} + ({_MARCH_OF_YEAR_0}))"
