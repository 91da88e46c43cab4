"""Parameter tying, for a table with many columns of text.

Each text has hundreds of weights, and a Newton step costs the cube of their number. So where there are
many texts of one layout, text t's weights are `shared + level[t] × centre[t]`: one addition for all, and for
each a level of the weights that it starts from. The problem stays convex, and grows by one unknown a text.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pusu.evidence.held_out import HeldOutEvidence, HeldOutTask, StackingFeatures
from pusu.evidence.params import FeatureParams
from pusu.evidence.protocol import Feature
from pusu.tuning import budgets

_LEVEL_RIDGE = 2.0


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
        [(features, convert)] = members
        return Offer(features, lambda weights: [convert(tuple(weights.tolist()))])
    n_levels = _n_levels(n_members)
    converters: list[Callable[[tuple[float, ...]], FeatureParams]] = []
    centres = []
    for place, ((evidence, ridge, own_signed, centre), convert) in enumerate(members):
        if not converters:
            n_shared, signed = len(ridge), np.append(own_signed, np.zeros(n_levels, bool))
            sums = np.zeros((n_shared + n_levels, *evidence.shape[1:]), np.float32)
            ridges = np.append(np.zeros(n_shared), np.full(n_levels, _LEVEL_RIDGE))
        sums[:n_shared] += evidence
        ridges[:n_shared] += ridge
        sums[n_shared + place % n_levels] += np.tensordot(centre.astype(np.float32), evidence, 1)
        converters.append(convert)
        centres.append(centre)

    def to_params(weights: np.ndarray) -> list[FeatureParams]:
        shared, levels = weights[:n_shared], weights[n_shared:]
        return [
            convert(tuple((shared + levels[place % n_levels] * centres[place]).tolist()))
            for place, convert in enumerate(converters)
        ]

    start = np.append(np.zeros(n_shared), np.ones(n_levels))
    return Offer(StackingFeatures(sums, ridges, signed, start), to_params)


def _n_levels(n_members: int) -> int:
    return min(n_members, budgets.WIDE_COLUMNS)
