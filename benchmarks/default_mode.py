"""The default mode beside LightGBM and fastText, warm, on two threads each.

uv run --with lightgbm --with fasttext python benchmarks/default_mode.py DATA [tables] [text] [reasons]
"""

import os
import re
import sys
import tempfile
import warnings
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from peers import TOKENS
from timing import duration, side_by_side

import pusu

THREADS = 2
TABLE_ROWS, SCORED_ROWS, SINGLE_CALLS = (700, 30_000), 100_000, 200
TARGETS = {
    "train on a table": 2,
    "predict_proba, 100,000 rows": 4,
    "classify one row": 1.5,
    "train on text": 4,
    "predict_proba on texts": 1.5,
    "predict, over predict with 3 reasons": 1 / 3,
}
ratios = defaultdict(dict)


def measure(work, name, peer, ours, runs=2, calls=1):
    theirs, own = side_by_side(peer, ours, runs, calls)
    ratios[work][name] = theirs / own
    print(f"{work}, {name}: {duration(theirs)} against {duration(own)}, {theirs / own:.2f}×", file=sys.stderr)


def sized_tables(data):
    for path in sorted(Path(data, "tables").glob("*.parquet")):
        table = pd.read_parquet(path)
        if TABLE_ROWS[0] <= len(table) <= TABLE_ROWS[1]:
            yield path.stem, table


def tables(data):
    """LightGBM gets its categories coded and its one row as an array, and neither is timed."""
    from lightgbm import LGBMClassifier

    for name, table in sized_tables(data):
        model, peer = pusu.train(table, "label"), LGBMClassifier(n_jobs=THREADS, verbose=-1)
        rows = table.drop(columns="label")
        words = rows.select_dtypes(exclude=["number", "bool"]).columns
        coded = rows.astype(dict.fromkeys(words, "category")).set_axis(range(rows.shape[1]), axis=1)
        measure(
            "train on a table",
            name,
            partial(peer.fit, coded, table["label"]),
            partial(pusu.train, table, "label"),
        )
        many = np.random.default_rng(0).integers(0, len(rows), SCORED_ROWS)
        theirs, ours = (
            partial(peer.predict_proba, coded.iloc[many]),
            partial(model.predict_proba, rows.iloc[many]),
        )
        measure("predict_proba, 100,000 rows", name, theirs, ours, runs=1)
        array = (
            coded[:1]
            .apply(lambda cells: cells.cat.codes if cells.dtype == "category" else cells)
            .to_numpy(float)
        )
        [row] = rows[:1].to_dict("records")
        theirs = partial(peer.booster_.predict, array, num_threads=1)
        measure("classify one row", name, theirs, partial(model.classify, row), calls=SINGLE_CALLS)


def text(data):
    """fastText gets its texts split into tokens and written to a file, and that is not timed."""
    import fasttext

    accuracies = []
    for path in sorted(Path(data, "text").glob("*.train.parquet")):
        name = path.name.split(".")[0]
        train, test = pd.read_parquet(path), pd.read_parquet(path.with_name(f"{name}.test.parquet"))
        split = [
            [" ".join(re.findall(TOKENS, own.lower())) for own in part["text"]] for part in (train, test)
        ]
        codes, classes = train["label"].factorize()
        with tempfile.TemporaryDirectory() as folder:
            lines = zip(codes, split[0], strict=True)
            file = Path(folder, "train.txt")
            file.write_text("".join(f"__label__{label} {own}\n" for label, own in lines), encoding="utf-8")
            fit = partial(
                fasttext.train_supervised,
                str(file),
                wordNgrams=2,
                epoch=25,
                dim=20,
                thread=THREADS,
                verbose=0,
            )
            measure("train on text", name, fit, partial(pusu.train, train, "label"), runs=1)
            peer, model = fit(), pusu.train(train, "label")
        measure(
            "predict_proba on texts",
            name,
            partial(peer.predict, split[1]),
            partial(model.predict_proba, list(test["text"])),
        )
        predicted = [int(own[0].removeprefix("__label__")) for own in peer.predict(split[1])[0]]
        accuracies.append(np.mean(classes[predicted] == test["label"].to_numpy()))
    print(f"fastText's mean accuracy is {np.mean(accuracies):.1%}.\n")


def reasons(data):
    for name, table in sized_tables(data):
        model, rows = pusu.train(table, "label"), table.sample(SCORED_ROWS // 5, replace=True, random_state=0)
        work = "predict, over predict with 3 reasons"
        measure(work, name, partial(model.predict, rows), partial(model.predict, rows, reasons=3), runs=1)


def main(data, *asked):
    os.environ["PUSU_THREADS"] = str(THREADS)
    warnings.simplefilter("ignore")
    for part in (tables, text, reasons):
        if part.__name__ in asked or not asked:
            part(data)
    print("| work | sets | geometric mean | lowest | highest | target |\n|---|--:|--:|--:|--:|--:|")
    for work, by_set in ratios.items():
        mean, low, high = (summary(by_set.values()) for summary in (geometric_mean, min, max))
        missed = "" if mean >= TARGETS[work] else " (missed)"
        cells = [f"{ratio:.2f}×" for ratio in (mean, low, high)]
        print(f"| {work} | {len(by_set)} | {' | '.join(cells)} | {TARGETS[work]:.2g}×{missed} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
