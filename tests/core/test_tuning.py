"""Tuned mode is accurate, believable, and not fooled by copies or noise."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import pusu
from pusu.distributions.log_ratio import grid_evidence
from pusu.tuning import selection


@pytest.fixture(scope="module", params=["table", "text", "both"])
def data(request, customers):
    """Rows to train on, and rows to test on."""
    dropped = {"table": ["note"], "text": ["age", "plan", "region", "paid"], "both": []}[request.param]
    return [
        pd.DataFrame(customers(rows, seed)).drop(columns=dropped) for rows, seed in ((3000, 1), (8000, 2))
    ]


@pytest.fixture(scope="module")
def table(customers):
    return [pd.DataFrame(customers(rows, seed)).drop(columns="note") for rows, seed in ((3000, 1), (8000, 2))]


def test_it_beats_plain_mode_and_knows_how_well_it_does(data):
    train, test = data
    model, plain = pusu.train(train, "label"), pusu.train(train, "label", plain=True, estimate=True)
    result = model.evaluate(test)
    assert result.log_loss < plain.evaluate(test).log_loss - 0.01
    assert result.calibration_error < 0.035
    for own in (model, plain):
        assert own.estimate.accuracy == pytest.approx(own.evaluate(test).accuracy, abs=0.025)
        assert own.estimate.log_loss == pytest.approx(own.evaluate(test).log_loss, abs=0.03)


def test_it_finds_the_pair_that_matters(table):
    assert set(pusu.train(table[0], "label").inspect()["pairs"][0]["columns"]) == {"region", "paid"}


def shuffled(rows, seed):
    return rows.assign(label=np.random.default_rng(seed).permutation(rows["label"]))


@pytest.mark.parametrize("rows", [200, 3000])
def test_shuffled_labels_teach_it_nothing(data, rows):
    train, test = (shuffled(part, 0) for part in data)
    model = pusu.train(train[:rows], "label")
    assert model.evaluate(test).log_loss < 1.02 * np.log(2)
    # A label that leaks into its own row's evidence shows in the estimate, which then beats a coin.
    assert model.estimate.log_loss > 0.98 * np.log(2)
    # Held-out rows teach one another, so one estimate's accuracy varies more than a coin's would.
    estimates = [pusu.train(shuffled(data[0], seed)[:rows], "label").estimate for seed in range(8)]
    margins = [own.accuracy - own.baseline_accuracy for own in estimates]
    assert np.mean(margins) < 2 * np.sqrt(0.25 / model.estimate.rows)


@pytest.mark.parametrize("extra", ["copies", "noise"])
def test_twenty_useless_columns_barely_matter(table, extra):
    random = np.random.default_rng(0)
    wide = [
        part.assign(
            **{
                f"extra {number}": part["age"] if extra == "copies" else random.random(len(part))
                for number in range(20)
            }
        )
        for part in table
    ]
    moved = pusu.train(wide[0], "label").predict_proba(wide[1]) - pusu.train(table[0], "label").predict_proba(
        table[1]
    )
    assert np.abs(moved).mean() < 0.02


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("times", [3, 40])
def test_repeating_every_row_does_not_flatter(data, times, plain):
    train, test = data
    once, repeated = (
        pusu.train(pd.concat([train] * count), "label", plain=plain, estimate=True) for count in (1, times)
    )
    assert repeated.estimate.accuracy == pytest.approx(once.estimate.accuracy, abs=0.03)
    if not plain:
        assert repeated.evaluate(test).log_loss == pytest.approx(once.evaluate(test).log_loss, abs=0.015)


def test_tiny_classes_and_sorted_rows(data):
    train, test = data
    train = train.assign(label=["one", "two", "two", *train["label"][3:]]).sort_values("label")
    assert (
        pusu.train(train, "label").evaluate(test).log_loss
        < pusu.train(data[0], "label").evaluate(test).log_loss + 0.02
    )


@pytest.mark.parametrize("form", ["numbers", "text", "matrix"])
def test_150_classes(form):
    random, labels = np.random.default_rng(0), np.arange(4500) % 150
    noisy = np.where(random.random((4500, 4)) < 0.6, labels[:, None], random.integers(0, 150, (4500, 4)))
    rows = {
        "numbers": random.normal(0, 4, (150, 6))[labels] + random.normal(0, 1, (4500, 6)),
        "text": np.array([" ".join(f"w{word}" for word in row) for row in noisy]),
        "matrix": sparse.csr_array((np.ones(noisy.size), (np.arange(noisy.size) // 4, noisy.ravel()))),
    }[form]
    result = pusu.train(rows[:3000], labels[:3000]).evaluate(rows[3000:], labels[3000:])
    assert result.accuracy > 0.8 and result.calibration_error < 0.08


def test_the_users_prior_stays(table):
    train, test = table
    rare = train[(train["label"] == "stayed") | (np.arange(len(train)) % 8 == 0)]
    usual, uniform = (
        pusu.train(rare, "label", prior=prior).evaluate(test).per_class[0] for prior in (None, "uniform")
    )
    assert usual.label == "left" and uniform.recall > usual.recall + 0.3


def test_the_users_kinds_and_word_limits_stay(customers):
    model = pusu.train(customers(1000), "label", columns={"age": "gaussian", "plan": "ignore"}, max_words=50)
    assert (model.columns["age"], model.columns["plan"], sum(model.inspect()["terms"]["note"].values())) == (
        "gaussian",
        "ignore",
        50,
    )
    for plain, words in ((True, 2), (False, 1)):  # in tuned mode a word counts once in a text
        model = pusu.train(["a a b", "a c c"], [0, 1], plain=plain, min_count=2)
        assert model.inspect()["terms"]["text"]["words"] == words


@pytest.mark.parametrize("plain", [False, True])
def test_the_threshold_keeps_its_false_positive_rate(data, plain):
    train, test = data
    model = pusu.train(train, "label", plain=plain, positive="LEFT", max_false_positive_rate=0.05)
    assert 0.01 < 1 - model.evaluate(test).per_class[1].recall < 0.065


def test_a_rate_that_the_data_cannot_support_is_refused(table):
    with pytest.raises(
        pusu.PusuError, match=r"lowest rate that this data supports is 0\.000\d+\."
    ) as refusal:
        pusu.train(table[0], "label", positive="left", max_false_positive_rate=1e-5)
    lowest = float(str(refusal.value).split("supports is ")[1].split(". ")[0])
    assert pusu.train(table[0], "label", positive="left", max_false_positive_rate=lowest).inspect()[
        "threshold"
    ]


def test_doubtful_rows_can_stay_undecided(table):
    model = pusu.train(table[0], "label")
    sure = model.predict_proba(table[1]).max(axis=1) >= 0.9
    assert (
        model.predict(table[1], min_confidence=0.9).tolist()
        == np.where(sure, model.predict(table[1]), None).tolist()
    )


@pytest.mark.parametrize("plain", [False, True])
def test_a_leak_is_pointed_out(table, plain):
    leaky = table[0].assign(refund=(table[0]["label"] == "left") * (5 + np.arange(3000) % 90))
    [note] = pusu.train(leaky, "label", plain=plain, estimate=True).notes
    assert "'refund'" in note and "leak" in note


@pytest.mark.parametrize("plain", [False, True])
def test_a_column_that_gives_away_one_class_is_pointed_out(plain):
    random = np.random.default_rng(0)
    labels = random.choice(["kept", "late", "returned"], 2000, p=[0.6, 0.35, 0.05])
    columns = {
        "refund": (labels == "returned") * random.integers(5, 90, 2000),
        "hint": random.normal(size=2000) + 2 * (labels == "late"),
    }
    [note] = pusu.train(columns, labels, plain=plain, estimate=True).notes
    assert "'refund' predicts the class 'returned'" in note


@pytest.mark.parametrize(("shape", "blurs"), [((6, 3), (0.0,)), ((6, 3), (2.0,)), ((4, 5, 3), (0.0, 1.0))])
def test_leaving_a_row_out_equals_never_counting_it(shape, blurs):
    counts = np.random.default_rng(0).integers(2, 9, shape).astype(float)
    left_out, fewer = np.array([[0, 2.0, 0]]), counts.copy()
    fewer.reshape(-1, 3)[4] -= left_out[0]
    assert grid_evidence(counts, blurs, 0.7, np.array([4]), left_out) == pytest.approx(
        grid_evidence(fewer, blurs, 0.7, np.array([4]))
    )


def test_repeated_texts_count_when_the_rows_differ_otherwise():
    random = np.random.default_rng(0)
    labels = random.integers(0, 4, 800)
    table = pd.DataFrame(
        {"message": [f"canned reply number w{label}" for label in labels], "x": random.normal(size=800)}
    )
    assert pusu.train(table[:400], labels[:400]).evaluate(table[400:], labels[400:]).accuracy == 1


def test_a_rare_class_far_from_the_rest_is_found():
    labels = (np.arange(30_000) < 30).astype(int)
    model = pusu.train({"x": labels * 10 + np.random.default_rng(0).normal(size=30_000)}, labels)
    assert model.predict({"x": [10, 2.5]}).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("rows", "width", "classes", "gap"), [(80, 1000, 2, 0.15), (3000, 1, 150, 200), (200, 20, 2, 0.4)]
)
def test_it_keeps_up_with_plain_mode_where_the_textbook_is_right(rows, width, classes, gap):
    random, labels = np.random.default_rng(0), np.arange(rows + 2000) % classes
    numbers = random.normal(0, gap, (classes, width))[labels] + random.normal(size=(len(labels), width))
    tuned, plain = (
        pusu.train(numbers[:rows], labels[:rows], plain=plain).evaluate(numbers[rows:], labels[rows:])
        for plain in (False, True)
    )
    assert tuned.accuracy > plain.accuracy - 0.03


def many_texts(columns, rows, seed):
    """Only the first two columns tell the classes apart."""
    random = np.random.default_rng(seed)
    labels = random.integers(0, 2, rows)
    words = random.integers(0, 100, (columns, rows, 8))
    words[:2] += 15 * labels[:, None]
    return {
        f"t{at}": [" ".join(f"w{word}" for word in row) for row in own.tolist()]
        for at, own in enumerate(words)
    }, labels


def test_many_texts_add_one_unknown_each_and_keep_their_accuracy(monkeypatch):
    sizes, fit = [], selection.fit_weights
    monkeypatch.setattr(
        selection,
        "fit_weights",
        lambda problem, start: sizes.append(len(problem.ridge)) or fit(problem, start),
    )
    few, many = (pusu.train(*many_texts(columns, 500, 0)) for columns in (2, 30))
    one_text = len(few.params.features[0].weights)
    assert set(sizes) == {2 * one_text, one_text + 30}
    results = [model.evaluate(*many_texts(30, 2000, 1)) for model in (few, many)]
    assert results[1].accuracy > results[0].accuracy - 0.03
    assert many.estimate.accuracy == pytest.approx(results[1].accuracy, abs=0.04)
