import os
from collections.abc import Sequence

from click import command, option

from pusu.cli import common
lazy from pusu.analysis.effects import sample_of
lazy from pusu.api import load
lazy from pusu.io.atomic import replacing
lazy from pusu.io.privacy import Privacy
lazy from pusu.io.source import ReadOptions
lazy from pusu.render.report import REPORT_FILE
lazy from pusu.render.report import report as written
lazy from pusu.schema.match import labelled_rows


@command()
@common.MODEL_FILE
@common.DATA
@option(
    "--output",
    "-o",
    default="report.html",
    show_default=True,
    metavar="OUT",
    help="The HTML file; - is standard output.",
    type=common.output_path,
)
@common.EVALUATING
@common.reading_options
def report(
    model_file: str,
    data: Sequence[str],
    output: str,
    target: str | None,
    weight: str | None,
    positive: str | None,
    threshold: float | None,
    cost: str | None,
    min_confidence: float | None,
    by: str | None,
    reading: ReadOptions,
) -> None:
    """Write a model's results on labelled rows as one HTML file."""
    model = load(model_file)
    if output != "-":
        common.check_output(output, REPORT_FILE, [model_file, *data])
    source = common.open_for(model, data, reading, True, target)
    with common.progress_bar() as progress:
        result = model.evaluate(
            source,
            target,
            weight=weight,
            positive=positive,
            threshold=threshold,
            cost=cost,
            min_confidence=min_confidence,
            by=by,
            progress=progress,
        )
        sample = sample_of(labelled_rows(model.plan, source, target, weight), progress)
    common.say(*model.notes)

    # A report is passed on, so it names files without their folders.
    names = ["standard input" if path == "-" else os.path.basename(os.path.abspath(path)) for path in data]
    named = ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if names[3:] else "")
    html = written(model.scorer, result, sample, os.path.basename(model_file), named)
    if output == "-":
        print(html)
        return
    with replacing(output, REPORT_FILE, Privacy.of([model_file, *source.origins])) as draft:
        draft.write_text(html, encoding="utf-8")
    common.say(f"Saved {output}.")
