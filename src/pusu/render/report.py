"""One HTML file that shows how a model does and what it has learned. It loads nothing from elsewhere."""

from __future__ import annotations

from pusu.analysis.evaluation import Evaluation
from pusu.analysis.profiles import CAP, profiles
from pusu.analysis.summary import summary
from pusu.model.scorer import Scorer
from pusu.render import plots
from pusu.render.html import page

_MOST_PLOTS = 24


def report(scorer: Scorer, result: Evaluation, name: str, data: str) -> str:
    model = summary(scorer)
    columns = profiles(scorer)
    # Where there are more classes than colours, the commonest get them.
    commonest = (-scorer.counts.weights).argsort(kind="stable")[: len(plots.COLOURS)]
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
            familiar=[own.rows for own in result.per_class] == scorer.counts.weights.tolist(),
            reliability=plots.reliability(result),
            curves=plots.curves(result, colours) if result.curves else None,
            evidence=[(own.column, plots.evidence(own, by_class)) for own in columns[:_MOST_PLOTS]],
            weaker=len(columns[_MOST_PLOTS:]),
        )
