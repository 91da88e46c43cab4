"""Textbook evidence for each row of the sample, from the counts of the other folds."""

from collections.abc import Iterator, Sequence

import numpy as np

from pusu.distributions import gaussian
from pusu.model.counts import count_feature
from pusu.model.features import Feature, Terms, numbers_of
from pusu.model.params import Hyperparameters
from pusu.model.plan import Plan
from pusu.model.scorer import FeatureScorer
from pusu.runtime.arrays import concat_ranges, lengths_to_indptr
from pusu.runtime.threads import ordered_map
from pusu.statistics.vocabulary import Vocabulary
from pusu.tuning.units import FOLDS, Units


def _folds(units: Units, rows: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The weights to count with, and which of the first `rows` rows to score."""
    for fold in range(FOLDS):
        yield units.weights * units.unit * (units.folds != fold), np.flatnonzero(units.folds[:rows] == fold)


def _rows_of(terms: Terms, rows: np.ndarray) -> Terms:
    lengths = np.diff(terms.pointers)[rows]
    places = concat_ranges(terms.pointers[rows], lengths)
    values, present = (
        None if part is None else part[at] for part, at in ((terms.values, places), (terms.present, rows))
    )
    return Terms(lengths_to_indptr(lengths), terms.terms[places], values, present)


def crossed_terms(feature: Feature, units: Units, rows: int, smoothings: Sequence[float]) -> np.ndarray:
    """As (smoothings, rows, classes)."""
    vocabulary, classes = Vocabulary(), list(units.classes)
    terms = feature.terms(units.batch, vocabulary, grow=True)
    groups = vocabulary.groups[: vocabulary.size] if feature.fixed is None else feature.fixed
    evidence = np.zeros(
        (len(smoothings), rows, len(classes)), np.float64 if all(smoothings) else np.complex128
    )

    def score(fold: tuple[np.ndarray, np.ndarray]) -> None:
        weights, held = fold
        tally = count_feature(feature, terms, groups, units.labels, weights, len(classes))
        asked = _rows_of(terms, held)
        if feature.fixed is None:  # terms that only this fold has are unknown
            seen = np.append(tally.term_totals() > 0, False)
            tally = tally.select(np.flatnonzero(seen))
            asked = asked._replace(
                terms=np.where(seen, np.cumsum(seen) - 1, -1).astype(np.int32)[asked.terms]
            )
        for place, smoothing in enumerate(smoothings):
            evidence[place, held] = FeatureScorer(feature, tally, classes, Hyperparameters(smoothing)).total(
                asked
            )[0]

    list(ordered_map(score, _folds(units, rows)))
    return evidence


def crossed_numbers(plan: Plan, units: Units, rows: int, parts: Sequence[Sequence[int]]) -> np.ndarray:
    """The summed evidence of each list of Gaussian columns, as (lists, rows, classes)."""
    numbers, classes = numbers_of(units.batch, plan.of_kind("gaussian")), len(units.classes)
    evidence = np.zeros((len(parts), rows, classes))
    for weights, held in _folds(units, rows):
        normal = gaussian.estimate(gaussian.Moments.count(numbers, units.labels, weights, classes))
        for place, part in enumerate(parts):
            scores = np.zeros((len(held), classes))
            own = gaussian.Normal(normal.mean[:, part], normal.variance[:, part], normal.weights[part])
            own.add_scores(np.ascontiguousarray(numbers[held[:, None], part]), scores)
            evidence[place, held] = scores
    return evidence
