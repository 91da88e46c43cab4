"""How a model does on labelled rows."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass, field
from functools import reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np

from pusu.analysis.ranking import Ranking
from pusu.cells.batch import RawBatch
from pusu.cells.values import canonical_str
from pusu.distributions.posterior import log_losses
from pusu.errors import PusuError
from pusu.model.scorer import Scorer
from pusu.schema.columns import Label
from pusu.schema.labels import read_targets

_CONFIDENCE_BINS = 10
_MISTAKES, _SHOWN_COLUMNS, _SHOWN_CHARACTERS = 20, 30, 300
_CURVE_POINTS = 200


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
    false_positive_rate: list[float]
    recall: list[float]
    precision: list[float]


@dataclass(frozen=True)
class Evaluation:
    rows: int
    accuracy: float
    baseline_accuracy: float  # of always answering these rows' commonest class
    log_loss: float
    roc_auc: float | None  # with more than two classes, the mean of each against the rest
    calibration_error: float  # the mean gap between confidence and accuracy, over ten bins of confidence
    unlabelled: int
    classes: list[Label] = field(repr=False)  # the model's, then any that only these rows have
    per_class: list[ClassScores] = field(repr=False)
    confusion: np.ndarray = field(repr=False)  # (true, predicted)
    reliability: list[tuple[float, float, float]] = field(repr=False)  # confidence, accuracy, rows
    curves: list[Curve] = field(repr=False)
    mistakes: list[Mistake] = field(repr=False)  # the most confident first

    def commonest_confusions(self, most: int = 15) -> list[tuple[Label, Label, float]]:
        """The true class, the predicted one, and the rows."""
        wrong = [cell for cell in zip(*self.confusion.nonzero(), strict=True) if cell[0] != cell[1]]
        wrong.sort(key=lambda cell: -self.confusion[cell])
        return [
            (self.classes[down], self.classes[across], self.confusion[down, across])
            for down, across in wrong[:most]
        ]

    def as_dict(self) -> dict[str, Any]:
        figures = {
            name: value
            for name, value in vars(self).items()
            if name not in ("curves", "mistakes", "reliability")
        }
        return figures | {
            "per_class": list(map(asdict, self.per_class)),
            "confusion": self.confusion.tolist(),
        }


@dataclass
class Outcomes:
    """What an evaluation is made from. Outcomes add."""

    rows: int
    unlabelled: int
    labels: dict[str, Label]
    answers: Counter[tuple[str, int]]  # by the true class's key and the predicted class's place
    loss: float
    bins: np.ndarray  # weight, confidence and right answers in each bin of confidence
    ranking: Ranking
    mistakes: list[Mistake]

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
        )


def outcomes(scorer: Scorer, batch: RawBatch) -> Outcomes:
    return reduce(iadd, (_outcomes(scorer, part) for part in scorer.pieces(batch)))


def _outcomes(scorer: Scorer, batch: RawBatch) -> Outcomes:
    classes, own, weights = targets = read_targets(scorer.plan, batch)
    weights, keys, width = weights * (own >= 0), list(classes), len(scorer.labels)
    truth = np.append(scorer.counts.positions(keys), -1)[own]
    probabilities = scorer.predict(batch)
    predicted, rows = scorer.decide(probabilities), np.arange(batch.size)
    leaders = probabilities.argmax(axis=1)
    confidence = probabilities[rows, leaders]
    bins = np.minimum(confidence * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(np.intp)
    answers = np.bincount(np.maximum(own, 0) * width + predicted, weights)
    wrong = np.flatnonzero((predicted != truth) & (weights > 0))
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
        float(weights @ log_losses(probabilities, truth)),
        np.array(
            [
                np.bincount(bins, weights * part, _CONFIDENCE_BINS)
                for part in (1, confidence, leaders == truth)
            ]
        ),
        Ranking.of(probabilities, truth, weights),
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
    )


def evaluation(scorer: Scorer, total: Outcomes) -> Evaluation:
    if not total.rows:
        raise PusuError("No row has a label, so there is nothing to evaluate.")
    classes = scorer.counts.classes | {
        key: label for key, label in total.labels.items() if key not in scorer.counts.classes
    }
    places, labels = {key: place for place, key in enumerate(classes)}, list(classes.values())
    confusion = np.zeros((len(labels), len(labels)))
    for (key, predicted), amount in total.answers.items():
        confusion[places[key], predicted] = amount
    right, actual, answered = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    rates = [
        (right / np.where(whole, whole, 1)).tolist() for whole in (answered, actual, (answered + actual) / 2)
    ]
    curves = [_curve(labels[label], *counts) for label, *counts in total.ranking.curves()]
    weight = float(actual.sum())
    return Evaluation(
        total.rows,
        float(right.sum()) / weight,
        float(actual.max()) / weight,
        total.loss / weight,
        sum(curve.auc for curve in curves) / len(curves) if curves else None,
        float(np.abs(total.bins[1] - total.bins[2]).sum()) / weight,
        total.unlabelled,
        labels,
        [ClassScores(*scores) for scores in zip(labels, actual.tolist(), *rates, strict=True)],
        confusion if (confusion % 1).any() else confusion.astype(np.int64),
        [(sure / rows, correct / rows, rows) for rows, sure, correct in total.bins.T.tolist() if rows],
        curves,
        total.mistakes,
    )


def _curve(label: Label, true: np.ndarray, false: np.ndarray) -> Curve:
    recall, rate = true / true[-1], false / false[-1]
    points = np.unique(
        np.searchsorted(recall + rate, np.linspace(0, 2, _CURVE_POINTS)).clip(max=len(rate) - 1)
    )
    precision = np.divide(true, true + false, out=np.ones(len(true)), where=true + false > 0)
    return Curve(
        label,
        float(np.trapezoid(recall, rate)),
        *(part[points].tolist() for part in (rate, recall, precision)),
    )
