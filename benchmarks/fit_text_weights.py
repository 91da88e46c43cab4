"""Fit the default weights of text across public sets, and write them into the package.

python benchmarks/fit_text_weights.py DATA

Each set's training part is counted at several sizes, and other rows of that part are scored. The weights
minimise the mean log loss of those rows. No test part is read.
"""

import json
import sys
from contextlib import contextmanager
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax

from pusu.cells.batch import RawBatch
from pusu.cells.column import ListCells
from pusu.cells.table import ColumnTable
from pusu.evidence import ngram_weights
from pusu.evidence.ngram_weights import LAYOUTS, N_CORNERS, corner_shares
from pusu.evidence.ngrams import WeightedNgrams
from pusu.features.text import TextFeature
from pusu.model.counts import labelled_rows_of
from pusu.schema.columns import ColumnSpec, Schema

SIZES = (10, 20, 20, 40, 60, 100, 200, 200, 600, 600, 2000, 2000, 6000, 20_000)
# Most public sets are balanced, and real classes are not. So each is also drawn with classes of log-normal
# size.
SKEWS = (0, 1.3)
SCORED_CELLS, FEWEST_SCORED_ROWS = 2400, 200
LONG_BYTES = 400
# Few sets are long, so that layout is fitted to all of them, with this much weight on the long ones.
LONG_WEIGHT = 4
# On standardised weights: the L2 penalty on each, and on its distance from the mean of the corners.
RIDGE, CORNER_RIDGE = 5e-4, 1e-3
SCHEMA = Schema((ColumnSpec("text", "multinomial", "text"),))


class Case(NamedTuple):
    name: str
    importance: float
    evidence: np.ndarray  # (weights, rows, classes)
    labels: np.ndarray
    log_prior: np.ndarray
    corners: np.ndarray


def read(rows):
    table = ColumnTable({"text": ListCells(list(rows.text))}, len(rows))
    return labelled_rows_of(SCHEMA, RawBatch(table, str, ListCells(list(rows.label))))[:2]


def case(name, importance, feature, counted, scored):
    batch, targets = read(counted)
    counts, (asked, answers) = feature.count(batch, targets), read(scored)
    labels = np.array([list(targets.classes).index(key) for key in answers.classes], np.int32)[answers.codes]
    likelihood, every = (
        WeightedNgrams(counts, feature.default_params(SCHEMA, None, 1.0)),
        np.arange(asked.size),
    )
    terms = feature.encode(asked, counts.vocabulary)
    evidence = likelihood.leave_one_out(terms, labels, np.zeros(asked.size), every, every >= 0)
    prior = targets.class_weights() + 1
    return Case(
        name,
        importance,
        evidence,
        labels,
        np.log(prior / prior.sum()),
        corner_shares(len(counted), len(prior)),
    )


def skewed(rows, skew, random):
    """Shuffled, with a random share of each class."""
    classes, codes = np.unique(rows.label, return_inverse=True)
    shares = np.minimum(random.lognormal(0, skew, len(classes)) / np.exp(skew), 1)
    return rows[random.random(len(rows)) < (shares / shares.max())[codes]].sample(frac=1, random_state=random)


@cache
def cases(data, layout):
    found = []
    for path in sorted(Path(data, "text").glob("*.train.parquet")):
        rows = pd.read_parquet(path).drop_duplicates("text")
        long = rows.text.map(lambda text: len(text.encode())).mean() > LONG_BYTES
        if long and layout == "short":
            continue
        feature = TextFeature.tuned("text", layout)
        for seed, (size, skew) in enumerate(product(SIZES, SKEWS), 100):
            drawn = skewed(rows, skew, np.random.default_rng(seed))
            size = min(size, len(drawn) * 4 // 5)
            counted, rest = drawn[:size], drawn[size:]
            if (n_classes := counted.label.nunique()) > 1:
                scored = rest[rest.label.isin(counted.label)][
                    : max(FEWEST_SCORED_ROWS, SCORED_CELLS // n_classes)
                ]
                found.append(
                    case(path.name.split(".")[0], LONG_WEIGHT if long else 1, feature, counted, scored)
                )
    return found


def fit(chosen, n_blocks):
    """As (corners, weights). Only the offsets, which come last, may be negative."""
    n_weights, total = len(chosen[0].evidence), sum(own.importance for own in chosen)
    scales = np.sqrt(np.mean([np.square(own.evidence).mean(axis=(1, 2)) for own in chosen], axis=0)) + 0.01

    def objective(flat):
        standard = flat.reshape(N_CORNERS, n_weights)
        apart = standard - standard.mean(axis=0)
        loss = RIDGE * np.square(standard).sum() + CORNER_RIDGE * np.square(apart).sum()
        gradient = 2 * (RIDGE * standard + CORNER_RIDGE * apart)
        for own in chosen:
            weights, rows = (own.corners @ standard / scales).astype(np.float32), np.arange(len(own.labels))
            logs = log_softmax(np.tensordot(weights, own.evidence, 1) + own.log_prior, axis=1)
            share, residuals = own.importance / total / len(rows), np.exp(logs, dtype=np.float32)
            residuals[rows, own.labels] -= 1
            loss -= share * logs[rows, own.labels].sum()
            gradient += share * np.outer(own.corners, np.tensordot(own.evidence, residuals, 2) / scales)
        return loss, gradient.ravel()

    bounds = ([(0, None)] * (n_weights - n_blocks) + [(None, None)] * n_blocks) * N_CORNERS
    found = minimize(objective, np.zeros(len(bounds)), jac=True, bounds=bounds, options={"maxiter": 60})
    return found.x.reshape(N_CORNERS, n_weights) / scales


def defaults(data, without=()):
    """As the package stores them."""
    by_layout = {}
    for layout, blocks in LAYOUTS.items():
        corners = fit([own for own in cases(data, layout) if own.name not in without], len(blocks)).round(4)
        buckets = np.split(corners[:, : -len(blocks)], len(blocks), axis=1)
        offsets = corners[:, -len(blocks) :].T
        by_layout[layout] = {
            block: np.column_stack([own, offset]).tolist()
            for block, own, offset in zip(blocks, buckets, offsets, strict=True)
        }
    return by_layout


@contextmanager
def left_out(data, name):
    """Meanwhile, the defaults owe nothing to this set, or to its other labelling."""
    related = [own.name for own in cases(data, "long") if own.name.split("_")[0] == name.split("_")[0]]
    shipped, own = ngram_weights.fitted_defaults, defaults(data, related)
    ngram_weights.fitted_defaults = lambda: own
    try:
        yield
    finally:
        ngram_weights.fitted_defaults = shipped


if __name__ == "__main__":
    text = json.dumps(defaults(sys.argv[1]), separators=(",", ":")).replace("],", "],\n")
    Path(ngram_weights.__file__).with_name(ngram_weights.DEFAULTS_FILE).write_text(
        text + "\n", encoding="utf-8"
    )
