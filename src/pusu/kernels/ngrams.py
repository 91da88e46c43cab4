"""A text's evidence with its group's counts left out. `evidence.ngrams` gives the formulas and the names."""

from typing import NamedTuple

import numpy as np

from pusu.runtime.jit import inlined, kernel, prefetch

MEASURES = 3
LOG_LIFT, SMOOTHED_RATIO, PURITY = range(MEASURES)
_PURITY_POLE = 1.3
_RATIO_PSEUDO_COUNT = 2.0
_LEAST_SHARE_LEFT = 1e-3  # of a class's text, once a row is taken out
_ROUNDING = 1e-9
_AHEAD = 24  # terms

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
    offsets: np.ndarray  # (blocks, classes): of each known term


@inlined
def _edges_below(edges: np.ndarray, value: np.ndarray) -> np.ndarray:
    """`np.searchsorted`, for a few edges, with no branch to guess."""
    below = 0 * (value > 0)
    for edge in edges:
        below += edge < value
    return below


@inlined
def weight_index(
    block: np.ndarray,
    total: np.ndarray,
    squares: np.ndarray,
    frequency_edges: np.ndarray,
    concentration_edges: np.ndarray,
) -> np.ndarray:
    """Where a term's weights start in the flat vector. It takes one term, or arrays of them."""
    frequency = _edges_below(frequency_edges, total - _ROUNDING)  # weighted sums may land on an edge
    concentration = _edges_below(concentration_edges, squares / (total * total))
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
    length_norm_power: float,
    out: np.ndarray,
) -> None:
    """Write to `out` (weights, rows, classes) the sums of each row's measures, and then of its offsets.

    A term that only the row's group has is unknown, and so is one that is left with under `least_total`.
    """
    indptr, all_terms, labels, own_weights, group_starts, slots = rows
    sums, entry_classes, entry_measures, shares, block_totals, offsets = corpus
    frequency_edges, concentration_edges = edges
    group_counts = np.zeros(len(entry_classes))  # of each entry; filled only for a group of several rows
    group_totals = np.zeros(shares.shape)  # of each block and class
    shares_left = np.zeros(shares.shape)  # wherever the group has a total
    measures, known = np.zeros((len(out), out.shape[2]), np.float32), np.zeros(len(shares))  # of one row
    for group in range(len(group_starts) - 1):
        low, high = group_starts[group], group_starts[group + 1]
        alone = high - low == 1
        for row in range(low, high):
            for at in range(indptr[row], indptr[row + 1]):
                term = all_terms[at]
                prefetch(sums, all_terms[min(at + _AHEAD, len(all_terms) - 1)])
                prefetch(entry_classes, sums[term]["first_entry"])
                prefetch(entry_measures, sums[term]["first_entry"])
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
                known[block] += 1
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
                        log_lift = np.log(1 + scaled / smoothing)  # several times as quick as log1p
                    measures[index + LOG_LIFT, label] += log_lift
                    measures[index + SMOOTHED_RATIO, label] += smoothed_ratio(scaled, total)
                    measures[index + PURITY, label] += purity(count, total)
            n_known = 0.0
            for block in range(len(known)):
                for label in range(out.shape[2]):
                    measures[len(out) - len(known) + block, label] = known[block] * offsets[block, label]
                n_known, known[block] = n_known + known[block], 0
            _lay_out(measures, max(n_known, 1.0) ** -length_norm_power, slot, out)

        for label in labels[low:high]:
            for block in range(len(shares)):
                group_totals[block, label] = 0
        if not alone:
            for term in all_terms[indptr[low] : indptr[high]]:
                for entry in range(sums[term]["first_entry"], sums[term]["end_entry"]):
                    group_counts[entry] = 0


@inlined
def _lay_out(own: np.ndarray, scale: float, place: int, out: np.ndarray) -> None:
    """Move one row's (weights, classes), centred and scaled, into `out` (weights, rows, classes)."""
    n_classes, factor = own.shape[1], np.float32(scale)
    for weight in range(len(own)):
        mean = np.float32(0)
        for label in range(n_classes):
            mean += own[weight, label]
        mean /= np.float32(n_classes)
        for label in range(n_classes):
            out[weight, np.uint64(place), label] = (own[weight, label] - mean) * factor
            own[weight, label] = 0
