"""JSON Lines, and a JSON array of objects."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.json

from pusu.cells.numbers import STORED, NumberStyle
from pusu.errors import PusuError, shorten
from pusu.io.files.base import Chunk, FileSource, check_width
from pusu.io.files.text import Block, TextFile
from pusu.io.source import CHUNK_BYTES
from pusu.runtime.arrow import array, common_type, type_of

_ARRAY_BYTES = 256 * 2**20
# Records with ever new keys would fill a block with empty cells.
_BLOCK_CELLS = 50_000_000
_SHAPE = 'Write one object on each line, such as {"text": "…", "label": "…"}, or one array of objects.'

type Record = dict[str, Any]
type Types = dict[str, set[pa.DataType]]  # of each key's values


class JsonLines(FileSource):
    """Read once on opening, since a key or a type may first appear on the last line."""

    def __init__(self, text: TextFile) -> None:
        self.name, self._text = text.name, text
        fields = _distinct((field for block in text.blocks() for field in self._fields(block)), text.name)
        super().__init__(text.name, _schema(fields, text.name), text.notes)
        self.declared_styles = _styles(fields)

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        schema = pa.schema(map(self.schema.field, self.wanted(columns)))
        for block in self._text.blocks():
            table = _parse(block.data, schema) or _table(self._records(block), schema)
            if len(table):
                yield Chunk(table, partial(self._locate, block.line), block.progress)

    def _fields(self, block: Block) -> Iterable[tuple[str, pa.DataType]]:
        sample = self._records(block._replace(data=block.data[: block.data.find(b"\n", 2**14) + 1 or None]))
        # Left to infer types, Arrow would turn dates into timestamps and long identifiers into floats.
        schema = _schema(_distinct(_fields(sample), self.name), self.name) if any(sample) else None
        if schema and (table := _parse(block.data, schema, unexpected="error")):
            empty = {key for key in schema.names if table[key].null_count == len(table)}
            return [(field.name, pa.null() if field.name in empty else field.type) for field in schema]
        records = self._records(block)
        fields = _fields(records)
        if len({key for key, _ in fields}) * len(records) > _BLOCK_CELLS:
            raise PusuError(
                f"{self.name}: the records have too many different keys to form a table. {_SHAPE}"
            )
        return fields

    def _records(self, block: Block) -> list[Record]:
        """Slower than Arrow, but it takes mixed types and knows the line of an error."""
        lines = enumerate(block.data.splitlines(), block.line)
        return [
            _record(_load(line.decode(), self.name, number), f"{self.name}, line {number:,}")
            for number, line in lines
            if line.strip()
        ]

    def _locate(self, first: int, row: int) -> str:
        numbers = (number for number, line in enumerate(self._text.lines(first), first) if line.strip())
        return f"{self.name}, line {next(islice(numbers, row, None), first):,}"


class JsonArray(FileSource):
    def __init__(self, text: TextFile) -> None:
        self.name = text.name
        whole = text.read(_ARRAY_BYTES, "Save it as JSON Lines, which can be any size.")
        values = _load(whole, text.name, 1)
        self._records = [_record(value, self._locate(0, row)) for row, value in enumerate(values)]
        self._step = max(len(values) * CHUNK_BYTES // len(whole), 1)
        fields = _distinct(_fields(self._records), text.name)
        super().__init__(text.name, _schema(fields, text.name), text.notes)
        self.declared_styles = _styles(fields)

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        schema = pa.schema(map(self.schema.field, self.wanted(columns)))
        step = min(self._step, _BLOCK_CELLS // len(schema))
        for start in range(0, len(self._records), step):
            table = _table(self._records[start : start + step], schema)
            yield Chunk(table, partial(self._locate, start), (start + len(table)) / len(self._records))

    def _locate(self, start: int, row: int) -> str:
        return f"{self.name}, record {start + row + 1:,}"


def _load(text: str, name: str, line: int) -> Any:
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        where = f"{name}, line {line + error.lineno - 1:,}, character {error.colno:,}"
        raise PusuError(f"{where} is not valid JSON: {error.msg}. {_SHAPE}") from error
    except (RecursionError, ValueError) as error:
        raise PusuError(
            f"{name}, line {line:,} is nested too deeply or has too long a number. {_SHAPE}"
        ) from error


def _record(value: object, where: str) -> Record:
    if not isinstance(value, dict):
        raise PusuError(f"{where} is not a JSON object. {_SHAPE}")
    return value


def _fields(records: list[Record]) -> list[tuple[str, pa.DataType]]:
    # One value stands for all of its key and class, except where the value decides the type.
    examples = {
        (key, type(value), isinstance(value, int | list) and type_of(value).id): value
        for record in records
        for key, value in record.items()
    }
    return [(key, type_of(value)) for (key, _, _), value in examples.items()]


def _distinct(fields: Iterable[tuple[str, pa.DataType]], name: str) -> Types:
    types: Types = defaultdict(set)
    for key, kind in fields:
        types[key].add(kind)
        check_width(len(types), name)
    return types


def _styles(types: Types) -> dict[str, NumberStyle]:
    return {key: STORED for key, kinds in types.items() if pa.float64() in kinds}


def _schema(types: Types, name: str) -> pa.Schema:
    if not types:
        raise PusuError(f"{name} holds no records. {_SHAPE}")
    try:
        return pa.schema([(key, common_type(kinds)) for key, kinds in types.items()])
    except UnicodeEncodeError as error:
        raise PusuError(f"{name}: the key {shorten(error.object)} is not valid text. Rename it.") from error


def _parse(data: bytes, schema: pa.Schema, unexpected: str = "ignore") -> pa.Table | None:
    """Arrow's reading of a block, or None if the block does not fit the schema."""
    stream = pa.BufferOutputStream()  # memory of Arrow's own, which its threads free without the GIL
    stream.write(data)
    try:
        return pyarrow.json.read_json(
            stream.getvalue(),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior=unexpected),
        )
    except pa.ArrowInvalid:
        return None


def _table(records: list[Record], schema: pa.Schema) -> pa.Table:
    columns = [array([record.get(field.name) for record in records], field.type) for field in schema]
    return pa.Table.from_arrays(columns, schema=schema)
