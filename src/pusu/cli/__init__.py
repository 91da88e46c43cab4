"""The `pusu` command: one file for each verb. Each imports what is heavy only when it runs."""

import gc
import os
import sys
from typing import Annotated

import typer

from pusu import PusuError, __version__
from pusu.cli import evaluate, explain, export, inspect, learn, merge, predict, report, serve, train
from pusu.cli.common import say
from pusu.errors import printable

# Rich's help would take longer to import than all the rest.
app = typer.Typer(
    rich_markup_mode=None, pretty_exceptions_enable=False, add_completion=False, no_args_is_help=True
)
for verb in (
    train.train,
    predict.predict,
    explain.explain,
    evaluate.evaluate,
    inspect.inspect,
    learn.learn,
    learn.unlearn,
    merge.merge,
    report.report,
    serve.serve,
    export.export,
):
    app.command()(verb)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"pusu {__version__}")
        raise typer.Exit


@app.callback()
def _verbs(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Fast, calibrated Naive Bayes for tables and text in any language."""
    from pusu.runtime.jit import Kernel

    def announce() -> None:
        Kernel.on_compile = None
        say("Compiling what this job needs. That takes a few seconds, and later runs reuse it.")

    Kernel.on_compile = announce


def main() -> None:
    # Imports make many objects and little garbage; collecting less often saves a tenth of a short run.
    gc.set_threshold(100_000)
    # Numba would load SciPy's linear algebra, which no kernel uses and which takes a fifth of a second.
    # The server and Dask may need SciPy, and run for long enough not to mind.
    if not any(word.startswith(("serve", "--cluster")) for word in sys.argv[1:]):
        sys.modules.setdefault("scipy.linalg.cython_blas", None)  # type: ignore[arg-type]
    # While one thread loads Numba, the reader waits this long for the lock after every call into Arrow.
    sys.setswitchinterval(2e-4)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        try:
            app(prog_name="pusu")
        finally:
            sys.stdout.flush()
    except PusuError as error:
        say(f"Error: {error.message.template}")
        sys.exit(2)
    except BrokenPipeError:
        _stop_writing()
    except SystemExit as stop:
        # Typer turns a closed pipe into a failure, but `| head` is none.
        if not isinstance(stop.__context__, BrokenPipeError):
            raise
    except MemoryError:
        print(
            "Error: out of memory. Leave some columns out, or limit the vocabulary with --max-words.",
            file=sys.stderr,
        )
        sys.exit(1)
    except OSError as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        _stop_writing()
        sys.exit(2)
    finally:
        gc.freeze()  # spares the last collection, of all that Numba has loaded


def _stop_writing() -> None:
    """Python would otherwise flush again at exit, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
