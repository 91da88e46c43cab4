"""What a word is, in any script."""

import re
import string
import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

import numpy as np

from pusu.cells.values import caseless
from pusu.kernels import tokens
from pusu.kernels.tokens import ALONE, GAP, INVISIBLE, LETTER, PUNCTUATION, ROLE, SYMBOL, UNSTABLE
from pusu.runtime.arrays import lengths_to_indptr
from pusu.runtime.strings import Strings
from pusu.schema.stable_hashes import hash_tokens
from pusu.schema.typed import Texts

Block = Literal["words", "bigrams", "trigrams", "stems", "openings", "letters", "pairs"]
# Which signs are tokens: none; !, ?, %, currency signs and emoji; or those and all punctuation.
type Signs = Literal["none", "symbols", "all"]
_LAST_ROLES: dict[Signs, int] = {"none": ALONE, "symbols": SYMBOL, "all": PUNCTUATION}
BLOCKS: dict[Block, int] = {
    "words": tokens.WORDS,
    "bigrams": tokens.BIGRAMS,
    "trigrams": tokens.TRIGRAMS,
    "stems": tokens.STEMS,
    "openings": tokens.OPENINGS,
    "letters": tokens.LETTERS,
    "pairs": tokens.PAIRS,
}

# Scripts written without spaces, and Hangul: each character is a token.
_UNSPACED = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1100, 0x11FF),  # Hangul letters
    (0x1780, 0x17FF),  # Khmer
    (0x2E80, 0x9FFF),  # kana, Han
    (0xAC00, 0xD7FF),  # Hangul syllables
    (0xF900, 0xFAFF),
    (0x20000, 0x3FFFF),
)
UNSPACED = "".join(f"{chr(low)}-{chr(high)}" for low, high in _UNSPACED)  # for a regular expression
UNSPACED_BYTES = 3  # of most such characters, in UTF-8
# A piece of this many bytes stays in the processor's cache through all the steps.
_PIECE_BYTES = 2**17

# Filled in as characters are met. Untouched pages of it take no memory.
FOLDING = np.zeros(2**21, np.int64)
_known: set[str] = set()
_gaps: dict[int, str] = {}  # replaced before normalising, which would turn a lone accent into a word
_STRETCH = re.compile(rb"(?s).{1,1000}[^ ]*")
_LONE_LETTERS = re.compile("([\u3131-\u318e\uffa0-\uffdc]+)")


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", caseless(unicodedata.normalize("NFKC", text)))


def _role(character: str) -> int:
    point, category = ord(character), unicodedata.category(character)
    if category == "Cf" or 0xFE00 <= point <= 0xFE0F:
        return INVISIBLE
    if category[0] in "LMN" or character == "_":
        return ALONE if any(low <= point <= high for low, high in _UNSPACED) else LETTER
    if character in "!?%" or category in ("Sc", "So"):
        return SYMBOL
    return PUNCTUATION if character in string.punctuation else GAP


def _entry(character: str) -> int:
    folded = fold(character)
    roles = {_role(part) for part in folded}
    role, encoded = min(roles), folded.encode()
    if roles in ({GAP}, {INVISIBLE}) or folded[0] == " ":
        return role
    if len(folded) > 1 and (roles != {LETTER} or len(encoded) > 5):
        return GAP | UNSTABLE  # normalising the row replaces it by its parts
    if unicodedata.category(folded[0])[0] == "M" or 0x1160 <= ord(character) <= 0x11FF:
        role |= UNSTABLE
    return int.from_bytes(encoded, "little") << 16 | len(encoded) << 8 | role


FOLDING[:128] = [_entry(chr(point)) for point in range(128)]


def _learn(text: str) -> None:
    for character in set(text) - _known:
        FOLDING[ord(character)] = entry = _entry(character)
        if entry == GAP:
            _gaps[ord(character)] = " "
        _known.add(character)


def _normalised(raw: bytes) -> bytes:
    """A stretch of text, folded, once all its characters are in the table."""
    if raw.isascii():
        return raw
    original = raw.decode(errors="replace")
    _learn(original)
    # Normalising would join letters such as ㅋㅠ, which the table keeps apart.
    runs = _LONE_LETTERS.split(original.translate(_gaps))
    folded = "".join(run if place % 2 else fold(run) for place, run in enumerate(runs))
    _learn(folded)
    return folded.encode()


def is_unspaced(data: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Whether the character at each start in a padded buffer is a three-byte token by itself."""
    first, second, third = (data[starts + place].astype(np.int64) for place in range(UNSPACED_BYTES))
    points = (first & 0x0F) << 12 | (second & 0x3F) << 6 | third & 0x3F  # UTF-8: 1110xxxx 10xxxxxx 10xxxxxx
    return (first >> 4 == 0b1110) & (FOLDING[points] & ROLE == ALONE)


def _settled(texts: Strings, doubtful: np.ndarray) -> Strings:
    """The texts with the doubtful ones normalised."""
    parts: list[bytes | memoryview] = []
    lengths, done = np.diff(texts.offsets), texts.offsets[0]
    for row in np.flatnonzero(doubtful).tolist():
        # In stretches, so that one odd character does not slow a whole book.
        text = b"".join(map(_normalised, _STRETCH.findall(texts.bytes_at(row))))
        parts += [texts.data[done : texts.offsets[row]].data, text]
        lengths[row], done = len(text), texts.offsets[row + 1]
    parts.append(texts.data[done : texts.offsets[-1]].data)
    return Strings(
        np.frombuffer(b"".join(parts), np.uint8),
        lengths_to_indptr(lengths),
    )


class Tokenizer:
    """Cuts texts into the terms of some blocks. Each of its `signs` is a token by itself."""

    def __init__(self, blocks: tuple[Block, ...] = ("words",), signs: Signs = "none") -> None:
        self.blocks, self.signs, self.last_role = blocks, signs, _LAST_ROLES[signs]
        self.codes = np.array([BLOCKS[block] for block in blocks], np.int64)

    def spans(
        self, texts: Texts, hashes: list[np.ndarray] | None = None, traced: bool = False
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For one run of rows after another: a buffer, the spans of its terms, and each row's first span.

        The hashes of each run's rows of tokens are appended to `hashes`. A `traced` span also has its tokens.
        """
        strings, indptr = texts.strings, texts.indptr
        ends = strings.offsets if indptr is None else strings.offsets[indptr]
        cuts = np.searchsorted(ends, np.arange(ends[0] + _PIECE_BYTES, ends[-1], _PIECE_BYTES))
        steps = 3 * int(ends[-1] - ends[0])
        for low, high in pairwise(sorted({0, *cuts.tolist(), len(ends) - 1})):
            if indptr is None:
                out, starts, firsts = self._split(
                    Strings(strings.data, strings.offsets[low : high + 1]), steps
                )
            else:
                out, starts, firsts = tokens.join_tokens.for_workload(steps)(*strings, indptr[low : high + 1])
            if hashes is not None:
                hashes.append(hash_tokens(out, starts[firsts]))
            cut = tokens.cut_blocks.for_workload(int(firsts[-1]) * len(self.codes) ** 2)
            yield cut(out, starts, firsts, self.codes, 5 if traced else 3)

    def _split(self, texts: Strings, steps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        split = tokens.split_texts.for_workload(steps)
        out, starts, firsts, doubtful = split(*texts, FOLDING, self.last_role)
        if doubtful.any():
            out, starts, firsts, _ = split(*_settled(texts, doubtful), FOLDING, self.last_role)
        return out, starts, firsts


def words_of(text: str, signs: Signs = "none") -> list[str]:
    texts = Texts(Strings.of([text]), None, np.ones(1, bool))
    out, spans, _ = next(Tokenizer(signs=signs).spans(texts))
    return [out[start : start + length].tobytes().decode() for start, length, _ in spans.tolist()]
