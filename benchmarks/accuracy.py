"""Accuracy and log loss of the default model on public data, beside scikit-learn's and LightGBM's.

uv run --with lightgbm python benchmarks/accuracy.py DATA [tables|text] [--alone]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from peers import table_peers, text_peers
from sklearn.model_selection import StratifiedKFold

import pusu


def splits(path):
    """A text set has its own split. A table gets five folds, or above 10,000 rows the first alone."""
    if path.name.endswith(".train.parquet"):
        yield pd.read_parquet(path), pd.read_parquet(str(path).replace(".train.", ".test."))
        return
    table = pd.read_parquet(path)
    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(table, table["label"]))
    for train, test in folds[:1] if len(table) > 10_000 else folds:
        yield table.iloc[train], table.iloc[test]


def peer_scores(peer, train, test):
    peer.fit(train.drop(columns="label"), train["label"])
    rows = test.drop(columns="label")
    accuracy = 100 * np.mean(peer.predict(rows) == test["label"].to_numpy())
    if not hasattr(peer, "predict_proba"):
        return accuracy, np.nan
    given = (peer.predict_proba(rows) * (test["label"].to_numpy()[:, None] == peer.classes_)).sum(axis=1)
    return accuracy, -np.log(np.maximum(given, 1e-15)).mean()


def scores(train, test, peers):
    model = pusu.train(train, "label")
    result = model.evaluate(test)
    row = {
        "pusu": (100 * result.accuracy, result.log_loss),
        "its estimate": (100 * model.estimate.accuracy, model.estimate.log_loss),
    }
    row |= {name: peer_scores(peer, train, test) for name, peer in peers(train).items()}
    return row


def show(name, row):
    cells = (
        f"{first:.1f}" + ("" if np.isnan(second) else f" / {second:.3f}") for first, second in row.values()
    )
    print("|", " | ".join([name, *cells]), "|", flush=True)


def mean(rows):
    return {name: np.mean([row[name] for row in rows], axis=0) for name in rows[0]}


def main(data, *asked):
    for kind, pattern, peers in (
        ("tables", "*.parquet", table_peers),
        ("text", "*.train.parquet", text_peers),
    ):
        if kind not in asked and {"tables", "text"} & set(asked):
            continue
        rows = []
        for path in sorted(Path(data, kind).glob(pattern)):
            rows.append(
                mean(
                    [
                        scores(*split, (lambda _: {}) if "--alone" in asked else peers)
                        for split in splits(path)
                    ]
                )
            )
            if len(rows) == 1:
                print(f"\n| {kind} |", " | ".join(rows[0]), "|\n|---|" + "--:|" * len(rows[0]))
            show(path.name.split(".")[0], rows[-1])
        show("**mean**", mean(rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
