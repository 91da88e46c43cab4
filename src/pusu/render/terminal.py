"""The pieces that every terminal view is made of. Users' text goes through `text`, so it is never markup."""

import re
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from pusu.errors import printable

_EIGHTHS = " ▏▎▍▌▋▊▉"


def text(value: object, style: str = "", most: int | None = None) -> Text:
    shown = printable(re.sub(r"[\r\n\t]+", " ", str(value)))
    return Text(shown[: most - 1] + "…" if most and len(shown) > most else shown, style)


def bar(share: float, width: int, style: str = "cyan") -> Text:
    full, rest = divmod(round(8 * width * min(1.0, max(0.0, share))), 8)
    return Text("█" * full + _EIGHTHS[rest].strip(), style)


def table(headers: Sequence[object], rows: Iterable[Sequence[object]], numeric: Iterable[int] = ()) -> Table:
    """`numeric` gives the places of the columns that are aligned to the right."""
    drawn, right = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False), set(numeric)
    for place, header in enumerate(headers):
        drawn.add_column(
            text(header, most=40), justify="right" if place in right else "left", overflow="fold"
        )
    for row in rows:
        drawn.add_row(*(cell if isinstance(cell, Text) else text(cell, most=80) for cell in row))
    return drawn


def heading(title: object) -> RenderableType:
    return Text("\n").append(text(title, "bold"))


def amount(count: float) -> str:
    return f"{count:,.0f}" if count % 1 == 0 else f"{count:,.2f}"
