"""From a message to its row."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from email.message import Message
from itertools import islice

from pusu.io.mail.addresses import LINK, link_tokens
from pusu.io.mail.charsets import decoded
from pusu.io.mail.headers import header_text, header_tokens, sender_tokens, without_verdict
from pusu.io.mail.markup import text_and_links
from pusu.io.mail.parsing import PARAMETER_ERRORS, parsed, serialised
from pusu.io.mail.row import Mail

_CELL_CHARACTERS = 16_000  # which fit in a spreadsheet's cell, even as emoji
_TEXT_BYTES = 2**18  # of one part, with its markup
_MOST_LINKS, _MOST_TOKENS = 200, 2000
_EXTENSION = re.compile(r"\.\w{1,8}$")


def read_message(message: bytes | Message) -> Mail:
    """Any bytes give a row, and the same one before and after they are delivered."""
    root = parsed(message if isinstance(message, bytes) else serialised(message))
    charset = next(filter(None, map(_charset, root.walk())), None)
    body, links = _content(root)
    return Mail(
        subject=without_verdict(header_text(root.get("subject", ""), charset)),
        sender=_cell(sender_tokens(header_text(root.get("from", ""), charset))),
        headers=_cell(header_tokens(root.items(), charset)),
        links=_cell(
            token for link in list(dict.fromkeys(links))[:_MOST_LINKS] for token in link_tokens(link)
        ),
        attachments=_cell(token for part in root.walk() for token in _part_tokens(part, charset)),
        body=body[:_CELL_CHARACTERS],
    )


def _cell(tokens: Iterable[str]) -> str:
    """Each token once, with spaces between."""
    return " ".join(dict.fromkeys(" ".join(islice(tokens, _MOST_TOKENS)).split()))[:_CELL_CHARACTERS]


def _content(part: Message) -> tuple[str, list[str]]:
    """The text that a mail program would show, and the links in it."""
    if part.is_multipart():
        inner = [_content(own) for own in part.get_payload() if isinstance(own, Message)]
        texts = [text for text, _ in inner if text]
        shown = texts[-1:] if part.get_content_subtype() == "alternative" else texts
        return " ".join(shown), [link for _, links in inner for link in links]
    # A multipart whose boundary never comes is shown as text.
    if part.get_content_maintype() not in ("text", "multipart"):
        return "", []
    data = part.get_payload(decode=True)
    text, links = decoded(data[:_TEXT_BYTES], _charset(part)) if isinstance(data, bytes) else "", list[str]()
    if part.get_content_subtype() == "html":
        text, links = text_and_links(text)
    return " ".join(text.split()), links + LINK.findall(text)


def _charset(part: Message) -> str | None:
    with suppress(*PARAMETER_ERRORS):
        return part.get_content_charset()
    return None


def _part_tokens(part: Message, charset: str | None) -> Iterator[str]:
    """Its MIME type, and the extension of any file name."""
    if not part.is_multipart():
        yield header_text(part.get_content_type(), charset)
    with suppress(*PARAMETER_ERRORS):
        yield from _EXTENSION.findall(header_text(part.get_filename(""), charset).lower())
