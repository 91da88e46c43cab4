"""Texts that share nearly all their words, by MinHash (Broder, 1997).

The least hash of two sets' members is the same as often as their Jaccard similarity says. Only texts whose
signatures agree in a whole band are compared.
"""

import numpy as np

from pusu.kernels.counts import drop_repeats
from pusu.kernels.minhash import least_hashes
from pusu.runtime.arrays import lengths_to_indptr, splitmix64
from pusu.schema.typed import Texts
from pusu.schema.words import Tokenizer
from pusu.statistics.vocabulary import Vocabulary

_BANDS, _HASHES_PER_BAND = 12, 3
_CLOSE, _LOOSE = 0.72, 0.45  # similarities; two copies that each changed a word in eight have 0.6
_COMMON_SHARE, _FEWEST_COMMON_ROWS = 0.1, 20  # a word in more of the rows, such as "the" or "RT", is left out
_FEWEST_WORDS = 4  # shorter texts coincide by chance, so they need the same label too
_FACTORS = splitmix64(np.arange(_BANDS * _HASHES_PER_BAND)) | np.uint64(1)


def similar_texts(texts: Texts, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of rows, as (2, pairs), that are closely alike; and with those that are loosely alike."""
    signatures, n_words = _signatures(texts)
    rows = np.flatnonzero(n_words)
    salts = np.where(n_words < _FEWEST_WORDS, labels, 0).astype(np.uint64)[rows]
    candidates = []
    for band in np.split(signatures[rows], _BANDS, axis=1):
        keys = band.astype(np.uint64) @ _FACTORS[:_HASHES_PER_BAND] + salts
        order = np.argsort(keys, kind="stable")
        same = np.flatnonzero(np.diff(keys[order]) == 0)
        candidates.append(rows[np.array([order[same], order[same + 1]])])
    pairs = np.hstack(candidates)
    similarities = (signatures[pairs[0]] == signatures[pairs[1]]).mean(axis=1)
    close, long = similarities >= _CLOSE, n_words[pairs].min(axis=0) >= _FEWEST_WORDS
    return pairs[:, close], pairs[:, close | (long & (similarities >= _LOOSE))]


def _signatures(texts: Texts) -> tuple[np.ndarray, np.ndarray]:
    """As (rows, hashes), and the number of words that each row's was made from."""
    words, n_words = _telling_words(texts)
    hashes = splitmix64(np.arange(words.max(initial=0) + 1)).astype(np.uint32).take(words)
    least = np.full((len(n_words), len(_FACTORS)), np.iinfo(np.uint32).max, np.uint32)
    lower = least_hashes.for_workload(len(hashes) * len(_FACTORS))
    lower(lengths_to_indptr(n_words), hashes, _FACTORS.astype(np.uint32), least)
    return least, n_words


def _telling_words(texts: Texts) -> tuple[np.ndarray, np.ndarray]:
    """Each row's different words in turn, without common ones unless it has no other; and how many it has."""
    vocabulary, parts, lengths = Vocabulary(), [], []
    for data, spans, indptr in Tokenizer().spans(texts):
        found = vocabulary.find(data, spans, grow=True)
        indptr = drop_repeats.for_workload(4 * len(found))(indptr, found)
        parts.append(found[: indptr[-1]])
        lengths.append(np.diff(indptr))
    words, n_words = np.concatenate(parts), np.concatenate(lengths)
    rows = np.repeat(np.arange(len(n_words), dtype=np.int32), n_words)
    rare = (np.bincount(words) <= max(_FEWEST_COMMON_ROWS, _COMMON_SHARE * len(n_words))).take(words)
    n_rare = np.bincount(rows[rare], minlength=len(n_words))
    return words[rare | (n_rare == 0).take(rows)], np.where(n_rare > 0, n_rare, n_words)
