"""The default model stays as good as it is on public data.

Each floor is about half a point under the accuracy measured, and each ceiling about 3% over the log loss.
Raise them when the model improves.
"""

import numpy as np
import pandas as pd
import pytest

import pusu


def assert_as_good(train, test, accuracy, log_loss):
    result = pusu.train(train, "label").evaluate(test)
    assert result.accuracy >= accuracy
    assert result.log_loss <= log_loss


@pytest.mark.parametrize(
    ("name", "accuracy", "log_loss"),
    [
        ("adult", 0.868, 0.284),  # many rows, of numbers and categories
        ("mlc_churn", 0.933, 0.199),  # needs trees
        ("spambase", 0.934, 0.167),  # many skewed numbers
        ("hpc_jobs", 0.793, 0.538),  # four classes
    ],
)
def test_tables(public_data, name, accuracy, log_loss):
    """Half the rows are held out, so that a few changed verdicts do not cross the floor."""
    table = pd.read_parquet(public_data / "tables" / f"{name}.parquet")
    held_out = np.random.default_rng(0).permutation(len(table)) % 2 == 0
    assert_as_good(table[~held_out], table[held_out], accuracy, log_loss)


@pytest.mark.parametrize(
    ("name", "accuracy", "log_loss"),
    [
        ("rt_polarity", 0.784, 0.458),  # sentences
        ("surnames", 0.817, 0.575),  # single words, known only by their letters
        ("20news", 0.861, 0.540),  # long texts, in 20 classes
        ("thucnews_titles", 0.869, 0.418),  # Chinese
    ],
)
def test_texts(public_data, name, accuracy, log_loss):
    train, test = (public_data / "text" / f"{name}.{part}.parquet" for part in ("train", "test"))
    assert_as_good(train, test, accuracy, log_loss)
