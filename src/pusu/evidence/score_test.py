"""Rao's score statistic: how much of a model's errors a table would explain, found with no fit."""

from collections.abc import Sequence

import numpy as np

from pusu.evidence.held_out import DedupedSample, agreement_in_groups
from pusu.kernels.screening import STATISTIC, score_statistics
from pusu.runtime.threads import over_rows

_STEPS_PER_TABLE = 200
_NEGLIGIBLE = 1e-12


def gradients_and_hessians(
    predicted: np.ndarray, labels: np.ndarray, weights: np.ndarray, shared_weights: np.ndarray
) -> np.ndarray:
    """Of each row's log likelihood by each class's score, as (rows, 2 × classes): y - p, and then p(1 - p).

    With two classes the first mirrors the second, and is left out. Rows that err together add
    more to a sum's variance, which `shared_weights` allows for.
    """
    residuals = -predicted
    residuals[np.arange(len(labels)), labels] += 1
    kept = slice(1 if predicted.shape[1] == 2 else 0, None)
    variances = predicted * (1 - predicted) * (weights * shared_weights)[:, None]
    return np.hstack([(residuals * weights[:, None])[:, kept], variances[:, kept]]).astype(np.float32)


def score_tables(
    sample: DedupedSample,
    levels: Sequence[np.ndarray],
    n_levels: Sequence[int],
    tables: np.ndarray,
    rows: np.ndarray,
    errors: np.ndarray,
) -> np.ndarray:
    """See `score_statistics`. `levels` are of all the sample's rows, and `errors` of these `rows`."""
    chosen, sizes = np.array([own.take(rows) for own in levels], np.int32), np.array(n_levels)
    out, steps = np.empty((len(tables), 3)), len(tables) * (errors.size + _STEPS_PER_TABLE)
    kernel = score_statistics.for_workload(steps)
    over_rows(
        lambda low, high: kernel(chosen, sizes, tables[low:high], errors, out[low:high]), len(tables), steps
    )
    if (excess := design_effect(sample, rows, errors) - 1) > 0:
        # Moulton's factor: errors that a group shares count against a column as far as the group shares it
        # too.
        sharing = np.array([agreement_in_groups(own, sample.groups) for own in levels])
        out[:, STATISTIC] /= 1 + excess * sharing.clip(0)[tables].max(axis=1)
    return out


def design_effect(sample: DedupedSample, rows: np.ndarray, errors: np.ndarray) -> float:
    """How many times the variance of a sum of errors exceeds what independent rows would give; at least 1."""
    if sample.n_groups == len(sample):
        return 1.0
    gradients, hessians = np.split(errors, 2, axis=1)
    by_group = sum(np.square(np.bincount(sample.groups[rows], own)).sum() for own in gradients.T)
    return max(1.0, float(by_group / max(hessians.sum(), _NEGLIGIBLE)))
