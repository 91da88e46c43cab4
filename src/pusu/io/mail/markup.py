"""What a reader sees of an HTML part, and where it links to."""

import re
from contextlib import suppress
from html.parser import HTMLParser

_UNSEEN = {"script", "style", "title", "template"}
_HIDING_STYLE = re.compile(r"(?i)display\s*:\s*none|visibility\s*:\s*hidden")
# Only these are hidden by their style: others, such as <p> and <img>, need not be closed.
_CONTAINERS = {"a", "div", "font", "span", "table"}
# Any other tag, even an invented one, may be in the middle of a word.
_BREAK = re.compile(r"br|hr|p|div|h\d|li|[oud]l|d[dt]|t[rdh]|table|blockquote|pre|center|option|img|section")


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.text: list[str] = []
        self.links: list[str] = []
        self._hiding: list[str] = []  # the element that hides the text, and those of its name within it

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        self.links += filter(None, map(given.get, ("href", "src", "action")))
        if self._hiding:
            self._hiding += [tag] * (tag == self._hiding[0])
        elif tag in _UNSEEN or (tag in _CONTAINERS and _HIDING_STYLE.search(given.get("style") or "")):
            self._hiding.append(tag)
        elif _BREAK.fullmatch(tag):
            self.text.append(" ")

    def handle_endtag(self, tag: str) -> None:
        if self._hiding[-1:] == [tag]:
            self._hiding.pop()
        elif _BREAK.fullmatch(tag):
            self.text.append(" ")

    def handle_data(self, data: str) -> None:
        if not self._hiding:
            self.text.append(data)


def text_and_links(html: str) -> tuple[str, list[str]]:
    page = _Page()
    # The parser rejects unknown "<![" sections and absurd character numbers. A last tag flushes its text, as
    # `close` would, but without taking quadratic time over unclosed tags.
    with suppress(ValueError):
        page.feed(html.replace("<![", "<!") + "<br>")
    return "".join(page.text), page.links
