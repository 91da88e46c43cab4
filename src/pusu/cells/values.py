"""What a single cell means: missing, a date, or a category's value."""

import math
import re
import sys
import unicodedata
from decimal import Decimal
from numbers import Integral, Real

import numpy as np

# Compared in folded case.
MISSING = frozenset(
    {"", "?", "na", "n/a", "nan", "null", "<na>", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
LISTS = (list, tuple, np.ndarray)  # a cell of one of these types holds tokens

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


def plain_cell(cell: object) -> object:
    """A cell as a built-in Python value, and None for each library's way of saying "absent"."""
    if isinstance(cell, np.generic):
        cell = cell.item()
    if isinstance(cell, float) and cell != cell:
        return None
    pandas = sys.modules.get("pandas")
    return None if pandas and (cell is pandas.NA or cell is pandas.NaT) else cell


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


def is_datetime(text: str) -> bool:
    """Whether a cell is a date, a time of day, or both."""
    return re.fullmatch(_DATETIME, tidy(text).lower()) is not None
