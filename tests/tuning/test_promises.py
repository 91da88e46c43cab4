"""The estimate and the threshold hold on new rows, though training's rows repeat, or drift with time."""

import numpy as np
import pandas as pd
import pytest

import pusu
from pusu import limits
from pusu.io import memory
from pusu.render.promises import promises
from pusu.tuning import budgets


def people(count, rows_each, seed):
    random = np.random.default_rng(seed)
    signal = random.normal(size=count)
    table = pd.DataFrame(
        {
            "score": signal.round(2),
            "age": random.integers(18, 80, count),
            "income": random.normal(5e4, 1e4, count).round(),
            "y": (signal + random.normal(size=count) > 0).astype(int),
        }
    )
    table = table.loc[table.index.repeat(rows_each)]
    return table.assign(amount=random.gamma(2, 20, len(table)).round(2))


def named(table, prefix="c"):
    return table.assign(customer=[f"{prefix}{number}" for number in table.index])


def messages(count, seed):
    random = np.random.default_rng(seed)
    texts = [
        " ".join(f"w{word}" for word in random.integers(0, 500, 10) + 40 * (row % 2)) for row in range(count)
    ]
    return pd.DataFrame({"text": texts, "y": ["ham", "spam"] * (count // 2)})


@pytest.mark.parametrize("seed", range(3))
def test_one_persons_rows_are_found_without_an_identifier(seed):
    model, new = pusu.train(people(600, 8, seed), "y"), people(5000, 1, 99)
    outcome = model.evaluate(new)
    assert model.estimate.accuracy == pytest.approx(outcome.accuracy, abs=0.05)
    assert outcome.log_loss < 0.54
    assert model.estimate.new_groups is None


def test_copies_with_noise_in_every_number_are_found():
    random = np.random.default_rng(0)
    cells = random.normal(size=(300, 8)).repeat(5, axis=0) + random.normal(0, 0.01, (1500, 8))
    assert pusu.train(cells, random.integers(2, size=300).repeat(5)).estimate.accuracy < 0.58


@pytest.mark.parametrize("plain", [False, True])
def test_reposts_do_not_flatter_the_threshold(plain):
    new, changes, gaps = messages(3000, 1), ("RT {}".format, str.upper, "{} ".format), []
    false_alarms = []
    for seed in range(0, 20, 2):  # by chance alone, an estimate from 400 rows is off by 0.02
        once = messages(400, seed)
        again = once.assign(text=[changes[row % 3](text) for row, text in enumerate(once["text"])])
        model = pusu.train(
            pd.concat([once, again]), "y", plain=plain, positive="spam", max_false_positive_rate=0.01
        )
        false_alarms.append((model.predict(new)[new["y"] == "ham"] == "spam").mean())
        gaps.append(model.estimate.accuracy - model.evaluate(new).accuracy)
    assert np.mean(false_alarms) < 0.02
    assert abs(np.mean(gaps)) < 0.02


@pytest.mark.parametrize("plain", [False, True])
def test_a_repeating_identifier_gives_both_figures(plain):
    table = named(people(300, 10, 0))
    model = pusu.train(table, "y", plain=plain, estimate=True)
    assert model.estimate.accuracy > 0.95 and model.evaluate(table.assign(amount=40.0)).accuracy > 0.95
    strangers = model.evaluate(named(people(3000, 1, 1), "new"))
    assert model.estimate.new_groups.accuracy == pytest.approx(strangers.accuracy, abs=0.05)
    assert strangers.log_loss < 0.56
    assert [rows for rows, _ in promises(model.estimate)][1] == "rows with a new customer"


def test_named_groups_hide_an_authors_own_words():
    random = np.random.default_rng(0)
    authors = np.arange(200).repeat(6)
    texts = [
        f"sign{author} " + " ".join(f"w{word}" for word in random.integers(0, 300, 8)) for author in authors
    ]
    table = {"text": texts, "author": authors, "y": random.integers(2, size=200)[authors]}
    assert pusu.train(table, "y", columns={"author": "ignore"}).estimate.accuracy > 0.9
    model = pusu.train(table, "y", group="author")
    assert model.estimate.accuracy == model.estimate.new_groups.accuracy < 0.6
    assert model.columns["author"] == "ignore"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "y"}, "holds the labels"),
        ({"group": "site"}, "makes 2 groups"),
        ({"group": "sight"}, "no column 'sight'"),
        ({"time": "site"}, "no numbers, and no dates"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(pusu.PusuError, match=message):
        pusu.train(people(100, 1, 0).assign(site=["north", "south"] * 50), "y", **options)


def test_independent_rows_that_coincide_stay_apart():
    cases = [("late", "neg"), ("rude", "neg"), ("", "pos"), ("", "neutral")]
    rows = [{"reason": reason, "by": by, "y": y} for reason, y in cases for by in ("web", "app")] * 50
    assert 0.65 <= pusu.train(rows, "y").estimate.accuracy <= 0.8


def test_numeric_codes_are_categories_and_quantities_are_not():
    random = np.random.default_rng(0)
    agent, age = random.integers(1, 200, (2, 6000))
    odds = random.normal(0, 2, 200)[agent] + (age - 100) / 60
    model = pusu.train({"agent": agent, "age": age}, odds + random.logistic(size=6000) > 0)
    assert model.columns == {"agent": "categorical", "age": "binned"}


def test_a_category_with_many_values_is_judged_on_all_rows(monkeypatch):
    monkeypatch.setattr(budgets, "TUNED_SAMPLE_ROWS", 4000)
    random = np.random.default_rng(0)

    def sales(rows):
        shop = random.integers(0, 10_000, rows)
        y = shop % 2 ^ (random.random(rows) < 0.1)
        return pd.DataFrame(
            {"shop": [f"s{own}" for own in shop], "x": random.normal(size=rows).round(2), "y": y}
        )

    model = pusu.train(sales(100_000), "y")
    outcome = model.evaluate(sales(10_000))
    assert outcome.accuracy > 0.88 and outcome.log_loss < 0.37  # knowing each shop's odds gives 0.325
    assert model.estimate.accuracy == pytest.approx(outcome.accuracy, abs=0.02)


def test_the_year_of_a_row_is_its_time_and_a_year_of_birth_is_evidence():
    spikes = {(2023, "Jan"), (2024, "Feb")}
    rows = [
        {"year": year, "month": month, "y": int(row < (40 if (year, month) in spikes else 5))}
        for year in (2023, 2024)
        for month in ("Jan", "Feb", "Mar", "Apr")
        for row in range(100)
    ]
    model = pusu.train(rows, "y")
    assert (model.columns["year"], model.estimate.later.column) == ("ignore", "year")
    assert model.classify({"year": 2025, "month": "Feb"}).probabilities[1] == pytest.approx(0.2, abs=0.03)
    born = pusu.train(pd.DataFrame(rows).rename(columns={"year": "birth_year"}), "y")
    assert born.columns["birth_year"] != "ignore" and born.estimate.later is None


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("spelling", ["%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y", "%m/%d/%y", "%b %d, %Y", None])
def test_drift_shows_in_the_estimate_for_later_rows(spelling, plain, tmp_path):
    random = np.random.default_rng(0)
    days, x = pd.Series(pd.date_range("2023-01-01", periods=1000)), random.normal(size=1000)
    table = pd.DataFrame({"when": days.dt.strftime(spelling) if spelling else days, "x": x})
    table["y"] = (x > 0) ^ (np.arange(1000) >= 800)
    pusu.train(table.sample(frac=1, random_state=0), "y", plain=plain, estimate=True).save(tmp_path / "model")
    estimate = pusu.load(tmp_path / "model").estimate
    assert estimate.accuracy > 0.75 and estimate.later.accuracy < 0.1 and estimate.later.rows == 200
    assert promises(estimate)[0][0] == "later rows (by when)"


def test_the_estimates_roc_auc_is_that_of_new_rows():
    model = pusu.train(people(4000, 1, 0), "y")
    assert model.estimate.roc_auc == pytest.approx(model.evaluate(people(5000, 1, 1)).roc_auc, abs=0.02)


@pytest.mark.parametrize("table", [named(people(150, 4, 0)), people(400, 1, 0), messages(300, 0)], ids=len)
def test_the_order_of_the_rows_does_not_change_a_tuned_model(table):
    one, other = (pusu.train(table.sample(frac=1, random_state=seed), "y") for seed in (1, 2))
    assert one.predict_proba(table) == pytest.approx(other.predict_proba(table), abs=1e-6)
    assert one.estimate.log_loss == pytest.approx(other.estimate.log_loss, abs=1e-6)


@pytest.mark.parametrize(("count", "rows_each"), [(40, 10), (100, 60), (300, 30)])
def test_few_people_with_many_rows_are_found_too(count, rows_each):
    model = pusu.train(people(count, rows_each, 0), "y")
    assert model.estimate.accuracy < 0.88 and model.evaluate(people(3000, 1, 1)).log_loss < 0.7
    assert model.columns["income"] != "categorical"


def test_repeated_rows_of_coarse_columns_are_found_beside_one_that_varies():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.choice(list("abc"), (300, 8))).assign(y=random.integers(2, size=300))
    table = pd.concat([table] * 4).assign(amount=random.random(1200))
    assert pusu.train(table, "y").estimate.accuracy < 0.58


@pytest.mark.parametrize(("count", "copies"), [(300, 10), (60, 70)])
def test_reposts_that_each_change_a_word_are_found(count, copies):
    random, table = np.random.default_rng(0), pd.concat([messages(count, 0)] * copies)
    texts = [text.split() for text in table["text"]]
    for words in texts:
        words[random.integers(10)] = f"w{random.integers(500)}"
    model = pusu.train(list(map(" ".join, texts)), table["y"], positive="spam", max_false_positive_rate=0.05)
    new = messages(2000, 1)
    assert (model.predict(new["text"].tolist())[new["y"] == "ham"] == "spam").mean() < 0.15


@pytest.mark.parametrize(
    ("name", "last", "left_out", "has_later"),
    [
        ("arrival_date_year", 2024, True, True),
        ("FiscalYear", 2024, True, True),
        ("year", 2040, False, True),
        ("AccountOpenYear", 2024, False, False),
    ],
)
def test_which_years_are_the_time(name, last, left_out, has_later):
    table = people(500, 1, 0).assign(**{name: np.random.default_rng(0).integers(2018, last, 500)})
    model = pusu.train(table, "y")
    assert (model.columns[name] == "ignore", model.estimate.later is not None) == (left_out, has_later)


def test_a_date_that_is_the_same_in_all_a_customers_rows_is_not_the_time():
    table, days = named(people(100, 5, 0)), pd.date_range("2024-01-01", periods=500)
    table = table.assign(renewal=days[400 + table.index], visit=np.random.default_rng(0).permutation(days))
    assert pusu.train(table, "y").estimate.later.column == "visit"


def test_a_customers_rows_that_coincide_in_coarse_columns_still_count_for_one_another():
    random = np.random.default_rng(0)
    customer, disputed = np.arange(100).repeat(20), random.random(2000) < 0.3
    late = random.normal(0, 3, 100)[customer] + 2 * disputed + random.logistic(size=2000) > 1
    table = {
        "customerID": customer,
        "country": customer % 5,
        "disputed": disputed,
        "sum": random.random(2000),
    }
    assert pusu.train(table, late).estimate.accuracy > 0.8


def readings(count, digits, common_share):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"site": random.choice(list("abc"), count), "x": random.normal(size=count).round(digits)}
    )
    table["y"] = np.where(random.random(count) < 1 / (1 + np.exp(-2 * table.x)), "high", "low")
    table.loc[random.random(count) < common_share, ["site", "x", "y"]] = ["a", 0.0, "low"]
    table.loc[:19, "y"] = "rare"
    return table


@pytest.mark.parametrize(("digits", "common_share"), [(6, 0), (0, 0), (2, 0), (6, 0.7)])
def test_a_sample_of_a_large_input_depends_on_neither_order_nor_format(
    digits, common_share, monkeypatch, tmp_path
):
    monkeypatch.setattr(budgets, "TUNED_SAMPLE_ROWS", 3000)
    table = readings(40_000, digits, common_share)
    table.sample(frac=1, random_state=1).to_csv(tmp_path / "shuffled.csv", index=False)
    one, other = pusu.train(table, "y"), pusu.train(tmp_path / "shuffled.csv", "y")
    assert one.predict_proba(table) == pytest.approx(other.predict_proba(table), abs=1e-6)
    assert one.estimate.rows < 3500 and one.estimate.accuracy == pytest.approx(
        one.evaluate(table).accuracy, abs=0.03
    )


def test_a_repeating_numeric_identifier_is_a_category_in_plain_mode_too():
    table = people(200, 5, 0)
    model = pusu.train(table.assign(customer_id=table.index + 1000), "y", plain=True, estimate=True)
    assert model.columns["customer_id"] == "categorical"
    new = people(3000, 1, 1)
    got = model.evaluate(new.assign(customer_id=new.index + 90_000)).accuracy
    assert model.estimate.new_groups.accuracy == pytest.approx(got, abs=0.06)


def test_a_few_very_large_groups_do_not_decide_the_promise():
    gaps = []
    for seed in range(4):
        sizes = np.random.default_rng(seed).zipf(1.7, 300).clip(max=2000)
        model = pusu.train(named(people(300, sizes, seed)), "y", group="customer")
        gaps.append(model.estimate.accuracy - model.evaluate(people(3000, 1, 99)).accuracy)
    assert np.abs(gaps).mean() < 0.07


def test_noise_that_is_fixed_for_each_person_is_not_chosen():
    random = np.random.default_rng(0)
    who, late = np.repeat(np.arange(100), 20), random.normal(size=2000)
    table = pd.DataFrame({f"noise {at}": random.integers(0, 30, 100)[who] / 2 for at in range(8)})
    table = table.assign(late=late, customer=[f"c{own}" for own in who])
    table["y"] = random.logistic(size=2000) < late + 2 * random.normal(size=100)[who]
    weights = pusu.train(table, "y").inspect()["weights"]
    assert weights["late"] > 0.8 and weights["customer"] > 0.5
    assert sum(weight > 0 for name, weight in weights.items() if "noise" in name) <= 1


def test_a_few_slips_do_not_hide_the_year():
    table = people(2000, 1, 0).assign(year=np.arange(2000) % 5 + 2020)
    table.loc[:3, "year"] = 0
    model = pusu.train(table, "y")
    assert model.columns["year"] == "ignore" and model.estimate.later.column == "year"


def test_equal_rows_are_not_ranked_against_their_own_labels():
    random = np.random.default_rng(0)
    plan = random.choice(list("abc"), 3000)
    table = {"plan": plan, "y": random.random(3000) < np.where(plan == "a", 0.35, 0.05)}
    model = pusu.train(table, "y")
    assert model.estimate.roc_auc == pytest.approx(model.evaluate(table).roc_auc, abs=0.04)
    assert model.estimate.top_tenth.recall > 0.17


def test_pruning_while_counting_does_not_favour_the_last_class(monkeypatch):
    def texts(count, seed):
        random = np.random.default_rng(seed)
        labels = np.arange(count) * 2 // count
        words = random.zipf(1.2, (count, 150)) % 10**6
        words[:, 0] = np.where(random.random(count) < 0.8, labels, 1 - labels) + 10**7
        return pd.DataFrame({"text": [" ".join(f"w{word}" for word in row) for row in words], "y": labels})

    monkeypatch.setattr(limits, "TERMS", 60_000)
    monkeypatch.setattr(memory, "CHUNK_BYTES", 2**17)
    model = pusu.train(texts(3000, 0), "y")
    got = model.evaluate(texts(3000, 1)).accuracy
    assert model.counts.pruned and got > 0.76 and model.estimate.accuracy == pytest.approx(got, abs=0.04)


def test_empty_texts_are_no_copies_of_one_another():
    random = np.random.default_rng(0)
    labels = random.integers(0, 3, 3000)
    words = random.integers(0, 200, (3000, 5)) + 20 * labels[:, None]
    texts = [" ".join(f"w{word}" for word in own) * bool(random.random() < 0.2) for own in words]
    model = pusu.train(texts[:2000], labels[:2000], columns="text")
    outcome = model.evaluate(texts[2000:], labels[2000:])
    assert model.estimate.log_loss == pytest.approx(outcome.log_loss, abs=0.03)
    assert model.estimate.accuracy == pytest.approx(outcome.accuracy, abs=0.06)


@pytest.mark.parametrize("rows", [500, 2400])
def test_weak_columns_among_noise_do_not_flatter_the_estimate(rows):
    """The larger table's columns are selected only once. Doing so for the smaller would fail."""
    gaps = []
    for seed in range(16):
        random = np.random.default_rng(seed)
        labels = random.integers(0, 2, rows + 4000)
        means = random.normal(0, 2.7 / rows**0.5, (2, 32)) * (np.arange(32) % 2)
        cells = random.normal(size=(len(labels), 32)) + means[labels]
        model = pusu.train(cells[:rows], labels[:rows], simple=True)
        gaps.append(model.evaluate(cells[rows:], labels[rows:]).log_loss - model.estimate.log_loss)
    assert np.mean(gaps) < 0.007


@pytest.mark.parametrize(("rows", "values"), [(600, 60), (2000, 200)])
def test_categories_of_many_values_promise_nothing_on_noise(rows, values):
    random = np.random.default_rng(0)
    table = {f"c{at}": [f"v{own}" for own in random.integers(0, values, rows)] for at in range(6)}
    model = pusu.train(table, random.integers(0, 2, rows))
    assert model.estimate.accuracy < model.estimate.baseline_accuracy + 0.03
    assert not model.inspect()["joint"]


def test_many_columns_that_say_the_same_do_not_flatter_the_estimate():
    gaps = []
    for seed in range(6):
        random = np.random.default_rng(seed)
        labels = random.integers(0, 2, 4520)
        cells = random.normal(size=(4520, 100)) + random.normal(size=(4520, 1)) + 0.7 * labels[:, None]
        model = pusu.train(cells[:520], labels[:520], simple=True)
        gaps.append(model.estimate.accuracy - model.evaluate(cells[520:], labels[520:]).accuracy)
    assert np.mean(gaps) < 0.02


def test_many_reposts_of_one_class_leave_the_classes_their_shares():
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in random.integers(0, 3000, 20)) for _ in range(1210)]
    reposts = [f"{text} n{copy}" for text in texts[1200:] for copy in range(40)]
    model = pusu.train(texts[:1200] + reposts, ["spam"] * 400 + ["ham"] * 1200)
    assert model.estimate.top_tenth.share == pytest.approx(0.25)


def test_the_luckiest_of_many_noise_columns_are_not_taken_to_act_together():
    admitted = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        model = pusu.train(random.normal(size=(200, 300)), random.integers(0, 2, 200))
        admitted.append(bool(model.inspect()["joint"]))
    assert sum(admitted) <= 1


def test_correlated_numbers_are_found_at_the_end_of_a_wide_table():
    random = np.random.default_rng(0)
    labels, cells = random.integers(0, 2, 3000), random.normal(size=(3000, 80))
    cells[:, -2:] = 0.1 * cells[:, -2:] + random.normal(size=(3000, 1)) + np.outer(labels, [0.1, -0.1])
    model = pusu.train(cells[:1000], labels[:1000])
    assert model.evaluate(cells[1000:], labels[1000:]).accuracy > 0.6
