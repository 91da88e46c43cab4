"""One HTML file that shows how a model does and what it has learned. It loads nothing from elsewhere."""

from __future__ import annotations

import re
from typing import BinaryIO

import numpy as np

from pusu.analysis.evaluation import Evaluation
from pusu.analysis.profiles import CAP, profiles
from pusu.analysis.summary import summary
from pusu.io.atomic import FileKind
from pusu.model.scorer import Scorer
from pusu.render import plots
from pusu.render.decisions import ranking_summary, sections
from pusu.render.html import page

_MOST_PLOTS = 24
# How templates/base.html has begun in every release.
_OPENING = re.compile(r"<!doctype html>.*<title>[^<]* · pusu</title>".encode(), re.DOTALL)
_OPENING_BYTES = 4096  # it is under 400, and the model's name


def _begins_as_report(file: BinaryIO) -> bool:
    return _OPENING.match(file.read(_OPENING_BYTES)) is not None


REPORT_FILE = FileKind("a pusu report", _begins_as_report)


def report(scorer: Scorer, result: Evaluation, name: str, data: str) -> str:
    model = summary(scorer)
    columns = profiles(scorer)
    # Where there are more classes than colours, the positive one and the commonest get them.
    others = np.array([label != result.positive for label in scorer.labels])
    commonest = np.lexsort((-scorer.counts.weights, others))[: len(plots.COLOURS)]
    colours = dict(zip((scorer.labels[place] for place in sorted(commonest)), plots.COLOURS, strict=False))
    by_class = [colours.get(label) for label in scorer.labels]
    with plots.styled():
        return page(
            "report.html",
            name=name,
            data=data,
            summary=model,
            result=result,
            colours=colours,
            cap=CAP,
            # All that there is to go by, where the model has no record.
            familiar=result.learned is None
            and [own.rows for own in result.per_class] == scorer.counts.weights.tolist(),
            ranking_summary=ranking_summary(result),
            sections=list(sections(result)),
            reliability=plots.reliability(result),
            curves=plots.curves(result, colours) if result.curves else None,
            evidence=[(own.column, plots.evidence(own, by_class)) for own in columns[:_MOST_PLOTS]],
            weaker=len(columns[_MOST_PLOTS:]),
        )
