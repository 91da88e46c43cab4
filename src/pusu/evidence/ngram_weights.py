"""Where a text's weights come from: defaults that suit its size, tuning, and growth from one to the other.

The defaults were fitted across public sets by benchmarks/fit_text_weights.py. They are four vectors, for few
and many rows and for few and many classes, between which a model's own are interpolated.
"""

import json
from functools import cache
from importlib.resources import files
from typing import Self

import numpy as np
from msgspec.structs import replace

from pusu.evidence.params import FeatureParams, Finite, NonNegative, Positive
from pusu.kernels.ngrams import MEASURES
from pusu.schema.words import Block

LAYOUTS: dict[str, tuple[Block, ...]] = {
    "short": ("words", "bigrams", "trigrams", "openings", "letters", "pairs"),
    "long": ("words", "bigrams", "stems", "openings"),
}
DEFAULTS_FILE = "ngram_weights.json"
N_CORNERS = 4
_ROWS, _CLASSES = (20, 20_000), (2, 64)  # at the corners
# In rows: terms seen once, 2-4 times, 5-16 times, and so on.
_FREQUENCY_EDGES = (1.5, 4.5, 16.5, 64.5, 400.5)
# Concentration runs from 1, for a term that all classes use alike, to the number of classes. Its edges are
# these powers of that number.
_CONCENTRATION_POWERS = (0.06, 0.33)
# Weights that were tuned on this many rows are trusted as much as the defaults, once the model outgrows them.
_TRUSTED_ROWS = 500


class NgramParams(FeatureParams, frozen=True, tag="ngrams"):
    smoothing: Positive  # α
    frequency_edges: tuple[Positive, ...]
    concentration_powers: tuple[Finite, ...] = ()
    concentration_edges: tuple[Positive, ...] = ()  # in place of powers: the same for any number of classes
    weight_scale: Positive = 1.0  # the count that stands for one row
    weights: tuple[Finite, ...] = ()  # as tuned; none before that
    tuned_rows: NonNegative = 0.0  # that had the text then
    # The corners. They are kept with the model, so that a later release's defaults do not change it.
    defaults: tuple[tuple[Finite, ...], ...] = ()

    @classmethod
    def by_default(
        cls, blocks: tuple[Block, ...], smoothing: float | None, weight_scale: float, strength: float
    ) -> Self:
        """`strength` is a factor on all weights."""
        short, long = fitted_defaults()["short"], fitted_defaults()["long"]
        by_block = long | short if "letters" in blocks else short | long
        # (blocks, corners, weights and then the offset)
        own = np.array([by_block[block] for block in blocks])
        corners = np.hstack([*own[:, :, :-1], own[:, :, -1].T])
        defaults = tuple(map(tuple, (strength * corners).round(5).tolist()))
        return cls(
            smoothing or 1.0,
            _FREQUENCY_EDGES,
            _CONCENTRATION_POWERS,
            weight_scale=weight_scale,
            defaults=defaults,
        )

    def edges(self, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
        """Of the buckets: by frequency, and by concentration."""
        concentration = self.concentration_edges or [
            max(2, n_classes) ** own for own in self.concentration_powers
        ]
        return np.array(self.frequency_edges, np.float64), np.array(concentration, np.float64)

    def n_weights(self, n_blocks: int) -> int:
        buckets = (len(self.frequency_edges) + 1) * (
            len(self.concentration_edges or self.concentration_powers) + 1
        )
        return n_blocks * buckets * MEASURES + n_blocks

    def weights_for(self, n_blocks: int, rows: float, n_classes: int) -> np.ndarray:
        """Those of a model of this size. They depend on nothing else, so counts still add."""
        given = [*self.defaults, self.weights] if self.weights else self.defaults
        lengths = {len(own) for own in given}
        if lengths != {self.n_weights(n_blocks)} or len(self.defaults) not in (0, N_CORNERS):
            raise ValueError("its weights do not fit its text")
        if not self.defaults:
            return np.array(self.weights)
        suitable = corner_shares(rows, n_classes) @ np.array(self.defaults)
        if not self.weights:
            return suitable
        return self.weights + self.growth(rows) * (suitable - self.weights)

    def tuned_on_part(self, share: float) -> Self:
        return replace(self, tuned_rows=share * self.tuned_rows)

    def growth(self, rows: float) -> float:
        """How far, from 0 to 1, the tuned weights give way to the defaults once this many rows have the text.

        That is by the share of rows that tuning did not see, and the less the more rows it saw.
        """
        unseen = 1 - self.tuned_rows / max(rows, self.tuned_rows, 1)
        return unseen * _TRUSTED_ROWS / (_TRUSTED_ROWS + self.tuned_rows) if self.defaults else 0.0


def corner_shares(rows: float, n_classes: int) -> np.ndarray:
    """Bilinear interpolation, in the logs of the two sizes."""
    by_rows = np.interp(np.log(max(rows, 1)), np.log(_ROWS), (0, 1))
    by_classes = np.interp(np.log(n_classes), np.log(_CLASSES), (0, 1))
    return np.outer([1 - by_rows, by_rows], [1 - by_classes, by_classes]).ravel()


@cache
def fitted_defaults() -> dict[str, dict[str, list[list[float]]]]:
    """By layout and block."""
    return json.loads(files(__package__).joinpath(DEFAULTS_FILE).read_text(encoding="utf-8"))
