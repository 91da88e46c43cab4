"""Cells in Arrow arrays, as files and most dataframes give them."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Self

import numpy as np
import pyarrow as pa
lazy import pyarrow.compute as pc

from pusu.cells.column import Cells, Distinct, Form, TokenLists
from pusu.cells.numbers import NumberStyle, Separator
from pusu.cells.table import ColumnTable
from pusu.cells.values import plain_cell
from pusu.runtime.arrays import lengths_to_indptr
from pusu.runtime.arrow import bitmap, buffer_of, from_numpy, one_array, valid_rows
from pusu.runtime.strings import Strings

# A cast that is going to fail does so much sooner on this many cells than on all.
_TRIAL_CELLS = 20
_MICROSECONDS = pa.timestamp("us")
_DAY_AND_CLOCK = (
    r"^(?P<day>\d+[-/.]\w+[-/.]\d+) (?P<minute>(?:[01]?\d|2[0-3]):\d\d)(?P<second>:[0-5]\d|)"
    r"(?P<half> [AP]M|)$"
)


class ArrowCells(Cells):
    def __init__(self, array: pa.Array | pa.ChunkedArray) -> None:
        self._array = array

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, rows: slice | np.ndarray) -> Cells:
        if isinstance(rows, slice):
            return ArrowCells(self._array[rows])
        return ArrowCells(one_array(self._array).take(from_numpy(rows)))

    @classmethod
    def rows_of(cls, columns: Sequence[Self], rows: slice | np.ndarray) -> list[Cells]:
        if isinstance(rows, slice):
            return super().rows_of(columns, rows)
        together = pa.RecordBatch.from_arrays([one_array(own._array) for own in columns], [""] * len(columns))
        return list(map(ArrowCells, together.take(from_numpy(rows)).columns))

    def to_list(self) -> list[object]:
        return self._array.to_pylist()

    @property
    def container(self) -> Hashable:
        return self._array.type

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Cells:
        arrays = [part._array for part in parts]
        if len({array.type for array in arrays}) > 1 or pa.types.is_dictionary(arrays[0].type):
            arrays = [one_array(array) for array in arrays]
            if len({array.type for array in arrays}) > 1:
                return super().joined(parts)
        pieces = [piece for array in arrays for piece in getattr(array, "chunks", [array])]
        return ArrowCells(pa.concat_arrays(pieces))

    @property
    def form(self) -> Form:
        kind = self._array.type
        if pa.types.is_dictionary(kind):  # numbers that the user made categories stay categories
            form = _form_of(kind.value_type)
            return "other" if form == "numbers" else form
        return _form_of(kind)

    @property
    def holds_tokens(self) -> bool:
        return self.form == "tokens"

    @property
    def nbytes(self) -> float:
        return self._array.nbytes

    def _find_distinct(self) -> Distinct:
        array = one_array(self._array)
        hashable = array.type.num_fields == 0 and not re.match("halffloat|extension", str(array.type))
        if not hashable or array.null_count == len(array):
            return super()._find_distinct()
        coded = array.dictionary_encode("encode")
        values = coded.dictionary.to_pylist()
        if _form_of(array.type) != "strings":
            values = [*map(plain_cell, values)]
        return Distinct(values, buffer_of(coded.indices, np.int32))

    def plain_numbers(self, decimal: Separator = ".") -> np.ndarray | None:
        array = one_array(self._array)
        form = _form_of(array.type)
        if form == "tokens" or pa.types.is_temporal(array.type) or (form == "strings" and decimal != "."):
            return None
        if form == "strings":
            array = _empty_as_null(array)
        try:
            array[:_TRIAL_CELLS].cast(pa.float64(), safe=False)
            array = array.cast(pa.float64(), safe=False)
        except pa.ArrowInvalid, pa.ArrowNotImplementedError:
            return None
        numbers = buffer_of(array, np.float64)
        return np.where(valid_rows(array), numbers, np.nan) if array.null_count else numbers

    def plain_seconds(self) -> np.ndarray | None:
        array = one_array(self._array)
        try:
            if _form_of(array.type) == "strings":  # in ISO 8601, with no offset
                array = _empty_as_null(pc.ascii_rtrim(array, "Z"))
                array[:_TRIAL_CELLS].cast(_MICROSECONDS)
            elif pa.types.is_timestamp(array.type):
                array = pc.local_timestamp(array)
            elif not pa.types.is_date(array.type):
                return None
            array = array.cast(_MICROSECONDS, safe=False)
        except pa.ArrowInvalid:
            return None
        return np.where(valid_rows(array), buffer_of(array, np.int64) // 10**6, np.nan)

    def date_addends(self) -> list[Cells]:
        if self.form != "strings":
            return []
        array = one_array(self._array).cast("string")
        if not pc.any(pc.match_substring(array[:_TRIAL_CELLS], ":")).as_py():
            return []
        day, minute, second, half = pc.extract_regex(array, _DAY_AND_CLOCK).flatten()
        nothing = pc.utf8_slice_codeunits(minute, 0, 0)
        clock = pc.binary_join_element_wise(minute, half, nothing)
        return [ArrowCells(own) for own in (day, clock, pc.binary_replace_slice(second, 0, 0, "0:00"))]

    def strings(self) -> Strings:
        if self.form != "strings":
            return super().strings()
        array = one_array(self._array).cast("large_string")
        offsets = buffer_of(array, np.int64, 1)
        if array.null_count and np.diff(offsets)[~valid_rows(array)].any():  # a null may still hold bytes
            return super().strings()
        data = np.frombuffer(array.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]
        data.flags.writeable = False
        return Strings(data, offsets - offsets[0])

    def token_lists(self) -> TokenLists:
        if not self.holds_tokens:
            return super().token_lists()
        array = one_array(self._array)
        valid = valid_rows(array)
        lengths = np.where(valid, buffer_of(array.value_lengths().cast("int64"), np.int64), 0)
        return TokenLists(ArrowCells(array.flatten()).strings(), lengths_to_indptr(lengths), valid)

    def to_arrow(self) -> pa.Array | pa.ChunkedArray:
        return self._array


def table_of_arrow(table: pa.Table, styles: Mapping[str, NumberStyle] | None = None) -> ColumnTable:
    columns = dict(zip(table.column_names, map(ArrowCells, table.columns), strict=True))
    return ColumnTable(columns, len(table), [styles or {}])


def _form_of(kind: pa.DataType) -> Form:
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return "strings"
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return "numbers"
    if pa.types.is_nested(kind) and hasattr(kind, "value_type"):
        return "tokens"
    return "datetimes" if pa.types.is_temporal(kind) and not pa.types.is_duration(kind) else "other"


def _empty_as_null(array: pa.Array) -> pa.Array:
    """Arrow refuses to cast an empty string to a number."""
    offsets = buffer_of(array, np.int64 if array.type == pa.large_string() else np.int32, 1)
    filled = offsets[1:] > offsets[:-1]
    if array.null_count or filled.all():
        return array
    buffers = [bitmap(np.r_[np.zeros(array.offset, bool), filled]), *array.buffers()[1:]]
    return pa.Array.from_buffers(array.type, len(array), buffers, -1, array.offset)
