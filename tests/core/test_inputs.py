"""The same table gives the same model, whatever holds it and however its cells are spelt."""

import datetime

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import pusu
from pusu.cells.numbers import parse_number

ROWS = 200


@pytest.fixture(scope="module")
def table(customers):
    return customers(ROWS) | {"member": [row % 3 == 0 for row in range(ROWS)]}


def saved(ending, write):
    def save(table, folder):
        write(pd.DataFrame(table), folder / f"table.{ending}")
        return str(folder / f"table.{ending}")

    return save


FORMS = {
    "rows": lambda table, _: pd.DataFrame(table).to_dict("records"),
    "arrays": lambda table, _: {name: np.array(cells) for name, cells in table.items()},
    "pandas": lambda table, _: pd.DataFrame(table, index=range(ROWS, 0, -1)),
    "pandas objects": lambda table, _: pd.DataFrame(table, dtype=object),
    "pandas nullable": lambda table, _: pd.DataFrame(table).convert_dtypes(),
    "pandas categories": lambda table, _: pd.DataFrame(table).astype(
        {"plan": "category", "label": "category"}
    ),
    "polars": lambda table, _: pl.DataFrame(table).with_columns(pl.col("plan").cast(pl.Categorical)),
    "lazy polars": lambda table, _: pl.LazyFrame(table),
    "arrow": lambda table, _: pa.concat_tables([pa.table(table)[:7], pa.table(table)[7:]]),
    "duckdb": lambda table, _: duckdb.from_arrow(pa.table(table)),
    "csv": saved("csv", lambda frame, path: frame.to_csv(path, index=False)),
    "european csv": saved(
        "csv", lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=",", na_rep="NA")
    ),
    "reordered csv": saved(
        "csv", lambda frame, path: frame.iloc[:, ::-1].rename(columns=str.upper).to_csv(path, index=False)
    ),
    "parquet": saved("parquet", pd.DataFrame.to_parquet),
    "jsonl": saved("jsonl", lambda frame, path: frame.to_json(path, orient="records", lines=True)),
    "excel": saved("xlsx", lambda frame, path: frame.to_excel(path, index=False)),
}


@pytest.mark.parametrize("plain", [True, False])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_trains_and_scores_alike(table, form, plain, tmp_path):
    model, data = pusu.train(table, "label", plain=plain), FORMS[form](table, tmp_path)
    expected = pytest.approx(model.predict_proba(table), abs=1e-9)
    assert model.predict_proba(data) == expected
    assert pusu.train(data, "label", plain=plain).predict_proba(table) == expected


@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series, pl.Series, pa.array, iter])
def test_texts_and_labels_in_any_sequence(table, form):
    expected = pusu.train(table["note"], table["label"]).predict_proba(table["note"])
    assert pusu.train(form(table["note"]), form(table["label"])).predict_proba(
        form(table["note"])
    ) == pytest.approx(expected)


def test_token_lists_are_used_as_given():
    tokens = [["New York", "很好"], ["new york", "很好"], ["New York"], []]
    for data in (tokens, pa.table({"tokens": tokens})):
        model = pusu.train(data, list("abab"), plain=True, prior="uniform")
        assert model.classify(["New York"]).probabilities["a"] == pytest.approx(0.5 / (0.5 + 0.2))


@pytest.mark.parametrize(
    "labels", [[2, 10], [False, True], ["10", "2"], [0.5, 2.0], ["ham", "Spam"][::-1]], ids=str
)
def test_labels_keep_their_type(labels, tmp_path):
    pusu.train(["x", "y"], labels).save(tmp_path / "model")
    model = pusu.load(tmp_path / "model")
    assert [(type(label), label) for label in model.classes] == [(type(label), label) for label in labels]
    assert model.predict(["x", "y"]).tolist() == labels


@pytest.mark.parametrize(
    ("cell", "decimal", "number"),
    [
        ("$1,234.50", ".", 1234.5),
        ("1.234,5 €", ".", 1234.5),
        ("1,234", ",", 1.234),
        ("1,234", ".", 1234),
        ("12%", ".", 12),
        ("CHF 5'192.48", ".", 5192.48),
        (" $-   ", ".", 0),
        ("(3)", ".", -3),
        ("$(1,003.10)", ".", -1003.1),
        ("($3)", ".", -3),
        ("(3,50) €", ",", -3.5),
        ("(3", ".", None),
        ("$(3))", ".", None),
        ("-1,98грн.", ",", -1.98),
        ("₴ 1 200", ",", 1200),
        ("SEK 12", ".", 12),
        ("1 234", ".", 1234),
        ("−1e3", ".", -1000),
        ("1,2,3", ".", None),
        ("12 apples", ".", None),
    ],
)
def test_numbers_as_people_write_them(cell, decimal, number):
    assert parse_number(cell, decimal) == number


def values_of(cells):
    model = pusu.train(
        {"x": cells * 20, "y": ["a", "b"] * 10 * len(cells)}, "y", plain=True, columns="categorical"
    )
    return model.inspect()["tables"]["x"]["values"]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["Paris", "Paris", "paris ", "PARIS", "Rome"], ["Paris", "Rome"]),
        (["NA", "FR", "DE"], ["DE", "FR", "NA"]),
        (["NA", "red", "?", "blue", ""], ["blue", "red"]),
        (["NA", "EMEA", "APAC"], ["APAC", "EMEA", "NA"]),
        (["1", "1.0", 1, 1.0, "2"], ["1", "2"]),
        (["TRUE", "TRUE", "TRUE", True, "true", "FALSE"], ["FALSE", "TRUE"]),
        (["01234", "1234"], ["01234", "1234"]),
    ],
)
def test_spellings(cells, values):
    assert values_of(cells) == values


def test_stray_spellings_of_a_label_are_one_class():
    labels = ["spam"] * 700 + ["Spam", "spam ", None, ""] + ["ham"] * 300
    with pytest.warns(UserWarning, match="Skipped 2 rows with no label"):
        model = pusu.train([f"word{row % 9}" for row in range(len(labels))], labels, plain=True)
    assert dict(zip(model.classes, model.inspect()["class_rows"], strict=True)) == {"ham": 300, "spam": 702}


def test_kinds_are_inferred():
    rows, start = range(100), datetime.datetime(2024, 1, 1)
    table = {
        "row": (list(rows), "ignore"),
        "customer": ([f"C-{row * 7919}" for row in rows], "ignore"),
        "OrderID": ([row * row * 31 % 100_003 for row in rows], "ignore"),
        "salary": ([30_000 + row * row * 31 % 100_003 for row in rows], "gaussian"),
        "price": ([f"${row * 37 % 91 * 100:,}.50" if row % 9 else "?" for row in rows], "gaussian"),
        "height": ([f"{150 + row % 40} cm" for row in rows], "gaussian"),
        "branch": ([f"{row % 4:03}" for row in rows], "categorical"),
        "doors": ([("2", "3", "4", "5more")[row % 4] for row in rows], "categorical"),
        "payment": (
            [("Bank transfer (automatic) by post", "Mailed check or money order")[row % 2] for row in rows],
            "categorical",
        ),
        "remark": ([f"the order {row} came late again" for row in rows], "multinomial"),
        "评价": ([f"送餐很快味道{chr(0x4E00 + row)}不错" for row in rows], "multinomial"),
        "written": ([f"{start + datetime.timedelta(row % 20):%d %B %Y %H:%M}" for row in rows], "ignore"),
        "typed": ([start + datetime.timedelta(row % 20) for row in rows], "ignore"),
        "same": (["x"] * 100, "ignore"),
        "empty": ([None] * 100, "ignore"),
    }
    model = pusu.train(
        {name: cells for name, (cells, _) in table.items()}, [row % 2 for row in rows], plain=True
    )
    assert model.columns == {name: kind for name, (_, kind) in table.items()}


@pytest.mark.parametrize("plain", [True, False])
@pytest.mark.parametrize("rows", [500, 300_000])
def test_a_word_deep_in_a_number_column_is_located(tmp_path, rows, plain):
    lines = [f"{row * 0.37 % 50:.2f},{'ab'[row % 2]},some padding" for row in range(rows)]
    lines[-7] = "twelve,a,"
    (tmp_path / "deep.csv").write_text("\n".join(["size,y,z", *lines]))
    with pytest.raises(
        pusu.PusuError, match=rf"deep.csv, line {rows - 5:,}: column 'size' has 'twelve'.*columns="
    ):
        pusu.train(tmp_path / "deep.csv", "y", plain=plain)


@pytest.mark.parametrize("plain", [True, False])
def test_the_plan_comes_from_the_whole_of_a_sorted_file(tmp_path, plain):
    lines = ["1,,first class of rows"] * 300_000 + ["x,1.5,second", "y,2.5,second"] * 20_000 + ["z,9,rare"]
    (tmp_path / "sorted.csv").write_text("\n".join(["code,late,y", *lines]))
    model = pusu.train(tmp_path / "sorted.csv", "y", plain=plain)
    assert model.columns == {"code": "categorical", "late": "gaussian" if plain else "binned"}
    assert model.inspect()["class_rows"] == [300_000, 1, 40_000]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (({"label": [1, 2], "x": [1, 2]}, "lable"), {}, "Did you mean 'label'"),
        (({"x": [1, 2]}, ["a", "a"]), {}, "only one class"),
        (({"x": [1] * 60}, list(range(60))), {}, "60 different values in 60 rows"),
        (({"x": [1, 2]}, ["a", "b", "a"]), {}, "3 labels for 2 rows"),
        (({"x": [1, 2, 3]}, ["a", "b"]), {}, "2 labels for 3 rows"),
        (({"x": [1, 2], "z": [1]}, ["a", "b"]), {}, "different lengths"),
        (([], []), {}, "no rows"),
        ((["x", "y"], [None, ""]), {}, "No row has a label"),
        ((["x", "y"], [["a"], ["a", "b"]]), {}, "one label for each row"),
        (({"x": [1, np.inf]}, ["a", "b"]), {}, "Row 2: column 'x' has inf"),
        ((np.array([[1], [-1]]), ["a", "b"]), {"columns": "multinomial"}, "Row 2: column '1' has -1"),
        ((["x", "y"], ["a", "b"]), {"weight": [1, -1]}, "Row 2: the weight has -1"),
        ((["x", "y"], ["a", "b"]), {"weight": [0, 0]}, "weight of zero"),
        ((["x", "y"], ["a", "b"]), {"smoothing": -1}, "Smoothing must be"),
        ((["x", "y"], ["a", "b"]), {"prior": [1]}, "one number, zero or above, for each class"),
        ((["x", "y"], ["a", "b"]), {"prior": {"a": 1, "c": 1}}, "no class 'c'"),
        (({"x": [1, 2]}, ["a", "b"]), {"prior": "tokens"}, "needs a column of text"),
        (({"x": [1, 2]}, ["a", "b"]), {"columns": "gausian"}, "Did you mean 'gaussian'"),
        ((sparse.csr_array(([1.0, 1], [0, 9], [0, 1, 2]), (2, 3)), ["a", "b"]), {}, "corrupt"),
        ((["x"] * 30_003, list(range(10_001)) * 3), {"plain": True}, "over 10,000"),
    ],
)
def test_mistakes_are_named(arguments, options, message):
    with pytest.raises(pusu.PusuError, match=message):
        pusu.train(*arguments, **options)


def test_a_column_that_the_input_lacks_is_named(table):
    model = pusu.train(table, "label")
    lacking = {name: cells for name, cells in table.items() if name != "plan"}
    with pytest.raises(pusu.PusuError, match="lacks the column 'plan'"):
        model.predict(lacking)
    with pytest.raises(pusu.PusuError, match="lacks the column 'plan'"):
        model.classify({name: cells[0] for name, cells in lacking.items()} | {"plna": "pro"})


@pytest.mark.parametrize(
    ("name", "target", "rows"),
    [
        ("spam.csv", "v1", 5572),
        ("data.csv", "star", 2000),
        ("winequality-red.csv", "quality", 1599),
        ("bank-additional.csv", "y", 4119),
        ("diagnosis.data", "7", 120),
        ("breast-cancer-wisconsin.data", "last", 699),
        ("Raisin_Dataset.xlsx", "Class", 900),
    ],
)
def test_files_as_their_users_saved_them(public_data, name, target, rows):
    model = pusu.train(public_data / "wild" / name, target)
    assert model.rows == model.evaluate(public_data / "wild" / name).rows == rows
    assert model.estimate.accuracy > model.estimate.baseline_accuracy


def mean_of(model, name="x"):
    return model.inspect()["tables"][name]["mean"]


def test_each_file_is_read_by_its_own_decimal_mark(tmp_path):
    files = {
        "german": "x;y\n1,5;a\n2,5;a\n2400,5;b\n2600,5;b\n",
        "thousands": "x;y\n950;a\n1.050;a\n2.400;b\n2.600;b\n",
        "english": "x,y\n1.125,a\n1.5,a\n2400,b\n2600,b\n",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.csv").write_text(text)
    assert mean_of(pusu.train(tmp_path / "thousands.csv", "y")) == [1000, 2500]
    german = pusu.train(tmp_path / "german.csv", "y")
    assert mean_of(pusu.train(tmp_path / "english.csv", like=german)) == [1.3125, 2500]
    assert mean_of(
        pusu.train(tmp_path / "thousands.csv", like=pusu.train(tmp_path / "english.csv", "y"))
    ) == [1000, 2500]


def test_a_bare_number_is_in_the_unit_of_training():
    points, labels = [10, 20, 30, 60, 70, 90], list("aaabbb")
    written, stored = {"x": [f"{point}%" for point in points]}, {"x": [point / 100 for point in points]}
    for one, other in ((stored, written), (written, {"x": points})):
        model = pusu.train(one, labels)
        assert model.predict_proba(other) == pytest.approx(model.predict_proba(one))


def test_a_repeated_word_among_many_numbers_is_named():
    with pytest.raises(pusu.PusuError, match=r"Row 91: column 'x' has '<0.5'"):
        pusu.train({"x": [f"{row}.5" for row in range(90)] + ["<0.5"] * 10}, ["a", "b"] * 50)


@pytest.mark.parametrize(
    "style",
    [
        "%B %d, %Y at %I:%M %p",
        "%Y/%m/%d 下午 %I:%M:%S",
        "%Y年%m月%d日 %H时%M分",
        "%m月%d日",
        "%Y. %m. %d.",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%d de enero de %Y",
        "%d. März %Y",
        "%Y-%m-%d %H:%M:%S America/New_York",
        "%a %b %d %Y %H:%M:%S GMT+0100 (Central European Time)",
        "%d-%b",
        "%Y%m%d",
        "+1 (555) %j-%H%M",
    ],
)
def test_dates_and_phone_numbers_are_left_out(style):
    moments = [datetime.datetime(2023, 1, 1) + datetime.timedelta(hours=37 * row) for row in range(100)]
    table = {"date": [moment.strftime(style) for moment in moments], "x": [row % 3 for row in range(100)]}
    assert pusu.train(table, ["a", "b"] * 50, plain=True).columns["date"] == "ignore"


def test_truth_values_match_ones_and_zeros():
    model = pusu.train({"x": [True, True, False, False]}, [1, 1, 0, 0])
    assert model.evaluate(np.array([[1.0], [0.0]]), [True, False]).accuracy == 1


def test_an_arrays_model_reads_its_dataframe_and_its_sparse_form():
    rows = np.array([[0, 5, 0], [1, 5, 0], [7, 6, 0], [8, 4, 0.0]])
    model = pusu.train(rows, list("aabb"))
    for same in (pd.DataFrame(rows), sparse.dok_array(rows)):
        assert model.predict_proba(same) == pytest.approx(model.predict_proba(rows))
    assert pusu.train(rows[:, :2], -1).classes == [4, 5, 6]


def test_what_pandas_users_pass():
    frame = pd.DataFrame(
        {
            "tags": [np.nan, ["p", "q"], ["r"], ["r", "s"]],
            "band": pd.cut([1, 2, 8, 9], 2),
            "dose": np.float32([0.1, 0.1, 0.2, 0.2]),
            "meta": [{"k": 1}, {"k": 1}, {"k": 2}, {"k": 2}],
        }
    )
    labels = pd.Series(list("abbb"))
    model = pusu.train(frame, labels, columns={"dose": "categorical"}, prior=labels.value_counts())
    assert list(model.columns.values()) == ["multinomial", "categorical", "categorical", "categorical"]
    assert model.inspect()["priors"] == [0.25, 0.75] and model.inspect()["tables"]["dose"]["values"] == [
        "0.1",
        "0.2",
    ]
    assert list(model.classify(frame.to_dict("records")[2]).probabilities.values()) == pytest.approx(
        model.predict_proba(frame)[2]
    )


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("2022,2023,class\n10,12,a\n11,14,a\n50,52,b\n55,51,b\n", 4),
        ("low,x,a\n" + "high,y,a\nhigh,z,b\n" * 10, 21),
    ],
)
def test_the_header_is_found_when_the_target_is_a_position(tmp_path, text, rows):
    (tmp_path / "table.data").write_text(text)
    model = pusu.train(tmp_path / "table.data", "last")
    assert (model.rows, model.classes) == (rows, ["a", "b"])


def test_a_wide_file_keeps_its_few_odd_columns(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 700)).round(2)).add_prefix("x")
    frame = frame.assign(x5=["007", "7"] * 30, x650=["low", "high"] * 30, y=[0, 1] * 30)
    frame.to_csv(tmp_path / "wide.csv", index=False)
    model = pusu.train(tmp_path / "wide.csv", "y", plain=True)
    assert {name for name, kind in model.columns.items() if kind != "gaussian"} == {"x5", "x650"}
    assert model.predict_proba(frame) == pytest.approx(
        pusu.train(frame, "y", plain=True).predict_proba(tmp_path / "wide.csv")
    )


def test_booleans_are_categories_in_any_container():
    flags, labels = np.random.default_rng(0).random((40, 3)) < 0.5, np.arange(40) % 2
    assert set(pusu.train(flags, labels).columns.values()) == {"categorical"}
    as_matrix = pusu.train(sparse.csr_array(flags), labels, columns="bernoulli")
    assert as_matrix.predict_proba(flags) == pytest.approx(pusu.train(flags, labels).predict_proba(flags))
