"""Named columns of raw cells, all of one length."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Self

import numpy as np

from pusu.cells.column import ArrayCells, Cells, concatenate
from pusu.cells.numbers import NO_STYLE, NumberStyle

_MANY_COLUMNS = 30  # past this, converting columns one by one is mostly overhead
_SIZED_COLUMNS = 100  # a table's size is guessed from about this many


class Table(ABC):
    size: int  # rows
    all_numbers = False  # the cells are numbers already, so no format or style applies

    @property
    @abstractmethod
    def names(self) -> list[str]: ...

    @property
    @abstractmethod
    def nbytes(self) -> float:
        """Roughly the bytes that the cells hold."""

    @abstractmethod
    def __getitem__(self, name: str) -> Cells: ...

    @abstractmethod
    def rows(self, rows: slice | np.ndarray) -> Table:
        """A run of rows, or the rows at some positions."""

    @classmethod
    @abstractmethod
    def joined(cls, parts: Sequence[Self]) -> Table:
        """Tables with the same columns, one after another."""

    @abstractmethod
    def plain_numbers(self, names: Sequence[str]) -> np.ndarray | None:
        """Columns converted together, as (rows, columns) in C or Fortran order, where that is quicker."""

    @abstractmethod
    def renamed(self, names: Mapping[str, str]) -> Table:
        """Only some columns. `names` leads from each new name to the present one."""

    def styles(self, name: str) -> list[NumberStyle]:
        """How the column is written in each of the files that the rows came from."""
        return [NO_STYLE]

    @property
    def files(self) -> np.ndarray:
        """Each row's place among the `styles`."""
        return np.zeros(self.size, np.int32)


class ColumnTable(Table):
    def __init__(
        self,
        columns: Mapping[str, Cells],
        size: int,
        styles: Sequence[Mapping[str, NumberStyle]] = ({},),
        files: np.ndarray | None = None,
    ) -> None:
        self._columns, self.size, self._styles, self._files = columns, size, styles, files

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    @property
    def nbytes(self) -> float:
        some = list(self._columns.values())[:: 1 + len(self._columns) // _SIZED_COLUMNS]
        return sum(cells.nbytes for cells in some) * len(self._columns) / max(1, len(some))

    def __getitem__(self, name: str) -> Cells:
        return self._columns[name]

    def rows(self, rows: slice | np.ndarray) -> Table:
        size = len(range(self.size)[rows] if isinstance(rows, slice) else rows)
        files = None if self._files is None else self._files[rows]
        columns = list(self._columns.values())
        taken = (columns[0] if len(set(map(type, columns))) == 1 else Cells).rows_of(columns, rows)
        return ColumnTable(dict(zip(self._columns, taken, strict=True)), size, self._styles, files)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Table:
        columns = {name: concatenate([part[name] for part in parts]) for name in parts[0].names}
        size = sum(part.size for part in parts)
        styles: list[Mapping[str, NumberStyle]] = []
        for part in parts:
            styles += [own for own in part._styles if own not in styles]
        if len(styles) == 1:
            return ColumnTable(columns, size, styles)
        files = [np.array([styles.index(own) for own in part._styles])[part.files] for part in parts]
        return ColumnTable(columns, size, styles, np.concatenate(files))

    def plain_numbers(self, names: Sequence[str]) -> np.ndarray | None:
        if len(names) <= _MANY_COLUMNS or not self.size:
            return None
        alike: defaultdict[Hashable, list[int]] = defaultdict(list)
        for place, name in enumerate(names):
            alike[self._columns[name].container].append(place)
        blocks = []
        for places in alike.values():
            numbers = concatenate([self._columns[names[place]] for place in places]).plain_numbers()
            if numbers is None:
                return None
            blocks.append(numbers.reshape(-1, self.size))
        if len(blocks) == 1:
            return blocks[0].T
        return np.concatenate(blocks)[np.argsort(np.concatenate(list(alike.values())))].T

    def renamed(self, names: Mapping[str, str]) -> Table:
        columns = {new: self._columns[old] for new, old in names.items()}
        styles = [{new: own[old] for new, old in names.items() if old in own} for own in self._styles]
        return ColumnTable(columns, self.size, styles, self._files)

    def styles(self, name: str) -> list[NumberStyle]:
        return [own.get(name, NO_STYLE) for own in self._styles]

    @property
    def files(self) -> np.ndarray:
        return super().files if self._files is None else self._files


class ArrayTable(Table):
    """A two-dimensional array of numbers or booleans, whose columns are named "1", "2", …"""

    def __init__(self, values: np.ndarray) -> None:
        self._values, self.size, self.all_numbers = values, len(values), values.dtype.kind != "b"

    @property
    def names(self) -> list[str]:
        return positions(self._values.shape[1])

    @property
    def nbytes(self) -> float:
        return self._values.nbytes

    def __getitem__(self, name: str) -> Cells:
        return ArrayCells(self._values[:, int(name) - 1])

    def rows(self, rows: slice | np.ndarray) -> Table:
        return ArrayTable(self._values[rows])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Table:
        return ArrayTable(np.concatenate([part._values for part in parts]))

    def plain_numbers(self, names: Sequence[str]) -> np.ndarray:
        values = self._values
        if tuple(names) != _positions(values.shape[1]):
            values = values[:, [int(name) - 1 for name in names]]
        return np.asarray(values, np.float64, "F" if values.flags.f_contiguous else "C")

    def renamed(self, names: Mapping[str, str]) -> Table:
        if all(new == old for new, old in names.items()):  # columns that no one asks for cost nothing
            return self
        return ColumnTable({new: self[old] for new, old in names.items()}, self.size)


def positions(width: int) -> list[str]:
    """The names of columns that have no header."""
    return list(_positions(width))


@lru_cache(4)
def _positions(width: int) -> tuple[str, ...]:
    return tuple(map(str, range(1, width + 1)))
