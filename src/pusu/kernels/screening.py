"""The score test that finds which columns would explain a model's errors."""

import numpy as np

from pusu.runtime.jit import vectorised_kernel

STATISTIC, NULL_MEAN, NULL_VARIANCE = range(3)
# Added to each cell's Hessian, as a ridge penalty on the cell's own parameter would be.
_RIDGE = 2


@vectorised_kernel
def score_statistics(levels: np.ndarray, n_levels: np.ndarray, errors: np.ndarray, out: np.ndarray) -> None:
    """For each table, the sum over its cells and classes of G² / (H + ridge).

    G and H are the sums of the gradients and Hessians of the rows in a cell. That is twice the gain in log
    likelihood from one Newton step, as in gradient boosting, and under the null nearly chi-square.

    levels: (tables, rows). The level `n_levels[table]` is none.
    errors: (rows, 2 × classes), float32: each class's gradient, and then each one's Hessian.
    out: (tables, 3), for the STATISTIC, its NULL_MEAN and its NULL_VARIANCE.
    """
    width = errors.shape[1]
    classes = width // 2
    for table in range(len(levels)):
        own, sums = levels[table], np.zeros((n_levels[table] + 1, width), np.float32)
        if width == 2:  # unrolled for two classes
            for row in range(len(errors)):
                sums[np.uint32(own[row]), 0] += errors[row, 0]
                sums[np.uint32(own[row]), 1] += errors[row, 1]
        else:
            for row in range(len(errors)):
                for place in range(width):
                    sums[np.uint32(own[row]), place] += errors[row, place]
        statistic = mean = variance = 0.0
        for cell in range(n_levels[table]):
            for label in range(classes):
                hessian = sums[cell, classes + label]
                shrinkage = 1 / (hessian + _RIDGE)
                statistic += sums[cell, label] ** 2 * shrinkage
                mean += hessian * shrinkage
                variance += (2 * hessian + 1) * hessian * shrinkage**2
        out[table, STATISTIC], out[table, NULL_MEAN], out[table, NULL_VARIANCE] = statistic, mean, variance
