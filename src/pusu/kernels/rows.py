"""One table row's evidence in a single call for each feature, since calling costs more than the work.

A row is `numbers` (columns,) and `codes` (columns, coders), which `schema.row` fills. `slots` (cells, 2) says
where a feature's cells are: a place in `codes`, or a place in `numbers` and then `NUMBER`. The other
arguments are those of the kernels that these call, and `scores` is (1, classes).
"""

import math

import numpy as np

from pusu.kernels.bins import bin_numbers, cell_terms
from pusu.kernels.ellipsoids import fall, place_numbers
from pusu.kernels.scores import add_term_scores
from pusu.kernels.trees import add_cell_scores, find_row_cells
from pusu.runtime.jit import kernel, step, vectorised_kernel

NUMBER = -1


@kernel
def start_row(largest: float, log_prior: np.ndarray, numbers: np.ndarray, scores: np.ndarray) -> bool:
    """Set the scores to the prior. Returns False if a number is too large to score."""
    for label in range(len(log_prior)):
        scores[0, label] = log_prior[label]
    too_large = False
    for number in numbers:
        too_large |= abs(number) > largest
    return not too_large


@step
def _levels(
    slots: np.ndarray, edges: np.ndarray, edge_starts: np.ndarray, numbers: np.ndarray, codes: np.ndarray
) -> np.ndarray:
    """Each cell's code, or its number's bin among its own run of `edges`."""
    levels = np.empty(len(slots), np.int32)
    for at in range(len(slots)):
        place, coder = slots[at, 0], slots[at, 1]
        if coder == NUMBER:
            own = edges[edge_starts[at] : edge_starts[at + 1]]
            bin_numbers(numbers[place : place + 1], own, levels[at : at + 1])
        else:
            levels[at] = codes[place, coder]
    return levels


@step
def _add_terms(
    terms: np.ndarray,
    runs: np.ndarray,
    classes: np.ndarray,
    evidence: np.ndarray,
    defaults: np.ndarray,
    scores: np.ndarray,
) -> None:
    indptr, known = np.array([0, len(terms)]), np.zeros(1, np.int64)
    add_term_scores(indptr, terms, None, runs, classes, evidence, defaults, 0.0, scores, known)


@kernel
def add_categories(
    slots: np.ndarray,
    runs: np.ndarray,
    classes: np.ndarray,
    evidence: np.ndarray,
    defaults: np.ndarray,
    numbers: np.ndarray,
    codes: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Each cell's code is its term."""
    terms = np.empty(len(slots), np.int32)
    for at in range(len(slots)):
        terms[at] = codes[slots[at, 0], slots[at, 1]]
    _add_terms(terms, runs, classes, evidence, defaults, scores)


@kernel
def add_tables(
    slots: np.ndarray,
    edges: np.ndarray,
    edge_starts: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    addends: np.ndarray,
    runs: np.ndarray,
    classes: np.ndarray,
    evidence: np.ndarray,
    defaults: np.ndarray,
    numbers: np.ndarray,
    codes: np.ndarray,
    scores: np.ndarray,
) -> None:
    levels = _levels(slots, edges, edge_starts, numbers, codes)
    terms = cell_terms(levels.reshape(-1, 1), columns, starts, addends)
    _add_terms(terms[0], runs, classes, evidence, defaults, scores)


@kernel
def add_trees(
    slots: np.ndarray,
    edges: np.ndarray,
    edge_starts: np.ndarray,
    tree_levels: np.ndarray,
    tests: np.ndarray,
    roots: np.ndarray,
    evidence: np.ndarray,
    numbers: np.ndarray,
    codes: np.ndarray,
    scores: np.ndarray,
) -> None:
    """`tree_levels` (columns, levels) has what the trees take each level of a binning for."""
    levels, row = _levels(slots, edges, edge_starts, numbers, codes), np.empty(len(slots), np.uint8)
    for column in range(len(slots)):
        row[column] = tree_levels[column, levels[column]]
    add_cell_scores(find_row_cells(row, tests, roots), evidence, scores)


@vectorised_kernel
def add_ellipsoids(
    slots: np.ndarray,
    ranges: np.ndarray,
    weights: np.ndarray,
    centres: np.ndarray,
    whitening: np.ndarray,
    peaks: np.ndarray,
    freedoms: np.ndarray,
    numbers: np.ndarray,
    codes: np.ndarray,
    scores: np.ndarray,
) -> None:
    """From `weights` to `freedoms` are the fields of some `Ellipsoids`, stacked."""
    width, present = len(slots), 0
    given, offsets = np.empty((1, width)), np.empty(width)
    for column in range(width):
        given[0, column] = numbers[slots[column, 0]]
        present += not math.isnan(given[0, column])
    places = place_numbers(given, ranges)[0]
    for density in range(len(weights)):
        for label in range(scores.shape[1]):
            for column in range(width):
                offsets[column] = places[column] - centres[density, label, column]
            distance = 0.0
            for axis in range(width):
                whitened = 0.0
                for column in range(width):
                    whitened += whitening[density, label, axis, column] * offsets[column]
                distance += whitened * whitened
            log_density = peaks[density, label] - fall(distance, freedoms[density], width)
            scores[0, label] += weights[density] * log_density * present / width
