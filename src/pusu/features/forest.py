"""Trees: fixed partitions of the rows, whose cells hold class counts as a category's values do.

They are extremely randomised trees (Geurts et al., 2006), grown on what the other evidence gets wrong. A
cell's class shares are shrunk toward its ancestors', and the evidence is the mean over the trees of their log
ratio to the prior. A row stops at the first test of a column that it lacks, and takes that node's shares.

A row that chose a tree's splits is flattered by it, even when left out of its counts. So each tree is grown
on two thirds of the groups, and gives held-out evidence to the other third.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import Annotated, NamedTuple, Self

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from pusu.distributions.log_ratio import BLANK_ROWS
from pusu.distributions.log_scores import LogScores
from pusu.evidence.binning import Binning, CategoryLevels, common_values, quantile_bins, row_binnings
from pusu.evidence.description import Joint, Scope, Term, TreeSum
from pusu.evidence.held_out import DedupedSample, FullCounts, HeldOutEvidence, HeldOutTask, StackingFeatures
from pusu.evidence.joint import FittedJoint, strongest_pairs
from pusu.evidence.params import FeatureParams, LogRatioParams
from pusu.evidence.protocol import Context, FittedFeature, Proposal, RowScorer, Shortfall
from pusu.evidence.terms import TermFeature
from pusu.kernels import trees
from pusu.kernels.rows import add_trees
from pusu.kernels.trees import COLUMN, HIGH, LOW, MOST_DEPTH, NODE, STOP, pack_tests, unpack_tests
from pusu.runtime.arrays import lengths_to_indptr, splitmix64
from pusu.runtime.threads import ordered_map
from pusu.schema.batch import Batch
from pusu.schema.columns import Schema
from pusu.schema.row import RowLayout
from pusu.statistics.base import Statistics
from pusu.statistics.sparse_counts import SparseCounts, TermMatrix, TermSet
from pusu.statistics.vocabulary import Vocabulary

_SPLIT = np.dtype([("node", "<u2"), ("column", "u1"), ("low", "u1"), ("high", "u1")])
_MOST_COLUMNS, _MOST_CLASSES = 250, 100
_MOST_BINS, _MOST_VALUES = 250, 128
_PARTS = 3  # each tree holds out one
# Small tables need many trees, and can afford them. The number is this many rows over the sample's, within
# limits.
_ROWS_IN_ALL_TREES, _FEWEST_TREES, _MOST_TREES, _PILOT_TREES = 300_000, 36, 120, 18
_MOST_CELLS, _MOST_NODES = 3_000_000, 600_000  # nodes × classes, and nodes: they bound the file and its SQL
_EXPLAINED = 0.9  # the share of the probabilities so far that is taken off the labels
_MOST_RESIDUALS = 6  # with more classes, tests are judged on this many random contrasts between them
_SMOOTHING = 0.6
# Few rows cannot tell the weight, and would underrate it, since only a third of the trees speak of each.
_USUAL_WEIGHT, _RIDGE = 0.7, 50.0
_ROWS_AT_ONCE = 2**12


class Axis(Struct, frozen=True, forbid_unknown_fields=True):
    binning: Binning
    blanks: bool  # a missing cell is a level, since training had enough of them; else the row stops
    others: bool  # likewise a category that has no level of its own

    def tree_levels(self) -> np.ndarray:
        """What the trees take each of the binning's levels for."""
        size = len(self.binning)
        table = np.append(
            np.arange(size - 1), [size - 1 if self.blanks else STOP, size if self.others else STOP]
        )
        return table.astype(np.uint8)

    def levels(self, batch: Batch) -> np.ndarray:
        levels = self.tree_levels().take(self.binning.transform(batch))
        if (omitted := batch.omitted.get(self.binning.column)) is not None:
            levels[omitted] = STOP
        return levels


class _Nodes(NamedTuple):
    """All trees' nodes, one tree after another."""

    roots: np.ndarray
    parents: np.ndarray  # -1 for a root
    tests: np.ndarray  # see `kernels.trees`

    @classmethod
    def of(cls, packed: Sequence[bytes]) -> _Nodes:
        splits = np.frombuffer(b"".join(packed), _SPLIT)
        sizes = np.array([len(tree) // _SPLIT.itemsize for tree in packed])
        starts, tree = lengths_to_indptr(2 * sizes + 1), np.repeat(np.arange(len(sizes)), sizes)
        split, children = starts[tree] + splits["node"], 2 * np.arange(len(splits)) + tree + 1
        column, low, high = (splits[field].astype(np.int64) for field in ("column", "low", "high"))
        if (split >= children).any() or (low > high).any() or np.bincount(split).max(initial=0) > 1:
            raise ValueError("its trees do not fit together")
        # A leaf's test passes every level on to the leaf itself.
        parents, tests = np.full(starts[-1], -1, np.int32), pack_tests(np.arange(starts[-1]), 0, 0, STOP)
        parents[children] = parents[children + 1] = split
        tests[split] = pack_tests(children, column, low, high)
        return cls(starts[:-1], parents, tests)

    def cells(self, levels: np.ndarray) -> np.ndarray:
        """As (trees, rows), from (rows, columns)."""
        cells = np.empty((len(self.roots), len(levels)), np.int32)
        trees.find_cells.for_workload(MOST_DEPTH * cells.size)(levels, self.tests, self.roots, cells)
        return cells

    def by_depth(self) -> Iterator[np.ndarray]:
        """The first child of each split, for one depth after another."""
        nodes, first_children = self.roots, unpack_tests(self.tests)[0]
        while len(children := first_children[nodes][first_children[nodes] != nodes]):
            yield children
            nodes = np.concatenate([children, children + 1])


class ForestFeature(TermFeature, frozen=True, tag="forest"):
    """Each tree is a group of terms: its nodes. A row is counted at the one where it ends."""

    axes: Annotated[tuple[Axis, ...], Meta(max_length=_MOST_COLUMNS)]
    trees: Annotated[tuple[bytes, ...], Meta(min_length=1)]  # the splits of each
    reads = ("numbers", "values")
    joint_name, holds_bias = "trees", True

    def __post_init__(self) -> None:
        columns = np.frombuffer(b"".join(self.trees), _SPLIT)["column"]
        if (
            self.columns != tuple(axis.binning.column for axis in self.axes)
            or any(len(axis.binning) >= STOP for axis in self.axes)
            or any(len(tree) % _SPLIT.itemsize for tree in self.trees)
            or columns.max(initial=0) >= len(self.axes)
        ):
            raise ValueError("its trees do not fit its columns")

    @classmethod
    def for_columns(cls, schema: Schema, sample: Batch, tuned: bool) -> list[Self]:
        return []

    @classmethod
    def propose(cls, task: HeldOutTask, shortfall: Shortfall) -> Iterator[Proposal]:
        """First a few trees, and then all."""
        sample = task.sample
        axes = tuple(filter(None, (_axis(sample, name) for name in shortfall.columns[:_MOST_COLUMNS])))
        if len(axes) < 2 or sample.n_classes > _MOST_CLASSES:
            return
        n_trees = (
            int(np.clip(_ROWS_IN_ALL_TREES / len(sample), _FEWEST_TREES, _MOST_TREES)) // _PARTS * _PARTS
        )
        grower = _Grower(task, axes, shortfall.predicted, n_trees)
        grown: list[bytes] = []
        for number in (_PILOT_TREES, n_trees):
            grown += grower.grow(range(len(grown) // _PARTS, number // _PARTS))
            feature = cls(tuple(axis.binning.column for axis in axes), axes, tuple(grown))
            yield Proposal(feature, grower.held_out.evidence(len(shortfall.predicted), _PARTS / number))

    def held_out(self, task: HeldOutTask, n_rows: int, full: FullCounts | None) -> HeldOutEvidence:
        """For rows that came after the trees were grown, so that every tree may speak of every row."""
        held_out = _HeldOut(task, self.axes)
        for tree in self.trees:
            held_out.sums += held_out.log_lifts([tree], np.zeros(len(task.sample), np.int64))
        return held_out.evidence(n_rows, 1 / len(self.trees))

    def renamed(self, rename: Callable[[str], str]) -> Self:
        axes = [
            replace(own, binning=replace(own.binning, column=rename(own.binning.column))) for own in self.axes
        ]
        return replace(self, columns=tuple(map(rename, self.columns)), axes=tuple(axes))

    @cached_property
    def nodes(self) -> _Nodes:
        return _Nodes.of(self.trees)

    @cached_property
    def term_set(self) -> TermSet:
        sizes = np.diff(self.nodes.roots, append=len(self.nodes.tests))
        return TermSet(len(sizes), np.repeat(np.arange(len(sizes), dtype=np.int32), sizes))

    def encode(self, batch: Batch, vocabulary: Vocabulary | None, grow: bool = False) -> TermMatrix:
        return TermMatrix.of_table(self.nodes.cells(_levels(self.axes, batch)).T)

    def fit(self, statistics: Statistics, params: FeatureParams, context: Context) -> FittedFeature | None:
        assert isinstance(statistics, SparseCounts)
        if not isinstance(params, LogRatioParams) or len(params.weights) != 1:
            raise ValueError("its weights do not fit its trees")
        for axis in self.axes:
            axis.binning.require_fit(context.schema)
        if next(islice(self.nodes.by_depth(), MOST_DEPTH, None), None) is not None:
            raise ValueError("its trees are too deep")
        return FittedForest(self, statistics, params, context) if params.weights[0] else None


def _levels(axes: Sequence[Axis], batch: Batch) -> np.ndarray:
    """As (rows, columns)."""
    return np.column_stack([axis.levels(batch) for axis in axes])


def _axis(sample: DedupedSample, name: str) -> Axis | None:
    """None for a column with nothing to split on."""
    binning: Binning
    if sample.schema.by_name[name].reads == "numbers":
        [binning] = quantile_bins(name, sample.batch.numbers(name), [_MOST_BINS])
    else:
        # An order by class shares would suit tests of ranges, but would carry the held-out rows' labels.
        binning = CategoryLevels(name, common_values(sample.batch.categories(name), _MOST_VALUES))
    sizes = np.bincount(binning.transform(sample.batch), minlength=len(binning) + 1)
    blanks, others = (sizes[-2:] >= BLANK_ROWS).tolist()
    return Axis(binning, blanks, others) if np.count_nonzero(sizes[:-2]) + blanks + others > 1 else None


class _HeldOut:
    """The sum of some trees' evidence for the sample's rows, each from counts that lack its group."""

    def __init__(self, task: HeldOutTask, axes: Sequence[Axis]) -> None:
        self.sample, self.levels = task.sample, _levels(axes, task.sample.batch)
        self._by_group = np.argsort(self.sample.groups, kind="stable")
        self.sums = np.zeros((len(self.sample), self.sample.n_classes), np.float32)

    def log_lifts(self, packed: Sequence[bytes], speakers: np.ndarray) -> np.ndarray:
        """Each row's evidence, as (rows, classes), from the tree that `speakers` (rows,) picks for it."""
        nodes, (_, labels, weights) = _Nodes.of(packed), self.sample.targets
        cells, lifts = nodes.cells(self.levels), np.empty_like(self.sums)
        own_cells = cells[speakers, np.arange(len(speakers))]
        trees.held_out_lifts.for_workload(MOST_DEPTH * lifts.size)(
            cells,
            nodes.parents,
            labels,
            weights,
            self.sample.groups,
            self._by_group,
            own_cells,
            _SMOOTHING,
            lifts,
        )
        return np.log(lifts, out=lifts)

    def evidence(self, n_rows: int, share: float) -> HeldOutEvidence:
        """`share` is one over the number of trees that spoke of each row."""
        return HeldOutEvidence(
            StackingFeatures.of_log_likelihoods([share * self.sums[:n_rows]])._replace(
                ridge=np.array([_RIDGE]), centre=np.array([_USUAL_WEIGHT])
            ),
            lambda weights: LogRatioParams(_SMOOTHING, weights, self.sample.weight_scale, {}),
        )


class _Grower:
    def __init__(self, task: HeldOutTask, axes: Sequence[Axis], predicted: np.ndarray, n_trees: int) -> None:
        self.sample, self.held_out = task.sample, _HeldOut(task, axes)
        ring = np.arange(len(axes) + trees.LANES) % len(axes)
        self._levels = np.ascontiguousarray(self.held_out.levels[:, ring])
        self._unordered = np.array([isinstance(axis.binning, CategoryLevels) for axis in axes])[ring]
        n_rows, n_classes = predicted.shape
        residuals = np.eye(n_classes)[self.sample.targets.codes[:n_rows]] - _EXPLAINED * predicted
        # With two classes, one mirrors the other.
        self._residuals = np.rint(trees.RESIDUAL_STEPS * residuals[:, n_classes == 2 :])
        most_nodes = min(_MOST_CELLS // n_classes, _MOST_NODES) // n_trees
        self._most_splits = min(most_nodes, np.iinfo(_SPLIT["node"]).max) // 2

    def grow(self, turns: range) -> Iterator[bytes]:
        for grown, log_lifts in ordered_map(self._turn, turns):
            self.held_out.sums += log_lifts
            yield from grown

    def _turn(self, turn: int) -> tuple[list[bytes], np.ndarray]:
        """Deals the groups into parts, and grows a tree without each. Returns those, and their evidence."""
        hashes = splitmix64(self.sample.groups + turn * len(self.sample))
        parts = (hashes % _PARTS).astype(np.int64)
        # Each turn judges its first tests on other rows.
        rows = np.roll(np.arange(len(self._residuals), dtype=np.int32), int(hashes[0] % len(self._residuals)))
        residuals = self._residuals_for(turn)
        grown = [
            self._tree(rows[parts[rows] != part], residuals, _PARTS * turn + part + 1)
            for part in range(_PARTS)
        ]
        return grown, self.held_out.log_lifts(grown, parts)

    def _residuals_for(self, turn: int) -> np.ndarray:
        """As int16. Random projections of the output (Joly et al., 2014) stand in for many classes."""
        width = self._residuals.shape[1]
        if width <= _MOST_RESIDUALS:
            return self._residuals.astype(np.int16)
        size = width * _MOST_RESIDUALS
        signs = np.where(splitmix64(np.arange(size) + turn * size) % 2, 1.0, -1.0)
        most = 2 * trees.RESIDUAL_STEPS  # which only rounding can exceed
        return (self._residuals @ signs.reshape(width, -1)).clip(-most, most).astype(np.int16)

    def _tree(self, rows: np.ndarray, residuals: np.ndarray, seed: int) -> bytes:
        if not len(rows):
            return b""
        splits = trees.grow_tree.for_workload(1000 * len(rows))(
            self._levels,
            self._unordered,
            residuals,
            self.sample.targets.codes,
            self.sample.n_classes,
            rows,
            self._most_splits,
            seed,
        )
        packed = np.empty(len(splits), _SPLIT)
        for field, at in (("node", NODE), ("column", COLUMN), ("low", LOW), ("high", HIGH)):
            packed[field] = splits[:, at]
        return packed.tobytes()


class FittedForest(FittedJoint):
    def __init__(
        self, feature: ForestFeature, counts: SparseCounts, params: LogRatioParams, context: Context
    ) -> None:
        self.feature, self.columns, self.nodes = feature, feature.columns, feature.nodes
        self._counts, self._params, self._classes = counts, params, context.classes

    @cached_property
    def _shares_and_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Each node's shrunk class shares, and the rows that pass through it."""
        params, parents, roots = self._params, self.nodes.parents, self.nodes.roots
        counts, entries = np.zeros((len(parents), len(self._classes))), self._counts.entries()
        counts[entries.terms, entries.classes] = entries.counts
        counts /= params.scales(self._classes)
        depths = list(self.nodes.by_depth())
        for children in reversed(depths):
            counts[parents[children]] += counts[children] + counts[children + 1]
        rows, shares = counts.sum(axis=1, keepdims=True), counts  # which are overwritten from the top down
        shares[roots] = trees.shrunk(counts[roots], rows[roots], 1 / len(self._classes), params.smoothing)
        for children in depths:
            for nodes in (children, children + 1):
                shares[nodes] = trees.shrunk(
                    counts[nodes], rows[nodes], shares[parents[nodes]], params.smoothing
                )
        return shares, rows[:, 0]

    @cached_property
    def _evidence(self) -> np.ndarray:
        """As (nodes, classes), with the weight. A root has none."""
        shares = self._shares_and_rows[0]
        logs, parents = np.log(trees.floored_lift(shares, shares[0])), self.nodes.parents
        is_leaf = (unpack_tests(self.nodes.tests)[0] == np.arange(len(parents))) & (parents >= 0)
        logs *= self._params.weights[0]
        # A mean of logs leans against rare classes, most in small cells. So leaves hold the remedy.
        logs[is_leaf] += [self._params.bias.get(key, 0.0) for key in self._classes]
        return logs / len(self.nodes.roots)

    def add_evidence(self, batch: Batch, scores: LogScores) -> np.ndarray:
        levels, evidence = _levels(self.feature.axes, batch), self._evidence
        for low in range(0, batch.size, _ROWS_AT_ONCE):
            cells = self.nodes.cells(levels[low : low + _ROWS_AT_ONCE])
            add = trees.add_cell_scores.for_workload(cells.size * evidence.shape[1])
            add(cells, evidence, scores.finite[low : low + _ROWS_AT_ONCE])
        return levels != STOP

    def row_scorer(self, layout: RowLayout) -> RowScorer:
        axes, nodes = self.feature.axes, self.nodes
        cuts = row_binnings([axis.binning for axis in axes], layout)
        levels = np.array([np.resize(axis.tree_levels(), STOP + 1) for axis in axes])
        return partial(add_trees.compiled, *cuts, levels, nodes.tests, nodes.roots, self._evidence)

    def evidence_by_column(self, batch: Batch) -> np.ndarray:
        """Each step down a tree is credited to the column that it tested (Saabas, 2014)."""
        cells, nodes = self.nodes.cells(_levels(self.feature.axes, batch)), self.nodes
        credits = np.zeros((batch.size, len(self.columns), len(self._classes)))
        credit = trees.credit_columns.for_workload(MOST_DEPTH * cells.size * len(self._classes))
        credit(cells, nodes.parents, nodes.tests, self._evidence, credits)
        return credits

    def margins_by_column(self, batch: Batch, verdicts: np.ndarray, runners_up: np.ndarray) -> np.ndarray:
        nodes, padding = self.nodes, ((0, -batch.size % trees.ROWS_WALKING), (0, 0))
        levels = np.pad(_levels(self.feature.axes, batch), padding, constant_values=STOP)
        classes = np.pad(np.column_stack([verdicts, runners_up]).astype(np.uint32), padding)
        credits = np.zeros(levels.shape)
        credit = trees.credit_margins.for_workload(MOST_DEPTH * len(levels) * len(nodes.roots))
        credit(levels, nodes.tests, nodes.roots, self._evidence, classes, credits)
        return credits[: batch.size]

    def describe(self, scope: Scope) -> list[Term]:
        nodes, formula = self.nodes, None
        if scope is Scope.FULL:
            axes = tuple(own.binning.axis(own.blanks) for own in self.feature.axes)
            others = tuple(own.others for own in self.feature.axes)
            children, column, low, high = unpack_tests(nodes.tests)
            formula = TreeSum(axes, others, nodes.roots, children, column, low, high, self._evidence)
        size, weight = len(nodes.tests), self._params.weights[0]
        return [Joint(self.feature.joint_name, self.columns, size, weight, self._together, formula)]

    def _together(self) -> list[tuple[str, str]]:
        """By how much of the evidence comes from a test of one column just below a test of another."""
        parents, columns, width = self.nodes.parents, unpack_tests(self.nodes.tests)[1], len(self.columns)
        below = np.flatnonzero((parents >= 0) & (parents[parents] >= 0))
        shares, rows = self._shares_and_rows
        gains = rows[below] * np.square(shares[below] - shares[parents[below]]).sum(axis=1)
        pairs = columns[parents[below]] * width + columns[parents[parents[below]]]
        strengths = np.bincount(pairs, gains, width * width).reshape(width, width)
        return strongest_pairs(self.columns, strengths + strengths.T)


FEATURE = ForestFeature
