"""One column of raw cells. Only the subclasses of `Cells` know what container holds them."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from itertools import compress, count
from numbers import Real
from types import NoneType
from typing import Literal, NamedTuple, Self, cast

import numpy as np
lazy import pyarrow as pa
lazy from scipy.sparse import csr_array, vstack

from pusu.cells.numbers import Separator
from pusu.cells.values import LISTS, canonical_str, plain_cell, printed_tokens
from pusu.runtime.arrays import lengths_to_indptr
from pusu.runtime.strings import Strings
lazy from pusu.runtime import arrow

# The type that a column's cells are stored as. It is "strings" for a mixture, and "other" for booleans.
type Form = Literal["numbers", "strings", "tokens", "datetimes", "matrix", "other"]

_PYTHON_FORMS: dict[Form, type | tuple[type, ...]] = {
    "other": bool,
    "numbers": (Real, Decimal),
    "tokens": LISTS,
    "datetimes": (date, time),
}
_PLAIN_NUMBER_TYPES = {int, float, bool, NoneType, np.float64, np.int64}
_LARGEST_FLOAT = 1e308
# For guessing a list's size as Arrow would hold it, from a few of its cells.
_SIZE_PROBES, _PROBED_CHARACTERS = 64, 200
_OFFSET_BYTES, _NUMBER_BYTES, _TOKEN_BYTES, _SPARSE_ENTRY_BYTES = 4, 8, 6, 12


class Distinct(NamedTuple):
    """Row i holds `values[codes[i]]`. Every value occurs, and an absent cell is None."""

    values: list[object]
    codes: np.ndarray

    def tallied(self) -> list[tuple[object, int]]:
        """Each value, and how many rows hold it."""
        counts = np.bincount(self.codes, minlength=len(self.values))
        return list(zip(self.values, counts.tolist(), strict=True))


class TokenLists(NamedTuple):
    tokens: Strings
    indptr: np.ndarray  # row i has the tokens from indptr[i] to indptr[i + 1]
    present: np.ndarray  # the rows that are not absent


class Cells(ABC):
    """The conversions here go through Python values. A subclass overrides those that it can do faster."""

    _distinct: Distinct | None = None

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, rows: slice | np.ndarray) -> Cells:
        """A run of rows, or the rows at some positions."""

    @abstractmethod
    def to_list(self) -> list[object]: ...

    @property
    def container(self) -> Hashable:
        """Equal for columns that can be joined without converting any."""
        return type(self)

    @classmethod
    def rows_of(cls, columns: Sequence[Self], rows: slice | np.ndarray) -> list[Cells]:
        """The same rows of several columns, which are all of this class."""
        return [cells[rows] for cells in columns]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Cells:
        """See `concatenate`. The parts are all of this class."""
        return ListCells([cell for part in parts for cell in part.to_list()])

    @property
    def form(self) -> Form:
        cells = self.to_list()
        types = set(map(type, cells))
        if types != {str}:
            types = {type(cell) for cell in map(plain_cell, cells) if cell is not None}
        for form, base in _PYTHON_FORMS.items():
            if all(issubclass(own, base) for own in types):
                return form
        return "strings"

    @property
    def holds_tokens(self) -> bool:
        """Whether the cells are lists."""
        return False

    @property
    def nbytes(self) -> float:
        """Roughly the bytes that the cells hold."""
        cells = self.to_list()
        probes = cells[:: max(1, len(cells) // _SIZE_PROBES)]
        return (_OFFSET_BYTES + sum(map(_cell_bytes, probes)) / max(1, len(probes))) * len(cells)

    def distinct(self) -> Distinct:
        if self._distinct is None:
            self._distinct = self._find_distinct()
        return self._distinct

    def _find_distinct(self) -> Distinct:
        cells = self.to_list()
        with suppress(TypeError):
            found = numbered(cells)
            all_text = all(type(value) is str for value in found.values)
            if all_text or set(map(type, cells)) <= {str, int, NoneType}:
                return found
        # Spelling them out keeps True apart from 1, and makes lists hashable.
        cells = [plain_cell(cell) for cell in cells]
        spelt = [cell if isinstance(cell, str) else (canonical_str(cell),) for cell in cells]
        originals: dict[object, object] = dict(zip(spelt, cells, strict=True))
        keys, codes = numbered(spelt)
        return Distinct([originals[key] for key in keys], codes)

    def plain_numbers(self, decimal: Separator = ".") -> np.ndarray | None:
        """The cells as floats, with NaN for absent ones; or None if any needs more than a conversion."""
        cells = self.to_list()
        if not set(map(type, cells)) <= _PLAIN_NUMBER_TYPES:
            return None
        try:
            return np.array(cells, np.float64)
        except OverflowError:
            whole = cast("list[int | None]", cells)
            return np.array([math.inf if n and abs(n) > _LARGEST_FLOAT else n for n in whole], np.float64)

    def plain_seconds(self) -> np.ndarray | None:
        """Dates as `cells.dates` reads them, with NaN for absent ones; or None if there is no quick way."""
        return None

    def date_addends(self) -> list[Cells]:
        """Columns of few different cells whose dates add up to these, or none if there is no quick way.

        A row that cannot be split is absent in them.
        """
        return []

    def strings(self) -> Strings:
        """The cells as text. An absent one is empty."""
        cells = self.to_list()
        try:
            return Strings.of(cast("list[str]", cells))
        except TypeError:
            return Strings.of(list(map(_text, cells)))

    def token_lists(self) -> TokenLists:
        """The cells as lists of tokens. Text is a printed list, or else is split at spaces."""
        rows = [cell if isinstance(cell, LISTS) else _tokens(_text(cell)) for cell in self.to_list()]
        lengths = np.array([0 if row is None else len(row) for row in rows], np.int64)
        tokens: list[object] = []
        for row in rows:
            tokens.extend(() if row is None else row)
        present = np.array([row is not None for row in rows], bool)
        return TokenLists(ListCells(tokens).strings(), lengths_to_indptr(lengths), present)

    def for_many_passes(self) -> Cells:
        """The same cells, in a form whose parts find their different values quickly."""
        return self

    def matrix(self) -> csr_array | None:
        """The sparse matrix, where each cell is a row of one."""
        return None

    def to_arrow(self) -> pa.Array | pa.ChunkedArray:
        """For writing out. A list of mixed types becomes text."""
        cells = self.to_list()
        if set(map(type, cells)) in ({int}, {float}, {bool}):
            return arrow.from_numpy(np.array(cells))
        return arrow.from_strings(self.strings())


class ListCells(Cells):
    """Python values of any types. These never load Arrow, which keeps a single row quick."""

    def __init__(self, cells: Sequence[object]) -> None:
        self._cells = cells if isinstance(cells, list) else list(cells)

    def __len__(self) -> int:
        return len(self._cells)

    def __getitem__(self, rows: slice | np.ndarray) -> Cells:
        if isinstance(rows, slice):
            return ListCells(self._cells[rows])
        return ListCells([self._cells[row] for row in rows.tolist()])

    def to_list(self) -> list[object]:
        return self._cells

    def for_many_passes(self) -> Cells:
        return CodedCells(*self.distinct())

    @property
    def holds_tokens(self) -> bool:
        return isinstance(next((cell for cell in self._cells if plain_cell(cell) is not None), None), LISTS)


class ArrayCells(Cells):
    """A one-dimensional NumPy array of numbers or booleans."""

    def __init__(self, values: np.ndarray) -> None:
        self._values = values

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, rows: slice | np.ndarray) -> Cells:
        return ArrayCells(self._values[rows])

    def to_list(self) -> list[object]:
        return self._values.tolist()

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Cells:
        return ArrayCells(np.concatenate([part._values for part in parts]))

    @property
    def form(self) -> Form:
        return "other" if self._values.dtype.kind == "b" else "numbers"

    @property
    def nbytes(self) -> float:
        return self._values.nbytes

    def _find_distinct(self) -> Distinct:
        numbers, codes = np.unique(self._values, return_inverse=True)
        return Distinct([plain_cell(number) for number in numbers], codes)

    def plain_numbers(self, decimal: Separator = ".") -> np.ndarray:
        return self._values.astype(np.float64, copy=False)

    def to_arrow(self) -> pa.Array:
        return arrow.from_numpy(self._values)


class CodedCells(Cells):
    """A list of labels, numbered once, since every pass needs them and numbering a list is slow."""

    def __init__(self, values: list[object], codes: np.ndarray) -> None:
        self._values, self._codes = values, codes

    def __len__(self) -> int:
        return len(self._codes)

    def __getitem__(self, rows: slice | np.ndarray) -> Cells:
        return CodedCells(self._values, self._codes[rows])

    def to_list(self) -> list[object]:
        return [self._values[code] for code in self._codes.tolist()]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Cells:
        """The parts must come from one list."""
        return CodedCells(parts[0]._values, np.concatenate([part._codes for part in parts]))

    def _find_distinct(self) -> Distinct:
        occurs = np.bincount(self._codes, minlength=len(self._values)) > 0
        return Distinct(list(compress(self._values, occurs)), (np.cumsum(occurs) - 1).take(self._codes))


class SparseCells(Cells):
    """A CSR matrix as one column, whose cells are its rows."""

    def __init__(self, matrix: csr_array) -> None:
        self._matrix = matrix

    def __len__(self) -> int:
        return self._matrix.shape[0]

    def __getitem__(self, rows: slice | np.ndarray) -> Cells:
        whole = self._matrix
        if not isinstance(rows, slice):
            return SparseCells(whole[rows])
        indptr = whole.indptr[rows.start : rows.stop + 1]
        # SciPy's own slicing and its constructor would both copy the entries.
        part, entries = type(whole)((len(indptr) - 1, whole.shape[1])), slice(indptr[0], indptr[-1])
        part.data, part.indices, part.indptr = whole.data[entries], whole.indices[entries], indptr - indptr[0]
        return SparseCells(part)

    def to_list(self) -> list[object]:
        return self._matrix.toarray().tolist()

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Cells:
        return SparseCells(vstack([part._matrix for part in parts], format="csr"))

    @property
    def form(self) -> Form:
        return "matrix"

    @property
    def nbytes(self) -> float:
        return _SPARSE_ENTRY_BYTES * self._matrix.nnz

    def matrix(self) -> csr_array:
        return self._matrix


def concatenate(parts: Sequence[Cells]) -> Cells:
    """Parts of a column, one after another."""
    if len(parts) == 1:
        return parts[0]
    alike = len(set(map(type, parts))) == 1
    return parts[0].joined(parts) if alike else Cells.joined(parts)


def numbered(values: Sequence[object]) -> Distinct:
    """Hashable values, numbered in order of first appearance."""
    places: defaultdict[object, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(places.__getitem__, values), np.int32, len(values))
    return Distinct(list(places), codes)


def _text(cell: object) -> str:
    return cell if isinstance(cell, str) else canonical_str(plain_cell(cell))


def _tokens(text: str) -> list[str] | None:
    printed = printed_tokens(text)
    return text.split() or None if printed is None else printed


def _cell_bytes(cell: object) -> float:
    if isinstance(cell, str):
        start = cell[:_PROBED_CHARACTERS]
        return len(cell) * len(start.encode(errors="replace")) / max(1, len(start))
    return _TOKEN_BYTES * len(cell) if isinstance(cell, LISTS) else _NUMBER_BYTES
