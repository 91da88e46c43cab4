"""One pass over the data: measure each batch, and add the results."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import iadd
from typing import Protocol

from pusu.cells.batch import RawBatch
from pusu.errors import PusuError
from pusu.evidence.protocol import Feature
from pusu.io.rows import Rows
from pusu.io.source import Source
from pusu.model.counts import Counts
from pusu.model.plan import Plan
from pusu.model.record import Recorder
from pusu.runtime.sums import Additive, add_up
from pusu.runtime.threads import ordered_map

type Progress = Callable[[str, float], None]  # what is being done, and the share of it that is finished


def silent(doing: str, share: float) -> None:
    pass


@dataclass
class Both[Sum: Additive, OtherSum: Additive]:
    """Two things that are added up in the same pass."""

    first: Sum
    second: OtherSum

    def __iadd__(self, other: Both[Sum, OtherSum]) -> Both[Sum, OtherSum]:
        return Both(iadd(self.first, other.first), iadd(self.second, other.second))


class Runner(Protocol):
    """Where the batches are measured: on this machine's threads, or on a cluster."""

    source: Source

    def total[Sum: Additive](self, rows: Rows, measure: Callable[[RawBatch], Sum], doing: str) -> Sum:
        """The sum of `measure` over all batches. `doing` names the pass for a progress bar."""

    def locate(self, rows: Rows, number: int) -> str:
        """Where the row is that had this number in a batch."""


def reported(batches: Iterable[RawBatch], progress: Progress, doing: str) -> Iterator[RawBatch]:
    for batch in batches:
        yield batch
        progress(doing, batch.progress)


@dataclass
class Threads:
    source: Source
    progress: Progress = silent

    def total[Sum: Additive](self, rows: Rows, measure: Callable[[RawBatch], Sum], doing: str) -> Sum:
        return require_rows(add_up(ordered_map(measure, reported(rows, self.progress, doing))))

    def locate(self, rows: Rows, number: int) -> str:
        return rows.locate(number)


@dataclass
class AtHand:
    """Measures these rows, whichever are asked for: a part of training's sample."""

    source: Source
    batch: RawBatch

    def total[Sum: Additive](self, rows: Rows, measure: Callable[[RawBatch], Sum], doing: str) -> Sum:
        return measure(self.batch)

    def locate(self, rows: Rows, number: int) -> str:
        return self.batch.locate(number)


def require_rows[Sum: Additive](total: Sum | None) -> Sum:
    if total is None:
        raise PusuError("The data has no rows.")
    return total


def count(runner: Runner, rows: Rows, plan: Plan, features: Sequence[Feature]) -> Counts:
    """Of some of the plan's features. The record is always that of all."""
    return runner.total(rows, partial(Counts.of, plan, features, Recorder(plan.features)), "Counting")
