"""libsvm and SVMlight files, which scikit-learn parses: a label on each line, then `index:value` pairs.

An absent index is 0, so no file says how many columns there are. In training they are found by reading the
files once. A model then names those that it needs, and any other index is of no use to it.
"""

import io
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
lazy from scipy.sparse import csr_array
lazy from sklearn.datasets import load_svmlight_file

from pusu import limits
from pusu.cells.arrow import ArrowCells
from pusu.cells.batch import RawBatch
from pusu.cells.column import Cells, SparseCells
from pusu.cells.table import ColumnTable
from pusu.errors import PusuError
from pusu.io.files.base import Chunk, FileSource
from pusu.io.files.text import Block, TextFile
from pusu.io.source import ReadOptions
from pusu.runtime.arrow import from_numpy, strings
from pusu.runtime.blas import allow_blas
from pusu.statistics.matrices import Sparse

LABEL = "label"
# The name of the matrix, by the index of its first column. libsvm counts from 1 and scikit-learn from 0, and
# a file to be scored may not show which, so the model keeps it in this name.
_MATRICES = {1: "features", 0: "features from 0"}
_COLUMN = re.compile(r"f(0|[1-9]\d*)", re.ASCII)  # as XGBoost names them

# Up to this many indices are columns of numbers, and so are more if this share of the cells is filled.
_FEW_INDICES, _WELL_FILLED = 1000, 0.25
_HIGHEST_INDEX = 2**25  # counting takes memory for every index up to the highest
_CHUNK_CELLS = 2**22  # short lines may stand for many columns
_PROBED_LINES = 20
_NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
_LINE = re.compile(rf"{_NUMBER}(?:,{_NUMBER})*+(?:\s+qid:\d+)?(?:\s+\d+:{_NUMBER})*+", re.ASCII)


def is_libsvm(opening: str) -> bool:
    """Whether the first line with a colon, and each one before it, is a label and pairs."""
    lines = filter(None, (line.partition("#")[0].strip() for line in opening.splitlines()))
    for line in islice(lines, _PROBED_LINES):
        if ":" in line:  # a long line may be cut short, so it is judged by its first two pairs
            return _LINE.fullmatch(" ".join(line.split()[:3])) is not None
        if not _LINE.fullmatch(line):
            break
    return False


class _Parsed(NamedTuple):
    """The rows of one block."""

    pairs: Sparse  # a column for each index as written, from 0
    labels: np.ndarray
    file: str
    block: Block
    progress: float

    def locate(self, start: int, row: int) -> str:
        return f"{self.file}, line {next(islice(_data_lines(self.block), start + row, None))[0]:,}"


class _Extent(NamedTuple):
    """What one pass over the files finds."""

    indices: range  # from 0 if that occurs, or else from 1, to the highest
    filled_share: float
    whole_labels: bool

    @classmethod
    def of(cls, blocks: Iterator[_Parsed]) -> _Extent:
        first, highest, filled, rows, whole_labels = 1, 1, 0, 0, True
        for pairs, labels, *_ in blocks:
            first, highest = int(pairs.indices.min(initial=first)), int(pairs.indices.max(initial=highest))
            filled, rows = filled + pairs.nnz, rows + len(labels)
            whole_labels &= bool(((labels == labels.round()) & (abs(labels) < 2**53)).all())
        indices = range(first, highest + 1)
        return cls(indices, filled / max(rows * len(indices), 1), whole_labels)

    @property
    def dense(self) -> bool:
        width = len(self.indices)
        return width <= _FEW_INDICES or (width < limits.COLUMNS and self.filled_share >= _WELL_FILLED)


def _layout(extent: _Extent, options: ReadOptions) -> tuple[str | None, Sequence[int]]:
    """The name of the matrix, or None for a column each, and the indices to read."""
    if options.matrix_width is None:
        return None if extent.dense else _MATRICES[extent.indices.start], extent.indices
    if options.matrix_width:
        first = 0 if _MATRICES[0] in options.expected else 1
        return _MATRICES[first], range(first, first + options.matrix_width)
    needed = {int(found[1]) for found in map(_COLUMN.fullmatch, options.expected) if found}
    return None, sorted(needed.union(extent.indices if extent.dense else [1]))


class Libsvm(FileSource):
    """The columns `f1`, `f2`, … and `label`; or if they would be many and mostly 0, one sparse matrix."""

    declared_target = LABEL

    def __init__(self, texts: Sequence[TextFile], options: ReadOptions) -> None:
        self._texts = texts
        extent = _Extent.of(self._parsed())
        self._matrix, self._indices = _layout(extent, options)
        self._label_type = np.int64 if extent.whole_labels else np.float64
        columns = [self._matrix] if self._matrix else [f"f{index}" for index in self._indices]
        kind = pa.string() if self._matrix else pa.float64()
        fields = [*((name, kind) for name in columns), (LABEL, pa.from_numpy_dtype(self._label_type))]
        notes = dict.fromkeys(note for text in texts for note in text.notes)
        super().__init__(texts[0].name, pa.schema(fields), list(notes))
        self.declared_kinds = {} if self._matrix else dict.fromkeys(columns, "number")

    @classmethod
    def joined(cls, parts: Sequence[Libsvm], options: ReadOptions) -> Libsvm:
        """Several files as one table, which has the indices of them all."""
        whole = cls([text for part in parts for text in part._texts], options)
        whole.notes = list(dict.fromkeys(note for part in parts for note in part.notes))
        return whole

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        """A matrix is given as its pairs were written. `batches` gives it as numbers."""
        step = _CHUNK_CELLS // len(self.names)
        for parsed in self._parsed():
            pairs = _written_pairs(parsed.block) if self._matrix else self._chosen(parsed.pairs)
            for start in range(0, len(parsed.labels), step):
                some = pairs[start : start + step]
                cells = [some] if self._matrix else map(from_numpy, some.toarray(order="F").T)
                labels = self._labels(parsed)[start : start + step]
                table = pa.Table.from_arrays([*cells, labels], self.names)
                yield Chunk(table, partial(parsed.locate, start), parsed.progress)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[RawBatch]:
        if not self._matrix:
            yield from super().batches(columns)
            return
        for parsed in self._parsed():
            matrix = self._chosen(parsed.pairs)
            # All the columns are asked for when the rows are to be written out again.
            pairs = SparseCells(matrix) if columns else _WrittenRows(matrix, _written_pairs(parsed.block))
            table = ColumnTable({self._matrix: pairs, LABEL: ArrowCells(self._labels(parsed))}, len(pairs))
            yield RawBatch(table, partial(parsed.locate, 0), progress=parsed.progress)

    def _chosen(self, pairs: csr_array) -> csr_array:
        """The columns for this table's indices."""
        indices = self._indices
        pairs.resize(pairs.shape[0], indices[-1] + 1)
        return pairs[:, indices.start :] if isinstance(indices, range) else pairs[:, indices]

    def _labels(self, parsed: _Parsed) -> pa.Array:
        return from_numpy(parsed.labels.astype(self._label_type))

    def _parsed(self) -> Iterator[_Parsed]:
        for done, text in enumerate(self._texts):
            for block in text.blocks():
                try:
                    pairs, labels = _parse(block.data)
                except (ValueError, OverflowError) as error:
                    raise _bad_line(block, text.name) from error
                if len(labels):
                    yield _Parsed(pairs, labels, text.name, block, (done + block.progress) / len(self._texts))


class _WrittenRows(SparseCells):
    """A matrix whose rows are written out as the pairs that they were read from, and not with every 0."""

    def __init__(self, matrix: csr_array, written: pa.Array) -> None:
        super().__init__(matrix)
        self._written = ArrowCells(written)

    def __getitem__(self, rows: slice | np.ndarray) -> Cells:
        return _WrittenRows(super().__getitem__(rows).matrix(), self._written[rows].to_arrow())

    def to_arrow(self) -> pa.Array:
        return self._written.to_arrow()


def _parse(data: bytes) -> tuple[csr_array, np.ndarray]:
    """Comments and each line's `qid`, which groups rows for ranking, are skipped."""
    allow_blas()
    pairs, labels = load_svmlight_file(io.BytesIO(data.replace(b"\r", b"\n")), zero_based=True)
    if pairs.shape[1] - 1 > _HIGHEST_INDEX:
        raise OverflowError
    return csr_array(pairs), labels


def _data_lines(block: Block) -> Iterator[tuple[int, bytes]]:
    """Each line that holds a row, without its comment, after its number."""
    lines = (line.partition(b"#")[0].strip() for line in block.data.splitlines())
    return ((number, line) for number, line in enumerate(lines, block.line) if line)


def _written_pairs(block: Block) -> pa.Array:
    return strings([b"".join(line.split(maxsplit=1)[1:]) for _, line in _data_lines(block)])


def _bad_line(block: Block, name: str) -> PusuError:
    """scikit-learn does not say which line it refused, so it is given them one at a time."""
    for number, line in _data_lines(block):
        try:
            _parse(line)
        except OverflowError:
            cause = f"has an index above {_HIGHEST_INDEX:,}. Number the features from 1"
        except ValueError:
            cause = (
                "has several labels. A model gives each row one class: keep one label on each line"
                if b"," in line.split()[0]
                else "is not in libsvm's format. Write a number as the label, and then index:value pairs "
                "with rising indices, such as: 1 3:0.5 7:2"
            )
        else:
            continue
        return PusuError(f"{name}, line {number:,} {cause}.")
    return PusuError(f"{name} is not in libsvm's format. Save it again.")
