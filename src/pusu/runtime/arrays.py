"""Small operations on NumPy arrays that NumPy lacks."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

# Two weighted sums of the same numbers, taken in different orders, agree to about this share.
_SUM_ROUNDING = 1e-13
_RANGES_PER_SLICE = 32  # a slice in Python costs as much as indexing this many short ranges


def lengths_to_indptr(lengths: np.ndarray) -> np.ndarray:
    """Offsets as in a CSR matrix: where each run starts when they lie end to end, and where the last ends."""
    indptr = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=indptr[1:])
    return indptr


def concat_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`range(start, start + length)` for each pair, end to end."""
    indptr = lengths_to_indptr(lengths)
    positions = np.repeat(starts - indptr[:-1], lengths)
    positions += np.arange(len(positions))
    return positions


def take_ranges(arrays: Sequence[np.ndarray], starts: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
    """Of each array, its ranges end to end. Where they mostly follow on, whole stretches are copied."""
    jumps = np.flatnonzero(starts[1:] != (starts + lengths)[:-1]) + 1
    if len(starts) <= _RANGES_PER_SLICE * (len(jumps) + 1):
        places = concat_ranges(starts, lengths)
        return [array.take(places) for array in arrays]
    firsts, lasts = np.append(0, jumps), np.append(jumps, len(starts)) - 1
    stretches = list(
        map(slice, starts[firsts].tolist(), (starts[lasts] + lengths[lasts]).tolist(), strict=True)
    )
    return [np.concatenate([array[stretch] for stretch in stretches]) for array in arrays]


def grown(array: np.ndarray, length: int) -> np.ndarray:
    """The array, or a longer copy ending in zeros. Doubling keeps the cost of growth linear."""
    if length <= len(array):
        return array
    longer = np.zeros((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


def remainder(whole: ArrayLike, part: ArrayLike) -> np.ndarray:
    """`whole - part`, and exactly zero where they differ only by the rounding of weighted sums."""
    rest = np.subtract(whole, part)
    return np.where(rest > np.multiply(whole, _SUM_ROUNDING), rest, 0.0)


def splitmix64(numbers: np.ndarray) -> np.ndarray:
    """Well-mixed 64-bit hashes of integers, by the output function of the SplitMix64 generator."""
    mixed = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed


def narrowed(values: np.ndarray) -> np.ndarray:
    """Numbers that are not negative, in the smallest type that holds them exactly."""
    if (largest := values.max(initial=0)) > np.iinfo(np.uint32).max:
        return values
    small = values.astype(np.min_scalar_type(int(largest)))
    return small if np.array_equal(small, values) else values
