"""Counting terms by class. Row i of a batch has `terms[indptr[i]:indptr[i + 1]]`; -1 is no term."""

import numpy as np

from pusu.runtime.jit import kernel

_SLOTS_PER_TERM = 4


@kernel
def drop_repeats(indptr: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Keep each row's first use of each term, in place. Returns the new indptr."""
    longest = 0
    for row in range(len(indptr) - 1):
        longest = max(longest, int(indptr[row + 1] - indptr[row]))
    mask = 63
    while mask < _SLOTS_PER_TERM * longest:
        mask = 2 * mask + 1
    slots = np.zeros(mask + 1, np.int64)  # each is a row's stamp and a term; one of an earlier row is free
    kept = np.zeros(len(indptr), np.int64)
    count = 0
    for row in range(len(indptr) - 1):
        stamp = (row + 1) << 32
        for at in range(indptr[row], indptr[row + 1]):
            term = int(terms[np.uint64(at)])
            key, slot = stamp + term + 1, term * 0x9E3779B1 >> 15 & mask
            # Only a collision branches. A repeat is too common to be predicted.
            while (slots[np.uint64(slot)] >= stamp) & (slots[np.uint64(slot)] != key):
                slot = (slot + 1) & mask
            terms[np.uint64(count)] = term
            count += int((term >= 0) & (slots[np.uint64(slot)] != key))
            slots[np.uint64(slot)] = key
        kept[row + 1] = count
    return kept


@kernel
def count_terms(
    indptr: np.ndarray,
    terms: np.ndarray,
    values: np.ndarray | None,
    order: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    size: int,
    most: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One entry (term, class, count) for each pair that occurs. `order` lists the rows class by class."""
    entry_of = np.full(size, -1, np.int32)
    found, classes, counts = np.empty(most, np.int32), np.empty(most, np.int32), np.empty(most, np.float64)
    used = first = 0
    label = -1
    for row in order:
        if labels[row] != label:
            label, first = int(labels[row]), used
        weight, low = weights[row], indptr[row]
        own = terms[low : indptr[row + 1]]
        for at in range(len(own)):
            term = own[at]
            amount = weight if values is None else weight * values[low + at]
            if term < 0 or amount == 0:
                continue
            entry = entry_of[term]
            if entry < first:
                entry_of[term], found[used], classes[used], counts[used] = used, term, label, amount
                used += 1
            else:
                counts[np.uint64(entry)] += amount
    return found[:used], classes[:used], counts[:used]


@kernel
def add_entries(
    terms: np.ndarray,
    labels: np.ndarray,
    amounts: np.ndarray,
    runs: np.ndarray,
    classes: np.ndarray,
    counts: np.ndarray,
    used: int,
) -> tuple[int, int]:
    """Add entries to `SparseCounts`. Returns the entries done and the places now used; it stops when full.

    `runs[term]` is the start, length and room of the term's stretch of `classes` and `counts`.
    """
    for index in range(len(terms)):
        term, label = terms[index], labels[index]
        start, length = int(runs[term, 0]), int(runs[term, 1])
        at = start
        while at < start + length and classes[at] != label:
            at += 1
        if at == start + length:
            if length == runs[term, 2]:
                room = max(1, 2 * length)
                if used + room > len(counts):
                    return index, used
                for moved in range(length):
                    classes[used + moved], counts[used + moved] = (
                        classes[start + moved],
                        counts[start + moved],
                    )
                runs[term, 0], runs[term, 2] = used, room
                at = used + length
                used += room
            runs[term, 1] = length + 1
            classes[at], counts[at] = label, 0.0
        counts[at] += amounts[index]
    return len(terms), used
