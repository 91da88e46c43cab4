"""How a CSV file separates and quotes its cells."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from pusu import limits
from pusu.errors import PusuError
from pusu.io.source import normalize_name

SEPARATORS = ",;\t|"
# Arrow needs a separator even for one column. No text holds this control character.
NO_SEPARATOR = "\x1e"
_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " ", "\\t": "\t"}
_SAMPLE_CHARACTERS = 12_000


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = '"'
    escape: str = ""
    padded: bool = False  # a space follows each separator, even before a quote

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
            (self.unpad(line.encode()).decode() for line in lines) if self.separator == " " else lines,
            skipinitialspace=self.padded,
            delimiter=self.separator,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape or None,
        )
        before = 0
        for row in reader:
            yield before, row
            before = reader.line_num

    def unpad(self, data: bytes) -> bytes:
        """Rows without the spaces that only line them up, which Arrow cannot skip."""
        quoted = rb'("(?:[^"]++|"")*+"?)'
        if self.separator == " ":
            return re.sub(quoted + rb"|(?<![^ \r\n]) +| +(?![^\r\n])", rb"\1", data)
        if self.padded:
            return re.sub(rb"(?<![^%b\r\n]) *%b" % (re.escape(self.separator.encode()), quoted), rb"\1", data)
        return data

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


def find_dialect(lines: Sequence[str], separator: str | None, expected: Sequence[str]) -> Dialect:
    separator = _checked(separator) if separator else _beside_names(lines, expected)
    sample = _sample(lines)
    # Prose is full of spaces, so they are a candidate only where they cut every line alike.
    if not separator and not set(sample) & set(SEPARATORS):
        widths = {len(line.split()) for line in lines} - {0}
        separator = " " if len(widths) == 1 and widths != {1} else None
    if separator and not re.search(r"(?m)(^|{0})'|\\[\x22{0}]".format(re.escape(separator)), sample):
        dialect = Dialect(separator)  # nothing is left to detect, and CleverCSV is slow to import
    else:
        dialect = _detect(sample, separator)
    gap = dialect.separator + " "
    padded = f'{gap}"' in sample and lines[0].count(gap) == lines[0].count(dialect.separator) > 0
    return replace(dialect, padded=padded)


def _detect(sample: str, separator: str | None) -> Dialect:
    import clevercsv

    found = clevercsv.Detector().detect(sample, delimiters=separator or SEPARATORS)
    if found is None:  # a tie, usually between quote characters that make no difference
        lines = sample.splitlines()
        return Dialect(separator or max(SEPARATORS, key=lambda mark: sum(mark in line for line in lines)))
    # A sample with no quotes says nothing of the rest of the file, where double quotes are the rule.
    return Dialect(
        separator or found.delimiter or NO_SEPARATOR,
        "'" if found.quotechar == "'" else '"',
        "\\" if found.escapechar == "\\" else "",
    )


def _checked(separator: str) -> str:
    separator = _NAMES.get(separator.lower(), separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise PusuError(f"The separator is one ASCII character, or 'tab' or 'space', not {separator!r}.")
    return separator


def _beside_names(lines: Sequence[str], expected: Sequence[str]) -> str | None:
    """The separator, if the first line holds just one kind, and it sets off a name that is expected."""
    names = {normalize_name(name) for name in expected if not name.isdecimal()}
    found = [separator for separator in SEPARATORS if lines and separator in lines[0]]
    if len(found) == 1 and any(
        normalize_name(cell.strip('"\r\n')) in names for cell in lines[0].split(found[0])
    ):
        return found[0]
    return None


def _sample(lines: Sequence[str]) -> str:
    """The first lines, if possible up to a place that is not inside a quoted cell."""
    count = max(sum(size <= _SAMPLE_CHARACTERS for size in accumulate(map(len, lines))), 5)
    quotes = accumulate(line.count('"') for line in lines)
    ends = [end for end, seen in enumerate(quotes, 1) if seen % 2 == 0]
    end = next((end for end in ends if end >= count), count)
    sample = "".join(lines[:end])[: 10 * _SAMPLE_CHARACTERS].replace("\0", "")  # CleverCSV refuses NUL
    # It favours the dialect that gives most rows, which would be one that splits long cells into their lines.
    cell = rf'(?<![^{SEPARATORS}\r\n])"(?:[^"]++|"")*+"(?![^{SEPARATORS}\r\n])'
    return re.sub(cell, lambda match: re.sub(r"[\r\n]", " ", match[0]), sample)
