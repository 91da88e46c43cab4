"""Growing trees, and walking rows down them. `features.forest` gives the method and the names.

A row is one level for each column, as uint8. A test sends the levels from `low` to `high` to a node's first
child and the rest to its second. A row whose level is `STOP` stays at the node.
"""

import heapq
from collections.abc import Callable

import numpy as np

from pusu.runtime.jit import inlined, kernel

STOP = 255
MOST_DEPTH = 32
ROWS_WALKING = 4  # at once
# The columns of a tree's splits. Split s makes the nodes 2s + 1 and 2s + 2.
NODE, COLUMN, LOW, HIGH = range(4)
LANES = 32  # the tests that a node tries, side by side in vector registers
# A larger node's tests are judged on this many of its rows, so that counts fit uint8 and sums int16.
_JUDGING_ROWS = 200
RESIDUAL_STEPS = 64  # to 1
_PROBABILITY_FLOOR = 0.003  # as a share of the prior, so that no one tree can rule a class out
_STATE_BITS = 31
_NEGLIGIBLE = 1e-6


# In Numba, `int` leaves an unsigned number unsigned.
_wide: Callable[[object], int] = np.int64  # type: ignore[assignment]
# Numba checks a signed index for being negative, which stops a loop from being vectorised.
_at: Callable[[object], int] = np.uint64  # type: ignore[assignment]


@inlined
def _advanced(state: int) -> int:
    """A linear congruential generator, which is the same compiled and interpreted."""
    return (state * 1103515245 + 12345) & (2**_STATE_BITS - 1)


@inlined
def _drawn(state: int, lowest_bit: int, bits: int, below: int) -> int:
    """A whole number under `below`, from some bits of the state."""
    return (state >> lowest_bit & (1 << bits) - 1) * below >> bits


@inlined
def _draw_tests(
    levels: np.ndarray,
    unordered: np.ndarray,
    rows: np.ndarray,
    first: int,
    state: int,
    lows: np.ndarray,
    spans: np.ndarray,
) -> int:
    """A test of each column from `first` on, which cuts between two random rows. Returns the new state."""
    for lane in range(LANES):
        state, column = _advanced(state), _at(first + lane)
        one = _wide(levels[_at(rows[_at(_drawn(state, 21, 10, len(rows)))]), column])
        other = _wide(levels[_at(rows[_at(_drawn(state, 11, 10, len(rows)))]), column])
        one = one if one != STOP else 0
        other = other if other != STOP else one
        one_value = unordered[column] & ((one == other) | (_drawn(state, 10, 1, 2) == 1))
        lows[lane] = one if one_value else 0
        spans[lane] = 0 if one_value else min(one, other) + _drawn(state, 2, 8, abs(one - other))
    return state


@inlined
def _judge_tests(
    levels: np.ndarray,
    residuals: np.ndarray,
    rows: np.ndarray,
    first: int,
    lows: np.ndarray,
    spans: np.ndarray,
    passes: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Write to `gains` how far each test reduces the residuals' squared error.

    `passes` (rows, lanes), `counts` and `sums` (lanes,) are room to work in. The residuals are whole numbers,
    so that no rounding can decide between two tests.
    """
    n_rows, n_lanes = len(rows), len(gains)  # the compiler would unroll a constant, and not vectorise it
    for lane in range(n_lanes):
        counts[lane] = gains[lane] = 0
    for at in range(n_rows):
        row = _at(rows[at])
        for lane in range(n_lanes):
            above_low = _wide(levels[row, _at(first) + _at(lane)]) - _wide(lows[lane]) & 255
            passes[at, lane] = passed = np.uint8(above_low) <= spans[lane]
            counts[lane] += passed
    for place in range(residuals.shape[1]):
        total = 0
        for lane in range(n_lanes):
            sums[lane] = 0
        for at in range(n_rows):
            residual = residuals[_at(rows[at]), place]
            total += _wide(residual)
            for lane in range(n_lanes):
                sums[lane] += passes[at, lane] * residual
        for lane in range(n_lanes):
            excess = float(np.int32(_wide(sums[lane]) * n_rows - total * _wide(counts[lane])))
            gains[lane] += excess * excess
    for lane in range(n_lanes):
        gains[lane] /= max(1, int(np.int32(_wide(counts[lane]) * (n_rows - _wide(counts[lane])))))


@inlined
def _mixed(labels: np.ndarray, rows: np.ndarray, tally: np.ndarray) -> int:
    """How many of the rows are not of their commonest class. `tally` (classes,) is zero, and is left so."""
    for row in rows:
        tally[_at(labels[_at(row)])] += 1
    most = 0
    for label in range(len(tally)):
        most, tally[label] = max(most, tally[label]), 0
    return len(rows) - most


@kernel
def grow_tree(
    levels: np.ndarray,
    unordered: np.ndarray,
    residuals: np.ndarray,
    labels: np.ndarray,
    n_classes: int,
    rows: np.ndarray,
    most_splits: int,
    seed: int,
) -> np.ndarray:
    """The splits, as (splits, 4). The node with the most mixed labels is split first.

    levels: (all rows, columns + LANES), the columns in a ring, so that a node may try any run of them.
    unordered: (columns + LANES,), true for categories.
    residuals: (all rows, width), int16, between -2 and 2 in `RESIDUAL_STEPS`.
    rows: those to grow on, in a random order.
    """
    state, splits, n_splits = seed, np.empty((most_splits, 4), np.int32), 0
    n_columns, tally = levels.shape[1] - LANES, np.zeros(n_classes, np.int64)
    lows, spans, counts = np.empty(LANES, np.uint8), np.empty(LANES, np.uint8), np.empty(LANES, np.uint8)
    passes = np.empty((_JUDGING_ROWS, LANES), np.uint8)
    sums, gains = np.empty(LANES, np.int16), np.empty(LANES)
    rows, others = rows.copy(), np.empty_like(rows)
    waiting = [(-len(rows), 0, 0, len(rows), 0)]  # less its mixed rows; the node; its run of rows; its depth
    while waiting and n_splits < most_splits:
        _, node, start, end, depth = heapq.heappop(waiting)
        judged, state = rows[start : min(end, start + _JUDGING_ROWS)], _advanced(state)
        first = _drawn(state, 0, _STATE_BITS, n_columns)
        state = _draw_tests(levels, unordered, judged, first, state, lows, spans)
        _judge_tests(levels, residuals, judged, first, lows, spans, passes, counts, sums, gains)
        best, best_gain = 0, 0.0
        for lane in range(LANES):
            best, best_gain = (lane, gains[lane]) if gains[lane] > best_gain else (best, best_gain)
        if not best_gain:
            continue
        column, low, high = (first + best) % n_columns, _wide(lows[best]), _wide(lows[best] + spans[best])
        # The partition is stable, so that a node's first rows stay a random sample of it.
        middle, n_others = start, 0
        for at in range(start, end):
            row = rows[_at(at)]
            level = levels[_at(row), _at(column)]
            passed = int((low <= level) & (level <= high))
            rows[_at(middle)] = others[_at(n_others)] = row
            middle, n_others = middle + passed, n_others + int(level != STOP) - passed
        for at in range(n_others):
            rows[_at(middle + at)] = others[at]
        splits[n_splits, NODE], splits[n_splits, COLUMN] = node, column
        splits[n_splits, LOW], splits[n_splits, HIGH] = low, high
        for side, (begin, stop) in enumerate(((start, middle), (middle, middle + n_others))):
            mixed = _mixed(labels, rows[begin:stop], tally)
            if mixed and depth + 1 < MOST_DEPTH:
                heapq.heappush(waiting, (-mixed, 2 * n_splits + 1 + side, begin, stop, depth + 1))
        n_splits += 1
    return splits[:n_splits]


def pack_tests[Packed: (int, np.ndarray)](
    children: np.ndarray, column: Packed, low: Packed, high: Packed
) -> np.ndarray:
    """One int64 for each node, so that a step down a tree is one read. `children` are the first ones."""
    return children << 24 | column << 16 | low << 8 | high


@inlined
def unpack_tests[Packed: (int, np.ndarray)](tests: Packed) -> tuple[Packed, Packed, Packed, Packed]:
    return tests >> 24, tests >> 16 & 255, tests >> 8 & 255, tests & 255


@inlined
def _step(tests: np.ndarray, node: int, row: np.ndarray) -> int:
    """The next node, or at the end the same."""
    first_child, column, low, high = unpack_tests(int(tests[np.uint32(node)]))
    level = _wide(row[column])
    child = first_child + int(level < low) + int(level > high)
    return node if level == STOP else child


@kernel
def find_cells(levels: np.ndarray, tests: np.ndarray, roots: np.ndarray, cells: np.ndarray) -> None:
    """Write the node where each row (rows, columns) ends in each tree to `cells` (trees, rows).

    A leaf's test leads to itself. Four rows walk at once, since each step waits for the one before.
    """
    last = len(levels) - 1
    for tree in range(len(roots)):
        for row in range(0, len(levels), 4):
            second, third, fourth = min(row + 1, last), min(row + 2, last), min(row + 3, last)
            a = b = c = d = _wide(roots[tree])
            before = -1
            while before != a + b + c + d:  # children come after their parents
                before = a + b + c + d
                a, b = _step(tests, a, levels[row]), _step(tests, b, levels[second])
                c, d = _step(tests, c, levels[third]), _step(tests, d, levels[fourth])
            cells[tree, row], cells[tree, second], cells[tree, third], cells[tree, fourth] = a, b, c, d


@kernel
def find_row_cells(row: np.ndarray, tests: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """`find_cells` for one row (columns,). Here it is the trees that walk at once."""
    cells, moved = roots.astype(np.int32), True
    while moved:
        moved = False
        for tree in range(len(cells)):
            node = _step(tests, _wide(cells[tree]), row)
            moved |= node != cells[tree]
            cells[tree] = node
    return cells.reshape(-1, 1)


@kernel
def add_cell_scores(cells: np.ndarray, evidence: np.ndarray, scores: np.ndarray) -> None:
    """Add the `evidence` (nodes, classes) of the `cells` (trees, rows) to `scores` (rows, classes)."""
    for tree in range(len(cells)):
        if scores.shape[1] == 2:  # unrolled
            for row in range(len(scores)):
                node = np.uint32(cells[tree, row])
                scores[row, 0] += evidence[node, 0]
                scores[row, 1] += evidence[node, 1]
            continue
        for row in range(len(scores)):
            node = np.uint32(cells[tree, row])
            for label in range(scores.shape[1]):
                scores[row, label] += evidence[node, label]


@kernel
def credit_columns(
    cells: np.ndarray, parents: np.ndarray, tests: np.ndarray, evidence: np.ndarray, credits: np.ndarray
) -> None:
    """Add what each step of a row's paths changes to its column, in `credits` (rows, columns, classes)."""
    for tree in range(len(cells)):
        for row in range(len(credits)):
            node = cells[tree, row]
            while parents[node] >= 0:
                parent = parents[node]
                column = unpack_tests(tests[parent])[1]
                for label in range(credits.shape[2]):
                    credits[row, column, label] += evidence[node, label] - evidence[parent, label]
                node = parent


@inlined
def _credited_step(
    tests: np.ndarray,
    evidence: np.ndarray,
    levels: np.ndarray,
    classes: np.ndarray,
    credits: np.ndarray,
    row: int,
    node: int,
) -> int:
    at = np.uint32(row)
    child = _step(tests, node, levels[at])
    old, new, ours, theirs = np.uint32(node), np.uint32(child), classes[at, 0], classes[at, 1]
    change = evidence[new, ours] - evidence[new, theirs] - (evidence[old, ours] - evidence[old, theirs])
    credits[at, unpack_tests(tests[old])[1]] += change
    return child


@kernel
def credit_margins(
    levels: np.ndarray,
    tests: np.ndarray,
    roots: np.ndarray,
    evidence: np.ndarray,
    classes: np.ndarray,
    credits: np.ndarray,
) -> None:
    """`credit_columns` on the way down, in `credits` (rows, columns), for one class less another.

    `classes` (rows, 2) are unsigned. The rows walk as in `find_cells`, and are a multiple of `ROWS_WALKING`.
    """
    for root in roots:
        for row in range(0, len(levels), ROWS_WALKING):
            a = b = c = d = _wide(root)
            before = -1
            while before != a + b + c + d:
                before = a + b + c + d
                a = _credited_step(tests, evidence, levels, classes, credits, row, a)
                b = _credited_step(tests, evidence, levels, classes, credits, row + 1, b)
                c = _credited_step(tests, evidence, levels, classes, credits, row + 2, c)
                d = _credited_step(tests, evidence, levels, classes, credits, row + 3, d)


@inlined
def shrunk(counts: np.ndarray, total: np.ndarray, above: np.ndarray, smoothing: float) -> np.ndarray:
    """A node's class shares, pulled toward those of the node `above`."""
    return (counts + smoothing * above) / (total + smoothing)


@inlined
def floored_lift(shares: np.ndarray, prior: np.ndarray) -> np.ndarray:
    return (shares / prior + _PROBABILITY_FLOOR) / (1 + _PROBABILITY_FLOOR)


@kernel
def held_out_lifts(
    cells: np.ndarray,
    parents: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray,
    rows: np.ndarray,
    own_cells: np.ndarray,
    smoothing: float,
    lifts: np.ndarray,
) -> None:
    """Write to `lifts` (rows, classes) the lift of each row's own cell, from counts without its group.

    cells: (trees, rows). own_cells: (rows,), one of those for each row; a group's are all in the same tree.
    rows: all of them, one group after another.
    """
    n_classes = lifts.shape[1]
    counts = np.zeros((len(parents), n_classes + 1))  # and then their total
    for tree in range(len(cells)):
        for row in range(len(labels)):
            counts[_at(cells[tree, row]), _at(labels[row])] += weights[row]
            counts[_at(cells[tree, row]), n_classes] += weights[row]
    for node in range(len(parents) - 1, 0, -1):
        if parents[node] >= 0:
            for place in range(n_classes + 1):
                counts[_at(parents[node]), place] += counts[node, place]
    prior = np.empty(n_classes)
    for label in range(n_classes):
        prior[label] = shrunk(counts[0, label], counts[0, n_classes], 1 / n_classes, smoothing)
    shares, start = np.zeros(n_classes), 0
    while start < len(rows):
        end = start + 1
        while end < len(rows) and groups[rows[end]] == groups[rows[start]]:
            end += 1
        # A group is taken out of the counts, but a row that is alone is just allowed for on its way up.
        alone = end == start + 1
        if not alone:
            _recount(counts, own_cells, parents, labels, weights, rows[start:end], -1.0)
        for at in range(start, end):
            row = _at(rows[at])
            own_weight = weights[row] if alone else 0.0
            # `shrunk`, unrolled from the cell upward: each node has a share of what its children leave.
            node, left, own_share = _at(own_cells[row]), 1.0, 0.0
            while parents[node] >= 0 and left > _NEGLIGIBLE:
                left /= max(counts[node, n_classes] - own_weight, 0.0) + smoothing
                for label in range(n_classes):
                    shares[label] += left * counts[node, label]
                node, left, own_share = _at(parents[node]), left * smoothing, own_share + left * own_weight
            shares[labels[row]] -= own_share
            for label in range(n_classes):
                lifts[row, label] = floored_lift(max(shares[label], 0.0) + left * prior[label], prior[label])
                shares[label] = 0
        if not alone:
            _recount(counts, own_cells, parents, labels, weights, rows[start:end], 1.0)
        start = end


@inlined
def _recount(
    counts: np.ndarray,
    cells: np.ndarray,
    parents: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    sign: float,
) -> None:
    for row in rows:
        node = cells[row]
        while parents[node] >= 0:
            counts[node, labels[row]] += sign * weights[row]
            counts[node, -1] += sign * weights[row]
            node = parents[node]
