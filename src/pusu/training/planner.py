"""From a source and a sample of it to a plan."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pusu.data import columns
from pusu.data.batches import Batch, Rows, find_column, match_columns, require_column
from pusu.data.memory import TEXT, column_of
from pusu.data.source import Source
from pusu.errors import PusuError, listing, plural
from pusu.model.plan import Plan, label_type
from pusu.model.spelling import settle
from pusu.training.kinds import ENOUGH_ROWS, Inspector
from pusu.tuning.sides import Cutter

_PLAIN_BINS = 10


def _named_or_given(value: Any, source: Source, role: str) -> Any:
    if value is None:
        return None
    return (
        require_column(str(value), source, role) if isinstance(value, str | int) else column_of(value, role)
    )


def training_rows(source: Source, target: Any, weight: Any) -> Rows:
    if target is None and sorted(source.names) == ["label", TEXT]:
        target = "label"
    if target is None:
        raise PusuError(
            f"Say which column holds the labels, with --target. The columns are {listing(source.names)}."
        )
    labels, weights = (
        _named_or_given(target, source, "the labels"),
        _named_or_given(weight, source, "the weights"),
    )
    taken = [name for name in (labels, weights) if isinstance(name, str)]
    if len(set(taken)) < len(taken):
        raise PusuError(f"Column {labels!r} cannot hold both the labels and the weights.")
    return Rows(source, {name: name for name in source.names if name not in taken}, labels, weights)


def rows_under(
    plan: Plan, source: Source, target: Any = None, weight: Any = None, labelled: bool = True
) -> Rows:
    """A source's columns as an existing plan knows them. The labels and weights default to its own columns."""
    needed, layouts, own = [column.name for column in plan.used], plan.layouts, {}
    bare = getattr(source, "texts", False) or (
        not source.positional and set(source.names) - {"file", "label"} == {TEXT}
    )
    if labelled and target is None:
        if bare and plan.one_text and "label" in source.names:
            target = "label"
        elif plan.target is None:
            raise PusuError("Give the labels: this model was trained without a label column.")
        else:
            own["labels"], layouts = plan.target, layouts[1:]
    if labelled and weight is None and plan.weight:
        has = (
            len(source.names) == len(plan.layout)
            if source.positional
            else find_column(plan.weight, source.names)
        )
        own |= {"weights": plan.weight} if has else {}
    # Formats that hold one text have no header of their own to match.
    if bare and plan.one_text and not own:
        found = {needed[0]: TEXT if TEXT in source.names else source.names[0]}
    else:
        found = match_columns([*needed, *own.values()], layouts, source)
    labels, weights = (
        found[own[role]] if role in own else _named_or_given(given, source, f"the {role}")
        for role, given in (("labels", target), ("weights", weight))
    )
    return Rows(source, {name: found[name] for name in needed}, labels, weights)


def asked_kinds(rows: Rows, asked: Mapping[Any, str] | str | None) -> dict[str, str]:
    if isinstance(asked, str):
        return dict.fromkeys(rows.names, asked)
    kinds = {require_column(str(name), rows.source, "a kind"): kind for name, kind in (asked or {}).items()}
    if stray := kinds.keys() - rows.names.keys():
        raise PusuError(f"Column {stray.pop()!r} holds the labels or the weights, so it has no kind.")
    return kinds


def draw_plan(rows: Rows, sample: Batch, kinds: dict[str, str], total: float, tuned: bool) -> Plan:
    if not sample.size:
        raise PusuError("Every row has a weight of zero.")
    if columns.holds_tokens(sample.labels):
        raise PusuError(
            "The labels are lists, but pusu learns one label for each row. Train one model for each label."
        )
    values, codes = columns.distinct(sample.labels)
    spelling = settle(zip(values, np.bincount(codes, minlength=len(values)).tolist(), strict=True))
    labelled = np.array([bool(spelling.key(value)) for value in values])
    if not labelled.any():
        raise PusuError("No row has a label. Is this the right target?")
    if not labelled.all():
        total -= sample.size - labelled[codes].sum()
        sample = sample.take(np.flatnonzero(labelled[codes]))
    names = list(rows.names)
    inspector = Inspector(sample, names, total, tuned, getattr(rows.source, "texts", False))
    target, weight = (name if isinstance(name, str) else None for name in (rows.labels, rows.weights))
    plan = Plan(
        inspector.columns(kinds),
        target,
        weight,
        spelling,
        label_type(
            [value for value, has in zip(values, labelled, strict=True) if has],
            rows.source.typed or not target,
        ),
        tuple(rows.source.names),
        tuned=tuned,
    )
    if tuned:
        return plan
    return replace(
        plan,
        grids=tuple((Cutter(sample, column).binned(_PLAIN_BINS).side,) for column in plan.of_kind("binned")),
    )


def check_classes(plan: Plan, rows: np.ndarray, labels: list[Any]) -> None:
    """Refuse what is almost surely the wrong target. `rows` is each class's number of rows."""
    target = f"The target {plan.target!r}" if plan.target else "The target"
    if len(rows) == 1:
        raise PusuError(
            f"{target} has only one class, {labels[0]!r}. A classifier needs rows of at least two."
        )
    if rows.sum() >= ENOUGH_ROWS and len(rows) > 0.6 * rows.sum():
        raise PusuError(
            f"{target} has {len(rows):,} different values in {plural(rows.sum(), 'row')}, so it looks like an "
            "identifier, a text or a measurement. Choose a column of classes, or group these values into some."
        )
