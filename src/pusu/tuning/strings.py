"""Columns of short strings whose parts say something of values that were never seen: names, payees, products.

As a category, such a column knows nothing of a new value. So one row of each value is held out in turn, and
the column becomes text if the default weights then clearly beat the prior, and new values are common enough
to matter. Serial numbers have no say in that.
"""

import dataclasses
import re

import numpy as np
from msgspec.structs import replace

from pusu.cells.batch import RawBatch
from pusu.cells.column import ListCells
from pusu.cells.table import ColumnTable
from pusu.distributions.priors import Prior
from pusu.evidence.held_out import DedupedSample, FullCounts, HeldOutTask
from pusu.evidence.ngrams import best_level, level_rows
from pusu.features.text import TextFeature
from pusu.model.counts import labelled_rows_of
from pusu.schema.columns import ColumnSpec, Schema
from pusu.schema.identifiers import names_an_identifier
from pusu.schema.infer import UNIQUE_STRINGS
from pusu.schema.stable_hashes import key_codes

_FEWEST_VALUES, _MOST_VALUES = 20, 1500
_LEAST_NEW_SHARE = 0.05  # of the rows, whose value no other row has
_LEAST_GAIN, _LEAST_GAIN_PER_ROW = 10.0, 0.03  # in log likelihood
_PROBES = 50
# A serial number, decimal or hexadecimal, follows the labels wherever rows were numbered class by class.
_SERIAL = re.compile(r"(?i)\b(?=[a-f]*\d)[\da-f]+\b|\d+")
_WORD = re.compile(r"[^\W\d_]{3,}|[^\W\d_\x00-\u2e7f]")


def as_text_if_better(schema: Schema, column: ColumnSpec, sample: RawBatch) -> ColumnSpec:
    if (column.kind != "categorical" and column.reason != UNIQUE_STRINGS) or names_an_identifier(column.name):
        return column
    values, codes = sample.table[column.name].distinct()
    new_share = np.count_nonzero(np.bincount(codes) == 1) / sample.size
    if len(values) < _FEWEST_VALUES or new_share < _LEAST_NEW_SHARE:
        return column
    order = np.argsort(key_codes(list(map(str, values))), kind="stable")[:_MOST_VALUES]
    strings = [_SERIAL.sub("0", str(values[place])) for place in order.tolist()]
    probes = strings[:_PROBES]
    if 2 * sum(not _WORD.search(probe) for probe in probes) > len(probes) or len(set(probes)) < 2:
        return column
    text = ColumnSpec(
        column.name, "multinomial", "text", "short strings, whose words and letters are telling"
    )
    firsts = np.unique(codes, return_index=True)[1]
    table = ColumnTable({column.name: ListCells(strings)}, len(strings))
    rows = dataclasses.replace(sample.take(firsts[order]), table=table)
    gain, n_rows = _gain(replace(schema, columns=(text,), derived=()), rows)
    return text if gain > _LEAST_GAIN and gain / n_rows * new_share > _LEAST_GAIN_PER_ROW else column


def _gain(schema: Schema, rows: RawBatch) -> tuple[float, int]:
    """In held-out log likelihood over the prior, and the number of rows that it is summed over."""
    batch, targets, _ = labelled_rows_of(schema, rows)
    if len(targets.classes) < 2:
        return 0.0, 1
    targets, alone = targets._replace(weights=np.ones(batch.size)), np.arange(batch.size)
    sample = DedupedSample(schema, batch, targets, 1.0, alone, alone, None, alone, targets.weights)
    task = HeldOutTask(sample, np.log(Prior(targets.class_weights(), smoothing=1).shares), None)
    feature, n_rows = (
        TextFeature.tuned(schema.columns[0].name, "short"),
        level_rows(batch.size, sample.n_classes),
    )
    offered = feature.held_out(
        task, n_rows, FullCounts(feature.count(batch, targets), targets.weights)
    ).features
    return best_level(np.tensordot(offered.centre, offered.log_likelihood_ratios, 1), task)[1], n_rows
