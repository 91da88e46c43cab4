"""A value matches the model's however it travelled, though each program retypes a CSV file's cells."""

import csv
import sqlite3

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from fastapi.testclient import TestClient

import pusu
from pusu.web.app import application

ROWS = 40
CATEGORIES = [
    ["Yes", "No"],
    ["yes", "no"],
    ["Y", "N"],
    ["T", "F"],
    ["TRUE", "FALSE"],
    ["0", "1"],
    ["Yes", "No", "No phone"],
    ["01234", "02139", "10001", "00501"],
    ["001", "002", "010"],
    ["01234", "10001", "999"],
    ["+1", "-1"],
    [".5", "-.25", "+1.5"],
    ["1", "2", "30", "-4"],
    ["2.50", "1.00", "0.10", "10.25"],
    ["0.1", "0.2", "1e-05"],
    ["Café", "北京", "new  york ", "İzmir", "O'Brien, Jr."],
]
NUMBERS = [
    ["1", "20", "300"],
    ["1.5", "0.25", "-3.125"],
    ["5%", "12.5%", "60%"],
    ["$1,200.50", "$3.00", "$45.10"],
]


def through_excel(path):
    pd.read_csv(path).to_excel(path.with_suffix(".xlsx"), index=False)
    return path.with_suffix(".xlsx")


def through_parquet(path):
    duckdb.read_csv(str(path)).write_parquet(str(path.with_suffix(".parquet")))
    return path.with_suffix(".parquet")


ROUTES = {
    "csv": lambda path: path,
    "excel": through_excel,
    "parquet": through_parquet,
    "pandas": pd.read_csv,
    "nullable pandas": lambda path: pd.read_csv(path).convert_dtypes(),
    "polars": pl.read_csv,
    "duckdb": lambda path: duckdb.read_csv(str(path)),
    "dask": lambda path: dd.read_csv(path, assume_missing=True),
}


def write_table(path, random):
    """Returns each column's kind."""
    columns, kinds = {}, {}
    for kind, choices in (("categorical", CATEGORIES), ("number", NUMBERS)):
        for at in random.choice(len(choices), len(choices) // 2, replace=False):
            values = [*choices[at], *[""] * random.integers(2)]
            columns[f"{kind}{at}"] = [*values, *random.choice(values, ROWS - len(values))]
            kinds[f"{kind}{at}"] = kind
    columns["y"] = ["a", "b", *random.choice(["a", "b"], ROWS - 2)]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return kinds


def over_http(model, path):
    model.save(path.with_suffix(".pusu"))
    client = TestClient(application(str(path.with_suffix(".pusu"))), base_url="http://localhost")
    for rows in (duckdb.read_csv(str(path)).pl().to_dicts(), pl.read_csv(path).to_dicts()):
        answers = client.post("/predict", json={"rows": rows}).json()["predictions"]
        yield [list(answer["probabilities"].values()) for answer in answers]


def in_sql(model, path):
    with duckdb.connect() as database:
        for options in ("", ", all_varchar = true"):
            database.execute(f"CREATE OR REPLACE TABLE t AS FROM read_csv(?{options})", [str(path)])
            yield [row[-2:] for row in database.execute(model.to_sql("duckdb", "t")).fetchall()]
    database = sqlite3.connect(":memory:")
    for frame in (pd.read_csv(path), duckdb.read_csv(str(path)).df()):
        frame.to_sql("t", database, index=False, if_exists="replace")
        yield [row[-2:] for row in database.execute(model.to_sql("sqlite", "t"))]
    database.close()


@pytest.mark.parametrize("seed", range(2 * len(ROUTES)))
def test_any_route_to_training_and_any_route_to_scoring(seed, tmp_path):
    path = tmp_path / "table.csv"
    options = {"plain": True, "columns": write_table(path, np.random.default_rng(seed))}
    expected = pytest.approx(pusu.train(path, "y", **options).predict_proba(path), abs=1e-9)
    model = pusu.train(list(ROUTES.values())[seed % len(ROUTES)](path), "y", **options)
    for name, route in ROUTES.items():
        assert np.asarray(model.predict_proba(route(path))) == expected, name
    for answers in (*over_http(model, path), *in_sql(model, path)):
        assert np.array(answers, float) == expected
