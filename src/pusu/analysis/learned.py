"""Labelled rows set against a model's record: how many it has learned, and the first that it has not."""

from dataclasses import astuple, dataclass
from operator import add
from typing import NamedTuple

import numpy as np

from pusu.cells.batch import RawBatch
from pusu.errors import plural
from pusu.model.counts import labelled_rows_of
from pusu.model.plan import Plan
from pusu.model.record import Entries, Record, row_prints
from pusu.model.scorer import Scorer
from pusu.schema.batch import Batch
from pusu.schema.labels import Targets, read_targets

# Figures are flattered where this share of the rows were learned, beyond those that chance explains.
_MANY = 0.1
# And where that excess is this many standard errors.
_STANDARD_ERRORS = 3
# Exports that overlap give a row this many copies. More are the mark of a common pattern.
_FEW_COPIES = 2


@dataclass(frozen=True)
class Overlap:
    """The rows that equal a learned row. Overlaps add."""

    rows: int = 0
    weight: float = 0.0
    checksum: int = 0  # the sum of their prints
    rare: int = 0  # those that equal a row with few learned copies

    @classmethod
    def of(cls, scorer: Scorer, batch: Batch, targets: Targets) -> Overlap:
        if not ((record := scorer.counts.record) and targets.classes):
            return cls()
        prints = row_prints(scorer.plan.features, batch, targets)
        places, found = record.entries.find(prints)
        found &= targets.codes >= 0
        rare = np.count_nonzero(record.entries.copies[places[found]] <= _FEW_COPIES)
        return cls(int(found.sum()), float(targets.weights @ found), int(prints[found].sum()), int(rare))

    def __add__(self, other: Overlap) -> Overlap:
        return Overlap(*map(add, astuple(self), astuple(other), strict=True))


class Familiarity(NamedTuple):
    learned: int | None  # rows that equal a learned row; None where the model has no record
    by_chance: int | None  # how many would, of as many new rows
    flattered: bool


def familiarity(record: Record | None, overlap: Overlap, rows: int) -> Familiarity:
    """Tell rows that were learned from new rows that coincide with them, as most do in a coarse table.

    A new row equals a learned one about as often as a learned row equals another (Good-Turing). The figures
    are flattered where far more rows do, or where the rows are exactly those that were learned.
    """
    if record is None:
        return Familiarity(None, None, False)
    prints, copies, weights = record.entries
    # Whole weights usually stand for that many rows.
    times = copies if (weights % 1).any() else weights
    chance = float(times[times > 1].sum() / times.sum())
    many = _excess_is_clear(overlap.rows, rows, chance, times.sum(), _MANY)
    # New rows that were picked, as for a call list, meet common patterns more often, but not rare ones.
    rare_chance = float(copies[(copies > 1) & (copies <= _FEW_COPIES + 1)].sum() / copies.sum())
    many &= _excess_is_clear(overlap.rare, rows, rare_chance, copies.sum(), _MANY / 2)
    same = (rows, overlap.rows, overlap.checksum) == (copies.sum(), rows, prints @ copies)
    flattered = many or (same and np.isclose(overlap.weight, weights.sum()))
    return Familiarity(overlap.rows, round(chance * rows), bool(flattered))


def _excess_is_clear(matches: int, rows: int, chance: float, learned: float, least: float) -> bool:
    """Whether the share of the rows that match exceeds `chance` by `least`, and by more than its error."""
    # A chance match adds two rows to the learned that have a copy, which doubles that variance.
    error = (chance * (1 - chance) * (1 / rows + 2 / learned)) ** 0.5
    return bool(matches / rows - chance >= max(least, _STANDARD_ERRORS * error))


@dataclass
class Listing:
    """For each batch, its labelled rows' numbers in the input, prints and weights. Listings add."""

    parts: list[tuple[np.ndarray, np.ndarray, np.ndarray]]

    @classmethod
    def of(cls, plan: Plan, raw: RawBatch) -> Listing:
        batch, targets, _ = labelled_rows_of(plan, raw)
        if not batch.size:
            return cls([])
        numbers = raw.start + np.flatnonzero(read_targets(plan, raw).codes >= 0)
        return cls([(numbers, row_prints(plan.features, batch, targets), targets.weights)])

    def __iadd__(self, other: Listing) -> Listing:
        self.parts += other.parts
        return self


def first_not_learned(record: Record, listing: Listing) -> tuple[int, str]:
    """The number of the first row that cannot be taken out after those before it, and why not."""
    numbers, prints, weights = map(np.concatenate, zip(*listing.parts, strict=True))
    order = np.lexsort((numbers, prints))
    numbers, prints, weights = numbers[order], prints[order], weights[order]
    firsts, running = np.searchsorted(prints, prints), np.cumsum(weights)
    so_far = Entries(prints, np.arange(len(prints)) - firsts + 1, running - (running - weights)[firsts])
    held = record.entries.held(prints)
    wrong = np.flatnonzero(held.cannot_spare(so_far))
    # With none, the data changed between two readings, or only rounding tells the weights apart.
    row = wrong[numbers[wrong].argmin()] if len(wrong) else numbers.argmin()
    if not held.copies[row]:
        why = "the model has not learned this row, or learned it under another label"
    elif so_far.copies[row] > held.copies[row]:
        why = f"the model learned this row only {plural(int(held.copies[row]), 'time')}"
    else:
        why = (
            f"the model learned this row with a weight of {held.weights[row]:.9g} in all, "
            f"and this would take out {so_far.weights[row]:.9g}"
        )
    return int(numbers[row]), why
