"""One column's cells, read as numbers, values or text."""

import math
import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from itertools import compress, count
from numbers import Real
from types import NoneType
from typing import Any, Literal

import numpy as np

from pusu.cells.holders import (
    LISTS,
    Cells,
    Coded,
    arrow_numbers,
    as_list,
    buffer_of,
    concatenate,
    is_arrow,
    one_array,
    valid_rows,
    validity,
)
from pusu.cells.values import canonical_str
from pusu.runtime.arrays import lengths_to_indptr
from pusu.runtime.strings import Strings

LARGEST = 1e130

Form = Literal["numbers", "strings", "tokens", "datetimes", "other"]


def plain_cell(cell: object) -> object:
    """A cell as a built-in Python value, and None for each library's way of saying "absent"."""
    if isinstance(cell, np.generic):
        cell = cell.item()
    pandas = sys.modules.get("pandas")
    absent = (isinstance(cell, float) and cell != cell) or (
        pandas and (cell is pandas.NA or cell is pandas.NaT)
    )
    return None if absent else cell


def form_of(cells: Cells) -> Form:
    if isinstance(cells, np.ndarray):
        return "other" if cells.dtype.kind == "b" else "numbers"
    if isinstance(cells, list):
        kinds = set(map(type, cells))
        if kinds != {str}:
            kinds = {type(cell) for cell in map(plain_cell, cells) if cell is not None}
        forms: dict[Form, Any] = {"other": bool, "numbers": (Real, Decimal), "tokens": LISTS}
        forms["datetimes"] = (date, time)
        fitting = (form for form, base in forms.items() if all(issubclass(kind, base) for kind in kinds))
        return next(fitting, "strings")
    from pyarrow import types

    kind = cells.type.value_type if types.is_dictionary(cells.type) else cells.type
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
        return "other" if types.is_dictionary(cells.type) else "numbers"
    if "string" in str(kind) and not types.is_nested(kind):
        return "strings"
    if types.is_nested(kind) and hasattr(kind, "value_type"):
        return "tokens"
    return "datetimes" if types.is_temporal(kind) else "other"


def distinct(cells: Cells) -> tuple[list[Any], np.ndarray]:
    """The different values, with None for absent ones, and each row's place among them."""
    if isinstance(cells, Coded):
        occurs = np.bincount(cells.codes, minlength=len(cells.values)) > 0
        return list(compress(cells.values, occurs)), (np.cumsum(occurs) - 1).take(cells.codes)
    if isinstance(cells, np.ndarray):
        numbers, codes = np.unique(cells, return_inverse=True)
        return [plain_cell(number) for number in numbers], codes
    if is_arrow(cells):
        array = one_array(cells)
        if (
            array.type.num_fields == 0
            and array.null_count < len(array)
            and not re.match("halffloat|extension", str(array.type))
        ):
            coded = array.dictionary_encode("encode")
            found = coded.dictionary.to_pylist()
            values = found if form_of(array) == "strings" else [*map(plain_cell, found)]
            return values, buffer_of(coded.indices, np.int32)
        cells = array.to_pylist()
    with suppress(TypeError):
        values, codes = _numbered(cells)
        if all(type(value) is str for value in values) or set(map(type, cells)) <= {str, int, NoneType}:
            return values, codes
    # CategoryNormalizer them keeps True apart from 1, and makes lists hashable.
    cells = [plain_cell(cell) for cell in cells]
    spelt = [cell if isinstance(cell, str) else (canonical_str(cell),) for cell in cells]
    originals = dict(zip(spelt, cells, strict=True))
    keys, codes = _numbered(spelt)
    return [originals[key] for key in keys], codes


def _numbered(cells: list[Any]) -> tuple[list[Any], np.ndarray]:
    places: defaultdict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(places.__getitem__, cells), np.int32, len(cells))
    return list(places), codes


def clean_numbers(cells: Cells, decimal: str = ".") -> np.ndarray | None:
    """The cells as floats, with NaN for absent ones, or None if any needs more than a plain conversion."""
    if isinstance(cells, np.ndarray):
        return cells.astype(np.float64, copy=False)
    if isinstance(cells, list):
        if set(map(type, cells)) <= {int, float, bool, type(None), np.float64, np.int64}:
            try:
                return np.array(cells, np.float64)
            except OverflowError:
                return np.array([math.inf if cell and abs(cell) > 1e308 else cell for cell in cells], float)
        return None
    import pyarrow as pa

    array = one_array(cells)
    form = form_of(array)
    if form in ("tokens", "datetimes") or (form == "strings" and decimal != "."):
        return None
    if form == "strings":
        offsets = buffer_of(array, np.int64 if array.type == pa.large_string() else np.int32, 1)
        if not array.null_count and not (filled := offsets[1:] > offsets[:-1]).all():
            buffers = [validity(np.r_[np.zeros(array.offset, bool), filled]), *array.buffers()[1:]]
            array = pa.Array.from_buffers(array.type, len(array), buffers, -1, array.offset)
    try:
        # Failing on a few cells is much quicker than failing on all.
        array[:20].cast(pa.float64(), safe=False)
        array = array.cast(pa.float64(), safe=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
    numbers = buffer_of(array, np.float64)
    return np.where(valid_rows(array), numbers, np.nan) if array.null_count else numbers


def clean_table(parts: Sequence[Cells]) -> np.ndarray | None:
    """Like `clean_numbers`, for several columns at once, as (rows, columns)."""
    alike: defaultdict[object, list[int]] = defaultdict(list)
    for place, part in enumerate(parts):
        alike[part.type if is_arrow(part) else type(part)].append(place)
    blocks = [clean_numbers(concatenate([parts[place] for place in places])) for places in alike.values()]
    rows = [block.reshape(-1, len(parts[0])) for block in blocks if block is not None]
    if len(rows) < len(blocks):
        return None
    return (
        rows[0] if len(rows) == 1 else np.concatenate(rows)[np.argsort(np.concatenate(list(alike.values())))]
    ).T


def moderate(numbers: np.ndarray) -> bool:
    """Whether none is infinite, or so large that sums of squares could overflow."""
    flat = numbers.reshape(-1, order="A")
    with np.errstate(all="ignore"):
        quick = np.einsum("i,i", flat, flat) <= LARGEST**2
    return bool(quick or not (np.abs(flat) > LARGEST).any())


def sound_counts(values: np.ndarray) -> bool:
    """Whether none is negative, NaN or huge. A False may be a false alarm."""
    if values.dtype == np.float64:  # as unsigned integers, all three sorts are large, so one pass finds them
        return bool(values.view(np.uint64).max(initial=0) <= np.float64(LARGEST).view(np.uint64))
    return bool(values.min(initial=0) >= 0 and np.isfinite(values.max(initial=0)))


def _text(cell: object) -> str:
    return cell if isinstance(cell, str) else canonical_str(plain_cell(cell))


def texts(cells: Cells) -> Strings:
    """The cells as text. An absent one is empty."""
    if is_arrow(cells) and form_of(cells) == "strings":
        array = one_array(cells).cast("large_string")
        offsets = buffer_of(array, np.int64, 1)
        if not array.null_count or not np.diff(offsets)[~valid_rows(array)].any():
            data = np.frombuffer(array.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]
            data.flags.writeable = False
            return Strings(data, offsets - offsets[0])
    cells = as_list(cells)
    try:
        return Strings.of(cells)
    except TypeError:
        return Strings.of(list(map(_text, cells)))


def token_lists(cells: Cells) -> tuple[Strings, np.ndarray, np.ndarray]:
    """All the tokens, each row's first, and which rows are not absent. Plain text is split at spaces."""
    if is_arrow(cells) and form_of(cells) == "tokens":
        array = one_array(cells)
        valid = valid_rows(array)
        lengths = np.where(valid, buffer_of(array.value_lengths().cast("int64"), np.int64), 0)
        return texts(array.flatten()), lengths_to_indptr(lengths), valid
    rows = [cell if isinstance(cell, LISTS) else _text(cell).split() or None for cell in as_list(cells)]
    lengths = np.array([0 if row is None else len(row) for row in rows], np.int64)
    tokens: list[Any] = []
    for row in rows:
        tokens.extend(() if row is None else row)
    return texts(tokens), lengths_to_indptr(lengths), np.array([row is not None for row in rows], bool)


def holds_tokens(cells: Cells) -> bool:
    if isinstance(cells, list):
        return isinstance(next((cell for cell in cells if plain_cell(cell) is not None), None), LISTS)
    return is_arrow(cells) and form_of(cells) == "tokens"


def arrow_array(cells: Cells, valid: np.ndarray | None = None) -> Any:
    """Built from buffers, because `pyarrow.array` would import pandas. A list of mixed types becomes text."""
    import pyarrow as pa

    if is_arrow(cells):
        return cells
    if isinstance(cells, list) and set(map(type, cells)) in ({int}, {float}, {bool}):
        cells = np.array(cells)
    if not isinstance(cells, list):
        return arrow_numbers(cells, valid)
    data, offsets = texts(cells)
    buffers = [validity(valid), pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(cells), buffers)
