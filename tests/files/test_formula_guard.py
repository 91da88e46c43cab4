"""Predictions are safe to open in a spreadsheet, and pusu reads back the cells that it was given."""

import csv
import json

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pusu
from pusu.io.files import open_files
from pusu.io.formulas import guard, unguard
from pusu.io.source import ReadOptions
from pusu.io.writers import write_tables

SIGNS = "=text,label\n@bob lovely day,+ve\n=) so happy,+ve\n@ann awful day,-ve\n- so sad,-ve\n"
CELLS = ["=1", "'=1", "''=1", "'", "'tis", "'-5", "-5", " +x", "' +x", "\t1", "'@bob' said", "-", "'-"]


def read(path):
    chunks = open_files([path], ReadOptions()).chunks()
    return pa.concat_tables(chunk.cells for chunk in chunks).to_pydict()


@given(st.lists(st.text("'=+-@ \t\r\n1.a€", max_size=6)))
def test_unguarding_is_the_inverse_of_guarding(cells):
    guarded = guard(pa.array(cells, pa.string()))
    assert unguard(guarded).to_pylist() == cells
    assert not any(cell.lstrip(" \t\r\n").startswith(("=", "@")) for cell in guarded.to_pylist())


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_cells_and_headers_survive_the_round_trip(tmp_path, name):
    columns = {"=a": CELLS, "'+b": CELLS[::-1], "predicted": CELLS, "p_+ve": ["0.5"] * len(CELLS)}
    write_tables([pa.table(columns)], tmp_path / name)
    assert read(tmp_path / name) == columns


def test_apostrophes_in_other_files_are_data(tmp_path):
    (tmp_path / "theirs.csv").write_text("'=a,b\n'+ve,1\n''=1,2\n")
    assert read(tmp_path / "theirs.csv") == {"'=a": ["'+ve", "''=1"], "b": ["1", "2"]}


@pytest.mark.parametrize("output", ["out.csv", "out.tsv", "-"])
def test_predictions_can_be_evaluated_and_learned(command, tmp_path, output):
    (tmp_path / "signs.csv").write_text(SIGNS)
    model = pusu.train(tmp_path / "signs.csv", "label")
    model.save(tmp_path / "model")
    printed = command("predict", "model", "signs.csv", "-o", output).stdout
    written = printed or (tmp_path / output).read_text("utf-8-sig")
    header, first, *_ = csv.reader(written.replace("\t", ",").splitlines())
    assert (header[0], first[:3]) == ("'=text", ["'@bob lovely day", "'+ve", "'+ve"])
    result = json.loads(command("evaluate", "model", output, "--json", input=printed).stdout)
    assert (result["accuracy"], result["classes"]) == (1, ["+ve", "-ve"])
    command("learn", "model", output, input=printed)
    model.learn(tmp_path / "signs.csv").save(tmp_path / "twin")
    assert (tmp_path / "model").read_bytes() == (tmp_path / "twin").read_bytes()
