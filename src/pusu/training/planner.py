"""From a source and a sample of it to a plan."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pusu.cells import columns
from pusu.cells.holders import Coded
from pusu.errors import PusuError, listing, plural
from pusu.io.memory import TEXT
from pusu.io.source import Source
from pusu.model.plan import Plan, label_type
from pusu.model.reading import named_or_given
from pusu.schema.batch import Batch, Rows, require_column
from pusu.schema.categories import infer_normalizer
from pusu.training.kinds import ENOUGH_ROWS, Inspector
from pusu.tuning.sides import Cutter

_PLAIN_BINS = 10


def training_rows(source: Source, target: Any, weight: Any) -> Rows:
    if target is None and sorted(source.names) == ["label", TEXT]:
        target = "label"
    if target is None:
        raise PusuError(
            f"Say which column holds the labels, with --target. The columns are {listing(source.names)}."
        )
    labels, weights = (
        named_or_given(target, source, "the labels"),
        named_or_given(weight, source, "the weights"),
    )
    if isinstance(labels, list) and not columns.holds_tokens(labels):
        labels = Coded(*columns.distinct(labels))
    taken = [name for name in (labels, weights) if isinstance(name, str)]
    if len(set(taken)) < len(taken):
        raise PusuError(f"Column {labels!r} cannot hold both the labels and the weights.")
    return Rows(source, {name: name for name in source.names if name not in taken}, labels, weights)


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
    spelling = infer_normalizer(zip(values, np.bincount(codes, minlength=len(values)).tolist(), strict=True))
    labelled = np.array([bool(spelling.key(value)) for value in values])
    if not labelled.any():
        raise PusuError("No row has a label. Is this the right target?")
    if not labelled.all():
        total -= sample.size - labelled[codes].sum()
        sample = sample.take(np.flatnonzero(labelled[codes]))
    names = list(rows.names)
    inspector = Inspector(sample, names, total, tuned, rows.source.texts)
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
            f"{target} has {len(rows):,} different values in {plural(rows.sum(), 'row')}, "
            "so it looks like an identifier, a text or a measurement. Choose a column of classes, "
            "or group these values into some."
        )
