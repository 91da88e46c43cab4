"""Which columns explain a model's errors better than chance would.

Each gets Rao's score test, which needs only the present model's gradients and Hessians, and no fit. The
Benjamini–Hochberg procedure then bounds the share of false discoveries among those that pass.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pusu.evidence.held_out import DedupedSample, agreement_in_groups
from pusu.kernels.screening import STATISTIC, score_statistics
from pusu.runtime.threads import over_rows
from pusu.tuning.candidates import Candidates
from pusu.tuning.discretizer import BinnedColumn

# Lenient, since what passes still has to earn a weight.
_FALSE_DISCOVERY_RATE = 0.2
_STEPS_PER_TABLE = 200
_NEGLIGIBLE = 1e-12


class Screened(NamedTuple):
    ranked: list[str]  # all columns, the most promising first
    passed: list[str]  # likewise


class ScoreTest(NamedTuple):
    gains: np.ndarray  # each statistic, less its mean and one standard deviation under the null
    p_values: np.ndarray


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


def screen_main_effects(candidates: Candidates, rows: np.ndarray, errors: np.ndarray) -> Screened:
    """A column passes if any of its binnings does."""
    binnings = [binned for own in candidates.main_effects.values() for binned in own]
    gains, p_values = score_test(_statistics(candidates.sample, binnings, rows, errors))
    ranked = np.argsort(-gains, kind="stable")
    passed = ranked[benjamini_hochberg(p_values, _FALSE_DISCOVERY_RATE)[ranked]]
    return Screened(*(list(dict.fromkeys(binnings[at].column for at in some)) for some in (ranked, passed)))


def score_test(statistics: np.ndarray) -> ScoreTest:
    """From the output of `score_statistics`. One that promises no gain gets a p-value of 1.

    Each statistic is taken for a scaled chi-square with its null mean and variance, whose cube root is nearly
    normal (Wilson and Hilferty, 1931).
    """
    statistic, mean, variance = np.maximum(statistics.T, _NEGLIGIBLE)
    root_variance = variance / mean**2 / 9
    z_scores = (np.cbrt(statistic / mean) - 1 + root_variance) / np.sqrt(root_variance)
    p_values = np.array([math.erfc(z / math.sqrt(2)) / 2 for z in z_scores.tolist()])
    gains = statistic - mean - np.sqrt(variance)
    return ScoreTest(gains, np.where(gains > 0, p_values, 1.0))


def benjamini_hochberg(p_values: np.ndarray, rate: float) -> np.ndarray:
    """Which pass: the k smallest of m, for the largest k whose p-value is at most rate × k / m."""
    ordered = np.sort(p_values)
    allowed = ordered[ordered * len(p_values) <= rate * np.arange(1, len(p_values) + 1)]
    return p_values <= allowed.max(initial=-1)


def _statistics(
    sample: DedupedSample,
    binnings: Sequence[BinnedColumn],
    rows: np.ndarray,
    errors: np.ndarray,
) -> np.ndarray:
    levels = np.array([binned.levels.take(rows) for binned in binnings], np.int32)
    n_levels = np.array([binned.n_levels for binned in binnings])
    out, steps = np.empty((len(binnings), 3)), len(binnings) * (errors.size + _STEPS_PER_TABLE)
    kernel = score_statistics.for_workload(steps)
    over_rows(
        lambda low, high: kernel(levels[low:high], n_levels[low:high], errors, out[low:high]),
        len(binnings),
        steps,
    )
    if (excess := design_effect(sample, rows, errors) - 1) > 0:
        # Moulton's factor: errors that a group shares count against a column as far as the group shares it
        # too.
        sharing = np.array([agreement_in_groups(binned.levels, sample.groups) for binned in binnings])
        out[:, STATISTIC] /= 1 + excess * sharing.clip(0)
    return out


def design_effect(sample: DedupedSample, rows: np.ndarray, errors: np.ndarray) -> float:
    """How many times the variance of a sum of errors exceeds what independent rows would give; at least 1."""
    if sample.n_groups == len(sample):
        return 1.0
    gradients, hessians = np.split(errors, 2, axis=1)
    by_group = sum(np.square(np.bincount(sample.groups[rows], own)).sum() for own in gradients.T)
    return max(1.0, float(by_group / max(hessians.sum(), _NEGLIGIBLE)))
