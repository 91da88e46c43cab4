"""The first pass, which draws the sample and the plan."""

import math
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from pusu.cells.batch import RawBatch
from pusu.cells.numbers import FRACTION
from pusu.errors import PusuError
from pusu.io.rows import Rows
from pusu.model.counts import Counts
from pusu.model.plan import Plan
from pusu.model.record import Recorder
from pusu.training.planner import draw_plan
from pusu.training.runners import Both, Runner
from pusu.training.sampling import BottomKSample, affordable_rows, located

# A guess at the plan looks at about this many rows of the first batch, and this many cells.
_GUESSED_ROWS, _GUESSED_CELLS = 2000, 200_000


class Survey(NamedTuple):
    sample: RawBatch
    total: int  # rows in the whole input
    room: int  # for rows in a sample, judging by all of them
    plan: Plan
    counts: Counts | None  # if the pass could count too


def survey(runner: Runner, rows: Rows, kinds: dict[str, str], size: int, plain: bool) -> Survey:
    """In plain mode a large file is also counted, under a plan guessed from its start.

    The guess usually holds, and then the file is read only once.
    """
    sample = guess = counts = None
    if plain and rows.source.slow and (first := next(iter(rows), None)) and first.progress < 1:
        with suppress(PusuError):  # if the guess was not to blame, the error will come again
            step = 1 + first.size * len(rows.names) // _GUESSED_CELLS + first.size // _GUESSED_ROWS
            guess = draw_plan(rows, first.take(np.arange(0, first.size, step)), kinds, math.inf, tuned=False)
            both = runner.total(
                rows, partial(_sample_and_count, size, guess, Recorder(guess.features)), "Counting"
            )
            sample, counts = both.first, both.second
    if sample is None:
        sample = runner.total(
            rows, partial(BottomKSample.of, most=size, trim_eagerly=rows.source.slow), "Sampling"
        )
    drawn = located(sample.trim(), partial(runner.locate, rows))
    plan = draw_plan(rows, drawn, kinds, sample.seen, tuned=not plain)
    room = affordable_rows(size, len(rows.names), sample.nbytes / sample.seen)
    if not (guess and counts) or plan.difference(guess) or _number_formats(plan) != _number_formats(guess):
        return Survey(drawn, sample.seen, room, plan, None)
    counts.relabel(
        {key: plan.label(plan.labels.shown.get(key, label)) for key, label in counts.classes.items()}
    )
    return Survey(drawn, sample.seen, room, plan, counts)


def _number_formats(plan: Plan) -> list[tuple[str, str]]:
    """Only a column with no percent sign is marked as fractions, so that mark changes none of its numbers."""
    return [(column.format.decimal, column.format.unit.replace(FRACTION, "")) for column in plan.used]


def _sample_and_count(
    size: int, plan: Plan, recorder: Recorder, batch: RawBatch
) -> Both[BottomKSample, Counts]:
    return Both(
        BottomKSample.of(batch, size, trim_eagerly=True), Counts.of(plan, plan.features, recorder, batch)
    )
