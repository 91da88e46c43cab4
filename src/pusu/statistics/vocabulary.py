"""The exact text of every term, numbered in order of arrival."""

from bisect import bisect_left, bisect_right

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from pusu.kernels.lookup import fill_slots, find_spans
from pusu.runtime.arrays import grown, lengths_to_indptr, take_ranges
from pusu.runtime.strings import PADDING, Strings
lazy from pusu.runtime import arrow

_LEAST_BITS = 8  # of a hash table's index
_MOST_BISECTED = 10_000  # terms, before building the hash table would have been quicker
_LEAST_ROOM = 4000  # terms by which a vocabulary grows
_MOST_SORTED_IN_PYTHON = 20_000  # more are worth loading Arrow for
_SELECTED_AT_ONCE = 2**17  # bounds the index arrays


def spans_in(strings: Strings, groups: np.ndarray) -> np.ndarray:
    """Each string as a span: its start, its length and its group."""
    spans = np.empty((len(groups), 3), np.int32)
    spans[:, 0], spans[:, 1], spans[:, 2] = (
        strings.offsets[:-1],
        strings.offsets[1:] - strings.offsets[:-1],
        groups,
    )
    return spans


class Vocabulary:
    """A term is some bytes within a group: a column's value, or a span in one block of a text."""

    def __init__(
        self, strings: Strings | None = None, groups: np.ndarray | None = None, n_sorted: int = 0
    ) -> None:
        strings = strings or Strings.of([])
        self.text, self.offsets = strings.padded(), strings.offsets
        self.groups = np.zeros(0, np.int32) if groups is None else groups
        self.size = len(self.groups)
        self.n_sorted = n_sorted  # this many terms, from the first, are sorted
        self._table: tuple[np.ndarray, int] | None = None
        self._bisected = 0

    def __reduce__(self) -> tuple[type[Vocabulary], tuple[object, ...]]:
        return Vocabulary, (self.strings, self.groups[: self.size], self.n_sorted)

    @property
    def strings(self) -> Strings:
        return Strings(self.text[: self.offsets[self.size] + PADDING], self.offsets[: self.size + 1])

    def __getitem__(self, term: int) -> tuple[int, bytes]:
        return int(self.groups[term]), self.text[self.offsets[term] : self.offsets[term + 1]].tobytes()

    def spelling(self, term: int) -> str:
        return self[term][1].decode(errors="replace")

    def are_empty(self, terms: np.ndarray) -> np.ndarray:
        return self.offsets[terms + 1] == self.offsets[terms]

    def table(self, room: int = 0) -> tuple[np.ndarray, int]:
        """The hash table's slots, and the number of bits that index them."""
        if self._table is None or 2 * (self.size + room) > 1 << self._table[1]:
            bits = max(_LEAST_BITS, (2 * (self.size + room)).bit_length())
            self._table = None  # frees the old one first
            slots = np.zeros(2 << bits, np.int64)
            fill_slots.for_workload(8 * self.size)(
                self.text, self.offsets, self.groups[: self.size], slots, bits
            )
            self._table = slots, bits
            return slots, bits
        return self._table

    def find(self, data: np.ndarray, spans: np.ndarray, grow: bool) -> np.ndarray:
        """The number of the term in each span of a padded buffer. A new one is added, or else is -1."""
        if self._table is None and self.size - self.n_sorted < _MOST_BISECTED:
            # A few terms are found sooner by bisection than by building the table.
            self._bisected += len(spans)
            if self._bisected < min(self.n_sorted // 4, _MOST_BISECTED):
                return self._bisect(data, spans, grow)
        terms = np.empty(len(spans), np.int32)
        find, done, room = find_spans.for_workload(10 * len(spans)), 0, 0
        while True:
            table = self.table(room)
            arrays = (self.text, self.offsets, self.groups)
            count, self.size = find(data, spans[done:], *table, *arrays, self.size, grow, terms[done:])
            done += count
            if done == len(spans):
                return terms
            room = min(len(spans) - done, max(_LEAST_ROOM, 2 * self.size))
            self._make_room(room, int(spans[done : done + room, 1].sum()))

    def _bisect(self, data: np.ndarray, spans: np.ndarray, grow: bool) -> np.ndarray:
        known = {self[term]: term for term in range(self.n_sorted, self.size)}
        keys = [
            (group, data[start : start + length].tobytes()) for start, length, group in spans[:, :3].tolist()
        ]
        for key in dict.fromkeys(keys):
            if key in known:
                continue
            if (place := self._place(key)) < self.n_sorted and self[place] == key:
                known[key] = place
            elif grow:
                known[key] = self._append(*key)
        return np.array([known.get(key, -1) for key in keys], np.int32)

    def _append(self, group: int, spelt: bytes) -> int:
        term, start = self.size, int(self.offsets[self.size])
        self._make_room(1, len(spelt))
        self.text[start : start + len(spelt)] = np.frombuffer(spelt, np.uint8)
        self.offsets[term + 1], self.groups[term], self.size = start + len(spelt), group, term + 1
        return term

    def _make_room(self, terms: int, n_bytes: int) -> None:
        self.text = grown(self.text, self.offsets[self.size] + n_bytes + PADDING)
        self.groups = grown(self.groups, self.size + terms)
        self.offsets = grown(self.offsets, len(self.groups) + 1)

    def find_all(self, other: Vocabulary, grow: bool) -> np.ndarray:
        return self.find(other.text, spans_in(other.strings, other.groups[: other.size]), grow)

    def _place(self, key: tuple[int, bytes]) -> int:
        """Where it stands, or would, among the sorted terms. Views are quicker to index than arrays."""
        (group, spelt), text, offsets, groups = key, self.text.data, self.offsets.data, self.groups.data
        low, high = (
            bisect_left(groups, group, 0, self.n_sorted),
            bisect_right(groups, group, 0, self.n_sorted),
        )
        return bisect_left(
            range(high), spelt, low, key=lambda term: text[offsets[term] : offsets[term + 1]].tobytes()
        )

    def order(self) -> np.ndarray:
        """The terms by group, then by their bytes."""
        late = range(self.n_sorted, self.size)
        if len(late) < _MOST_SORTED_IN_PYTHON:
            ordered = sorted(late, key=self.__getitem__)
            return np.insert(np.arange(self.n_sorted), [self._place(self[term]) for term in ordered], ordered)
        keys = {"group": arrow.from_numpy(self.groups[: self.size]), "text": arrow.from_strings(self.strings)}
        order = pc.sort_indices(pa.RecordBatch.from_pydict(keys), [(name, "ascending") for name in keys])
        return arrow.buffer_of(order, np.int64)

    def select(self, terms: np.ndarray, n_sorted: int | None = None) -> Vocabulary:
        """Only these terms, numbered afresh. Without `n_sorted`, their numbers must be rising."""
        starts = self.offsets.take(terms)
        lengths = self.offsets[1:].take(terms) - starts
        step = _SELECTED_AT_ONCE
        parts = [
            take_ranges([self.text], starts[low : low + step], lengths[low : low + step])[0]
            for low in range(0, len(terms) + 1, step)
        ]
        sorted_terms = int(np.searchsorted(terms, self.n_sorted)) if n_sorted is None else n_sorted
        return Vocabulary(
            Strings(np.concatenate(parts), lengths_to_indptr(lengths)), self.groups[terms], sorted_terms
        )
