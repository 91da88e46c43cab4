"""A text's evidence with its group's counts left out. `evidence.ngrams` gives the formulas and the names."""

from typing import NamedTuple

import numpy as np

from pusu.runtime.jit import inlined, kernel, vectorised_kernel

MEASURES = 3
LOG_LIFT, SMOOTHED_RATIO, PURITY = range(MEASURES)
_PURITY_POLE = 1.3
_RATIO_PSEUDO_COUNT = 2.0
_LEAST_SHARE_LEFT = 1e-3  # of a class's text, once a row is taken out
_ROUNDING = 1e-9
_ROWS_PER_TILE = 32  # that stay in the cache while they are transposed

# One record for each term, so that a look-up touches one line of the cache.
TERM_SUMS = np.dtype(
    [("total", "f8"), ("squares", "f8"), ("first_entry", "i4"), ("end_entry", "i4"), ("block", "i8")]
)


class HeldOutRows(NamedTuple):
    indptr: np.ndarray  # row i has terms[indptr[i]:indptr[i + 1]], each once
    terms: np.ndarray
    labels: np.ndarray
    own_weights: np.ndarray  # what each row added to the count of each of its terms
    group_starts: np.ndarray  # group g is the rows from group_starts[g] up to group_starts[g + 1]
    slots: np.ndarray  # each row's place in the output, or -1 if it is only to be left out


class Corpus(NamedTuple):
    """The counts of all rows. An entry is a term's count in one class."""

    terms: np.ndarray  # of TERM_SUMS
    entry_classes: np.ndarray
    entry_measures: np.ndarray  # (entries, 2): x, and its log lift
    shares: np.ndarray  # (blocks, classes): each class's share of a block's counts
    block_totals: np.ndarray  # (blocks, classes)


@inlined
def weight_index(
    block: np.ndarray,
    total: np.ndarray,
    squares: np.ndarray,
    frequency_edges: np.ndarray,
    concentration_edges: np.ndarray,
) -> np.ndarray:
    """Where a term's weights start in the flat vector. It takes one term, or arrays of them."""
    frequency = np.searchsorted(frequency_edges, total - _ROUNDING)  # weighted sums may land on an edge
    concentration = np.searchsorted(concentration_edges, squares / (total * total))
    bucket = (block * (len(frequency_edges) + 1) + frequency) * (len(concentration_edges) + 1) + concentration
    return bucket * MEASURES


@inlined
def smoothed_ratio(scaled: np.ndarray, total: np.ndarray) -> np.ndarray:
    return scaled / (total + _RATIO_PSEUDO_COUNT)


@inlined
def purity(count: np.ndarray, total: np.ndarray) -> np.ndarray:
    return count / (_PURITY_POLE * (total + 1) - count)


@kernel
def leave_one_out(
    rows: HeldOutRows,
    corpus: Corpus,
    edges: tuple[np.ndarray, np.ndarray],
    smoothing: float,
    least_total: float,
    out: np.ndarray,
    known: np.ndarray,
) -> None:
    """Add each term's measures to `out` (rows, weights, classes), and count it in `known` (rows, blocks).

    A term that only the row's group has is unknown, and so is one that is left with under `least_total`.
    """
    indptr, all_terms, labels, own_weights, group_starts, slots = rows
    sums, entry_classes, entry_measures, shares, block_totals = corpus
    frequency_edges, concentration_edges = edges
    group_counts = np.zeros(len(entry_classes))  # of each entry; filled only for a group of several rows
    group_totals = np.zeros(shares.shape)  # of each block and class
    shares_left = np.zeros(shares.shape)  # wherever the group has a total
    for group in range(len(group_starts) - 1):
        low, high = group_starts[group], group_starts[group + 1]
        alone = high - low == 1
        for row in range(low, high):
            for term in all_terms[indptr[row] : indptr[row + 1]]:
                group_totals[sums[term]["block"], labels[row]] += own_weights[row]
                if not alone:
                    for entry in range(sums[term]["first_entry"], sums[term]["end_entry"]):
                        group_counts[entry] += own_weights[row] * (entry_classes[entry] == labels[row])
        for label in labels[low:high]:
            for block in range(len(shares)):
                left = 1 - group_totals[block, label] / block_totals[block, label]
                shares_left[block, label] = shares[block, label] * max(_LEAST_SHARE_LEFT, left)

        for row in range(low, high):
            slot, own = slots[row], own_weights[row]
            if slot < 0:
                continue
            for term in all_terms[indptr[row] : indptr[row + 1]]:
                first, end, block = sums[term]["first_entry"], sums[term]["end_entry"], sums[term]["block"]
                total, squares = sums[term]["total"], sums[term]["squares"]
                for entry in range(first, end):
                    label, scaled = entry_classes[entry], entry_measures[entry, 0]
                    if group_totals[block, label]:
                        before, taken = scaled * shares[block, label], own if alone else group_counts[entry]
                        total -= taken
                        squares += max(0.0, before - taken) ** 2 / shares_left[block, label] - before * scaled
                if total <= _ROUNDING * sums[term]["total"] or total < least_total:
                    continue
                known[slot, block] += 1
                index = weight_index(block, total, squares, frequency_edges, concentration_edges)
                for entry in range(first, end):
                    label, scaled, log_lift = (
                        entry_classes[entry],
                        entry_measures[entry, 0],
                        entry_measures[entry, 1],
                    )
                    count = scaled * shares[block, label]
                    if group_totals[block, label]:
                        count = max(0.0, count - (own if alone else group_counts[entry]))
                        scaled = count / shares_left[block, label]
                        log_lift = np.log1p(scaled / smoothing)
                    out[slot, index + LOG_LIFT, label] += log_lift
                    out[slot, index + SMOOTHED_RATIO, label] += smoothed_ratio(scaled, total)
                    out[slot, index + PURITY, label] += purity(count, total)

        for label in labels[low:high]:
            group_totals[:, label] = 0
        if not alone:
            for term in all_terms[indptr[low] : indptr[high]]:
                group_counts[sums[term]["first_entry"] : sums[term]["end_entry"]] = 0


@vectorised_kernel
def lay_out(by_row: np.ndarray, scales: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    """Centre and scale (rows, weights, classes), into those `places` of `out` (weights, rows, classes)."""
    n_classes = by_row.shape[2]
    for low in range(0, len(by_row), _ROWS_PER_TILE):
        for weight in range(by_row.shape[1]):
            for row in range(low, min(low + _ROWS_PER_TILE, len(by_row))):
                mean, place = np.float32(0), np.uint64(places[row])
                for label in range(n_classes):
                    mean += by_row[row, weight, label]
                mean /= np.float32(n_classes)
                for label in range(n_classes):
                    out[weight, place, label] = (by_row[row, weight, label] - mean) * scales[row]
