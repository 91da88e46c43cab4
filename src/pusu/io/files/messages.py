"""Files of mail as a table, with a row for each message."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import BinaryIO

import pyarrow as pa

from pusu.errors import PusuError
from pusu.io.files.base import Chunk, FileSource, text_schema
from pusu.io.files.mailboxes import Place
from pusu.io.files.paths import File
from pusu.io.files.spool import Spool
from pusu.io.mail.message import read_message
from pusu.io.mail.parsing import MESSAGE_BYTES
from pusu.io.mail.recognition import ENVELOPE, OPENING_BYTES, is_mailbox
from pusu.io.mail.row import FILE, KINDS, Mail
from pusu.io.python_rows import LABEL
from pusu.io.source import CHUNK_BYTES, ReadOptions
from pusu.runtime.arrow import strings

_CHUNK_CHARACTERS = CHUNK_BYTES // 4  # decoding is slow, so progress is shown more often
_NEXT_MESSAGE = re.compile(rb"\n(?=%b)" % ENVELOPE)
_ENVELOPE_BYTES = 1000  # more than that pattern can span


class Messages(FileSource):
    """Decoding costs more than counting, so the first full reading is kept on disk for the later ones."""

    typed = False

    def __init__(self, places: Sequence[Place], labels: Sequence[str] | None, options: ReadOptions) -> None:
        self._places, self._labels = places, labels
        self.texts = options.model_reads == "text"
        # A new model has no use for a column of file names.
        names = [FILE] * bool(options.model_reads) + [*Mail().cells(self.texts)] + [LABEL] * bool(labels)
        super().__init__(places[0].file.name, text_schema(names), [])
        kinds = KINDS | {FILE: "ignore"}
        self.declared_kinds = {name: kinds[name] for name in names if name in kinds}
        self.declared_target = LABEL if labels else None
        self.note(
            f"Read each message as one row{f', and its folder or mailbox as its {LABEL!r}' * bool(labels)}."
        )
        self._styles = {}
        self._kept: list[tuple[Callable[[], BinaryIO], float]] | None = None

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        for table, progress in self._decode_and_keep() if self._kept is None else self._read_kept():
            yield Chunk(
                table.select(self.wanted(columns)), partial(_locate, table[FILE].to_pylist()), progress
            )

    def _read_kept(self) -> Iterator[tuple[pa.Table, float]]:
        for opener, progress in self._kept or ():
            with opener() as stream:
                yield pa.ipc.open_stream(stream.read()).read_all(), progress

    def _decode_and_keep(self) -> Iterator[tuple[pa.Table, float]]:
        spool, kept = Spool(), []
        for rows, progress in self._runs_of_rows():
            names = list(rows[0])
            table = pa.Table.from_arrays([strings([row[name] for row in rows]) for name in names], names)
            with pa.ipc.new_stream(stream := io.BytesIO(), table.schema) as writer:
                writer.write_table(table)
            stream.seek(0)
            kept.append((spool.add(stream), progress))
            yield table, progress
        self._kept = kept

    def _runs_of_rows(self) -> Iterator[tuple[list[dict[str, str]], float]]:
        rows, size = [], 0
        for number, place in enumerate(self._places):
            label = {LABEL: self._labels[number]} if self._labels else {}
            for where, raw, share in self._messages(place):
                rows.append({FILE: where} | read_message(raw).cells(self.texts) | label)
                size += sum(map(len, rows[-1].values()))
                if size >= _CHUNK_CHARACTERS:
                    yield rows, (number + share) / len(self._places)
                    rows, size = [], 0
        if rows:
            yield rows, 1.0

    def _messages(self, place: Place) -> Iterator[tuple[str, bytes, float]]:
        """Where each of a file's messages is, its bytes, and the share of the file read."""
        file = place.file
        try:
            many = not place.is_one_message and is_mailbox(file.head(OPENING_BYTES))
            whole = b"" if many else file.head(MESSAGE_BYTES)
        except PusuError as error:  # a mail program may have moved it meanwhile
            if len(self._places) == 1:
                raise
            self.note(f"{error} It was skipped.")
            return
        if many:
            for number, (raw, share) in enumerate(_split(file), 1):
                yield f"{file.name}, message {number}", raw, share
        elif whole.strip():
            yield file.name, whole, 1.0
        else:
            self.note("Skipped files that were empty.")


def _split(file: File) -> Iterator[tuple[bytes, float]]:
    """The messages of an mbox. The `mailbox` module needs a plain file, and cuts at any line of "From …"."""
    rest = b""
    for piece, share in file.pieces(CHUNK_BYTES):
        *complete, rest = _NEXT_MESSAGE.split(rest + piece)
        yield from ((raw, share) for raw in complete if raw.strip())
        if len(rest) > MESSAGE_BYTES + _ENVELOPE_BYTES:
            rest = rest[:MESSAGE_BYTES] + rest[-_ENVELOPE_BYTES:]
    yield rest, 1.0


def _locate(files: list[str], row: int) -> str:
    return files[row]
