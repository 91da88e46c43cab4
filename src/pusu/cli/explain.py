from collections.abc import Sequence

from click import IntRange, command, option
lazy import numpy as np

from pusu.cli import common
from pusu.errors import PusuError, plural
lazy from pusu.analysis.exact import working
lazy from pusu.analysis.explanation import explanation
lazy from pusu.api import load
lazy from pusu.cells.batch import RawBatch
lazy from pusu.io.rows import Rows
lazy from pusu.io.source import ReadOptions
lazy from pusu.render.reasoning import explanation_view, working_view
lazy from pusu.schema.match import one_row, unlabelled_rows


@command()
@common.MODEL_FILE
@common.SOME_DATA
@option("--row", type=int, metavar="N", help="The row of DATA, counted from 1.")
@common.ONE_TEXT
@common.CELLS
@option("--exact", is_flag=True, help="Show a plain model's working in fractions.")
@option("--top", type=IntRange(0), metavar="N", help="How many terms to list; the rest are summed.")
@common.reading_options
@common.AS_JSON
def explain(
    model_file: str,
    data: Sequence[str],
    row: int | None,
    text: str | None,
    cells: Sequence[str],
    exact: bool,
    top: int | None,
    reading: ReadOptions,
    as_json: bool,
) -> None:
    """Show why one row gets its verdict."""
    common.require_one_input(data, text, cells)
    if row is not None and not data:
        raise PusuError("--row picks a row of DATA. Give a file, or leave --row out.")
    model = load(model_file)
    if data:
        rows = unlabelled_rows(model.plan, common.open_for(model, data, reading, False))
        batch = _picked(rows, row)
        common.say(*rows.source.notes)
    else:
        batch = one_row(model.plan, common.typed_cells(model, text, cells))
    fractions = None
    if exact:
        fractions = working(model.scorer, batch)
    why = explanation(model.scorer, batch)
    if as_json:
        common.print_json(why.as_dict() | ({"exact": fractions.as_dict()} if fractions else {}))
    else:
        common.show(working_view(why, fractions) if fractions else explanation_view(why, top))


def _picked(rows: Rows, number: int | None) -> RawBatch:
    if number is not None and number < 1:
        raise PusuError("Rows are counted from 1, after any header. Give --row 1 for the first.")
    found, seen = None, 0
    for batch in rows:
        seen = batch.start + batch.size
        if batch.start < (number or 1) <= seen:
            found = batch.take(np.array([(number or 1) - 1 - batch.start]))
        if number is None and seen > 1:
            raise PusuError("The data has several rows. Say which to explain with --row N, counted from 1.")
        if found and number:
            break
    if found is None:
        raise PusuError(f"There is no row {number or 1:,}: the data has {plural(seen, 'row')}.")
    return found
