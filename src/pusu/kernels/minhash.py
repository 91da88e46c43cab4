"""The loop of `tuning.minhash`."""

import numpy as np

from pusu.runtime.jit import kernel


@kernel
def least_hashes(indptr: np.ndarray, hashes: np.ndarray, factors: np.ndarray, least: np.ndarray) -> None:
    """Lower `least` (rows, factors) to the smallest product of each factor with one of the row's `hashes`.

    All are uint32, and products wrap.
    """
    for row in range(len(least)):
        own = least[row]
        for word in hashes[indptr[row] : indptr[row + 1]]:
            for at in range(len(factors)):
                own[at] = min(own[at], np.uint32(np.uint64(word) * factors[at] & np.uint64(2**32 - 1)))
