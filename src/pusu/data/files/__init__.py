"""Files of any supported format, opened as one Source. docs/files.md describes what is read."""

from pusu.data.files.formats import open_files
from pusu.data.files.paths import expand

__all__ = ["expand", "open_files"]
