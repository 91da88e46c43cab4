"""Every kind of table model gives the same answers in SQL."""

import json
import os
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import pusu
from pusu.evidence.description import Joint, Scope

COUNTS = {"n": "multinomial", "m": "multinomial"}
OPTIONS = {
    "plain": {"plain": True},
    "tuned": {},
    "simple": {"simple": True},
    "binned": {"plain": True, "columns": {"x": "binned", "n": "binned"}},
    "bag": {"plain": True, "columns": COUNTS, "prior": "tokens"},
    "tuned bag": {"columns": COUNTS | {"x": "gaussian"}},
    "complement": {"plain": True, "columns": dict.fromkeys(COUNTS, "complement"), "prior": "uniform"},
    "flags": {"plain": True, "columns": dict.fromkeys(COUNTS, "bernoulli")},
    "unsmoothed": {"plain": True, "smoothing": 0, "columns": COUNTS},
    "poisson": {"plain": True, "columns": dict.fromkeys(COUNTS, "poisson")},
    "tuned poisson": {"columns": dict.fromkeys(COUNTS, "poisson")},
    "unsmoothed poisson": {"plain": True, "smoothing": 0, "columns": dict.fromkeys(COUNTS, "poisson")},
    "zero prior": {"plain": True, "prior": {"a": 0.0, "b": 0.3, "c": 0.7}},
    "threshold": {"positive": "b", "max_false_positive_rate": 0.02},
}


def sample(rows, seed, colours="pqr"):
    random = np.random.default_rng(seed)
    u, v = random.integers(0, 3, (2, rows))
    y = np.where(random.random(rows) < 0.8, (u + v) % 3, 0)
    data = {
        "u": np.array(list(colours))[u],
        "v": np.array(list("ijk"))[v],
        "x": np.round(random.normal(y, 1.0), 1),
        "n": random.poisson(y),
        "m": random.poisson(2, rows),
    }
    gaps = {
        name: np.where(random.random(rows) < 0.03 + 0.05 * y, None, cells) for name, cells in data.items()
    }
    return {name: cells.tolist() for name, cells in gaps.items()} | {"y": np.array(list("abc"))[y].tolist()}


@cache
def trained(kind):
    return pusu.train(sample(1500, 0), "y", **OPTIONS[kind])


@pytest.mark.parametrize("kind", OPTIONS)
def test_kinds(engine, kind):
    engine.agrees(trained(kind), sample(300, 1, colours="pQz"))


def test_the_samples_cover_pairs_and_thresholds():
    assert trained("tuned").inspect()["pairs"]
    model, data = trained("threshold"), sample(300, 1)
    assert (model.predict(data) != np.array(model.classes)[model.predict_proba(data).argmax(axis=1)]).any()


@pytest.fixture(scope="module")
def joint(entangled):
    """Its column `first` has enough rare values for the trees to give them a level, and no blanks."""
    table = entangled(900)
    table["first"][:30] = [f"rare {row // 2}" for row in range(30)]
    model = pusu.train(table, "label")
    _, trees = (own.formula for own in model.scorer.describe(Scope.FULL) if isinstance(own, Joint))
    assert any(trees.others)
    return model


def test_trees_and_covariance(engine, joint, entangled):
    table, random = entangled(200, seed=1), np.random.default_rng(0)
    odd = {
        "length": [None, 1e9, -1e9],
        "width": [None, 1e-310],
        "first": [None, "new", " P "],
        "second": ["new"],
    }
    for name, cells in odd.items():
        for row in random.choice(200, 50):
            table[name][row] = cells[row % len(cells)]
    engine.agrees(joint, {name: [*cells, None] for name, cells in table.items()})


def test_trees_and_covariance_read_the_parts_of_dates(engine):
    random = np.random.default_rng(0)
    start = np.datetime64("2023-01-02") + random.integers(0, 700, 1000)
    wait, size = random.integers(0, 60, 1000), random.normal(0, 1, 1000)
    busy, flag = np.is_busday(start, "1110000"), random.random(1000) < 0.5
    other = random.random(1000) < 0.5
    label = random.random(1000) < np.where(busy ^ flag ^ other, 0.95, 0.05)
    table = {
        "start": start.astype(str),
        "end": (start + wait).astype(str),
        "flag": flag,
        "other": other,
        "due": wait + size + label,
    }
    model = pusu.train(table, label)
    found = model.inspect()
    assert [bool(found["derived"].keys() & own["columns"]) for own in found["joint"].values()] == [True, True]
    rows = {name: cells[:100].tolist() for name, cells in table.items()}
    rows["start"][:5] = rows["end"][3:8] = [None] * 5
    engine.agrees(model, rows)


def test_a_released_model_with_pairs(engine):
    path = Path(__file__).parents[1] / "core" / "released" / "format-1-tuned-pairs.pusu"
    model, rows = pusu.load(path), json.loads(path.with_suffix(".json").read_text("utf-8"))["rows"]
    assert model.inspect()["pairs"]
    engine.agrees(model, {name: [row[name] for row in rows] for name in rows[0]})


def test_values_on_the_edges_of_bins(engine):
    model = pusu.train(
        {"x": np.arange(400) * 0.002877}, np.arange(400) // 7 % 2, plain=True, columns="binned"
    )
    edges = np.array(model.plan.features[0].interactions[0][0].edges)
    engine.agrees(model, {"x": np.r_[edges, np.nextafter(edges, 9), np.nextafter(edges, -9)]})


def test_the_priors_decide_when_no_class_is_possible(engine):
    model = pusu.train({"u": list("ppq"), "v": list("iij")}, list("aab"), plain=True, smoothing=0)
    engine.agrees(model, {"u": list("ppqz"), "v": list("ijjj")})


@pytest.mark.parametrize("labels", [["b", "a"], [7, -2], [0.5, 2.25], [True, False]])
def test_ties_go_to_the_first_class_in_its_own_type(engine, labels):
    model = pusu.train({"u": list("pq"), "v": list("ij")}, labels, plain=True)
    engine.agrees(model, {"u": ["p", "q", None], "v": ["j", "i", None]})
    assert engine.score(model)[1] == [min(labels)] * 3


def test_a_model_that_needs_no_column(engine):
    engine.agrees(
        pusu.train({"x": [1.5] * 3}, list("abb"), plain=True, columns="gaussian"), {"x": [1.5, 2.0]}
    )


def test_after_unlearning(engine):
    data = sample(1500, 0)
    model = pusu.train(data, "y", like=trained("tuned"))
    rows = [at for at, cell in enumerate(data["u"]) if cell == "r"]
    model.unlearn({name: [cells[at] for at in rows] for name, cells in data.items()})
    engine.agrees(model, sample(100, 1))


@pytest.mark.parametrize(("columns", "classes"), [(750, 2), (2, 300)])
def test_large_models(engine, columns, classes):
    labels = np.arange(classes * 4) % classes
    values = np.random.default_rng(0).normal(labels, 5, (columns, len(labels)))
    data = {f"x{at}": cells for at, cells in enumerate(values)}
    model = pusu.train(data, labels, plain=True, columns="gaussian")
    engine.agrees(model, {name: cells[:4] + 0.5 for name, cells in data.items()})


@cache
def real(name, plain):
    table = pq.read_table(Path(os.environ["PUSU_DATA"], "tables", f"{name}.parquet"))
    texts = pusu.train(table, "label", plain=True).plan.texts
    return pusu.train(table, "label", plain=plain, columns={text.name: "ignore" for text in texts}), table


@pytest.mark.skipif("PUSU_DATA" not in os.environ, reason="PUSU_DATA does not name the data folder")
@pytest.mark.parametrize("plain", [True, False])
@pytest.mark.parametrize("name", ["hypothyroid", "telco_churn", "titanic"])
def test_real_tables(engine, name, plain):
    model, table = real(name, plain)
    engine.agrees(model, table.slice(0, 1000))


def test_a_column_of_many_values(engine):
    names = [f"{start}{number}" for start in ("", "Cliënt-", "客户 ", "it's\\") for number in range(1, 250)]
    model = pusu.train({"who": names * 2}, ["a", "b", "b"] * 664, plain=True, columns="categorical")
    engine.agrees(
        model, {"who": [*names, "CLIËNT-7", " 客户  9 ", "007", "7.0", "Cliënt-", "999", "x", "", None]}
    )
