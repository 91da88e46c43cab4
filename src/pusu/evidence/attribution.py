"""Which word of a text each of its terms is credited to.

A stem or a run of letters goes to its word, and a phrase or a pair is split evenly between its words. Where
each character is a token, two that usually go together are taken as one word.
"""

import re
import unicodedata

import numpy as np

from pusu.distributions.posterior import TINY
from pusu.evidence.bags import Words
from pusu.kernels.counts import drop_repeats
from pusu.kernels.reasons import count_repeats, order_by_group
from pusu.kernels.tokens import INVISIBLE, ROLE
from pusu.runtime.arrays import concat_ranges, lengths_to_indptr
from pusu.schema.typed import Texts
from pusu.schema.words import FOLDING, UNSPACED_BYTES, Block, Tokenizer, fold, is_unspaced, words_of
from pusu.statistics.sparse_counts import SparseCounts, TermMatrix
from pusu.statistics.vocabulary import Vocabulary

_WORDS = 0  # the block that comes first
_TWO_CHARACTERS = 2 * UNSPACED_BYTES + 1  # in bytes, with the space between them
_FIRST_WIDE_BYTE = 0xE0  # in UTF-8, this and above start a character of three bytes or more
_PAIRING_ROUNDS = 3
# Hangul vowels and finals, and half-width voicing marks, join the character before them without being marks.
_JOINING = re.compile("[\u1160-\u11ff\uff9e\uff9f]")


def word_terms(blocks: tuple[Block, ...], counts: SparseCounts) -> np.ndarray:
    """The terms that a reader would call words. Where each character is a token, those are bigrams too."""
    chosen = counts.groups == _WORDS
    if counts.vocabulary and "bigrams" in blocks:
        data, offsets = counts.vocabulary.strings
        two_characters = (data[offsets[:-1]] >= _FIRST_WIDE_BYTE) & (np.diff(offsets) == _TWO_CHARACTERS)
        chosen |= (counts.groups == blocks.index("bigrams")) & two_characters
    return np.flatnonzero(chosen)


def words_in(
    texts: Texts, tokenizer: Tokenizer, counts: SparseCounts, once: bool, strangers: Vocabulary
) -> tuple[Words, np.ndarray]:
    """Each row's known words, and each token's place among those, or -1. `once` counts a term once a row.

    A new word whose letters or stem are known is added to `strangers`, and numbered after all terms.
    """
    assert counts.vocabulary
    pieces, n_rows, n_words = [], 0, 0
    for data, spans, indptr in tokenizer.spans(texts, traced=True):
        terms = TermMatrix(indptr, counts.vocabulary.find(data, spans, False))
        words, lines = _words(tokenizer.blocks, counts, once, strangers, data, spans, terms)
        shares = (np.diff(words.shares.indptr), words.shares.indices, words.shares.data)
        if once:
            indptr = drop_repeats.for_workload(4 * len(terms.indices))(indptr, terms.indices)
        lines, encoded = (
            np.where(lines < 0, -1, lines + n_words),
            (np.diff(indptr), terms.indices[: indptr[-1]]),
        )
        pieces.append((words.rows + n_rows, words.heads, words.times, *shares, lines, *encoded))
        n_rows, n_words = n_rows + len(indptr) - 1, n_words + len(words.rows)
    rows, heads, times, lengths, indices, amounts, lines, sizes, found = map(
        np.concatenate, zip(*pieces, strict=True)
    )
    all_shares = TermMatrix(lengths_to_indptr(lengths), indices, amounts)
    return Words(rows, heads, times, all_shares, TermMatrix(lengths_to_indptr(sizes), found)), lines


def _words(
    blocks: tuple[Block, ...],
    counts: SparseCounts,
    once: bool,
    strangers: Vocabulary,
    data: np.ndarray,
    spans: np.ndarray,
    found: TermMatrix,
) -> tuple[Words, np.ndarray]:
    """`words_in` for one buffer. `found` has the term of each of its spans."""
    size, terms = max(1, len(counts.groups)), found.indices
    rows = np.repeat(np.arange(len(found.indptr) - 1), np.diff(found.indptr))
    is_token = spans[:, 2] == _WORDS
    tokens, token_rows, heads = spans[is_token, :3], rows[is_token], terms[is_token]

    # Each known term is shared evenly among the tokens that it covers.
    tokens_before = lengths_to_indptr(np.bincount(token_rows, minlength=len(found.indptr) - 1))
    known = terms >= 0
    spans, terms, rows = spans[known], terms[known], rows[known]
    firsts, reaches = tokens_before[rows] + spans[:, 3] - 1, spans[:, 4] - spans[:, 3]
    is_pair = np.array([block == "pairs" for block in blocks]).take(spans[:, 2])
    lengths = np.where(is_pair, 2, reaches + 1)
    amounts = 1 / lengths
    if once:
        amounts /= count_repeats.for_workload(3 * len(known))(found.indptr, found.indices, size)[known]
    covered, sources = concat_ranges(firsts, lengths), np.repeat(np.arange(len(terms)), lengths)
    covered[np.cumsum(lengths) - 1] = firsts + reaches  # the second of a pair is further on

    # Each token is named by its word, and two characters by their bigram.
    new = np.unique(covered[heads[covered] < 0])
    heads[new] = size + strangers.find(data, np.ascontiguousarray(tokens[new]), grow=True)
    n_terms, size = size, size + strangers.size
    times = np.ones(len(heads))
    if "bigrams" in blocks:
        pairs = (spans[:, 2] == blocks.index("bigrams")) & (lengths == 2) & (spans[:, 1] == _TWO_CHARACTERS)
        joinable = is_unspaced(data, tokens[:, 0]) & (heads >= 0) & (heads < n_terms)
        for at, joined in _joined(counts, joinable, heads, firsts[pairs], terms[pairs]):
            heads[at], times[at] = joined, 0.5

    # A row's tokens of one name are one line.
    named = heads >= 0
    lines = np.full(len(heads), -1)
    keys, lines[named] = np.unique((token_rows * size + heads)[named], return_inverse=True)
    credited = lines[covered]
    indptr = lengths_to_indptr(np.bincount(credited, minlength=len(keys)))
    sources = sources[order_by_group.for_workload(len(credited))(credited, indptr)]
    shares = TermMatrix(indptr, terms[sources], amounts[sources])
    return Words(keys // size, keys % size, np.bincount(lines[named], times[named], len(keys)), shares), lines


def _joined(
    counts: SparseCounts, unspaced: np.ndarray, heads: np.ndarray, firsts: np.ndarray, bigrams: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Tokens and the bigrams that they join. Of two that overlap, the one that holds together better wins."""
    fitting = unspaced[firsts] & unspaced[firsts + 1]
    firsts, bigrams = firsts[fitting], bigrams[fitting]
    asked, places = np.unique([bigrams, heads[firsts], heads[firsts + 1]], return_inverse=True)
    entries = counts.entries(asked)
    both, left, right = np.bincount(entries.terms, entries.counts, len(asked))[places.reshape(3, -1)]
    # Place i + 1 is the bond between tokens i and i + 1.
    bonds, joins = np.zeros(len(heads) + 2), np.zeros(len(heads), heads.dtype)
    bonds[firsts + 1], joins[firsts] = (both > 1) * both**2 / np.maximum(left * right, TINY), bigrams
    chosen = []
    for _ in range(_PAIRING_ROUNDS):
        best = np.flatnonzero((bonds[1:-1] > bonds[:-2]) & (bonds[1:-1] >= bonds[2:]))
        bonds[best] = bonds[best + 1] = bonds[best + 2] = 0
        chosen += [(best, joins[best]), (best + 1, joins[best])]
    return chosen


def located(texts: Texts, tokenizer: Tokenizer) -> tuple[str, list[tuple[int, int]]]:
    """One row's text as it was written, and where each of its tokens starts and ends."""
    strings = texts.strings
    written = [strings.bytes_at(at).decode(errors="replace") for at in range(len(strings.offsets) - 1)]
    if texts.indptr is not None:
        written = [token for token in written if token]
        starts = lengths_to_indptr(np.array([len(token) + 1 for token in written], np.int64)).tolist()
        return " ".join(written), [(at, at + len(token)) for at, token in zip(starts, written, strict=False)]
    text, tokens = written[0], words_of(written[0], tokenizer.signs)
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
            if FOLDING[ord(character)] & ROLE != INVISIBLE:
                characters.append(character)
                origins.append((low, high))
    return "".join(characters), origins
