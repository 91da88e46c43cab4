"""The one place where Arrow arrays are built and taken apart.

It works on buffers, since `pa.array` and `to_numpy` import pandas, which takes longer than a small run.
"""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime

import numpy as np
import pyarrow as pa
lazy import pyarrow.compute

from pusu.errors import PusuError
from pusu.runtime.arrays import lengths_to_indptr
from pusu.runtime.strings import Strings

TOKENS = pa.list_(pa.string())
_TYPES = {bool: pa.bool_(), float: pa.float64(), date: pa.date32(), datetime: pa.timestamp("us")}
_PLAIN_TYPES = {pa.string().id, pa.float64().id, pa.int64().id}
_NUMPY_TYPES = {
    pa.bool_(): "bool",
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
        try:
            return json.dumps(value, ensure_ascii=False, default=str)
        except RecursionError:  # the encoder needs more of the stack than the decoder did
            raise PusuError("A cell is nested too deeply. Flatten it, or leave its key out.") from None
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if value is None else str(value)


def from_numpy(values: np.ndarray, valid: np.ndarray | None = None) -> pa.Array:
    """Numbers or booleans, null where `valid` is false."""
    data = bitmap(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [bitmap(valid), data])


def from_strings(texts: Strings, valid: np.ndarray | None = None) -> pa.Array:
    """A `large_string` array that shares the bytes, and does not check that they are UTF-8."""
    buffers = [bitmap(valid), pa.py_buffer(texts.offsets), pa.py_buffer(texts.data)]
    return pa.Array.from_buffers(pa.large_string(), len(texts.offsets) - 1, buffers)


def array(values: Sequence[object], kind: pa.DataType) -> pa.Array:
    """Python values as one of the types that `type_of` gives. None is null."""
    valid = np.array([value is not None for value in values], bool)
    if kind == pa.string():
        return from_strings(Strings.of([as_text(value) for value in values]), valid).cast(kind)
    if kind == TOKENS:
        lists = [value if isinstance(value, list) else [] for value in values]
        offsets = lengths_to_indptr(np.array([len(tokens) for tokens in lists], np.int64)).astype(np.int32)
        buffers = [bitmap(valid), pa.py_buffer(offsets)]
        tokens = strings([token for tokens in lists for token in tokens])
        return pa.Array.from_buffers(kind, len(values), buffers, children=[tokens])
    numbers = np.array([0 if value is None else value for value in values], _NUMPY_TYPES[kind])
    if numbers.dtype.kind != "M":
        return from_numpy(numbers, valid)
    return from_numpy(numbers.astype(f"int{kind.bit_width}"), valid).view(kind)


def strings(values: Sequence[object]) -> pa.Array:
    return array(values, pa.string())


def scalar(text: str) -> pa.Scalar:
    return strings([text])[0]


def one_string(data: bytes) -> pa.Array:
    """Bytes as a single string, unchecked and not copied, for Arrow's fast validation and regexes."""
    offsets = pa.py_buffer(np.array([0, len(data)], np.int32))
    return pa.Array.from_buffers(pa.string(), 1, [None, offsets, pa.py_buffer(data)])


def characters_in(column: pa.Array, characters: Iterable[str]) -> list[str]:
    """Which of these ASCII or control characters a `string` array holds. Far quicker than a regex."""
    if not len(column) or (data := column.buffers()[2]) is None:
        return []
    offsets = buffer_of(column, np.int32, extra=1)
    content = data[int(offsets[0]) : int(offsets[-1])].to_pybytes()
    wide = set(re.findall(rb"\xc2[\x80-\x9f]", content)) if b"\xc2" in content else set()
    return [one for one in characters if (ord(one) in content if one.isascii() else one.encode() in wide)]


def cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.Array | pa.ChunkedArray:
    """As Arrow's cast, but anything can become text."""
    try:
        return column.cast(kind, safe=kind == pa.string())
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return array(column.to_pylist(), kind)


def bitmap(flags: np.ndarray | None) -> pa.Buffer | None:
    return None if flags is None else pa.py_buffer(np.packbits(flags, bitorder="little"))


def one_array(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One piece, of a type that Arrow's functions accept."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if column.type.id in _PLAIN_TYPES:  # a wide table asks for each column of each block
        return column
    if pa.types.is_dictionary(column.type):
        column = one_array(column.dictionary).take(column.indices)
    # Polars holds text as views, also within lists, and few functions take those.
    if pa.types.is_string_view(column.type):
        return column.cast(pa.large_string())
    if column.type.num_fields == 1 and pa.types.is_string_view(column.type.field(0).type):
        return column.cast(pa.large_list(pa.large_string())) if hasattr(column.type, "value_type") else column
    return column


def buffer_of(column: pa.Array, dtype: type, extra: int = 0) -> np.ndarray:
    """A view of an array's values, or with `extra=1` of a string array's offsets."""
    return np.frombuffer(column.buffers()[1], dtype)[column.offset : column.offset + len(column) + extra]


def valid_rows(column: pa.Array) -> np.ndarray:
    return buffer_of(column.is_valid().cast("int8"), np.bool_)
