"""Tuned mode from end to end: from a sample's held-out evidence to grids, weights and honest scores."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from pusu.cells import holders
from pusu.distributions.posterior import probabilities
from pusu.model.features import Feature, Text, features_of
from pusu.model.params import GAUSSIAN, Weighting
from pusu.model.plan import Grid, Plan, Side
from pusu.statistics.sparse_counts import SparseCounts
from pusu.tuning import choice as choosing
from pusu.tuning.choice import Choice, Sources, choose
from pusu.tuning.crossed import crossed_numbers, crossed_terms
from pusu.tuning.newton import Fit
from pusu.tuning.outlook import HeldOut
from pusu.tuning.tables import WIDE, Table, errors_of
from pusu.tuning.texts import source_count, text_sources, text_weighting
from pusu.tuning.units import FOLDS, Units

# Tuning's cost stops growing at these.
_EVIDENCE_CELLS = 40_000_000
_TEXT_BYTES = 8 * 2**20
_TEXT_ROWS = 12_000
# The estimate wants this many held-out rows; a threshold takes all that there are.
_HELD_OUT_ROWS = 3000
_SMOOTHING = 0.7
_TEXTBOOK_SMOOTHINGS = (1.0, 0.3, 0.1, 0.03)


@dataclass
class Tuned:
    grids: tuple[Grid, ...]
    weightings: dict[str, Weighting]
    bias: dict[str, float]
    held: HeldOut


class Tuner:
    def __init__(
        self,
        plan: Plan,
        units: Units,
        smoothing: float | None,
        thorough: bool,
        pooled: Sequence[Collection[str]] = (),
    ) -> None:
        self.plan, self.units, self.smoothing, self.thorough = plan, units, smoothing, thorough
        numeric = [column.name for column in plan.of_kind("gaussian")]
        # Each list of Gaussian columns shares a weight.
        self.normal_parts = [[at for at, name in enumerate(numeric) if name in names] for names in pooled]
        if not pooled and numeric:
            self.normal_parts = (
                [[at] for at in range(len(numeric))] if len(numeric) <= WIDE else [list(range(len(numeric)))]
            )
        self.table = Table(plan, units, smoothing or _SMOOTHING)
        features, classes = features_of(plan), len(units.classes)
        self.texts = [feature for feature in features if isinstance(feature, Text) and feature.column.blocks]
        self.textbook = [
            feature for feature in features if feature not in self.texts and feature.name != "categories"
        ]
        self.weightings = {
            feature.name: text_weighting(feature, classes, smoothing) for feature in self.texts
        }
        sources = sum(source_count(feature, self.weightings[feature.name]) for feature in self.texts)
        sources += (
            min(2 * WIDE, sum(map(len, self.table.alone.values())))
            + len(self.textbook)
            + len(self.normal_parts)
        )
        sources += choosing.ROUNDS * choosing.PAIRS_PER_ROUND // 2 * bool(self.table.alone)
        most = _EVIDENCE_CELLS / (max(1, sources) * classes)
        if self.texts and not thorough:
            size = sum(holders.size_of(units.batch[feature.column.name]) for feature in self.texts)
            most = min(most, _TEXT_ROWS, _TEXT_BYTES * len(units) / size)
        self.rows = np.arange(min(len(units), max(200, int(most))))  # that weights are fitted to
        self.log_prior = np.log((units.class_weights() + 1) / (units.weights.sum() + classes))

    def tune(self, tallies: dict[str, SparseCounts], copies: np.ndarray) -> Tuned:
        """`tallies` are the texts' counts in the whole input, and `copies` each row's weight in them."""
        units, rows = self.units, self.rows
        fixed = self._fixed_sources(tallies, copies)
        sources = Sources(*map(np.concatenate, zip(self._no_sources(), *fixed.values(), strict=True)))
        sizes = {name: len(own.ridge) for name, own in fixed.items()}
        del fixed
        folds = FOLDS if self.thorough else min(FOLDS, -(-_HELD_OUT_ROWS * FOLDS // len(rows)))
        if not self.thorough:
            effort = (
                len(self.table.alone) * (len(rows) * len(units.classes) + 5000)
                + 100 * len(units.classes) ** 2
            )
            folds = max(1, min(folds, 20_000_000 // effort))
        held_rows, held_evidence = [], []
        for fold in range(folds):
            counted, inside = units.weights * (units.folds != fold), units.folds[rows] != fold
            choice = choose(self.table, sources, counted, rows[inside], self.log_prior)
            held_rows.append(rows[~inside])
            held_evidence.append(choice.fit.scores(choice.evidence(units.weights, held_rows[-1])))
        if folds > 1:
            choice = choose(self.table, sources, units.weights, rows, self.log_prior)
        else:  # so many rows that a fifth more would hardly change the choices
            choice.refit(choice.evidence(units.weights, rows), rows, self.log_prior)
            choice.drop_unused()
        held = HeldOut(np.concatenate(held_rows), np.concatenate(held_evidence))
        caution = self._caution(held)
        choice.fit = Fit(choice.fit.weights * caution, choice.fit.bias * caution)
        return self._result(choice, sizes, held._replace(evidence=held.evidence * caution))

    def _no_sources(self) -> Sources:
        return Sources(
            np.zeros((0, len(self.rows), len(self.units.classes)), np.float32), np.zeros(0), np.zeros(0, bool)
        )

    def _fixed_sources(self, tallies: dict[str, SparseCounts], copies: np.ndarray) -> dict[str, Sources]:
        units, size = self.units, len(self.rows)
        fixed = {}
        for text in self.texts:
            given = (units.batch.take(self.rows), units.labels[:size], copies)
            self.weightings[text.name], fixed[text.name] = text_sources(
                text, tallies[text.name], self.weightings[text.name], *given
            )
        for feature in self.textbook:
            fixed[feature.name] = self._best_smoothed(feature)
        if self.normal_parts:
            self.weightings[GAUSSIAN] = Weighting("textbook", [])
            fixed[GAUSSIAN] = _as_sources(crossed_numbers(self.plan, units, size, self.normal_parts))
        return fixed

    def _best_smoothed(self, feature: Feature) -> Sources:
        smoothings = (
            [self.smoothing]
            if self.smoothing
            else [value * self.units.unit for value in _TEXTBOOK_SMOOTHINGS]
        )
        evidence = crossed_terms(feature, self.units, len(self.rows), smoothings)
        right = (evidence + self.log_prior).argmax(axis=2) == self.units.labels[self.rows]
        best = int((right @ self.units.weights[self.rows]).argmax())
        self.weightings[feature.name] = Weighting("textbook", [], smoothings[best])
        return _as_sources(evidence[best : best + 1])

    def losses(self, held: HeldOut, factor: float = 1.0) -> np.ndarray:
        """Each held-out row's weighted log loss. A class's only row has nothing to be recognised by."""
        labels = self.units.labels[held.rows]
        weights = self.units.weights[held.rows] * (np.bincount(self.units.labels)[labels] > 1)
        predicted = probabilities(held.evidence * factor + self.log_prior, self.log_prior)
        return -weights * np.log(predicted[np.arange(len(labels)), labels] + 1e-12)

    def beats(self, held: HeldOut, usual_loss: float) -> bool:
        """Bins are safer against outliers, so they stay unless normal densities are clearly better."""
        gain = usual_loss - self.losses(held).mean()
        return bool(gain > 0.05 * usual_loss and gain * len(held.rows) > 3)

    def rival(self, asked: Collection[str]) -> Tuner | None:
        """The same with normal densities in place of bins. Where they fit, they need far fewer rows."""
        names = [column.name for column in self.plan.of_kind("binned") if column.name not in asked]
        few = len(self.units) < 500 * max(len(self.units.classes), len(names) / 5, 4)
        if not (names and few) or self.texts or self.normal_parts:
            return None
        guesses = np.tile(np.exp(self.log_prior), (len(self.rows), 1))
        errors = errors_of(guesses, self.units.labels[self.rows], self.units.weights[self.rows])
        different = set(names) & set(self.table.alone)
        pooled = [
            own
            for own in (different & set(self.table.telling_columns(self.rows, errors)[1]), different)
            if own
        ]
        columns = tuple(
            replace(column, kind="gaussian") if column.name in different else column
            for column in self.plan.columns
        )
        return (
            Tuner(replace(self.plan, columns=columns), self.units, self.smoothing, self.thorough, pooled)
            if pooled
            else None
        )

    def _caution(self, held: HeldOut) -> float:
        """A factor for all weights. Choices fit their own rows a little too well, and noise far too well."""

        def loss(factor: float) -> float:
            return self.losses(held, factor).sum() + (1 - factor) ** 2

        factors = np.linspace(1, 0, 21).tolist()
        return next((one for one, less in pairwise(factors) if loss(one) <= loss(less)), 0.0)

    def _result(self, choice: Choice, sizes: dict[str, int], held: HeldOut) -> Tuned:
        weights, weightings = choice.fit.weights.tolist(), {}
        for name, size in sizes.items():
            own, weights = weights[:size], weights[size:]
            if name == GAUSSIAN:
                own = np.bincount(
                    np.concatenate(self.normal_parts),
                    np.repeat(own, [len(part) for part in self.normal_parts]),
                    len(self.plan.of_kind("gaussian")),
                ).tolist()
            weightings[name] = replace(self.weightings[name], weights=own)
        by_grid: defaultdict[Grid, float] = defaultdict(float)
        for bundle, weight in zip(choice.bundles, weights, strict=True):
            for candidate in bundle:
                by_grid[tuple(coded.side for coded in candidate)] += weight
        shrunk = Weighting("shrunk", [], self.table.smoothing, self.units.unit)
        if categorical := self.plan.of_kind("categorical"):
            weightings["categories"] = replace(
                shrunk, weights=[by_grid.pop((Side(column.name),), 0.0) for column in categorical]
            )
        if by_grid:
            weightings["grids"] = replace(shrunk, weights=list(by_grid.values()))
        return Tuned(
            tuple(by_grid),
            weightings,
            dict(zip(self.units.classes, choice.fit.bias.tolist(), strict=True)),
            held,
        )


def _as_sources(evidence: np.ndarray) -> Sources:
    # A far outlier's density would overflow single precision.
    evidence = np.maximum(
        np.nan_to_num(evidence, neginf=-1e300)
        - np.nan_to_num(evidence, neginf=-1e300).max(axis=2, keepdims=True),
        -1e4,
    )
    return Sources(evidence.astype(np.float32), np.ones(len(evidence)), np.zeros(len(evidence), bool))


def plain_held_out(plan: Plan, units: Units, smoothing: float) -> HeldOut:
    rows = min(len(units), max(1000, 4_000_000 // len(units.classes)))
    parts = [crossed_terms(feature, units, rows, [smoothing]) for feature in features_of(plan)]
    if numeric := plan.of_kind("gaussian"):
        parts.append(crossed_numbers(plan, units, rows, [range(len(numeric))]))
    return HeldOut(np.arange(rows), sum((part[0] for part in parts), np.zeros((rows, len(units.classes)))))
