"""`learn` and its opposite, which take the same input."""

import os
from collections.abc import Iterator, Sequence
from copy import replace
lazy from difflib import get_close_matches

from click import command, option

from pusu.cli import common
from pusu.errors import PusuError, listing, plural, suggest
lazy from pusu.analysis.summary import is_stale
lazy from pusu.api import Model, ReadOptions, empty, load
lazy from pusu.io.files import open_files
lazy from pusu.io.source import Source
lazy from pusu.schema.match import unlabelled_rows

_MOST_NEAR_MISSES, _NEAR_SPELLING = 5, 0.85


@command()
@common.MODEL_FILE
@common.LABELLED_ROWS
@option("--new-class", is_flag=True, help="Allow --label to be a class that the model lacks.")
@option("--create", is_flag=True, help="Start a model from nothing, if there is none yet.")
@option("--keep-tuning", is_flag=True, help="Do not tune again, however many rows there are.")
@common.reading_options
def learn(
    model_file: str,
    data: Sequence[str],
    text: str | None,
    cells: Sequence[str],
    label: str | None,
    new_class: bool,
    create: bool,
    keep_tuning: bool,
    target: str | None,
    weight: str | None,
    reading: ReadOptions,
) -> None:
    """Add labelled rows to a model, in place."""
    with common.locked(model_file if create else _existing(model_file)), common.progress_bar() as progress:
        model, rows, labels = _open(model_file, data, text, cells, label, target, reading)
        may_be_new = new_class or len(model.classes) < 2
        if label is not None and not may_be_new and model.plan.labels.key(label) not in model.counts.classes:
            raise PusuError(
                f"The model has no class {label!r}. {suggest(label, map(str, model.classes))} To add it, "
                "pass --new-class."
            )
        classes, before, terms = model.classes, model.rows, _terms(model)
        notes = model.learn(rows, labels, weight=weight, keep_tuning=keep_tuning, progress=progress).notes
        result = model.evaluate(rows, labels, weight=weight, progress=progress)
        mode = os.stat(model_file).st_mode if before else None
        model.save(model_file)
        if mode and os.stat(model_file).st_mode != mode:
            notes = [*notes, f"Fewer users can now read {model_file}, since the new rows were private."]
    common.say(*notes)
    added = [plural(model.rows - before, "row"), plural(max(0, _terms(model) - terms), "new term")]
    if fresh := [label for label in model.classes if label not in classes]:
        common.say(*_near_misses(fresh, classes))
        added.append(f"the new {'class' if len(fresh) == 1 else 'classes'} {listing(fresh)}")
    common.print_after_saving(
        model_file,
        f"Learned {', '.join(added)}. The model has {plural(model.rows, 'row')}.",
        f"It now gets {round(result.accuracy * result.rows):,} of {result.rows:,} of them right.",
    )
    # Text moves by itself to default weights that suit its size, but a threshold does not move.
    if is_stale(model.scorer) and (model.params.threshold or not model.scorer.growth):
        common.say(
            f"The model has outgrown the {plural(model.params.rows, 'row')} that it was tuned on. "
            "Train it afresh on all the rows, or teach it more than that many at once."
        )


@command()
@common.MODEL_FILE
@common.LABELLED_ROWS
@common.reading_options
def unlearn(
    model_file: str,
    data: Sequence[str],
    text: str | None,
    cells: Sequence[str],
    label: str | None,
    target: str | None,
    weight: str | None,
    reading: ReadOptions,
) -> None:
    """Take rows that were learned out of a model, in place."""
    with common.locked(_existing(model_file)), common.progress_bar() as progress:
        model, rows, labels = _open(model_file, data, text, cells, label, target, reading)
        before, terms = model.rows, _terms(model)
        model.unlearn(rows, labels, weight=weight, progress=progress).save(model_file)
    common.say(*model.notes)
    common.print_after_saving(
        model_file,
        f"Took out {plural(before - model.rows, 'row')} and {plural(terms - _terms(model), 'term')}. "
        f"The model has {plural(model.rows, 'row')}.",
    )


def _near_misses(fresh: Sequence[object], known: Sequence[object]) -> Iterator[str]:
    """A remark on each new class that looks like a slip for an old one."""
    spelt = [label for label in known if isinstance(label, str)]
    for label in fresh[:_MOST_NEAR_MISSES]:
        if isinstance(label, str) and (near := get_close_matches(label, spelt, 1, _NEAR_SPELLING)):
            yield f"The new class {label!r} is nearly {near[0]!r}. If that is a slip, unlearn its rows."


def _existing(model_file: str) -> str:
    if not os.path.isfile(model_file):
        raise PusuError(
            f"There is no model {model_file}. Make one with `pusu train`, or `pusu learn --create`."
        )
    return model_file


def _open(
    model_file: str,
    data: Sequence[str],
    text: str | None,
    cells: Sequence[str],
    label: str | None,
    target: str | None,
    reading: ReadOptions,
) -> tuple[Model, Source | list[dict[str, str]], list[str | None] | str | None]:
    """The model, the rows, and their labels or the labels' column."""
    common.require_one_input(data, text, cells)
    if label is None and not data:
        raise PusuError("Say which class the row belongs to, with --label.")
    model = load(model_file) if os.path.isfile(model_file) and os.path.getsize(model_file) else empty()
    if data and not model.rows:  # the data decides the columns, so it is read as for training
        options = replace(reading, expected=(target,) if target else (), lines=label is not None)
        files = open_files(data, options)
        return model, files, target if label is None else [label] * sum(own.size for own in files.batches())
    if data and label is not None:
        source = common.open_for(model, data, reading, False)
        return model, source, [label] * sum(batch.size for batch in unlabelled_rows(model.plan, source))
    if data:
        return model, common.open_for(model, data, reading, True, target), target
    row = common.typed_row(model, text, cells, learning=True)
    return model, [row | common.not_given(model, row)], [label]


def _terms(model: Model) -> int:
    return sum(statistics.vocabulary_size for statistics in model.counts.statistics)
