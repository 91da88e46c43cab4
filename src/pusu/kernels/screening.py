"""The score test that finds which columns and pairs would explain a model's errors."""

import numpy as np

from pusu.runtime.jit import vectorised_kernel

STATISTIC, NULL_MEAN, NULL_VARIANCE = range(3)
# Added to each cell's Hessian, as a ridge penalty on the cell's own parameter would be.
_RIDGE = 2


@vectorised_kernel
def score_statistics(
    levels: np.ndarray, n_levels: np.ndarray, tables: np.ndarray, errors: np.ndarray, out: np.ndarray
) -> None:
    """For each table, the sum over its cells and classes of G² / (H + ridge).

    G and H are the sums of the gradients and Hessians of the rows in a cell. That is twice the gain in log
    likelihood from one Newton step, as in gradient boosting, and under the null nearly chi-square.

    levels: (binnings, rows). The level `n_levels[binning]` is none.
    tables: (tables, 2), the two binnings of each; the same one twice for a single column.
    errors: (rows, 2 × classes), float32: each class's gradient, and then each one's Hessian.
    out: (tables, 3), for the STATISTIC, its NULL_MEAN and its NULL_VARIANCE.
    """
    width = errors.shape[1]
    classes = width // 2
    for table in range(len(tables)):
        one, other = tables[table, 0], tables[table, 1]
        first, second = levels[one], levels[other]
        stride = 0 if one == other else n_levels[other] + 1
        sums = np.zeros(((n_levels[one] + 1) * max(stride, 1), width), np.float32)
        if width == 2:  # unrolled for two classes
            for row in range(len(errors)):
                cell = np.uint32(first[row] * stride + second[row])
                sums[cell, 0] += errors[row, 0]
                sums[cell, 1] += errors[row, 1]
        else:
            for row in range(len(errors)):
                cell = np.uint32(first[row] * stride + second[row])
                for place in range(width):
                    sums[cell, place] += errors[row, place]
        statistic = mean = variance = 0.0
        for across in range(n_levels[one] if stride else 1):
            for down in range(n_levels[other]):
                for label in range(classes):
                    hessian = sums[across * stride + down, classes + label]
                    shrinkage = 1 / (hessian + _RIDGE)
                    statistic += sums[across * stride + down, label] ** 2 * shrinkage
                    mean += hessian * shrinkage
                    variance += (2 * hessian + 1) * hessian * shrinkage**2
        out[table, STATISTIC], out[table, NULL_MEAN], out[table, NULL_VARIANCE] = statistic, mean, variance
