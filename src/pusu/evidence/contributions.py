"""A batch's evidence, split into the lines that a person reads: one for each column, pair or word."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from pusu.cells.dates import show_date
from pusu.distributions.log_scores import LogScores
from pusu.errors import plural
from pusu.kernels.reasons import add_to_lines
from pusu.schema.batch import Batch
from pusu.schema.calendar import WAITS
from pusu.schema.categories import MISSING_SHOWN
from pusu.schema.typed import Categories

type LineKind = Literal["prior", "column", "pair", "word", "absent"]
# From each row's verdict and runner-up to the margins of its lines, as (rows, lines).
type Margins = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Contrast(NamedTuple):
    """The two classes that an explanation compares, by their places."""

    verdict: int
    runner_up: int

    def margins(self, evidence: LogScores) -> np.ndarray:
        """Of evidence that has the classes on its last axis."""
        return margin(evidence[..., self.verdict], evidence[..., self.runner_up])


class Detail(NamedTuple):
    """What an explanation says of a line, besides its name and its evidence."""

    kind: LineKind
    columns: tuple[str, ...]
    counts: np.ndarray | None = None  # (classes,), in the training rows
    times: float = 1.0  # that the row has the word
    note: str = ""


class Piece(NamedTuple):
    """A stretch of a text: a word and its margin, an unknown word, or what lies between words."""

    text: str
    margin: float | None = None
    unknown: bool = False


class Contributions(ABC):
    rows: np.ndarray  # (lines,): the row that each line belongs to
    evidence: LogScores  # (lines, classes)
    implicit: tuple[str, ...] = ()  # columns that are in use even when they have no line

    @abstractmethod
    def names(self, lines: np.ndarray) -> Categories:
        """Some lines as they are shown: "island = Dream", "nokia"."""

    @abstractmethod
    def details(self, contrast: Contrast) -> list[Detail | None]:
        """For each line of a batch of one row. None leaves out a line that had nothing to go by."""

    @abstractmethod
    def sources(self) -> tuple[list[tuple[str, ...]], np.ndarray]:
        """The sets of columns that lines come from, and each line's place among those."""

    def margins(self, verdicts: np.ndarray, runners_up: np.ndarray) -> np.ndarray:
        """How far each line favours its row's verdict over its row's runner-up, in log odds."""
        every = np.arange(len(self.rows))
        return margin(*(self.evidence[every, classes[self.rows]] for classes in (verdicts, runners_up)))

    def passages(self, margins: np.ndarray) -> Mapping[str, list[Piece]]:
        """By column, the texts of a batch of one row, with each line's margin on its words."""
        return {}

    def by_column(self) -> Iterator[tuple[str, LogScores]]:
        """The evidence (rows, classes) of each column that has a line of its own in every row."""
        return iter(())


class ColumnContributions(Contributions):
    """Every row has the same lines, each of one column or of a few together."""

    def __init__(
        self,
        batch: Batch,
        columns: list[tuple[str, ...]],
        evidence: LogScores | Callable[[], LogScores],
        details: Callable[[Contrast], list[Detail | None]],
        shared: bool = False,
        margins: Margins | None = None,
    ) -> None:
        """`columns` are those of each line, and `evidence` is (rows, lines, classes).

        `shared` says that these are the columns' shares of what they say together. `margins` is a quicker way
        to those than through every class's evidence, which if it is a function is then never worked out.
        """
        self.shared = shared
        self._batch, self._columns, self._details = batch, columns, details
        self._evidence, self._margins = evidence, margins
        self.rows = np.repeat(np.arange(batch.size), len(columns))

    @cached_property
    def _by_row(self) -> LogScores:
        return self._evidence() if callable(self._evidence) else self._evidence

    @cached_property
    def evidence(self) -> LogScores:  # type: ignore[override]
        return self._by_row.map(lambda logs: logs.reshape(len(self.rows), -1))

    def margins(self, verdicts: np.ndarray, runners_up: np.ndarray) -> np.ndarray:
        if self._margins:
            return self._margins(verdicts, runners_up).reshape(-1)
        rows = np.arange(self._batch.size)
        return margin(*(self._by_row[rows, :, classes] for classes in (verdicts, runners_up))).reshape(-1)

    def names(self, lines: np.ndarray) -> Categories:
        rows, places = np.divmod(lines, len(self._columns))
        by_place, sizes = (
            np.argsort(places.astype(np.min_scalar_type(len(self._columns))), kind="stable"),
            np.bincount(places),
        )
        names, codes = list[str](), np.empty(len(lines), np.int64)
        for columns, chosen in zip(self._columns, np.split(by_place, np.cumsum(sizes)[:-1]), strict=False):
            if len(chosen):
                named = _named_cells(self._batch, columns, rows[chosen])
                codes[chosen] = len(names) + named.codes
                names += named.keys
        return Categories(names, codes)

    def details(self, contrast: Contrast) -> list[Detail | None]:
        return self._details(contrast)

    def sources(self) -> tuple[list[tuple[str, ...]], np.ndarray]:
        return self._columns, np.tile(np.arange(len(self._columns)), self._batch.size)

    def by_column(self) -> Iterator[tuple[str, LogScores]]:
        for place, columns in enumerate(self._columns):
            if len(columns) == 1 and not self.shared:
                yield columns[0], self._by_row[:, place]

    @classmethod
    def merged(cls, parts: Sequence[ColumnContributions]) -> ColumnContributions:
        """With one line for each column. Those that are `shared` come last."""
        lines = {columns: None for part in parts for columns in part._columns}
        places = {columns: place for place, columns in enumerate(lines)}
        by_part = [[places[columns] for columns in part._columns] for part in parts]

        def added(*logs: np.ndarray) -> np.ndarray:
            sums = np.zeros((len(logs[0]), len(lines), logs[0].shape[2]))
            for own, its_places in zip(logs, by_part, strict=True):
                add_to_lines.for_workload(own.size)(
                    np.ascontiguousarray(own), np.array(its_places, np.int64), sums
                )
            return sums

        def details(contrast: Contrast) -> list[Detail | None]:
            found: list[Detail | None] = [None] * len(lines)
            shares = np.zeros(len(lines))
            for part, its_places in zip(parts, by_part, strict=True):
                shares[its_places] += contrast.margins(part._by_row[0]) if part.shared else 0
                for place, detail in zip(its_places, part.details(contrast), strict=True):
                    found[place] = found[place] or detail
            return [
                detail and _with_share(detail, share) for detail, share in zip(found, shares, strict=True)
            ]

        def evidence() -> LogScores:
            return LogScores.combine(added, *(own._by_row for own in parts))

        def margins(verdicts: np.ndarray, runners_up: np.ndarray) -> np.ndarray:
            return added(*(own.margins(verdicts, runners_up).reshape(len(verdicts), -1, 1) for own in parts))[
                ..., 0
            ]

        return cls(parts[0]._batch, list(lines), evidence, details, margins=margins)


def _with_share(detail: Detail, share: float) -> Detail:
    if not round(share, 2):
        return detail
    return detail._replace(note="; ".join(filter(None, [detail.note, f"{share:+.2f} with other columns"])))


def one_line_each(parts: Sequence[Contributions]) -> Sequence[Contributions]:
    """A model's contributions, with each column's share of any joint evidence added to its own line."""
    tables = [part for part in parts if isinstance(part, ColumnContributions)]
    if not any(part.shared for part in tables):
        return parts
    merged = ColumnContributions.merged(sorted(tables, key=lambda part: part.shared))
    return [merged, *(part for part in parts if part not in tables)]


def margin(ours: LogScores, theirs: LogScores) -> np.ndarray:
    """How far evidence favours one class over another, in log odds. What rules out both favours neither."""
    with np.errstate(invalid="ignore"):
        difference = ours.to_real() - theirs.to_real()
    return np.where(np.isnan(difference), 0.0, difference)


def shown_cells(batch: Batch, name: str, rows: np.ndarray, prefix: str = "") -> Categories:
    """Some rows' numbers, dates or categories, as they are shown."""
    spec = batch.specs[name]
    if spec.reads == "dates":
        moments, codes = np.unique(batch.dates(name)[rows], return_inverse=True)
        return Categories([prefix + (show_date(own) or MISSING_SHOWN) for own in moments.tolist()], codes)
    if spec.reads != "numbers":
        chosen = batch.categories(name)[rows]
        return Categories([prefix + spec.normalizer.show(key) for key in chosen.keys], chosen.codes)
    numbers, codes = np.unique(batch.numbers(name)[rows], return_inverse=True)
    shown = [f"{prefix}{number:.12g}" for number in numbers.tolist()]
    if spec.part in WAITS:
        shown = [prefix + plural(number, spec.part.removesuffix("s")) for number in numbers.tolist()]
    if np.isnan(numbers[-1]):
        shown[-1] = prefix + MISSING_SHOWN
    return Categories(shown, codes)


def shown_cell(row: Batch, name: str) -> str:
    return shown_cells(row, name, np.zeros(1, np.intp)).keys[0]


def _named_cells(batch: Batch, columns: tuple[str, ...], rows: np.ndarray) -> Categories:
    """As "age = 61 & plan = pro". Each different name is made once."""
    named, *others = (shown_cells(batch, name, rows, f"{name} = ") for name in columns)
    for other in others:
        pairs, codes = np.unique(named.codes * np.int64(len(other.keys)) + other.codes, return_inverse=True)
        firsts, seconds = (part.tolist() for part in np.divmod(pairs, len(other.keys)))
        keys = [
            f"{named.keys[first]} & {other.keys[second]}"
            for first, second in zip(firsts, seconds, strict=True)
        ]
        named = Categories(keys, codes)
    return named
