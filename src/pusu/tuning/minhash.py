"""Texts that share nearly all their words, by MinHash (Broder, 1997).

The least hash of two sets' members is the same as often as their Jaccard similarity says. Only texts whose
signatures agree in a whole band are compared.
"""

from __future__ import annotations

import numpy as np

from pusu.kernels.counts import drop_repeats
from pusu.runtime.arrays import splitmix64
from pusu.schema.typed import Texts
from pusu.schema.words import Tokenizer
from pusu.statistics.vocabulary import Vocabulary

_BANDS, _HASHES_PER_BAND = 12, 3
_LEAST_SIMILARITY = 0.72
_FEWEST_WORDS = 4  # shorter texts coincide by chance, so they need the same label too
_FACTORS = splitmix64(np.arange(_BANDS * _HASHES_PER_BAND)) | np.uint64(1)


def similar_texts(texts: Texts, labels: np.ndarray) -> np.ndarray:
    """Pairs of rows, as (2, pairs)."""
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
    return pairs[:, (signatures[pairs[0]] == signatures[pairs[1]]).mean(axis=1) >= _LEAST_SIMILARITY]


def _signatures(texts: Texts) -> tuple[np.ndarray, np.ndarray]:
    """As (rows, hashes), and each row's number of different words."""
    vocabulary, parts, n_words = Vocabulary(), [], []
    for data, spans, indptr in Tokenizer().spans(texts):
        words = vocabulary.find(data, spans, grow=True)
        indptr = drop_repeats.for_workload(4 * len(words))(indptr, words)
        hashes = splitmix64(words[: indptr[-1]].astype(np.int64)).astype(np.uint32)
        filled = np.flatnonzero(np.diff(indptr))
        least = np.zeros((len(_FACTORS), len(indptr) - 1), np.uint32)
        for own, factor in zip(least, _FACTORS.astype(np.uint32), strict=True) if len(filled) else ():
            own[filled] = np.minimum.reduceat(hashes * factor, indptr[filled])
        parts.append(least.T)
        n_words.append(np.diff(indptr))
    return np.vstack(parts), np.concatenate(n_words)
