"""The boundary between raw cells and the model: a run of rows as typed columns."""

from collections.abc import Callable, Hashable, Mapping
from typing import cast

import numpy as np

from pusu.cells.batch import RawBatch
from pusu.cells.numbers import LARGEST
from pusu.cells.parsing import Complaint, is_moderate, parse_dates, parse_numbers
from pusu.errors import PusuError
from pusu.schema.calendar import part_categories, part_numbers
from pusu.schema.columns import IGNORE, ColumnSpec
from pusu.schema.typed import Categories, Column, CountMatrix, Numbers, Texts
from pusu.wording import kind_option, unless_http


class Batch:
    """A column is parsed when a feature first asks for it, and only once; one that none uses costs nothing.

    Any number of features may ask for the same column, as one type or as several. A cell's value depends on
    the cell, its `ColumnSpec` and its file's style, and never on the rest of the batch.
    """

    def __init__(
        self, raw: RawBatch, specs: Mapping[str, ColumnSpec], rows: np.ndarray | None = None
    ) -> None:
        self.specs, self.size = specs, raw.size if rows is None else len(rows)
        self._raw, self._rows = raw, rows
        self._whole: dict[Hashable, Column] = {}  # of all the raw rows, and shared with what `take` makes
        self._chosen = self._whole if rows is None else {}
        # Set where the rows will be hashed: what a feature hashed while it counted, to save a second reading.
        self.hashes: dict[Hashable, list[np.ndarray]] | None = None

    def numbers(self, name: str) -> Numbers:
        return self._column(Batch._parse_numbers, name)

    def dates(self, name: str) -> Numbers:
        """As seconds since 1970."""
        return self._column(Batch._parse_dates, name)

    def number_table(self, names: tuple[str, ...]) -> Numbers:
        """Several columns as (rows, columns), in C or Fortran order. On wide data this is far quicker."""
        return self._column(Batch._parse_number_table, names)

    def counts(self, names: tuple[str, ...]) -> CountMatrix:
        """Columns of numbers that must not be negative, or the one column that is a sparse matrix."""
        return self._column(Batch._parse_counts, names)

    def presence(self, names: tuple[str, ...]) -> CountMatrix:
        """The same, with 1 for each count above zero and 0 for any other cell."""
        return self._column(Batch._parse_presence, names)

    def categories(self, name: str) -> Categories:
        return self._column(Batch._parse_categories, name)

    def texts(self, name: str) -> Texts:
        return self._column(Batch._parse_texts, name)

    @property
    def omitted(self) -> Mapping[str, np.ndarray]:
        """By column, a mask of the rows that did not give it. Only what counts missing cells need ask."""
        masks = dict(self._raw.omitted)
        for spec in self.specs.values() if masks else ():
            if lacking := [masks[source] for source in spec.sources if source in masks]:
                masks[spec.name] = np.any(lacking, axis=0)
        return masks if self._rows is None else {name: mask[self._rows] for name, mask in masks.items()}

    @property
    def start(self) -> int:
        """The number of the first raw row in the whole input."""
        return self._raw.start

    def nbytes(self, name: str) -> float:
        """Roughly the size of a column's raw cells."""
        cells = self._raw.table[name]
        return (cells if self._rows is None else cells[self._rows]).nbytes

    def take(self, rows: np.ndarray) -> Batch:
        """Some rows, in any order. No cell is parsed again."""
        taken = Batch(self._raw, self.specs, rows if self._rows is None else self._rows[rows])
        taken._whole = self._whole
        return taken

    def _column[Typed: Column, Names: (str, tuple[str, ...])](
        self, parse: Callable[[Batch, Names], Typed], names: Names
    ) -> Typed:
        key = (parse, names)
        if key not in self._chosen:
            whole = self._all_rows(parse, names)
            self._chosen[key] = whole if self._rows is None else whole[self._rows]
        return cast(Typed, self._chosen[key])

    def _all_rows[Typed: Column, Names: (str, tuple[str, ...])](
        self, parse: Callable[[Batch, Names], Typed], names: Names
    ) -> Typed:
        if (parse, names) not in self._whole:
            self._whole[parse, names] = parse(self, names)
        return cast(Typed, self._whole[parse, names])

    def _complaint(self, name: str, other_kind: str) -> Complaint:
        def remedy() -> str:
            retrain = f", or train with {kind_option(name, other_kind)}"
            return f"Correct or empty the cell{unless_http(retrain)}."

        return Complaint(self._raw.locate, f"column {name!r}", remedy)

    def _source_dates(self, name: str) -> list[Numbers]:
        """What a column is to be derived from. None is needed if the rows give it, as made-up ones may."""
        sources = self.specs[name].sources
        if sources and name in self._raw.table.names:
            return []
        return [self._all_rows(Batch._parse_dates, source) for source in sources]

    def _parse_dates(self, name: str) -> Numbers:
        return parse_dates(self._raw.table, name, self.specs[name].dates, self._complaint(name, IGNORE))

    def _parse_numbers(self, name: str) -> Numbers:
        spec = self.specs[name]
        if dates := self._source_dates(name):
            return part_numbers(spec.part, dates)
        return parse_numbers(self._raw.table, name, spec.format, self._complaint(name, "categorical"))

    def _parse_number_table(self, names: tuple[str, ...]) -> Numbers:
        values = self._plain_table(names)
        return values if values is not None and is_moderate(values) else self._column_by_column(names)

    def _column_by_column(self, names: tuple[str, ...]) -> Numbers:
        return np.array([self._all_rows(Batch._parse_numbers, name) for name in names]).T

    def _plain_table(self, names: tuple[str, ...]) -> np.ndarray | None:
        """The columns in one conversion, unchecked, where none has a decimal comma or another scale."""
        table = self._raw.table
        if any(self.specs[name].sources for name in names):  # a date's parts are not among the cells
            return None
        if not table.all_numbers:
            for name in names:
                trained = self.specs[name].format
                for style in table.styles(name):
                    if trained.decimal_in(style) != "." or trained.scale_in(style) != 1:
                        return None
        return table.plain_numbers(names)

    def _parse_counts(self, names: tuple[str, ...]) -> CountMatrix:
        spec = self.specs[names[0]]
        if spec.reads == "matrix":
            values = self._raw.table[spec.name].matrix()
            if values is None or values.shape[1] != spec.width:
                raise PusuError(f"The model needs a matrix with {spec.width:,} columns.")
        elif (values := self._plain_table(names)) is None:
            values = self._column_by_column(names)
        matrix = CountMatrix(values, complete=True)
        if _surely_counts(stored := matrix.stored):
            return matrix
        if (wrong := (stored < 0) | (stored > LARGEST)).any():
            indptr, indices, data = matrix.to_csr()
            at = int(wrong.argmax())
            row = int(np.searchsorted(indptr, at, "right")) - 1
            name = str(indices[at] + 1) if spec.reads == "matrix" else names[indices[at]]
            raise PusuError(
                f"{self._raw.locate(row)}: column {name!r} has {data[at]:g}, but a {spec.kind} count "
                "is finite and not negative. Correct it, or make the column gaussian."
            )
        return CountMatrix(values, complete=False)

    def _parse_presence(self, names: tuple[str, ...]) -> CountMatrix:
        return self._all_rows(Batch._parse_counts, names).filled().binarized()

    def _parse_categories(self, name: str) -> Categories:
        if dates := self._source_dates(name):
            return part_categories(self.specs[name].part, dates)
        values, codes = self._raw.table[name].distinct()
        return Categories(list(map(self.specs[name].normalizer.key, values)), codes)

    def _parse_texts(self, name: str) -> Texts:
        cells = self._raw.table[name]
        if self.specs[name].reads == "tokens" or cells.holds_tokens:
            return Texts(*cells.token_lists())
        strings = cells.strings()
        return Texts(strings, None, strings.offsets[1:] > strings.offsets[:-1])


def _surely_counts(values: np.ndarray) -> bool:
    """Whether none is negative, NaN or huge. A False may be a false alarm."""
    if values.dtype == np.float64:  # as unsigned integers, all three sorts are large, so one pass finds them
        return bool(values.view(np.uint64).max(initial=0) <= np.float64(LARGEST).view(np.uint64))
    return bool(values.min(initial=0) >= 0 and np.isfinite(values.max(initial=0)))
