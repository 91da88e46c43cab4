"""Every registered class of feature."""

from functools import reduce
from importlib import import_module
from operator import or_
from typing import TYPE_CHECKING

from pusu.evidence.params import FeatureParams
from pusu.evidence.protocol import Feature
from pusu.features import MODULES
from pusu.schema.batch import Batch
from pusu.schema.columns import BAGS, Reads, Schema

FEATURE_CLASSES: list[type[Feature]] = [import_module(f"pusu.features.{name}").FEATURE for name in MODULES]

# What a column of each kind is parsed as. A bag may be text or numbers, so its cells decide.
KIND_READS: dict[str, Reads] = {
    kind: feature.reads[0]
    for feature, kinds in zip(FEATURE_CLASSES, MODULES.values(), strict=True)
    for kind in kinds
    if kind not in BAGS
}

# The tagged unions that a model file is read by.
if TYPE_CHECKING:
    AnyFeature = Feature
    AnyParams = FeatureParams
else:
    AnyFeature = reduce(or_, FEATURE_CLASSES)
    AnyParams = reduce(or_, FeatureParams.__subclasses__())


def features_for(schema: Schema, sample: Batch, tuned: bool) -> tuple[Feature, ...]:
    """The features of a new model. In tuned mode, tuning adds the tables that it selects."""
    return tuple(feature for kind in FEATURE_CLASSES for feature in kind.for_columns(schema, sample, tuned))


def registered_place(feature: Feature) -> int:
    """A plan's features are in this order, so that equal plans list them alike."""
    return FEATURE_CLASSES.index(type(feature))
