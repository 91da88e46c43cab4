"""A message's tree of MIME parts, for a bounded amount of work."""

import re
from contextlib import suppress
from email.feedparser import BytesFeedParser
from email.message import Message
from email.policy import Compat32

from pusu.io.mail.recognition import preamble_of

MESSAGE_BYTES = 4 * 2**20  # no more of a message is looked at
_HEADER_BYTES, _BODY_BYTES, _BODY_LINES, _PARTS, _HEADER_CHARACTERS = 2**17, 2**20, 20_000, 100, 2000
PARAMETER_ERRORS = (ValueError, TypeError)  # what `email` raises for a malformed boundary, charset or name
_ESCAPED_FROM = re.compile(rb"\n>+From ")


class _RawHeaders(Compat32):
    """Several times quicker than the default policy, which parses each header that it touches."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value[:_HEADER_CHARACTERS]


class _TooManyPartsError(Exception):
    pass


def parsed(raw: bytes) -> Message:
    """The message, or as much of it as the limits allow."""
    parts: list[Message] = []
    policy = _RawHeaders()

    def new_part() -> Message:
        if len(parts) == _PARTS:
            raise _TooManyPartsError
        parts.append(Message(policy))
        return parts[-1]

    parser = BytesFeedParser(new_part, policy=policy)
    with suppress(_TooManyPartsError, *PARAMETER_ERRORS):
        parser.feed(_as_sent(raw))
        parser.close()
    return parts[0]


def serialised(message: Message) -> bytes:
    try:
        return message.as_bytes(policy=message.policy.clone(max_line_length=None))
    except UnicodeError:  # it was parsed from text
        return message.as_string().encode(errors="replace")


def _as_sent(raw: bytes) -> bytes:
    """Without what storing it changed. The body is cut by its own size, which new headers do not alter."""
    raw = raw[:MESSAGE_BYTES].removeprefix(preamble_of(raw)).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    headers, _, body = _ESCAPED_FROM.sub(b"\nFrom ", raw).partition(b"\n\n")
    lines = body[:_BODY_BYTES].split(b"\n", _BODY_LINES)[:_BODY_LINES]
    return b"\n".join([headers[:_HEADER_BYTES], b"", *lines])
