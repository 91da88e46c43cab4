"""Draws from a fixed set of terms: the words of a text, or the one value of a categorical column."""

from pusu.distributions.lidstone import Contingency, Ratio, TermDistribution


class Multinomial(TermDistribution):
    def ratio(self, cell: Contingency) -> Ratio:
        return Ratio(cell.count, cell.class_total, cell.n_terms)
