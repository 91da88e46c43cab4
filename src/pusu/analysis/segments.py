"""An evaluation's figures for each segment of the rows."""

from dataclasses import dataclass

import numpy as np

from pusu.analysis.gains import Focus
from pusu.analysis.ranking import Ranking, roc_auc


@dataclass(frozen=True)
class Segment:
    """The fields after `log_loss` are about the positive class, and None without one."""

    segment: str
    rows: float
    accuracy: float
    log_loss: float
    roc_auc: float | None = None  # None too without rows on both sides
    positives: float | None = None
    expected: float | None = (
        None  # the sum of the probabilities, which is near `positives` if they are honest
    )
    flagged: float | None = None
    caught: float | None = None


@dataclass
class SegmentSums:
    """These add."""

    sums: dict[str, np.ndarray]  # by a field of `Segment`, the weighted sum in each segment
    ranking: Ranking  # with a curve for each segment

    @classmethod
    def of(
        cls,
        places: np.ndarray,
        n_segments: int,
        weights: np.ndarray,
        right: np.ndarray,
        losses: np.ndarray,
        focus: Focus | None,
        flagged: np.ndarray,
    ) -> SegmentSums:
        """Each array is (rows,)."""
        by_row = {"rows": np.ones(len(places)), "accuracy": right, "log_loss": losses}
        ranking = Ranking(n_segments)
        if focus:
            probabilities, is_positive, _ = focus
            by_row |= {
                "positives": is_positive,
                "expected": probabilities[:, 1],
                "flagged": flagged,
                "caught": flagged & is_positive,
            }
            ranking = Ranking.within(places, n_segments, *focus)
        return cls(
            {name: np.bincount(places, weights * own, n_segments) for name, own in by_row.items()}, ranking
        )

    def __iadd__(self, other: SegmentSums) -> SegmentSums:
        self.ranking += other.ranking
        return SegmentSums({name: own + other.sums[name] for name, own in self.sums.items()}, self.ranking)

    def segments(self, names: list[str]) -> list[Segment]:
        """Those that have rows."""
        areas = {place: roc_auc(true, false) for place, true, false in self.ranking.curves()}
        found = []
        for place in np.flatnonzero(self.sums["rows"]).tolist():
            own = {name: float(sums[place]) for name, sums in self.sums.items()}
            means = {name: own[name] / own["rows"] for name in ("accuracy", "log_loss")}
            found.append(Segment(names[place], roc_auc=areas.get(place), **(own | means)))
        return found
