"""Each class's colour, which is the same wherever it is shown, and stands out from light and dark alike."""

import colorsys
import math
from collections.abc import Iterable

lazy from pusu.schema.columns import Label

_FIRST = ("#1f7fb8", "#d9701a", "#27946b", "#b6569c", "#a08a00", "#7a68c9", "#cc4b4b", "#6f8794")
_GOLDEN_TURN = 0.381966  # of the colour wheel, which keeps any run of hues far apart
_SATURATION, _GAMMA = 0.9, 2.2
_LUMINANCE = 0.21  # has a contrast of over 3 to 1 with both backgrounds
_LUMINANCE_OF_PRIMARIES = (0.2126, 0.7152, 0.0722)
_LEAST_DISTANCE = 50  # between the bytes of two colours that can be told apart


def colours(labels: Iterable[Label]) -> dict[Label, str]:
    """`labels` begins with all of the model's classes, in their order."""
    return {label: _colour(place) for place, label in enumerate(labels)}


def _colour(place: int) -> str:
    if place < len(_FIRST):
        return _FIRST[place]
    light = colorsys.hsv_to_rgb(place * _GOLDEN_TURN % 1, _SATURATION, 1)
    luminance = sum(part * share for part, share in zip(light, _LUMINANCE_OF_PRIMARIES, strict=True))
    dimming = min(1.0, _LUMINANCE / luminance)
    return "#" + bytes(round(255 * (part * dimming) ** (1 / _GAMMA)) for part in light).hex()


def distinct(palette: dict[Label, str], preferred: Iterable[Label]) -> dict[Label, str]:
    """As many classes as one plot can show. Each is passed over if it looks like one before it."""
    if len(palette) <= len(_FIRST):
        return palette
    chosen: dict[Label, bytes] = {}
    for label in preferred:
        own = bytes.fromhex(palette[label][1:])
        if all(math.dist(own, other) >= _LEAST_DISTANCE for other in chosen.values()):
            chosen[label] = own
        if len(chosen) == len(_FIRST):
            break
    return {label: colour for label, colour in palette.items() if label in chosen}
