"""What a model has from several columns together, worded once for the terminal and for HTML."""

from itertools import zip_longest

from pusu.errors import plural
lazy from pusu.analysis.summary import Json

_MOST_PAIRS = 8


def joint_gain(model: Json) -> str:
    """What was added to the single columns, and what it gained. Empty if nothing was."""
    kinds = [plural(len(model["pairs"]), "pair") + " of columns"] if model["pairs"] else []
    kinds += [f"{kind} over {len(own['columns'])} columns" for kind, own in model["joint"].items()]
    before, after = model["without_joint"], model["with_joint"]
    if not (kinds and before and after):  # format 1 has pairs, and no record of their gain
        return ""
    added = f"Added {', and '.join(kinds)}"
    return (
        f"{added}. In tuning, that took held-out rows from {before['accuracy']:.1%} to "
        f"{after['accuracy']:.1%} right, "
        f"and log loss from {before['log_loss']:.3f} to {after['log_loss']:.3f}."
    )


def acting_together(model: Json) -> list[list[str]]:
    """The strongest pairs of columns. The kinds of evidence take turns, since their scales differ."""
    found: dict[frozenset[str], list[str]] = {}
    for turn in zip_longest(*(own["together"] for own in model["joint"].values())):
        for pair in filter(None, turn):
            found.setdefault(frozenset(pair), pair)
    return list(found.values())[:_MOST_PAIRS]
