"""Our own header, which a delivery rule reads."""

import re
from email.charset import Charset

HEADER = b"X-Pusu"
# Whatever has the look of an envelope must stay the first line. Indented lines there would continue our
# header.
_BEFORE_HEADERS = re.compile(rb"(?:\xef\xbb\xbf)?(?:From (?! *:).*\n(?:>From .*\n)*)?(?:[ \t].*\n)*")
_OURS = re.compile(rb"(?im)^%b[ \t]*:.*\n?(?:[ \t].*\n?)*" % HEADER)
_PLAIN_NAME = re.compile(r"[\w+.-][\w +./-]*", re.ASCII)
_LONGEST_NAME = 150  # characters, so that even encoded they fit a line of mail


def stamped(raw: bytes, label: object, probability: float) -> bytes:
    """The message with a verdict as its first header, and without any that it came with."""
    start = next(_BEFORE_HEADERS.finditer(raw)).end()
    rest = raw[start:]
    line_end = b"\r\n" if rest[: rest.find(b"\n") + 1].endswith(b"\r\n") else b"\n"
    # A blank line with another ending does not end the headers for every program.
    end = (b"\n" + rest).find(b"\n" + line_end)
    headers, body = (rest, b"") if end < 0 else (rest[:end], rest[end:])
    verdict = b"%b: %b; probability=%.4f" % (HEADER, _name(label).encode(), probability)
    return b"".join([raw[:start], verdict, line_end, _OURS.sub(b"", headers), body])


def _name(label: object) -> str:
    """As it is, or as an encoded word, which needs a space after it."""
    name = str(label)[:_LONGEST_NAME]
    return name if _PLAIN_NAME.fullmatch(name) else f"{Charset('utf-8').header_encode(name)} "
