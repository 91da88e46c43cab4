"""Numbers that vary together: a multivariate density for each class, from sums and cross products.

A covariance matrix is estimated in a few ways, from pooled to the class's own, and each way has a weight.
Numbers are clipped to training's range. A missing one is guessed from the column that is most correlated with
it, and the evidence shrinks by the share that is missing.
"""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Annotated, NamedTuple, Self

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import astuple

from pusu.distributions.log_scores import LogScores
from pusu.evidence.description import Ellipsoids, EllipsoidSum, Joint, Scope, Term
from pusu.evidence.held_out import FOLDS, FullCounts, HeldOutEvidence, HeldOutTask, StackingFeatures
from pusu.evidence.joint import FittedJoint, strongest_pairs
from pusu.evidence.params import FeatureParams, Finite, LogRatioParams
from pusu.evidence.protocol import Context, Feature, FittedFeature, Proposal, RowScorer, Shortfall
from pusu.kernels.ellipsoids import NORMAL_TAILS, fall, place_numbers
from pusu.kernels.rows import add_ellipsoids
from pusu.schema.batch import Batch
from pusu.schema.columns import Schema
from pusu.schema.labels import Targets
from pusu.schema.row import RowLayout
from pusu.statistics.base import Statistics, Tensors
from pusu.statistics.sparse_counts import SparseCounts, TermSet

_MOST_COLUMNS, _MOST_CLASSES = 32, 100
_MOST_COMPARED, _COMPARED_ROWS = 1000, 2000
_FEWEST_VALUES, _MOST_MISSING, _CLIPPED = 3, 0.2, 0.002
# Numbers are counted as whole steps across their range, so that their sums add and subtract exactly.
_STEPS = 4096
_MEAN_ROWS = 0.5  # of the overall mean, added to each class's
_VARIANCE_FLOOR = 1e-3  # as a share of the column's
_DEGREES_OF_FREEDOM = 8.0
_CELLS_AT_ONCE = 2**17  # rows × classes × columns


class _Shrinkage(NamedTuple):
    own: float  # the most that a class's own matrix counts, against the pooled one
    diagonal: float  # the share of the correlations that is dropped


# Linear discriminant analysis; nearly quadratic; and halfway to naive. Only the first has normal tails.
_SHRINKAGES = (_Shrinkage(0.0, 0.05), _Shrinkage(0.9, 0.02), _Shrinkage(1.0, 0.4))


class Range(Struct, frozen=True, forbid_unknown_fields=True):
    """A number is read as its place from `low` (0) to `high` (1). The other fields are in those terms."""

    low: Finite
    high: Finite
    mean: Finite
    partner: Annotated[int, Meta(ge=0)]  # the place of the column that a missing cell is guessed from
    slope: Finite


class CovarianceFeature(Feature, frozen=True, tag="covariance"):
    """Its terms are the upper triangle of the sum of z zᵀ, where z is 1 and then the row's steps."""

    ranges: tuple[Range, ...]
    reads = ("numbers",)
    joint_name, holds_bias = "covariance", True

    def __post_init__(self) -> None:
        width = len(self.columns)
        if len(self.ranges) != width or any(
            not 0 < own.high - own.low < np.inf or own.partner >= width for own in self.ranges
        ):
            raise ValueError("its ranges do not fit its columns")

    @classmethod
    def for_columns(cls, schema: Schema, sample: Batch, tuned: bool) -> list[Self]:
        return []

    @classmethod
    def propose(cls, task: HeldOutTask, shortfall: Shortfall) -> Iterator[Proposal]:
        sample = task.sample
        telling, others = (
            [name for name in names if sample.schema.by_name[name].reads == "numbers"]
            for names in (shortfall.telling, shortfall.others)
        )
        if len(telling) < _MOST_COLUMNS < len(telling) + len(others):
            others = _most_correlated_first(sample.batch, others, telling)
        limits: dict[str, np.ndarray] = {}
        for name in (*telling, *others):
            if len(limits) < _MOST_COLUMNS and (own := _limits(sample.batch.numbers(name))) is not None:
                limits[name] = own
        if len(limits) < 2 or sample.n_classes > _MOST_CLASSES:
            return
        lows, highs = np.array(list(limits.values())).T
        places = (sample.batch.number_table(tuple(limits)).clip(lows, highs) - lows) / (highs - lows)
        means = np.nanmean(places, axis=0)
        covariance = (centred := np.nan_to_num(places - means)).T @ centred
        spreads = covariance.diagonal()
        partners = (np.square(covariance) / spreads - np.diag(spreads + 1)).argmax(axis=1)
        slopes = covariance[np.arange(len(limits)), partners] / spreads[partners]
        fields = (lows, highs, means.round(6), partners, slopes.round(6))
        feature = cls(tuple(limits), tuple(map(Range, *(own.tolist() for own in fields), strict=True)))
        yield Proposal(feature, feature.held_out(task, len(shortfall.predicted), None))

    def read(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """As (rows, columns): the places, with guesses for missing cells; and which cells are present."""
        numbers = np.array(batch.number_table(self.columns), order="C")
        places = place_numbers.for_workload(2 * numbers.size)(numbers, self.fields)
        return places, ~np.isnan(numbers)

    @cached_property
    def fields(self) -> np.ndarray:
        """The ranges, as (fields, columns)."""
        return np.array([astuple(own) for own in self.ranges], np.float64).T.copy()

    def count(self, batch: Batch, targets: Targets) -> Statistics:
        places, present = self.read(batch)
        sums = _cross_products(
            places, targets.weights * present.any(axis=1), targets.codes, len(targets.classes)
        )
        rows, columns = np.triu_indices(len(self.columns) + 1)
        return SparseCounts.of_dense(sums[:, rows, columns].T, targets.class_weights())

    def load(self, tensors: Tensors, n_classes: int) -> Statistics:
        n_terms = (len(self.columns) + 1) * (len(self.columns) + 2) // 2
        return SparseCounts.from_tensors(tensors, TermSet(1, np.zeros(n_terms, np.int32)), n_classes)

    def held_out(self, task: HeldOutTask, n_rows: int, full: FullCounts | None) -> HeldOutEvidence:
        sample, (places, present) = task.sample, self.read(task.sample.batch)
        cases, weights = sample.folds * sample.n_classes + sample.targets.codes, sample.targets.weights
        by_fold = _cross_products(places, weights * present.any(axis=1), cases, FOLDS * sample.n_classes)
        by_fold = by_fold.reshape(FOLDS, sample.n_classes, *by_fold.shape[1:])
        scores = np.zeros((len(_SHRINKAGES), n_rows, sample.n_classes))
        for fold, own in enumerate(by_fold):
            held, rest = np.flatnonzero(sample.folds[:n_rows] == fold), by_fold.sum(axis=0) - own
            for at, densities in enumerate(_estimates(rest)):
                scores[at, held] = (
                    _log_densities(densities, places[held]) * present[held].mean(axis=1)[:, None]
                )
        return HeldOutEvidence(
            StackingFeatures.of_log_likelihoods(list(scores)),
            lambda weights: LogRatioParams(_MEAN_ROWS, weights, sample.weight_scale, {}),
        )

    def fit(self, statistics: Statistics, params: FeatureParams, context: Context) -> FittedFeature | None:
        assert isinstance(statistics, SparseCounts)
        if not isinstance(params, LogRatioParams) or len(params.weights) != len(_SHRINKAGES):
            raise ValueError("its weights do not fit its covariance")
        return FittedCovariance(self, statistics, params, context) if any(params.weights) else None


def _most_correlated_first(batch: Batch, names: list[str], beside: list[str]) -> list[str]:
    """A column that says nothing alone can help only by its correlation with these, or those `beside`."""
    compared, known = names[:_MOST_COMPARED], []
    for name in (*compared, *beside):
        numbers = batch.numbers(name)[:_COMPARED_ROWS]
        centred = np.nan_to_num(numbers - np.nansum(numbers) / max(1, np.isfinite(numbers).sum()))
        known.append(centred / (np.linalg.norm(centred) or 1))
    standardised = np.array(known)
    correlations = np.abs(standardised[: len(compared)] @ standardised.T)
    np.fill_diagonal(correlations, 0)
    return [compared[at] for at in np.argsort(-correlations.max(axis=1).round(6), kind="stable")]


def _limits(numbers: np.ndarray) -> np.ndarray | None:
    """None for a column that is too often missing, or is hardly a quantity."""
    known = np.sort(numbers[~np.isnan(numbers)])
    if (
        len(known) < (1 - _MOST_MISSING) * len(numbers)
        or np.count_nonzero(np.diff(known)) + 1 < _FEWEST_VALUES
    ):
        return None
    # Rounded outward, so that the plan does not hold two rows' own values.
    low, high = known[[int(_CLIPPED * len(known)), -1 - int(_CLIPPED * len(known))]]
    if low == high:
        return None
    step = 10.0 ** np.floor(np.log10(high - low) - 1)
    return np.array([np.floor(low / step), np.ceil(high / step)]) * step


def _cross_products(places: np.ndarray, weights: np.ndarray, cases: np.ndarray, n_cases: int) -> np.ndarray:
    """As (cases, 1 + columns, 1 + columns)."""
    order = np.argsort(cases.astype(np.min_scalar_type(n_cases)), kind="stable")
    steps = np.column_stack([np.ones(len(places)), np.rint(places * _STEPS)])[order]
    edges, weighted = np.cumsum(np.bincount(cases, minlength=n_cases))[:-1], steps * weights[order, None]
    return np.array(
        [
            ours.T @ theirs
            for ours, theirs in zip(np.split(steps, edges), np.split(weighted, edges), strict=True)
        ]
    )


def _estimates(sums: np.ndarray) -> Iterator[Ellipsoids]:
    """For each shrinkage, from `_cross_products` whose weights are in rows."""
    rows, firsts, seconds = sums[:, :1, 0], sums[:, 0, 1:] / _STEPS, sums[:, 1:, 1:] / _STEPS**2
    n_rows, width = rows.sum() + _MEAN_ROWS, firsts.shape[1]
    overall = firsts.sum(axis=0) / n_rows
    centres = (firsts + _MEAN_ROWS * overall) / (rows + _MEAN_ROWS)
    across = firsts[:, :, None] * centres[:, None]
    scatter = seconds - across - across.swapaxes(1, 2) + (rows * centres)[:, :, None] * centres[:, None]
    scatter = _without_negative_variance(scatter)
    variances = np.maximum(seconds.sum(axis=0).diagonal() / n_rows - overall**2, 0) + 1 / _STEPS**2
    pooled = scatter.sum(axis=0) / n_rows + np.diag(_VARIANCE_FLOOR * variances)
    for own, diagonal in _SHRINKAGES:
        # A class's own matrix counts for half once it has about half as many rows as there are columns.
        trust = own / (rows + width / 2 + 2)[:, :, None]
        matrices = trust * scatter + (1 - trust * rows[:, :, None]) * pooled
        factors = np.linalg.cholesky(matrices * (1 - diagonal + diagonal * np.eye(width)))
        peaks = -np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
        yield Ellipsoids(
            1.0, centres, np.linalg.inv(factors), peaks - peaks.mean(), _DEGREES_OF_FREEDOM if own else None
        )


def _without_negative_variance(scatter: np.ndarray) -> np.ndarray:
    """There can be some if a model with no record has unlearned rows that it never learned."""
    variances, directions = np.linalg.eigh(scatter)
    return scatter - (directions * np.minimum(variances, 0)[:, None]) @ directions.swapaxes(1, 2)


def _whitened(densities: Ellipsoids, places: np.ndarray) -> np.ndarray:
    """As (rows, classes, columns). Its sum of squares is the squared Mahalanobis distance."""
    n_classes, width = densities.centres.shape
    flat = places @ densities.whitening.reshape(-1, width).T
    return flat.reshape(len(places), n_classes, width) - np.einsum(
        "kij,kj->ki", densities.whitening, densities.centres
    )


def _falls(densities: Ellipsoids, distances: np.ndarray) -> np.ndarray:
    return fall(distances, densities.degrees_of_freedom or NORMAL_TAILS, densities.centres.shape[1])


def _log_densities(densities: Ellipsoids, places: np.ndarray) -> np.ndarray:
    """As (rows, classes)."""
    distances, step = (
        np.empty((len(places), len(densities.peaks))),
        1 + _CELLS_AT_ONCE // densities.centres.size,
    )
    for low in range(0, len(places), step):
        whitened = _whitened(densities, places[low : low + step])
        distances[low : low + step] = np.einsum("rkc,rkc->rk", whitened, whitened)
    return densities.weight * (densities.peaks - _falls(densities, distances))


class FittedCovariance(FittedJoint):
    def __init__(
        self, feature: CovarianceFeature, counts: SparseCounts, params: LogRatioParams, context: Context
    ) -> None:
        self._bias = np.array([params.bias.get(key, 0.0) for key in context.classes])
        self.feature, self.columns, self._counts, self._params = feature, feature.columns, counts, params

    @cached_property
    def _densities(self) -> list[Ellipsoids]:
        """Those that have a weight."""
        width, counts = len(self.columns) + 1, self._counts
        sums, (rows, columns) = np.empty((len(counts.rows), width, width)), np.triu_indices(width)
        sums[:, rows, columns] = sums[:, columns, rows] = counts.dense(np.arange(len(rows))).T
        estimates = zip(_estimates(sums / self._params.weight_scale), self._params.weights, strict=True)
        first, *rest = (own._replace(weight=weight) for own, weight in estimates if weight)
        # The bias joins a density's peaks, and so shrinks with the evidence where numbers are missing.
        return [first._replace(peaks=first.peaks + self._bias / first.weight), *rest]

    def add_evidence(self, batch: Batch, scores: LogScores) -> np.ndarray:
        places, present = self.feature.read(batch)
        logs = np.sum([_log_densities(own, places) for own in self._densities], axis=0)
        scores.finite += (logs - logs.mean(axis=1, keepdims=True)) * present.mean(axis=1, keepdims=True)
        return present

    def row_scorer(self, layout: RowLayout) -> RowScorer:
        slots = [layout.number(name) for name in self.columns]
        *shapes, freedoms = zip(*self._densities, strict=True)
        numbers = (self.feature.fields, *shapes, [own or NORMAL_TAILS for own in freedoms])
        return partial(
            add_ellipsoids.compiled,
            np.array(slots),
            *(np.array(own, np.float64, order="C") for own in numbers),
        )

    def evidence_by_column(self, batch: Batch) -> np.ndarray:
        """A column has its own part of the squared distance. Those that are present share the rest."""
        places, present = self.feature.read(batch)
        parts = np.zeros((batch.size, len(self._counts.rows), len(self.columns)))
        for own in self._densities:
            pulls = np.einsum("rki,kij->rkj", _whitened(own, places), own.whitening, optimize=True)
            squares = pulls * (places[:, None] - own.centres)
            distances = np.maximum(squares.sum(axis=2, keepdims=True), np.finfo(float).tiny)
            parts += own.weight * (
                own.peaks[:, None] / len(self.columns) - squares * (_falls(own, distances) / distances)
            )
        parts -= parts.mean(axis=1, keepdims=True)
        has, n_present = present[:, None], present.sum(axis=1)[:, None, None]
        guessed = (parts * ~has).sum(axis=2, keepdims=True) / np.maximum(n_present, 1)
        return (has * (parts + guessed) * n_present / len(self.columns)).swapaxes(1, 2)

    def describe(self, scope: Scope) -> list[Term]:
        lows, highs, means, partners, slopes = self.feature.fields
        formula = (
            EllipsoidSum(lows, highs, means, partners.astype(int), slopes, self._densities)
            if scope is Scope.FULL
            else None
        )
        size, weight = len(self._counts.groups) * len(_SHRINKAGES), sum(self._params.weights)
        return [Joint(self.feature.joint_name, self.columns, size, weight, self._together, formula)]

    def _together(self) -> list[tuple[str, str]]:
        """By their partial correlation within the classes."""
        whitening = self._densities[0].whitening
        precision = np.average(whitening.swapaxes(1, 2) @ whitening, axis=0, weights=self._counts.rows)
        return strongest_pairs(
            self.columns, precision**2 / np.outer(precision.diagonal(), precision.diagonal())
        )


FEATURE = CovarianceFeature
