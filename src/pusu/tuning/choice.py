"""Choosing a table's columns and pairs, round by round, and a weight for every source of evidence."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pusu.runtime.threads import ordered_map
from pusu.tuning.newton import Fit, Problem, fit_weights
from pusu.tuning.tables import Candidate, Table, errors_of

ROUNDS, PAIRS_PER_ROUND = 3, 20
_RIDGE = 1.5
_LEAST_GAIN = 2.0  # in log likelihood
# Past this many, a wide table's weaker columns share weights.
_OWN_WEIGHTS, _SHARED_WEIGHTS = 100, 8


class Sources(NamedTuple):
    """Held-out evidence that is always on offer: a text's blocks, or a kind that the user chose."""

    evidence: np.ndarray  # (sources, rows, classes)
    ridge: np.ndarray
    signed: np.ndarray


@dataclass
class Choice:
    """Weights are for the fixed sources, then for each bundle of a table's candidates."""

    table: Table
    fixed: Sources
    fit: Fit
    bundles: list[list[Candidate]] = field(default_factory=list)

    def evidence(self, counted: np.ndarray, rows: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
        """Every source's evidence for some rows, given that of the first few sources if it is `known`."""
        known = self.fixed.evidence.take(rows, axis=1) if known is None else known
        fresh = self.bundles[len(known) - len(self.fixed.ridge) :]
        if not fresh:
            return known
        evidence = np.empty((len(known) + len(fresh), *known.shape[1:]), np.float32)
        evidence[: len(known)] = known

        def fill(place: int) -> None:
            evidence[len(known) + place] = sum(
                self.table.evidence(one, counted, rows) for one in fresh[place]
            )

        list((ordered_map if known.shape[1] * known.shape[2] > 30_000 else map)(fill, range(len(fresh))))
        return evidence

    def refit(self, evidence: np.ndarray, rows: np.ndarray, log_prior: np.ndarray) -> None:
        units, extra = self.table.units, len(self.bundles)
        # A class's only row has nothing left to be recognised by.
        weights = units.weights[rows] * (np.bincount(units.labels)[units.labels[rows]] > 1)
        ridge = np.append(self.fixed.ridge, np.full(extra, _RIDGE))
        signed = np.append(self.fixed.signed, np.zeros(extra, bool))
        self.fit = fit_weights(
            Problem(evidence, units.labels[rows], weights, log_prior, ridge, signed), self.fit
        )

    def try_all_together(
        self, evidence: np.ndarray, counted: np.ndarray, rows: np.ndarray, log_prior: np.ndarray
    ) -> np.ndarray:
        """Offer every column under one weight: many that are too weak alone may tell together."""
        before = self.fit
        self.bundles.append([(own[0],) for own in self.table.alone.values()])
        wider = self.evidence(counted, rows, evidence)
        self.refit(wider, rows, log_prior)
        if self.fit.loss < before.loss - _LEAST_GAIN:
            return wider
        self.fit, self.bundles = before, self.bundles[:-1]
        return evidence

    def drop_unused(self) -> np.ndarray:
        """Forget the bundles that have no weight, and say which sources stay."""
        fixed = len(self.fixed.ridge)
        kept = (self.fit.weights > 0) | (np.arange(len(self.fit.weights)) < fixed)
        self.bundles = [bundle for bundle, stays in zip(self.bundles, kept[fixed:], strict=True) if stays]
        self.fit = self.fit._replace(weights=self.fit.weights[kept])
        return kept


def choose(
    table: Table, fixed: Sources, counted: np.ndarray, rows: np.ndarray, log_prior: np.ndarray
) -> Choice:
    """Fit to `rows`, with counts from the rows that `counted` weighs."""
    units = table.units
    choice = Choice(table, fixed, Fit(np.zeros(len(fixed.ridge)), np.zeros(len(log_prior))))
    evidence = choice.evidence(counted, rows)
    if len(evidence):
        choice.refit(evidence, rows, log_prior)
    ranked: list[str] = []
    admitted: set[str] = set()
    tried: set[tuple[int, ...]] = set()
    for turn in range(1 + ROUNDS if table.alone else 0):
        errors = errors_of(choice.fit.predict(evidence, log_prior), units.labels[rows], units.weights[rows])
        promising, telling = table.telling_columns(rows, errors)
        ranked = ranked or promising
        pairs: dict[tuple[str, ...], Candidate] = {}
        for pair in table.telling_pairs(ranked, admitted, rows, errors) if turn else ():
            if len(pairs) < PAIRS_PER_ROUND and tuple(map(id, pair)) not in tried:
                pairs.setdefault(tuple(coded.side.column for coded in pair), pair)
        tried |= {tuple(map(id, pair)) for pair in pairs.values()}
        # A pair corrects what its columns say apart, so they come in with it.
        fresh = [
            name
            for name in dict.fromkeys([*telling, *(name for key in pairs for name in key)])
            if name not in admitted
        ]
        admitted.update(fresh)
        if turn and not fresh and not pairs:
            break
        alone: list[Candidate] = [(coded,) for name in fresh for coded in table.alone[name]]
        own = _OWN_WEIGHTS // (1 + 3 * bool(turn)) if table.wide else len(alone)
        choice.bundles += [[candidate] for candidate in [*alone[:own], *pairs.values()]]
        step = -(-len(alone) // _SHARED_WEIGHTS) or 1
        choice.bundles += [alone[low : low + step] for low in range(own, len(alone), step)]
        evidence = choice.evidence(counted, rows, evidence)
        choice.refit(evidence, rows, log_prior)
        if turn == 0 and len(table.alone) > 2:
            evidence = choice.try_all_together(evidence, counted, rows, log_prior)
        evidence = evidence[choice.drop_unused()]
    return choice
