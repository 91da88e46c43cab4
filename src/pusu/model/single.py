"""One row at a time."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pusu.errors import PusuError, listing
from pusu.io.memory import InMemory
from pusu.io.source import positions
from pusu.kernels.message import classify_text
from pusu.model.features import Text
from pusu.model.plan import Label, Plan
from pusu.model.reading import unlabelled_rows
from pusu.model.scorer import Scorer
from pusu.schema.batch import Batch, match_columns
from pusu.schema.words import FOLDING


class Prediction(NamedTuple):
    label: Label
    probabilities: dict[Label, float]


def _the_row(_: int) -> str:
    return "The row"


def one_row(plan: Plan, row: Any) -> Batch:
    """A text, a list of tokens, cells by name, or cells in the order of the training columns."""
    needed = [column.name for column in plan.used]
    if hasattr(row, "to_dict") and getattr(row, "ndim", 0) == 1:
        row = row.to_dict()
    if isinstance(row, Mapping):
        if not all(name in row for name in needed):
            row = {str(name): cell for name, cell in row.items()}
            names = match_columns(needed, (), InMemory({name: [] for name in row}))
            row = {name: row[theirs] for name, theirs in names.items()}
        return Batch({name: [row[name]] for name in needed}, 1, _the_row)
    if needed and plan.used[0].reads == "matrix":
        [batch] = unlabelled_rows(plan, row if hasattr(row, "tocsr") else np.atleast_2d(row))
        if batch.size != 1:
            raise PusuError(f"Give one row, not {batch.size:,}. `predict` takes many.")
        return batch
    listed = isinstance(row, list | tuple | np.ndarray)
    if len(needed) == 1 and (plan.texts or not listed):
        return Batch({needed[0]: [row]}, 1, _the_row)
    if not listed:
        raise PusuError(
            f"This model reads the columns {listing(needed)}. Give each a value: a dict in Python, "
            "or --set COL=VALUE."
        )
    names = match_columns(
        needed, plan.layouts, InMemory({name: [] for name in positions(len(row))}, positional=True)
    )
    return Batch({name: [row[int(place) - 1]] for name, place in names.items()}, 1, _the_row)


class RowClassifier:
    """Not for two threads at once: it reuses its output."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.labels = scorer, scorer.labels
        self._out = np.empty((1, len(self.labels)))
        self._arguments: tuple[Any, ...] | None = None
        only = scorer.parts[0].feature if len(scorer.plan.used) == 1 and scorer.parts else None
        self._text = only if isinstance(only, Text) and only.column.reads == "text" else None

    def classify(self, row: Any) -> Prediction:
        if self._text and type(row) is str and row and (self._arguments or self._fuse()):
            assert self._arguments
            if self._kernel(row.encode("utf-8", "replace"), *self._arguments):
                return self._prediction(self._out)
        return self._prediction(self.scorer.predict(one_row(self.scorer.plan, row)))

    def _prediction(self, probabilities: np.ndarray) -> Prediction:
        shares = probabilities.tolist()[0]
        best = max(shares)
        # NumPy is slow on one row, so it is asked only where the likeliest class may not be the verdict.
        clear = best > 0.500001 and self.scorer.positive < 0
        verdict = shares.index(best) if clear else self.scorer.decide(probabilities)[0]
        return Prediction(self.labels[verdict], dict(zip(self.labels, shares)))  # noqa: B905

    def _fuse(self) -> bool:
        """Switch to the single kernel, once it is plain that many texts are coming."""
        part, text = self.scorer.parts[0], self._text
        part.prepare(10_000)
        start = self.scorer.log_prior + (0 if part.rule.base is None else part.rule.base)
        if (
            not (text and part.whole and part.tally.vocabulary)
            or np.iscomplexobj(start)
            or np.iscomplexobj(part.whole.evidence)
        ):
            return False
        self._kernel = classify_text.for_workload(20_000)
        if self._kernel is classify_text.plain:
            return False
        words = part.tally.vocabulary
        reading = (
            FOLDING,
            text.symbols,
            text.blocks,
            text.once,
            *words.table(),
            words.text,
            words.offsets,
            words.groups,
        )
        self._arguments = (*reading, *part.whole, part.rule.damping, start, self._out)
        return True
