"""Which columns explain a model's errors better than chance would.

Each gets Rao's score test, which needs only the present model's gradients and Hessians, and no fit. The
Benjamini–Hochberg procedure then bounds the share of false discoveries among those that pass.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from pusu.evidence.score_test import score_tables
from pusu.tuning.candidates import Candidates

# Lenient, since what passes still has to earn a weight.
_FALSE_DISCOVERY_RATE = 0.2
_NEGLIGIBLE = 1e-12


class Screened(NamedTuple):
    passed: list[str]  # the most promising first
    failed: list[str]  # in the table's order: a ranking would pick out those that chance favoured


class ScoreTest(NamedTuple):
    gains: np.ndarray  # each statistic, less its mean and one standard deviation under the null
    p_values: np.ndarray


def screen_main_effects(
    candidates: Candidates, rows: np.ndarray, errors: np.ndarray, known: Collection[str] = ()
) -> Screened:
    """A column passes if any of its binnings does. Those `known` to the model count as tests that failed."""
    every = [binned for own in candidates.main_effects.values() for binned in own]
    binnings = [binned for binned in every if binned.column not in known]
    levels, sizes = [own.levels for own in binnings], [own.n_levels for own in binnings]
    alone = np.repeat(np.arange(len(binnings)), 2).reshape(-1, 2)
    gains, p_values = score_test(score_tables(candidates.sample, levels, sizes, alone, rows, errors))
    ranked = np.argsort(-gains, kind="stable")
    p_values = np.append(p_values, np.ones(len(every) - len(binnings)))
    passed = ranked[benjamini_hochberg(p_values, _FALSE_DISCOVERY_RATE)[ranked]]
    names = dict.fromkeys(binnings[at].column for at in passed)
    return Screened(list(names), [name for name in candidates.main_effects if name not in names])


def score_test(statistics: np.ndarray) -> ScoreTest:
    """From the output of `score_tables`. One that promises no gain gets a p-value of 1.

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
