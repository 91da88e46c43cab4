"""Counts add and subtract: however the rows arrive, the model is the same."""

import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import pusu
from pusu import limits

ROWS = 300
# With interpreted kernels, one split can take a second.
SPLITS = 4 if os.environ.get("PUSU_KERNELS") == "interpreted" else settings().max_examples
SETUPS = {
    "tuned": {},
    "trees, covariance": {},
    "weighted trees, covariance": {"weight": "calls"},
    "tuned, with kinds given": {"columns": {"age": "gaussian", "note": "complement"}},
    "gaussian, categorical, multinomial": {"plain": True},
    "binned, bernoulli": {
        "plain": True,
        "columns": {"age": "binned", "note": "bernoulli", "visits": "bernoulli"},
    },
    "complement, counts": {
        "plain": True,
        "columns": {"note": "complement", "visits": "multinomial", "calls": "multinomial"},
    },
    "poisson": {"plain": True, "columns": {"visits": "poisson", "age": "poisson"}, "weight": "calls"},
    "tuned poisson": {"columns": {"visits": "poisson"}},
    "weighted": {"plain": True, "weight": "calls", "smoothing": 0},
}


@pytest.fixture(scope="module")
def rows(customers, entangled):
    table = entangled(ROWS) | customers(ROWS)
    table["label"][:3] = ["moved"] * 3
    table |= {"visits": [row % 4 for row in range(ROWS)], "calls": [0.1 + row % 7 / 3 for row in range(ROWS)]}
    return [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=[pytest.mark.large] * ("plain" not in SETUPS[name])) for name in SETUPS],
)
def whole(request, rows, entangled):
    options = SETUPS[request.param]
    if "trees" not in request.param:
        others = entangled(1).keys() - {"label"}
        return pusu.train(
            [{name: row[name] for name in row if name not in others} for row in rows], "label", **options
        )
    # So few rows would not earn both kinds, so they are counted under the plan of more.
    table = entangled(900, seed=1)
    table["label"] = [{"c0": "left", "c1": "stayed", "c2": "moved"}[label] for label in table["label"]]
    model = pusu.train(table | {"calls": [row["calls"] for row in rows] * 3}, "label", **options)
    assert list(model.inspect()["joint"]) == ["covariance", "trees"]
    return pusu.train(rows, like=model)


def assert_same(one, other, rows):
    assert (one.classes, one.rows) == (other.classes, other.rows)
    ours, theirs = (model.counts.record.entries for model in (one, other))
    assert (ours.prints.tolist(), ours.copies.tolist()) == (theirs.prints.tolist(), theirs.copies.tolist())
    assert ours.weights == pytest.approx(theirs.weights)
    assert one.predict_proba(rows) == pytest.approx(other.predict_proba(rows), abs=1e-9)


@settings(max_examples=SPLITS)
@given(seed=st.integers(0, 999), cuts=st.sets(st.integers(1, ROWS - 1), min_size=1, max_size=3))
def test_any_split_and_order_adds_up_and_comes_apart(whole, rows, seed, cuts):
    first, *rest = (
        [rows[row] for row in part]
        for part in np.split(np.random.default_rng(seed).permutation(ROWS), sorted(cuts))
    )
    start, grown = pusu.train(first, like=whole), pusu.train(first, like=whole)
    assert_same(sum([start, *(pusu.train(part, like=whole) for part in rest)]), whole, rows)
    for part in rest:
        grown.learn(part)
    assert_same(grown, whole, rows)
    for part in rest:
        grown.unlearn(part)
    assert_same(grown, start, rows)


def test_saving_and_pickling_change_nothing(whole, rows, tmp_path):
    whole.save(tmp_path / "model")
    for copy in (pusu.load(tmp_path / "model"), pickle.loads(pickle.dumps(whole))):
        assert copy.classify(rows[5]).probabilities == pytest.approx(
            whole.classify(rows[5]).probabilities, abs=1e-12
        )
        assert_same(copy, whole, rows)
        assert_same(copy.learn(rows[:9]).unlearn(rows[:9]), whole, rows)


@pytest.mark.parametrize("plain", [True, False])
@pytest.mark.large
def test_the_number_of_threads_changes_no_byte(customers, monkeypatch, plain):
    table, files = customers(60_000), set()
    for threads in ("1", "2", "5"):
        monkeypatch.setenv("PUSU_THREADS", threads)
        files.add(pickle.dumps(pusu.train(table, "label", plain=plain)))
    assert len(files) == 1


def test_what_is_unlearned_leaves_the_file(customers, tmp_path):
    table = customers(200)
    texts = {"note": table["note"], "plan": table["plan"], "label": table["label"]}
    secret = {"note": ["call 07700900123"], "plan": ["Secret Plan"], "label": ["Secret Class"]}
    model = pusu.train({name: cells + secret[name] for name, cells in texts.items()}, "label", plain=True)
    model.unlearn(secret).save(tmp_path / "after")
    saved = (tmp_path / "after").read_bytes().lower()
    assert b"07700900123" not in saved and b"secret" not in saved
    assert_same(model, pusu.train(texts, "label", plain=True), texts)


@pytest.mark.parametrize(
    "row", [("never seen", 1, "a"), ("p p p", 1, "a"), ("r", 1, "a"), ("p", 1, "c"), ("p", 500, "a")], ids=str
)
def test_rows_that_were_never_learned_are_refused(row):
    table = {"text": ["p q", "p", "q", "r", "r s"], "x": [1, 2, 3, 7, 9], "y": list("aaabb")}
    model = pusu.train(table, "y", columns={"text": "text"})
    before = pickle.dumps(model)
    with pytest.raises(pusu.PusuError, match="learned"):
        model.unlearn([dict(zip(table, row, strict=True))])
    assert pickle.dumps(model) == before


def test_every_kind_of_model_knows_each_of_its_rows(whole, rows):
    assert whole.evaluate(rows).learned == ROWS
    with pytest.raises(pusu.PusuError, match="Row 2: the model has not learned this row"):
        whole.unlearn([rows[5], rows[6] | {"label": "moved"}])


@pytest.mark.parametrize("limit", [ROWS - 1, ROWS])
def test_the_record_is_dropped_past_its_limit_however_the_rows_arrive(rows, monkeypatch, limit):
    monkeypatch.setattr(limits, "RECORDED_ROWS", limit)
    with pytest.warns(pusu.errors.SkippedRows):  # rows with no label do not count toward the limit
        once = pusu.train([row | {"label": None} for row in rows] + rows, "label", plain=True)
    first, second = pusu.train(rows[:100], like=once), pusu.train(rows[100:], like=once)
    for model in (once, first + second, first.learn(rows[100:])):
        assert model.evaluate(rows).learned == (ROWS if limit == ROWS else None)
        assert model.unlearn(rows[:9]).rows == ROWS - 9


def test_lost_precision_is_refused():
    model = pusu.train({"x": [1, 2, 3, 1e9, 5, 6], "y": list("aaaabb")}, "y")
    with pytest.raises(pusu.PusuError, match="rounding"):
        model.unlearn({"x": [1e9], "y": ["a"]})
    assert model.rows == 6


def test_a_failed_learn_adds_nothing():
    model = pusu.train({"x": [1, 2, 5, 6], "y": list("aabb")}, "y")
    with pytest.raises(pusu.PusuError, match=r"Row 2: column 'x' has 'many'"):
        model.learn({"x": [3, "many"], "y": ["c", "a"]})
    assert (model.rows, model.classes) == (4, ["a", "b"])


def test_different_plans_do_not_merge():
    table = {"floor": [1, 2, 5, 6], "y": list("aabb")}
    with pytest.raises(pusu.PusuError, match=r"'floor' is gaussian in one and categorical.*like="):
        pusu.train(table, "y") + pusu.train(table, "y", columns="categorical")


def test_plain_models_merge_whatever_their_columns_order_and_case():
    one = {"Size": [1, 2, 5, 6], "Colour": ["red", "red", "blue", "blue"], "y": list("aabb")}
    other = {"y": list("bbcc"), "colour": ["Blue", "Blue", "Green", "Green"], "size": [5, 7, 9, 12]}
    both = {name: cells + other[name.lower()] for name, cells in one.items()}
    assert_same(pusu.train(one, "y") + pusu.train(other, "y"), pusu.train(both, "y"), both)


def test_sparse_matrices_learn_and_unlearn():
    counts, labels = sparse.random_array((80, 40), density=0.2, format="csr", rng=0), np.arange(80) % 3
    whole, part = (pusu.train(counts[:rows], labels[:rows], plain=True) for rows in (80, 50))
    assert_same(pickle.loads(pickle.dumps(part)).learn(counts[50:], labels[50:]), whole, counts)
    assert_same(whole.unlearn(counts[50:], labels[50:]), part, counts)


@pytest.mark.large
def test_an_endless_vocabulary_is_pruned_and_says_so(monkeypatch):
    monkeypatch.setattr(limits, "TERMS", 5000)
    texts = [f"{('good', 'bad')[row % 2]} once{row} only{row}" for row in range(100_000)]
    model = pusu.train(texts, [row % 2 for row in range(100_000)], plain=True)
    assert model.inspect()["terms"]["text"]["words"] <= 5000
    assert "pruned" in model.notes[0] and model.predict(["bad", "good"]).tolist() == [1, 0]
    with pytest.raises(pusu.PusuError, match="pruned"):
        model.unlearn(texts[:1], [0])


def test_threads_may_learn_and_predict_at_once(customers):
    """Every answer is that of a model with some whole number of the rows, and none is stale."""
    table = customers(100)
    shared, alone = (pusu.train(table["note"], table["label"], plain=True) for _ in range(2))
    # The rows differ only in a new word, so the probe's answer depends on their number and not their order.
    texts, probe = [f"w300 new{row}" for row in range(300)], "w300 w301"
    by_rows = {}
    for text in texts:
        alone.learn([text], ["left"])
        by_rows[alone.rows] = alone.classify(probe).probabilities["left"]

    def work(text):
        shared.learn([text], ["left"])
        before, answer, after = shared.rows, shared.classify(probe).probabilities["left"], shared.rows
        assert pytest.approx(answer, abs=1e-12) in [by_rows[rows] for rows in range(before, after + 1)]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)  # or a thread would seldom be interrupted within a call
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, texts))
    finally:
        sys.setswitchinterval(interval)
    assert_same(shared, alone, table["note"] + texts)
