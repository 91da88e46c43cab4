"""Messages that name an option as the reader's own interface spells it.

Code deep in the library cannot know who called it, so a remedy is written with `option`, and carries a
wording for each interface. The interface picks its own with `worded`, just before showing it.
"""

import os
import re
from typing import Literal, Self, get_args
lazy from shlex import quote
lazy from subprocess import list2cmdline

Interface = Literal["cli", "python", "http"]

# Noncharacters, which Unicode reserves for a program's own use.
_OPEN, _NEXT, _CLOSE = "\ufdd0", "\ufdd1", "\ufdd2"
_ALTERNATIVES = re.compile(
    f"{_OPEN}([^{_OPEN}-{_CLOSE}]*){_NEXT}([^{_OPEN}-{_CLOSE}]*){_NEXT}([^{_OPEN}-{_CLOSE}]*){_CLOSE}"
)
_READING = ("encoding", "separator", "sheet", "header")


class Worded(str):
    """A message as Python users read it, which remembers its other wordings."""

    template: str

    def __new__(cls, template: str) -> Self:
        message = super().__new__(cls, worded(template, "python"))
        message.template = getattr(template, "template", template)
        return message

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.template,)


def worded(message: str, interface: Interface) -> str:
    template = message.template if isinstance(message, Worded) else message
    return _ALTERNATIVES.sub(lambda found: found[1 + get_args(Interface).index(interface)], template)


def by_interface(cli: str, python: str, http: str | None = None) -> str:
    """Part of a message. Unless told otherwise, a server's is that of the command that started it."""
    return _OPEN + _NEXT.join((cli, python, cli if http is None else http)) + _CLOSE


def unless_http(text: str) -> str:
    """Part of a message that is of no use to a server's client."""
    return by_interface(worded(text, "cli"), worded(text, "python"), "")


def option(name: str, value: str | bool | None = None) -> str:
    """An option, by its name in Python. With a value, it can be pasted."""
    flag = f"--{'no-' if value is False else ''}{name.replace('_', '-')}"
    argument = f"{name}={'…' if value is None else repr(value)}"
    return by_interface(
        f"{flag} {shell_quoted(value)}" if isinstance(value, str) else flag,
        f"reading=pusu.ReadOptions({argument})" if name in _READING else argument,
    )


def kind_option(column: str, kind: str) -> str:
    """The option that gives a column a kind."""
    return kinds_option({column: kind})


def kinds_option(kinds: dict[str, str]) -> str:
    """The same for several columns."""
    flags = (f"--column {shell_quoted(f'{column}={kind}')}" for column, kind in kinds.items())
    return by_interface(" ".join(flags), f"columns={kinds!r}")


def shell_quoted(word: str) -> str:
    if re.fullmatch(r"[\w=.,/:+-]+", word):  # `quote` would take any letter outside ASCII for a danger
        return word
    return list2cmdline([word]) if os.name == "nt" else quote(word)
