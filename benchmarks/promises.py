"""The accuracy that `train` promises, beside what the model then gets.

python benchmarks/promises.py DATA [business|tables|text]

A business table is trained on its earlier rows and scored on its later ones. A public set is trained on its
rows, and again on three lightly altered copies of each; both models are scored on the same other rows.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import splits

import pusu

TARGETS = {
    "no_shows": "No-show",
    "hotel": "is_canceled",
    "claims": "FraudFound_P",
    "invoices": "Late",
    "spending": "Category",
}
COPIES, MOST_ROWS = 3, 5000
MOST_GAP, MOST_LOSS = 3, 0.5  # the targets for the repeated sets' means, in points


def business(data):
    print("\n| table | new rows | new groups | later rows | outcome |\n|---|--:|--:|--:|--:|")
    for name, target in TARGETS.items():
        model = pusu.train(Path(data, "business", f"{name}.earlier.csv.gz"), target)
        outcome = model.evaluate(Path(data, "business", f"{name}.later.csv.gz"))
        figures = (model.estimate, model.estimate.new_groups, model.estimate.later, outcome)
        cells = (f"{100 * own.accuracy:.1f} / {own.roc_auc:.3f}" if own else "" for own in figures)
        print("|", " | ".join([name, *cells]), "|", flush=True)


def with_a_cell_changed(rows, random):
    """In each row, one cell takes the value that another row has."""
    changed, names = rows.copy(), rows.columns.drop("label")
    chosen = random.integers(len(names), size=len(rows))
    for place, name in enumerate(names):
        others = rows[name].iloc[random.permutation(len(rows))].set_axis(rows.index)
        changed[name] = rows[name].where(chosen != place, others)
    return changed


def with_noise(rows, random):
    """Each fraction moves by about a thousandth of its column's spread. A new column holds only noise."""
    fractions = rows.drop(columns="label").select_dtypes(float)
    fractions = fractions.loc[:, (fractions % 1 > 0).any()]
    moved = fractions + random.normal(0, 0.001, fractions.shape) * fractions.std().to_numpy()
    return rows.assign(**moved, noise=random.gamma(2, 20, len(rows)).round(2))


def reposted(rows, random):
    def replace_a_word(text):
        words = text.split(" ")
        words[random.integers(len(words))] = f"x{random.integers(10**6)}"
        return " ".join(words) if len(words) >= 8 else text

    changes = ("RT {}".format, str.upper, "{} via web".format, replace_a_word)
    return rows.assign(text=[changes[random.integers(len(changes))](text) for text in rows["text"]])


def scores(train, test, alter):
    random = np.random.default_rng(0)
    train = train.sample(min(len(train), MOST_ROWS), random_state=0)
    first = train
    if alter is with_noise:  # every row needs the new column
        first, test = alter(train, random), alter(test, random)
    copies = pd.concat([first, *(alter(train, random) for _ in range(COPIES - 1))], ignore_index=True)
    original, repeated = pusu.train(first, "label"), pusu.train(copies, "label")
    # A column that identified each row now repeats, and the test rows have new values in it.
    promise = repeated.estimate.new_groups or repeated.estimate
    figures = (original.estimate, original.evaluate(test), promise, repeated.evaluate(test))
    return [100 * own.accuracy for own in figures]


def repeated_sets(data, kind, pattern, alter):
    title = f"{kind}, {alter.__name__.replace('_', ' ')}"
    print(f"\n| {title} | promised | got | repeated: promised | got |\n|---|--:|--:|--:|--:|")
    rows = []
    for path in sorted(Path(data, kind).glob(pattern)):
        rows.append(np.mean([scores(*split, alter) for split in splits(path)], axis=0))
        print("|", " | ".join([path.name.split(".")[0], *map("{:.1f}".format, rows[-1])]), "|", flush=True)
    _, original, promised, got = np.transpose(rows)
    print("| **mean** |", " | ".join(map("{:.1f}".format, np.mean(rows, axis=0))), "|")
    gaps, loss = np.abs(promised - got), (original - got).mean()
    print(f"\nThe repeated promise is off by {gaps.mean():.1f} on average, and {gaps.max():.1f} at most.")
    print(f"{(gaps > MOST_GAP).sum()} of {len(gaps)} sets miss the target of {MOST_GAP} points.")
    print(f"Repeating costs {loss:.2f} points" + (" (missed)." if loss > MOST_LOSS else "."))


def main(data, *asked):
    warnings.simplefilter("ignore")
    if "business" in asked or not asked:
        business(data)
    if "tables" in asked or not asked:
        repeated_sets(data, "tables", "*.parquet", with_noise)
        repeated_sets(data, "tables", "*.parquet", with_a_cell_changed)
    if "text" in asked or not asked:
        repeated_sets(data, "text", "*.train.parquet", reposted)


if __name__ == "__main__":
    main(*sys.argv[1:])
