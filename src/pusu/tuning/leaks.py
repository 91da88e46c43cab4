"""Target leakage: columns that predict the label, or one class of several, almost perfectly alone."""

import numpy as np

from pusu.errors import listing
from pusu.evidence.held_out import DedupedSample
from pusu.schema.columns import BAGS
from pusu.tuning import budgets
from pusu.tuning.candidates import Candidates
from pusu.tuning.discretizer import BinnedColumn
from pusu.wording import kind_option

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
        for column in schema.counted
        if column.reads in ("numbers", "values") and column.kind not in BAGS
    ]
    if len(names) > 2 * end:
        ends = {column.name for column in schema.columns[:end] + schema.columns[-end:]}
        names = [name for name in names if name in ends]
    return Candidates(sample, names, smoothing=1.0)


def leak_notes(candidates: Candidates) -> list[str]:
    """At most one for each column."""
    finder, notes = _Finder(candidates), []
    labels = list(candidates.sample.targets.classes.values())
    for name, binnings in candidates.main_effects.items():
        found = np.zeros(1 + len(labels), bool)
        for binned in binnings:
            found |= finder.given_away(binned)
        if found.any():
            classes = [str(label) for label, given in zip(labels, found[1:], strict=True) if given]
            what = "the label" if found[0] else f"the class{'es' * (len(classes) > 1)} {listing(classes)}"
            source = candidates.sample.schema.sources(name)[-1]
            notes.append(
                f"Column {name!r} predicts {what} almost perfectly alone, which often means a leak. "
                f"If it is not known before the label is, train with {kind_option(source, 'ignore')}."
            )
    return notes


class _Finder:
    """Asks 1 + classes questions of a column: what the label is, and whether it is each class or another."""

    def __init__(self, candidates: Candidates) -> None:
        self.candidates, sample = candidates, candidates.sample
        self.rows = np.arange(min(len(sample), budgets.LEAK_ROWS, budgets.LEAK_CELLS // sample.n_classes))
        self.prior, self.labels = sample.targets.class_weights(), sample.targets.codes[self.rows]
        sizes = np.bincount(self.labels, minlength=sample.n_classes)
        self.mistakes_of_guessing = np.append(
            np.count_nonzero(self.labels != self.prior.argmax()), np.minimum(sizes, len(self.rows) - sizes)
        )

    def given_away(self, binned: BinnedColumn) -> np.ndarray:
        """Which questions the column answers, held out, as (1 + classes,)."""
        sample = self.candidates.sample
        asked = self.mistakes_of_guessing >= _FEWEST_MISTAKES
        if binned.n_levels * sample.n_classes > budgets.LEAK_TABLE_CELLS:
            return np.zeros_like(asked)
        if not (asked := asked & self._answered_in_sample(binned)).any():
            return asked
        scores = np.zeros((1, len(self.rows), sample.n_classes), np.float32)
        self.candidates.add_held_out([[binned]], sample.targets.weights, self.rows, scores)
        verdicts = (scores[0] + np.log(self.prior)).argmax(axis=1)
        wrong = verdicts != self.labels
        # A mistake misses one class, and falsely claims another.
        by_class = np.bincount(np.append(self.labels[wrong], verdicts[wrong]), minlength=sample.n_classes)
        return asked & (np.append(wrong.sum(), by_class) <= _SHARE_OF_MISTAKES * self.mistakes_of_guessing)

    def _answered_in_sample(self, binned: BinnedColumn) -> np.ndarray:
        n_rows = len(self.candidates.sample)
        counts = self.candidates.counts(binned.levels[None], binned.n_levels, np.ones(n_rows))
        by_class = np.minimum(counts, counts.sum(axis=1, keepdims=True) - counts).sum(axis=0)
        mistakes = np.append(n_rows - counts.max(axis=1).sum(), by_class)
        return mistakes <= _IN_SAMPLE_ERROR * np.append(n_rows, counts.sum(axis=0))
