"""Whether some bytes, or an object, are mail."""

import re
from typing import TypeGuard
lazy from email.message import Message

OPENING_BYTES = 2**14  # enough to tell
_NAME = rb"[!-9;-~]{1,100}"
# The line before each message of an mbox. Prose can start with "From " too, so it has a time or only a
# sender.
ENVELOPE = rb"From (?:[^\n]{0,300}\d:\d\d[^\n]{0,60}|\S{0,300} ?\r?)\n(?=>From |%b:)" % _NAME
# What may come before the first header: a byte-order mark, and envelope lines.
_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s{0,100}%b(?:>From .*\n)*)?" % ENVELOPE)
_HEADERS = re.compile(rb"(?:%b:.*\n?(?:[ \t].*\n?)*)*" % _NAME)
_USUAL_HEADER = re.compile(
    rb"(?m)^(from|to|subject|date|received|return-path|delivered-to|message-id|mime-version|content-type):"
)


def preamble_of(raw: bytes) -> bytes:
    return next(_PREAMBLE.finditer(raw))[0]


def is_mailbox(opening: bytes) -> bool:
    return b"From " in preamble_of(opening)


def looks_like_mail(opening: bytes, expected: bool) -> bool:
    """Whether it starts with two of the usual headers. One will do where mail is `expected`."""
    headers = _HEADERS.match(opening[:OPENING_BYTES], len(preamble_of(opening)))
    usual = set(_USUAL_HEADER.findall(headers[0].lower() if headers else b""))
    return len(usual) >= (1 if expected or is_mailbox(opening) else 2)


def is_message(value: object, expected: bool) -> TypeGuard[bytes | Message]:
    """Where mail is `expected`, any bytes are a message."""
    if isinstance(value, bytes):
        return expected or looks_like_mail(value, expected)
    return hasattr(value, "get_payload")
