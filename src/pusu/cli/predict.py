import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal
lazy from dataclasses import replace

from click import Choice, IntRange, command, option
lazy import pyarrow as pa

from pusu import limits
from pusu.cli import common
from pusu.errors import PusuError
lazy from pusu.analysis.decision import Decision
lazy from pusu.analysis.predictions import Unknowns, predicted
lazy from pusu.analysis.shortlist import Shortlister
lazy from pusu.api import load
lazy from pusu.io.mail.row import IDENTIFYING
lazy from pusu.io.privacy import Privacy
lazy from pusu.io.source import ReadOptions
lazy from pusu.io.writers import choose_format, write_tables
lazy from pusu.render.views import predictions_view, verdict_view
lazy from pusu.runtime.sums import add_up
lazy from pusu.runtime.threads import ordered_map
lazy from pusu.schema.columns import Label
lazy from pusu.schema.match import unlabelled_rows
lazy from pusu.training.runners import Progress, reported, require_rows

_ROWS_ON_SCREEN = 30


@command()
@common.MODEL_FILE
@common.SOME_DATA
@common.ONE_TEXT
@common.CELLS
@option(
    "--output",
    "-o",
    metavar="OUT",
    help="A .csv, .tsv, .parquet, .jsonl or .xlsx file.",
    type=common.output_path,
)
@option(
    "--format",
    "format_name",
    type=Choice(["csv", "jsonl"]),
    help="For standard output, or an OUT whose ending names no format.",
)
@common.POSITIVE
@option("--top", type=IntRange(1), metavar="N", help="Only the N likeliest to be positive, in order.")
@common.THRESHOLD
@common.COST
@common.MIN_CONFIDENCE
@option(
    "--reasons",
    type=IntRange(0, limits.REASONS),
    default=0,
    metavar="N",
    help="Add each row's strongest reasons: for a named class or a list's, or else for the verdict.",
)
@common.reading_options
def predict(
    model_file: str,
    data: Sequence[str],
    text: str | None,
    cells: Sequence[str],
    output: str | None,
    format_name: Literal["csv", "jsonl"] | None,
    positive: str | None,
    top: int | None,
    threshold: float | None,
    cost: str | None,
    min_confidence: float | None,
    reasons: int,
    reading: ReadOptions,
) -> None:
    """Add a verdict and each class's probability to rows."""
    common.require_one_input(data, text, cells)
    output = None if output == "-" else output
    model = load(model_file)
    decision = Decision.of(model.scorer, positive, threshold, cost, min_confidence)
    shortlister = None if top is None else Shortlister(model.scorer, decision, top)
    table_format = choose_format(output, format_name)
    if output is not None:
        common.check_output(output, table_format.kind, [model_file, *(data or ())])
    source: object
    if data:
        source, omitted = common.open_for(model, data, reading, False), {}
    else:
        given = common.typed_row(model, text, cells)
        omitted = common.not_given(model, given)
        source = [given | omitted]
    rows = replace(unlabelled_rows(model.plan, source), whole=True)
    scorer, names, unknowns, repeats = model.scorer, rows.source.names, Unknowns(), list[str]()
    # Only a format with a limit counts the rows, and one column is enough for that.
    batch_sizes = (batch.size for batch in rows.source.batches(names[-1:]))
    table_format.require_room(len(names) + 1 + len(scorer.labels) + reasons, _at_most(top, batch_sizes))

    def tables(progress: Progress) -> Iterator[pa.Table]:
        nonlocal unknowns
        batches = (batch.omitting(omitted) for batch in reported(rows, progress, "Scoring"))
        if shortlister:
            shortlist = require_rows(add_up(ordered_map(shortlister, batches)))
            unknowns, winners = shortlist.unknowns, shortlist.winners()
            repeats.extend(shortlister.repeats(winners))
            yield from shortlister.tables(winners, reasons)
            return
        pieces = (piece for batch in batches for piece in scorer.pieces(batch))
        for table, own in ordered_map(lambda piece: predicted(scorer, piece, decision, reasons), pieces):
            unknowns += own
            yield table
        if not unknowns.rows:
            raise PusuError("The data has no rows.")

    with common.progress_bar() as progress:
        if output is None and format_name is None and sys.stdout.isatty():
            _on_screen(next(tables(progress)), len(names), scorer.labels, top is not None)
        else:
            privacy = Privacy.of([model_file, *rows.source.origins] if output else ())
            write_tables(tables(progress), output, table_format, privacy)
    if top is not None or threshold is not None or cost is not None:
        common.say(*_assumptions(decision, scorer.labels))
    common.say(
        *rows.source.notes, *unknowns.notes(scorer), *repeats, *([f"Saved {output}."] if output else [])
    )


def _at_most(top: int | None, batch_sizes: Iterable[int]) -> Iterator[int]:
    """The sizes of the batches that will be written. Nothing is counted unless they are asked for."""
    yield from batch_sizes if top is None else [min(top, sum(batch_sizes))]


def _assumptions(decision: Decision, labels: list[Label]) -> Iterator[str]:
    assert decision.positive is not None
    label = labels[decision.positive]
    if not decision.named:
        yield f"Took the rarer class, {label!r}, as the positive one (--positive overrides)."
    if decision.cost:
        yield f"At these costs, {label!r} is predicted from probability {decision.threshold:.6g} up."


def _on_screen(table: pa.Table, inputs: int, labels: list[Label], ranked: bool) -> None:
    if tuple(table.column_names[: len(IDENTIFYING)]) == IDENTIFYING:  # mail, whose other columns are long
        table = table.select([*range(len(IDENTIFYING)), *range(inputs, table.num_columns)])
        inputs = len(IDENTIFYING)
    if not ranked and table.num_rows == 1 and table.num_columns == inputs + 1 + len(labels):
        verdict, *shares = (column[0].as_py() for column in table.columns[inputs:])
        common.show([verdict_view(verdict, dict(zip(labels, shares, strict=True)))])
    else:
        common.show([predictions_view(table.slice(0, _ROWS_ON_SCREEN), inputs)])
        common.say("This is a preview. For every row and column, add -o FILE or pipe the output.")
