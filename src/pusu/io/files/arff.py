"""ARFF, Weka's format: a header that declares each attribute and its type, and then a row on each line.

It is parsed here because SciPy reads neither sparse rows nor strings, and liac-arff reads no dates.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from pusu.cells.numbers import NumberStyle
from pusu.errors import PusuError, plural, shorten, suggest
from pusu.io.files.base import Chunk, FileSource, text_schema
from pusu.io.files.text import TextFile
from pusu.runtime.arrow import strings
from pusu.wording import option

# A quoted value, a comment, a bare value, or else a brace or a stray quote. Commas and spaces only separate.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[^\s,{}%'"][^\s,{}%]*|[{}'"]""", re.ASCII)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-7]{1,3}|.)")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS = {"numeric": "number", "real": "number", "integer": "number", "string": "text", "date": "ignore"}
_CLASS_NAME = re.compile(r"(?i)\W*class(-att)?\W*")  # Weka's own loaders write @@class@@ and class-att
_CHUNK_CELLS = 2**20  # a sparse row is short in the file, but has a cell for every attribute here

type Row = list[str | None]


def is_arff(opening: str) -> bool:
    return re.match(r"(?i)(?:\s|%[^\r\n]*+)*+@relation\s", opening) is not None


class Attribute(NamedTuple):
    name: str
    kind: str
    values: Sequence[str] = ()  # a nominal attribute's

    @property
    def omitted(self) -> str | None:
        """What a sparse row leaves out is stored as 0, which for a nominal attribute is its first value."""
        return "0" if self.kind == "number" else next(iter(self.values), None)


class _BadLine(Exception):
    """The rest of a sentence that starts with the line's place."""


class Arff(FileSource):
    typed = False

    def __init__(self, text: TextFile) -> None:
        self.name, self._text = text.name, text
        self._attributes, self._data_line = self._header()
        super().__init__(text.name, text_schema([own.name for own in self._attributes]), text.notes)
        self.declared_kinds = {own.name: own.kind for own in self._attributes}
        self.declared_target = _class_attribute(self._attributes)
        self._styles = dict.fromkeys(self.names, NumberStyle("."))
        self._omitted = [own.omitted for own in self._attributes]

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        names = self.wanted(columns)
        places = {name: place for place, name in enumerate(self.names)}
        for block in self._text.blocks():
            rows = self._rows(block.data, block.line)
            while some := dict(islice(rows, _CHUNK_CELLS // len(self.names))):
                locate = partial(self._locate, list(some))
                cells = list(zip(*some.values(), strict=True))
                for attribute, own in zip(self._attributes, cells, strict=True):
                    _check_values(attribute, own, locate)
                table = pa.Table.from_arrays([strings(cells[places[name]]) for name in names], names)
                yield Chunk(table, locate, block.progress)

    def _header(self) -> tuple[list[Attribute], int]:
        """The attributes, and the number of the line that says @data."""
        attributes: list[Attribute] = []
        for number, line in enumerate(self._text.lines(1), 1):
            keyword = re.match(r"\s*([^\s,%]*)", line.lower())
            try:
                match keyword and keyword[1]:
                    case "@attribute":
                        attributes.append(_attribute(_tokens(line)[1:]))
                    case "@data" if attributes:
                        return attributes, number
                    case other if other and other != "@relation":
                        raise _BadLine("is no @attribute. Declare each on one line, and then write @data")
            except _BadLine as error:
                raise PusuError(f"{self.name}, line {number:,} {error}.") from error
        raise PusuError(f"{self.name} has no @data line, so it may be cut short. Save it again.")

    def _rows(self, data: bytes, first: int) -> Iterator[tuple[int, Row]]:
        """The rows of a block that starts on line `first`, each after the number of its line."""
        for number, line in enumerate(data.splitlines(), first):
            try:
                if number > self._data_line and (tokens := _tokens(line.decode())):
                    yield number, self._row(_without_weight(tokens))
            except _BadLine as error:
                raise PusuError(f"{self.name}, line {number:,} {error}.") from error

    def _row(self, tokens: list[str]) -> Row:
        if tokens[0] == "{":
            return self._sparse_row(tokens)
        if len(tokens) != len(self.names):
            raise _BadLine(
                f"has {plural(len(tokens), 'value')}, not {len(self.names):,}. "
                "Write ? for a missing value, and put quotes around one with a space, comma or percent sign"
            )
        return list(map(_value, tokens))

    def _sparse_row(self, tokens: list[str]) -> Row:
        row, places, values = self._omitted.copy(), tokens[1:-1:2], tokens[2:-1:2]
        known = all(place.isdecimal() and int(place) < len(row) for place in places)
        if tokens[-1] != "}" or len(places) != len(values) or not known:
            raise _BadLine(
                f"is no sparse row. Write {{index value, …}}, with indices from 0 to {len(row) - 1}"
            )
        for place, token in zip(places, values, strict=True):
            row[int(place)] = _value(token)
        return row

    def _locate(self, lines: list[int], row: int) -> str:
        return f"{self.name}, line {lines[row]:,}"


def _tokens(line: str) -> list[str]:
    tokens = _TOKEN.findall(line)
    if "'" in tokens or '"' in tokens:
        raise _BadLine("has a quote that does not close. Close it, and write \\ before a quote in a value")
    return tokens[:-1] if tokens and tokens[-1].startswith("%") else tokens


def _value(token: str) -> str | None:
    return None if token == "?" else _unquoted(token)


def _unquoted(token: str) -> str:
    return _ESCAPE.sub(_unescaped, token[1:-1]) if token[0] in "'\"" else token


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)


def _attribute(tokens: list[str]) -> Attribute:
    match tokens:
        case [name, "{", *values, "}"]:
            return Attribute(_unquoted(name), "categorical", list(map(_unquoted, values)))
        case [name, kind, *_] if kind.lower() in _KINDS:  # a date's format, or a number's range, may follow
            return Attribute(_unquoted(name), _KINDS[kind.lower()])
        case [_, kind] if kind.lower() == "relational":
            raise _BadLine(
                "declares a table within each row. Flatten it, as MultiInstanceToPropositional does"
            )
    raise _BadLine(
        "declares no known type. Write a name, in quotes if it has a space, "
        "and then numeric, string, date or {its, values}"
    )


def _without_weight(tokens: list[str]) -> list[str]:
    match tokens:
        case [_, *_, "{", weight, "}"]:
            if not re.fullmatch(r"1(\.0*)?", weight):
                raise _BadLine(
                    f"ends in the weight {{{weight}}}. Make the weights a numeric attribute named weight, "
                    f"and give {option('weight', 'weight')}"
                )
            return tokens[:-3]
    return tokens


def _check_values(attribute: Attribute, cells: Sequence[str | None], locate: Callable[[int], str]) -> None:
    """An undeclared value usually means that the row's values have slipped to other attributes."""
    if attribute.values and (strange := set(cells) - {None, *attribute.values}):
        row = next(row for row, cell in enumerate(cells) if cell in strange)
        raise PusuError(
            f"{locate(row)}: {attribute.name!r} does not declare the value {shorten(cells[row])}. "
            f"{suggest(cells[row] or '', attribute.values)}"
        )


def _class_attribute(attributes: list[Attribute]) -> str | None:
    """ARFF does not mark it. It is nominal, and last or named "class". If those differ, the user says."""
    likely = [
        own.name
        for own in attributes
        if own.values and (own is attributes[-1] or _CLASS_NAME.fullmatch(own.name))
    ]
    return likely[0] if len(likely) == 1 else None
