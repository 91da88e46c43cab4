"""What the distributions over counted terms share: each probability is (count + λ) / (total + outcomes × λ).

That is Lidstone smoothing, and with λ = 1 Laplace's.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from pusu.distributions.exact import Factor, smoothed_fraction
from pusu.distributions.log_scores import LogScores

type Amounts = np.ndarray | float


class Contingency(NamedTuple):
    """A cell of the table of terms by classes, and its margins. Arrays broadcast, for many cells at once."""

    count: Amounts  # type: ignore[assignment]  # of the term in the class
    term_total: Amounts = 0.0  # of the term in all classes
    class_total: Amounts = 0.0  # of all terms in the class
    grand_total: Amounts = 0.0
    class_rows: Amounts = 0.0  # the class's rows, or their weight
    n_terms: Amounts = 0.0


class Ratio(NamedTuple):
    """A probability before smoothing: `part` out of `whole`, for one of so many `outcomes`."""

    part: Amounts
    whole: Amounts
    outcomes: Amounts

    def log(self, smoothing: Amounts, total_smoothing: float | None = None) -> LogScores:
        """`total_smoothing` is the sum over all outcomes, where they do not all have the same."""
        added = np.multiply(smoothing, self.outcomes) if total_smoothing is None else total_smoothing
        above, below = np.add(self.part, smoothing), np.add(self.whole, added)
        # A class that has no counts and no smoothing says nothing.
        if not np.all(below):
            above, below = np.where(below > 0, above, 1.0), np.where(below > 0, below, 1.0)
        return LogScores.log(above) - LogScores(np.log(below))

    def factor(self, name: str, smoothing: float, power: float = 1) -> Factor:
        """One such probability, in fractions."""
        return smoothed_fraction(
            name, float(self.part), float(self.whole), smoothing, int(self.outcomes), power
        )


class TermDistribution(ABC):
    """A row's log likelihood is `absent` for all terms, plus `evidence` for each use of a term."""

    @abstractmethod
    def ratio(self, cell: Contingency) -> Ratio:
        """The probability that is estimated for a term."""

    def evidence(
        self, cell: Contingency, smoothing: Amounts, total_smoothing: float | None = None
    ) -> LogScores:
        return self.ratio(cell).log(smoothing, total_smoothing)

    def absent(self, cell: Contingency) -> Ratio | None:
        """The probability that a row lacks the term, if that is evidence too."""
        return None

    def factor(self, event: str, label: object, cell: Contingency, smoothing: float, times: float) -> Factor:
        """The working for a term that a row has so many times."""
        return self.ratio(cell).factor(f"P({event} | {label})", smoothing, times)
