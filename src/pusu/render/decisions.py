"""An evaluation's tables about acting on it, worded once for the terminal and for the report."""

from collections.abc import Iterator
from typing import NamedTuple

from pusu.errors import plural
from pusu.render.account import named
from pusu.render.terminal import amount
lazy from pusu.analysis.evaluation import Evaluation
lazy from pusu.analysis.segments import Segment

_UNDEFINED = "–"


class Section(NamedTuple):
    """All is plain text. A row's first cell names it, and the others are figures."""

    title: str
    note: str
    headers: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()
    bars: tuple[float, ...] = ()  # the last figure of each row, as a share of the greatest
    marked: int | None = None  # the place of a row that stands out
    minor: tuple[str, ...] = ()  # headers of figures that follow from the others, and that a phone can spare
    folds: bool = False  # the data names the rows, so they may be many and their names long


def sections(result: Evaluation) -> Iterator[Section]:
    if result.coverage is not None:
        yield _answered(result)
    if result.lift:
        yield _lift(result)
    if result.thresholds:
        yield _thresholds(result)
    if result.segments:
        yield _segments(result)


def ranking_summary(result: Evaluation) -> str:
    """Empty where no class has rows on both sides."""
    if result.average_precision is None:
        return ""
    if result.positive is None:
        return f"Average precision {result.average_precision:.3f}, as the mean of the classes."
    share = sum(own.positives for own in result.lift) / sum(own.rows for own in result.lift)
    return (
        f"Average precision for {named(result.positive)}: {result.average_precision:.3f}, "
        f"where guessing gives {share:.3f}."
    )


def _answered(result: Evaluation) -> Section:
    right = (
        "" if result.answered_accuracy is None else f", and {result.answered_accuracy:.1%} of those are right"
    )
    return Section(
        f"With a confidence of at least {result.min_confidence:g}",
        f"Coverage: {result.coverage:.1%} of the rows are answered{right}. Other figures are of all rows.",
    )


def _lift(result: Evaluation) -> Section:
    positive, highest = named(result.positive), max(own.lift for own in result.lift)
    return Section(
        f"Lift by tenths, from the likeliest to be {positive}",
        f"The top tenth catches {result.lift[0].cumulative_recall:.1%} of {positive}. "
        "Lift is a tenth's rate over that of all rows.",
        ("tenth", "rows", "positives", "caught so far", "rate", "lift"),
        tuple(
            (
                str(own.tenth),
                _about(own.rows),
                _about(own.positives),
                f"{own.cumulative_recall:.1%}",
                f"{own.positives / own.rows:.1%}",
                f"{own.lift:.2f}",
            )
            for own in result.lift
        ),
        bars=tuple(own.lift / highest for own in result.lift),
    )


def _thresholds(result: Evaluation) -> Section:
    prices = "Each mistake costs 1, unless costs are given."
    if cost := result.cost:
        prices = f"A miss costs {cost.missed:,.12g}, and a false alarm {cost.false_alarm:,.12g}."
    return Section(
        f"Thresholds for {named(result.positive)}",
        f"A row is flagged where its probability reaches the threshold. {prices}",
        ("threshold", "flagged", "caught", "missed", "false alarms", "precision", "recall", "cost"),
        tuple(
            (
                f"{own.threshold:.6g}{' (in use)' * own.in_use}",
                *map(amount, (own.flagged, own.caught, own.missed, own.false_alarms)),
                _share(own.caught, own.flagged),
                _share(own.caught, own.caught + own.missed),
                amount(own.cost),
            )
            for own in result.thresholds
        ),
        minor=("precision", "recall"),
        marked=next((place for place, own in enumerate(result.thresholds) if own.in_use), None),
    )


def _segments(result: Evaluation) -> Section:
    note, headers = f"{plural(len(result.segments), 'segment')}.", ["segment", "rows", "right", "log loss"]
    if result.positive is not None:
        note = f"The rate is the share of {named(result.positive)}, beside what the model expected."
        headers += ["ROC AUC", "rate", "expected", "flagged", "caught"]
    rows = tuple(map(_segment_row, result.segments))
    return Section(f"By {result.by}", note, tuple(headers), rows, folds=True)


def _segment_row(own: Segment) -> tuple[str, ...]:
    cells = (own.segment, amount(own.rows), f"{own.accuracy:.1%}", f"{own.log_loss:.3f}")
    if own.positives is None or own.expected is None or own.flagged is None or own.caught is None:
        return cells
    return (
        *cells,
        _UNDEFINED if own.roc_auc is None else f"{own.roc_auc:.3f}",
        _share(own.positives, own.rows),
        _share(own.expected, own.rows),
        amount(own.flagged),
        amount(own.caught),
    )


def _share(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else _UNDEFINED


def _about(count: float) -> str:
    """A tenth of the rows is seldom a whole number."""
    return f"{count:,.1f}"
