"""Adding up the evidence of each row's terms."""

import numpy as np

from pusu.runtime.jit import kernel, prefetch

_CACHED_ENTRIES = 2**18  # a table of more is worth prefetching from


@kernel
def add_term_scores(
    indptr: np.ndarray,
    terms: np.ndarray,
    values: np.ndarray | None,
    runs: np.ndarray,
    classes: np.ndarray,
    evidence: np.ndarray,
    defaults: np.ndarray,
    length_norm_power: float,
    scores: np.ndarray,
    known: np.ndarray,
) -> None:
    """Add to `scores` (rows, classes) each row's evidence, over its number of known terms to a power.

    indptr, terms, values: the rows, in CSR form. The term -1 is unknown, and no `values` means all 1.
    runs: (terms, 3), the start and length of each term's run in `evidence` and `classes`, and its group.
        A full run has every class in order. A shorter one has the listed classes, on top of the defaults.
    defaults: (groups, classes).
    known: (rows,), to which each row's number of known terms is added.
    """
    width = scores.shape[1]
    total = np.zeros(width)
    mass = np.zeros(len(defaults))
    # With two classes there is no branch to guess, and the processor reads ahead by itself.
    fetches_ahead = width > 2 and len(evidence) > _CACHED_ENTRIES
    for row in range(len(indptr) - 1):
        low = indptr[row]
        own = terms[low : indptr[row + 1]]
        if fetches_ahead:
            for term in own:
                coming = runs[np.uint64(max(term, 0)), 0]
                prefetch(evidence, coming)
                prefetch(evidence, coming + width - 1)
                prefetch(classes, coming)
        count = 0
        first = second = total[0]  # two classes are summed in registers
        for at in range(len(own)):
            term = own[at]
            if term < 0:
                continue
            amount = 1.0 if values is None else values[low + at]
            start, length = np.uint64(runs[term, 0]), runs[term, 1]
            count += amount != 0 and length > 0
            if length < width:
                mass[runs[term, 2]] += amount
                for entry in range(start, start + np.uint64(length)):
                    total[np.uint32(classes[entry])] += amount * evidence[entry]
            elif width == 2:
                first += amount * evidence[start]
                second += amount * evidence[start + np.uint64(1)]
            else:
                for label in range(width):
                    total[label] += amount * evidence[start + np.uint64(label)]
        if width == 2:
            total[0] += first
            total[1] += second
        for group in range(len(mass)):
            if mass[group]:
                for label in range(width):
                    total[label] += mass[group] * defaults[group, label]
                mass[group] = 0
        scale = max(count, 1) ** -length_norm_power if length_norm_power else 1.0
        for label in range(width):
            scores[row, label] += scale * total[label]
            total[label] = 0
        known[row] += count
