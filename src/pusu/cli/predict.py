from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from pusu.cli import common
from pusu.errors import PusuError

if TYPE_CHECKING:
    import pyarrow as pa

    from pusu.schema.columns import Label
    from pusu.training.runners import Progress

_ROWS_ON_SCREEN = 30


def predict(
    model_file: common.ModelFile,
    data: common.SomeData = None,
    text: common.OneText = None,
    cells: common.Cells = None,
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="OUT",
            callback=common.from_home,
            help="A .csv, .tsv, .parquet, .jsonl or .xlsx file.",
        ),
    ] = None,
    format_name: Annotated[
        Literal["csv", "jsonl"] | None,
        Option("--format", help="For standard output, or an OUT whose ending names no format."),
    ] = None,
    min_confidence: Annotated[
        float | None, Option(metavar="P", help="Leave rows undecided below this probability.")
    ] = None,
    reasons: Annotated[int, Option(metavar="N", min=0, max=50, help="Add each row's strongest reasons.")] = 0,
    encoding: common.Encoding = None,
    separator: common.Separator = None,
    sheet: common.Sheet = None,
    header: common.Header = None,
) -> None:
    """Add a verdict and each class's probability to rows."""
    from dataclasses import replace

    from pusu.analysis.predictions import Unknowns, predicted
    from pusu.api import load
    from pusu.io.privacy import Privacy
    from pusu.io.writers import choose_format, write_tables
    from pusu.runtime.threads import ordered_map
    from pusu.schema.match import unlabelled_rows
    from pusu.training.runners import reported

    common.require_one_input(data, text, cells)
    output = None if output == "-" else output
    model = load(model_file)
    table_format = choose_format(output, format_name)
    if output is not None:
        common.check_output(output, table_format.kind, [model_file, *(data or ())])
    source: object
    if data:
        source, omitted = common.open_for(model, data, (encoding, separator, sheet, header), False), {}
    else:
        given = common.typed_row(model, text, cells)
        omitted = common.not_given(model, given)
        source = [given | omitted]
    rows = replace(unlabelled_rows(model.plan, source), whole=True)
    scorer, names, unknowns = model.scorer, rows.source.names, Unknowns()
    # Only a format with a limit counts the rows, and one column is enough for that.
    batch_sizes = (batch.size for batch in rows.source.batches(names[-1:]))
    table_format.require_room(len(names) + 1 + len(scorer.labels) + reasons, batch_sizes)

    def tables(progress: Progress) -> Iterator[pa.Table]:
        nonlocal unknowns
        pieces = (piece for batch in reported(rows, progress, "Scoring") for piece in scorer.pieces(batch))
        for table, own in ordered_map(
            lambda batch: predicted(scorer, batch.omitting(omitted), min_confidence, reasons), pieces
        ):
            unknowns += own
            yield table
        if not unknowns.rows:
            raise PusuError("The data has no rows.")

    with common.progress_bar() as progress:
        if output is None and format_name is None and sys.stdout.isatty():
            _on_screen(next(tables(progress)), len(names), scorer.labels)
        else:
            privacy = Privacy.of([model_file, *rows.source.origins] if output else ())
            write_tables(tables(progress), output, table_format, privacy)
    common.say(*rows.source.notes, *unknowns.notes(), *([f"Saved {output}."] if output else []))


def _on_screen(table: pa.Table, inputs: int, labels: list[Label]) -> None:
    from pusu.io.mail.row import IDENTIFYING
    from pusu.render.views import predictions_view, verdict_view

    if tuple(table.column_names[: len(IDENTIFYING)]) == IDENTIFYING:  # mail, whose other columns are long
        table = table.select([*range(len(IDENTIFYING)), *range(inputs, table.num_columns)])
        inputs = len(IDENTIFYING)
    if table.num_rows == 1 and table.num_columns == inputs + 1 + len(labels):
        verdict, *shares = (column[0].as_py() for column in table.columns[inputs:])
        common.show([verdict_view(verdict, dict(zip(labels, shares, strict=True)))])
    else:
        common.show([predictions_view(table.slice(0, _ROWS_ON_SCREEN), inputs)])
        common.say("This is a preview. For every row and column, add -o FILE or pipe the output.")
