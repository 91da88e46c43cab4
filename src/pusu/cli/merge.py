import os
from contextlib import nullcontext
from functools import reduce
from operator import add
from typing import Annotated

from typer import Argument, Option

from pusu.cli import common
from pusu.errors import PusuError, plural


def merge(
    model_files: Annotated[list[str], Argument(metavar="MODEL...", help="Models with the same plan.")],
    output: Annotated[
        str,
        Option("--output", "-o", metavar="MODEL", callback=common.from_home, help="Where to save their sum."),
    ],
) -> None:
    """Add models together. The result keeps the first one's tuning."""
    from pusu.api import load
    from pusu.io.files.paths import expand
    from pusu.model.format import MODEL_FILE

    model_files = expand(model_files)
    if len(model_files) < 2:
        raise PusuError("Give at least two models to merge.")
    common.check_output(output, MODEL_FILE)
    with common.locked(output) if os.path.isfile(output) else nullcontext():
        merged = reduce(add, map(load, model_files))
        merged.save(output)
    common.say(*merged.notes)
    common.print_after_saving(
        output,
        f"Merged {plural(len(model_files), 'model')}: {plural(merged.rows, 'row')}, "
        f"{plural(len(merged.classes), 'class')}.",
    )
