"""Terms' evidence, laid out for the kernel that adds it up."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pusu import limits
from pusu.distributions.log_scores import LogScores
from pusu.evidence.likelihoods import Likelihood
from pusu.kernels.scores import add_term_scores
from pusu.runtime.arrays import lengths_to_indptr
from pusu.statistics.sparse_counts import CooCounts, SparseCounts, TermMatrix

_TERMS_AT_ONCE = 2**16
# A run with every class is quicker to add. It is used where it costs little more memory: for a term that is
# in at least this share of the classes, and for all terms of a table that is this small anyway.
_FULL_RUN_SHARE, _SMALL_TABLE_CELLS = 0.25, 2**16
_CLASS = np.min_scalar_type(-limits.CLASSES)  # the smallest signed type that holds any class


class EvidenceTable(NamedTuple):
    """See `add_term_scores` for the layout."""

    runs: np.ndarray
    classes: np.ndarray
    evidence: LogScores
    defaults: LogScores

    @classmethod
    def of(cls, counts: SparseCounts, likelihood: Likelihood, terms: np.ndarray) -> EvidenceTable:
        """The evidence of the given terms, numbered by their place in that list."""
        runs, classes, evidence, used = np.empty((len(terms), 3), np.int32), [], [], 0
        small = len(terms) * len(counts.rows) <= _SMALL_TABLE_CELLS
        for low in range(0, max(1, len(terms)), _TERMS_AT_ONCE):
            some = terms[low : low + _TERMS_AT_ONCE]
            groups, entries = counts.groups[some], counts.entries(some)
            seen = likelihood.evidence(some, groups, entries)
            if likelihood.dense:
                part = _dense_runs(seen, entries)
            else:
                part = _sparse_runs(seen, entries, groups, likelihood.defaults, small)
            runs[low : low + len(some)] = np.column_stack([used + part.starts, part.lengths, groups])
            classes.append(part.classes)
            evidence.append(part.evidence)
            used += len(part.classes)
        return cls(runs, np.concatenate(classes), LogScores.concatenate(evidence), likelihood.defaults)

    def add_scores(self, rows: TermMatrix, length_norm_power: float, scores: LogScores) -> np.ndarray:
        """Add to `scores` (rows, classes). Returns each row's number of known terms."""
        n_rows, n_classes = scores.finite.shape
        kernel = add_term_scores.for_workload((len(rows.indices) + n_rows) * (n_classes + 4))
        add = partial(kernel, rows.indptr, rows.indices, rows.data, self.runs, self.classes)
        known = np.zeros(n_rows, np.int64)
        add(self.evidence.finite, self.defaults.finite, length_norm_power, scores.finite, known)
        if self.has_zeros:
            scores.zeros = scores.zero_counts
            add(
                self.evidence.zero_counts,
                self.defaults.zero_counts,
                length_norm_power,
                scores.zeros,
                known.copy(),
            )
        return known

    @property
    def has_zeros(self) -> bool:
        return self.evidence.zeros is not None or self.defaults.zeros is not None


class _Runs(NamedTuple):
    starts: np.ndarray
    lengths: np.ndarray
    classes: np.ndarray
    evidence: LogScores


def _dense_runs(evidence: LogScores, entries: CooCounts) -> _Runs:
    """A term with no counts and no evidence gets no run, and so is unknown."""
    n_terms, n_classes = evidence.finite.shape
    known = (np.bincount(entries.terms, minlength=n_terms) > 0) | evidence.any(axis=1)
    unlisted = np.zeros(n_terms * n_classes, _CLASS)
    return _Runs(np.arange(n_terms) * n_classes, known * n_classes, unlisted, evidence.map(np.ravel))


def _sparse_runs(
    evidence: LogScores, entries: CooCounts, groups: np.ndarray, defaults: LogScores, small: bool
) -> _Runs:
    """`evidence` is of the entries, `groups` of the terms, and `defaults` of the groups."""
    n_terms, n_classes = len(groups), defaults.finite.shape[1]
    lengths = np.bincount(entries.terms, minlength=n_terms)
    ranks = np.arange(len(entries.terms)) - lengths_to_indptr(lengths)[entries.terms]
    full = lengths >= (1 if small else _FULL_RUN_SHARE * n_classes)
    lengths[full] = n_classes
    indptr = lengths_to_indptr(lengths)
    places = indptr[entries.terms] + np.where(full[entries.terms], entries.classes, ranks)
    classes = np.zeros(indptr[-1], _CLASS)
    classes[places] = entries.classes

    def laid_out(exceptions: np.ndarray, usual: np.ndarray) -> np.ndarray:
        values = np.zeros(indptr[-1])
        values[places] = exceptions
        values[indptr[:-1][full, None] + np.arange(n_classes)] += usual[groups[full]]
        return values

    return _Runs(indptr[:-1], lengths, classes, LogScores.combine(laid_out, evidence, defaults))
