"""Changed columns draw a remark, and unchanged ones do not."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import pusu
from pusu.errors import Drift, UnseenValues
from pusu.evidence.protocol import Coverage
from pusu.runtime.sums import add_up
from pusu.schema.match import unlabelled_rows

SETUPS = {
    "tuned": {},
    "plain": {"plain": True},
    **{kind: {"plain": True, "columns": {"price": kind}} for kind in ("binned", "poisson", "multinomial")},
}


def sales(rows, seed):
    random = np.random.default_rng(seed)
    y = random.integers(0, 2, rows)
    return pd.DataFrame(
        {
            "price": random.lognormal(3.8 + 0.4 * y, 0.4).round(2),
            "celsius": random.normal(10 + 4 * y, 4).round(1),
            "plan": np.array(["basic", "plus", "gold"])[random.binomial(2, 0.3 + 0.3 * y)],
            "y": y,
        }
    )


NEW = sales(1000, 1)


def remarks(model, data):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.predict(data)
    assert all(issubclass(own.category, Drift) for own in caught)
    return [str(own.message) for own in caught]


@pytest.fixture(scope="module", params=SETUPS)
def model(request):
    return pusu.train(sales(2000, 0), "y", **SETUPS[request.param])


def test_unchanged_rows_draw_no_remark_however_they_are_chosen(model):
    by_price = NEW.sort_values("price")
    segments = [NEW, by_price, by_price[:100], by_price[-100:], NEW[NEW.y == 1], NEW[NEW.plan == "gold"]]
    for rows in [*segments, *(NEW[low : low + 30] for low in range(0, 300, 30))]:
        assert remarks(model, rows) == []


@pytest.mark.parametrize(("factor", "words"), [(100, "times as large"), (0.01, "of its size")])
def test_a_changed_unit(model, factor, words):
    [remark] = remarks(model, NEW.assign(price=NEW.price * factor))
    assert remark.startswith("Column 'price'") and words in remark and "unit" in remark


def test_fahrenheit(model):
    [remark] = remarks(model, NEW.assign(celsius=NEW.celsius * 1.8 + 32))
    assert "'celsius'" in remark


def test_a_sentinel(model):
    [remark] = remarks(model, NEW.assign(celsius=NEW.celsius.mask(NEW.index % 5 < 2, -999)))
    assert "'celsius'" in remark and "such as -999" in remark


@pytest.mark.parametrize("name", ["celsius", "plan"])
def test_a_half_emptied_column(model, name):
    [remark] = remarks(model, NEW.assign(**{name: NEW[name].mask(NEW.index % 2 == 0)}))
    assert f"{name!r} is blank in" in remark and "against 0% in training" in remark


def test_one_recoded_category(model):
    with pytest.warns(UnseenValues, match=r"'plan' has \d\d% unseen values"):
        model.predict(NEW.replace({"plan": {"basic": "B"}}))


def test_a_handful_of_rows_is_not_judged(model):
    assert remarks(model, NEW[:10].assign(price=1e6, celsius=None)) == []


def test_learning_changes_what_is_usual():
    model = pusu.train(sales(1000, 0), "y", **SETUPS["binned"])
    cents = NEW.assign(price=NEW.price * 100)
    assert remarks(model, cents)
    assert remarks(model.learn(cents), cents) == []


def test_blanks_that_one_class_always_had_are_usual():
    old, new = (rows.assign(price=rows.price.mask(rows.y == 1)) for rows in (sales(1000, 0), NEW))
    assert remarks(pusu.train(old, "y", plain=True), new[new.y == 1]) == []


@pytest.mark.parametrize("weight", [None, 0.01, 50])
def test_new_customers_are_expected_as_often_as_training_had_them(weight):
    random = np.random.default_rng(0)
    old, new = ({"customer": [f"c{n}" for n in random.integers(0, 4000, 2000)]} for _ in range(2))
    weights = weight and [weight] * 2000
    model = pusu.train(old, [0, 1] * 1000, plain=True, columns="categorical", weight=weights)
    assert remarks(model, new) == []
    [remark] = remarks(model, {"customer": [name.replace("c", "k") for name in new["customer"]]})
    assert "100% unseen values" in remark


@pytest.mark.parametrize("plain", [True, False])
def test_texts_in_other_words(plain):
    random = np.random.default_rng(0)

    def texts(stem):
        return {"text": ["the " + " ".join(f"{stem}{n}" for n in random.zipf(1.5, 8)) for _ in range(400)]}

    model = pusu.train(texts("w"), [0, 1] * 200, plain=plain, columns="text")
    assert remarks(model, texts("w")) == []
    [remark] = remarks(model, texts("v"))
    assert "unseen words" in remark


def test_a_wide_table_lists_a_few_columns():
    values = np.random.default_rng(0).normal(5, 1, (400, 300))
    model = pusu.train(values[:200], [0, 1] * 100, plain=True)
    assert remarks(model, values[200:]) == []
    found = remarks(model, values[200:] * 100)
    assert len(found) == 6 and found[-1].endswith("and 290 more.")


def test_a_sparse_matrix_is_judged_as_a_whole():
    counts = sparse.csr_array(np.random.default_rng(0).poisson(0.05, (400, 500)))
    model = pusu.train(counts[:200], [0, 1] * 100, plain=True)
    assert remarks(model, counts[200:]) == []
    [remark] = remarks(model, counts[200:] * 100)
    assert "times as large" in remark


def test_constant_and_empty_columns_set_no_false_limit():
    rows = NEW.assign(price=7.0, celsius=np.nan)
    for kind in ("binned", "gaussian", "poisson"):
        model = pusu.train(rows, "y", plain=True, columns={"price": kind, "celsius": kind})
        assert remarks(model, rows) == []


def test_the_sample_is_bounded_and_even_over_batches():
    model = pusu.train({"x": [1.0, 2.0, 3.0, 4.0]}, list("abab"), plain=True, columns="gaussian")
    [rows] = unlabelled_rows(model.plan, {"x": np.arange(20_000.0)})

    def covered(low):
        coverage = Coverage()
        model.scorer.predict(rows.part(low, low + 100), coverage)
        return coverage

    [cells] = add_up(map(covered, range(0, 20_000, 100))).sample.cells
    assert len(cells) == 500
    assert np.histogram(cells, 4, (0, 20_000))[0] == pytest.approx([125] * 4, abs=35)


@pytest.mark.parametrize("verb", ["predict", "evaluate"])
def test_the_command_line_remarks_once_on_standard_error(tmp_path, verb):
    pusu.train(sales(1000, 0), "y", plain=True).save(tmp_path / "sales.pusu")
    NEW.assign(price=NEW.price * 100).to_csv(tmp_path / "cents.csv", index=False)
    command = [sys.executable, "-m", "pusu", verb, "sales.pusu", "cents.csv"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stderr.count("Column 'price' is about") == 1 and "Warning" not in done.stderr
    assert "Column 'price'" not in done.stdout
