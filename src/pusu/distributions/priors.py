"""The classes' probabilities before any evidence."""

from typing import NamedTuple

import numpy as np


class Prior(NamedTuple):
    """Each class's share is (its amount + λ) / (all amounts + classes × λ)."""

    amounts: np.ndarray
    smoothing: float = 0.0

    @classmethod
    def of(cls, amounts: np.ndarray, smoothing: float = 0.0) -> Prior:
        """Uniform where there is nothing to go by."""
        return cls(amounts if amounts.any() else np.ones(len(amounts)), smoothing)

    @property
    def shares(self) -> np.ndarray:
        smoothed = self.amounts + self.smoothing
        return smoothed / smoothed.sum()
