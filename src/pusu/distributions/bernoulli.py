"""Terms that a row either has or lacks. Both are evidence."""

from pusu.distributions.lidstone import Amounts, Contingency, Ratio, TermDistribution
from pusu.distributions.log_scores import LogScores
from pusu.runtime.arrays import remainder


class Bernoulli(TermDistribution):
    """A count is the number of the class's rows that have the term."""

    def ratio(self, cell: Contingency) -> Ratio:
        return Ratio(cell.count, cell.class_rows, 2)

    def absent(self, cell: Contingency) -> Ratio:
        return Ratio(remainder(cell.class_rows, cell.count), cell.class_rows, 2)

    def evidence(
        self, cell: Contingency, smoothing: Amounts, total_smoothing: float | None = None
    ) -> LogScores:
        """The log odds of having the term: it undoes the term's absence, which every row starts from."""
        return self.ratio(cell).log(smoothing) - self.absent(cell).log(smoothing)
