import itertools
import os
import re
from collections.abc import Sequence
from os.path import expanduser
from pathlib import Path

from click import command, option

from pusu.cli import common
from pusu.errors import PusuError
from pusu.features import ASKABLE_KINDS
from pusu.wording import worded
lazy from pusu import api
lazy from pusu.analysis.summary import overview
lazy from pusu.io.source import ReadOptions
lazy from pusu.model.format import MODEL_FILE
lazy from pusu.render.views import overview_view


@command()
@common.DATA
@option("--target", metavar="COL", help="The labels' column: a name, a position, or last.")
@option("--output", "-o", metavar="MODEL", help="Where to save the model.", type=common.output_path)
@option("--plain", is_flag=True, help="Textbook Naive Bayes, with no tuning.")
@option("--simple", is_flag=True, help="Tune, but keep to single columns: no pairs, trees or covariance.")
@option("--column", multiple=True, metavar="COL=KIND", help=f"One of {', '.join(ASKABLE_KINDS)}.")
@option("--smoothing", type=float, metavar="λ", help="Added to every count; 1 in plain mode.")
@option(
    "--prior", metavar="P", help="smoothed, frequency, tokens, uniform, or numbers such as ham=0.9,spam=0.1."
)
@option("--variance", metavar="V", help="population divides by n, and is the default; sample by n - 1.")
@common.WEIGHT
@option("--group", metavar="COL", help="Hold out the rows of one value together, such as a customer's.")
@option("--time", metavar="COL", help="The dates, to estimate accuracy on later rows.")
@option("--min-count", type=float, metavar="N", help="Drop words seen fewer times.")
@option("--max-words", type=int, metavar="N", help="Keep only the commonest words.")
@option("--positive", metavar="CLASS", help="The class that matters, for curves, reasons and lists.")
@option(
    "--max-false-positive-rate",
    type=float,
    metavar="RATE",
    help="Limit that class's false alarms, such as to 0.001.",
)
@option("--like", metavar="MODEL", help="Reuse this model's plan and tuning.", type=expanduser)
@option("--cluster", metavar="ADDRESS", help="Count on this Dask scheduler's workers.")
@common.reading_options
@common.AS_JSON
def train(
    data: Sequence[str],
    target: str | None,
    output: str | None,
    plain: bool,
    simple: bool,
    column: Sequence[str],
    smoothing: float | None,
    prior: str | None,
    variance: str | None,
    weight: str | None,
    group: str | None,
    time: str | None,
    min_count: float | None,
    max_words: int | None,
    positive: str | None,
    max_false_positive_rate: float | None,
    like: str | None,
    cluster: str | None,
    reading: ReadOptions,
    as_json: bool,
) -> None:
    """Turn labelled rows into a classifier."""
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
            reading=reading,
            progress=progress,
        )
    model.save(output)
    common.say(*model.notes)
    if as_json:
        common.print_json(
            overview(model.scorer) | {"model": output, "notes": [worded(note, "cli") for note in model.notes]}
        )
    else:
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
    except ValueError, ZeroDivisionError:
        raise PusuError(
            f"Cannot read the prior {text!r}. Write numbers as ham=0.9,spam=0.1, "
            "or 0.9,0.1 in the order of the classes."
        ) from None
    return dict(zip((part[0] for part in parts), shares, strict=True)) if "=" in text else shares
