"""A request's JSON as rows that a model can read."""

import json
from dataclasses import replace
from typing import Any

from fastapi import HTTPException

from pusu.cells.batch import RawBatch
from pusu.errors import PusuError, listing
from pusu.model.plan import Plan
from pusu.schema.columns import ColumnSpec
from pusu.schema.match import cells_by_name, one_row

_SHAPE = 'Send {"rows": [{"column": value, …}, …]}.'


def rows_in(body: bytes, most: int) -> list[dict[str, Any]]:
    try:
        request = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"The body is not valid JSON: {error}. {_SHAPE}") from error
    rows = request.get("rows") if isinstance(request, dict) else None
    if not isinstance(rows, list):
        raise PusuError(f'The body has no list called "rows". {_SHAPE}')
    if len(rows) > most:
        raise HTTPException(
            413, f"There are {len(rows):,} rows, and the limit is {most:,}. Send fewer at a time."
        )
    for place, row in enumerate(rows):
        if not isinstance(row, dict):
            raise PusuError(f"rows[{place}] is not an object. {_SHAPE}")
    return rows


def batch_of(plan: Plan, rows: list[dict[str, Any]], first: int = 0) -> RawBatch:
    """`first` is the place in the request of the first of these rows."""
    batches = []
    for place, row in enumerate(rows, first):
        try:
            batches.append(_read(plan, row))
        except PusuError as error:
            raise PusuError(f"rows[{place}]: {error.message.template}") from error
    return replace(RawBatch.concatenate(batches), locate=lambda row: f"rows[{first + row}]")


def _read(plan: Plan, row: dict[str, Any]) -> RawBatch:
    if not row and (plan.one_text or plan.reads_matrix):
        raise PusuError(f"It is empty. Give {listing(column.name for column in plan.used)}; null is missing.")
    cells = cells_by_name(plan, row)
    for column in plan.used:
        cell = cells.get(column.name)
        if column.reads == "matrix":
            return one_row(plan, _numbers(cell, column))
        held = cell if column.reads == "tokens" and isinstance(cell, list) else [cell]
        if any(isinstance(own, list | dict) for own in held):
            raise PusuError(
                f"The column {column.name!r} has a list or an object. Give a string, a number or null."
            )
    return one_row(plan, cells)


def _numbers(cell: Any, column: ColumnSpec) -> list[float]:
    """A row of a matrix: a list, or as the page sends it, numbers between spaces."""
    try:
        numbers = [float(own) for own in (cell.replace(",", " ").split() if isinstance(cell, str) else cell)]
    except TypeError, ValueError, OverflowError:
        numbers = []
    if len(numbers) != column.width:
        raise PusuError(f"The column {column.name!r} needs a list of {column.width:,} numbers.")
    return numbers
