"""What tuning may spend. Its cost stops growing at these, however large the input is.

They decide how many rows and folds are used, and so bear on the model and on its estimate.
"""

import math

from pusu.evidence.held_out import FOLDS

# Rows in training's sample. A plain model needs it only for the kinds of column and the estimate.
TUNED_SAMPLE_ROWS, PLAIN_SAMPLE_ROWS = 50_000, 20_000

# The stacking regression holds (features × rows × classes) float32 numbers: 160 MB at this many.
EVIDENCE_CELLS = 40_000_000
THREADED_EVIDENCE_CELLS = 8_000_000  # up to this many, several folds may have theirs at once
FEWEST_FITTED_ROWS = 200  # whatever that costs, since fewer would make the weights noise
# A text has about a hundred weights, which settle on this much; finding its n-grams again is the main cost.
TEXT_ROWS, TEXT_BYTES = 9_000, 8 * 2**20
# More texts of one layout than this share their weights.
MOST_UNTIED = 4

# While rows outnumber groups by less than this share, a table leaves out single rows, which is far quicker.
UNHEEDED_GROUPING = 0.02
# With fewer groups than this, every fold is held out in turn.
FEW_GROUPS = 500
# With enough rows, tables are selected once, and a fold's weights take one Newton step. With fewer rows, or
# more columns or classes, either would flatter the estimate.
ONE_STEP_ROWS, ONE_STEP_TEXT_ROWS, ONE_STEP_CLASSES = 500, 1000, 20
ONE_STEP_ROWS_PER_COLUMN, ONE_STEP_ROWS_PER_REJECTED = 45, 80
# Accuracy measured on this many rows has a standard error under a point.
HELD_OUT_ROWS = 3000
# Folds are held out within this many steps of selection in all. One step is a column's evidence for one row
# and class; a column also has a fixed cost in Python, and each pair of classes one in the optimiser.
SELECTION_STEPS, STEPS_PER_COLUMN, STEPS_PER_CLASS_PAIR = 20_000_000, 5000, 100
# A plain model's estimate scores this many (rows × classes), but at least this many rows.
PLAIN_ESTIMATE_CELLS, FEWEST_PLAIN_ESTIMATE_ROWS = 4_000_000, 1000

# Past this many columns a table is wide: numbers get fewer binnings, and weaker columns share weights.
WIDE_COLUMNS = 150
# A wide table's binnings with a weight of their own, in the first round and in later ones; the rest share a
# few.
OWN_WEIGHTS_AT_FIRST, OWN_WEIGHTS_LATER, SHARED_WEIGHTS = 100, 25, 8

LATER_ROUNDS = 2

# The check for leaks scores this many rows, within this many (rows × classes), and skips larger tables.
LEAK_ROWS, LEAK_CELLS, LEAK_TABLE_CELLS = 4000, 2**20, 2**22


def expected_table_features(n_binnings: int) -> int:
    """How many stacking features selection will have at once."""
    return min(2 * WIDE_COLUMNS, n_binnings)


def fitted_rows(n_sampled: int, n_features: int, n_classes: int, text_bytes: float) -> int:
    """How many of the sample's rows the weights are fitted to. `text_bytes` of 0 sets no limit on text."""
    most = EVIDENCE_CELLS / (max(1, n_features) * n_classes)
    if text_bytes:
        most = min(most, TEXT_ROWS, TEXT_BYTES * n_sampled / text_bytes)
    return min(n_sampled, max(FEWEST_FITTED_ROWS, int(most)))


def outer_folds(n_rows: int, n_columns: int, n_classes: int) -> int:
    """How many of the folds are held out in turn: as many as the estimate needs, if they can be afforded."""
    needed = math.ceil(HELD_OUT_ROWS * FOLDS / n_rows)
    steps = n_columns * (n_rows * n_classes + STEPS_PER_COLUMN) + STEPS_PER_CLASS_PAIR * n_classes**2
    return max(1, min(FOLDS, needed, SELECTION_STEPS // steps))


def one_step_suffices(n_groups: int, n_classes: int, n_columns: int, n_rejected: int, has_text: bool) -> bool:
    """`n_rejected` columns failed screening. The more did, the likelier it is that others passed by luck."""
    fewest = max(
        ONE_STEP_TEXT_ROWS if has_text else ONE_STEP_ROWS,
        ONE_STEP_ROWS_PER_COLUMN * n_columns,
        ONE_STEP_ROWS_PER_REJECTED * n_rejected,
    )
    return n_groups >= fewest and n_classes <= ONE_STEP_CLASSES
