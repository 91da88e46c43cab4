"""Columns that only name their rows are left out, and measurements that never repeat are kept."""

import numpy as np
import pytest

import pusu


def kind_of(name, values, first=True):
    rows = np.arange(len(values))
    other = {"colour": np.where(rows % 3, "red", "green")}
    table = {name: values} | other if first else other | {name: values}
    return pusu.train(table, rows % 2, plain=True).columns[name]


@pytest.mark.parametrize("name", ["id", "编号", "序号", "column 1", "Unnamed: 0", "No.", "PolicyNumber"])
@pytest.mark.parametrize("rows", [6, 17, 200])
@pytest.mark.parametrize("repeats", [0, 1])
def test_a_named_row_number_is_left_out_at_any_size(name, rows, repeats):
    assert kind_of(name, [*range(1, rows + 1), *[rows] * repeats]) == "ignore"


@pytest.mark.parametrize("rows", [12, 500])
def test_serial_numbers_are_left_out(rows):
    numbers = np.random.default_rng(0).integers(708_000_000, 828_000_000, rows)
    assert kind_of("CLIENTNUM", numbers, first=False) == "ignore"
    assert kind_of("revenue", numbers, first=False) == "gaussian"


def test_an_unnamed_count_of_the_rows_is_left_out_despite_repeats():
    assert kind_of("claim", [*range(200), 7, 90], first=False) == "ignore"


def test_names_of_rows_are_left_out_of_a_small_table():
    assert kind_of("column 1", ["Mazda", "Datsun", "Hornet", "Valiant"]) == "ignore"
    assert kind_of("Day", [f"D{day}" for day in range(1, 15)]) == "ignore"


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", list(range(1, 13))),
        ("height", [150, 155, 161, 168, 172, 180, 183, 190]),
        ("density", [0.697, 0.774, 0.634, 0.608, 0.556, 0.403]),
        ("Reynolds number", np.random.default_rng(0).integers(500, 900_000, 300)),
        ("Reynolds number", [500, 1200, 2300, 4000, 8000, 20_000, 50_000]),
        ("petal number", [3, 4, 5, 6]),
        ("key", [7, 0, 11, 2]),
        ("shape", ["round", "square", "long", "flat"]),
        ("user_id", np.arange(300) // 5),
    ],
)
def test_real_features_are_kept(name, values):
    assert kind_of(name, values) != "ignore"


def test_repeats_are_judged_in_the_whole_input_and_not_in_the_sample():
    random = np.random.default_rng(0)
    shops, tickets = random.integers(0, 150_000, 600_000), random.permutation(600_000)
    tickets[:3000] = tickets[-3000:]
    table = {"shop": np.char.add("s", shops.astype(str)), "shop_id": shops}
    table["ticket"] = np.char.add("t", tickets.astype(str))
    kinds = pusu.train(table, shops % 2, plain=True).columns
    assert kinds == {"shop": "categorical", "shop_id": "categorical", "ticket": "ignore"}


def test_a_row_number_does_not_decide():
    ids = range(1, 13)
    table = {"id": list(ids), "colour": ["red" if i < 6 or i == 12 else "green" for i in ids]}
    model = pusu.train(table, ["yes" if i <= 6 else "no" for i in ids])
    assert model.classify({"id": 13, "colour": "red"}).probabilities["yes"] == pytest.approx(0.75)
