"""The one scorer. Predictions, explanations and SQL all read their terms from here."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from pusu.distributions import gaussian, posterior
from pusu.distributions.logs import exact_log
from pusu.errors import PusuError
from pusu.kernels.scores import add_term_scores
from pusu.model.counts import Counts
from pusu.model.features import Bag, Feature, Terms, Text, numbers_of
from pusu.model.params import GAUSSIAN, Hyperparameters
from pusu.model.plan import Plan
from pusu.model.rules import Rule, rule_for
from pusu.runtime.arrays import lengths_to_indptr
from pusu.schema.batch import Batch
from pusu.statistics import matrices
from pusu.statistics.sparse_counts import SparseCounts

TIE_SLOPE = 1e-13  # favours earlier classes just enough that rounding cannot decide a tie
TINY = 1e-300  # keeps the logarithm of a probability finite
_TERMS_AT_ONCE = 2**16
_SCORES_AT_ONCE = 2**20
_MOST_DENSE_CELLS = 2**23


class Table(NamedTuple):
    """Evidence in the layout that `add_term_scores` reads."""

    runs: np.ndarray
    classes: np.ndarray
    evidence: np.ndarray
    defaults: np.ndarray


def build_table(tally: SparseCounts, rule: Rule, terms: np.ndarray) -> Table:
    """The evidence of the given terms, numbered by their place in that list."""
    width = len(tally.rows)
    runs = np.empty((len(terms), 3), np.int32)
    listed, evidence, used = [], [], 0
    for low in range(0, max(1, len(terms)), _TERMS_AT_ONCE):
        own = terms[low : low + _TERMS_AT_ONCE]
        groups, entries = tally.groups[own], tally.entries(own)
        seen = rule.evidence(own, groups, entries)
        lengths = np.bincount(entries.terms, minlength=len(own))
        if rule.dense:
            lengths = width * ((lengths > 0) | seen.any(axis=1))
            starts, values = np.arange(len(own) + 1) * width, seen.reshape(-1)
            classes = np.zeros(len(values), np.int16)
        else:
            ranks = np.arange(len(seen)) - lengths_to_indptr(lengths)[entries.terms]
            # A full stretch is quicker to add, and costs little more memory once a term is in many classes.
            full = (4 * lengths >= width) | (lengths > 0) & (len(terms) * width <= 2**16)
            lengths[full] = width
            starts = lengths_to_indptr(lengths)
            values, classes = (
                np.zeros(starts[-1], np.result_type(seen, rule.defaults)),
                np.zeros(starts[-1], np.int16),
            )
            places = starts[entries.terms] + np.where(full[entries.terms], entries.classes, ranks)
            values[places], classes[places] = seen, entries.classes
            values[starts[:-1][full, None] + np.arange(width)] += rule.defaults[groups[full]]
        runs[low : low + len(own)] = np.column_stack([used + starts[:-1], lengths, groups])
        listed.append(classes)
        evidence.append(values)
        used += len(values)
    values = np.concatenate(evidence)
    kind = np.result_type(values, rule.defaults)
    return Table(runs, np.concatenate(listed), values.astype(kind, copy=False), rule.defaults.astype(kind))


class FeatureScorer:
    def __init__(
        self, feature: Feature, tally: SparseCounts, classes: list[str], settings: Hyperparameters
    ) -> None:
        tally.arrange()
        self.feature, self.tally = feature, tally
        self.rule = rule_for(feature, tally, classes, settings)
        self.whole: Table | None = None
        self._derived = 0
        self._dense: matrices.Table | None = None

    def terms(self, batch: Batch) -> Terms:
        return self.feature.terms(batch, self.tally.vocabulary)

    def prepare(self, terms: int) -> None:
        """Derive the whole table, once deriving a few terms at a time has cost as much."""
        self._derived += terms + 1000
        size = len(self.tally.groups)
        affordable = not self.rule.dense or size * len(self.tally.rows) <= _MOST_DENSE_CELLS
        if self.whole is None and self._derived >= size and affordable:
            self.whole = build_table(self.tally, self.rule, np.arange(size))

    def scores(
        self, terms: Terms, damped: bool = True, onto: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's evidence for each class, apart from the rule's base, and its number of known terms.

        The evidence is added `onto` other scores, in place unless it makes them complex.
        """
        with self.tally.deriving:
            self.prepare(len(terms.terms))
        table, numbers = self.whole, terms.terms
        if table is None:
            used, places = np.unique(np.append(numbers, -1), return_inverse=True)
            table = build_table(self.tally, self.rule, used[1:])
            numbers = (places[:-1] - 1).astype(np.int32)
        rows, width = len(terms.pointers) - 1, len(self.tally.rows)
        scores, known = np.zeros((rows, width)) if onto is None else onto, np.zeros(rows, np.int64)
        scores = scores.astype(np.result_type(scores, table.evidence), copy=False)
        add = add_term_scores.for_workload((len(numbers) + rows) * (width + 4))
        add(terms.pointers, numbers, terms.values, *table, self.rule.damping * damped, scores, known)
        return scores, known

    def each(self, terms: np.ndarray) -> np.ndarray:
        """The evidence of one use of each term, as (terms, classes), before any damping."""
        return self.scores(Terms(np.arange(len(terms) + 1), terms.astype(np.int32)), damped=False)[0]

    def product(self, batch: Batch) -> np.ndarray:
        """`total` for a bag of counts, as a product of matrices."""
        assert isinstance(self.feature, Bag)
        with self.tally.deriving:
            self._dense = self._dense or matrices.Table(self.each(np.arange(self.feature.width)).T)
        base = np.zeros(len(self.tally.rows)) if self.rule.base is None else self.rule.base
        return self._dense.scores(self.feature.matrix(batch), base)[0]

    def total(self, terms: Terms, onto: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        scores, known = self.scores(terms, onto=onto)
        if (base := self.rule.base) is not None:
            scores = scores + (base if terms.present is None else terms.present[:, None] * base)
        return scores, known


@dataclass
class Scored:
    """A batch's scores, and what they were made from."""

    scores: np.ndarray  # (rows, classes), with the prior; complex without smoothing
    informed: np.ndarray  # the rows that had any known evidence
    numbers: np.ndarray | None  # of the Gaussian columns
    terms: list[Terms]  # of each feature


class Scorer:
    """Derived from the counts and the settings. It must be made afresh when the counts change."""

    def __init__(
        self, plan: Plan, features: Sequence[Feature], counts: Counts, settings: Hyperparameters
    ) -> None:
        self.plan, self.counts, self.settings = plan, counts, settings
        self.labels = list(counts.classes.values())
        self.prior = class_prior(features, counts, settings)
        self.log_prior = exact_log(self.prior)
        if settings.bias:
            self.log_prior = self.log_prior + np.array(
                [settings.bias.get(key, 0.0) for key in counts.classes]
            )
        self.numeric = plan.of_kind("gaussian")
        weighting = settings.weightings.get(GAUSSIAN)
        self.normal = gaussian.estimate(counts.moments, weighting.weights if weighting else None)
        self.parts = [
            FeatureScorer(feature, counts.tallies[feature.name], list(counts.classes), settings)
            for feature in features
        ]
        # The place of the class that is predicted only above a threshold, or -1.
        self.positive = int(counts.positions([settings.threshold.positive])[0]) if settings.threshold else -1

    def __reduce__(self) -> tuple[Any, ...]:
        return Scorer, (self.plan, [part.feature for part in self.parts], self.counts, self.settings)

    def score(self, batch: Batch, brief: bool = False) -> Scored:
        """If `brief`, only the scores are wanted."""
        scores = np.zeros((batch.size, len(self.labels)))
        informed, numbers, read = np.zeros(batch.size, bool), None, []
        if self.numeric:
            numbers = numbers_of(batch, self.numeric)
            self.normal.add_scores(numbers, scores)
            informed = (
                ~np.isnan(np.fmax.reduce(numbers, axis=1)) if np.isnan(numbers[:, 0]).any() else ~informed
            )
        for part in self.parts:
            if (
                brief
                and self.settings.smoothing
                and isinstance(part.feature, Bag)
                and part.feature.suits_dense(batch, len(self.labels))
            ):
                scores += part.product(batch)
                continue
            read.append(part.terms(batch))
            scores, known = part.total(read[-1], scores)
            informed |= known > 0
        scores = np.add(scores, self.log_prior, out=None if np.iscomplexobj(self.log_prior) else scores)
        return Scored(scores, informed, numbers, read)

    def probabilities(self, scored: Scored) -> np.ndarray:
        """This uses up `scored.scores`."""
        return posterior.probabilities(scored.scores, self.log_prior)

    def predict(self, batch: Batch) -> np.ndarray:
        return self.probabilities(self.score(batch, brief=True))

    def pieces(self, batch: Batch) -> Iterator[Batch]:
        """The batch in runs whose scores take little memory, however many classes there are."""
        step = max(1, _SCORES_AT_ONCE // len(self.labels))
        yield from (
            [batch]
            if batch.size <= step
            else (batch.part(low, low + step) for low in range(0, batch.size, step))
        )

    def decide(self, probabilities: np.ndarray, min_confidence: float | None = None) -> np.ndarray:
        """Each row's class, or -1 if it is less likely than `min_confidence`. Ties go to the first."""
        if min_confidence is not None:
            if not isinstance(min_confidence, Real) or not 0 <= float(min_confidence) <= 1:
                raise PusuError("The least confidence is a probability between 0 and 1, such as 0.9.")
            verdicts = self.decide(probabilities)
            return np.where(probabilities[np.arange(len(verdicts)), verdicts] >= min_confidence, verdicts, -1)
        if self.positive >= 0 and self.settings.threshold:
            passes = log_odds(probabilities, self.positive) > self.settings.threshold.log_odds
            probabilities = probabilities.copy()
            probabilities[:, self.positive] = np.where(passes, 2.0, -1.0)
        return (probabilities * (1 - TIE_SLOPE * np.arange(probabilities.shape[1]))).argmax(axis=1)


def log_odds(probabilities: np.ndarray, label: int) -> np.ndarray:
    """Of one class against the rest. Unlike its probability, this does not round to a tie near 1."""
    rest = probabilities @ (np.arange(probabilities.shape[1]) != label)
    return np.log(probabilities[:, label] + TINY) - np.log(rest + TINY)


def class_prior(features: Sequence[Feature], counts: Counts, settings: Hyperparameters) -> np.ndarray:
    prior, shares = settings.prior, counts.weights
    if isinstance(prior, dict):
        # A class that was learned after the prior was given takes its share of the rows.
        shares = np.array(
            [prior.get(key, share) for key, share in zip(counts.classes, shares / shares.sum(), strict=True)]
        )
    elif prior == "smoothed":
        shares = shares + settings.smoothing
    elif prior == "uniform":
        shares = np.ones(len(shares))
    elif prior == "tokens":
        worded = [
            counts.tallies[feature.name].totals[0] for feature in features if isinstance(feature, Text | Bag)
        ]
        shares = sum(worded, 0 * shares)
    return shares / shares.sum() if shares.any() else np.full(len(shares), 1 / len(shares))
