import os
from collections.abc import Sequence
from contextlib import nullcontext
from functools import reduce
from operator import add

from click import argument, command, option

from pusu.cli import common
from pusu.errors import PusuError, plural
lazy from pusu.api import load
lazy from pusu.io.files.paths import expand
lazy from pusu.model.format import MODEL_FILE


@command()
@argument("model_files", nargs=-1, required=True, metavar="MODEL...", help="Models with the same plan.")
@option(
    "--output", "-o", required=True, metavar="MODEL", help="Where to save their sum.", type=common.output_path
)
def merge(model_files: Sequence[str], output: str) -> None:
    """Add models together. The result keeps the first one's tuning."""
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
