"""Arrow arrays from Python values. pa.array() would import pandas, which takes longer than a small run."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Any

import numpy as np
import pyarrow as pa

TOKENS = pa.list_(pa.string())
_TYPES = {bool: pa.bool_(), float: pa.float64(), date: pa.date32(), datetime: pa.timestamp("us")}
_NUMPY_TYPES = {
    pa.int64(): "int64",
    pa.float64(): "float64",
    pa.timestamp("us"): "datetime64[us]",
    pa.date32(): "datetime64[D]",
}


def type_of(value: object) -> pa.DataType:
    if value is None:
        return pa.null()
    if type(value) is int:
        return pa.int64() if -(2**63) <= value < 2**63 else pa.string()
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return TOKENS
    return _TYPES.get(type(value), pa.string())


def common_type(types: Iterable[pa.DataType]) -> pa.DataType:
    """The type that holds values of all these types: text, if nothing narrower does."""
    distinct = set(types) - {pa.null()}
    if len(distinct) == 1:
        return distinct.pop()
    if distinct and all(map(pa.types.is_integer, distinct)):
        return pa.int64()
    if distinct and all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in distinct):
        return pa.float64()
    return pa.timestamp("us") if distinct == {pa.date32(), pa.timestamp("us")} else pa.string()


def as_text(value: object) -> str:
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if value is None else str(value)


def array(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    valid = _bits([value is not None for value in values])
    if kind == pa.string():
        # JSON can spell half of an emoji, which UTF-8 cannot.
        encoded = [as_text(value).encode(errors="replace") for value in values]
        buffers = [valid, _offsets(encoded), pa.py_buffer(b"".join(encoded))]
    elif kind == TOKENS:
        lists = [value or () for value in values]
        tokens = strings([token for tokens in lists for token in tokens])
        return pa.Array.from_buffers(kind, len(values), [valid, _offsets(lists)], children=[tokens])
    elif kind == pa.bool_():
        buffers = [valid, _bits([bool(value) for value in values])]
    else:
        numbers = np.array([0 if value is None else value for value in values], _NUMPY_TYPES[kind])
        buffers = [
            valid,
            pa.py_buffer(numbers.astype("int32") if kind == pa.date32() else numbers.view("int64")),
        ]
    return pa.Array.from_buffers(kind, len(values), buffers)


def strings(values: Sequence[Any]) -> pa.Array:
    return array(values, pa.string())


def scalar(text: str) -> pa.Scalar:
    return strings([text])[0]


def one_string(data: bytes) -> pa.Array:
    """Bytes as a single string, unchecked and not copied, for Arrow's fast validation and regexes."""
    return pa.Array.from_buffers(pa.string(), 1, [None, _offsets([data]), pa.py_buffer(data)])


def cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.Array | pa.ChunkedArray:
    """As Arrow's cast, but anything can become text."""
    try:
        return column.cast(kind, safe=kind == pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return array(column.to_pylist(), kind)


def _bits(flags: list[bool]) -> pa.Buffer:
    return pa.py_buffer(np.packbits(np.array(flags, bool), bitorder="little"))


def _offsets(items: Sequence[Any]) -> pa.Buffer:
    return pa.py_buffer(np.cumsum([0, *map(len, items)], dtype=np.int32))
