"""One pass over the data: measure each batch, and add the results."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from pusu.errors import PusuError
from pusu.io.source import Source
from pusu.model.counts import Counts
from pusu.model.features import Feature
from pusu.model.plan import Plan
from pusu.runtime.sums import add_up
from pusu.runtime.threads import ordered_map
from pusu.schema.batch import Batch, Rows

Progress = Callable[[str, float], None]  # what is being done, and the share of it that is finished


def silent(doing: str, share: float) -> None:
    pass


@dataclass
class Sums:
    """Several things that are added up in the same pass."""

    parts: dict[str, Any] = field(default_factory=dict)

    def __iadd__(self, other: Sums) -> Sums:
        for name in self.parts:
            self.parts[name] += other.parts[name]
        return self


class Runner(Protocol):
    """Where the batches are measured: on this machine's threads, or on a cluster."""

    source: Source

    def total(self, rows: Rows, measure: Callable[[Batch], Any], doing: str) -> Any: ...

    def locate(self, rows: Rows, number: int) -> str: ...


def reported(batches: Iterable[Batch], progress: Progress, doing: str) -> Iterator[Batch]:
    for batch in batches:
        yield batch
        progress(doing, batch.progress)


@dataclass
class Threads:
    source: Source
    progress: Progress = silent

    def total(self, rows: Rows, measure: Callable[[Batch], Any], doing: str) -> Any:
        return require_rows(add_up(ordered_map(measure, reported(rows, self.progress, doing))))

    def locate(self, rows: Rows, number: int) -> str:
        return rows.locate(number)


def require_rows(total: Any) -> Any:
    if total is None:
        raise PusuError("The data has no rows.")
    return total


def count(runner: Runner, rows: Rows, plan: Plan, features: list[Feature]) -> Counts:
    return runner.total(rows, partial(Counts.of, plan, features), "Counting")
