"""Which encoding a text file is in: UTF-8 unless it cannot be, then chardet's choice, if that is clear."""

from __future__ import annotations

import codecs
import re
from collections.abc import Sequence
from typing import NamedTuple

from pusu.errors import PusuError, shorten
from pusu.io.files.paths import File
from pusu.wording import option

# Of encodings that read a sample alike, the one listed first is taken: the rest of the file may differ.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("gb18030", "big5hkscs", "cp932", "euc_jis_2004", "cp949"),
)

# chardet's confidence is a likeness to prose, so it is low for a table even when the guess is right. The bars
# were set on tables and texts in 25 languages, where wrong guesses fell below one or had a close rival.
_LEAST_CONFIDENCE = 0.03
_LEAST_CONFIDENCE_IF_LATIN = 0.15  # a few Western names often pass for Czech, Turkish or Latvian
_LEAST_LEAD = 1.5  # times the confidence in any encoding that gives other text
_WESTERN, _OTHER_LATIN = "cp1252", ("cp1250", "cp1254", "cp1257")

_SHOWN_READINGS = 3
_PIECE_BYTES, _SAMPLE_BYTES = 2**16, 2**20


class _Reading(NamedTuple):
    encoding: str
    confidence: float
    text: str


def shows_encoding(piece: bytes) -> bool:
    """ASCII says nothing about the encoding, and the first accent may be far down."""
    return not piece.isascii() or _is_wide(piece)


def is_utf8(data: bytes) -> bool:
    """Whether bytes are UTF-8, but for stray ones. Other encodings seldom form its sequences by chance."""
    text = data.decode(errors="ignore")
    stray_bytes = len(data) - len(text.encode())
    sequences = len(text) - len(text.encode("ascii", "ignore"))
    return sequences >= max(stray_bytes, 1)


def guess_encoding(file: File) -> str:
    """The encoding of a file whose start is not UTF-8. A doubtful guess is refused."""
    sample = _sample(file)
    if is_utf8(sample):  # decoding then names the line of the stray byte
        return "utf-8"
    readings = _readings(sample if _is_wide(sample) else _cells_beyond_ascii(sample))
    if not readings:
        raise PusuError(
            f"{file.name} is not text, Parquet or an Excel workbook. "
            f"Save it as CSV, or if it is text, name its encoding with {option('encoding')}."
        )
    if not _is_clear(*readings):
        raise PusuError(
            f"{file.name}, line {_first_line_beyond_ascii(file):,} is not UTF-8, "
            f"and the encoding is in doubt. Give {_choices(readings)}. Or save the file as UTF-8."
        )
    return readings[0].encoding


def codec_named(encoding: str) -> str:
    try:
        "".encode(encoding)  # unlike lookup, refuses codecs such as "zip"
        return codecs.lookup(encoding).name
    except LookupError:
        raise PusuError(
            f"There is no encoding {encoding!r}. Give a name such as utf-8, gb18030 or cp1252."
        ) from None


def _is_wide(data: bytes) -> bool:
    """Whether bytes look like UTF-16 or UTF-32, which write ASCII with zero bytes."""
    return b"\0" in data[:64] or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def _sample(file: File) -> bytes:
    sample = b""
    for piece, _ in file.pieces(_PIECE_BYTES):
        if shows_encoding(piece):
            sample += piece
        if len(sample) >= _SAMPLE_BYTES:
            break
    return sample


def _cells_beyond_ascii(sample: bytes) -> bytes:
    """Each such cell once. chardet scores only 16 kB, in which numbers and repeats would drown them."""
    cells = dict.fromkeys(re.split(rb"[\r\n\t,;]+", sample))
    return b" ".join(cell for cell in cells if not cell.isascii())


def _readings(sample: bytes) -> list[_Reading]:
    """The different texts that a sample could be, the likeliest first."""
    import chardet

    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        include_encodings=_ENCODINGS,
        no_match_encoding=None,
        compat_names=False,
    )
    confidences = {guess["encoding"]: guess["confidence"] for guess in guesses}
    readings: dict[str, _Reading] = {}
    for encoding in filter(confidences.__contains__, _ENCODINGS):
        text = sample.decode(encoding, "replace")
        first = readings.get(text, _Reading(encoding, 0, text))
        readings[text] = first._replace(confidence=max(first.confidence, confidences[encoding]))
    return sorted(readings.values(), key=lambda reading: -reading.confidence)


def _is_clear(best: _Reading, *rivals: _Reading) -> bool:
    if best.encoding == _WESTERN:  # a lone £ or é earns no confidence, so it is enough that nothing beats it
        return True
    least = _LEAST_CONFIDENCE_IF_LATIN if best.encoding in _OTHER_LATIN else _LEAST_CONFIDENCE
    return best.confidence >= max([least, *(_LEAST_LEAD * rival.confidence for rival in rivals)])


def _first_line_beyond_ascii(file: File) -> int:
    line = 1
    for piece, _ in file.pieces(_PIECE_BYTES):
        ascii_start = re.split(rb"[\x80-\xff]", piece, maxsplit=1)[0]
        line += ascii_start.count(b"\n" if b"\n" in piece else b"\r")
        if not piece.isascii():
            break
    return line


def _choices(readings: Sequence[_Reading]) -> str:
    """A remedy that shows what the likeliest encodings make of the text, so that its owner can choose."""
    best, *rivals = readings
    rivals.sort(key=lambda rival: rival.encoding != _WESTERN)  # the commonest is always offered
    return ", or ".join(
        f"{option('encoding', reading.encoding)} if it holds {shorten(_words_beyond_ascii(reading.text))}"
        for reading in [best, *rivals][:_SHOWN_READINGS]
    )


def _words_beyond_ascii(text: str) -> str:
    return " ".join(word for word in text.split(" ") if not word.isascii())
