"""The lines of each row's explanation that most favour its verdict, for a whole batch at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pusu.analysis.lines import ColumnLines, WordLines, column_lines, margin, runners_up, word_lines
from pusu.cells.columns import arrow_array
from pusu.model.features import MISSING_SHOWN, Text, keys_of
from pusu.model.plan import Column
from pusu.model.scorer import Scored, Scorer
from pusu.runtime.arrays import lengths_to_indptr
from pusu.schema.batch import Batch

_EVIDENCE_AT_ONCE = 2**21
_LEAST_MARGIN = 1e-12  # below this it is rounding


class _Candidates(NamedTuple):
    rows: np.ndarray
    keys: np.ndarray
    margins: np.ndarray
    name: Callable[[np.ndarray, np.ndarray], Any]  # from rows and keys to Arrow strings


def strongest_reasons(
    scorer: Scorer, batch: Batch, scored: Scored, verdicts: np.ndarray, count: int
) -> dict[str, Any]:
    """Arrow columns `reason_1` and so on. A cell is null where a row has no more evidence for its verdict."""
    import pyarrow as pa

    terms = sum(len(own.terms) for own in scored.terms) / max(1, batch.size) + len(scorer.numeric)
    step = max(1, int(_EVIDENCE_AT_ONCE / (1 + terms) / len(scorer.labels)))
    pieces = [
        _reasons(scorer, batch.part(low, low + step), verdicts[low : low + step], count)
        for low in range(0, batch.size, step)
    ]
    return {
        f"reason_{rank + 1}": pa.chunked_array([piece[rank] for piece in pieces], pa.large_string())
        for rank in range(count)
    }


def _reasons(scorer: Scorer, batch: Batch, verdicts: np.ndarray, count: int) -> list[Any]:
    import pyarrow as pa

    # Finding the probabilities used up the batch's scores, and the runner-up needs them.
    scored = scorer.score(batch)
    rivals = runners_up(scored.scores, verdicts)
    sources = [_of_columns(scorer, batch, own, verdicts, rivals) for own in column_lines(scorer, scored)]
    for lines in word_lines(scorer, batch, scored):
        sources += _of_words(scorer, lines, verdicts, rivals)
    rows = np.concatenate([np.zeros(0, np.int64), *(source.rows for source in sources)])
    margins = np.concatenate([np.zeros(0), *(source.margins for source in sources)])
    chosen = _strongest(rows, margins, batch.size, count)
    names, places, named = [arrow_array([""])], np.zeros(chosen.shape, np.int64), 1
    for source, low in zip(
        sources, lengths_to_indptr(np.array([len(own.rows) for own in sources])), strict=False
    ):
        own = (chosen >= low) & (chosen < low + len(source.rows))
        if len(picked := chosen[own] - low):
            names.append(source.name(source.rows[picked], source.keys[picked]))
            places[own], named = named + np.arange(len(picked)), named + len(picked)
    every = pa.concat_arrays(names)
    return [every.take(arrow_array(own, own > 0)) for own in places]


def _strongest(rows: np.ndarray, margins: np.ndarray, size: int, count: int) -> np.ndarray:
    """The places of each row's largest margins, as (count, rows). The first wins a tie, and -1 is none."""
    chosen = np.full((count, size), -1)
    left = np.flatnonzero(margins > _LEAST_MARGIN)[::-1]
    rows, margins = rows[left], margins[left]
    for own in chosen:
        best = np.full(size, _LEAST_MARGIN)
        np.maximum.at(best, rows, margins)
        tied, winners = np.flatnonzero(margins == best[rows]), np.full(size, -1)
        np.maximum.at(winners, rows[tied], tied)
        found = winners >= 0
        own[found], margins[winners[found]] = left[winners[found]], 0
    return chosen


def _of_columns(
    scorer: Scorer, batch: Batch, lines: ColumnLines, verdicts: np.ndarray, rivals: np.ndarray
) -> _Candidates:
    every = np.arange(batch.size)
    margins = margin(lines.evidence[every, :, verdicts], lines.evidence[every, :, rivals])
    rows, keys = np.nonzero(margins > 0)
    columns = [[scorer.plan.by_name[name] for name in names] for names in lines.columns]
    return _Candidates(rows, keys, margins[rows, keys], partial(_column_names, batch, columns))


def _column_names(batch: Batch, lines: list[list[Column]], rows: np.ndarray, keys: np.ndarray) -> Any:
    import pyarrow as pa

    order, names = np.argsort(keys, kind="stable"), []
    sizes = np.bincount(keys, minlength=len(lines))
    for columns, own in zip(lines, np.split(rows[order], np.cumsum(sizes)[:-1]), strict=True):
        if len(own):
            names.append(_joined([_cells(batch, column, own) for column in columns], " & "))
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return pa.concat_arrays(names).take(arrow_array(places))


def _cells(batch: Batch, column: Column, rows: np.ndarray) -> Any:
    """Some rows' cells, each as "column = value"."""
    if column.reads != "numbers":
        keys, codes = keys_of(batch, column)
        shown = [f"{column.name} = {column.spelling.show(key) or MISSING_SHOWN}" for key in keys]
        return arrow_array(shown).take(arrow_array(codes[rows]))
    numbers = batch.numbers(column.name, column.decimal, column.unit)[rows]
    spelt = arrow_array(numbers, ~np.isnan(numbers)).cast("large_string").fill_null(_scalar(MISSING_SHOWN))
    return _joined([_scalar(column.name), spelt], " = ")


def _scalar(text: str) -> Any:
    return arrow_array([text])[0]


def _joined(parts: list[Any], separator: str) -> Any:
    import pyarrow.compute as pc

    return pc.binary_join_element_wise(*parts, _scalar(separator))


def _of_words(
    scorer: Scorer, lines: WordLines, verdicts: np.ndarray, rivals: np.ndarray
) -> Iterator[_Candidates]:
    feature, vocabulary = lines.part.feature, lines.part.tally.vocabulary
    prefix = f"{feature.column.name}: " if isinstance(feature, Text) and not scorer.plan.one_text else ""

    def name(_: np.ndarray, keys: np.ndarray) -> Any:
        terms, places = np.unique(keys, return_inverse=True)
        words = [feature.show(term, vocabulary) if term >= 0 else "absent words" for term in terms.tolist()]
        return arrow_array([prefix + word for word in words]).take(arrow_array(places))

    def candidates(rows: np.ndarray, keys: np.ndarray, evidence: np.ndarray) -> _Candidates:
        every = np.arange(len(rows))
        margins = margin(evidence[every, verdicts[rows]], evidence[every, rivals[rows]])
        return _Candidates(rows, keys, margins, name)

    yield candidates(lines.rows, lines.heads, lines.evidence)
    if lines.absent is not None:
        yield candidates(np.arange(len(verdicts)), np.full(len(verdicts), -1), lines.absent)
