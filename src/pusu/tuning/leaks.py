"""Target leakage: columns that predict the label almost perfectly alone."""

import numpy as np

from pusu.evidence.held_out import DedupedSample
from pusu.schema.columns import BAGS
from pusu.tuning import budgets
from pusu.tuning.candidates import Candidates
from pusu.tuning.discretizer import BinnedColumn

# Held out, a leak makes at most this share of the mistakes that guessing makes, if those are enough to judge
# by.
_SHARE_OF_MISTAKES, _FEWEST_MISTAKES = 0.025, 10
# Most columns get more than this share wrong even of the rows that they were counted from, which is quick to
# see.
_IN_SAMPLE_ERROR = 0.05


def plain_suspects(sample: DedupedSample) -> Candidates:
    """A plain model's columns. Of very many, those at either end of the table, where leaks tend to be."""
    schema, end = sample.schema, budgets.WIDE_COLUMNS
    names = [
        column.name
        for column in schema.used
        if column.reads in ("numbers", "values") and column.kind not in BAGS
    ]
    if len(names) > 2 * end:
        ends = {column.name for column in schema.columns[:end] + schema.columns[-end:]}
        names = [name for name in names if name in ends]
    return Candidates(sample, names, smoothing=1.0)


def find_leaks(candidates: Candidates) -> list[str]:
    sample = candidates.sample
    rows = np.arange(min(len(sample), budgets.LEAK_ROWS, budgets.LEAK_CELLS // sample.n_classes))
    prior, labels = sample.targets.class_weights(), sample.targets.codes[rows]
    mistakes_of_guessing = np.count_nonzero(labels != prior.argmax())
    if mistakes_of_guessing < _FEWEST_MISTAKES:
        return []

    def gives_away(binned: BinnedColumn) -> bool:
        if binned.n_levels * sample.n_classes > budgets.LEAK_TABLE_CELLS:
            return False
        right_in_sample = candidates.counts(binned.levels, binned.n_levels, None).max(axis=1).sum()
        if len(sample) - right_in_sample > _IN_SAMPLE_ERROR * len(sample):
            return False
        scores = candidates.leave_one_out((binned,), sample.targets.weights, rows) + np.log(prior)
        return bool(
            np.count_nonzero(scores.argmax(axis=1) != labels) <= _SHARE_OF_MISTAKES * mistakes_of_guessing
        )

    return [name for name, binnings in candidates.main_effects.items() if any(map(gives_away, binnings))]
