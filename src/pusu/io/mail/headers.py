"""Which headers are evidence, and their tokens."""

import re
from collections.abc import Iterable, Iterator
from email.errors import HeaderParseError
from email.header import decode_header
from functools import lru_cache

from pusu.io.mail.addresses import address_tokens, with_parents
from pusu.io.mail.charsets import decoded

# Learning another filter's verdict would teach the model to copy it.
_VERDICTS = (
    r".*(spam|junk|phish|virus|scan|bogosity|crm114|amavis|barracuda|proofpoint|mimecast|ironport|sophos).*"
    r"|x-(pusu|ms-exchange|ms-office365|microsoft|forefront|exchange|gm|gmail|google|ymail|yahoofiltered"
    r"|bayes|pyzor|razor|dcc|cmae|vade|vr|tm-as|tmase|assp|ui-filter|text-classification|filter).*"
)
# These change as a message is delivered, filed and read.
_STATE = (
    r"(x-)?(status|keywords|label|lines|content-length|uid|uidl|imap|imapbase)"
    r"|x-(mozilla|evolution|kmail|apple-mail|account-key|sieve|procmail|gnus|offlineimap|tuid|getmail).*"
    r"|(x-)?(delivered-to|original-to|envelope-to|envelope-from|return-path)"
)
_TIMES = r".*(date|time|timestamp)|expires|reply-by"
_READ_ELSEWHERE = r"subject|from"
_NOT_EVIDENCE = re.compile("|".join([_VERDICTS, _STATE, _TIMES, _READ_ELSEWHERE]))
_VERDICT_IN_SUBJECT = re.compile(r"(?i)^(?:[\[{*]+ ?(?:spam|junk)\??[ \d.:]*[\]}*]+ ?)+")

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"\b(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:\d\d?[ -]{_MONTH}|{_MONTH},? \d\d?)\b"
    r"|\b\d\d?:\d\d(?::\d\d)?(?: [ap]m)?(?: [+-]\d{4})?(?: \(?[a-z]{1,3}t\b)?|\b\d{4}\.\d\d\.\d\d\b"
)
# Each is made anew for a message, so only its host says anything.
_IDENTIFIERS = {"message-id", "in-reply-to", "references", "resent-message-id", "content-id"}
_BOUNDARY = re.compile(r'boundary ?= ?(?:"[^"]*"|\S*)')
_UNIT = re.compile(r"\w[\w.+=@-]*\w")
_HOST = re.compile(r"(?:[\w-]+\.)+[a-z]{2,}|\d{1,3}(?:\.\d{1,3}){3}")
# A word, or a version. Anything else with a digit is a serial number or a time.
_WORD = re.compile(r"[^\d]{2,24}|\d{1,2}(?:\.\d{1,4})+|[a-z-]{2,}-?\d{1,4}(?:-\d\d?)?|\dbit")
_MOST_UNITS = 30  # of one header


def header_text(value: str, charset: str | None) -> str:
    """One line, with its encoded words decoded. `charset` is that of any raw bytes."""
    if not value.isascii():
        value = decoded(value.encode("utf-8", "surrogateescape"), charset)
    value = " ".join(value.split())
    if "=?" not in value:
        return value
    try:
        # As Latin-1, any raw bytes come through `decode_header` unchanged.
        pieces = decode_header(value.encode().decode("latin-1"))
    except HeaderParseError:
        return value
    texts = (decoded(piece, own) if isinstance(piece, bytes) else value for piece, own in pieces)
    return " ".join("".join(texts).split())


def without_verdict(subject: str) -> str:
    return _VERDICT_IN_SUBJECT.sub("", subject)


def sender_tokens(sender: str) -> Iterator[str]:
    """The address and its domains, and then the words of the name."""
    for unit in sorted(_UNIT.findall(sender.lower())[:_MOST_UNITS], key=lambda unit: "@" not in unit):
        yield from address_tokens(unit)


def header_tokens(headers: Iterable[tuple[str, str]], charset: str | None) -> Iterator[str]:
    """Each header's name, and its name with each of its words, addresses and hosts: x-mailer:mutt."""
    for spelt, value in headers:
        if _is_evidence(name := spelt.lower()):
            yield f"{name}:"
            text = _BOUNDARY.sub("", _DATE.sub("", header_text(value, charset).lower()))
            for unit in _UNIT.findall(text)[:_MOST_UNITS]:
                yield from (f"{name}:{token}" for token in _unit_tokens(unit, name in _IDENTIFIERS))


@lru_cache(1024)
def _is_evidence(name: str) -> bool:
    return name.isascii() and not _NOT_EVIDENCE.fullmatch(name)


@lru_cache(2**14)
def _unit_tokens(unit: str, only_host: bool) -> list[str]:
    if "@" in unit:
        return address_tokens(unit)[only_host:]
    if only_host:
        return []
    if _HOST.fullmatch(unit):
        return with_parents(unit)
    return [word for word in unit.split("=") if _WORD.fullmatch(word)]
