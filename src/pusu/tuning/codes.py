"""Columns of whole numbers that are codes, such as an agent's number, and so are better as categories."""

import re
from collections.abc import Collection

import numpy as np

from pusu.distributions.log_ratio import lift, shares
from pusu.distributions.posterior import log_losses, probabilities
from pusu.evidence.held_out import DedupedSample
from pusu.tuning import budgets

# A code has this many values, and this many rows for each.
_FEWEST_VALUES, _FEWEST_ROWS_PER_VALUE = 20, 3
_MOST_IN_COMMONEST = 0.8
_BINS, _SMOOTHING, _JUDGED_CELLS = 8, 1.0, 100_000
# Bins carry over to new values, and categories do not. So those must gain this many times as much, and this
# much log likelihood in all.
_CLEARLY_BETTER, _LEAST_GAIN = 2.0, 20
# Single values of these may hold out well too, but a new value must still count for its size.
_QUANTITY_NAME = re.compile(
    r"(?i)amount|price|cost|income|salary|balance|distance|duration|weight|size|total|金额|价格"
)


def codes_among_numbers(sample: DedupedSample, asked: Collection[str]) -> list[str]:
    """Those whose single values hold out far better than their ranges do, and any identifier."""
    names = [own.name for own in sample.schema.used if own.kind == "binned" and own.name not in asked]
    judged = names if len(names) <= budgets.WIDE_COLUMNS else ()
    return [
        name for name in names if name == sample.identifier or (name in judged and _is_code(sample, name))
    ]


def _is_code(sample: DedupedSample, name: str) -> bool:
    numbers = sample.batch.numbers(name)
    if _QUANTITY_NAME.search(name) or (numbers == 0).mean() > 1 / 2:  # as with an amount that most lack
        return False
    if (numbers[:_FEWEST_VALUES] % 1 > 0).any() or (numbers % 1 > 0).any() or (numbers < 0).any():
        return False
    values, levels, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
    if not _FEWEST_VALUES <= len(values) <= len(sample) / _FEWEST_ROWS_PER_VALUE:
        return False
    # Bins already tell apart the few common values of a count.
    if np.sort(sizes)[-_BINS:].sum() > _MOST_IN_COMMONEST * len(sample) and np.nanmedian(numbers) < _BINS:
        return False
    if len(values) * sample.n_classes > _JUDGED_CELLS * _BINS:
        return False
    # Ranges of the values' ranks, so that one common value, such as 0, does not take up most bins.
    bins = np.where(np.isnan(values), _BINS, np.arange(len(values)) * _BINS // len(values))
    bins[sizes.argmax()] = _BINS + 1
    as_codes = _gain(sample, levels)
    return as_codes > _LEAST_GAIN and as_codes > _CLEARLY_BETTER * _gain(sample, bins[levels])


def _gain(sample: DedupedSample, levels: np.ndarray) -> float:
    """In log likelihood over the prior, on one fold with counts from the others."""
    _, labels, weights = sample.targets
    held, n_levels, n_classes = sample.folds == 0, levels.max() + 1, sample.n_classes
    counts = np.bincount(levels * n_classes + labels, weights * ~held, n_levels * n_classes).reshape(
        -1, n_classes
    )
    prior = shares(counts.sum(axis=0) + _SMOOTHING)
    predicted = probabilities(np.log(lift(counts, prior, _SMOOTHING) * prior), np.log(prior))
    rows = np.flatnonzero(held)[: _JUDGED_CELLS * _BINS // n_classes]
    gains = -np.log(prior[labels[rows]]) - log_losses(predicted[levels[rows]], labels[rows])
    return float(weights[rows] @ gains)
