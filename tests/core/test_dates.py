"""Dates as evidence: their spellings, their parts, and the order of day and month."""

from datetime import UTC, date, datetime, time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pusu
from pusu import PusuError
from pusu.cells.dates import DateFormat, date_in, date_order
from pusu.errors import Drift
from pusu.schema.calendar import MONTHS, WEEKDAYS, part_numbers


def seconds(*fields):
    return datetime(*fields, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-05", "2024/3/5", "2024.03.05", "20240305", 20240305, 45356, "5 March 2024", "05-Mar-24"),
        *(
            "Tue, 5 Mar 2024",
            "March 5th, 2024",
            "05MAR2024",
            "2024年3月5日",
            "2024년 3월 5일",
            date(2024, 3, 5),
        ),
    ],
)
def test_spellings_of_a_day(cell):
    assert date_in(cell, DateFormat()) == seconds(2024, 3, 5)


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "2024-03-05T14:07:09Z",
            "2024-03-05 14:07:09.5+08:00",
            "2024-03-05 14:07:09 UTC",
            "3/5/2024 2:07:09 PM",
        ),
        *(
            "Tue Mar 05 14:07:09 +0000 2024",
            "05/Mar/2024:14:07:09 -0700",
            "2024/3/5 下午2:07:09",
            "20240305140709",
        ),
        *("2024年3月5日 14时07分09秒", "March 5, 2024 at 2:07:09 p.m.", 1709647629, 1709647629000),
        *("05-MAR-24 02.07.09.000000 PM", "20240305T140709Z", "2024-03-05 14:07:09 MSK"),
        pd.Timestamp("2024-03-05 14:07:09", tz="Asia/Tokyo"),
    ],
)
def test_spellings_of_a_moment_keep_the_clock_as_written(cell):
    assert date_in(cell, DateFormat("month")) == seconds(2024, 3, 5, 14, 7, 9)


@pytest.mark.parametrize(
    ("cell", "hours"), [("12:30 AM", 0.5), ("12:30 pm", 12.5), ("9:15", 9.25), (time(23), 23)]
)
def test_a_time_of_day(cell, hours):
    assert date_in(cell, DateFormat()) == hours * 3600


@pytest.mark.parametrize(
    "cell", ["2023-02-29", "2024-13-01", "soon", "5 März 2024", "2024-03-05 25:00", "03/04/2024", 7]
)
def test_what_is_no_single_date(cell):
    assert date_in(cell, DateFormat()) is None


@pytest.mark.parametrize(
    ("cells", "order"),
    [
        (["03/04/2024", "13/04/2024"], "day"),
        (["03/04/2024", "04/13/2024", "", "2024-01-01"], "month"),
        (["03/04/2024", "05/04/2024"], ""),
        (["03.04.2024"], "day"),
        (["24-03-15", "24-04-01", "24-04-30"], "year"),
        (["15-03-24", "01-04-24", "30-04-24"], "day"),
    ],
)
def test_the_order_is_settled_by_the_whole_column(cells, order):
    assert date_order(cells) == order


def test_parts_agree_with_pandas():
    moments = np.random.default_rng(0).integers(-2 * 10**9, 4 * 10**9, 2000)
    index, numbers = pd.to_datetime(moments, unit="s"), [moments.astype(float)]
    for part, right in {
        "weekday": index.day_of_week,
        "hour": index.hour,
        "month": index.month - 1,
        "day": index.day,
    }.items():
        assert part_numbers(part, numbers).tolist() == list(right)


def bookings(count=3000, seed=0):
    random = np.random.default_rng(seed)
    made = pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(0, 700 * 1440, count), "min")
    wait = random.integers(0, 40, count)
    due = made.normalize() + pd.to_timedelta(wait, "D")
    odds = (wait - 20) / 4 + 3 * (due.day_of_week == 5) - 3 * (made.hour < 6)
    return pd.DataFrame(
        {"made": made, "due": due, "y": np.where(random.logistic(size=count) < odds, "miss", "come")}
    )


def spelt(table, spelling):
    return table.assign(made=table.made.dt.strftime(f"{spelling} %H:%M"), due=table.due.dt.strftime(spelling))


@pytest.fixture(scope="module")
def model():
    return pusu.train(bookings(), "y")


def test_waits_weekdays_and_hours_are_evidence(model):
    assert model.columns == {"made": "date", "due": "date"}
    assert model.evaluate(bookings(seed=1)).roc_auc > 0.93
    names = [term.name for term in model.explain({"made": "2024-03-02 03:00", "due": "2024-03-23"}).terms]
    assert {"wait from made to due = 21 days", "weekday of due = Saturday", "hour of made = 3"} <= set(names)


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d. %m. %Y", "%d %b %Y", "%b-%d-%Y", "%Y-%b-%d"],
)
def test_every_spelling_trains_and_predicts_alike(model, spelling, tmp_path):
    new, path = bookings(300, 1), tmp_path / "bookings.csv"
    spelt(bookings(), spelling).to_csv(path, index=False)
    assert pusu.train(path, "y").predict_proba(new) == pytest.approx(model.predict_proba(new))
    spelt(new, spelling).to_csv(path, index=False)
    assert model.predict_proba(path) == pytest.approx(model.predict_proba(new))


def test_every_container_predicts_alike(model, tmp_path):
    new = bookings(300, 1)
    new.to_excel(tmp_path / "new.xlsx", index=False)
    zoned = new.assign(made=new.made.dt.tz_localize("Asia/Tokyo"))
    for data in (
        tmp_path / "new.xlsx",
        zoned,
        pl.from_pandas(new),
        new.to_dict("records"),
        spelt(new, "%Y%m%d").assign(made=new.made),
    ):
        assert model.predict_proba(data) == pytest.approx(model.predict_proba(new))


def test_a_row_alone_is_read_in_the_order_of_training(model):
    day_first = pusu.train(spelt(bookings(), "%d/%m/%Y"), "y")
    plain = model.classify({"made": "2024-03-04", "due": "2024-04-03"})
    assert day_first.classify({"made": "04/03/2024", "due": "03/04/2024"}) == plain
    with pytest.raises(PusuError, match="but its dates have the day first"):
        day_first.classify({"made": "04/13/2024", "due": None})
    with pytest.raises(PusuError, match="whether the day or the month comes first"):
        model.classify({"made": "04/03/2024", "due": None})


def test_an_order_that_cannot_be_settled_is_an_error_with_a_remedy():
    table = bookings().query("due.dt.day <= 12")
    table = spelt(table, "%d/%m/%Y")[["due", "y"]]
    with pytest.raises(PusuError, match=r"day or the month comes first.*'due': 'day-first'"):
        pusu.train(table, "y")
    assert pusu.train(table, "y", columns={"due": "day-first"}).inspect()["weights"]["weekday of due"] > 0
    assert pusu.train(table, "y", plain=True).columns["due"] == "ignore"


def test_words_for_no_date_are_blanks_and_a_slip_names_its_row():
    table = spelt(bookings(), "%Y-%m-%d")
    table.loc[::20, "due"] = "TBD"
    model = pusu.train(table, "y")
    assert model.classify({"made": "2024-01-01", "due": "tbd"}) == model.classify(
        {"made": "2024-01-01", "due": None}
    )
    table.loc[7, "due"] = "2023-02-30"
    with pytest.raises(PusuError, match=r"8: column 'due' has '2023-02-30', not a date"):
        pusu.train(table, "y")


def test_dates_in_an_unknown_language_are_left_out():
    table = bookings().assign(due=lambda own: own.due.dt.strftime("%d février %Y"))
    assert "cannot be read" in pusu.train(table, "y").inspect()["reasons"]["due"]


def test_a_date_that_is_not_given_takes_its_waits_with_it(model):
    why = model.explain({"made": "2024-03-02 03:00"})
    assert not any("due" in term.name for term in why.terms)
    assert [skipped.column for skipped in why.skipped] == ["due"]


@pytest.mark.parametrize("options", [{}, {"plain": True, "columns": {"made": "date", "due": "date"}}])
def test_dates_are_learned_unlearned_and_saved(options, tmp_path):
    first, more = bookings(), bookings(500, 1)
    model = pusu.train(first, "y", **options)
    before = model.predict_proba(more)
    model.learn(more).save(tmp_path / "model")
    merged = pusu.train(first, like=model) + pusu.train(more, like=model)
    assert pusu.load(tmp_path / "model").predict_proba(more) == pytest.approx(merged.predict_proba(more))
    assert model.unlearn(spelt(more, "%Y-%m-%d")).predict_proba(more) == pytest.approx(before)


def test_the_column_of_time_is_evidence_by_its_parts():
    model = pusu.train(bookings(), "y", time="made")
    assert model.columns["made"] == "date" and model.estimate.later.roc_auc > 0.9


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("app_version", ["10.11.12", "11.10.10", "12.10.11"]),
        ("osBuild", ["2021.1.3", "2022.2.1", "2023.3.2"]),
        ("season", ["2009/10", "2010/11", "2011/12"]),
        ("result", ["3:10", "0:11", "5:12"]),
        ("aspect", ["16:9", "4:3", "21:9"]),
        ("share", ["1/2", "3/4", "1/3"]),
        ("on_hold", ["00:12:33", "00:03:10", "01:40:00"]),
        ("duration", ["11:45", "3:10", "20:05"]),
        ("branch", ["38-25-07", "20-39-45", "30-00-02"]),
        ("waited", pd.to_timedelta([1, 9, 20], "h")),
        ("salary_to_date", [25_000, 41_000, 52_000]),
    ],
)
def test_what_only_looks_like_a_date_stays_evidence(name, cells):
    table = pa.table({name: list(cells) * 100, "y": ["a", "b", "c"] * 100})
    model = pusu.train(table, "y")
    assert model.columns[name] != "date" and model.evaluate(table).accuracy == 1


@pytest.mark.parametrize("name", ["start", "build_time", "passcode_reset", "operation"])
def test_times_of_day_are_dates_under_other_names(name):
    assert pusu.train({name: ["9:30", "16:45"] * 100}, ["a", "b"] * 100).columns[name] == "date"


def test_a_numpy_moment_in_nanoseconds_is_a_date(model):
    row = {"made": "2024-03-02T03:00", "due": "2024-03-23"}
    assert model.classify({name: np.datetime64(cell, "ns") for name, cell in row.items()}) == model.classify(
        row
    )


def test_a_column_of_moments_is_read_as_each_would_be_alone(model):
    made = [
        "3/25/2024 12:07:09 AM",
        "25-Mar-24 2:07 PM",
        "3/25/2024 24:00",
        "3/25/2024",
        "2024/3/25 9:05",
        "",
        None,
    ]
    table = {"made": made, "due": ["2024-04-20"] * len(made)}
    assert (model.predict_proba(pa.table(table)) == model.predict_proba(table)).all()
    with pytest.raises(PusuError, match="3: column 'made' has '2/30/2024 9:05', not a date"):
        model.predict(pa.table({"made": [*made[:2], "2/30/2024 9:05"], "due": table["due"][:3]}))


def test_weekdays_and_months_are_listed_in_the_order_of_the_calendar():
    tables = pusu.train(bookings(), "y", plain=True, columns="date").inspect()["tables"]
    assert (*tables["weekday of due"]["values"], *tables["month of due"]["values"]) == WEEKDAYS + MONTHS


def test_a_blank_date_draws_one_remark_under_its_own_name(model):
    with pytest.warns(Drift) as remarks:
        model.predict(bookings(300, 1).assign(due=None))
    assert [str(own.message) for own in remarks] == [
        "Column 'due' is blank in 100% of rows, against 0% in training."
    ]


def test_a_date_that_lacks_only_its_partner_is_not_called_weightless():
    table = bookings()
    model = pusu.train(
        table.assign(made="2024-01-01", due=pd.Timestamp("2024-01-01") + (table.due - table.made)),
        "y",
        columns="date",
    )
    assert [(own.column, own.why) for own in model.explain({"made": "2024-01-01"}).skipped] == [
        ("due", "missing")
    ]


def test_segments_follow_each_file_s_own_order(model, tmp_path):
    table, paths = bookings(600, 1), [tmp_path / "uk.csv", tmp_path / "us.csv"]
    spelt(table[:400], "%d/%m/%Y").to_csv(paths[0], index=False)
    spelt(table[400:], "%m/%d/%Y").to_csv(paths[1], index=False)
    rows = {own.segment: own.rows for own in model.evaluate(paths, by="due").segments}
    assert rows == table.due.dt.strftime("%Y-%m").value_counts().to_dict()


@pytest.mark.parametrize("width", [30, 31, 40])
def test_a_date_beside_many_numbers(width):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(800, width))).add_prefix("c")
    table["when"] = pd.Timestamp("2020") + pd.to_timedelta(random.integers(0, 900, 800), "D")
    table["y"] = table["c0"] + random.normal(size=800) > 0
    assert pusu.train(table[:500], "y").evaluate(table[500:]).accuracy > 0.65
