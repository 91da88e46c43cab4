"""An exact hash table over spans of bytes.

Every hash is cut to 56 bits, so Python's unbounded integers and Numba's wrapping ones agree.
"""

import numpy as np

from pusu.runtime.jit import inlined, kernel, prefetch, step
from pusu.runtime.strings import PADDING

_MIX = 0x2545F4914F6CDD1D
_KEY = 2**56 - 1
_TERM = 2**31 - 1
_AHEAD = 256


@step
def _words(data: np.ndarray) -> np.ndarray:
    """The eight bytes from each position, as one integer."""
    return np.lib.stride_tricks.as_strided(data[:8].view(np.int64), (len(data) - 7,), (1,))


@inlined
def _short_key(word: int, length: int) -> int:
    return word & _KEY >> (56 - 8 * min(length, 7))


@inlined
def _key(words: np.ndarray, start: int, length: int) -> int:
    """A short span's own bytes, or a long span's hash."""
    last = int(words[np.uint64(start + max(0, length - 8))])
    key, at = length, start
    while at < start + length - 8:
        key = (key ^ int(words[np.uint64(at)])) * _MIX >> 8 & _KEY
        key ^= key >> 29
        at += 8
    return _short_key(last, length) if length < 8 else (key ^ last) * _MIX >> 8 & _KEY


@inlined
def _tag(length: int, group: int) -> int:
    return (group << 4 | min(length, 8)) + 1


@inlined
def _home(key: int, tag: int, bits: int) -> int:
    return (key + (tag << 40) + tag) * _MIX >> (64 - bits) & ((1 << bits) - 1)


@kernel
def find_spans(
    data: np.ndarray,
    spans: np.ndarray,
    slots: np.ndarray,
    bits: int,
    text: np.ndarray,
    offsets: np.ndarray,
    groups: np.ndarray,
    size: int,
    grow: bool,
    terms: np.ndarray,
) -> tuple[int, int]:
    """Write each span's term number, or -1. Returns the spans done and the new size; it stops when full.

    A slot is a key, then tag << 31 | term. `text`, `offsets` and `groups` hold the `size` terms.
    """
    words, stored = _words(data), _words(text)
    keys, homes = np.empty(_AHEAD, np.int64), np.empty(_AHEAD, np.int64)
    pending = np.empty(_AHEAD + 1, np.int64)
    for first in range(0, len(spans), _AHEAD):
        # The table is larger than the cache, so each loop asks for the memory that the next will read.
        n_spans, waiting = min(_AHEAD, len(spans) - first), 0
        for place in range(n_spans):
            at = np.uint64(first + place)
            keys[place] = _key(words, int(spans[at, 0]), int(spans[at, 1]))
            homes[place] = _home(int(keys[place]), _tag(int(spans[at, 1]), int(spans[at, 2])), bits)
            prefetch(slots, 2 * homes[place])
        # Most spans are short and in their home slot, or have an empty one. Those need no branch.
        for place in range(n_spans):
            at, home = np.uint64(first + place), np.uint64(2 * homes[place])
            entry, length = int(slots[home + np.uint64(1)]), int(spans[at, 1])
            differs = (int(slots[home]) ^ int(keys[place])) | (entry >> 31 ^ _tag(length, int(spans[at, 2])))
            settled = (differs | length >> 3) == 0
            terms[at] = entry & _TERM if settled else -1
            pending[np.uint64(waiting)] = place
            waiting += int((not settled) & (grow | (entry != 0)))
        for turn in range(waiting):
            prefetch(offsets, slots[np.uint64(2 * homes[pending[turn]] + 1)] & _TERM)
            prefetch(slots, 2 * homes[pending[turn]] + 4)
        for turn in range(waiting):
            prefetch(text, offsets[np.uint64(slots[np.uint64(2 * homes[pending[turn]] + 1)] & _TERM)])
        for place in pending[:waiting]:
            index = first + int(place)
            start, length, group = int(spans[index, 0]), int(spans[index, 1]), int(spans[index, 2])
            key, tag, slot = int(keys[place]), _tag(length, group), int(homes[place])
            while True:
                entry = int(slots[np.uint64(2 * slot + 1)])
                if slots[np.uint64(2 * slot)] == key and entry >> 31 == tag:
                    term = entry & _TERM
                    if length < 8:
                        break
                    low = int(offsets[np.uint64(term)])
                    if offsets[np.uint64(term + 1)] - low == length:
                        same = stored[np.uint64(low + length - 8)] == words[np.uint64(start + length - 8)]
                        for past in range(0, length - 8, 8):
                            same &= stored[np.uint64(low + past)] == words[np.uint64(start + past)]
                        if same:
                            break
                elif entry == 0:
                    term = -1
                    if grow:
                        low = int(offsets[size])
                        if size == len(groups) or 2 * size >= 1 << bits or low + length + PADDING > len(text):
                            return index, size
                        for past in range(0, length, 8):
                            stored[low + past] = words[start + past]
                        term = size
                        size += 1
                        offsets[size] = low + length
                        groups[term] = group
                        slots[2 * slot] = key
                        slots[2 * slot + 1] = tag << 31 | term
                    break
                slot = (slot + 1) & ((1 << bits) - 1)
            terms[index] = term
    return len(spans), size


@kernel
def fill_slots(
    text: np.ndarray, offsets: np.ndarray, groups: np.ndarray, slots: np.ndarray, bits: int
) -> None:
    words, keys = _words(text), np.empty(_AHEAD, np.int64)
    for first in range(0, len(groups), _AHEAD):
        for term in range(first, min(first + _AHEAD, len(groups))):
            length = int(offsets[term + 1] - offsets[term])
            keys[term - first] = _key(words, int(offsets[term]), length)
            prefetch(slots, 2 * _home(int(keys[term - first]), _tag(length, int(groups[term])), bits))
        for term in range(first, min(first + _AHEAD, len(groups))):
            key, tag = (
                int(keys[term - first]),
                _tag(int(offsets[term + 1] - offsets[term]), int(groups[term])),
            )
            slot = _home(key, tag, bits)
            while slots[2 * slot + 1]:
                slot = (slot + 1) & ((1 << bits) - 1)
            slots[2 * slot] = key
            slots[2 * slot + 1] = tag << 31 | term


@kernel
def hash_spans(data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    words = _words(data)
    hashes = np.empty(len(offsets) - 1, np.int64)
    for index in range(len(hashes)):
        hashes[index] = _key(words, int(offsets[index]), int(offsets[index + 1] - offsets[index]))
    return hashes
