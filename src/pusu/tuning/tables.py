"""The tables of single columns that a tuned plan counts, and their weights as the features' parameters."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from pusu.evidence.binning import Binning
from pusu.evidence.params import FeatureParams, LogRatioParams
from pusu.evidence.protocol import Feature
from pusu.features.binned import BinnedFeature
from pusu.features.categorical import CategoricalFeature
from pusu.model.plan import Plan


class CountedTables(NamedTuple):
    """A tuned plan's features, by how they get their weights."""

    categories: CategoricalFeature | None
    bins: BinnedFeature | None
    last: CategoricalFeature | None = None  # see `many_values`
    others: tuple[Feature, ...] = ()  # which give their own held-out evidence
    joint: tuple[Feature, ...] = ()  # likewise, but on top of all those

    @classmethod
    def of(cls, plan: Plan) -> CountedTables:
        categories = {own.count_missing: own for own in plan.features if isinstance(own, CategoricalFeature)}
        bins = next((own for own in plan.features if type(own) is BinnedFeature), None)
        rest = [own for own in plan.features if own not in (bins, *categories.values())]
        others, joint = (
            tuple(own for own in rest if bool(own.joint_name) == wanted) for wanted in (False, True)
        )
        return cls(categories.get(True), bins, categories.get(False), others, joint)

    @classmethod
    def counting(cls, categories: Iterable[str], binnings: Iterable[Binning]) -> CountedTables:
        names, interactions = tuple(categories), [(own,) for own in dict.fromkeys(binnings)]
        return cls(
            CategoricalFeature(names, count_missing=True) if names else None,
            BinnedFeature.of(interactions, count_missing=True) if interactions else None,
        )

    @property
    def has_pairs(self) -> bool:
        """As a model of format 1 may."""
        return bool(self.bins and any(len(axes) > 1 for axes in self.bins.interactions))

    def binnings(self) -> dict[str, list[Binning]]:
        """By column. A category has none."""
        found: dict[str, list[Binning]] = {
            name: [] for name in (self.categories.columns if self.categories else ())
        }
        for [binning] in self.bins.interactions if self.bins else ():
            found.setdefault(binning.column, []).append(binning)
        return found

    def with_weights(
        self, weights: Mapping[str | Binning, float], unweighted: LogRatioParams
    ) -> list[tuple[Feature, FeatureParams]]:
        """`weights` are by a category's name, or by a binning. The rest have none."""
        keyed: list[tuple[Feature, Iterable[str | Binning]]] = []
        keyed += [(self.categories, self.categories.columns)] if self.categories else []
        keyed += [(self.bins, [own for [own] in self.bins.interactions])] if self.bins else []
        return [
            (feature, replace(unweighted, weights=tuple(weights.get(key, 0.0) for key in keys)))
            for feature, keys in keyed
        ]
