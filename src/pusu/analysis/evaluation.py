"""How a model does on labelled rows."""

from collections import Counter
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property, partial, reduce
from operator import iadd
from typing import NamedTuple

import numpy as np
from msgspec import to_builtins

from pusu.analysis.decision import UNDECIDED, Cost, Decision
from pusu.analysis.gains import AtThreshold, Focus, Gains, Tenth, calibration_bins
from pusu.analysis.learned import Overlap, familiarity
from pusu.analysis.ranking import Ranking, average_precision, precisions, roc_auc
from pusu.analysis.segmenting import Segmenter, segmented
from pusu.analysis.segments import Segment, SegmentSums
from pusu.analysis.summary import is_stale
from pusu.cells.batch import RawBatch
from pusu.cells.values import canonical_str
from pusu.distributions.posterior import log_losses
from pusu.errors import PusuError, listing
from pusu.evidence.protocol import Coverage
from pusu.io.rows import Rows
from pusu.model.params import Estimate
from pusu.model.scorer import Scorer
from pusu.runtime.sums import add_up
from pusu.schema.columns import Label
from pusu.schema.labels import Classes, read_targets
from pusu.training.runners import Runner
from pusu.wording import option

_MISTAKES, _SHOWN_COLUMNS, _SHOWN_CHARACTERS = 20, 30, 300
_CURVE_POINTS = 200
# As JSON, the matrix of this many classes is 10 MB, nearly all of it zeros.
_MOST_CLASSES_IN_JSON_MATRIX = 1000
_LABELS_IN_ERROR = 5


class ConfusionCells(NamedTuple):
    """The cells of a confusion matrix that are not zero, row by row. Each array is (cells,).

    There are no more of them than rows of data, whereas the whole matrix has classes² cells.
    """

    true: np.ndarray  # a place among the classes
    predicted: np.ndarray  # likewise
    rows: np.ndarray  # integers, unless weights make fractions


class Mistake(NamedTuple):
    confidence: float
    row: int  # counted from 1
    label: Label
    predicted: Label
    cells: dict[str, str]


@dataclass(frozen=True)
class ClassScores:
    label: Label
    rows: float
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Curve:
    """One class against the rest, as the threshold falls."""

    label: Label
    auc: float
    average_precision: float
    false_positive_rate: list[float]
    recall: list[float]
    precision: list[float]


@dataclass(frozen=True)
class Evaluation:
    rows: int
    learned: int | None  # rows that equal a learned row, label and all; None where the model has no record
    learned_by_chance: int | None  # how many would, of as many new rows
    flattered: bool  # so many were learned that the figures do not show how it does on new rows
    estimate: Estimate | None  # the model's own, from rows held out in training
    stale: bool  # the model has outgrown that estimate
    accuracy: float
    baseline_accuracy: float  # of always answering these rows' commonest class
    log_loss: float
    roc_auc: float | None  # with more than two classes, the mean of each against the rest
    calibration_error: float  # the mean gap between confidence and accuracy, over ten bins of confidence
    unlabelled: int
    positive: Label | None  # the class that matters: the one named, or the rarer of two
    average_precision: float | None  # of that class; without one, the mean of each against the rest
    threshold: float | None  # the probability from which it was the verdict, if not just where likeliest
    cost: Cost | None
    min_confidence: float | None
    coverage: float | None  # the share of the rows whose verdict has that confidence
    answered_accuracy: float | None  # on those rows
    by: str | None  # the column of the segments
    lift: list[Tenth] = field(repr=False)
    thresholds: list[AtThreshold] = field(repr=False)
    segments: list[Segment] = field(repr=False)
    classes: list[Label] = field(repr=False)  # the model's, then any that only these rows have
    per_class: list[ClassScores] = field(repr=False)
    confusion_cells: ConfusionCells = field(repr=False)
    # A probability, the share that came true, and the rows: of the positive class, or else of the likeliest.
    reliability: list[tuple[float, float, float]] = field(repr=False)
    curves: list[Curve] = field(repr=False)  # of the positive class, or else of each
    mistakes: list[Mistake] = field(repr=False)  # the most confident first

    @cached_property
    def confusion(self) -> np.ndarray:
        """The whole matrix, as (true, predicted). It is made only when it is asked for."""
        true, predicted, rows = self.confusion_cells
        matrix = np.zeros((len(self.classes), len(self.classes)), rows.dtype)
        matrix[true, predicted] = rows
        return matrix

    def commonest_confusions(self, most: int = 15) -> list[tuple[Label, Label, float]]:
        """The true class, the predicted one, and the rows, for the commonest kinds of mistake.

        Args:
            most: how many to give.
        """
        true, predicted, rows = self.confusion_cells
        wrong = np.flatnonzero(true != predicted)
        return self._named_cells(wrong[np.argsort(-rows[wrong], kind="stable")[:most]])

    def as_dict(self) -> dict[str, object]:
        """The figures as JSON values. With over 1,000 classes, `confusion_cells` stands in for the matrix."""
        figures = {own.name: getattr(self, own.name) for own in fields(self) if own.repr}
        figures["estimate"] = to_builtins(self.estimate)
        figures |= {"cost": self.cost and self.cost._asdict(), "classes": self.classes}
        for table in ("per_class", "lift", "thresholds", "segments"):
            figures[table] = list(map(asdict, getattr(self, table)))
        if len(self.classes) <= _MOST_CLASSES_IN_JSON_MATRIX:
            return figures | {"confusion": self.confusion.tolist()}
        cells = [dict(zip(ConfusionCells._fields, cell, strict=True)) for cell in self._named_cells()]
        return figures | {"confusion": None, "confusion_cells": cells}

    def _named_cells(self, chosen: np.ndarray | slice = slice(None)) -> list[tuple[Label, Label, float]]:
        cells = zip(*(part[chosen].tolist() for part in self.confusion_cells), strict=True)
        return [(self.classes[true], self.classes[predicted], rows) for true, predicted, rows in cells]


@dataclass
class Outcomes:
    """What an evaluation is made from. Outcomes add."""

    rows: int
    unlabelled: int
    labels: Classes
    answers: Counter[tuple[str, int]]  # by the true class's key and the predicted class's place
    loss: float
    bins: np.ndarray  # weight, confidence and right answers in each bin of confidence
    ranking: Ranking  # of each class; empty with two classes, whose one curve is in `gains`
    mistakes: list[Mistake]
    overlap: Overlap
    coverage: Coverage
    answered: np.ndarray  # the weight of the rows with enough confidence, and of those that are right
    gains: Gains | None
    segments: SegmentSums | None

    def __iadd__(self, other: Outcomes) -> Outcomes:
        self.answers.update(other.answers)
        self.ranking += other.ranking
        return Outcomes(
            self.rows + other.rows,
            self.unlabelled + other.unlabelled,
            other.labels | self.labels,
            self.answers,
            self.loss + other.loss,
            self.bins + other.bins,
            self.ranking,
            sorted(self.mistakes + other.mistakes, key=lambda mistake: -mistake.confidence)[:_MISTAKES],
            self.overlap + other.overlap,
            iadd(self.coverage, other.coverage),
            self.answered + other.answered,
            add_up([self.gains, other.gains]),
            add_up([self.segments, other.segments]),
        )


def evaluate(
    scorer: Scorer, runner: Runner, rows: Rows, decision: Decision, by: str | int | None
) -> tuple[Evaluation, Coverage]:
    """One pass over the rows, after another that finds the segments if `by` names a column."""
    segmenter = None
    if by is not None:
        rows, segmenter = segmented(scorer.plan, runner, rows, by)
    total = runner.total(rows, partial(_outcomes, scorer, decision, segmenter), "Scoring")
    return _evaluation(scorer, decision, segmenter, total), total.coverage


def _outcomes(scorer: Scorer, decision: Decision, segmenter: Segmenter | None, batch: RawBatch) -> Outcomes:
    return reduce(iadd, (_of_piece(scorer, decision, segmenter, part) for part in scorer.pieces(batch)))


def _of_piece(scorer: Scorer, decision: Decision, segmenter: Segmenter | None, batch: RawBatch) -> Outcomes:
    classes, own, weights = targets = read_targets(scorer.plan, batch)
    weights, keys, width = weights * (own >= 0), list(classes), len(scorer.labels)
    truth = np.append(scorer.counts.positions(keys), -1)[own]
    parsed = scorer.read(batch)
    parsed.hashes = {} if scorer.counts.record else None
    coverage = Coverage()
    probabilities = scorer.probabilities(scorer.scores(parsed, coverage))
    predicted, rows = decision.verdicts(probabilities), np.arange(batch.size)
    leaders = probabilities.argmax(axis=1)
    right, losses = predicted == truth, log_losses(probabilities, truth)
    answered = weights * (decision.answers(probabilities) != UNDECIDED)
    focus = None if decision.positive is None else Focus.on(decision.positive, probabilities, truth, weights)
    segments = None
    if segmenter:
        places, flagged = segmenter.places(batch), predicted == decision.positive
        segments = SegmentSums.of(places, len(segmenter.names), weights, right, losses, focus, flagged)
    answers = np.bincount(np.maximum(own, 0) * width + predicted, weights)
    wrong = np.flatnonzero(~right & (weights > 0))
    worst = wrong[np.argsort(-probabilities[wrong, predicted[wrong]], kind="stable")[:_MISTAKES]]
    shown = batch.take(worst)
    cells = {
        column.name: [canonical_str(cell)[:_SHOWN_CHARACTERS] for cell in shown.table[column.name].to_list()]
        for column in scorer.plan.used[:_SHOWN_COLUMNS]
        if column.reads != "matrix"
    }
    return Outcomes(
        int((own >= 0).sum()),
        targets.unlabelled,
        classes,
        Counter(
            {(keys[cell // width], cell % width): answers[cell] for cell in np.flatnonzero(answers).tolist()}
        ),
        float(weights @ losses),
        calibration_bins(probabilities[rows, leaders], leaders == truth, weights),
        Ranking(width) if width == 2 else Ranking.of(probabilities, truth, weights),
        [
            Mistake(
                float(probabilities[row, predicted[row]]),
                batch.start + row + 1,
                classes[keys[own[row]]],
                scorer.labels[predicted[row]],
                {name: values[place] for name, values in cells.items()},
            )
            for place, row in enumerate(worst.tolist())
        ],
        Overlap.of(scorer, parsed, targets),
        coverage,
        np.array([answered.sum(), answered @ right]),
        Gains.of(focus, decision) if focus else None,
        segments,
    )


def _evaluation(
    scorer: Scorer, decision: Decision, segmenter: Segmenter | None, total: Outcomes
) -> Evaluation:
    """The figures, in time and memory that grow with the rows and the classes, and not with classes²."""
    known = scorer.counts.classes
    _require_known_label(known, total.labels)
    classes = known | {key: label for key, label in total.labels.items() if key not in known}
    labels = list(classes.values())
    cells = _confusion_cells(total.answers, classes)
    per_class = _class_scores(cells, labels)
    curves = of_each = [_curve(labels[label], *counts) for label, *counts in total.ranking.curves()]
    positive, gains = None if decision.positive is None else labels[decision.positive], total.gains
    if gains and positive is not None:
        curves = [_curve(positive, *counts) for _, *counts in gains.ranking.curves()]
    answered, answered_right = total.answered.tolist()
    selective = decision.min_confidence is not None
    weight = float(cells.rows.sum())
    _, confidence, right = total.bins
    learned, by_chance, flattered = familiarity(scorer.counts.record, total.overlap, total.rows)
    return Evaluation(
        rows=total.rows,
        learned=learned,
        learned_by_chance=by_chance,
        flattered=flattered,
        estimate=scorer.params.estimate,
        stale=bool(scorer.params.estimate) and is_stale(scorer),
        accuracy=float(cells.rows[cells.true == cells.predicted].sum()) / weight,
        baseline_accuracy=max(own.rows for own in per_class) / weight,
        log_loss=total.loss / weight,
        roc_auc=_mean([curve.auc for curve in of_each or curves]),
        calibration_error=float(np.abs(confidence - right).sum()) / weight,
        unlabelled=total.unlabelled,
        positive=positive,
        average_precision=_mean([curve.average_precision for curve in curves]),
        threshold=decision.threshold,
        cost=decision.cost,
        min_confidence=decision.min_confidence,
        coverage=min(1.0, answered / weight) if selective else None,
        answered_accuracy=answered_right / answered if selective and answered else None,
        by=segmenter.column if segmenter else None,
        lift=gains.tenths() if gains else [],
        thresholds=gains.thresholds(decision) if gains else [],
        segments=total.segments.segments(segmenter.names) if segmenter and total.segments else [],
        classes=labels,
        per_class=per_class,
        confusion_cells=cells,
        reliability=[
            (sure / rows, correct / rows, rows)
            for rows, sure, correct in (gains or total).bins.T.tolist()
            if rows
        ],
        curves=curves,
        mistakes=total.mistakes,
    )


def _mean(figures: list[float]) -> float | None:
    return sum(figures) / len(figures) if figures else None


def _require_known_label(known: Classes, found: Classes) -> None:
    """With no label in common, an accuracy of 0% would measure the spelling and not the model."""
    if not found:
        raise PusuError("No row has a label, so there is nothing to evaluate.")
    if known.keys().isdisjoint(found):
        raise PusuError(
            "No label matches a class of the model: "
            f"the data has {listing(found.values(), _LABELS_IN_ERROR)}, "
            f"and the model has {listing(known.values(), _LABELS_IN_ERROR)}. "
            f"Spell the labels as in training, or name their column with {option('target')}."
        )


def _confusion_cells(answers: Counter[tuple[str, int]], classes: Classes) -> ConfusionCells:
    places = {key: place for place, key in enumerate(classes)}
    cells = sorted((places[key], predicted, rows) for (key, predicted), rows in answers.items())
    true, predicted, rows = map(np.array, zip(*cells, strict=True))
    return ConfusionCells(true, predicted, rows if (rows % 1).any() else rows.astype(np.int64))


def _class_scores(cells: ConfusionCells, labels: list[Label]) -> list[ClassScores]:
    """Precision, recall and F1, from the matrix's diagonal and margins. A share of no rows is zero."""
    right = np.bincount(cells.true, cells.rows * (cells.true == cells.predicted), len(labels))
    actual = np.bincount(cells.true, cells.rows, len(labels))
    answered = np.bincount(cells.predicted, cells.rows, len(labels))
    precision, recall, f1 = (
        (right / np.where(whole, whole, 1)).tolist() for whole in (answered, actual, (answered + actual) / 2)
    )
    return list(map(ClassScores, labels, actual.tolist(), precision, recall, f1, strict=True))


def _curve(label: Label, true: np.ndarray, false: np.ndarray) -> Curve:
    recall, rate = true / true[-1], false / false[-1]
    points = np.unique(
        np.searchsorted(recall + rate, np.linspace(0, 2, _CURVE_POINTS)).clip(max=len(rate) - 1)
    )
    return Curve(
        label,
        roc_auc(true, false),
        average_precision(true, false),
        *(part[points].tolist() for part in (rate, recall, precisions(true, false))),
    )
