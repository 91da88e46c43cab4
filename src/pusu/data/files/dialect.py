"""How a CSV file separates and quotes its cells."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from pusu import limits
from pusu.errors import PusuError

# Arrow needs a separator even for one column. No text holds this control character.
NO_SEPARATOR = "\x1e"
_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " ", "\\t": "\t"}
_SAMPLE_CHARACTERS = 12_000


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = '"'
    escape: str = ""

    @property
    def quotes_optional(self) -> bool:
        """Tab-separated and one-column files are often written with no quoting: a quote is then just text."""
        return self.separator in ("\t", NO_SEPARATOR)

    def describe(self) -> str:
        names = [f"{name}s" for name, separator in _NAMES.items() if separator == self.separator]
        return names[0] if names else repr(self.separator)

    def records(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Each row, after the number of lines before it. For samples and errors: Arrow reads the bulk."""
        csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.CELL_BYTES))
        reader = csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape or None,
        )
        before = 0
        for row in reader:
            yield before, row
            before = reader.line_num

    def sound_rows(self) -> str:
        """A regex for rows whose quotes pair up, so that no stray quote joins one row to the next."""
        end = rf"\x{ord(self.separator):02x}\r\n"
        quote, escape = self.quote, re.escape(self.escape)
        pair = quote * 2 + (rf"|{escape}[\s\S]" if escape else "")
        cells = [rf"{quote}(?:[^{quote}{escape}]|{pair})*{quote} *", rf"[^{quote}{end}][^{end}]*", ""]
        if not self.quotes_optional:  # sloppy, but within a line
            cells.append(rf"{quote}(?:[^{quote}{escape}\r\n]|{pair})*{quote}[^{quote}{end}][^{end}]*")
        return rf"(?:(?:{'|'.join(cells)})[{end}])*"


def declared_separator(line: str) -> str | None:
    """The separator in the line "sep=;" that some programs write first for Excel."""
    match = re.fullmatch(r'"?sep=([ -~\t])"?[,;\t]*\s*', line, re.I)
    return match[1] if match else None


def find_dialect(lines: Sequence[str], separator: str | None) -> Dialect:
    import clevercsv

    separator = _NAMES.get(separator.lower(), separator) if separator else None
    if separator and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'):
        raise PusuError(f"--separator takes one ASCII character, or 'tab' or 'space', not {separator!r}.")
    count = sum(size <= _SAMPLE_CHARACTERS for size in accumulate(map(len, lines)))
    sample = "".join(lines[: max(count, 5)])[: 10 * _SAMPLE_CHARACTERS]
    # Prose is full of spaces, so they are a candidate only where they cut every line alike.
    spaced = len({line.count(" ") for line in lines if line.strip()}) == 1 and not re.search(
        "[,;\t|]", sample
    )
    found = clevercsv.Detector().detect(sample, delimiters=separator or (" " if spaced else ",;\t|"))
    if found is None:
        return Dialect(separator or ",")
    # A sample with no quotes says nothing of the rest of the file, where double quotes are the rule.
    return Dialect(
        separator or found.delimiter or NO_SEPARATOR,
        "'" if found.quotechar == "'" else '"',
        "\\" if found.escapechar == "\\" else "",
    )
