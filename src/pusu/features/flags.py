"""Columns of numbers that are Bernoulli: above zero, or not."""

from typing import Self

import numpy as np

from pusu.evidence.binning import NumericBins
from pusu.features.binned import BinnedFeature
from pusu.schema.batch import Batch
from pusu.schema.columns import Schema
from pusu.schema.stable_hashes import hash_columns


class FlagFeature(BinnedFeature, frozen=True, tag="flags"):
    """Two bins are the same distribution as a Bernoulli term, and let a missing cell be skipped."""

    chose_bins = False

    @classmethod
    def for_columns(cls, schema: Schema, sample: Batch, tuned: bool) -> list[Self]:
        tables = [(NumericBins(name, (0.0,)),) for name in schema.names_of("bernoulli", "numbers")]
        return [cls.of(tables, count_missing=False)] if tables else []

    def hash_rows(self, batch: Batch) -> np.ndarray:
        return hash_columns([np.sign(batch.numbers(name).clip(0)) for name in self.columns])


FEATURE = FlagFeature
