"""The few types that a column has once it is parsed. Features see nothing else.

Indexing any of them with an array of positions gives those rows.
"""

from itertools import compress

import numpy as np
from msgspec import Struct

from pusu.runtime.arrays import concat_ranges, lengths_to_indptr
from pusu.runtime.strings import Strings
from pusu.statistics.matrices import Matrix

# Finite float64, with NaN for missing cells: (rows,) for one column, or (rows, columns).
type Numbers = np.ndarray


class Categories(Struct, frozen=True):
    """Row i has the key `keys[codes[i]]`, which is empty if the cell is missing.

    Every key occurs, and one that was written in several ways may be listed several times.
    """

    keys: list[str]
    codes: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Categories:
        codes = self.codes.take(rows)
        occurs = np.bincount(codes, minlength=len(self.keys)) > 0
        return Categories(list(compress(self.keys, occurs)), (np.cumsum(occurs) - 1).take(codes))


class Texts(Struct, frozen=True):
    """One string for each row or, given `indptr`, the tokens `indptr[i]:indptr[i + 1]` for row i."""

    strings: Strings
    indptr: np.ndarray | None
    present: np.ndarray  # the rows that are not missing

    def __getitem__(self, rows: np.ndarray) -> Texts:
        data, offsets = memoryview(self.strings.data.data), self.strings.offsets
        firsts, ends = (rows, rows + 1) if self.indptr is None else (self.indptr[rows], self.indptr[rows + 1])
        chosen = b"".join(
            map(data.__getitem__, map(slice, offsets[firsts].tolist(), offsets[ends].tolist(), strict=True))
        )
        places = concat_ranges(firsts, ends - firsts)
        strings = Strings(
            np.frombuffer(chosen, np.uint8), lengths_to_indptr(offsets[places + 1] - offsets[places])
        )
        return Texts(
            strings, None if self.indptr is None else lengths_to_indptr(ends - firsts), self.present[rows]
        )


class CountMatrix(Struct, frozen=True):
    """(rows, columns) of amounts that are finite and not negative, or NaN where missing."""

    values: Matrix
    complete: bool  # none is missing

    def __getitem__(self, rows: np.ndarray) -> CountMatrix:
        return CountMatrix(self.values[rows], self.complete)

    @property
    def stored(self) -> np.ndarray:
        """A view of the cells that take memory."""
        return self.values if isinstance(self.values, np.ndarray) else self.values.data

    def filled(self) -> CountMatrix:
        """With zero for each missing cell."""
        if self.complete:
            return self
        filled = CountMatrix(self.values.copy(), complete=True)
        np.nan_to_num(filled.stored, copy=False)
        return filled

    def binarized(self) -> CountMatrix:
        """With 1 for each amount above zero."""
        if isinstance(self.values, np.ndarray):
            return CountMatrix(np.sign(self.values), self.complete)
        whole = self.values.astype(np.float64)  # a copy
        whole.sum_duplicates()
        return CountMatrix(whole.sign(), self.complete)

    def to_csr(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`indptr`, `indices` and `data`, as int64, int32 and float64. A dense matrix keeps its zeros."""
        values = self.values
        if not isinstance(values, np.ndarray):
            return (
                values.indptr.astype(np.int64),
                values.indices.astype(np.int32),
                values.data.astype(np.float64),
            )
        rows, width = values.shape
        return np.arange(rows + 1) * width, np.tile(np.arange(width, dtype=np.int32), rows), values.flatten()


Column = Numbers | Categories | Texts | CountMatrix
