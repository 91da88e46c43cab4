"""Rows with their verdicts and reasons as one table in memory: what the command line would write."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from pusu.analysis.decision import Decision
from pusu.analysis.predictions import Unknowns, added_columns, beside_input
from pusu.analysis.shortlist import Shortlister
from pusu.cells.batch import RawBatch
from pusu.errors import PusuError
from pusu.io.rows import Rows
from pusu.limits import REASONS
from pusu.model.scorer import Scorer
from pusu.runtime import arrow
from pusu.runtime.sums import add_up
from pusu.runtime.threads import ordered_map
from pusu.training.runners import Runner, Threads, require_rows
from pusu.wording import option

_ROW = "row"  # the name of the column of places in the input


def listed(
    scorer: Scorer, runner: Runner, rows: Rows, decision: Decision, top: int | None, reasons: int
) -> tuple[pa.Table, Unknowns]:
    """Every row in the input's order, or else the `top` likeliest positives."""
    if not isinstance(reasons, int | np.integer) or not 0 <= reasons <= REASONS:
        raise PusuError(f"{option('reasons')} takes a whole number from 0 to {REASONS}, not {reasons!r}.")
    rows, local = replace(rows, whole=True), isinstance(runner, Threads)
    if top is None:
        if not local:
            raise PusuError(
                f"With {option('reasons')} alone, every row of a Dask dataframe would come into memory. "
                f"Add {option('top')}, or predict one partition at a time."
            )
        return _table(scorer, list(rows), decision, reasons)

    shortlister = Shortlister(scorer, decision, top)
    shortlist = runner.total(rows, shortlister, "Scoring")
    winners = shortlist.winners()
    places = {_ROW: arrow.from_numpy(winners.numbers)} if local else {}  # partitions are not numbered through
    return _table(scorer, [winners.whole], shortlister.decision, reasons, **places)[0], shortlist.unknowns


def _table(
    scorer: Scorer, batches: list[RawBatch], decision: Decision, reasons: int, **last: pa.Array
) -> tuple[pa.Table, Unknowns]:
    """The input's cells are joined before they are converted, so that each column has one type."""
    pieces = (piece for batch in batches for piece in scorer.pieces(batch))
    scored = list(ordered_map(lambda piece: added_columns(scorer, piece, decision, reasons), pieces))
    unknowns = require_rows(add_up(own for _, own in scored))
    added = pa.concat_tables(table for table, _ in scored)
    for name, column in last.items():
        added = added.append_column(name, column)
    if scorer.plan.reads_matrix:  # its rows would have to be made dense
        return added, unknowns
    originals = [batch.original or batch.table for batch in batches]
    return beside_input(type(originals[0]).joined(originals), added), unknowns
