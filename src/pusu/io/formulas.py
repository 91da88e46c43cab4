"""The apostrophe that keeps a spreadsheet from running a CSV cell as a formula, put on and taken off.

A formula gets one apostrophe more than it has: `=1` is written `'=1`, and `'=1` is written `''=1`. So taking
one off gives back every cell exactly. That is done only in pusu's own output, since in anybody else's file an
apostrophe is data.
"""

from collections.abc import Sequence

import pyarrow as pa
lazy import pyarrow.compute as pc

from pusu.runtime.arrow import characters_in, one_array, strings

_FORMULA = r"(?:\s*[-+=@]|[\t\r])"
_FORMULA_CHARACTERS = "-+=@\t\r"
# These begin as formulas do, but a spreadsheet takes them as they are.
_HARMLESS = r"\s*(?:-+|[-+] ?[$€£¥]?[\d., ]*(?:[eE][-+]?\d+)? ?[%$€£¥]?|[-+](?i:inf|infinity))\s*$"
_OWN_COLUMN = "predicted"  # every table that pusu writes has it


def guard(cells: pa.Array) -> pa.Array:
    """Text with an apostrophe put before each formula."""
    if characters_in(cells, _FORMULA_CHARACTERS) and (found := _formulas(cells, "'*")) is not None:
        return pc.if_else(found, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)
    return cells


def unguard(cells: pa.Array) -> pa.Array:
    """The inverse of `guard`."""
    if characters_in(cells, "'") and (found := _formulas(cells, "'+")) is not None:
        return pc.if_else(found, pc.utf8_replace_slice(cells, 0, 1, ""), cells)
    return cells


def is_guarded(header: Sequence[str] | None) -> bool:
    """Whether a CSV file with this header is pusu's own output."""
    return header is not None and _OWN_COLUMN in header


def unguard_header(row: list[str]) -> list[str]:
    """The names that were given, if this row is the header of pusu's own output. Otherwise, the row."""
    return unguard(strings(row)).to_pylist() if is_guarded(row) else row


def unguard_table(table: pa.Table) -> pa.Table:
    return pa.Table.from_arrays([unguard(one_array(cells)) for cells in table.columns], table.column_names)


def _formulas(cells: pa.Array, apostrophes: str) -> pa.Array | None:
    """Which cells are a formula after apostrophes of this pattern, or None if none begins like one."""
    suspect = pc.match_substring_regex(cells, f"^{apostrophes}{_FORMULA}")
    if not pc.any(suspect).as_py():
        return None
    return pc.and_not(suspect, pc.match_substring_regex(cells, f"^{apostrophes}{_HARMLESS}"))
