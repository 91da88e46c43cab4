"""From UTF-8 bytes to the spans that are counted as terms.

Tokens are written to one buffer, each followed by a space, with a start and an end mark around each row.
Any run of neighbouring tokens, or of letters, is then simply a span of that buffer.
"""

import numpy as np

from pusu.runtime.jit import inlined, kernel, step

# An entry of the folding table is: folded UTF-8 bytes << 16 | their number << 8 | role. Zero is "not yet
# known".
GAP, LETTER, ALONE, SYMBOL, PUNCTUATION, INVISIBLE = range(1, 7)
ROLE = 7  # the mask that picks the role out of an entry
UNSTABLE = 8  # added to a role: the character may change with its neighbours when normalised
SPACE, START, END = 32, 2, 3

WORDS, BIGRAMS, TRIGRAMS, STEMS, OPENINGS, LETTERS, PAIRS = range(7)
_MOST_LETTERS = 4  # in an n-gram, counting the space at either end of a word; the fewest is 2
_FARTHEST_PAIR = 5  # in tokens; the nearest is 2
_CLOSELY_READ_TOKENS = 200  # only these first ones give letters and pairs, which are many
# A pair is spelt as a hash of its two tokens, in this many printable bytes of six bits each.
_PAIR_BYTES, _FIRST_PRINTABLE = 7, 48
_HASH_MASK, _HASH_FACTOR = 2**56 - 1, 0x2545F4914F6CDD1D
_SPARE_BYTES = 16  # let a reader load eight at a time
_STEM_LETTERS = 4
_OPENING_TOKENS = 3


@inlined
def _utf8_width(first_byte: int) -> int:
    """The bytes in a character. A stray continuation byte counts as one."""
    return 1 + int(first_byte >= 0xC0) + int(first_byte >= 0xE0) + int(first_byte >= 0xF0)


@inlined
def _mark(mark: int, out: np.ndarray, used: int, starts: np.ndarray, count: int) -> tuple[int, int]:
    starts[count] = used
    out[used] = mark
    out[used + 1] = SPACE
    return used + 2, count + 1


@step
def _buffers(size: int, tokens: int, rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    out = np.empty(size + 4 * rows + _SPARE_BYTES, np.uint8)
    return out, np.empty(tokens + 2 * rows + 2, np.int32), np.zeros(rows + 1, np.int64)


@kernel
def split_texts(
    data: np.ndarray, offsets: np.ndarray, folding: np.ndarray, last_role: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The buffer, each token's start, each row's first token, and which rows need a closer look.

    Row i is `data[offsets[i]:offsets[i + 1]]`, in UTF-8. `folding` has an entry for each code point. A row
    needs a closer look if it has a character that the table lacks, or one that normalising may change.
    Characters with a role past `last_role` are gaps.
    """
    rows = len(offsets) - 1
    size = int(offsets[rows] - offsets[0])
    out, starts, firsts = _buffers(3 * size, size, rows)
    doubtful = np.zeros(rows, np.bool_)
    simple = np.zeros(256, np.uint8)
    for byte in range(128):
        role = folding[byte] & ROLE
        simple[byte] = folding[byte] >> 16 if role == LETTER else 0 if LETTER < role <= last_role else SPACE
    used = count = 0
    for row in range(rows):
        used, count = _mark(START, out, used, starts, count)
        at, end, begun, inside = int(offsets[row]), int(offsets[row + 1]), used, 0
        while at < end:
            byte = int(data[np.uint64(at)])
            folded = simple[byte]
            if folded:
                # Nothing branches on the ends of words, which cannot be predicted.
                letter = int(folded != SPACE)
                out[np.uint64(used)] = folded
                used += letter | inside
                inside = letter
                at += 1
                continue
            # A short cut for characters of three bytes, 1110xxxx 10xxxxxx 10xxxxxx: most of Chinese and
            # Korean.
            if byte >> 4 == 0b1110 and at + 3 <= end and not inside:
                second, third = int(data[np.uint64(at + 1)]), int(data[np.uint64(at + 2)])
                entry = int(folding[np.uint64((byte & 0x0F) << 12 | (second & 0x3F) << 6 | third & 0x3F)])
                if entry & 0xFFFF == 3 << 8 | ALONE:
                    for place in range(4):
                        out[np.uint64(used + place)] = (entry >> 16 | SPACE << 24) >> 8 * place & 255
                    used += 4
                    at += 3
                    continue
            width = _utf8_width(byte)
            entry = GAP  # unless the bytes are valid UTF-8
            if at + width <= end and not 0x80 <= byte < 0xC0:
                point = (
                    byte if width == 1 else (byte & 0x7F >> width) << 6 | int(data[np.uint64(at + 1)]) & 0x3F
                )
                if width > 2:
                    point = point << 6 | int(data[np.uint64(at + 2)]) & 0x3F
                if width > 3:
                    point = point << 6 | int(data[np.uint64(at + 3)]) & 0x3F
                entry = int(folding[np.uint64(point)])
            at += width
            if entry == 0 or entry & UNSTABLE:
                doubtful[row] = True
            role = entry & ROLE
            if role == INVISIBLE:
                continue
            if inside and role != LETTER:
                out[np.uint64(used)] = SPACE
                used += 1
                inside = 0
            if LETTER <= role <= last_role:
                for place in range(5):
                    out[np.uint64(used + place)] = entry >> (16 + 8 * place) & 255
                used += entry >> 8 & 255
                inside = int(role == LETTER)
                out[np.uint64(used)] = SPACE
                used += inside ^ 1
        out[used] = SPACE
        used += inside
        # In a loop of its own: one that writes to two arrays runs at half the speed.
        starts[count] = begun
        for at in range(begun, used):
            starts[np.uint64(count + 1)] = at + 1
            count += int(out[np.uint64(at)] == SPACE)
        used, count = _mark(END, out, used, starts, count)
        firsts[row + 1] = count
    starts[count] = used
    return out, starts, firsts, doubtful


@kernel
def join_tokens(
    data: np.ndarray, offsets: np.ndarray, lists: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The same layout for tokens that are already split. Row i has tokens lists[i] to lists[i + 1]."""
    rows = len(lists) - 1
    tokens = int(lists[rows] - lists[0])
    out, starts, firsts = _buffers(int(offsets[lists[rows]] - offsets[lists[0]]) + tokens, tokens, rows)
    used = count = 0
    for row in range(rows):
        used, count = _mark(START, out, used, starts, count)
        for token in range(lists[row], lists[row + 1]):
            if offsets[token + 1] > offsets[token]:
                starts[count] = used
                count += 1
                for at in range(offsets[token], offsets[token + 1]):
                    out[used] = data[at]
                    used += 1
                out[used] = SPACE
                used += 1
        used, count = _mark(END, out, used, starts, count)
        firsts[row + 1] = count
    starts[count] = used
    return out, starts, firsts


@inlined
def _put(spans: np.ndarray, count: int, start: int, end: int, group: int, first: int, last: int) -> int:
    """A span, and where there is room for them the first and last of the tokens that it comes from."""
    at = np.uint64(count)
    spans[at, 0], spans[at, 1], spans[at, 2] = start, end - start, group
    if spans.shape[1] > 3:
        spans[at, 3], spans[at, 4] = first, last
    return count + 1


@inlined
def _cut_phrases(
    out: np.ndarray, edges: np.ndarray, block: int, group: int, spans: np.ndarray, count: int
) -> int:
    words = len(edges) - 3
    reach = 2 if block == BIGRAMS else 3 if block == TRIGRAMS else 1
    skipped = 1 if reach == 1 else 0  # a mark alone is no term
    number = min(words, _OPENING_TOKENS) if block == OPENINGS else words + 3 - reach - 2 * skipped
    for token in range(skipped, skipped + number):
        first = 0 if block == OPENINGS else token
        start, end = int(edges[first]), int(edges[token + reach]) - 1
        if block == STEMS:
            stop = start
            for _ in range(_STEM_LETTERS):
                stop = min(stop + _utf8_width(out[stop]), end)
            end = stop
        count = _put(spans, count, start, end, group, max(first, 1), min(token + reach - 1, words))
    return count


@inlined
def _cut_letters(out: np.ndarray, edges: np.ndarray, group: int, spans: np.ndarray, count: int) -> int:
    for token in range(1, min(len(edges) - 3, _CLOSELY_READ_TOKENS) + 1):
        start, end = int(edges[token]) - 1, int(edges[token + 1])
        if end - start - 2 == _utf8_width(out[start + 1]):  # one character has nothing more to say
            continue
        while start < end - 1:
            second = stop = start + _utf8_width(out[np.uint64(start)])
            for _ in range(_MOST_LETTERS - 1):
                if stop < end:
                    stop = min(stop + _utf8_width(out[np.uint64(stop)]), end)
                    count = _put(spans, count, start, stop, group, token, token)
            start = second
    return count


@step
def _cut_pairs(
    out: np.ndarray, used: int, edges: np.ndarray, group: int, spans: np.ndarray, count: int
) -> tuple[int, int]:
    """Two tokens that are near each other, in either order. Their spellings are added to `out`."""
    words = min(len(edges) - 3, _CLOSELY_READ_TOKENS)
    hashes = np.empty(words + 1, np.int64)
    for token in range(1, words + 1):
        mixed = 1
        for at in range(edges[token], edges[token + 1]):
            mixed = (mixed ^ int(out[np.uint64(at)])) * _HASH_FACTOR >> 8 & _HASH_MASK
        hashes[token] = mixed
        for earlier in range(max(1, token - _FARTHEST_PAIR), token - 1):
            both = mixed + int(hashes[earlier])
            for place in range(_PAIR_BYTES):
                out[np.uint64(used + place)] = _FIRST_PRINTABLE + (both >> 6 * place + 8 & 63)
            count = _put(spans, count, used, used + _PAIR_BYTES, group, earlier, token)
            used += _PAIR_BYTES
    return used, count


@kernel
def cut_blocks(
    out: np.ndarray, starts: np.ndarray, firsts: np.ndarray, blocks: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The buffer, perhaps longer; the spans in it; and each row's first span.

    A span is a start, a length and a place in `blocks`. A `width` of 5 adds the first and last token that it
    comes from, counted from 1 in its row.
    """
    rows = len(firsts) - 1
    n_tokens, used = int(firsts[rows]), int(starts[firsts[rows]])
    most = len(blocks) * n_tokens
    for block in blocks:
        if block == LETTERS:
            most += (_MOST_LETTERS - 1) * used
        if block == PAIRS:
            n_pairs = (_FARTHEST_PAIR - 1) * min(n_tokens, _CLOSELY_READ_TOKENS * rows)
            most += n_pairs
            longer = np.empty(used + _PAIR_BYTES * n_pairs + _SPARE_BYTES, np.uint8)
            for at in range(used):
                longer[at] = out[at]
            out = longer
    spans, pointers = np.empty((most, width), np.int32), np.zeros(rows + 1, np.int64)
    count = 0
    for row in range(rows):
        edges = starts[firsts[row] : firsts[row + 1] + 1]
        for group in range(len(blocks) if len(edges) > 3 else 0):
            if blocks[group] == LETTERS:
                count = _cut_letters(out, edges, group, spans, count)
            elif blocks[group] == PAIRS:
                used, count = _cut_pairs(out, used, edges, group, spans, count)
            else:
                count = _cut_phrases(out, edges, blocks[group], group, spans, count)
        pointers[row + 1] = count
    return out, spans[:count], pointers
