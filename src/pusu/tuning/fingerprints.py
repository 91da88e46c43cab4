"""Copies of the sampled rows in the whole input, found by their fingerprints."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Copies:
    """How much of the whole input is a copy of each of some rows. These add."""

    prints: np.ndarray  # sorted, and all different
    weights: np.ndarray

    @classmethod
    def among(cls, sought: np.ndarray, prints: np.ndarray, weights: np.ndarray) -> Copies:
        """Of the `sought` rows, among rows with these prints and weights."""
        places = np.searchsorted(sought, prints) % len(sought)
        return cls(sought, np.bincount(places, weights * (sought[places] == prints), len(sought)))

    def __iadd__(self, other: Copies) -> Copies:
        return Copies(self.prints, self.weights + other.weights)
