"""What gets counted. Counts made under the same plan can be added and subtracted."""

from itertools import zip_longest

from pusu.errors import PusuError
from pusu.features.catalog import AnyFeature
from pusu.io.source import normalize_name
from pusu.schema.columns import Schema
from pusu.wording import option


class Plan(Schema, frozen=True):
    """How the columns are read, and the features that are made from them."""

    features: tuple[AnyFeature, ...] = ()
    tuned: bool = False

    def difference(self, other: Plan) -> str | None:
        """The first thing that the plans count differently, in words."""
        ours, theirs = (
            {normalize_name(column.name): column for column in (*plan.used, *plan.derived)}
            for plan in (self, other)
        )
        for key in sorted(ours.keys() | theirs.keys()):
            one, two = ours.get(key), theirs.get(key)
            if one is None or two is None:
                return f"only one uses the column {(ours | theirs)[key].name!r}"
            if one.kind != two.kind:
                return f"the column {one.name!r} is {one.kind} in one and {two.kind} in the other"
            if not one.reads_like(two):
                return f"they read the column {one.name!r} in different ways"
        if self.tuned != other.tuned:
            return "one is tuned and the other is plain"
        for first, second in zip_longest(self.features, other.features):
            if (
                first is None
                or second is None
                or first.renamed(normalize_name) != second.renamed(normalize_name)
            ):
                column = (first or second).columns[0]
                return f"they bin, combine or split the column {column!r} in different ways"
        other_target = (
            self.target and other.target and normalize_name(self.target) != normalize_name(other.target)
        )
        if other_target:
            return f"their labels differ ({self.target!r} and {other.target!r})"
        if not self.labels.agrees_with(other.labels):
            return "their labels differ in which spellings count as one class"
        return None

    def require_same(self, other: Plan) -> None:
        if difference := self.difference(other):
            raise PusuError(
                f"These models cannot be combined: {difference}. "
                f"Train one with the other as {option('like')}, so that both count the same things."
            )
