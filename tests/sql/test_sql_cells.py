"""The query reads names and cells as pusu does, or gives no score."""

import numpy as np
import pyarrow as pa
import pytest

import pusu
from pusu.export.sql import to_sql

MARKERS = [None, "", " ", "NA", "n/a", "?", " Null ", "\\N", "#DIV/0!"]


def model_of(values, kind="categorical", name="x"):
    """Each value has its own probabilities."""
    cells = [value for at, value in enumerate(values) for _ in range(at + 2)]
    labels = ["a" if step else "b" for at in range(len(values)) for step in range(at + 2)]
    return pusu.train({name: cells, "y": labels}, "y", plain=True, columns={name: kind})


@pytest.mark.parametrize(
    ("known", "cells"),
    [
        (
            ["Red", "dark blue"],
            ["RED", " red\t", "Dark \n  Blue", "dark\xa0blue", "darkblue", "Ｒｅｄ", "红"],
        ),
        (
            ["École", "Москва", "ΟΔΟΣ", "Straße", "北京"],
            ["ÉCOLE", "МОСКВА", "οδος", "STRASSE", "straße", "上海"],
        ),
        (["AA", "Aa", "aa"], ["aA", " Aa ", "aa", "TRUE"]),
        (["Sam's", "Jo’s", '"Al"'], ["SAM’S", "jo's", "Jo‘s", "“al”", "Sams"]),
        (["NA", "FR", "DE"], ["na", "fr", "US"]),
        (
            ["1", "2.5", "1000", "01", "0"],
            ["1.0", "2,50", "1e+3", "1E3", "01", "01.0", "+1", "1.", "-0.0", "1,000"],
        ),
        (["true", "false", "maybe"], ["TRUE", " False", "1", "0"]),
        (
            ["it's", 'a "b"', "c\\", "d\ne", "%s ?", "\x1b[2J"],
            ["IT'S", 'a "b"', "C\\", "d e", "%s ?", "\x1b[2J"],
        ),
    ],
)
def test_spellings(engine, known, cells):
    engine.agrees(model_of(known), {"x": [*known, *cells, *MARKERS]})


@pytest.mark.parametrize(
    ("known", "cells"),
    [
        ([1, 2, 30], [1.0, 30.0, 2.5, None, float("nan")]),
        ([1.0, 0.3, 0.1 + 0.2, 1e20, 1e-7], [1.0, 0.3, 0.1 + 0.2, 1e20, 1e-7]),
        (["1", "2"], [1, 2, 3, None]),
        ([True, False], [True, False, None]),
    ],
)
def test_typed_categories(engine, known, cells):
    engine.agrees(model_of(known), {"x": cells})


@pytest.mark.parametrize(
    ("cell", "read_by"),
    [
        ("e\u0301cole", ["postgres"]),
        ("E\u0301COLE", ["postgres"]),
        ("ﬁve", ["postgres"]),
        ("ⓕive", ["postgres"]),
        ("STRAẞE", []),
        ("ﾃｽﾄ", ["postgres"]),
        ("\u1112\u1161\u11ab", ["postgres"]),
    ],
)
def test_a_rare_form_is_read_where_the_engine_normalises_it_and_is_null_elsewhere(engine, cell, read_by):
    model, data = model_of(["école", "five", "Straße", "テスト", "한", "other"]), {"x": [cell]}
    assert not np.allclose(model.predict_proba(data), model.predict_proba({"x": ["unseen"]}))
    if engine.dialect in read_by:
        engine.agrees(model, data)
    else:
        engine.load(data)
        _, verdicts, probabilities = engine.score(model)
        assert verdicts == [None]
        assert np.isnan(probabilities).all()


def test_a_collation_does_not_merge_values(engine):
    collation = {"postgres": '"POSIX"'}.get(engine.dialect, "NOCASE")
    engine.run(f"CREATE TABLE cases (x TEXT COLLATE {collation})")
    engine.run("INSERT INTO cases VALUES ('AA'), ('aa'), ('aA')")
    model = model_of(["AA", "Aa", "aa"])
    np.testing.assert_allclose(engine.score(model)[2], model.predict_proba({"x": ["AA", "aa", "aA"]}))


@pytest.mark.parametrize(
    ("known", "cells"),
    [
        (
            [1.0, 2.0, 4.0],
            ["1", " 2.5 ", "-.5", "+3.", "1e-2", "007", "TRUE", "$2", "3 %", "—", "none", *MARKERS],
        ),
        (["1,5", "2,25", "4,0"], ["1,5", "2,125", "3.5", "-1"]),
        (["1,5", "2,25", "4,0"], [1.234, None]),
        (["1,5", "900,25", "2000,0"], ["1.234", "1.234,5", "1234.567", "0.123", "-1.000 €"]),
        ([1.0, 900.0, 2000.0], ["1,234", "$1,234.50", "1234,567", "0,123", "12,5"]),
        (["1 kg", "2 kg", "4 kg"], ["1 kg", "2.5kg", "3", ""]),
        ([1.0, 2.0, 4.0], [1e9, -1e120, 1e-300, 0.0, float("nan"), None]),
        ([1.0, 2.0, 4.0], [True, False]),
        ([1.0, 2.0, 4.0], pa.array([1.1, 3.3], pa.float32())),
    ],
)
def test_numbers(engine, known, cells):
    engine.agrees(model_of(known, "gaussian"), pa.table({"x": cells}))


@pytest.mark.parametrize(
    ("known", "kind", "cells"),
    [
        ([1.0, 2.0, 4.0], "gaussian", ["abc", "12abc", "1,2,3", "(5)", "1e999", "inf", "0x10", "1 2", "1e"]),
        ([1.0, 2.0, 4.0], "binned", [float("inf"), -1e200]),
        (["1,5", "2,25", "4,0"], "gaussian", ["1.23.4", "1,234.5"]),
        ([1, 2, 4], "multinomial", [-1]),
    ],
)
def test_an_unreadable_number_gives_no_score(engine, known, kind, cells):
    engine.load({"x": cells})
    _, verdicts, probabilities = engine.score(model_of(known, kind))
    assert verdicts == [None] * len(cells)
    assert np.isnan(probabilities).all()


def test_awkward_names_and_labels(engine):
    names = [
        'a "b"',
        "it's",
        "c\\",
        "d\ne",
        "select",
        "t",
        "s",
        "c1",
        "c1_text",
        "ok",
        "cells",
        "value",
        "p1",
    ]
    labels = ["it's", 'a "b"', "c\\", "d\ne", "好; --"] * 2
    data = {name: [f"v{row % (at + 2)}" for row in range(10)] for at, name in enumerate(names)}
    engine.agrees(pusu.train(data, labels, plain=True, columns="categorical"), data)


def test_a_column_with_the_name_of_an_added_one(engine):
    model, data = model_of(["u", "v"], name="predicted"), {"predicted": ["u", "v"], "p_a": [7, 8]}
    engine.agrees(model, data)
    names, rows = engine.run(f"SELECT * FROM ({to_sql(model.scorer, engine.dialect, 'cases', 'new_')}) AS q")
    assert names == ["predicted", "p_a", "new_predicted", "new_p_a", "new_p_b"]
    assert [row[:2] for row in rows] == [("u", 7), ("v", 8)]


def test_a_view_in_a_schema(engine):
    engine.run("ATTACH ':memory:' AS shop" if engine.dialect == "sqlite" else "CREATE SCHEMA shop")
    engine.load({"x": ["u", "v", "u"]}, "shop.step1")
    engine.run('CREATE VIEW shop."New ""a.b""" AS SELECT * FROM shop.step1')
    model = model_of(["u", "v"])
    for table in ("shop.step1", 'shop."New ""a.b"""'):
        np.testing.assert_allclose(engine.score(model, table)[2], model.predict_proba({"x": ["u", "v", "u"]}))


def test_an_absent_column_is_an_error(engine):
    engine.load({"other": ["u"]})
    with pytest.raises(Exception, match="colour"):
        engine.score(model_of(["u", "v"], name="colour"))


@pytest.mark.parametrize(
    ("kind", "cell", "read"),
    [
        ("NUMERIC(6, 2)", "2.50", 2.5),
        ("CHAR(6)", "'ab'", "ab"),
        ("DATE", "'2020-01-31'", "2020-01-31"),
        ("SMALLINT", "1", 1),
    ],
)
def test_other_column_types(engine, kind, cell, read):
    engine.run(f"CREATE TABLE cases (x {kind})")
    engine.run(f"INSERT INTO cases VALUES ({cell})")
    numeric = [] if isinstance(read, str) else [model_of([1.0, 2.0, 4.0], "gaussian")]
    for model in [model_of(["1", "2.5", "ab", "2020-01-31"]), *numeric]:
        np.testing.assert_allclose(engine.score(model)[2], model.predict_proba({"x": [read]}))


@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
def test_a_database_in_utf16(engine):
    engine.run("PRAGMA encoding = 'UTF-16'")
    engine.agrees(model_of(["École", "b", "c"]), {"x": ["ÉCOLE", "b", "c", "d"]})
