"""The `pusu` command: one file for each verb. Each imports what is heavy only when it runs."""

import gc
import os
import sys
from typing import NoReturn

import click

from pusu import PusuError, __version__
from pusu.cli import evaluate, explain, export, filter, inspect, learn, merge, predict, report, serve, train
from pusu.cli.common import say
from pusu.cli.signals import unwinding_on_signals
from pusu.cli.streams import prepare_streams
from pusu.runtime.blas import bar_blas
lazy from pusu.runtime.jit import Kernel

_FAILED, _MISTAKE, _INTERRUPTED = 1, 2, 130  # exit statuses


class _Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order of use, and not of the alphabet."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except KeyboardInterrupt:  # Click would print a word, and give the status of a failure
            ctx.exit(_INTERRUPTED)


@click.group(
    cls=_Verbs,
    context_settings={"help_option_names": ["-h", "--help"]},
    commands=[
        train.train,
        predict.predict,
        explain.explain,
        evaluate.evaluate,
        inspect.inspect,
        learn.learn,
        learn.unlearn,
        filter.filter,
        merge.merge,
        report.report,
        serve.serve,
        export.export,
    ],
)
@click.version_option(__version__, message="pusu %(version)s", help="Show the version.")
def app() -> None:
    """Fast, calibrated Naive Bayes for tables and text in any language."""

    def announce() -> None:
        Kernel.on_compile = None
        say("Compiling what this job needs. That takes up to half a minute, and later runs reuse it.")

    Kernel.on_compile = announce


def main() -> None:
    _speed_up_short_runs()
    prepare_streams()
    with unwinding_on_signals():
        _run_verb()


def _run_verb() -> None:
    """Run the command, and turn each failure that is not a bug into a message and a status."""
    try:
        try:
            # On Windows, Click would expand wildcards and variables in every argument, even in --text.
            app(prog_name="pusu", windows_expand_args=False)
        finally:
            sys.stdout.flush()
    except PusuError as error:
        _fail(error.message.template, _MISTAKE)
    except OSError as error:
        _fail(str(error), _MISTAKE)
    except MemoryError:
        _fail("out of memory. Leave some columns out, or limit the vocabulary with --max-words.", _FAILED)
    finally:
        gc.freeze()  # spares the last collection, of all that Numba has loaded


def _fail(message: str, status: int) -> NoReturn:
    say(f"Error: {message}")
    sys.exit(status)


def _speed_up_short_runs() -> None:
    # Imports make many objects and little garbage; collecting less often saves a tenth of a short run.
    gc.set_threshold(100_000)
    # Work is shared out by pusu's own threads. Those of BLAS would take time to start, and then only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The server and Dask may need SciPy, and run for long enough not to mind.
    if not any(word.startswith(("serve", "--cluster")) for word in sys.argv[1:]):
        bar_blas()
    # While one thread loads Numba, the reader waits this long for the lock after every call into Arrow.
    sys.setswitchinterval(2e-4)
