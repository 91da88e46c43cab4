"""The one extension point. docs/architecture.md shows how to add a feature.

A row's score for a class is its log prior plus the evidence of each feature. A `Feature` says what to count.
Given its counts and parameters it makes a `FittedFeature`, which scores rows and describes itself. Nothing
that scores, explains, saves or exports a model asks which kind it is.
"""

from abc import ABC, ABCMeta, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np
from msgspec import Meta, Struct, StructMeta, field
from msgspec.structs import replace

from pusu.distributions.exact import Factor
from pusu.distributions.log_scores import LogScores
from pusu.evidence.baselines import NO_SAMPLE, Baseline, Census, Sample
from pusu.evidence.contributions import Contributions
from pusu.evidence.description import Scope, Term
from pusu.evidence.held_out import DedupedSample, FullCounts, HeldOutEvidence, HeldOutTask, StackingFeatures
from pusu.evidence.params import FeatureParams, TextbookParams
from pusu.schema.batch import Batch
from pusu.schema.columns import Reads, Schema
from pusu.schema.labels import Classes, Targets
from pusu.schema.row import RowLayout
from pusu.schema.stable_hashes import hash_columns
from pusu.statistics.base import Statistics, Tensors

# The smoothings that tuning tries for textbook evidence, in rows.
_SMOOTHINGS = (1.0, 0.3, 0.1, 0.03)

# Writes the probabilities of one cell, in UTF-8, to an array of (1, classes), or returns False to decline.
type CellClassifier = Callable[[bytes, np.ndarray], bool]
# Adds the evidence of a `RowReader`'s numbers and codes, up to a constant, to scores of (1, classes).
type RowScorer = Callable[[np.ndarray, np.ndarray, np.ndarray], None]


class Context(NamedTuple):
    """What a feature may know of the model that it is part of."""

    schema: Schema
    classes: Classes


class Factors(NamedTuple):
    """One line of a plain model's working."""

    columns: tuple[str, ...]
    by_class: list[Factor]


class Shortfall(NamedTuple):
    """What the evidence so far leaves to be explained."""

    telling: Sequence[str]  # the numbers and categories that passed screening, the most telling first
    others: Sequence[str]  # the rest, in an order that owes nothing to the labels
    predicted: np.ndarray  # its held-out probabilities for the sample's first rows, as (rows, classes)

    @property
    def columns(self) -> list[str]:
        return [*self.telling, *self.others]


class Proposal(NamedTuple):
    feature: Feature
    held_out: HeldOutEvidence  # for the rows of the shortfall


class Coverage(Struct):
    """How much of a batch the model knew. Features fill it in as they score."""

    informed: np.ndarray | None = None  # (rows,): had any known evidence; None if that is not wanted
    filled: Counter[str] = field(
        default_factory=Counter
    )  # by column: cells that are not missing, perhaps estimated
    unseen: Counter[str] = field(default_factory=Counter)  # and those of them that training never saw
    sample: Sample = NO_SAMPLE  # to judge drift by; the scorer draws it

    def __iadd__(self, other: Coverage) -> Coverage:
        """The sum by column. Which rows were informed is not kept."""
        sample = self.sample.merged(other.sample)
        return Coverage(None, self.filled + other.filled, self.unseen + other.unseen, sample)


class _AbstractStruct(StructMeta, ABCMeta):
    pass


class Feature(
    Struct, metaclass=_AbstractStruct, frozen=True, dict=True, tag_field="type", forbid_unknown_fields=True
):
    """What is counted. A subclass's `tag` and fields are its entry in the model file.

    The law: counting any split of the rows and adding the results gives the counts of all the rows.
    """

    columns: Annotated[tuple[str, ...], Meta(min_length=1)]  # other features may read them too
    reads: ClassVar[tuple[Reads, ...]]  # the types of column that it can take; the first is the usual one
    joint_name: ClassVar[str] = ""  # what users call it, if it is evidence from several columns together
    # Whether it adds its parameters' `bias`, and keeps that from rows that lack its columns.
    holds_bias: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def for_columns(cls, schema: Schema, sample: Batch, tuned: bool) -> Sequence[Self]:
        """The features of this class that a new model should have: often one for all columns of a kind."""

    @classmethod
    def propose(cls, task: HeldOutTask, shortfall: Shortfall) -> Iterator[Proposal]:
        """Joint evidence for a tuned model. Each may cost more, and is asked for if the last did well."""
        return iter(())

    @abstractmethod
    def count(self, batch: Batch, targets: Targets) -> Statistics:
        """The sums of a batch in which every row has a label. A row of weight 0 is absent."""

    @abstractmethod
    def load(self, tensors: Tensors, n_classes: int) -> Statistics:
        """The inverse of `Statistics.to_tensors`. Raises ValueError or LookupError if they do not fit."""

    @abstractmethod
    def fit(self, statistics: Statistics, params: FeatureParams, context: Context) -> FittedFeature | None:
        """None if it has no weight at all. Raises ValueError if the parameters do not suit this feature."""

    def hash_rows(self, batch: Batch) -> np.ndarray:
        """uint64 (rows,) for the model's record: equal for cells that mean the same, however they came."""
        numeric = {name for name in self.columns if batch.specs[name].reads == "numbers"}
        return hash_columns(
            [batch.numbers(name) if name in numeric else batch.categories(name) for name in self.columns]
        )

    def renamed(self, rename: Callable[[str], str]) -> Self:
        return replace(self, columns=tuple(map(rename, self.columns)))

    def held_values(self, statistics: Statistics) -> Mapping[str, Collection[str]]:
        """By column, the categories that the counts hold. The file forgets how any other was spelt."""
        return {}

    @property
    def needs_full_counts(self) -> bool:
        """Whether `held_out` takes each row out of the counts of the whole input, and not of the sample."""
        return False

    @property
    def weight_layout(self) -> Hashable | None:
        """Equal for features with many weights that mean the same. Tuning may tie them."""
        return None

    def default_params(
        self, schema: Schema, smoothing: float | None, weight_scale: float
    ) -> FeatureParams | None:
        """Parameters that do well with no tuning, if it has any. `weight_scale` is the weight of one row."""
        return None

    def n_stacking_features(self, task: HeldOutTask) -> int:
        """How many weights `held_out` will ask for."""
        return 1

    def held_out(self, task: HeldOutTask, n_rows: int, full: FullCounts | None) -> HeldOutEvidence:
        """Evidence for the sample's first rows, from counts that lack the row itself, for tuning to weight.

        By default it is the textbook's, under one weight and whichever smoothing is right most often.
        """
        sample = task.sample
        smoothings = (
            [task.smoothing] if task.smoothing else [rows * sample.weight_scale for rows in _SMOOTHINGS]
        )
        scores = [own.to_real() for own in self.out_of_fold_scores(sample, n_rows, smoothings)]
        _, labels, weights = sample.targets.take(np.arange(n_rows))
        best = int(np.argmax([((own + task.log_prior).argmax(axis=1) == labels) @ weights for own in scores]))
        return HeldOutEvidence(
            StackingFeatures.of_log_likelihoods([scores[best]]),
            lambda fitted: TextbookParams(smoothings[best], fitted),
        )

    def out_of_fold_scores(
        self, sample: DedupedSample, n_rows: int, smoothings: Sequence[float]
    ) -> list[LogScores]:
        """Textbook evidence (rows, classes) for each smoothing, by k-fold cross-validation."""
        context = Context(sample.schema, sample.targets.classes)

        def score_fold(counted: Targets, held: np.ndarray) -> list[LogScores]:
            statistics, batch = self.count(sample.batch, counted), sample.batch.take(held)
            scores = [LogScores(np.zeros((len(held), len(context.classes)))) for _ in smoothings]
            for smoothing, own in zip(smoothings, scores, strict=True):
                if fitted := self.fit(statistics, TextbookParams(smoothing), context):
                    fitted.add_scores(batch, own)
            return scores

        return sample.cross_validate(score_fold, n_rows)


class FittedFeature(ABC):
    """Derived from the counts and never stored. Several threads may use one at once."""

    @abstractmethod
    def add_scores(self, batch: Batch, scores: LogScores, coverage: Coverage | None = None) -> None:
        """Add each row's evidence to `scores` (rows, classes). Missing and unseen cells add nothing."""

    @abstractmethod
    def contributions(self, batch: Batch) -> Contributions:
        """The same evidence, split into the lines that a person reads. A row's lines add up to its scores."""

    @abstractmethod
    def factors(self, row: Batch) -> Iterator[Factors]:
        """The textbook working for a batch of one row, in a plain model."""

    @abstractmethod
    def describe(self, scope: Scope) -> list[Term]:
        """Itself as plain data, for `inspect`, the report and SQL."""

    def growth(self) -> float:
        """How far, from 0 to 1, its tuned weights have given way to defaults that suit its size."""
        return 0.0

    def baselines(self, census: Census) -> list[Baseline]:
        """What its counts say is usual in its columns. Drift is remarked on only where there is one."""
        return []

    def value_counts(self, batch: Batch, column: str) -> np.ndarray | None:
        """The learned rows that have each row's value, as (rows, classes), if it counts that column's."""
        return None

    def cell_classifier(self, log_prior: LogScores) -> CellClassifier | None:
        """A short cut from a string to probabilities, for a model of only this feature, if there is one."""
        return None

    def row_scorer(self, layout: RowLayout) -> RowScorer | None:
        """A compiled `add_scores` for one row, if there is one yet. It asks `layout` for its cells."""
        return None
