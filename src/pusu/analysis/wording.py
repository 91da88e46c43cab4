"""Which word of a text each of its terms is credited to.

A stem goes to its word, and a phrase is split evenly between its words. Where each character is a token,
two that usually go together are taken as one word.
"""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple

import numpy as np

from pusu.kernels.tokens import ALONE, INVISIBLE
from pusu.model.features import Terms, Text
from pusu.runtime.arrays import concat_ranges, lengths_to_indptr
from pusu.schema.batch import Batch
from pusu.schema.words import FOLDING, fold, spans_of, words_of
from pusu.statistics.sparse_counts import SparseCounts

_PAIRING_ROUNDS = 3
# Hangul vowels and finals, and half-width voicing marks, join the character before them without being marks.
_JOINING = re.compile("[\u1160-\u11ff\uff9e\uff9f]")


class Words(NamedTuple):
    """Each row's different known words."""

    rows: np.ndarray
    heads: np.ndarray
    times: np.ndarray
    shares: Terms
    tokens: np.ndarray  # each token's place among the words, or -1


def words_in(feature: Text, tally: SparseCounts, batch: Batch) -> Words:
    assert tally.vocabulary
    strings, lists, _ = feature.read(batch)
    pieces, rows, words = [], 0, 0
    for data, spans, pointers in spans_of(strings, lists, feature.blocks, feature.symbols):
        terms = tally.vocabulary.find(data, spans, False)
        own = _words(feature, tally, data, spans, terms, pointers)
        tokens = np.where(own.tokens < 0, -1, own.tokens + words)
        lengths = np.diff(own.shares.pointers)
        pieces.append((own.rows + rows, own.heads, own.times, lengths, *own.shares[1:3], tokens))
        rows, words = rows + len(pointers) - 1, words + len(own.rows)
    owners, heads, times, lengths, terms, amounts, tokens = map(np.concatenate, zip(*pieces, strict=True))
    return Words(owners, heads, times, Terms(lengths_to_indptr(lengths), terms, amounts), tokens)


def _words(
    feature: Text,
    tally: SparseCounts,
    data: np.ndarray,
    spans: np.ndarray,
    terms: np.ndarray,
    pointers: np.ndarray,
) -> Words:
    size = max(1, len(tally.groups))
    rows = np.repeat(np.arange(len(pointers) - 1), np.diff(pointers))
    is_token = spans[:, 2] == feature.block_names.index("words")
    starts, token_rows, heads = spans[is_token, 0], rows[is_token], terms[is_token]
    tokens_before = lengths_to_indptr(np.bincount(starts, minlength=len(data)))

    known = terms >= 0
    spans, terms, rows = spans[known], terms[known], rows[known]
    firsts = tokens_before[spans[:, 0]]
    lengths = tokens_before[spans[:, 0] + spans[:, 1]] - firsts
    amounts = 1 / lengths
    if feature.once:
        _, places, repeats = np.unique(rows * size + terms, return_inverse=True, return_counts=True)
        amounts /= repeats[places]
    covered, sources = concat_ranges(firsts, lengths), np.repeat(np.arange(len(terms)), lengths)

    # An unknown word may still have a known stem.
    unnamed = heads[covered] < 0
    heads[covered[unnamed]] = terms[sources[unnamed]]
    times = np.ones(len(heads))
    if "bigrams" in feature.block_names:
        pairs = (spans[:, 2] == feature.block_names.index("bigrams")) & (lengths == 2) & (spans[:, 1] == 7)
        for at, joined in _joined(tally, _unspaced(data, starts), heads, firsts[pairs], terms[pairs]):
            heads[at], times[at] = joined, 0.5

    named = heads >= 0
    tokens = np.full(len(heads), -1)
    keys, tokens[named] = np.unique((token_rows * size + heads)[named], return_inverse=True)
    lines = tokens[covered]
    sources = sources[np.argsort(lines, kind="stable")]
    shares = Terms(
        lengths_to_indptr(np.bincount(lines, minlength=len(keys))), terms[sources], amounts[sources]
    )
    return Words(
        keys // size, keys % size, np.bincount(tokens[named], times[named], len(keys)), shares, tokens
    )


def _unspaced(data: np.ndarray, starts: np.ndarray) -> np.ndarray:
    first, second, third = (data[starts + place].astype(np.int64) for place in range(3))
    points = (first & 15) << 12 | (second & 63) << 6 | third & 63
    return (first >> 4 == 14) & (FOLDING[points] & 7 == ALONE)


def _joined(
    tally: SparseCounts, unspaced: np.ndarray, heads: np.ndarray, firsts: np.ndarray, bigrams: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Tokens and the bigrams that they join. Of two that overlap, the one that holds together better wins."""
    fitting = unspaced[firsts] & unspaced[firsts + 1]
    firsts, bigrams = firsts[fitting], bigrams[fitting]
    asked, places = np.unique([bigrams, heads[firsts], heads[firsts + 1]], return_inverse=True)
    entries = tally.entries(asked)
    both, left, right = np.bincount(entries.terms, entries.counts, len(asked))[places.reshape(3, -1)]
    # Place i + 1 is the bond between tokens i and i + 1.
    bonds, joins = np.zeros(len(heads) + 2), np.zeros(len(heads), heads.dtype)
    bonds[firsts + 1], joins[firsts] = (both > 1) * both**2 / np.maximum(left * right, 1e-300), bigrams
    chosen = []
    for _ in range(_PAIRING_ROUNDS):
        best = np.flatnonzero((bonds[1:-1] > bonds[:-2]) & (bonds[1:-1] >= bonds[2:]))
        bonds[best] = bonds[best + 1] = bonds[best + 2] = 0
        chosen += [(best, joins[best]), (best + 1, joins[best])]
    return chosen


def located(feature: Text, batch: Batch) -> tuple[str, list[tuple[int, int]]]:
    """One row's text as it was written, and where each of its tokens starts and ends."""
    strings, lists, _ = feature.read(batch)
    written = [strings.bytes_at(at).decode(errors="replace") for at in range(len(strings.offsets) - 1)]
    if lists is not None:
        written = [token for token in written if token]
        starts = lengths_to_indptr(np.array([len(token) + 1 for token in written], np.int64)).tolist()
        return " ".join(written), [(at, at + len(token)) for at, token in zip(starts, written, strict=False)]
    text, tokens = written[0], words_of(written[0], feature.symbols)
    folded, origins = _folded(text)
    places, at = [], 0
    for token in tokens:
        if (found := folded.find(token, at)) >= 0:
            at = found + len(token)
            places.append((origins[found][0], origins[at - 1][1]))
        else:
            places.append((0, 0))
    return text, places


def _folded(text: str) -> tuple[str, list[tuple[int, int]]]:
    """The text as it is read, and the stretch of the original that each of its characters came from."""
    starts = [
        at
        for at, character in enumerate(text)
        if not (at and (unicodedata.category(character)[0] == "M" or _JOINING.match(character)))
    ]
    characters, origins = [], []
    for low, high in zip(starts, [*starts[1:], len(text)], strict=False):
        for character in fold(text[low:high]):
            if FOLDING[ord(character)] & 7 != INVISIBLE:
                characters.append(character)
                origins.append((low, high))
    return "".join(characters), origins
