"""Why one row gets its verdict."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from pusu.analysis.lines import ColumnLines, WordLines, column_lines, margin, runners_up, word_lines
from pusu.analysis.wording import located
from pusu.distributions.logs import real_log
from pusu.model.features import MISSING_SHOWN, Categories, Text, keys_of
from pusu.model.plan import Column, Label
from pusu.model.scorer import FeatureScorer, Scored, Scorer
from pusu.schema.batch import Batch


class Term(NamedTuple):
    """One line of the sum."""

    kind: Literal["prior", "column", "pair", "word", "absent"]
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


class Piece(NamedTuple):
    """A stretch of a text: a word and its margin, an unknown word, or what lies between words."""

    text: str
    margin: float | None = None
    unknown: bool = False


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


def explanation(scorer: Scorer, row: Batch) -> Explanation:
    return _Explainer(scorer, row).explanation()


def cell_of(row: Batch, column: Column) -> str:
    """One row's number or category, as it is shown."""
    if column.reads == "numbers":
        number = row.numbers(column.name, column.decimal, column.unit)[0]
        return MISSING_SHOWN if np.isnan(number) else f"{number:.12g}"
    return column.spelling.show(keys_of(row, column)[0][0]) or MISSING_SHOWN


class _Explainer:
    def __init__(self, scorer: Scorer, row: Batch) -> None:
        self.scorer, self.row = scorer, row
        self.scored: Scored = scorer.score(row)
        self.scores = self.scored.scores.copy()
        self.probabilities = scorer.probabilities(self.scored)
        verdicts = scorer.decide(self.probabilities)
        self.ours, self.theirs = int(verdicts[0]), int(runners_up(self.scores, verdicts)[0])
        self.cells = {
            column.name: cell_of(row, column)
            for column in scorer.plan.columns
            if column.kind != "ignore" and column.reads in ("numbers", "values")
        }
        self.skipped: list[Skipped] = []
        self.texts: dict[str, list[Piece]] = {}

    def explanation(self) -> Explanation:
        scorer = self.scorer
        terms = [term for lines in column_lines(scorer, self.scored) for term in self._columns(lines)]
        self._skip_columns({name for term in terms for name in term.columns})
        terms += [term for lines in word_lines(scorer, self.row, self.scored) for term in self._words(lines)]
        terms.sort(key=lambda term: -abs(term.margin))
        prior = Term(
            "prior",
            "prior",
            (),
            *self._weighed(scorer.log_prior),
            self._by_class(scorer.counts.weights),
            note="adjusted by tuning" if any(scorer.settings.bias.values()) else "",
        )
        return Explanation(
            scorer.labels[self.ours],
            self._by_class(self.probabilities[0]),
            None if self.theirs == self.ours else scorer.labels[self.theirs],
            self._by_class(real_log(self.scores[0])),
            [prior, *terms],
            self.skipped,
            self.texts,
            list(self._notes(terms)),
        )

    def _by_class(self, values: np.ndarray) -> dict[Label, float]:
        return dict(zip(self.scorer.labels, values.tolist(), strict=True))

    def _margin(self, evidence: np.ndarray) -> np.ndarray:
        return margin(evidence[..., self.ours], evidence[..., self.theirs])

    def _weighed(self, evidence: np.ndarray) -> tuple[dict[Label, float], float]:
        return self._by_class(real_log(evidence)), float(self._margin(evidence))

    def _columns(self, lines: ColumnLines) -> Iterator[Term]:
        part, shares = lines.part, lines.shares
        if part and shares:
            known, counts = shares.terms >= 0, np.zeros((len(shares.terms), len(self.scorer.labels)))
            counts[known] = part.tally.dense(shares.terms[known])
            # Of several binnings, the counts shown are from one that matters and is not nearly empty.
            pulls = np.nan_to_num(np.abs(self._margin(part.each(shares.terms))), posinf=1.0)
            strengths = np.where(known, pulls * np.log1p(counts.sum(axis=1)), -1)
        for place, (names, evidence) in enumerate(zip(lines.columns, lines.evidence[0], strict=True)):
            seen, note = None, ""
            if part and shares:
                low, high = shares.pointers[place : place + 2]
                at = low + strengths[low:high].argmax()
                # A plain term may be certain in every class, and so add zeros.
                if shares.terms[at] < 0 or (self.scorer.plan.tuned and not evidence.any()):
                    continue
                seen, note = self._by_class(counts[at]), self._bins(part, int(shares.terms[at]), names)
            elif evidence.any():
                note = self._normals(place)
            else:
                continue
            name = " & ".join(f"{column} = {self.cells[column]}" for column in names)
            kind: Any = "pair" if len(names) > 1 else "column"
            yield Term(kind, name, names, *self._weighed(evidence), seen, note=note)

    def _bins(self, part: FeatureScorer, term: int, names: tuple[str, ...]) -> str:
        """The intervals that the counts are of."""
        feature: Any = part.feature
        if isinstance(feature, Categories):
            return ""
        group = feature.fixed[term]
        levels = np.unravel_index(term - feature.starts[group], feature.shapes[group])
        shown = {
            side.column: feature.show_level(side, int(level))
            for side, level in zip(feature.grids[group], levels, strict=True)
            if not side.levels and self.cells[side.column] != MISSING_SHOWN
        }
        bins = " & ".join(shown[name] for name in names if name in shown)
        return bins and f"bin {bins}"

    def _normals(self, column: int) -> str:
        mean, spread = self.scorer.normal.mean[:, column], self.scorer.normal.variance[:, column] ** 0.5
        return ", ".join(
            f"{self.scorer.labels[own]} {mean[own]:.4g} ± {spread[own]:.3g}"
            for own in dict.fromkeys((self.ours, self.theirs))
        )

    def _skip_columns(self, used: set[str]) -> None:
        unknown = {
            column.name
            for part, terms in zip(self.scorer.parts, self.scored.terms, strict=True)
            if isinstance(part.feature, Categories)
            for column, term in zip(part.feature.columns, terms.terms, strict=True)
            if term < 0
        }
        for name, cell in self.cells.items():
            if name in used:
                continue
            if cell == MISSING_SHOWN:
                self.skipped.append(Skipped(name, "", "missing"))
            elif self.scorer.plan.by_name[name].kind not in ("multinomial", "complement"):
                self.skipped.append(Skipped(name, cell, "unknown" if name in unknown else "unused"))

    def _words(self, lines: WordLines) -> Iterator[Term]:
        part, shares = lines.part, lines.shares
        feature, vocabulary = part.feature, part.tally.vocabulary
        text = feature if isinstance(feature, Text) else None
        prefix = f"{text.column.name}: " if text and not self.scorer.plan.one_text else ""
        counts, margins = part.tally.dense(lines.heads), self._margin(lines.evidence)
        pulls = self._margin(part.each(shares.terms)) * shares.values if text and text.symbols else None
        for place, head in enumerate(lines.heads.tolist()):
            word, note = feature.show(head, vocabulary), ""
            if text and pulls is not None:
                low, high = shares.pointers[place : place + 2]
                chief = shares.terms[low + (pulls[low:high] * np.sign(margins[place])).argmax()]
                phrase = feature.show(chief, vocabulary)
                if text.block_names[part.tally.groups[chief]] != "stems" and len(phrase) > len(word):
                    note = f"via “{phrase}”"
            yield Term(
                "word",
                prefix + word,
                (text.column.name,) if text else feature.groups[0][head : head + 1] or feature.groups[0],
                *self._weighed(lines.evidence[place]),
                self._by_class(counts[place]),
                float(lines.times[place]),
                note,
            )
        if lines.absent is not None and lines.absent.any():
            lacking = f"{len(part.tally.groups) - len(lines.heads):,} of the vocabulary"
            yield Term(
                "absent",
                f"{prefix}absent words",
                feature.groups[0],
                *self._weighed(lines.absent[0]),
                note=lacking,
            )
        if text:
            self._colour(text, lines.tokens.tolist(), (margins / lines.times).tolist())

    def _colour(self, feature: Text, lines: list[int], margins: list[float]) -> None:
        column = feature.column.name
        text, places = located(feature, self.row)
        if not text:
            self.skipped.append(Skipped(column, "", "missing"))
            return
        pieces, done = [], 0
        for line, (low, high) in zip(lines, places, strict=True):
            if high > done:
                pieces.append(Piece(text[done:low]))
                word = text[max(low, done) : high]
                pieces.append(Piece(word, unknown=True) if line < 0 else Piece(word, margins[line]))
                done = high
        self.texts[column] = [piece for piece in (*pieces, Piece(text[done:])) if piece.text]
        unknown = dict.fromkeys(piece.text for piece in pieces if piece.unknown)
        self.skipped += [Skipped(column, word, "unknown") for word in unknown]

    def _notes(self, terms: list[Term]) -> Iterator[str]:
        scorer, scores = self.scorer, real_log(self.scores[0])
        if not terms:
            yield "This row has no known evidence, so the prior alone decides."
        elif all(term.kind == "absent" for term in terms):
            yield "This row has no known evidence, so the prior and the absent words decide."
        if np.isneginf(scores).all():
            yield "A count of zero rules out every class, so the prior decides. Smoothing avoids this."
        elif np.isposinf(scores).any():
            yield "Without smoothing some evidence is infinite. The class with the most such terms wins."
        if scorer.positive >= 0 and (threshold := scorer.settings.threshold):
            least = np.exp(-np.logaddexp(0, -threshold.log_odds))
            yield (
                f"{scorer.labels[scorer.positive]} is predicted only above probability {least:.6g}"
                + (", and that decides here." if self.ours != self.probabilities[0].argmax() else ".")
            )
