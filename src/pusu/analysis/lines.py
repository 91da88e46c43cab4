"""A batch's evidence, gathered into the lines that a person reads: one for each column, pair or word.

Every number comes from the scorer. This only decides which line it is shown on.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pusu.analysis.wording import words_in
from pusu.distributions import bernoulli
from pusu.distributions.logs import real_log
from pusu.model.features import Bag, Terms, Text
from pusu.model.rules import Textbook
from pusu.model.scorer import FeatureScorer, Scored, Scorer
from pusu.runtime.arrays import lengths_to_indptr
from pusu.schema.batch import Batch


@dataclass
class ColumnLines:
    """Lines that every row has."""

    columns: list[tuple[str, ...]]
    evidence: np.ndarray  # (rows, lines, classes)
    part: FeatureScorer | None = None  # None for the Gaussian columns
    shares: Terms | None = None  # the terms of each row's each line


@dataclass
class WordLines:
    """Lines that depend on the row, in the order of their rows."""

    part: FeatureScorer
    rows: np.ndarray
    heads: np.ndarray  # the term that names each line
    times: np.ndarray  # that the row has it
    shares: Terms  # the terms that add to each line, and how much of each
    evidence: np.ndarray  # (lines, classes)
    absent: np.ndarray | None  # (rows, classes): of the words that a Bernoulli row lacks
    tokens: np.ndarray  # each token's line, or -1


def column_lines(scorer: Scorer, scored: Scored) -> Iterator[ColumnLines]:
    rows = len(scored.informed)
    if scored.numbers is not None:
        densities = scorer.normal.terms(scored.numbers[:, None, :]).transpose(2, 0, 1)
        yield ColumnLines([(column.name,) for column in scorer.numeric], densities)
    order = {column.name: place for place, column in enumerate(scorer.plan.columns)}
    for part, terms in zip(scorer.parts, scored.terms, strict=True):
        if isinstance(part.feature, Text | Bag):
            continue
        # A tuned column is binned in several ways, and so may a pair be.
        members: dict[tuple[str, ...], list[int]] = {}
        for group, names in enumerate(part.feature.groups):
            members.setdefault(tuple(sorted(names, key=order.__getitem__)), []).append(group)
        table = terms.terms.reshape(rows, -1)[:, np.concatenate(list(members.values()))]
        shares = Terms(
            lengths_to_indptr(np.tile([len(own) for own in members.values()], rows)), table.reshape(-1)
        )
        evidence = part.scores(shares, damped=False)[0]
        yield ColumnLines(list(members), evidence.reshape(rows, len(members), -1), part, shares)


def word_lines(scorer: Scorer, batch: Batch, scored: Scored) -> Iterator[WordLines]:
    for part, terms in zip(scorer.parts, scored.terms, strict=True):
        if isinstance(part.feature, Text):
            rows, heads, times, shares, tokens = words_in(part.feature, part.tally, batch)
        elif isinstance(part.feature, Bag):
            assert terms.values is not None
            held = np.flatnonzero(terms.values)
            rows = np.searchsorted(terms.pointers, held, "right") - 1
            heads, times, tokens = terms.terms[held], terms.values[held], held[:0]
            shares = Terms(np.arange(len(held) + 1), heads, times)
        else:
            continue
        evidence = part.scores(shares, damped=False)[0]
        if part.rule.damping:
            evidence *= (np.maximum(part.scores(terms)[1], 1) ** -part.rule.damping)[rows, None]
        absent = None
        if part.rule.base is not None:
            present = np.ones(batch.size, bool) if terms.present is None else terms.present
            evidence, absent = _with_absent(part, rows, heads, evidence, present)
        yield WordLines(part, rows, heads, times, shares, evidence, absent, tokens)


def _with_absent(
    part: FeatureScorer, rows: np.ndarray, heads: np.ndarray, evidence: np.ndarray, present: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The scorer starts from every word being absent, and corrects that for each word that is not.

    Moving the corrections back leaves P(present) on a word's line, and only absent words on theirs.
    """
    rule = part.rule
    assert isinstance(rule, Textbook) and rule.base is not None
    moved = rule.weight * bernoulli.log_absent(part.tally.dense(heads), part.tally.rows, rule.smoothing)
    absent = (present[:, None] * rule.base).astype(np.result_type(rule.base, moved))
    np.subtract.at(absent, rows, moved)
    return evidence + moved, absent


def runners_up(scores: np.ndarray, verdicts: np.ndarray) -> np.ndarray:
    """Each row's best other class, by score, since probabilities round to zero. A lone class is its own."""
    others = np.nan_to_num(real_log(scores))
    others[np.arange(len(verdicts)), verdicts] = -np.inf
    return others.argmax(axis=1)


def margin(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """How far evidence favours one class over another. What rules out both favours neither."""
    with np.errstate(invalid="ignore"):
        difference = real_log(ours) - real_log(theirs)
    return np.where(np.isnan(difference), 0.0, difference)
