"""How often each term was seen in each class. Only the pairs that occur take memory."""

from __future__ import annotations

import threading
from typing import Any, NamedTuple

import numpy as np

from pusu.errors import PusuError
from pusu.kernels.counts import add_entries
from pusu.runtime.arrays import concat_ranges, grown, lengths_to_indptr
from pusu.statistics.vocabulary import Vocabulary


class CooCounts(NamedTuple):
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


class SparseCounts:
    """Terms have either a vocabulary or, where the plan fixes them, just a group each."""

    def __init__(self, terms: Vocabulary | np.ndarray, totals: np.ndarray, rows: np.ndarray) -> None:
        self.terms = terms
        self.totals = totals  # (groups, classes)
        self.rows = rows  # each class's weight among the rows where the feature is not missing
        self._runs = np.zeros((0, 3), np.int32)
        self._classes, self._counts, self._used = np.zeros(0, np.int32), np.zeros(0), 0
        self._waiting: CooCounts | None = (
            None  # a batch's entries, which are usually just added to another tally
        )
        self._sizes = np.zeros(len(totals), np.int64), 0
        self.deriving = threading.RLock()  # keeps threads from each deriving the same scoring table

    @classmethod
    def of(
        cls, terms: Vocabulary | np.ndarray, groups: int, rows: np.ndarray, entries: CooCounts
    ) -> SparseCounts:
        tally = cls(terms, np.zeros((groups, len(rows))), rows)
        cells = (
            tally.groups[entries.terms] * np.int64(len(rows)) + entries.classes
            if groups > 1
            else entries.classes
        )
        tally.totals += np.bincount(cells, entries.counts, tally.totals.size).reshape(groups, len(rows))
        tally._waiting = entries
        return tally

    def __reduce__(self) -> tuple[Any, ...]:
        return SparseCounts.of, (self.terms, len(self.totals), self.rows, self.entries())

    @property
    def vocabulary(self) -> Vocabulary | None:
        return self.terms if isinstance(self.terms, Vocabulary) else None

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
        if terms is None and self._waiting is not None:
            return self._waiting
        self.arrange()
        runs = self._runs[: len(self.groups)] if terms is None else self._runs[terms]
        places = concat_ranges(runs[:, 0], runs[:, 1])
        numbers = np.repeat(np.arange(len(runs), dtype=np.int32), runs[:, 1])
        return CooCounts(numbers, self._classes[places], self._counts[places])

    def dense(self, terms: np.ndarray) -> np.ndarray:
        """The counts of some terms, as (terms, classes)."""
        counts, entries = np.zeros((len(terms), len(self.rows))), self.entries(terms)
        counts[entries.terms, entries.classes] = entries.counts
        return counts

    def term_totals(self) -> np.ndarray:
        entries = self.entries()
        return np.bincount(entries.terms, entries.counts, len(self.groups))

    def arrange(self) -> None:
        """Put waiting entries where a term's own can be found at once."""
        self._runs = grown(self._runs, len(self.groups))
        if (waiting := self._waiting) is not None:
            if np.all(waiting.terms[1:] >= waiting.terms[:-1]):
                lengths = np.bincount(waiting.terms, minlength=len(self._runs))
                self._runs[:, 0], self._runs[:, 1], self._runs[:, 2] = (
                    lengths_to_indptr(lengths)[:-1],
                    lengths,
                    lengths,
                )
                self._classes, self._counts = waiting.classes.copy(), waiting.counts.copy()
                self._used = len(self._counts)
            else:
                self._insert(*waiting)
            self._waiting = None

    def _insert(self, terms: np.ndarray, classes: np.ndarray, counts: np.ndarray) -> None:
        add = add_entries.for_workload(5 * len(terms))
        while len(terms):
            done, self._used = add(
                terms, classes, counts, self._runs, self._classes, self._counts, self._used
            )
            terms, classes, counts = terms[done:], classes[done:], counts[done:]
            room = self._used + len(terms) + (2 * len(self.rows) if len(terms) else 0)
            self._classes, self._counts = grown(self._classes, room), grown(self._counts, room)

    def place(self, positions: np.ndarray, classes: int) -> None:
        """Move class i to `positions[i]`, among more classes."""
        totals, rows = np.zeros((len(self.totals), classes)), np.zeros(classes)
        totals[:, positions], rows[positions] = self.totals, self.rows
        self.totals, self.rows, self._classes = totals, rows, positions[self._classes]
        if self._waiting is not None:
            self._waiting = self._waiting._replace(classes=positions[self._waiting.classes])

    def add(self, other: SparseCounts, positions: np.ndarray, sign: int = 1) -> None:
        """Add another tally, whose class i is this one's `positions[i]`."""
        terms, classes, counts = other.entries()
        self.arrange()
        if self.vocabulary and other.vocabulary:
            terms = self.vocabulary.find_all(other.vocabulary, grow=True)[terms]
            self.arrange()
        self._insert(terms, positions[classes], counts if sign > 0 else -counts)
        self.totals[:, positions] += sign * other.totals
        self.rows[positions] += sign * other.rows

    def without(self, other: SparseCounts, positions: np.ndarray, kept: np.ndarray) -> SparseCounts:
        """A new tally, less another's counts, with only the classes that `kept` marks."""
        rest = self.select(np.arange(len(self.groups)))
        rest.add(other, positions, -1)
        terms, classes, counts = rest.entries()
        # Weighted sums round differently in different orders.
        scale = grown(self.term_totals(), len(rest.groups))[terms]
        left = np.abs(counts) > np.minimum(1e-11 * scale, 0.5)
        if (
            (counts[left] < 0).any()
            or not kept[classes[left]].all()
            or (rest.rows < -1e-11 * self.rows).any()
        ):
            raise PusuError("The model has not learned all of these rows: a count would fall below zero.")
        renumbered = (np.cumsum(kept) - 1).astype(np.int32)
        entries = CooCounts(terms[left], renumbered[classes[left]], counts[left])
        rest = SparseCounts.of(rest.terms, len(self.totals), np.maximum(rest.rows[kept], 0), entries)
        return rest.select(np.flatnonzero(rest.term_totals())) if rest.vocabulary else rest

    def select(self, terms: np.ndarray) -> SparseCounts:
        """A new tally of only these terms, which are in rising order."""
        kept = self.terms.select(terms) if isinstance(self.terms, Vocabulary) else self.terms[terms]
        return SparseCounts.of(kept, len(self.totals), self.rows.copy(), self.entries(terms))
