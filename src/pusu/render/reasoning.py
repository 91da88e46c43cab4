"""Explanations and exact working for the terminal."""

from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.text import Text

from pusu.errors import plural
from pusu.render.account import Entry, account, likeliest, named, percent, shaded, signed
from pusu.render.terminal import bar, heading, table, text
lazy from pusu.analysis.exact import Working
lazy from pusu.analysis.explanation import Explanation
lazy from pusu.evidence.contributions import Piece

_FOR, _AGAINST = "cyan", "dark_orange"
_BAR = 12
_MOST_CHARACTERS = 3000
_MOST_CLASSES = 10
_MOST_MULTIPLIED = 12


def explanation_view(why: Explanation, most: int | None = None) -> Iterator[RenderableType]:
    styles = (f"bold {_FOR}", _AGAINST, "dim")
    classes = zip(likeliest(why), styles, strict=False)
    yield Text("   ").join(
        text(f"{named(label)} {percent(share)}", style) for (label, share), style in classes
    )
    for column, pieces in why.texts.items():
        yield Text.assemble("\n", text(f"{column}: " * (len(why.texts) > 1), "dim"), _coloured(pieces))
    own = account(why, most)
    if why.runner_up is not None:
        yield ""
        rows = [_row(entry) for entry in own.entries]
        rows.append([text("total", "bold"), text(signed(own.total), "bold"), Text(), text(own.odds, "dim")])
        drawn = table(["evidence", "log odds", "", "seen in training"], rows, (1,))
        drawn.padding = (0, 1, 0, 0)
        drawn.columns[1].no_wrap = drawn.columns[2].no_wrap = True
        drawn.columns[2].header = Text.assemble(
            text(f"+ {named(why.label)}", _FOR, 16), " ", text(f"− {named(why.runner_up)}", _AGAINST, 16)
        )
        yield drawn
    yield from _remarks(why, own.skipped)


def _remarks(why: Explanation, skipped: dict[str, str]) -> Iterator[RenderableType]:
    if skipped or why.notes:
        yield ""
    yield from (text(f"{title}: {names}.", "dim") for title, names in skipped.items())
    yield from (text(note, "yellow") for note in why.notes)


def _row(entry: Entry) -> list[Text]:
    style = _FOR if entry.margin >= 0 else _AGAINST
    # Evidence against has a pattern of its own, for where there is no colour.
    drawn = (
        bar(entry.share, _BAR, style) if entry.margin >= 0 else Text("▒" * round(entry.share * _BAR), style)
    )
    seen = Text(" · ").join(
        part for part in (text(", ".join(entry.counts), most=80), text(entry.note, "dim", 80)) if part
    )
    return [text(entry.name, most=80), Text(signed(entry.margin), style), drawn, seen]


def _coloured(pieces: list[Piece]) -> Text:
    whole = Text()
    for piece, depth in shaded(pieces):
        colour = _FOR if depth > 0 else _AGAINST
        style = f"bold reverse {colour}" if abs(depth) > 0.5 else colour if abs(depth) > 0.1 else ""
        whole.append(text(piece.text, "dim underline" if piece.unknown else style))
    whole.truncate(_MOST_CHARACTERS, overflow="ellipsis")
    return whole


def working_view(why: Explanation, working: Working) -> Iterator[RenderableType]:
    kept = [label for label, _ in likeliest(why, _MOST_CLASSES)]
    classes = [own for own in working.classes if own.label in kept]
    yield text(f"{named(why.label)} {percent(why.probabilities[why.label])}", f"bold {_FOR}")
    for own in classes:
        yield heading(named(own.label))
        rows = [[text(f.name), text(f"= {f.formula}", "dim"), text(f"= {f.value}")] for f in own.factors]
        drawn = table(["", "", ""], rows)
        drawn.show_header = False
        yield drawn
        few = 1 < len(own.factors) <= _MOST_MULTIPLIED
        product = " × ".join(factor.value for factor in own.factors) + " = " if few else ""
        yield text(f"joint = {product}").append(own.joint, "bold")
    yield ""
    for own in classes:
        decimal = f" ≈ {own.probability:.4f}" if "/" in own.posterior else ""
        if working.total in ("0", "∞"):
            division = ""
        elif len(working.classes) <= 3:
            division = f"({own.joint}) / ({' + '.join(other.joint for other in working.classes)}) = "
        else:
            division = f"({own.joint}) / ({working.total}) = "
        style = f"bold {_FOR}" if own.label == why.label else "bold"
        yield text(f"P({own.label} | row) = {division}").append(own.posterior, style).append(decimal)
    if rest := len(working.classes) - len(classes):
        yield text(f"… and {plural(rest, 'less likely class')}; --json lists all.", "dim")
    yield from _remarks(why, account(why, 0).skipped)


def plain_text(why: Explanation) -> str:
    console = Console(width=120, color_system=None, force_jupyter=False, highlight=False)
    with console.capture() as captured:
        for part in explanation_view(why):
            console.print(part)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())
