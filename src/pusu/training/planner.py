"""From a source and a sample of it to a plan."""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from pusu.cells.batch import RawBatch
from pusu.cells.column import Cells
from pusu.errors import PusuError, listing, plural
from pusu.features.catalog import KIND_READS, features_for
from pusu.io.python_rows import TEXT
from pusu.io.rows import Rows
from pusu.io.source import Source
from pusu.model.plan import Plan
from pusu.schema.batch import Batch
from pusu.schema.categories import infer_normalizer
from pusu.schema.columns import IGNORE, Label, infer_label_type
from pusu.schema.identifiers import ENOUGH_ROWS
from pusu.schema.infer import KindInference
from pusu.schema.infer_dates import derived_columns
from pusu.schema.match import named_or_given, require_labelled_mail
from pusu.schema.names import require_column
from pusu.tuning.strings import as_text_if_better
from pusu.wording import option

# With more classes than this for each row, the target is no column of classes.
# A few rows of many classes also have nearly one each, so those get more room.
_MOST_CLASSES_PER_ROW, _FEW_ROWS, _MOST_AMONG_FEW = 0.6, 200, 0.85


def training_rows(source: Source, target: object, weight: object) -> Rows:
    if target is None:
        require_labelled_mail(source)
        target = source.declared_target
    evidence = (name for name in source.names if source.declared_kinds.get(name) != IGNORE)
    if target is None and sorted(evidence) == ["label", TEXT]:
        target = "label"
    if target is None:
        raise PusuError(
            f"Say which column holds the labels, with {option('target')}. "
            f"The columns are {listing(source.names)}."
        )
    labels, weights = (
        named_or_given(target, source, "the labels"),
        named_or_given(weight, source, "the weights"),
    )
    if isinstance(labels, Cells) and not labels.holds_tokens:
        labels = labels.for_many_passes()
    taken = [name for name in (labels, weights) if isinstance(name, str)]
    if len(set(taken)) < len(taken):
        raise PusuError(f"Column {labels!r} cannot hold both the labels and the weights.")
    return Rows(source, {name: name for name in source.names if name not in taken}, labels, weights)


def asked_kinds(rows: Rows, asked: Mapping[str | int, str] | str | None) -> dict[str, str]:
    if isinstance(asked, str):
        return dict.fromkeys(rows.names, asked)
    kinds = {require_column(str(name), rows.source, "a kind"): kind for name, kind in (asked or {}).items()}
    if stray := kinds.keys() - rows.names.keys():
        raise PusuError(f"Column {stray.pop()!r} holds the labels or the weights, so it has no kind.")
    return kinds


def draw_plan(rows: Rows, sample: RawBatch, kinds: dict[str, str], total: float, tuned: bool) -> Plan:
    """`sample` is drawn from `total` rows, and `kinds` are those that the user chose."""
    assert sample.labels is not None
    if not sample.size:
        raise PusuError("Every row has a weight of zero.")
    if sample.labels.holds_tokens:
        raise PusuError(
            "The labels are lists, but pusu learns one label for each row. Train one model for each label."
        )
    values, codes = labels = sample.labels.distinct()
    normalizer = infer_normalizer(labels.tallied())
    is_label = np.array([bool(normalizer.key(value)) for value in values])
    if not is_label.any():
        raise PusuError("No row has a label. Is this the right target?")
    if not is_label.all():
        total -= np.count_nonzero(~is_label[codes])
        sample = sample.take(np.flatnonzero(is_label[codes]))
    inference = KindInference(sample, list(rows.names), total, tuned, rows.source.texts, KIND_READS)
    columns = inference.columns(kinds, rows.source.declared_kinds)
    target, weight = (name if isinstance(name, str) else None for name in (rows.labels, rows.weights))
    present = [value for value, kept in zip(values, is_label, strict=True) if kept]
    label_type = infer_label_type(
        present, typed=rows.source.typed or not target, versions=normalizer.versions
    )
    plan = Plan(columns, target, weight, normalizer, label_type, tuple(rows.source.names), tuned=tuned)
    if tuned and sample.size >= ENOUGH_ROWS:
        free = [
            own for own in columns if own.name not in kinds and own.name not in rows.source.declared_kinds
        ]
        tried = {own.name: as_text_if_better(plan, own, sample) for own in free}
        plan = replace(plan, columns=tuple(tried.get(own.name, own) for own in columns))
    dates = [column.name for column in plan.used if column.reads == "dates"]
    plan = replace(plan, derived=derived_columns(Batch(sample, plan.by_name), dates))
    return replace(plan, features=features_for(plan, Batch(sample, plan.by_name), tuned))


def check_classes(plan: Plan, rows: np.ndarray, labels: list[Label]) -> None:
    """Refuse what is almost surely the wrong target. `rows` is each class's number of rows."""
    target = f"The target {plan.target!r}" if plan.target else "The target"
    if len(rows) == 1:
        raise PusuError(
            f"{target} has only one class, {labels[0]!r}. A classifier needs rows of at least two."
        )
    most = _MOST_CLASSES_PER_ROW if rows.sum() > _FEW_ROWS else _MOST_AMONG_FEW
    if rows.sum() >= ENOUGH_ROWS and len(rows) > most * rows.sum():
        raise PusuError(
            f"{target} has {len(rows):,} different values in {plural(rows.sum(), 'row')}, "
            "so it looks like an identifier, a text or a measurement. Choose a column of classes, "
            "or group these values into some."
        )
