"""A column's cells, read in SQL as `pusu.cells` and `CategoryNormalizer` read them.

Where the query cannot tell what a cell means, it marks the cell, and the row gets no score.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress

from pusu.cells.numbers import FRACTION, LARGEST, MISSING_AMONG_NUMBERS
from pusu.cells.values import MISSING, canonical_str
from pusu.export.sql.dialects import Dialect
from pusu.export.sql.letters import letters_for
from pusu.export.sql.syntax import Step, case, chain, kept, quoted
from pusu.schema.columns import ColumnSpec

_UNSEEN, _UNREADABLE = 1, 0
_MOST_BRANCHES, _LONGEST_PREFIX = 200, 40


def _prefix_size(keys: Collection[str]) -> int:
    """The one that leaves a key the fewest branches to try: the prefixes, and then the keys with its own."""

    def branches(size: int) -> float:
        groups = Counter(key[:size] for key in keys)
        return len(groups) + sum(members**2 for members in groups.values()) / len(keys)

    return min(range(1, _LONGEST_PREFIX), key=branches)


class Reader:
    """Its steps leave one column's reading under `name`."""

    def __init__(self, dialect: Dialect, column: ColumnSpec, name: str) -> None:
        self.dialect, self.column, self.name = dialect, column, name
        self.cell, self.text = f"t.{quoted(column.name)}", f"{name}_text"


class Numbers(Reader):
    """Reads a float, or NULL if the cell is missing."""

    low, high = -LARGEST, LARGEST

    def steps(self) -> list[Step]:
        sql, name, text = self.dialect, self.name, self.text
        stored, blanks = sql.is_number(self.cell), sql.text(" \t\r\n\xa0\u3000")
        trimmed = f"ltrim(rtrim({sql.as_text(self.cell)}, {blanks}), {blanks})"
        parsed = case([(sql.is_numeral(text), f"CAST({text} AS {sql.real})")], sql.number(2 * LARGEST))
        # Each cell is in one of the two columns, or if missing in neither.
        return [
            {name: case([(stored, sql.as_number(self.cell))]), text: case([(f"NOT {stored}", trimmed)])},
            kept(name) | {text: case([(f"{text} IS NOT NULL", self._bare())])},
            kept(name) | {text: case([(f"{text} IS NOT NULL", self._pointed())])},
            {name: case([(f"{text} IS NULL", name)], parsed)},
        ]

    def readable(self) -> str:
        low, high = map(self.dialect.number, (self.low, self.high))
        return f"coalesce({self.name} BETWEEN {low} AND {high}, 1 = 1)"

    def _bare(self) -> str:
        """The text without its unit or currency, or NULL if it is missing."""
        sql, text, unit = self.dialect, self.text, self.column.format.unit
        if unit == FRACTION:  # percentages would need scaling, so they are left unreadable
            text, unit = f"replace({text}, '%', '%?')", ""
        words = [(sql.among(f"lower({text})", MISSING_AMONG_NUMBERS), "NULL")]
        words += [(f"lower({text}) = 'true'", "'1'"), (f"lower({text}) = 'false'", "'0'")]
        if unit:
            cut = f"length({text}) - {len(unit)}"
            ends = f"{cut} > 0 AND substr({text}, {cut} + 1) = {sql.text(unit)}"
            text = case([(ends, f"substr({text}, 1, {cut})")], text)
        return case(words, f"ltrim(rtrim({text}, ' %€'), ' $€£¥')")

    def _pointed(self) -> str:
        """The text with a decimal point, and without separators between thousands."""
        sql, text, mark = self.dialect, self.text, self.column.format.decimal
        separator, digit = "," if mark == "." else ".", "[0-9]"
        starts = [f"^[1-9]{digit * count}[{separator}]" for count in range(3)]
        faults = [f"[{separator}]{digit * count}[^0-9]" for count in range(3)]
        faults += [f"[{separator}]{digit * 4}", f"[{mark}eE].*[{separator}]"]
        grouped = [chain("OR", [sql.matches(f"ltrim({text}, '+-')", start) for start in starts])]
        grouped += [f"NOT {sql.matches(chain('||', [text, sql.text(' ')]), fault)}" for fault in faults]
        joined = case([(chain("AND", grouped), f"replace({text}, '{separator}', '')")], text)
        return f"replace({joined}, ',', '.')"


class Values(Reader):
    """Reads the code of a category's key. Codes count from 1, which stands for any unseen value."""

    def __init__(self, dialect: Dialect, column: ColumnSpec, name: str) -> None:
        super().__init__(dialect, column, name)
        self.codes = {"": _UNSEEN + 1}

    def know(self, keys: Iterable[str]) -> list[int]:
        return [self.codes.setdefault(key, _UNSEEN + 1 + len(self.codes)) for key in keys]

    def code_of(self, key: str) -> int:
        return self.codes.get(key, _UNSEEN)

    def readable(self) -> str:
        return f"{self.name} <> {_UNREADABLE}"

    def steps(self) -> list[Step]:
        sql, name, text = self.dialect, self.name, self.text
        letters = letters_for(self.codes, self.column.normalizer, sql.normalises)
        folded = sql.translate(text, "".join(letters.swaps), "".join(letters.swaps.values()))
        # Each run of spaces becomes one. The mark is free for this, since it has just been swapped away.
        mark = sql.text("\t")
        folded = f"replace(replace(replace({folded}, ' ', ' ' || {mark}), {mark} || ' ', ''), {mark}, '')"
        # Most cells are written as in training, and skip the later steps.
        return [
            {text: f"coalesce({self._written()}, '')"},
            {name: self._coded(text, self._usual())} | kept(text),
            kept(name) | {text: case([(f"{name} IS NULL", f"trim({folded})")])},
            *self._respelling(),
            {name: case([(f"{name} IS NOT NULL", name)], self._unusual(letters.doubts))},
        ]

    def _respelling(self) -> list[Step]:
        """A step that makes 1 of +1 and 0.5 of .5, if any known value could be matched so."""
        sql, text, normalizer = self.dialect, self.text, self.column.normalizer
        if normalizer.digits is None or not any(
            key[-1:].isdigit() for key in (*self.codes, *normalizer.aliases)
        ):
            return []
        tests = [sql.matches(text, "^[-+.].*[0-9]$"), f"NOT {sql.matches(f'substr({text}, 2)', '[^0-9.]')}"]
        bare = f"ltrim({text}, '+')"
        points = [
            (sql.matches(bare, "^[.]"), f"'0' || {bare}"),
            (sql.matches(text, "^[-][.]"), f"'-0' || substr({text}, 2)"),
        ]
        return [kept(self.name) | {text: case([(chain("AND", tests), case(points, bare))], text)}]

    def _written(self) -> str:
        written = self.dialect.as_text(self.cell)
        if self.dialect.has_booleans:
            return written
        truths = [
            (f"{self.dialect.is_number(self.cell)} AND {self.cell} = {digit}", f"'{word}'")
            for digit, word in (("0", "false"), ("1", "true"))
            if self.column.normalizer.key(word) in self.codes and digit not in self.codes
        ]
        return case(truths, written)

    def _usual(self) -> dict[str, int]:
        spelling = self.column.normalizer
        usual = [spelling.shown.get(key, key) for key in self.codes]
        # Some letters, such as ß, change length with their case, which swapping cannot follow.
        usual += [
            form for text in usual if len(text.upper()) != len(text) for form in (text.lower(), text.title())
        ]
        return {text: self.codes[key] for text in usual if (key := spelling.key(text)) in self.codes}

    def _coded(self, text: str, codes: dict[str, int], otherwise: object = "NULL") -> str:
        """Engines try a CASE's branches one by one, so many keys are first divided by how they begin."""
        literal = self.dialect.text
        if len(codes) <= _MOST_BRANCHES or any("\0" in key for key in codes):  # SQLite's substr stops at NUL
            return case(((literal(key), code) for key, code in codes.items()), otherwise, text)
        size, groups = _prefix_size(codes), defaultdict[str, list[tuple[str, int]]](list)
        for key, code in codes.items():
            groups[key[:size]].append((literal(key), code))
        branches = ((literal(prefix), case(own, of=text)) for prefix, own in groups.items())
        return f"coalesce({case(branches, of=f'substr({text}, 1, {size})')}, {otherwise})"

    def _unusual(self, doubts: list[str]) -> str:
        sql, text, key = self.dialect, self.text, self.column.normalizer.key
        aliases = ("true", "false", *self.column.normalizer.aliases)
        words = {word: self.code_of(key(word)) for word in aliases}
        words |= {marker: self.codes[""] for marker in sorted(MISSING) if not key(marker)}
        doubted = [(sql.matches(text, pattern), _UNREADABLE) for pattern in doubts]
        rest = case([*self._digits(), *self._decimals(), *doubted], _UNSEEN)
        return self._coded(f"lower({text})", words, self._coded(text, self.codes, rest))

    def _numeric_codes(self) -> dict[str, int]:
        """The code that each number gets, by the number's shortest spelling."""
        normalizer, found = self.column.normalizer, {}
        for text in (*self.codes, *normalizer.aliases):
            with suppress(ValueError):
                if math.isfinite(number := float(text)):
                    spelt = text.lstrip("0") or "0" if text.isdigit() else canonical_str(number)
                    if (key := normalizer.key(spelt)) in self.codes:
                        found[spelt] = self.codes[key]
        return found

    def _digits(self) -> list[tuple[str, object]]:
        """Whole numbers are compared without their leading zeros, unless training told those apart."""
        codes = {spelt.lstrip("0"): code for spelt, code in self._numeric_codes().items() if spelt.isdigit()}
        if self.column.normalizer.digits is None or not codes:
            return []
        only_digits = f"NOT {self.dialect.matches(self.text, '[^0-9]')}"
        return [(only_digits, self._coded(f"ltrim({self.text}, '0')", codes, _UNSEEN))]

    def _decimals(self) -> list[tuple[str, object]]:
        """Decimals are compared by value: 1.0 is 1, and 2,50 is 2.5. But 01.0 and 1E3 are codes."""
        sql, text = self.dialect, self.text
        exact = {
            spelt: code
            for spelt, code in self._numeric_codes().items()
            if canonical_str(float(spelt)) == spelt
        }
        values = [(sql.number(float(spelt)), code) for spelt, code in exact.items()]
        if not values:
            return []
        pointed, unsigned = f"replace({text}, ',', '.')", f"ltrim({text}, '-')"
        forms = [sql.matches(text, form) for form in ("[.][0-9]", "[,][0-9]$", "[,][0-9][0-9]$")]
        forms.append(f"{sql.matches(text, '[0-9][eE][-+]')} AND NOT {sql.matches(text, '[,]')}")
        tests = [sql.is_numeral(pointed), sql.matches(unsigned, "^[0-9]"), chain("OR", forms)]
        if self.column.normalizer.versions:  # 3.10 is then no number
            tests.append(f"NOT ({sql.matches(text, '[.].*[1-9].*[0]$')} AND NOT {sql.matches(text, '[eE]')})")
        decimal = chain("AND", [*tests, f"NOT {sql.matches(unsigned, '^[0][0-9]')}"])
        # So long a decimal is a number or a code, depending on how it was stored.
        too_long = [(f"length({text}) >= 25", _UNREADABLE)]
        return [(decimal, case(too_long, case(values, _UNSEEN, f"CAST({pointed} AS {sql.real})")))]
