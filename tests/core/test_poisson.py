"""The kind `poisson`, against SciPy. The laws, explanations and SQL have their own cases of it."""

import json

import numpy as np
import pytest
from scipy import special, stats

import pusu

RATES = np.array([[0.5, 4.0, 900.0], [2.0, 3.0, 950.0], [6.0, 0.2, 1000.0]])  # classes by columns


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    labels = random.integers(0, 3, 600)
    counts = random.poisson(RATES[labels]).astype(float)
    counts[random.random(counts.shape) < 0.1] = np.nan
    return counts, labels


@pytest.mark.parametrize("smoothing", [0, 1, 2.5])
def test_it_agrees_with_scipy(rows, smoothing):
    counts, labels = rows
    model = pusu.train(counts, labels, plain=True, columns="poisson", smoothing=smoothing, prior="frequency")
    by_class = [counts[labels == label] for label in range(3)]
    added = smoothing * np.nanmean(counts, axis=0)
    rates = np.array(
        [(np.nansum(own, axis=0) + added) / ((own >= 0).sum(axis=0) + smoothing) for own in by_class]
    )
    logs = stats.poisson.logpmf(counts[:, None, :], rates)
    joint = np.nansum(logs, axis=2) + np.log(np.bincount(labels) / len(labels))
    assert model.predict_proba(counts) == pytest.approx(special.softmax(joint, axis=1), abs=1e-9)
    for row in range(5):
        why = model.explain(counts[row])
        assert list(why.scores.values()) == pytest.approx(joint[row], abs=1e-9)
        for term in why.terms[1:]:
            assert list(term.evidence.values()) == pytest.approx(
                logs[row, :, int(term.columns[0]) - 1], abs=1e-9
            )


def test_without_smoothing_the_rate_is_the_mean_and_may_rule_a_class_out():
    model = pusu.train({"calls": [0, 0, 1, 4]}, list("aabb"), columns="poisson", smoothing=0)
    assert model.inspect()["tables"]["calls"]["mean"] == [0, 2.5]
    assert model.predict_proba({"calls": [3, 0]})[:, 0] == pytest.approx([0, 1 / (1 + np.exp(-2.5))])


def test_a_column_of_zeros_says_nothing_and_a_class_with_no_counts_takes_the_columns_rate():
    table = {"zeros": [0, 0, 0, 0], "some": [1, 3, None, None], "colour": ["red", "red", "blue", "blue"]}
    model = pusu.train(table, list("aabb"), columns={"zeros": "poisson", "some": "poisson"}, smoothing=0)
    assert model.inspect()["tables"]["some"]["mean"] == [2, 2]
    assert model.classify({"zeros": 7, "some": 9, "colour": "blue"}).probabilities == {"a": 0, "b": 1}


def test_a_negative_count_is_refused():
    with pytest.raises(pusu.PusuError, match=r"Row 2: column 'calls' has -1, but a poisson count"):
        pusu.train({"calls": [1, -1]}, ["a", "b"], columns="poisson")


def test_tuning_weighs_each_column(rows):
    counts, labels = rows
    noisy = np.column_stack([counts, counts[:, 0], counts[:, 0]])
    weights = pusu.train(noisy, labels, columns="poisson").inspect()["weights"]
    assert weights["1"] + weights["4"] + weights["5"] == pytest.approx(1, abs=0.25)
    assert weights["2"] == pytest.approx(1, abs=0.25)


def test_every_verb_shows_it(command, tmp_path):
    (tmp_path / "calls.csv").write_text("calls,y\n0,a\n2,a\n3,b\n7,b\n")
    command(
        "train", "calls.csv", "--target", "y", "--column", "calls=poisson", "--smoothing", 0, "-o", "m.pusu"
    )
    assert "calls: Poisson in each class" in command("inspect", "m.pusu").stdout
    assert "Poisson(rate 5)" in command("explain", "m.pusu", "--set", "calls=4", "--exact").stdout
    why = json.loads(command("explain", "m.pusu", "--set", "calls=4", "--json").stdout)
    assert why["terms"][1]["note"] == "b at a rate of 5, a at a rate of 1"
    assert "calls = 7" in command("predict", "m.pusu", "calls.csv", "--reasons", 1).stdout
    assert "<figcaption><bdi>calls" in command("report", "m.pusu", "calls.csv", "-o", "-").stdout
    assert "poisson" in command("train", "--help").stdout


def test_a_leak_is_pointed_out():
    labels = np.arange(200) % 2
    table = {"refunds": labels * 3, "visits": np.arange(200) // 2}
    model = pusu.train(table, labels, plain=True, columns="poisson", estimate=True)
    assert "leak" in model.notes[0]
