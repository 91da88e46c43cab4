"""Remarks on columns that are far from what the model has counted.

Every test asks whether a share of the sampled cells is above what the baseline allows, by more than chance
explains. What is allowed has a margin, so that no number of rows makes a small shift remarkable.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from pusu.errors import Drift, UnseenValues, listing, shorten
from pusu.evidence.baselines import FEWEST_ROWS, Baseline, Rate, Spread
from pusu.evidence.protocol import Coverage
from pusu.model.scorer import Scorer
from pusu.schema.columns import Schema

_MOST_REMARKS = 5
_FALSE_ALARMS = 1e-4  # the chance of one from a test, shared among the columns
_MARGIN = 0.15  # of the cells that were filled, or seen, this share may cease to be
_STANDARD_ERRORS = 2.0  # by which training's own rate may be too low
_RARELY_UNSEEN = 0.1  # where training expects fewer new cells, a majority of them is remarkable in any batch
_BULK = 0.5  # past this share, a column has moved, and does not merely have strays
_OTHER_UNIT = 1.5  # the least ratio of averages that suggests one


class _Finding(NamedTuple):
    share: float  # of the column's cells that are affected
    column: str
    kind: type[Drift]
    words: Callable[[], str]


def drift(scorer: Scorer, coverage: Coverage) -> list[Drift]:
    """A few remarks, with the worst first. No column is in two."""
    unknown = _mostly_unseen(scorer, coverage)
    remarks: list[Drift] = []
    if unknown:
        names = listing(unknown, _MOST_REMARKS)
        remarks.append(UnseenValues(f"Most values in {names} were unseen in training, and were skipped."))
    worst: dict[str, _Finding] = {}
    for finding in sorted(_findings(scorer, coverage), key=lambda finding: -finding.share):
        if finding.column in scorer.plan.places and finding.column not in unknown:
            worst.setdefault(finding.column, finding)
    for finding in list(worst.values())[:_MOST_REMARKS]:
        remarks.append(finding.kind(f"Column {shorten(finding.column)} {finding.words()}"))
    if others := list(worst)[_MOST_REMARKS:]:
        remarks.append(Drift(f"Also far from training: {listing(others, _MOST_REMARKS)}."))
    return remarks


def _mostly_unseen(scorer: Scorer, coverage: Coverage) -> list[str]:
    """Columns where most cells gave no evidence, unless training leads one to expect many such cells."""
    names = [name for name, unseen in coverage.unseen.items() if 2 * unseen > coverage.filled[name]]
    names = [name for name in names if name in scorer.plan.places]
    if not names or scorer.counts.rows.sum() < FEWEST_ROWS:
        return names
    expected = {
        name
        for baseline in scorer.baselines
        if baseline.unseen
        for name, rate in zip(baseline.columns, baseline.unseen.overall.tolist(), strict=True)
        if rate**baseline.terms_per_cell > _RARELY_UNSEEN
    }
    return [name for name in names if name not in expected]


def _findings(scorer: Scorer, coverage: Coverage) -> Iterator[_Finding]:
    if len(coverage.sample.keys) < FEWEST_ROWS:
        return
    tests = _Tests(int(scorer.counts.rows.sum()), np.log(len(scorer.plan.columns) / _FALSE_ALARMS))
    blanks: list[_Finding] = []
    for baseline, cells in zip(scorer.baselines, coverage.sample.cells, strict=True):
        filled = len(cells) - np.isnan(cells).sum(axis=0)
        if baseline.blank:
            blanks += tests.blanks(baseline, baseline.blank, filled, len(cells))
        if baseline.unseen:
            yield from tests.unseen(baseline, baseline.unseen, cells, filled)
        if baseline.spread:
            yield from tests.numbers(baseline, baseline.spread, cells, filled)
    yield from _in_own_columns(scorer.plan, blanks)


def _in_own_columns(schema: Schema, blanks: list[_Finding]) -> Iterator[_Finding]:
    """A blank weekday is a blank date. A blank wait needs a remark only if neither date has one."""
    sources = [schema.sources(own.column) if own.column in schema.places else (own.column,) for own in blanks]
    named = {names[0] for names in sources if len(names) == 1}
    for finding, names in zip(blanks, sources, strict=True):
        if len(names) == 1:
            yield finding._replace(column=names[0])
        elif named.isdisjoint(names):
            yield finding


class _Tests(NamedTuple):
    trained_rows: int
    surprise: float  # minus the log of the chance below which a share is no accident

    def blanks(self, baseline: Baseline, usual: Rate, filled: np.ndarray, rows: int) -> Iterator[_Finding]:
        for place, share in self._excesses(rows - filled, np.full(len(filled), rows), self._allowed(usual)):
            words = partial(
                "is blank in {:.0%} of rows, against {:.0%} in training.".format, share, usual.overall[place]
            )
            yield _Finding(share, baseline.columns[place], Drift, words)

    def unseen(
        self, baseline: Baseline, usual: Rate, cells: np.ndarray, filled: np.ndarray
    ) -> Iterator[_Finding]:
        for place, share in self._excesses(np.nansum(cells, axis=0), filled, self._allowed(usual)):
            words = partial(
                "has {:.0%} unseen {}, where training leads one to expect {:.0%}. They were skipped.".format,
                share,
                baseline.terms,
                usual.overall[place],
            )
            yield _Finding(share, baseline.columns[place], UnseenValues, words)

    def numbers(
        self, baseline: Baseline, spread: Spread, cells: np.ndarray, filled: np.ndarray
    ) -> Iterator[_Finding]:
        """Zero is the same in any unit, and is beyond no limit."""
        nonzero = np.where(cells == 0, np.nan, cells)
        for side, point, allowed in spread.limits:
            beyond = nonzero > point if side > 0 else nonzero < point
            for place, share in self._excesses(beyond.sum(axis=0), filled, allowed):
                words = partial(_moved, spread, place, cells[:, place], beyond[:, place], share)
                yield _Finding(share, baseline.columns[place], Drift, words)

    def _allowed(self, usual: Rate) -> np.ndarray:
        """The margin is added to the Agresti–Coull upper bound of training's rate."""
        rows = self.trained_rows + _STANDARD_ERRORS**2
        rate = (usual.highest * self.trained_rows + _STANDARD_ERRORS**2 / 2) / rows
        bound = rate + _STANDARD_ERRORS * np.sqrt(rate * (1 - rate) / rows)
        return bound + _MARGIN * (1 - bound)

    def _excesses(
        self, found: np.ndarray, among: np.ndarray, allowed: np.ndarray | float
    ) -> Iterator[tuple[int, float]]:
        """Places and shares above those allowed, by Hoeffding's bound exp(-n KL(share ‖ allowed))."""
        shares = found / np.maximum(among, 1)
        for place in np.flatnonzero((shares > allowed) & (among >= FEWEST_ROWS)).tolist():
            share, most = float(shares[place]), float(np.broadcast_to(allowed, shares.shape)[place])
            divergence = sum(p * math.log(p / q) for p, q in ((share, most), (1 - share, 1 - most)) if p > 0)
            if among[place] * divergence > self.surprise:
                yield place, share


def _moved(spread: Spread, place: int, cells: np.ndarray, beyond: np.ndarray, share: float) -> str:
    """In words, how a column's numbers differ: some of them, or all by a factor, or all in some other way."""
    before = float(spread.centre[place])
    if share <= _BULK:
        example = np.sort(cells[beyond])[beyond.sum() // 2]
        return (
            f"has {share:.0%} of its values far out of training's range, such as {_number(example)}; "
            f"training's {spread.average} was about {_number(before)}."
        )
    now = float(np.nanmedian(cells) if spread.average == "median" else np.nanmean(cells))
    averages = f"{spread.average} {_number(now)} against {_number(before)}"
    if now * before <= 0 or (ratio := max(now / before, before / now)) < _OTHER_UNIT:
        return f"is out of training's range: {averages}."
    size = (
        f"{_number(ratio, 2)} times as large as"
        if abs(now) > abs(before)
        else f"1/{_number(ratio, 2)} of its size"
    )
    return f"is about {size} in training: {averages}; has its unit changed?"


def _number(value: float, digits: int = 4) -> str:
    return f"{float(f'{value:.{digits}g}'):,.12g}"
