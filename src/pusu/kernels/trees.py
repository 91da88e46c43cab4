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
_TESTS_TRIED, _DRAWS_PER_TEST = 16, 3
_JUDGING_ROWS = 200  # a larger node's tests are judged on this many of its rows
_PROBABILITY_FLOOR = 0.003  # as a share of the prior, so that no one tree can rule a class out
_STATE_BITS = 31
_NEGLIGIBLE = 1e-7


# In Numba, `int` leaves an unsigned number unsigned.
_wide: Callable[[object], int] = np.int64  # type: ignore[assignment]


@kernel
def _draw(state: np.ndarray, below: int) -> int:
    """A whole number from a linear congruential generator, which is the same compiled and interpreted."""
    state[0] = (int(state[0]) * 1103515245 + 12345) & (2**_STATE_BITS - 1)
    return int(state[0]) * below >> _STATE_BITS


@kernel
def _mixed(labels: np.ndarray, rows: np.ndarray, tally: np.ndarray) -> int:
    """How many of the rows are not of their commonest class."""
    tally[:] = 0
    for row in rows:
        tally[labels[row]] += 1
    return len(rows) - int(tally.max())


@kernel
def _best_test(
    levels: np.ndarray,
    unordered: np.ndarray,
    residuals: np.ndarray,
    rows: np.ndarray,
    state: np.ndarray,
    sums: np.ndarray,
) -> tuple[int, int, int]:
    """Of some random tests, the one that most reduces the residuals' squared error; or column -1.

    The residuals are whole numbers, so that no rounding can decide between two tests.
    """
    n_rows, width = len(rows), residuals.shape[1]
    total, inside = sums[0], sums[1]
    total[:] = 0
    for row in rows:
        for place in range(width):
            total[place] += residuals[row, place]
    best, best_gain, tried = (-1, 0, 0), 0.0, 0
    for _ in range(_TESTS_TRIED * _DRAWS_PER_TEST):
        column = _draw(state, len(levels))
        own = levels[column]
        one, other = _wide(own[rows[_draw(state, n_rows)]]), _wide(own[rows[_draw(state, n_rows)]])
        if one == other:
            other = _wide(own[rows[_draw(state, n_rows)]])
        if one == other or max(one, other) == STOP:
            continue
        low, high = 0, min(one, other) + _draw(state, abs(one - other))
        if unordered[column] and _draw(state, 2):
            low = high = one
        count = first = 0
        if width == 1:  # with no branch to guess
            for row in rows:
                passes = int((_wide(own[np.uint32(row)]) - low & 255) <= high - low)
                count += passes
                first += passes * _wide(residuals[np.uint32(row), 0])
            inside[0] = first
        else:
            inside[:] = 0
            for row in rows:
                passes = int((_wide(own[np.uint32(row)]) - low & 255) <= high - low)
                count += passes
                for place in range(width):
                    inside[place] += passes * residuals[np.uint32(row), place]
        gain = 0.0
        for place in range(width):
            gain += float(_wide(inside[place]) * n_rows - _wide(total[place]) * count) ** 2
        gain /= count * (n_rows - count)
        if gain > best_gain:
            best, best_gain = (column, low, high), gain
        tried += 1
        if tried == min(_TESTS_TRIED, 2 * n_rows):
            break
    return best


@kernel
def grow_tree(
    levels: np.ndarray,
    unordered: np.ndarray,
    residuals: np.ndarray,
    labels: np.ndarray,
    rows: np.ndarray,
    most_splits: int,
    seed: int,
) -> np.ndarray:
    """The splits, as (splits, 4). The node with the most mixed labels is split first.

    levels: (columns, all rows). unordered: (columns,), true for categories. residuals: (all rows, width).
    rows: those to grow on, in a random order.
    """
    state, splits, n_splits = np.array([seed]), np.empty((most_splits, 4), np.int32), 0
    tally, sums = np.zeros(labels.max() + 1, np.int64), np.zeros((2, residuals.shape[1]), np.int32)
    rows, others = rows.copy(), np.empty_like(rows)
    waiting = [(-len(rows), 0, 0, len(rows), 0)]  # less its mixed rows; the node; its run of rows; its depth
    while waiting and n_splits < most_splits:
        _, node, start, end, depth = heapq.heappop(waiting)
        judged = rows[start : min(end, start + _JUDGING_ROWS)]
        column, low, high = _best_test(levels, unordered, residuals, judged, state, sums)
        if column < 0:
            continue
        # The partition is stable, so that a node's first rows stay a random sample of it.
        middle, n_others, own = start, 0, levels[column]
        for at in range(start, end):
            row = rows[at]
            passes = int(low <= own[row] <= high)
            rows[middle] = others[n_others] = row
            middle, n_others = middle + passes, n_others + int(own[row] != STOP) - passes
        for at in range(n_others):
            rows[middle + at] = others[at]
        splits[n_splits, NODE], splits[n_splits, COLUMN] = node, column
        splits[n_splits, LOW], splits[n_splits, HIGH] = low, high
        for side, (first, last) in enumerate(((start, middle), (middle, middle + n_others))):
            mixed = _mixed(labels, rows[first:last], tally)
            if mixed and depth + 1 < MOST_DEPTH:
                heapq.heappush(waiting, (-mixed, 2 * n_splits + 1 + side, first, last, depth + 1))
        n_splits += 1
    return splits[:n_splits]


@inlined
def _step(tests: np.ndarray, node: int, row: np.ndarray) -> int:
    """The next node, or at the end the same. A test is first child << 24 | column << 16 | low << 8 | high."""
    test = int(tests[np.uint32(node)])
    level = _wide(row[test >> 16 & 255])
    child = (test >> 24) + int(level < (test >> 8 & 255)) + int(level > (test & 255))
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
                column = tests[parent] >> 16 & 255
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
    credits[at, tests[old] >> 16 & 255] += change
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
def add_held_out(
    cells: np.ndarray,
    parents: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray,
    rows: np.ndarray,
    smoothing: float,
    lifts: np.ndarray,
) -> None:
    """Of one tree, write the lifts (`rows`, classes) of some rows, each from counts that lack its group.

    `cells` are those of all rows, and `rows` are whole groups, one after another.
    """
    n_classes = lifts.shape[1]
    counts = np.zeros((len(parents), n_classes + 1))  # and then their total
    for row in range(len(cells)):
        counts[cells[row], labels[row]] += weights[row]
        counts[cells[row], n_classes] += weights[row]
    for node in range(len(parents) - 1, 0, -1):
        for place in range(n_classes + 1):
            counts[parents[node], place] += counts[node, place]
    prior = shrunk(counts[0, :n_classes], counts[0, n_classes], 1 / n_classes, smoothing)
    shares, start = np.empty(n_classes), 0
    while start < len(rows):
        end = start + 1
        while end < len(rows) and groups[rows[end]] == groups[rows[start]]:
            end += 1
        _recount(counts, cells, parents, labels, weights, rows[start:end], -1.0)
        for at in range(start, end):
            # `shrunk`, unrolled from the cell upward: each node has a share of what its children leave.
            node, left = cells[rows[at]], 1.0
            shares[:] = 0
            while node > 0 and left > _NEGLIGIBLE:
                left /= max(counts[node, n_classes], 0.0) + smoothing
                for label in range(n_classes):
                    shares[label] += left * counts[node, label]
                node, left = parents[node], left * smoothing
            for label in range(n_classes):
                lifts[at, label] = floored_lift(max(shares[label], 0.0) + left * prior[label], prior[label])
        _recount(counts, cells, parents, labels, weights, rows[start:end], 1.0)
        start = end


@kernel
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
        while node > 0:
            counts[node, labels[row]] += sign * weights[row]
            counts[node, -1] += sign * weights[row]
            node = parents[node]
