"""Tuned mode from end to end. Its steps, as the literature names them:

1. Leave-one-out or k-fold evidence from each feature (`Feature.held_out`), and from each candidate table.
2. Forward selection of tables by a score test under false-discovery control (`selection`, `screening`).
3. Stacking: non-negative, L2-penalised logistic regression on that evidence (`newton`).
4. Nested cross-validation of steps 2 and 3, which gives scores that they did not flatter. With many rows
   it is approximate.
5. Temperature scaling on those scores (`calibration`). The estimate and the threshold come from them too.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property, partial

import numpy as np
from msgspec.structs import replace

from pusu.distributions.log_scores import LogScores
from pusu.distributions.priors import Prior
from pusu.evidence.binning import Binning
from pusu.evidence.held_out import FOLDS, DedupedSample, FullCounts, HeldOutTask, StackingFeatures
from pusu.evidence.params import FeatureParams, LogRatioParams
from pusu.evidence.protocol import Feature
from pusu.evidence.score_test import gradients_and_hessians
from pusu.features.catalog import features_for, registered_place
from pusu.model.params import Hyperparameters
from pusu.model.plan import Plan
from pusu.runtime.threads import ordered_map
from pusu.tuning import budgets, tying
from pusu.tuning.calibration import OutOfFold, Tuned, fit_inverse_temperature
from pusu.tuning.candidates import Candidates
from pusu.tuning.newton import fits_without
from pusu.tuning.screening import Screened, screen_main_effects
from pusu.tuning.selection import StackedModel, Stage, forward_select
from pusu.tuning.tables import CountedTables

_TABLE_SMOOTHING = 0.7
# Normal densities are tried where there are fewer rows than this for each class, or for each five columns.
_FEW_ROWS, _COLUMNS_PER_CLASS, _FEWEST_CLASSES_ASSUMED = 500, 5, 4
# Bins are safer against outliers, so densities must cut the loss by this share, and by this much in all.
_CLEARLY_BETTER, _LEAST_TOTAL_GAIN = 0.05, 3


class Tuner:
    def __init__(
        self,
        plan: Plan,
        sample: DedupedSample,
        smoothing: float | None,
        thorough: bool,
        set_aside: Collection[str] = (),
        weight_groups: Sequence[Collection[str]] = (),
        counted: CountedTables | None = None,
    ) -> None:
        """`thorough` holds out as many rows as it can, which a threshold needs.

        The columns `set_aside` are left to the caller. Given the tables that are `counted`, it keeps to
        those.
        """
        self.plan, self.sample, self.thorough, self.set_aside = plan, sample, thorough, set_aside
        self.log_prior = np.log(Prior(sample.targets.class_weights(), smoothing=1).shares)
        self.task = HeldOutTask(sample, self.log_prior, smoothing, weight_groups)
        selectable = [column.name for column in plan.counted if column.kind in ("categorical", "binned")]
        selectable = [name for name in selectable if name not in set_aside]
        self.counted, binnings = counted, counted.binnings() if counted else None
        columns = selectable if binnings is None else list(binnings)
        self.candidates = Candidates(sample, columns, smoothing or _TABLE_SMOOTHING, binnings)
        self.spare = self.candidates
        # The caller counts these in the whole input, before `tune`.
        self.precounted = [feature for feature in plan.features if feature.needs_full_counts]
        self.groups = tying.tied_groups(self.plan.features)
        self.n_weights = sum(
            tying.n_weights([self.plan.features[at] for at in group], self.task) for group in self.groups
        ) + budgets.expected_table_features(sum(map(len, self.candidates.main_effects.values())))
        self.rows = np.arange(self._n_fitted_rows())

    def _n_fitted_rows(self) -> int:
        texts = () if self.thorough else (name for feature in self.precounted for name in feature.columns)
        text_bytes = sum(map(self.sample.batch.nbytes, texts))
        return budgets.fitted_rows(len(self.sample), self.n_weights, self.sample.n_classes, text_bytes)

    def tune(self, full_counts: Sequence[FullCounts]) -> Tuned:
        """`full_counts` are those of the `precounted` features."""
        given = iter(full_counts)
        counts = [next(given) if feature.needs_full_counts else None for feature in self.plan.features]
        offers = [
            tying.offer(
                (self.plan.features[at].held_out(self.task, len(self.rows), counts[at]) for at in group),
                len(group),
            )
            for group in self.groups
        ]
        sizes, to_params = [len(own.features.ridge) for own in offers], [own.to_params for own in offers]
        offered = StackingFeatures.concatenate(
            [own.features for own in offers], len(self.rows), self.sample.n_classes
        )
        del offers  # their evidence is large, and has been copied

        model, out_of_fold = self._nested_cross_validation(offered)
        inverse_temperature = fit_inverse_temperature(
            out_of_fold, self.sample, self.log_prior, bool(self.candidates.main_effects)
        )
        out_of_fold = out_of_fold.scaled(inverse_temperature)

        *by_group, of_tables = np.split(model.fit.weights * inverse_temperature, np.cumsum(sizes, dtype=int))
        tables = self._selected_tables(model, of_tables)
        by_place: dict[int, FeatureParams] = {}
        for group, convert, weights in zip(self.groups, to_params, by_group, strict=True):
            by_place |= zip(group, convert(weights), strict=True)
        own_params = [by_place[place] for place in range(len(self.plan.features))]
        bias = dict(
            zip(self.sample.targets.classes, (model.fit.bias * inverse_temperature).tolist(), strict=True)
        )
        pairs = [*tables, *zip(self.plan.features, own_params, strict=True)]
        ordered = sorted(pairs, key=lambda pair: registered_place(pair[0]))
        return Tuned(
            replace(self.plan, features=tuple(feature for feature, _ in ordered)),
            Hyperparameters(features=tuple(params for _, params in ordered), bias=bias),
            out_of_fold,
            model.scores * inverse_temperature,
        )

    def _nested_cross_validation(self, offered: StackingFeatures) -> tuple[StackedModel, OutOfFold]:
        """The model fitted to all rows, and each fold's scores from a model selected without it."""
        sample, rows, weights = self.sample, self.rows, self.sample.targets.weights
        n_columns = len(self.candidates.main_effects)
        n_folds = budgets.outer_folds(len(rows), n_columns, sample.n_classes)
        if self.thorough or sample.n_groups < min(budgets.FEW_GROUPS, len(sample)):
            n_folds = FOLDS
        n_rejected = len(self.screened.failed) if n_columns else 0
        if budgets.one_step_suffices(
            sample.n_groups, sample.n_classes, n_columns, n_rejected, bool(self.precounted)
        ):
            return self._approximate_cross_validation(offered, n_folds)

        def select(fold: int | None, guide: Sequence[Stage]) -> StackedModel:
            kept = sample.folds != fold if fold is not None else np.ones(len(sample), bool)
            # Without tables, copying the offered evidence would cost more than it saves.
            fitted = rows[kept[rows]] if n_columns else rows
            return forward_select(self.candidates, offered, self.log_prior, weights * kept, fitted, guide)

        def hold_out(fold: int, model: StackedModel) -> tuple[np.ndarray, np.ndarray]:
            held = rows[sample.folds[rows] == fold]
            if not n_columns:  # the fit scored every row, and gave these no weight
                return held, model.scores[held]
            return held, model.fit.scores(model.evidence(weights, held, by_fold=True))

        first = select(0, ())
        selects_again = n_folds > 1 and n_columns > 0
        later: list[int | None] = [*range(1, n_folds), *([None] if selects_again else [])]
        small = len(rows) * sample.n_classes * self.n_weights <= budgets.THREADED_EVIDENCE_CELLS
        models = [first, *(ordered_map if small else map)(partial(select, guide=first.stages), later)]
        held_rows, scores = zip(*map(hold_out, range(n_folds), models[:n_folds], strict=True), strict=True)
        model = models[-1]
        if not selects_again:  # nothing to select, or so many rows that a fifth more would hardly change it
            model.refit(model.evidence(weights, rows), weights, rows)
            model.drop_unused()
        return model, OutOfFold(np.concatenate(held_rows), LogScores(np.concatenate(scores)))

    def _approximate_cross_validation(
        self, offered: StackingFeatures, n_folds: int
    ) -> tuple[StackedModel, OutOfFold]:
        """The same from one selection, where that flatters little: a fold then changes only the weights."""
        rows, weights = self.rows, self.sample.targets.weights
        model = forward_select(self.candidates, offered, self.log_prior, weights, rows)
        held = self.sample.folds[rows] == np.arange(n_folds)[:, None]
        fits = fits_without(model.problem(model.evidence(weights, rows), weights, rows), model.fit, held)
        # One product reads the evidence once for all the folds.
        by_fold = np.array([fit.weights for fit in fits], np.float32)
        sums = np.tensordot(by_fold, model.evidence(weights, rows, by_fold=True), 1)
        scores = [own[mask] + fit.bias for own, mask, fit in zip(sums, held, fits, strict=True)]
        return model, OutOfFold(np.nonzero(held)[1], LogScores(np.concatenate(scores)))

    def _selected_tables(
        self, model: StackedModel, weights: np.ndarray
    ) -> list[tuple[Feature, FeatureParams]]:
        """Every column is counted, with or without a weight."""
        by_table: defaultdict[str | Binning, float] = defaultdict(float)
        for group, weight in zip(model.weight_groups, weights.tolist(), strict=True):
            for binned in group:
                by_table[binned.binning or binned.column] += weight
        tables = self.counted or CountedTables.counting(
            (name for name in self.plan.names_of("categorical") if name not in self.set_aside),
            [*(key for key in by_table if not isinstance(key, str)), *self.spare.spare_binnings()],
        )
        return tables.with_weights(
            by_table, LogRatioParams(self.candidates.smoothing, (), self.sample.weight_scale, {})
        )

    @cached_property
    def screened(self) -> Screened:
        """Each column by itself, against the prior."""
        guesses = np.tile(np.exp(self.log_prior), (len(self.rows), 1))
        _, labels, weights = self.sample.targets.take(self.rows)
        errors = gradients_and_hessians(guesses, labels, weights, self.sample.shared_weights[self.rows])
        return screen_main_effects(self.candidates, self.rows, errors)

    def gaussian_alternative(self, asked: Collection[str]) -> Tuner | None:
        """The same with normal densities in place of bins. Where they fit, they need far fewer rows.

        It has two weights: one for the columns that pass screening, and one for all.
        """
        names = [own.name for own in self.plan.used if own.kind == "binned" and own.name not in asked]
        needed = _FEW_ROWS * max(
            self.sample.n_classes, len(names) / _COLUMNS_PER_CLASS, _FEWEST_CLASSES_ASSUMED
        )
        different = set(names) & set(self.candidates.main_effects)
        if (
            not different
            or self.sample.n_groups >= needed
            or self.precounted
            or self.plan.names_of("gaussian")
        ):
            return None
        columns = [
            replace(column, kind="gaussian") if column.name in different else column
            for column in self.plan.columns
        ]
        plan = replace(self.plan, columns=tuple(columns))
        plan = replace(plan, features=features_for(plan, self.sample.batch, tuned=True))
        alternative = Tuner(
            plan,
            self.sample,
            self.task.smoothing,
            self.thorough,
            self.set_aside,
            [different & set(self.screened.passed), different],
        )
        alternative.spare = self.candidates
        return alternative


def improves_on(alternative: Tuned, usual: Tuned, task: HeldOutTask) -> bool:
    loss, other = (own.out_of_fold.losses(task.sample, task.log_prior).mean() for own in (usual, alternative))
    gain = loss - other
    return gain > _CLEARLY_BETTER * loss and gain * len(alternative.out_of_fold.rows) > _LEAST_TOTAL_GAIN
