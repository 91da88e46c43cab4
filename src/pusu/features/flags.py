"""Columns of numbers that are Bernoulli: above zero, or not."""

from __future__ import annotations

from typing import Self

from pusu.evidence.binning import NumericBins
from pusu.features.binned import BinnedFeature
from pusu.schema.batch import Batch
from pusu.schema.columns import Schema


class FlagFeature(BinnedFeature, frozen=True, tag="flags"):
    """Two bins are the same distribution as a Bernoulli term, and let a missing cell be skipped."""

    chose_bins = False

    @classmethod
    def for_columns(cls, schema: Schema, sample: Batch, tuned: bool) -> list[Self]:
        tables = [(NumericBins(name, (0.0,)),) for name in schema.names_of("bernoulli", "numbers")]
        return [cls.of(tables, count_missing=False)] if tables else []


FEATURE = FlagFeature
