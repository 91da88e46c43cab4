"""Parameter tying, for a table with many columns of text.

Each text has about a hundred weights, and a Newton step costs the cube of their number. So where there are
many texts of one layout, text t's weights are `shared + level[t] × core`: one profile for all, and for
each a level of its textbook evidence. The problem stays convex, and grows by one unknown for each text.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pusu.evidence.held_out import HeldOutEvidence, HeldOutTask, StackingFeatures
from pusu.evidence.params import FeatureParams
from pusu.evidence.protocol import Feature
from pusu.tuning import budgets


class Offer(NamedTuple):
    """The stacking features of one feature, or of several that are tied."""

    features: StackingFeatures
    to_params: Callable[[np.ndarray], list[FeatureParams]]  # from their weights to each feature's parameters


def tied_groups(features: Sequence[Feature]) -> list[list[int]]:
    """The features' places, in groups that share weights. Most are alone."""
    by_layout: defaultdict[Hashable, list[int]] = defaultdict(list)
    for place, feature in enumerate(features):
        by_layout[feature.weight_layout or place].append(place)
    tied = [group for group in by_layout.values() if len(group) > budgets.MOST_UNTIED]
    alone = set(range(len(features))).difference(*tied)
    return [[place] for place in sorted(alone)] + tied


def n_weights(group: Sequence[Feature], task: HeldOutTask) -> int:
    return group[0].n_stacking_features(task) + (_n_levels(len(group)) if len(group) > 1 else 0)


def offer(members: Iterable[HeldOutEvidence], n_members: int) -> Offer:
    """It takes one member at a time, so that the evidence of all is never in memory at once."""
    if n_members == 1:
        [(features, convert, _)] = members
        return Offer(features, lambda weights: [convert(tuple(weights.tolist()))])
    n_levels = _n_levels(n_members)
    converters: list[Callable[[tuple[float, ...]], FeatureParams]] = []
    for place, (own, convert, core) in enumerate(members):
        evidence, ridge, signed = own
        assert core is not None
        if not converters:
            n_shared = len(ridge)
            sums = np.zeros((n_shared + n_levels, *evidence.shape[1:]), np.float32)
            ridges = np.zeros(n_shared + n_levels)
        sums[:n_shared] += evidence
        ridges[:n_shared] += ridge
        sums[n_shared + place % n_levels] += evidence[core].sum(axis=0)
        ridges[n_shared + place % n_levels] += ridge[core].sum()
        converters.append(convert)

    def to_params(weights: np.ndarray) -> list[FeatureParams]:
        shared, levels = weights[:n_shared], weights[n_shared:]
        return [
            convert(tuple((shared + levels[place % n_levels] * core).tolist()))
            for place, convert in enumerate(converters)
        ]

    return Offer(StackingFeatures(sums, ridges, np.append(signed, np.zeros(n_levels, bool))), to_params)


def _n_levels(n_members: int) -> int:
    return min(n_members, budgets.WIDE_COLUMNS)
