"""The command, and what it refuses."""

import sqlite3
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

import pusu
from pusu.cli.export import export
from pusu.errors import printable
from pusu.export.sql import evidence, to_sql


def small(name="x", value="v"):
    return pusu.train({name: ["u", value, value]}, ["a", value, value], plain=True)


def run(folder, model, *options):
    model.save(folder / "m.pusu")
    command = [sys.executable, "-m", "pusu", "export", folder / "m.pusu", *options]
    return subprocess.run(command, capture_output=True, text=True)


def test_it_prints_one_select_and_remarks_on_a_shared_name(tmp_path):
    done = run(tmp_path, small("predicted"), "--sql", "sqlite", "--table", "cases")
    assert done.returncode == 0
    assert done.stdout.startswith("SELECT")
    assert "'predicted'" in done.stderr and "--prefix" in done.stderr
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE cases AS SELECT 'V' AS predicted")
    assert [row[:2] for row in database.execute(done.stdout)] == [("V", "v")]


def test_a_text_model_is_refused(tmp_path):
    model = pusu.train({"note": ["good day", "bad day"]}, ["a", "b"], columns={"note": "multinomial"})
    done = run(tmp_path, model, "--sql", "duckdb", "--table", "cases")
    assert (done.returncode, done.stdout) == (2, "")
    assert "'note'" in done.stderr and "=ignore" in done.stderr


def test_a_sparse_matrix_is_refused():
    with pytest.raises(pusu.PusuError, match="sparse matrix"):
        to_sql(pusu.train(sparse.csr_array(np.eye(2)), [0, 1], plain=True).scorer, "duckdb", "cases")


@pytest.mark.parametrize("dialect", ["sqlite", "postgres"])
def test_too_many_columns_are_refused(dialect):
    model = pusu.train(np.arange(4 * 1100.0).reshape(4, -1), [0, 0, 1, 1], plain=True, columns="gaussian")
    with pytest.raises(pusu.PusuError, match=r"too large.*DuckDB"):
        to_sql(model.scorer, dialect, "cases")


def test_too_many_numbers_are_refused(monkeypatch):
    monkeypatch.setattr(evidence, "_MOST_NUMBERS", 3)
    with pytest.raises(pusu.PusuError, match="too large for SQL"):
        to_sql(small().scorer, "duckdb", "cases")


@pytest.mark.parametrize("table", ["", "a.", "a..b", '"a', "a.b.c.d"])
def test_a_malformed_table_name(table):
    with pytest.raises(pusu.PusuError, match=r"SCHEMA\.TABLE"):
        to_sql(small().scorer, "sqlite", table)


def test_a_mistyped_dialect():
    with pytest.raises(pusu.PusuError, match="Did you mean 'sqlite'"):
        to_sql(small().scorer, "sqllite", "cases")


def test_control_characters_do_not_reach_a_terminal(tmp_path, monkeypatch, capsys):
    query = to_sql(pusu.train({"x": ["u", "\x1b[2J"]}, ["a", "b"], plain=True).scorer, "sqlite", "cases")
    assert printable(query) == query
    small("x\x1b[2J").save(tmp_path / "m.pusu")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    with pytest.raises(pusu.PusuError, match="control characters"):
        export.callback(str(tmp_path / "m.pusu"), "sqlite", "cases", "")
    assert capsys.readouterr().out == ""
