"""How a plan turns a batch into terms to count and to score."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pusu.cells import columns
from pusu.cells.columns import LARGEST
from pusu.cells.values import PERCENT
from pusu.errors import PusuError
from pusu.kernels.bins import NO_LEVEL, cut_numbers, grid_terms
from pusu.kernels.counts import drop_repeats
from pusu.model.plan import BAGS, Column, Grid, Plan, Side
from pusu.runtime.arrays import lengths_to_indptr
from pusu.runtime.strings import Strings
from pusu.schema.batch import Batch
from pusu.schema.words import BLOCKS, UNSPACED, spans_of
from pusu.statistics.vocabulary import Vocabulary, spans_in

MISSING_SHOWN = "(missing)"
_MANY_COLUMNS = 30  # past this, converting columns one by one is mostly overhead


class Terms(NamedTuple):
    """Row i has `terms[pointers[i]:pointers[i + 1]]`, where -1 is a missing or unknown one."""

    pointers: np.ndarray
    terms: np.ndarray
    values: np.ndarray | None = None  # how many times each occurs, if not once
    present: np.ndarray | None = None  # the rows where the feature is not missing, if not all

    @classmethod
    def of_table(cls, terms: np.ndarray) -> Terms:
        return cls(np.arange(len(terms) + 1) * terms.shape[1], terms.reshape(-1))


class Feature(ABC):
    """Terms that are counted together. Each group of them is one distribution for each class."""

    name: str
    family: str = "multinomial"  # a categorical column is a multinomial with one draw
    groups: list[tuple[str, ...]]  # the columns that each group is made from
    fixed: np.ndarray | None = None  # each term's group, where the plan fixes the terms

    @abstractmethod
    def terms(self, batch: Batch, vocabulary: Vocabulary | None, grow: bool = False) -> Terms: ...

    @abstractmethod
    def show(self, term: int, vocabulary: Vocabulary | None) -> str: ...


def numbers_of(batch: Batch, chosen: Sequence[Column], checked: bool = True) -> np.ndarray:
    """Some columns as (rows, columns), in C or Fortran order, with NaN for missing cells."""
    values = None
    if isinstance(batch.cells, np.ndarray):
        whole = len(chosen) == batch.cells.shape[1]  # columns are always chosen in order
        values = batch.cells if whole else batch.cells[:, [int(column.name) - 1 for column in chosen]]
        values = np.asarray(values, np.float64, "F" if values.flags.f_contiguous else "C")
    elif (
        len(chosen) > _MANY_COLUMNS
        and batch.usual_decimal != ","
        and all(column.decimal == "." and column.unit != PERCENT for column in chosen)
    ):
        values = columns.clean_table([batch[column.name] for column in chosen])
    if values is None or (checked and not columns.moderate(values)):
        values = np.array([batch.numbers(column.name, column.decimal, column.unit) for column in chosen]).T
    return values


def keys_of(batch: Batch, column: Column) -> tuple[list[str], np.ndarray]:
    """What each different cell of a column is counted under, and each row's place among them."""
    values, codes = batch.distinct(column.name)
    return [column.spelling.key(value) for value in values], codes


class Categories(Feature):
    name = "categories"

    def __init__(self, chosen: list[Column], count_missing: bool) -> None:
        self.columns, self.count_missing = chosen, count_missing
        self.groups = [(column.name,) for column in chosen]

    def terms(self, batch: Batch, vocabulary: Vocabulary | None, grow: bool = False) -> Terms:
        assert vocabulary
        read = [keys_of(batch, column) for column in self.columns]
        lengths = np.array([len(keys) for keys, _ in read])
        strings = Strings.of([key for keys, _ in read for key in keys])
        spans = spans_in(strings, np.repeat(np.arange(len(read)), lengths))
        counted = slice(None) if self.count_missing else spans[:, 1] > 0
        found = np.full(len(spans), -1, np.int32)
        found[counted] = vocabulary.find(strings.padded(), spans[counted], grow)
        if batch.size == 1:
            return Terms.of_table(found[None])
        terms = np.empty((batch.size, len(read)), np.int32)
        for place, ((_, codes), start) in enumerate(
            zip(read, lengths_to_indptr(lengths).tolist(), strict=False)
        ):
            terms[:, place] = found[start:].take(codes)
        return Terms.of_table(terms)

    def show(self, term: int, vocabulary: Vocabulary | None) -> str:
        assert vocabulary
        group, key = vocabulary[term]
        return self.columns[group].spelling.show(key.decode(errors="replace")) or MISSING_SHOWN


class Grids(Feature):
    """Binned numbers, and pairs of columns. Each cell of a grid is a term."""

    def __init__(self, name: str, grids: Sequence[Grid], plan: Plan, count_missing: bool) -> None:
        self.name, self.grids, self.by_name, self.count_missing = name, grids, plan.by_name, count_missing
        self.groups = [tuple(side.column for side in grid) for grid in grids]
        self.shapes = [[len(side) - (not count_missing) for side in grid] for grid in grids]
        sizes = np.array([np.prod(shape) for shape in self.shapes])
        self.starts = lengths_to_indptr(sizes)
        self.fixed = np.repeat(np.arange(len(grids), dtype=np.int32), sizes)
        # Each column is read once, finely enough for every grid that it is in.
        sides: dict[str, list[Side]] = {}
        for side in (side for grid in grids for side in grid):
            sides.setdefault(side.column, []).append(side)
        self._finest: dict[str, dict[str, int] | np.ndarray] = {}
        for column, own in sides.items():
            levels = dict.fromkeys(["", *(level for side in own for level in side.levels)])
            edges = np.array(sorted({edge for side in own for edge in side.edges}), np.float64)
            self._finest[column] = {key: code for code, key in enumerate(levels)} if own[0].levels else edges
        numbers = {column: number for number, column in enumerate(sides)}
        places = []
        for grid, shape, start in zip(grids, self.shapes, self.starts.tolist(), strict=False):
            first, second = self._levels(grid[0]), self._levels(grid[-1])
            places.append(np.where(first < shape[0], start + first * int(np.prod(shape[1:])), NO_LEVEL))
            places.append(np.where(second < shape[-1], second * (len(grid) - 1), NO_LEVEL))
        self._places = np.concatenate(places).astype(np.int32)
        self._layout = np.empty((len(grids), 4), np.int64)
        self._layout[:, ::2] = [(numbers[grid[0].column], numbers[grid[-1].column]) for grid in grids]
        self._layout[:, 1::2] = lengths_to_indptr(np.array([len(part) for part in places]))[:-1].reshape(
            -1, 2
        )

    def _levels(self, side: Side) -> np.ndarray:
        """The side's level for each of its column's finest codes. One past the last is none."""
        finest = self._finest[side.column]
        if isinstance(finest, dict):
            own = {key: level for level, key in enumerate((*side.levels, ""))}
            return np.array([*(own.get(key, len(side)) for key in finest), len(side)])
        return np.append(np.searchsorted(side.edges, np.append(finest, np.inf)), len(side) - 1)

    def terms(self, batch: Batch, vocabulary: Vocabulary | None, grow: bool = False) -> Terms:
        codes = np.empty((len(self._finest), batch.size), np.int32)
        cut = cut_numbers.for_workload(codes.size * 20)
        for out, (name, finest) in zip(codes, self._finest.items(), strict=True):
            column = self.by_name[name]
            if isinstance(finest, dict):
                keys, places = keys_of(batch, column)
                out[:] = np.array([finest.get(key, len(finest)) for key in keys], np.int32).take(places)
            else:
                cut(
                    np.require(batch.numbers(name, column.decimal, column.unit), requirements=["C", "W"]),
                    finest,
                    out,
                )
        return Terms.of_table(
            grid_terms.for_workload(2 * batch.size * len(self.grids))(codes, self._layout, self._places)
        )

    def show(self, term: int, vocabulary: Vocabulary | None) -> str:
        assert self.fixed is not None
        group = self.fixed[term]
        levels = np.unravel_index(term - self.starts[group], self.shapes[group])
        return " & ".join(
            self.show_level(side, int(level)) for side, level in zip(self.grids[group], levels, strict=True)
        )

    def show_level(self, side: Side, level: int) -> str:
        if level == len(side) - 1:
            return MISSING_SHOWN
        if side.levels:
            return self.by_name[side.column].spelling.show(side.levels[level])
        bounds = [f"{edge:.12g}" for edge in side.edges[max(0, level - 1) : level + 1]]
        if len(bounds) == 2:
            return f"({bounds[0]}, {bounds[1]}]"
        return f"{'>' if level else '≤'} {bounds[0]}" if bounds else "any number"


class Text(Feature):
    def __init__(self, column: Column, name: str) -> None:
        self.column, self.name, self.family = column, name, column.kind
        self.block_names = column.blocks or ("words",)
        self.groups = [(column.name,)] * len(self.block_names)
        self.blocks = np.array([BLOCKS[block] for block in self.block_names], np.int64)
        self.symbols = bool(column.blocks)
        self.once = bool(column.blocks) or column.kind == "bernoulli"

    def read(self, batch: Batch) -> tuple[Strings, np.ndarray | None, np.ndarray]:
        """The strings, each row's first token if they are tokens, and the rows that are not missing."""
        cells = batch[self.column.name]
        if self.column.reads == "tokens" or columns.holds_tokens(cells):
            return columns.token_lists(cells)
        texts = columns.texts(cells)
        return texts, None, texts.offsets[1:] > texts.offsets[:-1]

    def terms(self, batch: Batch, vocabulary: Vocabulary | None, grow: bool = False) -> Terms:
        assert vocabulary
        strings, lists, present = self.read(batch)
        parts, lengths = [], []
        for data, spans, pointers in spans_of(strings, lists, self.blocks, self.symbols):
            terms = vocabulary.find(data, spans, grow)
            if self.once:
                pointers = drop_repeats.for_workload(4 * len(terms))(pointers, terms)
            parts.append(terms[: pointers[-1]])
            lengths.append(pointers[1:] - pointers[:-1])
        return Terms(lengths_to_indptr(np.concatenate(lengths)), np.concatenate(parts), None, present)

    def show(self, term: int, vocabulary: Vocabulary | None) -> str:
        assert vocabulary
        group, spelt = vocabulary[term]
        text = spelt.decode(errors="replace").replace("\x02", "^").replace("\x03", "$")
        text = text if text.isascii() else re.sub(rf"(?<=[{UNSPACED}]) (?=[{UNSPACED}])", "", text)
        return {"stems": f"{text}…", "openings": f"{text} …"}.get(self.block_names[group], text)


class Bag(Feature):
    """Counts that the user made: a sparse matrix, or numeric columns."""

    def __init__(self, family: str, chosen: list[Column]) -> None:
        self.name, self.family, self.columns = f"{family} counts", family, chosen
        self.groups = [tuple(column.name for column in chosen)]
        self.width = sum(column.width for column in chosen)
        self.fixed = np.zeros(self.width, np.int32)

    def matrix(self, batch: Batch) -> Any:
        """The batch's counts, dense or CSR, with missing ones as zero."""
        sparse = self.columns[0].reads == "matrix"
        matrix: Any = (
            batch[self.columns[0].name] if sparse else numbers_of(batch, self.columns, checked=False)
        )
        if getattr(matrix, "shape", ())[1:] != (self.width,):
            raise PusuError(f"The model needs a matrix with {self.width:,} columns.")
        values = matrix.data if sparse else matrix
        if not columns.sound_counts(values):
            if (wrong := (values < 0) | (values > LARGEST)).any():
                at = int(wrong.argmax())
                row, term = (
                    (np.searchsorted(matrix.indptr, at, "right") - 1, matrix.indices[at])
                    if sparse
                    else divmod(at, self.width)
                )
                raise PusuError(
                    f"{batch.locate(int(row))}: column {self.show(term, None)!r} has {values.flat[at]:g}, "
                    f"but a {self.family} count is finite and not negative. Correct it, "
                    "or make the column gaussian."
                )
            matrix = matrix.copy()
            np.nan_to_num(matrix.data if sparse else matrix, copy=False)
        if self.family != "bernoulli":
            return matrix
        matrix = matrix.copy()
        matrix.sum_duplicates()
        return matrix.sign()

    def suits_dense(self, batch: Batch, classes: int) -> bool:
        """Whether a table of all terms and classes is small beside the batch, and so the quickest way."""
        cells = getattr(batch[self.columns[0].name], "nnz", batch.size * self.width)
        return cells > max(self.width * classes, 50_000)

    def terms(self, batch: Batch, vocabulary: Vocabulary | None, grow: bool = False) -> Terms:
        matrix = self.matrix(batch)
        if isinstance(matrix, np.ndarray):
            terms = np.tile(np.arange(self.width, dtype=np.int32), (batch.size, 1))
            return Terms.of_table(terms)._replace(values=matrix.flatten())
        return Terms(
            matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data.astype(np.float64)
        )

    def show(self, term: int, vocabulary: Vocabulary | None) -> str:
        return str(term + 1) if self.columns[0].reads == "matrix" else self.columns[term].name


def features_of(plan: Plan) -> list[Feature]:
    """Everything that the plan counts, except Gaussian columns."""
    features: list[Feature] = []
    if chosen := plan.of_kind("categorical"):
        features.append(Categories(chosen, plan.tuned))
    if plan.grids:
        features.append(Grids("grids", plan.grids, plan, plan.tuned))
    # As "above zero or not", a Bernoulli column's missing cells can be skipped.
    if chosen := plan.of_kind("bernoulli", "numbers"):
        features.append(Grids("flags", [(Side(column.name, (0.0,)),) for column in chosen], plan, False))
    for family in BAGS:
        if chosen := plan.of_kind(family, "matrix", "matrix" if family == "bernoulli" else "numbers"):
            features.append(Bag(family, chosen))
    return features + [Text(column, f"text {number}") for number, column in enumerate(plan.texts, 1)]
