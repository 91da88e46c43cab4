"""The tuned numbers that turn one feature's counts into evidence. These structs are in the model file."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from pusu.distributions.log_ratio import BLANK_ROWS

# These bounds keep NaN and infinity out of a model that is read from a file.
type Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
type NonNegative = Annotated[float, Meta(ge=0, le=sys.float_info.max)]
type Positive = Annotated[float, Meta(gt=0, le=sys.float_info.max)]


class FeatureParams(Struct, frozen=True, tag_field="type", forbid_unknown_fields=True):
    """A feature with parameters of its own subclasses this, with a `tag` that names it in the file.

    It has `weights`, in which the feature's evidence is linear.
    """

    if TYPE_CHECKING:

        @property
        def weights(self) -> tuple[float, ...]: ...

    def scaled(self, factor: float) -> Self:
        return replace(self, weights=tuple(factor * weight for weight in self.weights))

    def tuned_on_part(self, share: float) -> Self:
        """These were tuned on a batch that is only this share of the model's rows."""
        return self

    def for_full_counts(self, scales: dict[str, float]) -> Self:
        """These were tuned on a sample. `scales` says how many times larger each class is in all."""
        return self


class TextbookParams(FeatureParams, frozen=True, tag="textbook"):
    """The textbook's log likelihood, times a weight: one for the feature, or one for each of its columns."""

    smoothing: NonNegative
    weights: tuple[NonNegative, ...] = ()  # none in plain mode


class LogRatioParams(FeatureParams, frozen=True, tag="log_ratio"):
    """See `distributions.log_ratio`."""

    smoothing: Positive
    weights: tuple[NonNegative, ...]  # for each of the feature's tables
    # Tuning saw a sample, so counts are divided by these to be as large as the sample's were.
    weight_scale: Positive
    class_weight_scale: dict[str, Positive]  # by class key; a class that came later takes `weight_scale`
    blank_rows: NonNegative = BLANK_ROWS
    bias: dict[str, Finite] = field(default_factory=dict)  # of joint evidence, by class key

    def scaled(self, factor: float) -> Self:
        bias = {key: factor * own for key, own in self.bias.items()}
        return replace(super().scaled(factor), bias=bias)

    def scales(self, classes: Iterable[str]) -> np.ndarray:
        return np.array([self.class_weight_scale.get(key, self.weight_scale) for key in classes])

    def for_full_counts(self, scales: dict[str, float]) -> Self:
        return replace(self, class_weight_scale=scales)
