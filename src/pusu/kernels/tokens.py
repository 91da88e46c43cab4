"""From UTF-8 bytes to the spans that are counted as terms.

Tokens are written to one buffer, each followed by a space, with a start and an end mark around each row.
Any run of neighbouring tokens is then simply a span of that buffer.
"""

import numpy as np

from pusu.runtime.jit import inlined, kernel

# An entry of the folding table is: folded UTF-8 bytes << 16 | their number << 8 | role. Zero is "not yet
# known".
GAP, LETTER, ALONE, SYMBOL, INVISIBLE = 1, 2, 3, 4, 5
ROLE = 7  # the mask that picks the role out of an entry
UNSTABLE = 8  # added to a role: the character may change with its neighbours when normalised
SPACE, START, END = 32, 2, 3

WORDS, BIGRAMS, TRIGRAMS, STEMS, OPENINGS = range(5)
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


@inlined
def _buffers(size: int, tokens: int, rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # The spare bytes let a reader load eight at a time.
    out = np.empty(size + 4 * rows + 16, np.uint8)
    return out, np.empty(tokens + 2 * rows + 2, np.int32), np.zeros(rows + 1, np.int64)


@kernel
def split_texts(
    data: np.ndarray, offsets: np.ndarray, folding: np.ndarray, symbols: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The buffer, each token's start, each row's first token, and which rows need a closer look.

    Row i is `data[offsets[i]:offsets[i + 1]]`, in UTF-8. `folding` has an entry for each code point. A row
    needs a closer look if it has a character that the table lacks, or one that normalising may change.
    """
    rows = len(offsets) - 1
    size = int(offsets[rows] - offsets[0])
    out, starts, firsts = _buffers(3 * size, size, rows)
    doubtful = np.zeros(rows, np.bool_)
    simple = np.zeros(256, np.uint8)
    for byte in range(128):
        role = folding[byte] & ROLE
        simple[byte] = folding[byte] >> 16 if role == LETTER else 0 if role == SYMBOL and symbols else SPACE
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
            if LETTER <= role <= ALONE or (role == SYMBOL and symbols):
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


@kernel
def cut_blocks(
    out: np.ndarray, starts: np.ndarray, firsts: np.ndarray, blocks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Spans (start, length, place in `blocks`), and each row's first span."""
    rows = len(firsts) - 1
    spans = np.empty((len(blocks) * firsts[rows], 3), np.int32)
    pointers = np.zeros(rows + 1, np.int64)
    count = 0
    for row in range(rows):
        edges = starts[firsts[row] : firsts[row + 1] + 1]
        words = len(edges) - 3
        for group in range(len(blocks) if words else 0):
            block = blocks[group]
            reach = 2 if block == BIGRAMS else 3 if block == TRIGRAMS else 1
            skipped = 1 if reach == 1 else 0  # a mark alone is no term
            number = min(words, _OPENING_TOKENS) if block == OPENINGS else words + 3 - reach - 2 * skipped
            lows, highs, cut = edges[skipped:], edges[skipped + reach :], spans[count:]
            for token in range(number):
                low = edges[0] if block == OPENINGS else lows[token]
                cut[token, 0] = low
                cut[token, 1] = highs[token] - 1 - low
                cut[token, 2] = group
            for token in range(number if block == STEMS else 0):
                length = 0
                for _ in range(_STEM_LETTERS):
                    byte = out[cut[token, 0] + length]
                    length += _utf8_width(byte)
                    length = min(length, int(cut[token, 1]))
                cut[token, 1] = length
            count += number
        pointers[row + 1] = count
    return spans[:count], pointers
