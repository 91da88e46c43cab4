"""Loops behind the reasons for many rows, where only two classes of each row matter."""

import numpy as np

from pusu.runtime.jit import kernel


@kernel
def add_table_margins(
    cells: np.ndarray,
    lines: np.ndarray,
    runs: np.ndarray,
    classes: np.ndarray,
    evidence: np.ndarray,
    defaults: np.ndarray,
    verdicts: np.ndarray,
    runners_up: np.ndarray,
    margins: np.ndarray,
) -> None:
    """Add to `margins` (rows, lines) how far each cell favours its row's verdict over the runner-up.

    cells: (rows, tables), terms or -1. lines: (tables,), the line of each. The next four are an
    `EvidenceTable`'s.
    """
    for row in range(len(cells)):
        ours, theirs = verdicts[row], runners_up[row]
        for table in range(len(lines)):
            term = cells[row, table]
            if term < 0:
                continue
            start, length, group = runs[term, 0], runs[term, 1], runs[term, 2]
            if length == defaults.shape[1]:
                margin = evidence[start + ours] - evidence[start + theirs]
            else:
                margin = defaults[group, ours] - defaults[group, theirs]
                for entry in range(start, start + length):
                    margin += evidence[entry] * (int(classes[entry] == ours) - int(classes[entry] == theirs))
            margins[row, lines[table]] += margin


@kernel
def add_to_lines(part: np.ndarray, places: np.ndarray, sums: np.ndarray) -> None:
    """`sums[:, places] += part`, for arrays of (rows, lines, classes), without NumPy's copies."""
    for row in range(len(part)):
        for label in range(part.shape[2]):
            for line in range(len(places)):
                sums[row, places[line], label] += part[row, line, label]


@kernel
def keep_strongest(
    rows: np.ndarray, margins: np.ndarray, first: int, best: np.ndarray, chosen: np.ndarray
) -> None:
    """Insert lines, numbered from `first`, among each row's strongest so far. The earlier wins a tie.

    best, chosen: (rows, reasons), the margins in falling order, and their lines.
    """
    last = best.shape[1] - 1
    for line in range(len(rows)):
        row, margin, rank = rows[line], margins[line], last
        if margin > best[row, last]:
            while rank and margin > best[row, rank - 1]:
                best[row, rank], chosen[row, rank] = best[row, rank - 1], chosen[row, rank - 1]
                rank -= 1
            best[row, rank], chosen[row, rank] = margin, first + line


@kernel
def count_repeats(indptr: np.ndarray, terms: np.ndarray, n_terms: int) -> np.ndarray:
    """For each entry of a CSR matrix, how often its row has its term. The term -1 is one like any other."""
    tally, repeats = np.zeros(n_terms + 1, np.int32), np.empty(len(terms), np.int32)
    for row in range(len(indptr) - 1):
        for at in range(indptr[row], indptr[row + 1]):
            tally[terms[at] + 1] += 1
        for at in range(indptr[row], indptr[row + 1]):
            repeats[at] = tally[terms[at] + 1]
        for at in range(indptr[row], indptr[row + 1]):
            tally[terms[at] + 1] = 0
    return repeats


@kernel
def order_by_group(groups: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """A stable `argsort`, given where each group's run will start."""
    order, free = np.empty(len(groups), np.int64), starts.copy()
    for at in range(len(groups)):
        order[free[groups[at]]] = at
        free[groups[at]] += 1
    return order
