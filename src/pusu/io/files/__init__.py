"""Files of any supported format, opened as one Source. docs/files.md describes what is read."""

from pusu.io.files.parts import open_files
from pusu.io.files.paths import expand

__all__ = ["expand", "open_files"]
