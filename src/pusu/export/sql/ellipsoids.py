"""A sum of multivariate densities in SQL."""

from collections.abc import Sequence

import numpy as np

from pusu.evidence.description import Ellipsoids, EllipsoidSum
from pusu.export.sql.dialects import Dialect
from pusu.export.sql.syntax import Calculation, Step, case, chain, kept

# Places run from this to one more. Near 0, a product could underflow, which is an error in PostgreSQL.
_ORIGIN = 1.0


def ellipsoid_sum(sql: Dialect, formula: EllipsoidSum, numbers: Sequence[str], name: str) -> Calculation:
    """`numbers` are the row's cells, or NULL. The columns that it makes begin with `name`."""
    places, share = [f"{name}_{at + 1}" for at in range(len(numbers))], f"{name}_share"
    read: Step = {}
    for place, number, low, high in zip(places, numbers, formula.lows, formula.highs, strict=True):
        width = sql.number(high - low)
        shifted = (
            f"{_clipped(sql, number, low, high)} - {sql.number(low)} + {sql.number(_ORIGIN * (high - low))}"
        )
        read[place] = f"({shifted}) / {width}"
    present = chain("+", [case([(f"{place} IS NULL", 0)], 1) for place in places])
    guessed = {share: f"{present} / {sql.number(len(places))}"}
    for place, mean, partner, slope in zip(
        places, formula.means, formula.partners, formula.slopes, strict=True
    ):
        gap = f"coalesce({places[partner]} - {sql.number(_ORIGIN + formula.means[partner])}, 0)"
        guessed[place] = f"coalesce({place}, {sql.number(_ORIGIN + mean)} + {sql.number(slope)} * {gap})"
    clipped = kept(share) | {place: _clipped(sql, place, _ORIGIN, _ORIGIN + 1) for place in places}
    by_class = zip(*(_log_densities(sql, own, places) for own in formula.densities), strict=True)
    return Calculation([read, guessed, clipped], [[f"{share} * {chain('+', own)}"] for own in by_class])


def _clipped(sql: Dialect, number: str, low: float, high: float) -> str:
    """NULL stays NULL, which `least` and `greatest` do not promise."""
    least, most = sql.number(low), sql.number(high)
    return case([(f"{number} < {least}", least), (f"{number} > {most}", most)], number)


def _log_densities(sql: Dialect, densities: Ellipsoids, places: Sequence[str]) -> list[str]:
    """Of each class, with the weight, and perhaps without a term that all classes share."""
    weight, centres, whitening, peaks, freedom = densities
    if freedom is None and (whitening == whitening[0]).all():  # then the squares are such a term
        whitened = (centres - centres.mean(axis=0)) @ whitening[0].T
        slopes = whitened @ whitening[0]
        constants = peaks - np.square(whitened).sum(axis=1) / 2 - slopes @ (_ORIGIN + centres.mean(axis=0))
        return [
            _linear(sql, weight * own, places, weight * constant)
            for own, constant in zip(slopes, constants, strict=True)
        ]
    logs = []
    for centre, matrix, peak in zip(_ORIGIN + centres, whitening, peaks, strict=True):
        gaps = (_linear(sql, row, places, -row @ centre) for row in np.tril(matrix))
        distance = chain("+", [sql.squared(gap, 1.0) for gap in gaps])
        fall = f"{distance} / 2"
        if freedom is not None:
            fall = f"{sql.number((freedom + len(places)) / 2)} * ln(1 + {distance} / {sql.number(freedom)})"
        logs.append(f"{sql.number(weight)} * ({sql.number(peak)} - {fall})")
    return logs


def _linear(sql: Dialect, slopes: np.ndarray, places: Sequence[str], constant: float) -> str:
    products = [
        f"{sql.number(slope)} * {place}" for slope, place in zip(slopes, places, strict=True) if slope
    ]
    return chain("+", [*products, sql.number(constant)])
