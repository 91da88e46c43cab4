"""Which of the data's columns a name means."""

import re
from collections.abc import Sequence

from pusu.errors import PusuError, listing, plural, suggest
from pusu.io.source import Source, normalize_name
from pusu.wording import by_interface, option


def find_column(name: str, names: Sequence[str]) -> str | None:
    """The column that a name means, whatever its case and spacing."""
    if name in names:
        return name
    matches = [other for other in names if normalize_name(other) == normalize_name(name)]
    return matches[0] if len(matches) == 1 else None


def require_column(name: str, source: Source, role: str) -> str:
    """The column that the user named, or in a file without a header numbered."""
    if name not in source.names and re.fullmatch(r"-[1-9]\d*", name) and -int(name) <= len(source.names):
        return source.names[int(name)]
    if found := find_column(name, source.names):
        return found
    if name == "last" or (name.isdecimal() and 1 <= int(name) <= len(source.names)):
        return source.names[-1 if name == "last" else int(name) - 1]
    if source.positional:
        raise PusuError(
            f"There is no column {name!r} for {role}: the data has no header. Give a position from 1 to "
            f"{len(source.names)} or 'last', or pass {option('header', True)} if the first row holds names."
        )
    raise PusuError(f"There is no column {name!r} for {role}. {suggest(name, source.names)}")


def match_columns(
    needed: Sequence[str], names: Sequence[str], layouts: Sequence[Sequence[str]] = ()
) -> dict[str, str]:
    """The data's name for each needed column. For data without a header, give the `layouts` it may have."""
    if layouts:
        for layout in layouts:
            if len(layout) == len(names):
                by_position = dict(zip(layout, names, strict=True))
                return {name: by_position[name] for name in needed}
        raise PusuError(
            f"The data has {plural(len(names), 'unnamed column')}, but the model was trained on "
            f"{len(layouts[0])}: {listing(layouts[0])}. Give the same columns, or name them."
        )
    present = set(names)
    by_loose = {} if present.issuperset(needed) else {normalize_name(name): name for name in names}
    found = {name: name if name in present else by_loose.get(normalize_name(name), "") for name in needed}
    if lacking := [name for name in needed if found[name] not in present]:
        in_a_dict = f" A dict needs every key: {lacking[0]!r}: None if unknown, or False for an absent word."
        raise PusuError(
            f"The data lacks {'the column' if len(lacking) == 1 else 'the columns'} {listing(lacking)}, "
            f"which the model needs. It has {listing(names)}. Rename a column, or add what is lacking."
            + by_interface("", in_a_dict)
        )
    return found
