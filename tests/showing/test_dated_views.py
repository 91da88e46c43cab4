"""Dates and decisions in the report, the notebook, the form and the API document."""

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

import pusu
from pusu.analysis.effects import effects, sample_of
from pusu.analysis.profiles import profiles
from pusu.io.memory import open_data
from pusu.io.source import ReadOptions
from pusu.render.report import report
from pusu.schema.calendar import WEEKDAYS
from pusu.schema.match import labelled_rows
from pusu.web.app import application
from pusu.web.form import Form


@pytest.fixture(scope="module")
def table():
    random, count = np.random.default_rng(0), 1500
    made = pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(0, 700 * 1440, count), "min")
    wait = random.integers(0, 40, count)
    odds = (wait - 30) / 4 + 3 * (made.day_of_week == 5) + 2 * (made.hour < 6)
    label = np.where(random.logistic(size=count) < odds, "miss", "come")
    return pd.DataFrame({"made": made, "due": made.normalize() + pd.to_timedelta(wait, "D"), "y": label})


@pytest.fixture(scope="module")
def model(table):
    return pusu.train(table, "y")


def sampled(model, table):
    return sample_of(labelled_rows(model.plan, open_data(table, ReadOptions(), False), None, None))


def test_the_parts_of_dates_are_plotted_over_the_calendar(model, table):
    found = profiles(model.scorer, sampled(model, table))
    weekday, hour, wait = (
        found[name] for name in ("weekday of made", "hour of made", "wait from made to due")
    )
    assert tuple(weekday.values) == WEEKDAYS and WEEKDAYS[weekday.evidence[:, 1].argmax()] == "Saturday"
    assert (hour.values[0], hour.values[-1]) == (0, 23)
    assert wait.evidence[0, 1] < 0 < wait.evidence[-1, 1]


def test_the_parts_of_a_lone_date_are_ranked(table):
    model = pusu.train(table := table[["made", "y"]], "y")
    ranked = effects(model.scorer, sampled(model, table)).columns
    assert {own.column for own in ranked[:2]} == {"weekday of made", "hour of made"}


def test_the_tables_of_decisions_fit_any_screen(any_screen, model, table, flaws):
    result = model.evaluate(table.assign(n=40), weight="n", cost="missed=9,false_alarm=2", by="due")
    any_screen.set_content(report(model.scorer, result, sampled(model, table), "m", "d"))
    assert "(in use)" in any_screen.locator(".marked").inner_text()
    assert any_screen.get_by_text(f"12 of {len(result.segments)} segments").is_visible()
    assert flaws(any_screen) == []


def test_a_notebook_shows_derived_columns_and_decisions(model, table):
    assert f"ROC AUC {model.estimate.roc_auc:.3f}" in model._repr_html_()
    assert "<td>derived</td>" in model._repr_html_()
    shown = model.evaluate(table, by="due")._repr_html_()
    assert all(part in shown for part in ("Lift by tenths", "Thresholds for miss", "2022-03"))


def test_the_form_shows_how_to_write_a_date_and_marks_a_wrong_one(model):
    form = Form(model)
    assert [own.hint for own in form.fields.values()] == ["as 2024-12-31 14:30", "as 2024-12-31"]
    answer = form.answer({"made": "2024-03-02 03:00", "due": "03/04/2024"})
    assert "weekday of made = Saturday" in answer.evidence
    assert list(answer.remarks) == ["due"] and answer.remarks["due"].endswith("Write dates as 2024-12-31.")


def test_the_example_request_has_dates_that_are_evidence(model, tmp_path):
    model.save(tmp_path / "m.pusu")
    client = TestClient(application(str(tmp_path / "m.pusu")), base_url="http://localhost")
    body = client.get("/openapi.json").json()["paths"]["/explain"]["post"]["requestBody"]
    [why] = client.post("/explain", json=body["content"]["application/json"]["example"]).json()[
        "explanations"
    ]
    assert "wait from made to due = 0 days" in [term["name"] for term in why["terms"]]
