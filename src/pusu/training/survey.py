"""The first pass, which draws the sample and the plan."""

import math
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from pusu.cells.values import FRACTION
from pusu.errors import PusuError
from pusu.model.counts import Counts
from pusu.model.features import Feature, features_of
from pusu.model.plan import Plan
from pusu.schema.batch import Batch, Rows
from pusu.training.passes import Runner, Sums
from pusu.training.planner import draw_plan
from pusu.training.sample import Sample


class Survey(NamedTuple):
    sample: Batch
    total: int  # rows in the whole input
    plan: Plan
    counts: Counts | None  # if the pass could count too


def survey(runner: Runner, rows: Rows, kinds: dict[str, str], size: int, plain: bool) -> Survey:
    """In plain mode a large file is also counted, under a plan guessed from its start.

    The guess usually holds, and then the file is read only once.
    """
    sample = guess = counts = None
    if plain and rows.source.slow and (first := next(iter(rows), None)) and first.progress < 1:
        with suppress(PusuError):  # if the guess was not to blame, the error will come again
            guess = draw_plan(
                rows,
                first.take(
                    np.arange(0, first.size, 1 + first.size * len(rows.names) // 200_000 + first.size // 2000)
                ),
                kinds,
                math.inf,
                False,
            )
            sums = runner.total(
                rows, partial(_sample_and_count, size, guess, features_of(guess)), "Counting"
            ).parts
            sample, counts = sums["sample"], sums["counts"]
    sample = sample or runner.total(rows, partial(Sample.of, most=size, thrifty=rows.source.slow), "Sampling")
    drawn = sample.rows(partial(runner.locate, rows))
    plan = draw_plan(rows, drawn, kinds, sample.seen, tuned=not plain)
    if not (guess and counts) or plan.difference(guess) or _writing(plan) != _writing(guess):
        return Survey(drawn, sample.seen, plan, None)
    counts.relabel(
        {key: plan.label(plan.labels.shown.get(key, label)) for key, label in counts.classes.items()}
    )
    return Survey(drawn, sample.seen, plan, counts)


def _writing(plan: Plan) -> list[tuple[str, str]]:
    return [(column.decimal, column.unit.replace(FRACTION, "")) for column in plan.used]


def _sample_and_count(size: int, plan: Plan, features: list[Feature], batch: Batch) -> Sums:
    return Sums({"sample": Sample.of(batch, size, True), "counts": Counts.of(plan, features, batch)})
