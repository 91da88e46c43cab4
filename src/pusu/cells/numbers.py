"""Numbers as people write them, and what settles the cells that can be read in two ways."""

import math
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct

from pusu.cells.values import MISSING, canonical_str, tidy

# Beyond this, sums of squares could overflow.
LARGEST = 1e130
# Among numbers, dashes and "none" can mean nothing but a missing cell.
MISSING_AMONG_NUMBERS = MISSING | {"-", "--", "—", "–", ".", "none", "n.a."}
# A column's unit where training saw 21%, and where it saw only fractions such as 0.21.
PERCENT, FRACTION = "%", "fraction"

type Separator = Literal[".", ","]
_OTHER: dict[Separator, Separator] = {".": ",", ",": "."}

_SIGNS = "$¢£¤¥֏؋৳฿៛₠-\u20c0﷼元円원"
_CODES = (
    "USD|EUR|GBP|CHF|CNY|RMB|JPY|INR|CAD|AUD|NZD|HKD|SGD|TWD|KRW|SEK|NOK|DKK|PLN|CZK|HUF|RON|BGN|RUB|UAH|TRY|"
    "ILS|AED|SAR|ZAR|NGN|KES|BRL|MXN|ARS|CLP|COP|THB|IDR|MYR|PHP|VND|PKR"
)
_ABBREVIATIONS = r"(?:Rs|Rp|RM|kr|zł|Kč|Ft|lei|TL|грн|руб|лв|р)\.?"
_CURRENCY = rf"(?:(?:US|R|HK|NT|NZ|MX|A|C|S)\$|[{_SIGNS}]|{_CODES}|{_ABBREVIATIONS})"
# A minus sign or a pair of brackets may stand on either side of the currency.
_NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?(?:{_CURRENCY} *)?(?:(?P<late_sign>-)|(?(open)|(?P<late_open>\()))?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)?(?(late_open)\))"
    rf"(?(open)(?P<early_close>\))?) ?(?:{_CURRENCY}|%)?(?P<last_sign>-)?(?(open)(?(early_close)|\)))",
    re.ASCII,
)
# Groups of three, or in India of two before the last three.
_DIGITS: dict[Separator, re.Pattern[str]] = {
    ".": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?"),
    ",": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d+)?"),
}


class NumberStyle(NamedTuple):
    """What one file shows of how it writes a column. It is settled once, when the file is opened."""

    decimal: Separator | None = None  # the decimal separator that the column's own cells show
    elsewhere: Separator | None = None  # the one that most of the file's columns show
    separators: str = ""  # those that occur in the column, in whatever role
    # A workbook stores 21% as 0.21. Where all its numbers show so they are "stored"; where only some do,
    # those arrive "spelt" as text, with the sign.
    percent: Literal["", "stored", "spelt"] = ""
    date_order: Literal["", "day", "month", "year"] = ""  # what leads in 03/04/24, if the column shows that


NO_STYLE = NumberStyle()  # of cells in memory, and of single rows
STORED = NumberStyle(".")  # of numbers that a file stores as such, even once they become text beside words


class NumberFormat(Struct, frozen=True, forbid_unknown_fields=True):
    """How training's data wrote a column. A cell is read by this and its file's style, and nothing else."""

    decimal: Separator = "."  # settles cells such as 1,234
    unit: str = ""  # follows each number
    grouped: bool = False  # there were separators between thousands

    @property
    def thousands(self) -> Separator:
        return _OTHER[self.decimal]

    def decimal_in(self, style: NumberStyle) -> Separator:
        """The decimal separator in a file, which may come from another country than training's data did."""
        if style.decimal:
            return style.decimal
        if self.grouped and self.thousands in style.separators:  # it is written just as it was in training
            return self.decimal
        return style.elsewhere or self.decimal

    def unit_in(self, style: NumberStyle) -> str:
        """The unit to parse by. A workbook's percentages are fractions, unless training's weren't."""
        return (
            FRACTION if style.percent == "stored" or (style.percent and self.unit != PERCENT) else self.unit
        )

    def scale_in(self, style: NumberStyle) -> int:
        """The factor that then brings its numbers to training's unit."""
        return 100 if style.percent == "stored" and self.unit == PERCENT else 1


def number_in(cell: object, decimal: Separator = ".", unit: str = "") -> float | None:
    """Like `parse_number`, for a cell of any type. True is 1."""
    if isinstance(cell, str):
        truth = {"true": 1.0, "false": 0.0}.get(cell.strip().lower())
        return parse_number(cell, decimal, unit) if truth is None else truth
    return float(cell) if isinstance(cell, bool | float) else parse_number(canonical_str(cell))


def parse_number(text: str, decimal: Separator = ".", unit: str = "") -> float | None:
    """The number in a cell, NaN if the cell is missing, or None if it holds something else."""
    text = tidy(text).replace("−", "-").replace("’", "'")
    if text.casefold() in MISSING_AMONG_NUMBERS:
        return math.nan
    if text.casefold().lstrip("+-") in ("inf", "infinity"):
        return -math.inf if text[0] == "-" else math.inf
    match = _NUMBER.fullmatch(text.removesuffix(unit).rstrip())
    if not match:
        return 0.0 if re.fullmatch(rf"{_CURRENCY} *-|- *{_CURRENCY}", text) else None  # an accountant's zero
    # `decimal` only settles cells such as 1,234 that can be read both ways.
    for mark in (decimal, _OTHER[decimal]):
        if _DIGITS[mark].fullmatch(match["digits"]):
            digits = re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(",", ".")
            bracketed = match["open"] or match["late_open"]
            negative = bracketed or "-" in (match["sign"], match["late_sign"], match["last_sign"])
            scale = 100 if unit == FRACTION and "%" in text else 1
            return float(digits + (match["exponent"] or "")) / (-scale if negative else scale)
    return None


def decimal_separator(texts: Iterable[str]) -> Separator | None:
    """The decimal separator shown by the first cell that can be read in one way only."""
    for text in texts:
        if ("." in text or "," in text) and (digits := re.search(r"[.,]?\d(?:[\d.,' ]*\d)?", tidy(text))):
            marks = [mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(digits[0])]
            if len(marks) == 1:
                return marks[0]
    return None
