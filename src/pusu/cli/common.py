"""Options and habits that the verbs share. Results go to stdout; progress and remarks go to stderr."""

import os
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import reduce, wraps
from os.path import expanduser
lazy import json

from click import argument, option
lazy from filelock import FileLock
lazy from rich.console import Console, RenderableType
lazy from rich.progress import Progress, TaskID

from pusu.cli.streams import OutputError
from pusu.errors import Drift, PusuError, SkippedRows, listing, printable, suggest
from pusu.wording import worded
lazy from pusu.api import Model
lazy from pusu.io.atomic import FileKind, require_replaceable
lazy from pusu.io.files import open_files
lazy from pusu.io.files.paths import expand, files_under
lazy from pusu.io.mail.row import BODY
lazy from pusu.io.source import ReadOptions, Source
lazy from pusu.schema.match import read_options, reads_mail
lazy from pusu.schema.names import find_column

type Verb = Callable[..., None]


def _together(*options: Callable[[Verb], Verb]) -> Callable[[Verb], Verb]:
    """Several options as one decorator."""
    return lambda verb: reduce(lambda inner, add: add(inner), reversed(options), verb)


# Paths have any leading ~ expanded, which the shells of Windows leave to the program.
MODEL_FILE = argument("model_file", metavar="MODEL", help="A model file.", type=expanduser)
DATA = argument(
    "data",
    nargs=-1,
    required=True,
    metavar="DATA...",
    help="Files, patterns or folders; - is standard input.",
)
SOME_DATA = argument(
    "data", nargs=-1, metavar="[DATA]...", help="Files, patterns or folders; - is standard input."
)
TARGET = option("--target", metavar="COL", help="The labels' column, if not the one used in training.")
WEIGHT = option("--weight", metavar="COL", help="A column of row weights.")
ONE_TEXT = option("--text", metavar="TEXT", help="One text, in place of DATA.")
CELLS = option(
    "--set", "cells", multiple=True, metavar="COL=VALUE", help="One cell of a row, in place of DATA."
)
POSITIVE = option(
    "--positive", metavar="CLASS", help="The class that matters, if not training's, or else the rarer of two."
)
THRESHOLD = option(
    "--threshold", type=float, metavar="P", help="Predict the positive class from this probability up."
)
COST = option(
    "--cost", metavar="COSTS", help="Set the threshold by what mistakes cost: missed=9,false_alarm=1."
)
MIN_CONFIDENCE = option(
    "--min-confidence", type=float, metavar="P", help="Leave rows undecided below this probability."
)
BY = option("--by", metavar="COL", help="Add figures for each value, month or range of this column.")
AS_JSON = option("--json", "as_json", is_flag=True, help="Print JSON.")
LABELLED_ROWS = _together(
    SOME_DATA,
    ONE_TEXT,
    CELLS,
    option("--label", metavar="CLASS", help="The class of every row given, in place of a column of labels."),
    TARGET,
    WEIGHT,
)
EVALUATING = _together(TARGET, WEIGHT, POSITIVE, THRESHOLD, COST, MIN_CONFIDENCE, BY)


def reading_options(verb: Verb) -> Verb:
    """The options that say how to read a file. The verb gets them as one value, `reading`."""

    @option("--encoding", metavar="NAME", help="The file's encoding, if the guess is wrong.")
    @option("--separator", metavar="CHAR", help="The separator between cells, if the guess is wrong.")
    @option("--sheet", metavar="NAME", help="The sheet of a workbook.")
    @option("--header/--no-header", default=None, help="Whether the first row names the columns.")
    @wraps(verb)
    def with_reading(
        encoding: str | None, separator: str | None, sheet: str | None, header: bool | None, **others: object
    ) -> None:
        verb(reading=ReadOptions(encoding, separator, sheet, header), **others)

    return with_reading


def output_path(path: str) -> str:
    """Click takes the word after an option for its value, even if that is the next option."""
    if path.startswith("--"):
        raise ValueError(
            f"it needs a file's name, and {path} is an option. For a file so named, write ./{path}"
        )
    return expanduser(path)


def say(*notes: str) -> None:
    for note in notes:
        print(printable(worded(note, "cli")), file=sys.stderr)


def show(parts: Iterable[RenderableType]) -> None:
    console = Console(highlight=False, markup=False, emoji=False, width=None if sys.stdout.isatty() else 160)
    for part in parts:
        console.print(part)


def print_json(value: object) -> None:
    print(printable(json.dumps(value, ensure_ascii=False, indent=2)))


def print_after_saving(model_file: str, *lines: str) -> None:
    """Sum up a change. Failing to is no error, since repeating the command would count the rows twice."""
    try:
        print(*lines, sep="\n", flush=True)
    except OutputError as error:
        say(f"Saved {model_file}. {error}")


def open_for(
    model: Model, data: Sequence[str], reading: ReadOptions, labelled: bool, target: str | None = None
) -> Source:
    return open_files(data, read_options(model.plan, reading, labelled, target))


def require_one_input(data: Sequence[str] | None, text: str | None, cells: Sequence[str] | None) -> None:
    if bool(data) == (text is not None or bool(cells)):
        raise PusuError('Give either DATA, or one row with --text "…" or --set COL=VALUE.')


def split_pair(pair: str, flag: str, names: Iterable[str] = ()) -> tuple[str, str]:
    """A name and a value. A name may hold an equals sign if it is one of `names`."""
    name = next(
        (name for name in names if "=" in name and pair.startswith(f"{name}=")), pair.partition("=")[0]
    )
    if "=" not in pair:
        raise PusuError(f"{flag} takes a name, an equals sign and a value, not {pair!r}.")
    return name, pair[len(name) + 1 :]


def typed_row(
    model: Model, text: str | None, cells: Sequence[str] | None, learning: bool = False
) -> dict[str, str]:
    """The row given by --text and --set. It lacks the columns that were left out, and names them."""
    row = typed_cells(model, text, cells)
    if absent := not_given(model, row):
        say(f"Not given, so {'taken as missing' if learning else 'skipped'}: {listing(absent)}.")
    return row


def typed_cells(model: Model, text: str | None, cells: Sequence[str] | None) -> dict[str, str]:
    """The same row, without a word of what it lacks."""
    plan, names, row = model.plan, list(model.columns), {}
    if text is not None and reads_mail(plan):
        row[BODY] = text
    elif text is not None:
        if len(plan.texts) != 1:
            raise PusuError(
                "--text needs a model with one text column. "
                f"Use --set COL=VALUE for {listing(column.name for column in plan.used)}."
            )
        row[plan.texts[0].name] = text
    for pair in cells or ():
        name, value = split_pair(pair, "--set", names)
        if (known := find_column(name, names)) is None:
            raise PusuError(f"The model has no column {name!r}. {suggest(name, names)}")
        row[known] = value
    return row


def not_given(model: Model, row: Mapping[str, str]) -> dict[str, str]:
    """An empty cell for each column that the model reads and the row lacks."""
    return {own.name: "" for own in model.plan.columns if own.kind != "ignore" and own.name not in row}


def check_output(output: str, kind: FileKind, inputs: Sequence[str] = ()) -> None:
    """Before any work, refuse an output that would destroy an input or a file of another kind."""
    if inputs and os.path.isfile(output):
        _require_not_input(output, inputs)
    require_replaceable(output, kind)


def _require_not_input(output: str, inputs: Sequence[str]) -> None:
    """Compares the files themselves, since one may have several names."""
    written = os.stat(output)
    for path in expand(inputs):
        for file in files_under(path) if os.path.isdir(path) else [path]:
            if os.path.samestat(written, os.fstat(0) if file == "-" else os.stat(file)):
                raise PusuError(
                    f"{output} is also an input, and writing to it would destroy it. "
                    "Choose another name for -o."
                )


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Keep other commands from changing a model between our reading and our writing of it."""
    folder, name = os.path.split(os.path.realpath(path))
    if not os.path.isdir(folder):
        raise PusuError(f"Cannot write {path}: its folder does not exist. Make the folder first.")
    if not os.access(folder, os.W_OK):
        raise PusuError(f"Cannot change {path}: its folder is read-only. Copy the model to one that is not.")
    with FileLock(os.path.join(folder, f".{name[:200]}.lock")):
        yield


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Shown on a terminal once work has taken a second. Skipped rows are left to the model's notes."""
    warnings.simplefilter("ignore", SkippedRows)
    warnings.simplefilter("ignore", Drift)
    started = time.monotonic()
    shown: list[tuple[Progress, TaskID]] = []
    with ExitStack() as stack:

        def advance(doing: str, share: float) -> None:
            if not shown and sys.stderr.isatty() and time.monotonic() - started > 1:
                bar = stack.enter_context(
                    Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
                )
                shown.append((bar, bar.add_task(doing, total=1)))
            for bar, task in shown:
                bar.update(task, description=doing, completed=share)

        yield advance
