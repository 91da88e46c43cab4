"""What every feature's sums can do. Batches, threads, a cluster, `learn` and `merge` are all `absorb`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Self

import numpy as np

type Tensors = Mapping[str, np.ndarray]


class Statistics(ABC):
    """Sums over rows, by class. `positions` always says where each class of one is among those of another."""

    @abstractmethod
    def absorb(self, other: Self, positions: np.ndarray) -> Self:
        """The sum, with the other's class i added to class `positions[i]`. It may be made in place."""

    @abstractmethod
    def without(self, other: Self, positions: np.ndarray, kept: np.ndarray) -> Self:
        """The difference, as new statistics of only the classes that the mask `kept` marks.

        Raises PusuError if these sums cannot have included the other's.
        """

    @abstractmethod
    def reindex_classes(self, positions: np.ndarray, classes: int) -> Self:
        """The same among more classes, with class i at `positions[i]`. It may be made in place."""

    @abstractmethod
    def copy(self) -> Self: ...

    @abstractmethod
    def to_tensors(self) -> Tensors:
        """For the model file. They must not show the order in which the rows came."""

    @property
    def vocabulary_size(self) -> int:
        """The words or values that came from the rows, and not from the plan."""
        return 0

    def pruned(self, least: float, most: int | None) -> Self:
        """Without words counted under `least` times, and with at most `most`. Itself, if that drops none."""
        return self


def require(condition: object) -> None:
    """For checking tensors from a file. The kernels check no bounds, so every index must be checked."""
    if not condition:
        raise ValueError("its arrays do not fit together")
