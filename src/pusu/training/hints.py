"""Notes on a plain model whose plan may not be what a textbook's exercise means."""

from collections.abc import Collection

import numpy as np

from pusu.cells.batch import RawBatch
from pusu.errors import listing
from pusu.model.plan import Plan
from pusu.schema.batch import Batch
from pusu.wording import kinds_option

_MOST_CODES, _LARGEST_CODE = 5, 10
_MOST_COLUMNS = 40  # past this, a table is no exercise, and the option too long to paste


def category_hints(plan: Plan, sample: RawBatch, asked: Collection[str]) -> list[str]:
    """The option that makes categories of the columns of a few small whole numbers, unless `asked` for."""
    names = [own.name for own in plan.columns if own.kind == "gaussian" and own.name not in asked]
    if len(names) > _MOST_COLUMNS:
        return []
    batch = Batch(sample, plan.by_name)
    if not (coded := [name for name in names if _are_codes(batch.numbers(name))]):
        return []
    return [
        f"The few small whole numbers in {listing(coded)} are taken as measurements, with a normal density. "
        f"If they are categories, train with {kinds_option(dict.fromkeys(coded, 'categorical'))}."
    ]


def _are_codes(numbers: np.ndarray) -> bool:
    known = numbers[~np.isnan(numbers)]
    if (np.abs(known) > _LARGEST_CODE).any() or (known % 1).any():
        return False
    return 1 < len(np.unique(known)) <= min(_MOST_CODES, len(known) - 1)
