"""New data as an existing schema knows it: which of its columns are which."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pusu.cells.batch import RawBatch
from pusu.cells.column import ListCells
from pusu.cells.table import ColumnTable, positions
from pusu.cells.values import LISTS
from pusu.errors import PusuError, listing, shorten
from pusu.io.mail.recognition import is_message
from pusu.io.mail.row import KINDS, Mail
from pusu.io.memory import MATRIX, column_of, open_data
from pusu.io.python_rows import TEXT, as_mail, tokens_in
from pusu.io.rows import Extra, Rows
from pusu.io.source import ReadOptions, Source, normalize_name
from pusu.schema.columns import Schema
from pusu.schema.names import find_column, match_columns, require_column
from pusu.wording import by_interface, option

_SHOWN_CHARACTERS = 100


def read_options(
    schema: Schema, given: ReadOptions | None, labelled: bool, target: object = None
) -> ReadOptions:
    """The user's options, with what the schema tells the reader to look for."""
    target = target if isinstance(target, str) else schema.target
    names = [column.name for column in schema.used] + ([target] if target else [])
    lines, width = schema.one_text and not labelled, schema.used[0].width if schema.reads_matrix else 0
    return replace(
        given or ReadOptions(),
        expected=tuple(names),
        lines=lines,
        matrix_width=width,
        model_reads="mail" if reads_mail(schema) else "text" if schema.one_text else "table",
    )


def reads_mail(schema: Schema) -> bool:
    """Whether the model has a message's columns, and uses no others."""
    return schema.by_name.keys() >= KINDS.keys() and all(column.name in KINDS for column in schema.used)


def mail_cells(schema: Schema, mail: Mail) -> dict[str, object]:
    """A message's cell in each used column. A model of one text reads the subject and the body."""
    if schema.one_text and not reads_mail(schema):
        return {schema.used[0].name: mail.cells(as_text=True)[TEXT]}
    cells, needed = mail.cells(as_text=False), [column.name for column in schema.used]
    if not all(find_column(name, list(cells)) for name in needed):
        raise PusuError(
            f"This model reads the columns {listing(needed)}, which a message does not have. "
            "Use a model that was trained on mail, or on one text."
        )
    return {name: cells[theirs] for name, theirs in match_columns(needed, list(cells)).items()}


def require_labelled_mail(source: Source) -> None:
    """For when no labels were given apart from the data."""
    if source.declared_kinds.get("sender") == KINDS["sender"] and source.declared_target is None:
        raise PusuError(
            "Nothing says which class each message has. Give a folder or an mbox for each class, such as ham "
            f"and spam{by_interface(' (learn and unlearn also take --label)', ', or a list of labels')}."
        )


def named_or_given(value: object, source: Source, role: str) -> Extra:
    """Labels or weights: the name of their column, their own cells, or None."""
    if isinstance(value, str | int):
        return require_column(str(value), source, role)
    return None if value is None else column_of(value, role)


def require_no_bare_text(schema: Schema, data: object) -> None:
    if not (isinstance(data, str) and (schema.one_text or reads_mail(schema))):
        return
    if data != "-" and "*" not in data and not os.path.exists(data):
        raise PusuError(
            f"There is no file {shorten(data, _SHOWN_CHARACTERS)}. If that is a text, put it in a list."
        )


def unlabelled_rows(schema: Schema, data: object) -> Rows:
    require_no_bare_text(schema, data)
    texts = len(schema.used) == 1 or reads_mail(schema)
    source = open_data(data, read_options(schema, None, False), texts, schema.one_text)
    return _matched(schema, source, schema.layouts, {})


def labelled_rows(schema: Schema, source: Source, target: object, weight: object) -> Rows:
    """The labels and weights default to the columns that held them in training."""
    as_in_training = {}
    if target is None:
        require_labelled_mail(source)
    if target is None and _is_one_text(schema, source) and "label" in source.names:
        target = "label"
    if target is None and not find_column(schema.target or "", source.names):
        target = source.declared_target
    if target is None:
        if schema.target is None:
            raise PusuError("Give the labels: this model was trained without a label column.")
        if not source.positional and not find_column(schema.target, source.names):
            raise PusuError(
                f"The data lacks the column {schema.target!r}, which held the labels in training. It has "
                f"{listing(source.names)}. Name the labels' column with {option('target')}."
            )
        as_in_training["labels"] = schema.target
    if weight is None and schema.weight and _has_weights(schema, source):
        as_in_training["weights"] = schema.weight
    rows = _matched(schema, source, schema.layouts[1:] if target is None else schema.layouts, as_in_training)
    if target is not None:
        rows = replace(rows, labels=named_or_given(target, source, "the labels"))
    if weight is not None:
        rows = replace(rows, weights=named_or_given(weight, source, "the weights"))
    return rows


def one_row(schema: Schema, row: Any) -> RawBatch:
    """A user's text, list of tokens, cells by name, or cells in the order of the training columns."""
    if schema.reads_matrix and not isinstance(row, Mapping):
        [batch] = unlabelled_rows(schema, row if hasattr(row, "tocsr") else np.atleast_2d(row))
        if batch.size != 1:
            raise PusuError(f"Give one row, not {batch.size:,}. `predict` takes many.")
        return batch
    if schema.reads_matrix:
        return one_row(schema, cells_by_name(schema, row)[schema.used[0].name])
    given = cells_by_name(schema, row)
    columns = {column.name: ListCells([given.get(column.name)]) for column in schema.used}
    batch = RawBatch(ColumnTable(columns, 1), _the_row)
    return batch if len(given) == len(columns) else batch.omitting(columns.keys() - given.keys())


def cells_by_name(schema: Schema, row: Any) -> dict[str, object]:
    """One row's cell in each of the used columns that it gives.

    A dict may leave columns out, unless it also has a name that training lacked, which may be one mistyped.
    """
    needed = [column.name for column in schema.used]
    if (isinstance(row, str | bytes) and reads_mail(schema)) or is_message(row, expected=False):
        return mail_cells(schema, as_mail(row))
    if hasattr(row, "to_dict") and getattr(row, "ndim", 0) == 1:  # a pandas Series
        row = row.to_dict()
    if isinstance(row, Mapping):
        if schema.one_text and (tokens := tokens_in(row)) is not None:
            return {needed[0]: tokens}
        if all(name in row for name in needed):
            return {name: row[name] for name in needed}
        row = {str(name): cell for name, cell in row.items()}
        known = {normalize_name(name) for name in (*schema.layout, *needed)}
        if (given := set(map(normalize_name, row))) <= known and not schema.reads_matrix:
            needed = [name for name in needed if normalize_name(name) in given]
        return {name: row[theirs] for name, theirs in match_columns(needed, list(row)).items()}
    if len(needed) == 1 and (schema.texts or not isinstance(row, LISTS)):
        return {needed[0]: row}
    if not isinstance(row, LISTS):
        raise PusuError(
            f"This model reads the columns {listing(needed)}. Give each a value"
            f"{by_interface(' with --set COL=VALUE', ', in a dict')}."
        )
    places = match_columns(needed, positions(len(row)), schema.layouts)
    return {name: row[int(place) - 1] for name, place in places.items()}


def _the_row(_: int) -> str:
    return "The row"


def _has_weights(schema: Schema, source: Source) -> bool:
    if source.positional:
        return len(source.names) == len(schema.layout)
    return find_column(schema.weight or "", source.names) is not None


def _is_one_text(schema: Schema, source: Source) -> bool:
    """Lists, folders and lines of text have no header of their own to match."""
    bare = source.texts or (not source.positional and set(source.names) - {"file", "label"} == {TEXT})
    return schema.one_text and bare


def _matched(schema: Schema, source: Source, layouts: list[list[str]], extras: dict[str, str]) -> Rows:
    """`extras` has training's names for the "labels" and the "weights", where those are to be found too."""
    needed = [column.name for column in schema.used]
    source = source.as_matrix(sparse=schema.reads_matrix)
    if schema.layout[:1] == ("1",):
        source = source.unnamed()
    if _is_one_text(schema, source) and not extras:
        return Rows(source, {needed[0]: TEXT if TEXT in source.names else source.names[0]})
    if schema.reads_matrix and source.names == [MATRIX] and not extras:  # a file's matrix has another name
        return Rows(source, {needed[0]: MATRIX})
    if len(needed) == 1 == len(source.names) and not extras:
        layouts = [needed]
    found = match_columns([*needed, *extras.values()], source.names, layouts if source.positional else ())
    labels, weights = (found[extras[role]] if role in extras else None for role in ("labels", "weights"))
    return Rows(source, {name: found[name] for name in needed}, labels, weights)
