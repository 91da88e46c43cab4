"""The loops of the stacking regression (`tuning.newton`), and of its counts (`tuning.candidates`)."""

import math

import numpy as np

from pusu.runtime.jit import kernel


@kernel
def count_cells(cells: np.ndarray, places: np.ndarray, weights: np.ndarray, counts: np.ndarray) -> None:
    """Add each row's weight to `counts` (cells, places), for each of its `cells` (tables, rows)."""
    for table in range(len(cells)):
        for row in range(len(weights)):
            counts[np.uint32(cells[table, row]), np.uint32(places[row])] += weights[row]


@kernel
def draw_contests(predicted: np.ndarray, weights: np.ndarray, draws: int) -> tuple[np.ndarray, np.ndarray]:
    """A systematic sample of the contests between each row's likeliest class and a rival.

    predicted: (rows, classes) probabilities. A contest's coefficient is its row's weight × p (1 - p), for the
    rival's p. Their sum is cut into `draws` equal slices, and the middle of each picks a contest.

    Returns the (contests, 2) places of the rival and the leader in `predicted.flat`, and the square root of
    the coefficient that each contest now stands for.
    """
    rows, classes = predicted.shape
    leaders, total = np.empty(rows, np.int64), 0.0
    for row in range(rows):
        leader = 0
        for label in range(classes):
            leader = label if predicted[row, label] > predicted[row, leader] else leader
        for label in range(classes):
            total += (label != leader) * weights[row] * predicted[row, label] * (1 - predicted[row, label])
        leaders[row] = leader
    contests, scales = np.empty((draws + 1, 2), np.uint32), np.empty(draws + 1, np.float32)
    n_contests, drawn, slices, per_slice = 0, 0, 0.5, max(total, 1e-300) / draws
    for row in range(rows):
        for label in range(classes):
            share = predicted[row, label]
            slices += (label != leaders[row]) * weights[row] * share * (1 - share) / per_slice
            # It is written either way, and kept if it was drawn: a branch here could not be predicted.
            repeats = min(int(slices), draws) - drawn
            contests[n_contests, 0] = row * classes + label
            contests[n_contests, 1] = row * classes + leaders[row]
            scales[n_contests] = math.sqrt(repeats * per_slice)
            n_contests, drawn = n_contests + (repeats > 0), drawn + repeats
    return contests[:n_contests], scales[:n_contests]


@kernel
def contest_differences(
    evidence: np.ndarray, sources: np.ndarray, contests: np.ndarray, scales: np.ndarray, out: np.ndarray
) -> None:
    """Write to `out` (sources, contests) each rival's evidence less its leader's, times the scale.

    evidence: (all sources, rows × classes).
    """
    for place in range(len(sources)):
        source = np.uint32(sources[place])
        for at in range(len(scales)):
            out[place, at] = scales[at] * (
                evidence[source, contests[at, 0]] - evidence[source, contests[at, 1]]
            )
