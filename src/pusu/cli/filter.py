"""`filter`, which stands in the way of someone's mail, and so must never lose a message."""

import sys

from click import Command, Context, UsageError, command

from pusu.cli import common
from pusu.errors import PusuError
lazy from pusu.api import load
lazy from pusu.io.mail.message import read_message
lazy from pusu.io.mail.verdict import stamped
lazy from pusu.schema.match import mail_cells


class _Filter(Command):
    def parse_args(self, ctx: Context, args: list[str]) -> list[str]:
        """A mistyped command fails, but still passes on any message that it was given."""
        try:
            return super().parse_args(ctx, args)
        except UsageError:
            if not sys.stdin.isatty():
                sys.stdout.buffer.write(sys.stdin.buffer.read())
            raise


@command(cls=_Filter)
@common.MODEL_FILE
def filter(model_file: str) -> None:
    """Copy a message from standard input to standard output, adding an X-Pusu header."""
    message = sys.stdin.buffer.read()
    try:
        message = _with_verdict(model_file, message)
    except Exception as error:
        cause = error.message.template if isinstance(error, PusuError) else repr(error)
        common.say(f"Passed the message on with no verdict. {cause}")
    sys.stdout.buffer.write(message)


def _with_verdict(model_file: str, message: bytes) -> bytes:
    if not message.strip():
        raise PusuError("Standard input is empty. Give a message, as in `pusu filter MODEL < message`.")
    model = load(model_file)
    label, probabilities = model.classify(mail_cells(model.plan, read_message(message)))
    return stamped(message, label, probabilities[label])
