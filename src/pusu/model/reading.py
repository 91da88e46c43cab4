"""New data as an existing plan knows it: which of its columns are which."""

import os
from dataclasses import replace
from typing import Any

from pusu.errors import PusuError
from pusu.io.memory import TEXT, InMemory, column_of, open_data, reshaped
from pusu.io.source import ReadOptions, Source
from pusu.model.plan import Plan
from pusu.schema.batch import Rows, find_column, match_columns, require_column


def read_options(plan: Plan, given: ReadOptions | None, labelled: bool, target: Any = None) -> ReadOptions:
    """The user's options, with what the plan tells the reader to look for."""
    target = target if isinstance(target, str) else plan.target
    names = [column.name for column in plan.used] + ([target] if target else [])
    return replace(given or ReadOptions(), expected=tuple(names), lines=plan.one_text and not labelled)


def named_or_given(value: Any, source: Source, role: str) -> Any:
    """Labels or weights: the name of their column, their own cells, or None."""
    if isinstance(value, str | int):
        return require_column(str(value), source, role)
    return None if value is None else column_of(value, role)


def require_no_bare_text(plan: Plan, data: Any) -> None:
    if (
        plan.one_text
        and isinstance(data, str)
        and data != "-"
        and "*" not in data
        and not os.path.exists(data)
    ):
        raise PusuError(f"There is no file {data[:100]!r}. If that is a text, put it in a list.")


def unlabelled_rows(plan: Plan, data: Any) -> Rows:
    require_no_bare_text(plan, data)
    source = open_data(data, read_options(plan, None, False), len(plan.used) == 1, plan.one_text)
    return _matched(plan, source, plan.layouts, {})


def labelled_rows(plan: Plan, source: Source, target: Any, weight: Any) -> Rows:
    """The labels and weights default to the columns that held them in training."""
    own = {}
    if target is None and _is_one_text(plan, source) and "label" in source.names:
        target = "label"
    if target is None:
        if plan.target is None:
            raise PusuError("Give the labels: this model was trained without a label column.")
        own["labels"] = plan.target
    weighted = (
        len(source.names) == len(plan.layout)
        if source.positional
        else find_column(plan.weight or "", source.names)
    )
    if weight is None and plan.weight and weighted:
        own["weights"] = plan.weight
    rows = _matched(plan, source, plan.layouts[1:] if target is None else plan.layouts, own)
    given = {"labels": target, "weights": weight}
    return replace(
        rows, **{role: named_or_given(given[role], source, f"the {role}") for role in given.keys() - own}
    )


def _is_one_text(plan: Plan, source: Source) -> bool:
    """Lists, folders and lines of text have no header of their own to match."""
    bare = source.texts or (not source.positional and set(source.names) - {"file", "label"} == {TEXT})
    return plan.one_text and bare


def _matched(plan: Plan, source: Source, layouts: list[list[str]], extras: dict[str, str]) -> Rows:
    needed = [column.name for column in plan.used]
    source = reshaped(source, sparse=any(column.reads == "matrix" for column in plan.used[:1]))
    # pandas numbers an array's columns from 0, and pusu from 1.
    if source.names[:1] == ["0"] and plan.layout[:1] == ("1",) and isinstance(source, InMemory):
        source = InMemory(
            source.cells, positional=source.names == [str(place) for place in range(len(source.names))]
        )
    if _is_one_text(plan, source) and not extras:
        return Rows(source, {needed[0]: TEXT if TEXT in source.names else source.names[0]})
    if len(needed) == 1 == len(source.names) and source.positional and not extras:
        layouts = [needed]
    found = match_columns([*needed, *extras.values()], layouts, source)
    return Rows(
        source,
        {name: found[name] for name in needed},
        found.get(extras.get("labels", "")),
        found.get(extras.get("weights", "")),
    )
