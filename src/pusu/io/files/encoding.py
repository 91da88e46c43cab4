"""Which encoding a text file is in: UTF-8 unless it cannot be, and then chardet's choice if it is sure."""

import codecs
import re
from typing import NamedTuple

lazy import chardet

from pusu.errors import PusuError, shorten
from pusu.io.files.paths import File
from pusu.io.source import CHUNK_BYTES
from pusu.wording import option

# Of encodings that read a piece alike, the one listed first is taken: the rest of the file may differ.
_ENCODINGS = (
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    "iso8859-2",
    *("gb18030", "big5hkscs", "cp932", "euc_jis_2004", "cp949"),
)
# On tables and texts in 25 languages, each wrong guess had less confidence than this, or a closer rival.
_LEAST_CONFIDENCE, _LEAST_LEAD = 0.05, 1.35
_SHOWN_READINGS, _ALWAYS_SHOWN = 2, ("cp1252", "gb18030")
# UTF-16 and UTF-32 write most alphabets with these bytes, and ISO-2022 shifts with them.
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1b]")
_UNUSED_IN_ISO = re.compile(rb"[\x80-\x9f]")  # ISO 8859 decodes these, but to controls that no text holds
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_JUDGED_BYTES, _WIDE_CONTROL_SHARE = 64, 0.25


class UnknownEncodingError(UnicodeDecodeError):
    """Its `reason` ends a sentence that starts with the file and the line."""


class _Reading(NamedTuple):
    encoding: str
    confidence: float
    text: str


def encoding_of(piece: bytes, so_far: str | None) -> str | None:
    """A file's encoding, given one more piece of it. ASCII shows none."""
    wide = _is_wide(piece)
    if (so_far or "").startswith("utf") or (piece.isascii() and not wide):
        return so_far
    utf8 = not wide and _is_utf8(piece)
    if not so_far and utf8:
        return "utf-8"
    if so_far and not utf8:
        return so_far
    # chardet reads only the start of what it is given, and the first accent may be far down.
    plain = b"" if wide else re.split(rb"[\x80-\xff]", piece, maxsplit=1)[0]
    start = max(plain.rfind(b"\n"), plain.rfind(b"\r")) + 1
    if so_far:
        reason = f"is UTF-8, but earlier lines look like {so_far}. Save the whole file in one encoding."
        raise UnknownEncodingError("utf-8", piece, start, start, reason)
    match _readings(piece[start:]):
        case [only]:
            return only.encoding
        case [best, *rivals] if best.confidence >= max(
            [_LEAST_CONFIDENCE, *(_LEAST_LEAD * rival.confidence for rival in rivals)]
        ):
            return best.encoding
        case []:
            reason = (
                "is not text, nor is the file Parquet or a workbook. "
                f"Save it as CSV, or if it is text, name its encoding with {option('encoding')}."
            )
        case readings:
            common = [reading for reading in readings[_SHOWN_READINGS:] if reading.encoding in _ALWAYS_SHOWN]
            choices = ", or ".join(map(_choice, readings[:_SHOWN_READINGS] + common))
            reason = f"is not UTF-8, and the encoding is in doubt. Give {choices}. Or save the file as UTF-8."
    raise UnknownEncodingError("utf-8", piece, start, start, reason)


def encoding_among_others(file: File, given: str | None) -> str | None:
    """The encoding for one of several files. The `given` one is for those that do not show their own."""
    if not given:
        return None
    codec_named(given)  # a wrong name is refused even if no file needs it
    decoder, plain, controls = codecs.getincrementaldecoder("utf-8")(), True, False
    for count, (piece, _) in enumerate(file.pieces(CHUNK_BYTES)):
        if not count and piece.startswith(_WIDE_MARKS):
            return "utf-32" if piece.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)) else "utf-16"
        try:
            decoder.decode(piece, not piece)
        except UnicodeError:
            return given
        plain = plain and piece.isascii()
        controls = controls or (plain and _CONTROL.search(piece) is not None)
    return given if plain and controls else "utf-8"


def codec_named(encoding: str) -> str:
    try:
        "".encode(encoding)  # unlike lookup, refuses codecs such as "zip"
        return codecs.lookup(encoding).name
    except LookupError:
        raise PusuError(
            f"There is no encoding {encoding!r}. Give a name such as utf-8, gb18030 or cp1252."
        ) from None


def _is_wide(piece: bytes) -> bool:
    """Whether this may be UTF-16 or UTF-32, and is not UTF-8 with a stray zero byte."""
    head = piece[:_JUDGED_BYTES]
    crowded = len(_CONTROL.findall(head)) >= _WIDE_CONTROL_SHARE * len(head)
    return head.startswith(_WIDE_MARKS) or (b"\0" in head and (crowded or not _is_utf8(piece)))


def _is_utf8(data: bytes) -> bool:
    """Whether sound UTF-8 characters are at least as many as stray bytes, which decoding then refuses."""
    text = data.decode(errors="ignore")
    return len(text) - len(text.encode("ascii", "ignore")) >= len(data) - len(text.encode())


def _readings(data: bytes) -> list[_Reading]:
    """The different texts that the bytes could be, the likeliest first."""
    guesses = chardet.detect_all(
        data, ignore_threshold=True, include_encodings=_ENCODINGS, no_match_encoding=None, compat_names=False
    )
    confidences = {guess["encoding"]: guess["confidence"] for guess in guesses}
    if not any(confidences):
        return []
    for common in _ALWAYS_SHOWN:  # chardet passes over Chinese where there is little of it
        if "\ufffd" not in data.decode(common, "replace")[:-1]:
            confidences.setdefault(common, 0)
    readings: dict[str, _Reading] = {}
    for encoding in filter(confidences.__contains__, _ENCODINGS):
        text = data.decode(encoding, "replace")
        if encoding.startswith("iso") and _UNUSED_IN_ISO.search(data):
            continue
        first = readings.get(text, _Reading(encoding, 0, text))
        readings[text] = first._replace(confidence=max(first.confidence, confidences[encoding]))
    return sorted(readings.values(), key=lambda reading: -reading.confidence)


def _choice(reading: _Reading) -> str:
    words = dict.fromkeys(
        word for word in re.split(r"[\s,;]+", reading.text, flags=re.A) if not word.isascii()
    )
    return f"{option('encoding', reading.encoding)} if it holds {shorten(' '.join(words))}"
