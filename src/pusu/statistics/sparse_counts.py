"""How often each term was seen in each class. Only the pairs that occur take memory."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pusu.errors import PusuError
from pusu.kernels.counts import add_entries, count_terms
from pusu.runtime.arrays import concat_ranges, grown, lengths_to_indptr, narrowed, take_ranges
from pusu.runtime.strings import Strings
from pusu.statistics.base import Statistics, Tensors, require
from pusu.statistics.vocabulary import Vocabulary

# Weighted sums round differently in different orders, so this share of one may be left when all is taken out.
_ROUNDING = 1e-11
_START, _LENGTH, _ROOM = range(3)  # the columns of `_runs`


class TermMatrix(NamedTuple):
    """A batch's terms in CSR form: row i has `indices[indptr[i]:indptr[i + 1]]`. An unknown term is -1."""

    indptr: np.ndarray  # int64
    indices: np.ndarray  # int32
    data: np.ndarray | None = None  # how many times each occurs, if not once
    present: np.ndarray | None = None  # the rows where the feature is not missing, if not all

    @classmethod
    def of_table(cls, terms: np.ndarray) -> TermMatrix:
        """From (rows, terms in each)."""
        return cls(np.arange(len(terms) + 1) * terms.shape[1], terms.reshape(-1))

    def take(self, rows: np.ndarray) -> TermMatrix:
        lengths = np.diff(self.indptr)[rows]
        places = concat_ranges(self.indptr[rows], lengths)
        data = None if self.data is None else self.data[places]
        present = None if self.present is None else self.present[rows]
        return TermMatrix(lengths_to_indptr(lengths), self.indices[places], data, present)


class CooCounts(NamedTuple):
    """A table of terms by classes, as the coordinates and values of the entries that are not zero."""

    terms: np.ndarray
    classes: np.ndarray
    counts: np.ndarray

    @classmethod
    def of_dense(cls, counts: np.ndarray) -> CooCounts:
        """From (terms, classes)."""
        flat = counts.reshape(-1)
        places = np.flatnonzero(flat).astype(np.int32)
        terms = places // np.int32(counts.shape[1])
        return cls(terms, places - terms * np.int32(counts.shape[1]), flat.take(places))

    @classmethod
    def of_rows(
        cls, rows: TermMatrix, labels: np.ndarray, weights: np.ndarray, shape: tuple[int, int]
    ) -> CooCounts:
        """The weighted sum of each class's rows. `shape` is the number of terms, and of classes."""
        n_terms, n_classes = shape
        # NumPy sorts 16-bit integers by radix, in linear time.
        by_class = np.argsort(labels.astype(np.min_scalar_type(n_classes)), kind="stable")
        most = min(len(rows.indices), n_terms * n_classes)
        count = count_terms.for_workload(3 * len(rows.indices))
        return cls(*count(rows.indptr, rows.indices, rows.data, by_class, labels, weights, n_terms, most))


class TermSet(NamedTuple):
    """Which terms a feature has. They fall in groups, such as the values of each of several columns."""

    n_groups: int
    fixed: np.ndarray | None = (
        None  # each term's group, where the plan fixes the terms and no vocabulary does
    )
    prunable: bool = False


class SparseCounts(Statistics):
    """Entries arrive as `CooCounts`, which will do for a batch's counts, since they are only added up.

    `arrange` moves them to where a term's own can be found at once: like a CSR matrix by term, but with room
    for each term's run of entries to grow.
    """

    def __init__(
        self, layout: TermSet, terms: Vocabulary | np.ndarray, rows: np.ndarray, entries: CooCounts
    ) -> None:
        self.layout, self.terms = layout, terms
        self.rows = rows  # each class's weight among the rows where the feature is not missing
        cells = entries.classes
        if layout.n_groups > 1:
            cells = np.multiply(self.groups.take(entries.terms), len(rows), dtype=np.intp)
            cells += entries.classes
        totals = np.bincount(cells, entries.counts, layout.n_groups * len(rows)).astype(np.float64)
        self.totals = totals.reshape(layout.n_groups, len(rows))
        self._unarranged: CooCounts | None = entries
        self._runs = np.zeros((0, 3), np.int32)  # where each term's entries are in the next two arrays
        self._classes, self._counts, self._used = np.zeros(0, np.int32), np.zeros(0), 0
        self._sizes = np.zeros(layout.n_groups, np.int64), 0  # and how many terms those account for

    @classmethod
    def of_dense(cls, counts: np.ndarray, rows: np.ndarray) -> SparseCounts:
        """From (terms, classes), as one group of fixed terms."""
        groups = np.zeros(len(counts), np.int32)
        return cls(TermSet(1, groups), groups, rows, CooCounts.of_dense(counts))

    def __reduce__(self) -> tuple[Callable[..., SparseCounts], tuple[object, ...]]:
        return SparseCounts, (self.layout, self.terms, self.rows, self.entries())

    @property
    def vocabulary(self) -> Vocabulary | None:
        return self.terms if isinstance(self.terms, Vocabulary) else None

    @property
    def vocabulary_size(self) -> int:
        return self.vocabulary.size if self.vocabulary else 0

    @property
    def groups(self) -> np.ndarray:
        """Each term's group."""
        return self.terms.groups[: self.terms.size] if isinstance(self.terms, Vocabulary) else self.terms

    @property
    def sizes(self) -> np.ndarray:
        """The number of terms in each group."""
        sizes, counted = self._sizes
        self._sizes = sizes + np.bincount(self.groups[counted:], minlength=len(sizes)), len(self.groups)
        return self._sizes[0]

    def entries(self, terms: np.ndarray | None = None) -> CooCounts:
        """All entries in any order, or those of the given terms in turn, numbered by place in that list."""
        if terms is None and self._unarranged is not None:
            return self._unarranged
        self.arrange()
        runs = self._runs[: len(self.groups)] if terms is None else self._runs.take(terms, axis=0)
        numbers = np.repeat(np.arange(len(runs), dtype=np.int32), runs[:, _LENGTH])
        return CooCounts(
            numbers, *take_ranges([self._classes, self._counts], runs[:, _START], runs[:, _LENGTH])
        )

    def dense(self, terms: np.ndarray) -> np.ndarray:
        """The counts of some terms, as (terms, classes)."""
        counts, entries = np.zeros((len(terms), len(self.rows))), self.entries(terms)
        counts[entries.terms, entries.classes] = entries.counts
        return counts

    def term_totals(self) -> np.ndarray:
        entries = self.entries()
        return np.bincount(entries.terms, entries.counts, len(self.groups))

    def arrange(self) -> None:
        self._runs = grown(self._runs, len(self.groups))
        if (entries := self._unarranged) is None:
            return
        if np.all(entries.terms[1:] >= entries.terms[:-1]):
            lengths = np.bincount(entries.terms, minlength=len(self._runs))
            self._adopt(lengths, entries.classes.copy(), entries.counts.copy())
        else:
            self._insert(*entries)
        self._unarranged = None

    def _adopt(self, lengths: np.ndarray, classes: np.ndarray, counts: np.ndarray) -> None:
        """Keep these as the entries. They are in the order of their terms, which have so many each."""
        self._runs = np.empty((len(lengths), 3), np.int32)
        self._runs[:, _LENGTH] = self._runs[:, _ROOM] = lengths
        self._runs[:, _START] = np.cumsum(lengths, dtype=np.int32) - lengths
        self._classes, self._counts, self._used, self._unarranged = classes, counts, len(counts), None

    def _insert(self, terms: np.ndarray, classes: np.ndarray, counts: np.ndarray) -> None:
        add = add_entries.for_workload(5 * len(terms))
        while len(terms):
            done, self._used = add(
                terms, classes, counts, self._runs, self._classes, self._counts, self._used
            )
            terms, classes, counts = terms[done:], classes[done:], counts[done:]
            room = self._used + len(terms) + (2 * len(self.rows) if len(terms) else 0)
            self._classes, self._counts = grown(self._classes, room), grown(self._counts, room)

    def reindex_classes(self, positions: np.ndarray, classes: int) -> SparseCounts:
        totals, rows = np.zeros((len(self.totals), classes)), np.zeros(classes)
        totals[:, positions], rows[positions] = self.totals, self.rows
        self.totals, self.rows, self._classes = totals, rows, positions[self._classes]
        if self._unarranged is not None:
            self._unarranged = self._unarranged._replace(classes=positions[self._unarranged.classes])
        return self

    def absorb(self, other: SparseCounts, positions: np.ndarray, sign: int = 1) -> SparseCounts:
        terms, classes, counts = other.entries()
        self.arrange()
        if self.vocabulary and other.vocabulary:
            terms = self.vocabulary.find_all(other.vocabulary, grow=True)[terms]
            self.arrange()
        self._insert(terms, positions[classes], counts if sign > 0 else -counts)
        self.totals[:, positions] += sign * other.totals
        self.rows[positions] += sign * other.rows
        return self

    def without(self, other: SparseCounts, positions: np.ndarray, kept: np.ndarray) -> SparseCounts:
        rest = self.copy().absorb(other, positions, sign=-1)
        terms, classes, counts = rest.entries()
        before = grown(self.term_totals(), len(rest.groups))[terms]
        left = np.abs(counts) > np.minimum(_ROUNDING * before, 0.5)
        negative = (counts[left] < 0).any() or (rest.rows < -_ROUNDING * self.rows).any()
        if negative or not kept[classes[left]].all():
            raise PusuError("The model has not learned all of these rows: a count would fall below zero.")
        renumbered = (np.cumsum(kept) - 1).astype(np.int32)
        entries = CooCounts(terms[left], renumbered[classes[left]], counts[left])
        rest = SparseCounts(self.layout, rest.terms, np.maximum(rest.rows[kept], 0), entries)
        return rest.select(np.flatnonzero(rest.term_totals())) if rest.vocabulary else rest

    def copy(self) -> SparseCounts:
        return self.select(np.arange(len(self.groups)))

    def select(self, terms: np.ndarray) -> SparseCounts:
        """New counts of only these terms, which are in rising order."""
        kept = self.terms.select(terms) if isinstance(self.terms, Vocabulary) else self.terms[terms]
        return SparseCounts(self.layout, kept, self.rows.copy(), self.entries(terms))

    def pruned(self, least: float, most: int | None) -> SparseCounts:
        if not self.layout.prunable:
            return self
        totals = self.term_totals()
        kept = np.flatnonzero(totals >= least)
        if most is not None and len(kept) > most:
            kept = np.sort(kept[np.argsort(-totals[kept], kind="stable")[:most]])
        return self.select(kept) if len(kept) < len(totals) else self

    def to_tensors(self) -> Tensors:
        order = np.arange(len(self.groups)) if self.vocabulary is None else self.vocabulary.order()
        terms, classes, counts = self.entries(order)
        by_class = np.argsort(terms * np.int64(len(self.rows)) + classes, kind="stable")
        tensors = {"rows": self.rows, "entries": np.bincount(terms, minlength=len(order))}
        tensors |= {"classes": classes[by_class], "counts": counts[by_class]}
        if self.vocabulary:
            ordered = self.vocabulary.select(order, len(order))
            tensors |= {"text": ordered.text[: ordered.offsets[-1]], "lengths": np.diff(ordered.offsets)}
            tensors["groups"] = ordered.groups
        return {name: narrowed(values) for name, values in tensors.items()}

    @classmethod
    def from_tensors(cls, tensors: Tensors, layout: TermSet, n_classes: int) -> SparseCounts:
        def checked(name: str, dtype: type, below: float = np.inf) -> np.ndarray:
            values = tensors[name]
            require(values.ndim == 1 and values.min(initial=0) >= 0 and values.max(initial=0) < below)
            return values.astype(dtype, copy=False)

        terms: Vocabulary | np.ndarray
        if layout.fixed is None:
            text, sizes = checked("text", np.uint8), checked("lengths", np.int32, np.iinfo(np.int32).max)
            groups = checked("groups", np.int32, layout.n_groups)
            require(len(sizes) == len(groups) and sizes.sum(dtype=np.int64) == len(text))
            terms = Vocabulary(Strings(text, lengths_to_indptr(sizes)), groups, len(groups))
        else:
            terms = layout.fixed
        lengths, rows = checked("entries", np.int32, n_classes + 1), checked("rows", np.float64)
        classes, counts = checked("classes", np.int32, n_classes), checked("counts", np.float64)
        require(len(lengths) == terms.size and len(rows) == n_classes)
        require(lengths.sum(dtype=np.int64) == len(classes) == len(counts))
        entries = CooCounts(np.repeat(np.arange(len(lengths), dtype=np.int32), lengths), classes, counts)
        loaded = cls(layout, terms, rows.copy(), entries)
        loaded._adopt(lengths, *(np.require(own, requirements="W") for own in (classes, counts)))
        return loaded
