"""Plots as inline SVG. Their text is left to the browser, which has fonts for every script."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from pusu.errors import printable

if TYPE_CHECKING:
    from pusu.analysis.evaluation import Evaluation
    from pusu.analysis.profiles import Profile

COLOURS = ("#1f7fb8", "#e07b22", "#2f9e73", "#b6569c", "#c9a400", "#7a68c9", "#cc4b4b", "#55b3c4")
_GREY, _INK = "#8a94a0", "#3b4754"
_FEW_ROWS = 10
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "pusu",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#c5ccd3",
    "axes.labelcolor": "#5b6672",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#edf0f3",
    "xtick.color": "#5b6672",
    "ytick.color": "#5b6672",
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
        axes.plot([0, 1], [0, 1], color=_GREY, linewidth=0.8, linestyle="--")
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
        _unit_square("false positive rate", "recall", True),
        _unit_square("recall", "precision", False),
    )
    faint = [curve for curve in result.curves if curve.label not in colours][:100]
    for curve in faint + [curve for curve in result.curves if curve.label in colours]:
        look = {"color": colours[curve.label]} if curve.label in colours else {"color": _GREY, "alpha": 0.15}
        roc.plot(curve.false_positive_rate, curve.recall, **look)
        found.plot(curve.recall, curve.precision, **look)
    return _svg(roc), _svg(found)


def evidence(profile: Profile, colours: Sequence[str | None]) -> Markup:
    """`colours` has one for each class that is to be drawn."""
    two = len(colours) == 2
    drawn = [(own, colour) for own, colour in zip(profile.evidence.T, colours, strict=True) if colour]
    measure = "log odds" if two else "evidence"
    if profile.numeric:
        axes = _axes("", measure)
        axes.axhline(0, color=_GREY, linewidth=0.8)
        axes.locator_params(axis="x", nbins=5)
        for own, colour in drawn:
            if two:
                height = profile.evidence[:, 1]
                axes.fill_between(profile.values, np.where(own > 0, height, 0), color=colour, alpha=0.8, lw=0)
            else:
                axes.plot(profile.values, own, color=colour)
        return _svg(axes)
    names = [_short(value) for value in profile.values]
    axes = _axes(measure, "", min(0.45, 0.07 + 0.022 * max(map(_width, names))))
    axes.axvline(0, color=_GREY, linewidth=0.8)
    axes.grid(axis="y", visible=False)
    places = np.arange(len(names))
    if two:
        height = profile.evidence[:, 1]
        places[np.argsort(-height, kind="stable")] = np.arange(len(names))
        axes.barh(places, height, 0.65, color=[colours[int(own > 0)] for own in height])
    else:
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
    while _width(shown) > 18:
        shown = shown[:-1]
    return shown if shown == whole else shown[:-1] + "…"
