"""One text from bytes to probabilities in a single call, since calling costs more than the work."""

import numpy as np

from pusu.kernels.counts import drop_repeats
from pusu.kernels.lookup import find_spans
from pusu.kernels.scores import add_term_scores
from pusu.kernels.softmax import softmax
from pusu.kernels.tokens import cut_blocks, split_texts
from pusu.runtime.jit import kernel


@kernel
def classify_text(
    folding: np.ndarray,
    last_role: int,
    blocks: np.ndarray,
    once: bool,
    slots: np.ndarray,
    bits: int,
    text: np.ndarray,
    offsets: np.ndarray,
    groups: np.ndarray,
    runs: np.ndarray,
    classes: np.ndarray,
    evidence: np.ndarray,
    defaults: np.ndarray,
    length_norm_power: float,
    start: np.ndarray,
    message: bytes,
    out: np.ndarray,
) -> bool:
    """Write the probabilities to `out` (1, classes). Returns False if the text first needs normalising.

    The arguments are those of the kernels that it calls, in order: of `split_texts` and `cut_blocks`, of
    `find_spans`, and of `add_term_scores`. They are not grouped, since Numba takes longer to check a tuple
    than this takes to run. `once` counts a term once, and `start` (classes,) is the scores of an empty text.
    """
    data, starts, firsts, doubtful = split_texts(
        np.frombuffer(message, np.uint8), np.array([0, len(message)]), folding, last_role
    )
    if doubtful[0]:
        return False
    data, spans, indptr = cut_blocks(data, starts, firsts, blocks, 3)
    terms = np.empty(len(spans), np.int32)
    find_spans(data, spans, slots, bits, text, offsets, groups, len(groups), False, terms)
    if once:
        indptr = drop_repeats(indptr, terms)
    for label in range(len(start)):
        out[0, label] = start[label]
    add_term_scores(indptr, terms, None, runs, classes, evidence, defaults, length_norm_power, out, firsts)
    softmax(out, 0, 1, start)
    return True
