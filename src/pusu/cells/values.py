"""What a single cell means: missing, or a category's value."""

import math
import re
import sys
import unicodedata
from ast import literal_eval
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

_WHOLE_DECIMAL = re.compile(r"(-?[1-9]\d*)\.0+", re.ASCII)
_TRAILING_ZERO = re.compile(r"-?(?:0|[1-9]\d*)\.\d*[1-9]0+", re.ASCII)
_LONGEST_FLOAT = 24  # characters; a longer decimal is taken for a code
# A float that prints longer than this, and is this small, may be a float32 that was widened.
_FLOAT32_PRINTED, _FLOAT32_WHOLE = 15, 1e7
# The soft hyphen, the byte-order mark, zero-width characters, and marks of direction.
INVISIBLES = "".join(
    map(chr, (0xAD, 0xFEFF, *range(0x200B, 0x2010), *range(0x202A, 0x202F), *range(0x2060, 0x2065)))
)
_INVISIBLE = re.compile(f"[{INVISIBLES}]")
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_PRINTED_LIST = re.compile(rf"\[(?:(?:{_QUOTED}),?\s*)*+\]")


def plain_cell(cell: object) -> object:
    """A cell as a built-in Python value, and None for each library's way of saying "absent"."""
    if isinstance(cell, np.generic):  # a moment in nanoseconds would become a bare number
        cell = (cell.astype("datetime64[us]") if isinstance(cell, np.datetime64) else cell).item()
    if isinstance(cell, float) and cell != cell:
        return None
    pandas = sys.modules.get("pandas")
    return None if pandas and (cell is pandas.NA or cell is pandas.NaT) else cell


def visible(text: str) -> str:
    """The text without characters that take no room, such as zero-width spaces and soft hyphens."""
    return text if text.isascii() else _INVISIBLE.sub("", text)


def caseless(text: str) -> str:
    """Folded case. Unicode folds the Turkish İ to i and a second dot, which would keep İyi apart from iyi."""
    return text.casefold().replace("i\u0307", "i")


def has_trailing_zero(cell: object) -> bool:
    """Whether a cell is written as 3.10 is, which as a number would lose a digit. 3.0 is plainly 3."""
    return isinstance(cell, str) and _TRAILING_ZERO.fullmatch(tidy(cell)) is not None


def printed_tokens(text: str) -> list[str] | None:
    """The tokens in a list that was turned into text, as pandas and Dask do: "['warm', 'bread']"."""
    if not (text.startswith("[") and _PRINTED_LIST.fullmatch(text)):
        return None
    try:
        return [
            literal_eval(quoted) if "\\" in quoted else quoted[1:-1] for quoted in re.findall(_QUOTED, text)
        ]
    except SyntaxError, ValueError:
        return None


def tidy(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip()


def canonical_str(cell: object) -> str:
    """One spelling for a value, whichever format held it: 1, 1.0 and "1.0" are all "1". Empty if absent."""
    if isinstance(cell, str):
        text = tidy(cell)
        if _PLAIN_DECIMAL.fullmatch(text):
            if whole := _WHOLE_DECIMAL.fullmatch(text):  # a float would round a long one
                return whole[1]
            return canonical_str(float(text.replace(",", "."))) if len(text) <= _LONGEST_FLOAT else text
        return text.lower() if text.lower() in ("true", "false") else text
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, Integral):
        return str(cell)
    if isinstance(cell, Decimal) and cell.is_finite() and Decimal(repr(float(cell))) != cell:
        return re.sub(r"\.0*$|(\.\d*[1-9])0+$", r"\1", f"{cell:f}")  # it has more digits than a float holds
    if isinstance(cell, Real | Decimal):
        number = float(cell)
        # 0.1 in single precision widens to 0.10000000149011612.
        if len(repr(number)) > _FLOAT32_PRINTED and abs(number) < _FLOAT32_WHOLE:
            single = np.float32(number)
            number = float(str(single)) if float(single) == number else number
        return "" if math.isnan(number) else str(int(number)) if number.is_integer() else repr(number)
    return canonical_str(cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell))
