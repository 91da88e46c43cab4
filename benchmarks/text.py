"""Text from few rows to many, and growing by `learn`. Each set is left out of the fit of its default weights.

python benchmarks/text.py DATA [all] [few] [growth]
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from fit_text_weights import left_out
from peers import text_svm

import pusu

FEW_ROWS, DRAWS, SCORED_ROWS = (20, 60, 200), 4, 2000
FIRST_ROWS, GROWN_ROWS, STEP = 60, 3000, 10
TABLES = ("adult", "telco_churn", "credit_data")
TARGETS = {
    "all": "87.3 / 0.39",
    "few": "1 point above the SVM",
    "growth": "within 1.5 points of afresh, ten at a time; within 0.7 at once; tables within 2",
}


def accuracy(model, test):
    return 100 * np.mean(model.predict(test.drop(columns="label")) == test["label"].to_numpy())


def all_rows(train, test):
    result = pusu.train(train, "label").evaluate(test)
    return {"accuracy": 100 * result.accuracy, "log loss": result.log_loss}


def draws(train, size, count):
    """Seeded, each with two classes or more."""
    drawn = (train.sample(size, random_state=seed) for seed in range(10 * count))
    return [rows for rows in drawn if rows["label"].nunique() > 1][:count]


def few_rows(train, test):
    row, test = {}, test.sample(min(len(test), SCORED_ROWS), random_state=0)
    for size in FEW_ROWS:
        drawn = draws(train, size, DRAWS)
        row[f"pusu, {size}"] = np.mean([accuracy(pusu.train(rows, "label"), test) for rows in drawn])
        svms = (text_svm(rows["text"]).fit(rows, rows["label"]) for rows in drawn)
        row[f"SVM, {size}"] = np.mean([accuracy(svm, test) for svm in svms])
    return row


def growth(train, test, steps=(STEP, GROWN_ROWS)):
    [rows] = draws(train, min(len(train), GROWN_ROWS), 1)
    row = {"afresh": accuracy(pusu.train(rows, "label"), test)}
    for step in steps:
        model = pusu.train(rows[:FIRST_ROWS], "label")
        for start in range(FIRST_ROWS, len(rows), step):
            model.learn(rows[start : start + step])
        row[f"{step:,} at a time"] = accuracy(model, test)
    return row


def show(title, rows):
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print(f"\n{title}\n{table.round(3).to_string()}", flush=True)


def main(data, *asked):
    warnings.simplefilter("ignore")
    measures = {"all": all_rows, "few": few_rows, "growth": growth}
    results = {kind: {} for kind in asked or measures}
    for path in sorted(Path(data, "text").glob("*.train.parquet")):
        name = path.name.split(".")[0]
        train, test = pd.read_parquet(path), pd.read_parquet(path.with_name(f"{name}.test.parquet"))
        with left_out(data, name):
            for kind, rows in results.items():
                rows[name] = measures[kind](train, test)
    for kind, rows in results.items():
        show(f"{kind} (target: {TARGETS[kind]})", rows)
    if "growth" in results:
        tables = {name: pd.read_parquet(Path(data, "tables", f"{name}.parquet")) for name in TABLES}
        tests = {name: table.sample(frac=0.3, random_state=1) for name, table in tables.items()}
        show(
            "tables",
            {name: growth(tables[name].drop(test.index), test, [GROWN_ROWS]) for name, test in tests.items()},
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
