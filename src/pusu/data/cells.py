"""What a single cell means: missing, a number, a date, or a category's value."""

import math
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from numbers import Integral, Real

# Compared in folded case. Among numbers, dashes and "none" can mean nothing else either.
MISSING = frozenset(
    {"", "?", "na", "n/a", "nan", "null", "<na>", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
MISSING_AMONG_NUMBERS = MISSING | {"-", "--", "—", "–", ".", "none", "n.a."}

_CURRENCY = r"(?:(?:US|R|HK|NT|A|C)?\$|[€£¥₹₩₽₺₫฿¢元円])"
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
_TIME = r"[0-2]?\d:[0-5]\d(?::[0-6]\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|[a-z]{3,4}|[-+]\d\d(?::?\d\d)?))?"
_DATE = "|".join(
    [
        rf"\d{{4}}[-/.][01]?\d[-/.]{_DAY}",
        rf"{_DAY}[-/]{_DAY}[-/](?:\d\d){{1,2}}",
        rf"{_DAY}\.{_DAY}\.\d{{4}}|[0-3]\d\.[01]\d\.\d\d",
        rf"{_DAY}(?:st|nd|rd|th)?[- ]{_MONTH}[-, ]+(?:\d\d){{1,2}}",
        rf"{_MONTH} +{_DAY}(?:st|nd|rd|th)?,? (?:{_TIME} )?\d{{4}}",
        r"\d{4}[年년] ?\d\d?[月월](?: ?\d\d?[日일])?",
    ]
)
_MOMENT = rf"(?:[a-z]{{3,9}},? )?(?:{_DATE})(?:[t, ]+{_TIME})?|{_TIME}"


def tidy(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip()


def spell(cell: object) -> str:
    """One spelling for a value, whichever format held it: 1, 1.0 and "1.0" are all "1". Empty if absent."""
    if isinstance(cell, str):
        text = tidy(cell)
        if _PLAIN_DECIMAL.fullmatch(text):
            return spell(float(text.replace(",", "."))) if len(text) < 25 else text
        return text.lower() if text.lower() in ("true", "false") else text
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, Integral):
        return str(cell)
    if isinstance(cell, Real | Decimal):
        number = float(cell)
        return "" if math.isnan(number) else str(int(number)) if number.is_integer() else repr(number)
    return spell(cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell))


def parse_number(text: str, decimal: str = ".", unit: str = "") -> float | None:
    """The number in a cell, NaN if the cell is missing, or None if it holds something else."""
    text = tidy(text).replace("−", "-").replace("’", "'")
    if text.casefold() in MISSING_AMONG_NUMBERS:
        return math.nan
    if text.casefold().lstrip("+-") in ("inf", "infinity"):
        return -math.inf if text[0] == "-" else math.inf
    match = _NUMBER.fullmatch(text.removesuffix(unit).rstrip())
    if not match:
        return None
    # `decimal` only settles cells such as 1,234 that can be read both ways.
    for mark in (decimal, "," if decimal == "." else "."):
        if _DIGITS[mark].fullmatch(match["digits"]):
            digits = re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(",", ".")
            negative = match["open"] or "-" in (match["sign"], match["late_sign"], match["last_sign"])
            return float(digits + (match["exponent"] or "")) * (-1 if negative else 1)
    return None


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark shown by the first cell that can be read in one way only."""
    for text in texts:
        if ("." in text or "," in text) and (digits := re.search(r"[.,]?\d(?:[\d.,' ]*\d)?", tidy(text))):
            marks = [mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(digits[0])]
            if len(marks) == 1:
                return marks[0]
    return None


def is_moment(text: str) -> bool:
    """Whether a cell is a date, a time of day, or both."""
    return re.fullmatch(_MOMENT, tidy(text).lower()) is not None
