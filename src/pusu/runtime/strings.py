"""Many strings as one run of UTF-8 bytes, the form that the kernels read."""

from typing import NamedTuple

import numpy as np

from pusu.runtime.arrays import lengths_to_indptr

PADDING = 16  # spare bytes after a buffer's last string, so that kernels may read eight at a time


class Strings(NamedTuple):
    data: np.ndarray  # read-only bytes; writable ones would make each kernel compile a second time
    offsets: np.ndarray  # string i is data[offsets[i]:offsets[i + 1]]

    @classmethod
    def of(cls, texts: list[str]) -> Strings:
        """Raises TypeError if any is not a string."""
        if len(texts) > 100 and sum(map(len, texts[:: len(texts) // 16])) < 16 * 250:
            # Many short strings are much quicker to encode together.
            joined = "\0".join(texts).encode("utf-8", "replace")
            ends = np.flatnonzero(np.frombuffer(joined, np.uint8) == 0)
            if len(ends) == len(texts) - 1:
                offsets = np.concatenate([[0], ends - np.arange(len(ends)), [len(joined) - len(ends)]])
                return cls(np.frombuffer(joined.replace(b"\0", b""), np.uint8), offsets)
        return cls.of_bytes([str.encode(text, "utf-8", "replace") for text in texts])

    @classmethod
    def of_bytes(cls, encoded: list[bytes]) -> Strings:
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return cls(np.frombuffer(b"".join(encoded), np.uint8), lengths_to_indptr(lengths))

    def padded(self) -> np.ndarray:
        """A writable copy of the bytes that is safe to read eight at a time."""
        return np.concatenate([self.data[: self.offsets[-1]], np.zeros(PADDING, np.uint8)])

    def bytes_at(self, index: int) -> bytes:
        return self.data[self.offsets[index] : self.offsets[index + 1]].tobytes()
