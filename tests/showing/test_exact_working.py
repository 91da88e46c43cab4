import json
from fractions import Fraction

import numpy as np
import pytest
from scipy.sparse import csr_array

import pusu
from pusu.analysis.exact import working
from pusu.schema.match import one_row

MANNING = ["Chinese Beijing Chinese", "Chinese Chinese Shanghai", "Chinese Macao", "Tokyo Japan Chinese"]


def classes(model, row):
    return working(model.scorer, one_row(model.plan, row)).classes


def test_a_student_sees_the_textbook_working(command, examples):
    command("train", examples / "textbook/computers.csv", "--target", "last", "--plain", "-o", "m.pusu")
    cells = ["内存容量=8G", "CPU核心数=四核心", "显卡=集成", "硬盘=机械"]
    line = ["explain", "m.pusu", "--exact", *(part for cell in cells for part in ("--set", cell))]
    shown = command(*line).stdout
    for figure in ("5/8", "3/8", "(3 + 1)/(5 + 3×1)", "45/3136", "35/2904", "3267/6011"):
        assert figure in shown
    assert json.loads(command(*line, "--json").stdout)["exact"]["classes"][0]["posterior"] == "3267/6011"


@pytest.mark.parametrize(
    ("kind", "joints"), [("multinomial", ["81/268912", "8/59049"]), ("bernoulli", ["81/15625", "16/729"])]
)
def test_mannings_example(kind, joints):
    model = pusu.train(MANNING, list("cccj"), plain=True, columns=kind, prior="frequency")
    assert [own.joint for own in classes(model, "Chinese Chinese Chinese Tokyo Japan")] == joints


@pytest.mark.parametrize(
    ("options", "posterior"),
    [
        ({}, "10976/143627"),
        ({"prior": "tokens"}, "26068/424021"),
        ({"columns": "bernoulli"}, "8/251"),
    ],
)
def test_the_posts_example(examples, options, posterior):
    model = pusu.train(examples / "textbook/posts.csv", "last", plain=True, **options)
    assert classes(model, "love my dalmation")[1].posterior == posterior


@pytest.mark.parametrize("smoothing", [0, 0.1, 1])
@pytest.mark.parametrize("prior", ["smoothed", "uniform", [0.2, 0.3, 0.5]])
@pytest.mark.parametrize("kind", ["categorical", "binned", "multinomial", "bernoulli", "complement"])
def test_fractions_agree_with_the_scorer(kind, prior, smoothing):
    random = np.random.default_rng(0)
    counts, weights = random.poisson(1.0, (30, 12)), random.integers(1, 5, 30) / 2
    for data in [counts] + [csr_array(counts)] * (kind not in ("categorical", "binned")):
        options = {"columns": kind, "prior": prior, "smoothing": smoothing, "weight": weights}
        model = pusu.train(data, np.arange(30) % 3, plain=True, **options)
        for row in random.poisson(0.6, (3, 12)):
            fractions = [Fraction(own.posterior) for own in classes(model, row)]
            assert sum(fractions) == 1
            assert fractions == pytest.approx(list(model.classify(row).probabilities.values()), abs=1e-12)


def test_gaussian_terms_are_decimals():
    model = pusu.train({"city": list("xxzz"), "age": [20, 30, 40, 50]}, list("aabb"), plain=True)
    first = classes(model, {"city": "x", "age": 30})[0]
    assert [factor.value for factor in first.factors] == ["1/2", "3/4", "0.0483941"]
    assert float(first.posterior) == pytest.approx(3 * np.e**4 / (3 * np.e**4 + 1), abs=1e-6)


def test_fractions_too_long_to_read_become_decimals():
    texts = [" ".join(f"w{word}" for word in range(row, 9000, 3)) for row in range(3)]
    model = pusu.train(texts, list("aab"), plain=True, columns="bernoulli")
    first = classes(model, "w0 w1")[0]
    assert "e-" in first.joint
    assert float(first.posterior) == pytest.approx(model.classify("w0 w1").probabilities["a"], abs=1e-6)


def test_a_tuned_model_is_refused(examples):
    model = pusu.train(examples / "penguins.csv", "species")
    with pytest.raises(pusu.PusuError, match="--plain"):
        classes(model, dict.fromkeys(model.columns))
