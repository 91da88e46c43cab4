"""One HTML file that shows how a model does and what it has learned. It loads nothing from elsewhere."""

import re
from typing import BinaryIO

from pusu.analysis.effects import effects
from pusu.analysis.evaluation import Evaluation
from pusu.analysis.profiles import CAP, profiles
from pusu.analysis.summary import summary
from pusu.cells.batch import RawBatch
from pusu.io.atomic import FileKind
from pusu.model.scorer import Scorer
from pusu.render import plots
from pusu.render.colours import colours, distinct
from pusu.render.html import page

_MOST_PLOTS = 24
# How templates/base.html has begun in every release.
_OPENING = re.compile(r"<!doctype html>.*<title>[^<]* · pusu</title>".encode(), re.DOTALL)
_OPENING_BYTES = 4096  # it is under 400, and the model's name


def _begins_as_report(file: BinaryIO) -> bool:
    return _OPENING.match(file.read(_OPENING_BYTES)) is not None


REPORT_FILE = FileKind("a pusu report", _begins_as_report)


def report(scorer: Scorer, result: Evaluation, sample: RawBatch, name: str, data: str) -> str:
    """`sample` has some of the rows that `result` was measured on, to rank the columns by."""
    ranked = effects(scorer, sample, result.flattered)
    sizes = dict(ranked.columns)
    columns = sorted(profiles(scorer, sample).values(), key=lambda profile: -sizes.get(profile.column, 0))
    commonest = (scorer.labels[place] for place in (-scorer.counts.weights).argsort(kind="stable"))
    drawn = distinct(colours(scorer.labels), sorted(commonest, key=lambda label: label != result.positive))
    with plots.styled():
        return page(
            "report.html",
            name=name,
            data=data,
            summary=summary(scorer),
            result=result,
            drawn=drawn,
            effects=ranked,
            sampled=sample.size,
            cap=CAP,
            # All that there is to go by, where the model has no record.
            familiar=result.learned is None
            and [own.rows for own in result.per_class] == scorer.counts.weights.tolist(),
            reliability=plots.reliability(result),
            curves=plots.curves(result, drawn) if result.curves else None,
            evidence=plots.evidence(columns[:_MOST_PLOTS], [drawn.get(label) for label in scorer.labels]),
            weaker=len(columns[_MOST_PLOTS:]),
        )
