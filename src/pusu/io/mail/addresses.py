"""Addresses, hosts and links as tokens, each with the larger things that it belongs to."""

import re
from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

LINK = re.compile(r"(?i)\b(?:https?://|ftp://|www\.)[^\s<>\"'()\[\]]+")
_IP_ADDRESS = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")
_WORD = re.compile(r"[^\W\d_]{3,20}")
_MOST_LABELS, _LONGEST_LINK, _MOST_PATH_WORDS = 5, 500, 6


def with_parents(host: str) -> list[str]:
    """mail.example.org, example.org and org; or an IPv4 address and its two networks."""
    labels = host.strip(".").split(".")
    if _IP_ADDRESS.fullmatch(host):
        return [host, ".".join([*labels[:3], "*"]), ".".join([*labels[:2], "*"])]
    labels = labels[-_MOST_LABELS:]
    return [".".join(labels[start:]) for start in range(len(labels))]


def address_tokens(address: str) -> list[str]:
    _, at, host = address.rpartition("@")
    return [address, *with_parents(host)] if at else [address]


def link_tokens(link: str) -> Iterator[str]:
    """Its host, and the words of its path, as in /unsubscribe. A link with no host gives its scheme."""
    link = unquote(link[:_LONGEST_LINK]).strip().rstrip(".,;:!?").lower()
    try:
        parts = urlsplit(f"//{link}" if link.startswith("www.") else link)
    except ValueError:
        yield "malformed"
        return
    if not parts.hostname:
        yield from [f"{parts.scheme}:"] if parts.scheme else []
        return
    yield from with_parents(parts.hostname)
    if _IP_ADDRESS.fullmatch(parts.hostname):
        yield "ip-address"
    yield from (f"/{word}" for word in _WORD.findall(parts.path)[:_MOST_PATH_WORDS])
