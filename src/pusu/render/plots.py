"""Plots as inline SVG. Their text is left to the browser, which has fonts for every script."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from pusu.errors import printable
from pusu.schema.calendar import WAITS
lazy from pusu.analysis.evaluation import Evaluation
lazy from pusu.analysis.profiles import Profile

# The report's style sheet turns black into the colour of its text, so that plots follow a dark theme.
_INK = "#000000"
_GUIDE: Any = {"color": _INK, "alpha": 0.5, "linewidth": 0.8}
_SCALE_ROOM = 0.04  # of the shared scale, left free at each end
_ROOM_FOR_NAMES = 0.38  # of a plot's width: the same in all, so that their bars can be compared
_FEW_ROWS = 10
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "pusu",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": (0, 0, 0, 0.25),
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": _INK,
    "grid.alpha": 0.08,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}


@contextmanager
def styled() -> Iterator[None]:
    """Plots are drawn inside this."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def _axes(across: str, up: str, left: float = 0.16) -> Any:
    axes = Figure((3.5, 2.7)).add_axes((left, 0.16, 0.96 - left, 0.81))
    axes.set(xlabel=across, ylabel=up)
    return axes


def _svg(axes: Any) -> Markup:
    out = io.StringIO()
    unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    axes.figure.savefig(out, format="svg", transparent=True, metadata=unsigned)
    return Markup("<svg" + out.getvalue().partition("<svg")[2])


def _unit_square(across: str, up: str, diagonal: bool) -> Any:
    axes = _axes(across, up)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    if diagonal:
        axes.plot([0, 1], [0, 1], linestyle="--", **_GUIDE)
    return axes


def reliability(result: Evaluation) -> Markup:
    axes = _unit_square("confidence", "share right", True)
    if result.positive is not None:
        axes.set(xlabel=f"probability of {_short(str(result.positive))}", ylabel="share that were")
    confidence, right, rows = np.array(result.reliability).T
    # A bin of a few rows is mostly chance, so it is faint and the line passes it by.
    firm = rows >= rows.sum() / result.rows * _FEW_ROWS
    axes.plot(confidence[firm], right[firm], color=_INK, linewidth=1)
    axes.scatter(
        confidence,
        right,
        20 + 130 * rows / rows.max(),
        _INK,
        alpha=0.3 + 0.7 * firm,
        lw=0,
        clip_on=False,
        zorder=3,
    )
    return _svg(axes)


def curves(result: Evaluation, colours: dict[Any, str]) -> tuple[Markup, Markup]:
    """ROC, and precision against recall. Classes without a colour are drawn faintly."""
    roc, found = (
        _unit_square("share of the others flagged", "share of the class found", True),
        _unit_square("share of the class found", "share of the flagged that are right", False),
    )
    faint = [curve for curve in result.curves if curve.label not in colours][:100]
    for curve in faint + [curve for curve in result.curves if curve.label in colours]:
        look = {"color": colours[curve.label]} if curve.label in colours else {"color": _INK, "alpha": 0.08}
        roc.plot(curve.false_positive_rate, curve.recall, **look)
        found.plot(curve.recall, curve.precision, **look)
    return _svg(roc), _svg(found)


def evidence(profiles: Sequence[Profile], colours: Sequence[str | None]) -> list[tuple[Profile, Markup]]:
    """A plot for each column, all on one scale. `colours` has one for each class that is to be drawn."""
    # Of two classes, one's evidence mirrors the other's.
    drawn = [1] if len(colours) == 2 else [place for place, colour in enumerate(colours) if colour]
    heights = np.concatenate([[0.0], *(own.evidence[:, drawn].ravel() for own in profiles)])
    room = _SCALE_ROOM * np.ptp(heights)
    scale = (heights.min() - room, heights.max() + room)
    return [(own, (_along_numbers if own.numeric else _by_value)(own, colours, scale)) for own in profiles]


def _coloured(profile: Profile, colours: Sequence[str | None]) -> list[tuple[np.ndarray, str]]:
    return [(own, colour) for own, colour in zip(profile.evidence.T, colours, strict=True) if colour]


def _along_numbers(profile: Profile, colours: Sequence[str | None], scale: tuple[float, float]) -> Markup:
    axes = _axes(profile.part if profile.part in WAITS else "", "log odds")
    axes.axhline(0, **_GUIDE)
    axes.locator_params(nbins=5)
    axes.locator_params(axis="x", integer=True)
    axes.set_ylim(scale)
    for own, colour in _coloured(profile, colours):
        if len(colours) == 2:
            axes.fill_between(
                profile.values, np.where(own > 0, profile.evidence[:, 1], 0), color=colour, lw=0
            )
            if own[peak := int(own.argmax())] > 0:  # may be too narrow to see, as 0 days among 100 is
                axes.vlines(profile.values[peak], 0, profile.evidence[peak, 1], color=colour, linewidth=2)
        else:
            axes.plot(profile.values, own, color=colour)
    return _svg(axes)


def _by_value(profile: Profile, colours: Sequence[str | None], scale: tuple[float, float]) -> Markup:
    names, places = [_short(value) for value in profile.values], np.arange(len(profile.values))
    axes = _axes("log odds", "", _ROOM_FOR_NAMES)
    axes.axvline(0, **_GUIDE)
    axes.grid(axis="y", visible=False)
    axes.locator_params(axis="x", nbins=5)
    axes.set_xlim(scale)
    if len(colours) == 2:
        height = profile.evidence[:, 1]
        if not profile.part:  # weekdays and months stay in the calendar's order
            places[np.argsort(-height, kind="stable")] = np.arange(len(names))
        axes.barh(places, height, 0.65, color=[colours[int(own > 0)] for own in height])
    else:
        drawn = _coloured(profile, colours)
        thickness = 0.7 / len(drawn)
        for number, (own, colour) in enumerate(drawn):
            axes.barh(places - 0.35 + thickness * (number + 0.5), own, thickness, color=colour)
    axes.set_yticks(places, names)
    room = max(0, 4 - len(names)) / 2 + 0.6
    axes.set_ylim(len(names) - 1 + room, -room)
    return _svg(axes)


def _width(text: str) -> int:
    return sum(2 if character >= "\u2e80" else 1 for character in text)


def _short(value: object) -> str:
    whole = shown = printable(" ".join(str(value).split()))[:40]
    while _width(shown) > 17:
        shown = shown[:-1]
    return shown if shown == whole else shown[:-1] + "…"
