"""Sizes past which input is refused. docs/files.md states them."""

CELL_BYTES = 16 * 2**20
COLUMNS = 100_000
CLASSES = 10_000
REASONS = 50  # for each row
MODEL_FILE_BYTES = 2 * 2**30

# Past this many different terms in one text column, the rarest are pruned.
TERMS = 3_000_000
# A model of more rows than this keeps no record of which they are.
RECORDED_ROWS = 200_000
