"""Why one row gets its verdict: all the lines that `--reasons` picks from, for a batch of one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from pusu.analysis.verdicts import Lines, Verdicts, weigh_lines
from pusu.cells.batch import RawBatch
from pusu.evidence.contributions import Contrast, LineKind, Piece, shown_cell
from pusu.model.scorer import Scorer
from pusu.schema.calendar import WAITS
from pusu.schema.categories import MISSING_SHOWN
from pusu.schema.columns import Label


class Term(NamedTuple):
    """One line of the sum."""

    kind: LineKind
    name: str  # as it is shown: "island = Dream", "nokia"
    columns: tuple[str, ...]
    evidence: dict[Label, float]  # what it adds to each class's score
    margin: float  # what it adds to the verdict's, less what it adds to the runner-up's
    counts: dict[Label, float] | None = None  # in the training rows
    times: float = 1.0  # that the row has the word
    note: str = ""


class Skipped(NamedTuple):
    column: str
    value: str
    why: Literal["missing", "unknown", "unused"]


@dataclass(frozen=True)
class Explanation:
    label: Label
    probabilities: dict[Label, float]
    runner_up: Label | None  # None where the model has one class
    scores: dict[Label, float] = field(repr=False)  # each is the sum of the terms' evidence
    terms: list[Term] = field(repr=False)  # the prior, then the strongest first
    skipped: list[Skipped] = field(repr=False)
    texts: dict[str, list[Piece]] = field(repr=False)  # by column
    notes: list[str] = field(repr=False)

    def as_dict(self) -> dict[str, Any]:
        """JSON values. JSON has no infinities, so those are the strings "Infinity" and "-Infinity"."""
        return _as_json(vars(self))


def _as_json(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _as_json(own) for key, own in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(own) for own in value]
    if isinstance(value, float) and math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return value


def explanation(scorer: Scorer, row: RawBatch) -> Explanation:
    return _Explainer(scorer, row).explanation()


class _Explainer:
    def __init__(self, scorer: Scorer, raw: RawBatch) -> None:
        self.scorer, self.row = scorer, scorer.read(raw)
        self.verdicts = Verdicts.of(scorer, self.row)
        classes, runners_up = self.verdicts.classes, self.verdicts.runners_up()
        self.contrast = Contrast(int(classes[0]), int(runners_up[0]))
        self.features = weigh_lines(scorer, self.row, classes, runners_up)

    def explanation(self) -> Explanation:
        labels, (verdict, runner_up) = self.scorer.labels, self.contrast
        terms = [term for lines in self.features for term in self._terms(lines)]
        terms.sort(key=lambda term: -abs(term.margin))
        texts: dict[str, list[Piece]] = {}
        for contributions, margins in self.features:
            texts |= contributions.passages(margins)
        return Explanation(
            labels[verdict],
            self._by_class(self.verdicts.probabilities[0]),
            None if runner_up == verdict else labels[runner_up],
            self._by_class(self.verdicts.scores[0].to_real()),
            [self._prior(), *terms],
            [*self._skipped_cells(terms), *_skipped_words(texts)],
            {column: pieces for column, pieces in texts.items() if pieces},
            list(self._notes(terms)),
        )

    def _by_class(self, values: np.ndarray) -> dict[Label, float]:
        return dict(zip(self.scorer.labels, values.tolist(), strict=True))

    def _prior(self) -> Term:
        scorer = self.scorer
        evidence, margin = (
            self._by_class(scorer.log_prior.to_real()),
            float(self.contrast.margins(scorer.log_prior)),
        )
        note = "adjusted by tuning" if any(scorer.params.bias.values()) else ""
        return Term("prior", "prior", (), evidence, margin, self._by_class(scorer.counts.weights), note=note)

    def _terms(self, lines: Lines) -> Iterator[Term]:
        contributions, margins = lines
        details = contributions.details(self.contrast)
        listed = {line: detail for line, detail in enumerate(details) if detail is not None}
        if not listed:
            return
        names, evidence = contributions.names(np.array(list(listed))), contributions.evidence.to_real()
        for (line, detail), code in zip(listed.items(), names.codes.tolist(), strict=True):
            counts = None if detail.counts is None else self._by_class(detail.counts)
            weighed = (self._by_class(evidence[line]), float(margins[line]))
            yield Term(
                detail.kind, names.keys[code], detail.columns, *weighed, counts, detail.times, detail.note
            )

    def _skipped_cells(self, terms: list[Term]) -> Iterator[Skipped]:
        listed = {name for term in terms for name in term.columns}
        implicit = {name for contributions, _ in self.features for name in contributions.implicit}
        plan = self.scorer.plan
        listed |= {source for name in listed for source in plan.sources(name)}
        for wait in plan.derived:  # a date is not without weight just because the other one is missing
            if wait.part in WAITS and shown_cell(self.row, wait.name) == MISSING_SHOWN:
                implicit.update(wait.sources)
        for column in plan.columns:
            name = column.name
            if column.reads not in ("numbers", "values", "dates") or name in listed:
                continue
            if (cell := shown_cell(self.row, name)) == MISSING_SHOWN:
                yield Skipped(name, "", "missing")
            elif name not in implicit:
                yield Skipped(name, cell, "unknown" if self.verdicts.coverage.unseen[name] else "unused")

    def _notes(self, terms: list[Term]) -> Iterator[str]:
        scorer, scores = self.scorer, self.verdicts.scores[0].to_real()
        if not terms:
            yield "This row has no known evidence, so the prior alone decides."
        elif all(term.kind == "absent" for term in terms):
            yield "This row has no known evidence, so the prior and the absent words decide."
        if np.isneginf(scores).all():
            yield "A count of zero rules out every class, so the prior decides. Smoothing avoids this."
        elif np.isposinf(scores).any():
            yield "Without smoothing some evidence is infinite. The class with the most such terms wins."
        if scorer.cutoff and (threshold := scorer.params.threshold):
            decides = self.contrast.verdict != self.verdicts.probabilities[0].argmax()
            yield (
                f"{scorer.labels[scorer.cutoff.place]} is predicted only above probability "
                f"{threshold.probability:.6g}" + (", and that decides here." if decides else ".")
            )


def _skipped_words(texts: dict[str, list[Piece]]) -> Iterator[Skipped]:
    for column, pieces in texts.items():
        if not pieces:
            yield Skipped(column, "", "missing")
        for word in dict.fromkeys(piece.text for piece in pieces if piece.unknown):
            yield Skipped(column, word, "unknown")
