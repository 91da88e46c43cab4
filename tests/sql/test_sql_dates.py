"""Dates, however they are stored, give the same answers in SQL."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import pusu


def visits(count, seed, spelling, clock=" %H:%M"):
    random = np.random.default_rng(seed)
    start = pd.Timestamp("1969-01-01") + pd.to_timedelta(random.integers(0, 55 * 365 * 1440, count), "min")
    end = start + pd.to_timedelta(random.integers(0, 2000, count), "min")
    gaps = random.random(count) < 0.1
    return {
        "start": list(start.strftime(spelling + clock)),
        "end": np.where(gaps, "", end.strftime(spelling + clock)).tolist(),
        "y": random.choice(["a", "b"], count).tolist(),
    }


@cache
def trained(spelling):
    """In plain mode, so that every part has a weight."""
    return pusu.train(visits(2000, 0, spelling), "y", plain=True, columns="date")


@pytest.mark.parametrize(
    ("spelling", "clock"),
    [
        ("%Y-%m-%d", "T%H:%M:%SZ"),
        ("%Y-%m-%d", ""),
        ("%Y/%m/%d", " %H:%M:%S+02:00"),
        ("%d/%m/%Y", " %H:%M"),
        ("%m/%d/%y", " %I:%M %p"),
        ("%y-%m-%d", " %H:%M"),
        ("%d.%m.%Y", ""),
        ("%d-%b-%y", ""),
        ("%B %d, %Y", " %I:%M:%S%p"),
        ("%Y年%m月%d日", ""),
    ],
)
def test_spellings(engine, spelling, clock):
    assert len(trained(spelling).inspect()["derived"]) == 9
    engine.agrees(trained(spelling), visits(300, 1, spelling, clock))


def test_numbers_months_and_times_of_day(engine):
    cells = [
        "20240229",
        "45356",
        "45356.75",
        "1709647629",
        "1709647629000",
        "2024-03",
        "Mar 2024",
        "9:15 pm",
        "NaT",
    ]
    engine.agrees(trained("%Y-%m-%d"), {"start": [*cells, "13/04/2024"], "end": ["4/4/2024", *cells]})


@pytest.mark.parametrize("kind", ["TIMESTAMP", "DATE"])
def test_typed_columns(engine, kind):
    model, data = trained("%d/%m/%Y"), visits(100, 1, "%Y-%m-%d", " %H:%M:%S" * (kind == "TIMESTAMP"))
    engine.load(data)
    stored = "TEXT" if engine.dialect == "sqlite" else kind
    engine.run(f"""CREATE VIEW typed AS SELECT CAST(start AS {stored}) AS start,
        CAST(nullif("end", '') AS {stored}) AS "end" FROM cases""")
    np.testing.assert_allclose(engine.score(model, "typed")[2], model.predict_proba(data), rtol=0, atol=1e-9)


def test_a_row_with_no_single_date_gets_no_score(engine):
    cells = ["2023-02-29", "2024-13-01", "soon", "03/04/2024", "2024-03-05 25:00", "7", "2024-01-01 x", "1e5"]
    engine.load({"start": cells, "end": ["2024-01-01"] * len(cells)})
    assert engine.score(trained("%Y-%m-%d"))[1] == [None] * len(cells)
