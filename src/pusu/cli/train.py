import itertools
import os
import re
from pathlib import Path
from typing import Annotated

from typer import Option

from pusu.cli import common
from pusu.errors import PusuError
from pusu.features import ASKABLE_KINDS
from pusu.wording import worded


def train(
    data: common.Data,
    target: Annotated[
        str | None, Option(metavar="COL", help="The labels' column: a name, a position, or last.")
    ] = None,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="MODEL", callback=common.from_home, help="Where to save the model."),
    ] = None,
    plain: Annotated[bool, Option("--plain", help="Textbook Naive Bayes, with no tuning.")] = False,
    simple: Annotated[
        bool, Option("--simple", help="Tune, but keep to single columns: no pairs, trees or covariance.")
    ] = False,
    column: Annotated[
        list[str] | None,
        Option(
            metavar="COL=KIND",
            help=f"One of {', '.join(ASKABLE_KINDS)}.",
        ),
    ] = None,
    smoothing: Annotated[
        float | None, Option(metavar="λ", help="Added to every count; 1 in plain mode.")
    ] = None,
    prior: Annotated[
        str | None,
        Option(
            metavar="P", help="smoothed, frequency, tokens, uniform, or numbers such as ham=0.9,spam=0.1."
        ),
    ] = None,
    variance: Annotated[
        str | None, Option(metavar="V", help="population divides by n, and is the default; sample by n - 1.")
    ] = None,
    weight: common.Weight = None,
    group: Annotated[
        str | None,
        Option(metavar="COL", help="Hold out the rows of one value together, such as a customer's."),
    ] = None,
    time: Annotated[
        str | None, Option(metavar="COL", help="The dates, to estimate accuracy on later rows.")
    ] = None,
    min_count: Annotated[float | None, Option(metavar="N", help="Drop words seen fewer times.")] = None,
    max_words: Annotated[int | None, Option(metavar="N", help="Keep only the commonest words.")] = None,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="The class that matters, for curves, reasons and lists.")
    ] = None,
    max_false_positive_rate: Annotated[
        float | None, Option(metavar="RATE", help="Limit that class's false alarms, such as to 0.001.")
    ] = None,
    like: Annotated[
        str | None,
        Option(metavar="MODEL", callback=common.from_home, help="Reuse this model's plan and tuning."),
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Count on this Dask scheduler's workers.")
    ] = None,
    encoding: common.Encoding = None,
    separator: common.Separator = None,
    sheet: common.Sheet = None,
    header: common.Header = None,
    as_json: common.AsJson = False,
) -> None:
    """Turn labelled rows into a classifier."""
    from pusu import api
    from pusu.analysis.summary import overview
    from pusu.model.format import MODEL_FILE

    output = output or _free_name(data[0])
    common.check_output(output, MODEL_FILE, data)
    with common.progress_bar() as progress:
        model = api.train(
            data,
            target,
            plain=plain,
            simple=simple,
            columns=dict(
                common.split_pair(pair, "--column", [pair.rpartition("=")[0]]) for pair in column or ()
            ),
            smoothing=smoothing,
            prior=_prior(prior),
            variance=variance,
            weight=weight,
            group=group,
            time=time,
            like=like,
            min_count=min_count,
            max_words=max_words,
            positive=positive,
            max_false_positive_rate=max_false_positive_rate,
            estimate=True,
            cluster=cluster,
            reading=api.ReadOptions(encoding, separator, sheet, header),
            progress=progress,
        )
    model.save(output)
    common.say(*model.notes)
    if as_json:
        common.print_json(
            overview(model.scorer) | {"model": output, "notes": [worded(note, "cli") for note in model.notes]}
        )
    else:
        from pusu.render.views import overview_view

        common.show(overview_view(overview(model.scorer)))
    common.say(f"Saved {output}.")


def _free_name(data: str) -> str:
    """Named after the data, and never that of an existing model, which may have been taught since."""
    stem = re.sub(r"[*?]", "", Path(data).name.split(".")[0]).strip("-_") or "model"
    names = (f"{stem}-{number}.pusu" if number > 1 else f"{stem}.pusu" for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def _prior(text: str | None) -> str | dict[str, float] | list[float] | None:
    if text is None or text.isalpha():
        return text
    parts = [part.rpartition("=") for part in text.split(",")]
    try:
        shares = [
            float(top) / float(bottom or 1) for top, _, bottom in (part[2].partition("/") for part in parts)
        ]
    except (ValueError, ZeroDivisionError):
        raise PusuError(
            f"Cannot read the prior {text!r}. Write numbers as ham=0.9,spam=0.1, "
            "or 0.9,0.1 in the order of the classes."
        ) from None
    return dict(zip((part[0] for part in parts), shares, strict=True)) if "=" in text else shares
