"""A column that was not given says nothing, and an empty cell only what training supports."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

import pusu
from pusu.web.app import application


def applicants(blanks, rows=3000):
    """Both columns tell. Rows with no income or no job are all bad."""
    random = np.random.default_rng(0)
    score, income, job = random.normal(size=rows), random.normal(size=rows), random.integers(0, 3, rows)
    good = random.logistic(size=rows) < 2 * score + income + job - 1
    table = pd.DataFrame({"score": score, "income": income, "job": np.array(["a", "b", "c"], object)[job]})
    table["label"] = np.where(good, "good", "bad")
    table.loc[: blanks - 1, ["income", "label"]] = np.nan, "bad"
    table.loc[blanks : 2 * blanks - 1, ["job", "label"]] = None, "bad"
    return table


@pytest.fixture(scope="module")
def telling():
    return pusu.train(applicants(blanks=400), "label")


@pytest.mark.parametrize("column", ["income", "job"])
def test_a_few_blanks_cannot_overturn_the_other_columns(column):
    model, row = pusu.train(applicants(blanks=8), "label"), {"score": 0.8, "income": 0.3, "job": "b"}
    assert model.classify(row | {column: None}).label == "good"


@pytest.mark.parametrize("column", ["income", "job"])
def test_common_blanks_tell_but_a_column_left_out_does_not(telling, column):
    row = {"score": 1.5, "income": 0.5, "job": "c"}
    assert telling.classify(row | {column: None}).probabilities["bad"] > 0.8
    del row[column]
    assert telling.classify(row).probabilities["good"] > 0.8
    why = telling.explain(row)
    assert not any(column in term.columns for term in why.terms)
    assert why.probabilities == pytest.approx(telling.classify(row).probabilities)
    assert (column, "", "missing") in why.skipped


def test_a_mistyped_name_is_not_taken_for_a_column_left_out(telling):
    with pytest.raises(pusu.PusuError, match="lacks the column 'income'"):
        telling.classify({"score": 1, "incme": 1, "job": "a"})


def test_the_commands_and_the_server_skip_what_is_not_given(telling, command, tmp_path):
    telling.save(tmp_path / "m.pusu")
    rows = [{"score": 1.5}, {"score": 1.5, "income": None}, {"Job": "a"}, {}]
    expected = [telling.classify(row).probabilities["good"] for row in rows]
    assert expected[0] > 0.5 > expected[1]
    for cells, share in zip((["score=1.5"], ["score=1.5", "--set", "income="]), expected, strict=False):
        [predicted] = csv.DictReader(io.StringIO(command("predict", "m.pusu", "--set", *cells).stdout))
        why = json.loads(command("explain", "m.pusu", "--json", "--set", *cells).stdout)
        assert [float(predicted["p_good"]), why["probabilities"]["good"]] == pytest.approx(
            [share] * 2, abs=1e-5
        )
    client = TestClient(application(str(tmp_path / "m.pusu")), base_url="http://localhost")
    for route, key in ("/predict", "predictions"), ("/explain", "explanations"):
        answers = client.post(route, json={"rows": rows}).json()[key]
        assert [own["probabilities"]["good"] for own in answers] == pytest.approx(expected)


def test_eleven_rows_do_not_clear_every_churner(public_data):
    table = pd.read_parquet(public_data / "tables" / "telco_churn.parquet")
    model, churned = pusu.train(table, "label"), table["label"].value_counts().idxmin()
    flagged = table[model.predict(table) == churned]
    assert (model.predict(flagged.assign(TotalCharges=None)) == churned).sum() >= 1000
