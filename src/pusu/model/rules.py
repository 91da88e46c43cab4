"""From a feature's counts to its evidence: by the textbook, or as tuning chose."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from pusu.distributions import bernoulli, complement, multinomial, shrunk
from pusu.kernels.heldout import band_of, vote_of
from pusu.model.features import Feature, Grids
from pusu.model.params import Hyperparameters, Weighting
from pusu.runtime.arrays import remainder
from pusu.statistics.sparse_counts import CooCounts, SparseCounts


class Rule(ABC):
    defaults: np.ndarray  # (groups, classes): a known term's evidence for a class that it was never seen in
    base: np.ndarray | None = None  # each class's evidence from a row that has no term
    damping = 0.0  # a row's evidence is divided by its number of known terms to this power
    dense = False

    @abstractmethod
    def evidence(self, terms: np.ndarray, groups: np.ndarray, entries: CooCounts) -> np.ndarray:
        """Each entry's evidence on top of the default; or if `dense`, all evidence as (terms, classes)."""


class Textbook(Rule):
    def __init__(self, family: str, tally: SparseCounts, smoothing: float, weight: float) -> None:
        self.family, self.tally, self.smoothing, self.weight = family, tally, smoothing, weight
        self.mass = smoothing * tally.sizes
        self.others = remainder(tally.totals.sum(axis=1, keepdims=True), tally.totals)
        groups, classes = np.arange(len(tally.totals))[:, None], np.arange(len(tally.rows))
        self.defaults = self._of(np.zeros(tally.totals.shape), 1.0, groups, classes)
        if family == "bernoulli":
            _, classes, counts = tally.entries()
            absent = bernoulli.log_absent(counts, tally.rows[classes], smoothing)
            unseen = len(tally.groups) - np.bincount(classes, minlength=len(tally.rows))
            base = unseen * bernoulli.log_absent(0.0, tally.rows, smoothing) + np.bincount(
                classes, absent.real, len(unseen)
            )
            if np.iscomplexobj(absent):
                base = base + 1j * np.bincount(classes, absent.imag, len(unseen))
            self.base = weight * base

    def _of(
        self, counts: np.ndarray, totals: np.ndarray | float, groups: np.ndarray, classes: np.ndarray
    ) -> np.ndarray:
        if self.family == "bernoulli":
            given = (counts, self.tally.rows[classes], self.smoothing)
            logs = bernoulli.log_present(*given) - bernoulli.log_absent(*given)
        elif self.family == "complement":
            logs = complement.evidence(
                counts, totals, self.others[groups, classes], self.smoothing, self.mass[groups]
            )
        else:
            logs = multinomial.log_likelihood(
                counts, self.tally.totals[groups, classes], self.smoothing, self.mass[groups]
            )
        return self.weight * logs

    def evidence(self, terms: np.ndarray, groups: np.ndarray, entries: CooCounts) -> np.ndarray:
        where = groups[entries.terms], entries.classes
        if self.family != "complement":
            return self._of(entries.counts, 1.0, *where) - self.defaults[where]
        # This leaves out a part that is the same for every class, and so keeps the table sparse.
        totals = np.bincount(entries.terms, entries.counts)[entries.terms]
        return self._of(entries.counts, totals, *where) - self._of(0 * totals, totals, *where)


class Shrunk(Rule):
    dense = True

    def __init__(
        self, feature: Feature, tally: SparseCounts, weighting: Weighting, units: np.ndarray
    ) -> None:
        self.feature, self.tally, self.smoothing, self.units = feature, tally, weighting.smoothing, units
        self.weights = np.reshape(weighting.weights, len(feature.groups))
        self.defaults = np.zeros(tally.totals.shape)

    def evidence(self, terms: np.ndarray, groups: np.ndarray, entries: CooCounts) -> np.ndarray:
        if isinstance(self.feature, Grids):
            logs, starts = np.empty((len(terms), len(self.units))), self.feature.starts
            for places in (
                np.split(np.arange(len(terms)), np.flatnonzero(np.diff(groups)) + 1) if len(terms) else ()
            ):
                group = groups[places[0]]
                counts = self.tally.dense(np.arange(starts[group], starts[group + 1])) / self.units
                blurs = tuple(side.blur for side in self.feature.grids[group])
                counts = counts.reshape(*self.feature.shapes[group], -1)
                logs[places] = shrunk.grid_evidence(
                    counts, blurs, self.smoothing, terms[places] - starts[group]
                )
        else:
            expected = shrunk.shares(self.tally.totals[groups] / self.units)
            logs = np.log(shrunk.lift(self.tally.dense(terms) / self.units, expected, self.smoothing))
        return self.weights[groups, None] * logs


class Blocks(Rule):
    """Tuned text. Each block and band has a weight for the log lift of a term, and one for its vote."""

    damping = 0.5

    def __init__(self, tally: SparseCounts, weighting: Weighting) -> None:
        self.unit, self.smoothing = weighting.unit, weighting.smoothing
        self.bands = np.array(weighting.totals, np.float64), np.array(weighting.skews, np.float64)
        self.shape = (len(tally.totals), (len(weighting.totals) + 1) * (len(weighting.skews) + 1), 2)
        self.shares = shrunk.shares(tally.totals + 1e-3 * self.unit)
        weights = np.array(weighting.weights or np.zeros(np.prod(self.shape) + self.shape[0]))
        self.weights = weights[: -self.shape[0]].reshape(self.shape)
        # A class with more text has seen more terms; this evens that out.
        self.lean = np.log(self.shares) - np.log(self.shares).mean(axis=1, keepdims=True)
        self.defaults = weights[-self.shape[0] :, None] * self.lean

    def measure(self, groups: np.ndarray, entries: CooCounts) -> tuple[np.ndarray, ...]:
        """Each term's total and sum of count²/share, and each entry's count/share and log lift."""
        counts = entries.counts / self.unit
        scaled = counts / self.shares[groups[entries.terms], entries.classes]
        totals, squares = (
            np.bincount(entries.terms, part, len(groups)) for part in (counts, counts * scaled)
        )
        return totals, squares, scaled, np.log1p(scaled / self.smoothing)

    def evidence(self, terms: np.ndarray, groups: np.ndarray, entries: CooCounts) -> np.ndarray:
        totals, squares, scaled, lifts = self.measure(groups, entries)
        weights = self.weights[groups, band_of(np.maximum(totals, 1e-100), squares, *self.bands)][
            entries.terms
        ]
        return weights[:, 0] * lifts + weights[:, 1] * vote_of(scaled, totals[entries.terms])


def rule_for(feature: Feature, tally: SparseCounts, classes: list[str], settings: Hyperparameters) -> Rule:
    weighting = settings.weightings.get(feature.name)
    if weighting is None:
        return Textbook(feature.family, tally, settings.smoothing, 1.0)
    if weighting.rule == "textbook":
        return Textbook(feature.family, tally, weighting.smoothing, weighting.weights[0])
    if weighting.rule == "shrunk":
        return Shrunk(
            feature, tally, weighting, np.array([weighting.units.get(key, weighting.unit) for key in classes])
        )
    return Blocks(tally, weighting)
