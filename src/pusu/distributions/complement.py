"""A term counts for a class by how rare it is in all the others (Rennie, Shih, Teevan and Karger, 2003)."""

import numpy as np

from pusu.distributions.exact import Factor
from pusu.distributions.lidstone import Amounts, Contingency, Ratio, TermDistribution
from pusu.distributions.log_scores import LogScores
from pusu.runtime.arrays import remainder


class Complement(TermDistribution):
    def ratio(self, cell: Contingency) -> Ratio:
        """P(term | any other class)."""
        elsewhere = remainder(cell.term_total, cell.count)
        return Ratio(elsewhere, remainder(cell.grand_total, cell.class_total), cell.n_terms)

    def evidence(
        self, cell: Contingency, smoothing: Amounts, total_smoothing: float | None = None
    ) -> LogScores:
        return -super().evidence(cell, smoothing, total_smoothing)

    def factor(self, event: str, label: object, cell: Contingency, smoothing: float, times: float) -> Factor:
        elsewhere = self.ratio(cell).factor("", smoothing)
        inverse = 1 / elsewhere.exact if elsewhere.exact else None
        return Factor(
            f"1/P({event} | not {label})", f"1/({elsewhere.formula})", inverse, -elsewhere.log, times
        )


def normalised(evidence: LogScores) -> np.ndarray:
    """Each class's row of evidence, scaled to sum to 1. Infinite weights share it all between them."""
    infinite = -evidence.zero_counts
    weights = np.where(infinite.any(axis=1, keepdims=True), infinite, evidence.finite)
    totals = weights.sum(axis=1, keepdims=True)
    return weights / np.where(totals != 0, totals, 1.0)
