"""The loops of tuning: a text's evidence with its own counts left out, and the search for telling grids."""

import numpy as np

from pusu.runtime.jit import inlined, kernel, vectorised_kernel


@inlined
def band_of(total: np.ndarray, squares: np.ndarray, totals: np.ndarray, skews: np.ndarray) -> np.ndarray:
    """Terms share weights with others about as common and as lopsided. It takes arrays too."""
    return np.searchsorted(totals, total) * (len(skews) + 1) + np.searchsorted(
        skews, squares / (total * total)
    )


@inlined
def vote_of(scaled: np.ndarray, total: np.ndarray) -> np.ndarray:
    return scaled / (total + 2.0)


@kernel
def held_out_blocks(
    pointers: np.ndarray,
    terms: np.ndarray,
    labels: np.ndarray,
    own: np.ndarray,
    facts: np.ndarray,
    classes: np.ndarray,
    entries: np.ndarray,
    shares: np.ndarray,
    totals: np.ndarray,
    bands: tuple[np.ndarray, np.ndarray],
    smoothing: float,
    out: np.ndarray,
    known: np.ndarray,
) -> None:
    """Add to `out` (rows, groups, bands, classes, 2) each term's log lift and vote, less the `own` count.

    `facts[term]` is its first entry, group, total, and sum of count²/share. `entries` has each count over its
    class's share of the group, and the log lift of that.
    """
    kept = np.zeros(len(shares))
    for row in range(len(labels)):
        label, mine = labels[row], terms[pointers[row] : pointers[row + 1]]
        kept[:] = 0
        for term in mine:
            kept[int(facts[term, 1])] += own[row]
        for group in range(len(kept)):
            kept[group] = shares[group, label] * max(1e-3, 1 - kept[group] / totals[group, label])
        for term in mine:
            low, high, group = int(facts[term, 0]), int(facts[term + 1, 0]), int(facts[term, 1])
            total = facts[term, 2] - own[row]
            if total <= 1e-9 * own[row]:
                continue
            known[row, group] += 1
            scaled = 0.0
            for entry in range(low, high):
                scaled += entries[entry, 0] * (classes[entry] == label)
            count = scaled * shares[group, label]
            rest = max(0.0, count - own[row])
            squares = facts[term, 3] - count * scaled + rest * rest / kept[group]
            band = band_of(total, squares, bands[0], bands[1])
            for entry in range(low, high):
                scaled, lift = entries[entry, 0], entries[entry, 1]
                if classes[entry] == label:
                    scaled = rest / kept[group]
                    lift = np.log1p(scaled / smoothing)
                out[row, group, band, classes[entry], 0] += lift
                out[row, group, band, classes[entry], 1] += vote_of(scaled, total)


@vectorised_kernel
def grid_surprise(
    codes: np.ndarray, sizes: np.ndarray, grids: np.ndarray, errors: np.ndarray, out: np.ndarray
) -> None:
    """For each pair of rows of `codes`: how far the errors in its cells are from cancelling out.

    `errors` has each row's residual for each class, then their variances. `out[grid]` gets a chi-square-like
    sum, and its mean and variance under chance. The code `sizes[side]` means no level.
    """
    width = errors.shape[1]
    classes = width // 2
    for grid in range(len(grids)):
        first, second = codes[grids[grid, 0]], codes[grids[grid, 1]]
        stride = 0 if grids[grid, 0] == grids[grid, 1] else sizes[grids[grid, 1]] + 1
        sums = np.zeros(((sizes[grids[grid, 0]] + 1) * max(stride, 1), width), np.float32)
        if width == 2:
            for row in range(len(errors)):
                cell = np.uint32(first[row] * stride + second[row])
                sums[cell, 0] += errors[row, 0]
                sums[cell, 1] += errors[row, 1]
        else:
            for row in range(len(errors)):
                cell = np.uint32(first[row] * stride + second[row])
                for place in range(width):
                    sums[cell, place] += errors[row, place]
        total = mean = variance = 0.0
        for across in range(sizes[grids[grid, 0]] if stride else 1):
            for down in range(sizes[grids[grid, 1]]):
                for label in range(classes):
                    spread = sums[across * stride + down, classes + label]
                    damping = 1 / (spread + 2)
                    total += sums[across * stride + down, label] ** 2 * damping
                    mean += spread * damping
                    variance += (2 * spread + 1) * spread * damping**2
        out[grid, 0], out[grid, 1], out[grid, 2] = total, mean, variance
