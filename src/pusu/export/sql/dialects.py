"""What each engine writes in its own way."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import groupby
from typing import Literal

from pusu.errors import PusuError, suggest
from pusu.export.sql.syntax import Step, case, chain, nested, select

# A longer exponent could be out of range, which is an error in PostgreSQL.
_NUMERAL = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?0*[12]?[0-9]?[0-9])?$"
_PRINTED = 25  # characters that hold any float


def _padded(values: Sequence[float]) -> tuple[str, int]:
    """The values in one text, and the width that each takes."""
    printed = list(map(repr, values))
    width = max(map(len, printed))
    return "".join([number.ljust(width) for number in printed]), width


class Dialect(ABC):
    title: str
    most_columns: float = math.inf
    real = "DOUBLE"
    character, code_point = "chr", "ascii"
    extremes = ("least", "greatest")
    has_booleans = True
    normalises = False  # whether `translate` also applies NFKC

    def text(self, value: str) -> str:
        """Backslashes and control characters go by number, so no setting or terminal can misread them."""
        pieces: list[str] = []
        for plain, run in groupby(value, lambda letter: letter.isprintable() and letter != "\\"):
            if plain:
                pieces.append("'" + "".join(run).replace("'", "''") + "'")
            else:
                pieces += [f"{self.character}({ord(letter)})" for letter in run]
        return chain("||", pieces or ["''"])

    def number(self, value: float) -> str:
        # A bare literal would be a decimal, with other arithmetic.
        return f"'{float(value)!r}'::{self.real}"

    def among(self, text: str, values: Iterable[str]) -> str:
        return f"{text} IN ({', '.join(map(self.text, sorted(values)))})"

    def least(self, items: Sequence[str]) -> str:
        return nested(items, lambda run: f"{self.extremes[0]}({', '.join(run)})")

    def greatest(self, items: Sequence[str]) -> str:
        return nested(items, lambda run: f"{self.extremes[1]}({', '.join(run)})")

    def squared(self, gap: str, scale: float) -> str:
        return f"power(({gap}) * {self.number(scale)}, 2)"

    def as_text(self, cell: str) -> str:
        """Any cell as text that is compared exactly, whatever the column's collation."""
        return f'CAST({cell} AS TEXT) COLLATE "C"'

    def is_numeral(self, text: str) -> str:
        return self.matches(text, _NUMERAL)

    def translate(self, text: str, old: str, new: str) -> str:
        return f"translate({text}, {self.text(old)}, {self.text(new)})"

    def calendar_field(self, field: Literal["month", "day"], seconds: str) -> str:
        """Of a moment that is this many seconds after 1970 began."""
        return f"extract({field} FROM TIMESTAMP '1970-01-01' + {seconds} * INTERVAL '1 second')"

    @abstractmethod
    def matches(self, text: str, pattern: str) -> str:
        """Search for a regular expression. All engines take one made of [classes], .*, ^ and $."""

    @abstractmethod
    def is_number(self, cell: str) -> str:
        """Whether the cell is stored as a number."""

    @abstractmethod
    def as_number(self, cell: str) -> str:
        """Such a cell as a float, or NULL for NaN. It must compile for a column of any type."""

    @abstractmethod
    def pick(self, values: Sequence[float], place: str) -> str:
        """One of the values, counting from 1, in constant time."""

    @abstractmethod
    def pick_whole(self, values: Sequence[int], place: str) -> str:
        """Likewise, as a 64-bit integer. It is NULL where the place is."""

    @abstractmethod
    def query(self, table: str, steps: Sequence[Step], added: Step) -> str:
        """The table's own columns, then `added`.

        The first step reads the row `t`. `added` reads the last step's columns, as given by `result`.
        """

    def result(self, last: Step, name: str) -> str:
        return f"s.{name}"


class SQLite(Dialect):
    title = "SQLite"
    most_columns = 2000
    real = "REAL"
    character, code_point = "char", "unicode"
    extremes = ("min", "max")
    has_booleans = False

    def number(self, value: float) -> str:
        # SQLite can misround the shortest spelling, which would move the edge of a bin.
        shortest = repr(float(value))
        return f"({shortest if Decimal(shortest) == Decimal(float(value)) else format(value, '.17e')})"

    def as_text(self, cell: str) -> str:
        rounded = f"typeof({cell}) = 'real' AND CAST(CAST({cell} AS TEXT) AS REAL) <> {cell}"
        return case([(rounded, f"printf('%!.17g', {cell})")], f"CAST({cell} AS TEXT)") + " COLLATE BINARY"

    def is_numeral(self, text: str) -> str:
        # The comparison converts its right side only if all of it is a number.
        return f"CAST({text} AS NUMERIC) = {text}"

    def translate(self, text: str, old: str, new: str) -> str:
        letter = "substr(rest, 1, 1)"
        swapped = f"substr({self.text(new)} || {letter}, instr({self.text(old)} || {letter}, {letter}), 1)"
        return (
            f"(WITH RECURSIVE walk(done, rest) AS (SELECT '', {text} UNION ALL SELECT done || {swapped}, "
            "substr(rest, 2) FROM walk WHERE rest <> '') SELECT done FROM walk WHERE rest = '')"
        )

    def calendar_field(self, field: Literal["month", "day"], seconds: str) -> str:
        return f"CAST(strftime('%{field[0]}', {seconds}, 'unixepoch') AS INTEGER)"

    def matches(self, text: str, pattern: str) -> str:
        start, end = "*" * (pattern[0] != "^"), "*" * (pattern[-1] != "$")
        middle = pattern.removeprefix("^").removesuffix("$").replace(".*", "*")
        return f"{text} GLOB {self.text(start + middle + end)}"

    def is_number(self, cell: str) -> str:
        return f"typeof({cell}) IN ('integer', 'real')"

    def as_number(self, cell: str) -> str:
        return f"CAST({cell} AS REAL)"

    def pick(self, values: Sequence[float], place: str) -> str:
        return f"CAST({self._cut(values, place)} AS REAL)"

    def pick_whole(self, values: Sequence[int], place: str) -> str:
        return f"CAST({self._cut(values, place)} AS INTEGER)"

    def _cut(self, values: Sequence[float], place: str) -> str:
        # There are no arrays, but a blob is cut without being scanned. In UTF-16 it is twice as long.
        packed, width = _padded(values)
        size = f"length(CAST('{'':{width}}' AS BLOB))"
        return f"substr(CAST('{packed}' AS BLOB), ({place} - 1) * {size} + 1, {size})"

    def query(self, table: str, steps: Sequence[Step], added: Step) -> str:
        # OFFSET keeps a step from being copied into each use of it.
        named = ",\n".join(
            f"step{at + 1} AS ({select(step)}\n{f'FROM step{at} ' * bool(at)}LIMIT -1 OFFSET 0)"
            for at, step in enumerate(steps)
        )
        # There is no LATERAL, but a table function may read the row. It hands on one value.
        packed = chain("||", [f"printf('%!{_PRINTED}.16e', {name})" for name in steps[-1]])
        known = f"{next(iter(steps[-1]))} IS NOT NULL"
        return (
            f"{select({'t.*': 't.*'} | added)}\nFROM {table} AS t CROSS JOIN json_each(json_array((\n"
            f"WITH {named}\nSELECT {case([(known, packed)])} FROM step{len(steps)}))) AS s"
        )

    def result(self, last: Step, name: str) -> str:
        return f"CAST(substr(s.value, {list(last).index(name) * _PRINTED + 1}, {_PRINTED}) AS REAL)"


class DuckDB(Dialect):
    title = "DuckDB"

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_matches({text}, {self.text(pattern)})"

    def is_number(self, cell: str) -> str:
        return f"typeof({cell}) IN ('DOUBLE', 'FLOAT', 'BIGINT', 'INTEGER', 'SMALLINT', 'TINYINT')"

    def as_number(self, cell: str) -> str:
        return f"nullif(TRY_CAST({cell} AS DOUBLE), 'NaN'::DOUBLE)"

    def pick(self, values: Sequence[float], place: str) -> str:
        return f"('[{','.join(map(repr, values))}]'::DOUBLE[])[{place}]"

    def pick_whole(self, values: Sequence[int], place: str) -> str:
        # Long lists are slow to plan, and ASCII text is cut without being scanned.
        packed, width = _padded(values)
        return f"CAST(substr('{packed}', ({place} - 1) * {width} + 1, {width}) AS BIGINT)"

    def query(self, table: str, steps: Sequence[Step], added: Step) -> str:
        # LATERAL would become a join and shuffle the rows, so each row travels through the steps whole.
        source, whole = f"{table} AS t", "struct_pack(*COLUMNS(t.*))"
        for step in steps:
            source, whole = f"({select({'cells': whole} | step)}\nFROM {source}) AS s", "cells"
        return f"{select({'cells.*': 'cells.*'} | added)}\nFROM {source}"


class Postgres(Dialect):
    title = "PostgreSQL"
    most_columns = 1600
    real = "float8"
    normalises = True

    def text(self, value: str) -> str:
        # No cell can hold NUL, and asking for one is an error.
        return super().text(value.replace("\0", "\ufffd"))

    def squared(self, gap: str, scale: float) -> str:
        # Underflow is an error.
        return super().squared(f"abs({gap}) + {self.number(1e-150 / scale)}", scale)

    def translate(self, text: str, old: str, new: str) -> str:
        return super().translate(f"normalize({text}, NFKC)", old, new)

    def matches(self, text: str, pattern: str) -> str:
        return f"{text} ~ {self.text(pattern)}"

    def is_number(self, cell: str) -> str:
        return f"pg_typeof({cell}) = ANY ('{{float8,float4,int8,int4,int2}}'::regtype[])"

    def as_number(self, cell: str) -> str:
        single = (f"pg_typeof({cell}) = 'float4'::regtype", f"{cell}::text::float4::float8")
        return f"nullif({case([single], f'{cell}::text::float8')}, 'NaN')"

    def pick(self, values: Sequence[float], place: str) -> str:
        return f"('{{{','.join(map(repr, values))}}}'::float8[])[{place}]"

    def pick_whole(self, values: Sequence[int], place: str) -> str:
        return f"('{{{','.join(map(repr, values))}}}'::int8[])[{place}]"

    def query(self, table: str, steps: Sequence[Step], added: Step) -> str:
        source = ""
        for step in steps:
            # OFFSET keeps a step from being copied into each use of it.
            source = f"({select(step)}\n{f'FROM {source} ' * bool(source)}OFFSET 0) AS s"
        return f"{select({'t.*': 't.*'} | added)}\nFROM {table} AS t CROSS JOIN LATERAL {source}"


DIALECTS = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgres": Postgres()}


def dialect_named(name: str) -> Dialect:
    known = name.lower().replace("postgresql", "postgres")
    if known not in DIALECTS:
        raise PusuError(f"There is no SQL dialect {name!r}. {suggest(name, DIALECTS)}")
    return DIALECTS[known]
