"""Results that add, such as counts, samples and the outcomes of an evaluation."""

import operator
from collections.abc import Iterable
from functools import reduce
from typing import Protocol, Self


class Additive(Protocol):
    def __iadd__(self, other: Self, /) -> Self: ...


def add_up[Sum: Additive](results: Iterable[Sum | None]) -> Sum | None:
    """The sum, or None if there is nothing. The first result is added to in place."""
    present = (result for result in results if result is not None)
    first = next(present, None)
    return None if first is None else reduce(operator.iadd, present, first)
