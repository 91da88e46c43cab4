"""A row's numbers are read by the model and the row's file, and never by the rows that travel with it."""

import csv
import pickle
from itertools import pairwise

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pusu
from pusu.io.files import delimited

ROWS = 120
# How training's cells were written.
WRITINGS = {
    "percent": lambda number: f"{number / 40:.1f}%",
    "fraction": lambda number: f"{number / 4000:.4f}",
    "thousands": lambda number: f"{number:,}",
    "decimal comma": lambda number: f"{number / 10:.1f}".replace(".", ","),
}
# Cells that a guess from their neighbours would read in more than one way.
CELLS = st.sampled_from(
    [0.6, 0.25, 2.0, 60, None, "25%", "0.6", "1,234", "3,800", "2,5", "1.234", "2.400", "950"]
)
LATER = st.lists(
    st.fixed_dictionaries({"x": CELLS, "z": CELLS, "y": st.sampled_from("ab")}), min_size=2, max_size=12
)


@pytest.fixture(
    scope="module", params=[(name, plain) for name in WRITINGS for plain in (True, False)], ids=str
)
def model(request):
    name, plain = request.param
    numbers = np.random.default_rng(0).integers(1, 4000, (2, ROWS)).tolist()
    table = {"x": list(map(WRITINGS[name], numbers[0])), "z": list(map(WRITINGS[name], numbers[1]))}
    return pusu.train(
        table | {"y": ["ab"[x + z > 4000] for x, z in zip(*numbers, strict=True)]}, "y", plain=plain
    )


def cut(rows, cuts):
    edges = [0, *sorted({at % (len(rows) - 1) + 1 for at in cuts}), len(rows)]
    return [rows[low:high] for low, high in pairwise(edges)]


@given(rows=LATER, cuts=st.sets(st.integers(0, 10), min_size=1))
def test_no_cutting_changes_a_prediction(model, rows, cuts):
    together = model.predict_proba(rows)
    assert np.vstack([model.predict_proba(part) for part in cut(rows, cuts)]) == pytest.approx(
        together, abs=1e-12
    )
    assert list(model.classify(rows[0]).probabilities.values()) == pytest.approx(together[0], abs=1e-12)


@given(rows=LATER, cuts=st.sets(st.integers(0, 10), min_size=1))
def test_no_cutting_changes_a_model(model, rows, cuts):
    at_once, in_parts = (pickle.loads(pickle.dumps(model)) for _ in range(2))
    at_once.learn(rows)
    for part in cut(rows, cuts):
        in_parts.learn(part)
    assert in_parts.predict_proba(rows) == pytest.approx(at_once.predict_proba(rows), abs=1e-9)


def write_csv(path, rows, separator=","):
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    return path


def test_no_size_of_block_changes_how_a_file_is_read(model, tmp_path, monkeypatch):
    # Only one row shows the decimal comma, and most blocks lack it.
    rows = [("x", "z", "y"), ("2,5", "1", "a"), *[("1,234", "1.234", "ab"[row % 2]) for row in range(9000)]]
    path, results = write_csv(tmp_path / "rows.csv", rows, ";"), []
    for size in (2**22, 2**10):
        monkeypatch.setattr(delimited, "CHUNK_BYTES", size)
        results.append((model.predict_proba(path), pusu.train(path, like=model).predict_proba(path)))
    assert np.array(results[1]) == pytest.approx(np.array(results[0]), abs=1e-9)
    assert len(np.unique(results[1][0][1:], axis=0)) == 1


def write_sheet(path, values, shown_as):
    book = openpyxl.Workbook()
    book.active.append(["rate"])
    for value in values:
        book.active.append([value])
        book.active.cell(book.active.max_row, 1).number_format = shown_as
    book.save(path)
    return path


@pytest.fixture(scope="module")
def percentages():
    table = {"rate": [f"{tenths / 10}%" for tenths in range(1, 400)]}
    return pusu.train(table, ["low"] * 200 + ["high"] * 199)


@pytest.mark.parametrize("values", [[0.25], [0.25] * 4, [0.25] * 5, [0.25] * 5 + [1.2]], ids=len)
def test_a_cell_that_shows_a_percentage_is_one_in_any_company(percentages, tmp_path, values):
    assert set(percentages.predict(write_sheet(tmp_path / "shown.xlsx", values, "0%"))) == {"high"}
    assert percentages.predict(write_sheet(tmp_path / "bare.xlsx", values, "General"))[0] == "low"
    assert percentages.predict({"rate": values})[0] == "low"


def test_a_workbook_and_its_csv_train_and_score_alike(tmp_path):
    points, labels = [10, 20, 30, 60, 90, 150], list("aaabbb")
    sheet = write_sheet(tmp_path / "rates.xlsx", [point / 100 for point in points], "0%")
    text = write_csv(tmp_path / "rates.csv", [["rate"], *([f"{point}%"] for point in points)])
    expected = pytest.approx(pusu.train({"rate": points}, labels).predict_proba({"rate": points}))
    for one, other in ((sheet, text), (text, sheet)):
        assert pusu.train(one, labels).predict_proba(other) == expected


def test_thousands_stay_thousands_beside_a_decimal_comma(tmp_path):
    rows = [
        (f"{grams:,}", 10 + grams % 7 / 2, "big" if grams > 2000 else "small")
        for grams in range(100, 4000, 20)
    ]
    model = pusu.train(write_csv(tmp_path / "grams.csv", [("grams", "cm", "size"), *rows]), "size")
    asked = [{"grams": "3,800", "cm": "10"}, {"grams": "500", "cm": "11,5"}]
    assert model.predict(asked).tolist() == ["big", "small"]
    for grams in ("3,800", "3.800"):
        path = write_csv(tmp_path / "asked.csv", [("grams", "cm"), (grams, "10"), ("500", "11,5")], ";")
        assert model.predict(path).tolist() == ["big", "small"]


@pytest.mark.parametrize("plain", [True, False])
def test_files_from_two_countries_train_as_one_table(tmp_path, plain):
    numbers = np.random.default_rng(0).integers(1001, 9999, 200) / 1000
    rows = [(f"{x:.3f}", f"{x % 2:.1f}", "ab"[int(x > 5)]) for x in numbers]
    german = [[cell.replace(".", ",") for cell in row] for row in rows[100:]]
    header = ("x", "z", "y")
    files = [
        write_csv(tmp_path / "en.csv", [header, *rows[:100]]),
        write_csv(tmp_path / "de.csv", [header, *german], ";"),
    ]
    whole = write_csv(tmp_path / "all.csv", [header, *rows])
    expected = pusu.train(whole, "y", plain=plain)
    assert pusu.train(files, "y", plain=plain).predict_proba(whole) == pytest.approx(
        expected.predict_proba(whole)
    )
    assert expected.predict_proba(files) == pytest.approx(expected.predict_proba(whole))


def test_small_percentages_are_percentages_too(tmp_path):
    model = pusu.train({"rate": ["0.2%", "0.3%", "1.4%", "1.5%"]}, list("aabb"))
    assert model.predict(write_sheet(tmp_path / "rates.xlsx", [0.002, 0.015], "0.0%")).tolist() == ["a", "b"]


def test_percentages_and_fractions_do_not_merge():
    written, stored = (
        pusu.train({"x": cells}, list("aabb"))
        for cells in (["5%", "9%", "60%", "70%"], [0.05, 0.1, 0.6, 0.7])
    )
    with pytest.raises(pusu.PusuError, match="read the column 'x' in different ways"):
        written + stored


@pytest.mark.parametrize("other", ["12,14 High Street", "3,4"])
def test_only_columns_of_numbers_have_a_say_in_the_decimal_separator(tmp_path, other):
    model = pusu.train({"x": [1.25, 1.5, 1200.5, 1300.5]}, ["small", "small", "big", "big"])
    path = write_csv(tmp_path / "rows.csv", [("x", "address"), ("1.250", "Main Street"), ("1.125", other)])
    assert model.predict(path).tolist() == ["small", "small"]


def test_a_missing_marker_does_not_change_what_a_workbooks_percentages_mean(percentages, tmp_path):
    values, labels = [0.1, 0.15, 0.3, 0.35], list("aabb")
    clean = write_sheet(tmp_path / "clean.xlsx", values, "0%")
    marked = write_sheet(tmp_path / "marked.xlsx", [*values, "n/a"], "0%")
    for model in (percentages, pusu.train(clean, labels), pusu.train({"rate": values}, labels)):
        assert model.predict_proba(marked)[:4] == pytest.approx(model.predict_proba(clean))
    assert pusu.train(marked, [*labels, "a"]).predict({"rate": values}).tolist() == labels


def test_a_workbook_and_a_csv_of_percentages_train_as_one(tmp_path):
    sheet = write_sheet(tmp_path / "a.xlsx", [0.1, 0.6, 0.2], "0%")
    text = write_csv(tmp_path / "b.csv", [["rate"], ["15%"], ["70%"], ["80%"]])
    twin = {"rate": [0.1, 0.6, 0.2, 0.15, 0.7, 0.8]}
    expected = pusu.train(twin, list("abaabb")).predict_proba(twin)
    assert pusu.train([sheet, text], list("abaabb")).predict_proba([sheet, text]) == pytest.approx(expected)


def test_stored_numbers_beside_a_word_keep_their_decimal_point(tmp_path):
    rows = [["rate", "y"], ["1,5", "low"], ["2,5", "low"], ["1.100,5", "high"], ["1.300", "high"]]
    model = pusu.train(write_csv(tmp_path / "german.csv", rows, ";"), "y")
    (tmp_path / "rows.jsonl").write_text('{"rate": 1.234}\n{"rate": "n/a"}\n')
    for path in (write_sheet(tmp_path / "rows.xlsx", [1.234, "n/a"], "General"), tmp_path / "rows.jsonl"):
        assert model.predict(path)[0] == "low"
