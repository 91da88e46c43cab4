"""A text's evidence with its own counts left out. `evidence.ngrams` gives the formulas and the names."""

from typing import NamedTuple

import numpy as np

from pusu.runtime.jit import inlined, kernel

MEASURES = 2
LOG_LIFT, SMOOTHED_RATIO = range(MEASURES)
_RATIO_PSEUDO_COUNT = 2.0
_LEAST_SHARE_LEFT = 1e-3  # of a class's text, once a row is taken out
_ROUNDING = 1e-9

# One record for each term, so that a look-up touches one line of the cache.
TERM_SUMS = np.dtype(
    [("total", "f8"), ("squares", "f8"), ("first_entry", "i4"), ("end_entry", "i4"), ("block", "i8")]
)


class HeldOutRows(NamedTuple):
    indptr: np.ndarray  # row i has terms[indptr[i]:indptr[i + 1]], each once
    terms: np.ndarray
    labels: np.ndarray
    own_weights: np.ndarray  # what each row added to the count of each of its terms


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
    frequency = np.searchsorted(frequency_edges, total)
    concentration = np.searchsorted(concentration_edges, squares / (total * total))
    bucket = (block * (len(frequency_edges) + 1) + frequency) * (len(concentration_edges) + 1) + concentration
    return bucket * MEASURES


@inlined
def smoothed_ratio(scaled: np.ndarray, total: np.ndarray) -> np.ndarray:
    return scaled / (total + _RATIO_PSEUDO_COUNT)


@kernel
def leave_one_out(
    rows: HeldOutRows,
    corpus: Corpus,
    edges: tuple[np.ndarray, np.ndarray],
    smoothing: float,
    out: np.ndarray,
    known: np.ndarray,
) -> None:
    """Add each term's measures to `out` (rows, weights, classes), and count it in `known` (rows, blocks).

    A term that only the row itself has is unknown.
    """
    indptr, all_terms, labels, own_weights = rows
    sums, entry_classes, entry_measures, shares, block_totals = corpus
    frequency_edges, concentration_edges = edges
    share_left = np.zeros(len(shares))  # of the row's own class, in each block
    for row in range(len(labels)):
        label, own, terms = labels[row], own_weights[row], all_terms[indptr[row] : indptr[row + 1]]
        share_left[:] = 0
        for term in terms:
            share_left[sums[term]["block"]] += own
        for block in range(len(shares)):
            left = 1 - share_left[block] / block_totals[block, label]
            share_left[block] = shares[block, label] * max(_LEAST_SHARE_LEFT, left)
        for term in terms:
            first, end, block = sums[term]["first_entry"], sums[term]["end_entry"], sums[term]["block"]
            total = sums[term]["total"] - own
            if total <= _ROUNDING * own:
                continue
            known[row, block] += 1
            scaled_before = 0.0
            for entry in range(first, end):
                scaled_before += entry_measures[entry, 0] * (entry_classes[entry] == label)
            count_before = scaled_before * shares[block, label]
            count = max(0.0, count_before - own)
            squares = sums[term]["squares"] - count_before * scaled_before + count * count / share_left[block]
            index = weight_index(block, total, squares, frequency_edges, concentration_edges)
            for entry in range(first, end):
                scaled, log_lift = entry_measures[entry, 0], entry_measures[entry, 1]
                if entry_classes[entry] == label:
                    scaled = count / share_left[block]
                    log_lift = np.log1p(scaled / smoothing)
                out[row, index + LOG_LIFT, entry_classes[entry]] += log_lift
                out[row, index + SMOOTHED_RATIO, entry_classes[entry]] += smoothed_ratio(scaled, total)
