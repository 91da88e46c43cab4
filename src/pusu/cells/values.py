"""What a single cell means: missing, a number, a date, or a category's value."""

import math
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from numbers import Integral, Real

import numpy as np

# Compared in folded case. Among numbers, dashes and "none" can mean nothing else either.
MISSING = frozenset(
    {"", "?", "na", "n/a", "nan", "null", "<na>", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
MISSING_AMONG_NUMBERS = MISSING | {"-", "--", "—", "–", ".", "none", "n.a."}

# A column's unit where training saw 21%, and where it saw only fractions such as 0.21.
PERCENT, FRACTION = "%", "fraction"

_CURRENCY = (
    r"(?:(?:US|R|HK|NT|A|C)?\$|[€£¥₹₩₽₺₫฿¢元円]|USD|EUR|GBP|CHF|CNY|RMB|JPY|INR|CAD|AUD|Rs\.?|kr\.?|zł)"
)
_NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?(?:{_CURRENCY} ?)?(?P<late_sign>-)?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)?"
    rf" ?(?:{_CURRENCY}|%)?(?P<last_sign>-)?(?(open)\))",
    re.ASCII,
)
# Groups of three, or in India of two before the last three.
_DIGITS = {
    ".": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?"),
    ",": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d+)?"),
}
# No leading zeros and no bare exponent: "01234" and "1E3" are codes.
_PLAIN_DECIMAL = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+(?:[eE][-+]?\d+)?|[eE][-+]\d+|,\d{1,2})", re.ASCII)

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"[0-3]?\d"
_YEAR = r"(?:19|20)\d\d"
_ZONE = r"(?: ?(?:z|[a-z]{3,4}|[a-z]+/[a-z_]+|(?:gmt|utc)?[-+]\d\d(?::?\d\d)?))?(?: \([\w ]+\))?"
_CLOCK = r"[0-2]?\d:[0-5]\d(?::[0-6]\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\.?)?|\d\d?[时時点]\d\d?分(?:\d\d?秒)?"
_TIME = rf"(?:(?:[上下]午|오[전후]) ?)?(?:{_CLOCK}){_ZONE}"
_DATE = "|".join(
    [
        rf"\d{{4}}[-/.] ?[01]?\d[-/.] ?{_DAY}\.?|{_YEAR}-w[0-5]\d",
        rf"{_DAY}[-/]{_DAY}[-/](?:\d\d){{1,2}}",
        rf"{_DAY}\.{_DAY}\.\d{{4}}|[0-3]\d\.[01]\d\.\d\d",
        rf"{_DAY}(?:st|nd|rd|th)?[-/ ]{_MONTH}(?:[-/, ]+(?:\d\d){{1,2}})?",
        rf"{_MONTH} +{_DAY}(?:st|nd|rd|th)?,? (?:{_TIME} )?\d{{4}}",
        rf"{_DAY}\.? (?:de )?[^\W\d]{{3,10}}\.? (?:de )?{_YEAR}(?: г\.)?",  # a month in any language
        r"\d{4}[年년] ?\d\d?[月월](?: ?\d\d?[日일])?|\d\d?月\d\d?日",
    ]
)
_DATETIME = rf"(?:[a-z]{{3,9}},? )?(?:{_DATE})(?:(?:[t:, ]*| at ){_TIME})?|{_TIME}"


def tidy(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip()


def canonical_str(cell: object) -> str:
    """One spelling for a value, whichever format held it: 1, 1.0 and "1.0" are all "1". Empty if absent."""
    if isinstance(cell, str):
        text = tidy(cell)
        if _PLAIN_DECIMAL.fullmatch(text):
            return canonical_str(float(text.replace(",", "."))) if len(text) < 25 else text
        return text.lower() if text.lower() in ("true", "false") else text
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, Integral):
        return str(cell)
    if isinstance(cell, Real | Decimal):
        number = float(cell)
        # 0.1 in single precision widens to 0.10000000149011612.
        if len(repr(number)) > 15 and abs(number) < 1e7 and float(single := np.float32(number)) == number:
            number = float(str(single))
        return "" if math.isnan(number) else str(int(number)) if number.is_integer() else repr(number)
    return canonical_str(cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell))


def parse_number(text: str, decimal: str = ".", unit: str = "") -> float | None:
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
    for mark in (decimal, "," if decimal == "." else "."):
        if _DIGITS[mark].fullmatch(match["digits"]):
            digits = re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(",", ".")
            negative = match["open"] or "-" in (match["sign"], match["late_sign"], match["last_sign"])
            scale = 100 if unit == FRACTION and "%" in text else 1
            return float(digits + (match["exponent"] or "")) / (-scale if negative else scale)
    return None


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark shown by the first cell that can be read in one way only."""
    for text in texts:
        if ("." in text or "," in text) and (digits := re.search(r"[.,]?\d(?:[\d.,' ]*\d)?", tidy(text))):
            marks = [mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(digits[0])]
            if len(marks) == 1:
                return marks[0]
    return None


def is_datetime(text: str) -> bool:
    """Whether a cell is a date, a time of day, or both."""
    return re.fullmatch(_DATETIME, tidy(text).lower()) is not None
