"""Whether a `learn` tunes again. It is apart from `retuning`, which a small one then need not import."""

import numpy as np

from pusu.model.counts import Counts
from pusu.schema.identifiers import ENOUGH_ROWS

# The new rows must match this share of those that tuning saw, class by class. A heap of spam is no sample.
_MATCHED_SHARE = 0.75


def outgrows_tuning(counts: Counts, tuned_on: int, added: Counts) -> bool:
    """Whether the `added` rows, which the `counts` lack, are enough for a model `tuned_on` so many."""
    if added.rows.sum() <= max(tuned_on, ENOUGH_ROWS - 1) or len(added.classes) < 2:
        return False
    new = np.append(added.rows, 0)[added.positions(counts.classes)]
    needed = counts.rows / counts.rows.sum() * max(tuned_on, ENOUGH_ROWS)
    return bool(np.minimum(new, needed).sum() >= _MATCHED_SHARE * needed.sum())
