"""Every registered class of feature."""

from functools import reduce
from importlib import import_module
from operator import or_
from typing import TYPE_CHECKING

from pusu.evidence.params import FeatureParams
from pusu.evidence.protocol import Feature
from pusu.features import MODULES
from pusu.schema.batch import Batch
from pusu.schema.columns import Schema

FEATURE_CLASSES: list[type[Feature]] = [import_module(f"pusu.features.{name}").FEATURE for name in MODULES]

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
