"""Textbook examples worked by hand, and inputs on which Naive Bayes programs often go wrong."""

import csv
import math
import pickle

import numpy as np
import pytest
from scipy import sparse

import pusu

AABB = list("aabb")


def exactly(value):
    return pytest.approx(value, rel=1e-12, abs=1e-15)


def plain(data, labels=AABB, **options):
    return pusu.train(data, labels, plain=True, **{"prior": "frequency"} | options)


@pytest.mark.parametrize(
    ("table", "options", "row", "label", "answer"),
    [
        ("computers", {}, ["8G", "四核心", "集成", "机械"], "弱", 3267 / 6011),
        ("computers", {"prior": "frequency"}, ["8G", "四核心", "集成", "机械"], "弱", 3025 / 5769),
        ("computers", {"smoothing": 0}, ["8G", "四核心", "集成", "机械"], "弱", 162 / 287),
        ("weather", {}, ["rainy", "mild", "high", "TRUE"], 0, 363 / 853),
        ("posts", {"plain": True}, "love my dalmation", 1, 10976 / 143627),
        ("posts", {"plain": True}, "stupid garbage", 1, 25088 / 27689),
        ("posts", {"plain": True, "prior": "tokens"}, "love my dalmation", 1, 26068 / 424021),
        ("posts", {"plain": True, "prior": "tokens"}, "stupid garbage", 1, 59584 / 67387),
        ("posts", {"columns": "bernoulli"}, "love my dalmation", 1, 8 / 251),
        ("posts", {"columns": "bernoulli"}, "stupid garbage", 1, 1048576 / 1055137),
        ("lihang", {"columns": {"x1": "categorical"}, "smoothing": 0}, [2, "S"], -1, 3 / 4),
        ("lihang", {"columns": {"x1": "categorical"}}, [2, "S"], -1, 28 / 43),
    ],
)
def test_textbook_tables(examples, table, options, row, label, answer):
    model = pusu.train(examples / "textbook" / f"{table}.csv", "last", **options)
    assert model.classify(row).probabilities[label] == exactly(answer)
    assert model.predict_proba([row])[0, model.classes.index(label)] == exactly(answer)


@pytest.mark.parametrize(
    ("kind", "prior", "answer"),
    [("bernoulli", "frequency", 25937424601 / 53026271449), ("multinomial", "tokens", 279841 / 708256)],
)
def test_weather_as_token_lists(examples, kind, prior, answer):
    _, *rows = csv.reader((examples / "textbook" / "weather.csv").read_text().splitlines())
    model = plain([row[:4] for row in rows], [int(row[4]) for row in rows], columns=kind, prior=prior)
    assert model.classify(["rainy", "mild", "high", "TRUE"]).probabilities[0] == exactly(answer)


@pytest.mark.parametrize(
    ("kind", "china", "other"), [("multinomial", 81 / 268912, 8 / 59049), ("bernoulli", 81 / 15625, 16 / 729)]
)
def test_manning_raghavan_and_schuetze(kind, china, other):
    texts = ["Chinese Beijing Chinese", "Chinese Chinese Shanghai", "Chinese Macao", "Tokyo Japan Chinese"]
    model = plain(texts, ["c", "c", "c", "not"], columns=kind)
    assert model.classify("Chinese Chinese Chinese Tokyo Japan").probabilities["c"] == exactly(
        china / (china + other)
    )


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.coo_matrix])
def test_a_matrix_of_counts(form):
    counts = np.random.default_rng(1).integers(0, 5, (6, 100))
    asked = counts[2:3].copy()
    asked[0, -1] = 4 - asked[0, -1]
    model = plain(form(counts), [1, 2, 3, 4, 5, 6], columns="multinomial")
    assert model.predict(form(asked)).tolist() == [3]
    assert model.classify(asked[0]).label == 3


def test_an_unseen_category_is_skipped():
    model = plain([[0, 0], [0, 0], [1, 1], [1, 1]], columns="categorical")
    assert model.predict_proba([[2, 0]])[0] == exactly([0.75, 0.25])


def test_numbers_and_categories_mix():
    model = plain({"city": list("xxzz"), "age": [20, 30, 40, 50]})
    assert model.classify({"city": "x", "age": 30}).probabilities["a"] == exactly(
        3 * math.e**4 / (3 * math.e**4 + 1)
    )


def test_missing_numbers_are_skipped():
    model = plain({"x": [1, 3, math.nan, 7, 9]}, list("aaabb"))
    assert model.inspect()["tables"]["x"] == {"mean": [2, 8], "deviation": [1, 1], "rows": [2, 2]}
    assert model.predict_proba({"x": [None, 5]}).tolist() == [exactly([0.6, 0.4])] * 2


@pytest.mark.parametrize("kind", [None, "gaussian"])
def test_a_constant_column_says_nothing(kind):
    model = plain({"x": [5, 5, 5]}, list("abb"), columns=kind)
    assert model.predict_proba({"x": [5, -1e9]}).tolist() == [exactly([1 / 3, 2 / 3])] * 2


def test_a_columns_unit_changes_nothing():
    rows = np.array([[0.0, 1], [0.1, 2], [1.0, 2], [1.1, 1.5]])
    asked, scale = np.array([[0.54, 1.9]]), np.array([1, 1e6])
    assert plain(rows * scale).predict_proba(asked * scale) == pytest.approx(
        plain(rows).predict_proba(asked), rel=1e-9
    )


def test_no_smoothing_gives_zeros_and_never_nan():
    model = plain(np.array([[2, 0], [0, 2]]), ["a", "b"], columns="multinomial", smoothing=0, prior=[1, 3])
    assert model.predict_proba(np.array([[0, 1], [1, 1]])).tolist() == [[0, 1], exactly([0.25, 0.75])]


def test_a_row_of_no_weight_is_absent():
    table = {"x": [1, 2, 5, 7, 1e6], "c": list("uuvvw"), "text": ["p q", "p", "r", "r s", "t t"]}
    weighted = plain(table, list("aabbc"), weight=[1, 1, 1, 1, 0], columns={"text": "text"})
    without = plain({name: cells[:4] for name, cells in table.items()}, columns={"text": "text"})
    assert weighted.classes == ["a", "b"]
    assert weighted.predict_proba(table) == exactly(without.predict_proba(table))


def test_complement_uses_the_prior():
    texts = ["x y", "x", "y z", "z"]
    even, leaning = (
        plain(texts, columns="complement", prior=prior).classify("y").probabilities
        for prior in ("uniform", {"a": 9, "b": 1})
    )
    assert (even["a"], leaning["a"]) == exactly((0.5, 0.9))


def test_single_precision_input_is_summed_in_double():
    assert plain(np.float32([[0], [1], [0], [1]])).predict_proba(np.float32([[1e4]]))[0] == exactly(
        [0.5, 0.5]
    )
    rows = np.float32(np.column_stack([1000 + np.arange(400_000) % 2, np.arange(400_000) % 7]))
    assert plain(rows, np.arange(400_000) // 200_000).inspect()["tables"]["1"]["deviation"] == exactly(
        [0.5, 0.5]
    )


@pytest.mark.parametrize("code", [94110, 1e7, 0.8])
def test_a_category_is_a_value_and_not_an_index(code):
    model = plain({"x": [0, 0, code, code]}, columns="categorical")
    assert model.predict_proba({"x": [0, code]}).tolist() == [exactly([0.75, 0.25]), exactly([0.25, 0.75])]


def test_chinese_needs_no_segmenter():
    assert plain(["这部电影很好看", "这部电影太难看"], ["pos", "neg"]).classify("很好看").probabilities[
        "pos"
    ] == exactly(0.8)


def test_common_words_are_not_telling():
    assert plain(["the the the goal", "the the the vote"], ["a", "b"]).inspect()["words"]["text"] == [
        ["goal"],
        ["vote"],
    ]


def test_many_classes_stay_small(tmp_path):
    random = np.random.default_rng(0)
    counts = sparse.csr_array(
        (np.ones(5000), (np.arange(5000) % 1000, random.integers(0, 20_000, 5000))), (1000, 20_000)
    )
    model = plain(counts, np.arange(1000) % 500)
    model.save(tmp_path / "model")
    assert (model.predict(counts) == np.arange(1000) % 500).mean() > 0.99
    assert (tmp_path / "model").stat().st_size < 100_000
    assert len(pickle.dumps(model.counts)) < 1_000_000


def test_ties_go_to_the_first_class():
    model = plain(["x y z", "z y x"], ["b", "a"])
    assert model.predict(["x", "z y", "unknown"]).tolist() == ["a"] * 3
    assert {model.classify("z x").label for _ in range(50)} == {"a"}
