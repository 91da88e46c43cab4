import csv
import io
import json
import sys
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pusu.errors import PusuError
from pusu.io import spreadsheet
from pusu.io.writers import write_tables

TABLE = pa.table(
    {
        "id": ["00001", "2", None],
        "text": ['好, "好"\n\\\t', "\x1b[31m\x9b", "<r>x</r>"],
        "p": [0.25, -1.0, float("nan")],
        "day": [date(2024, 1, 31), None, None],
        "words": [["a"], [], None],
    }
)
FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "\t=1", " =1"]
HARMLESS = ["-5", "-1,234.5", "+1e-3", "-5%", "-$3", "-", "a=b", "-inf"]


def in_parts(table):
    return [table.slice(0, 1), table.slice(1, 0), table.slice(1)]


def read_csv(path, delimiter=","):
    with open(path, encoding="utf-8-sig", newline="") as stream:
        return list(csv.reader(stream, delimiter=delimiter))


@pytest.mark.parametrize(("name", "delimiter"), [("out.CSV", ","), ("out.tsv", "\t")])
def test_csv(tmp_path, name, delimiter):
    write_tables(in_parts(TABLE), tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(b"\xef\xbb\xbfid")
    assert read_csv(tmp_path / name, delimiter) == [
        TABLE.column_names,
        ["00001", '好, "好"\n\\\t', "0.25", "2024-01-31", '["a"]'],
        ["2", "\x1b[31m\x9b", "-1", "", "[]"],
        ["", "<r>x</r>", "nan", "", ""],
    ]


def test_json_lines(tmp_path):
    write_tables(in_parts(TABLE), tmp_path / "out.jsonl")
    expected = TABLE.to_pylist()
    expected[0]["day"], expected[2]["p"] = "2024-01-31", None
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_bytes().splitlines())) == expected


def test_json_lines_keep_digits_and_stay_valid(tmp_path):
    columns = {
        'a "b"\n': pa.array([0.1], pa.float32()),
        "price": [Decimal("12345678901234567890.10")],
        "infinite": [float("-inf")],
        "nested": [{"scores": [1.5, float("nan")]}],
        "when": [datetime(2024, 1, 31, 8)],
        "bytes": [b"ab"],
    }
    write_tables([pa.table(columns)], tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_bytes(), parse_float=str) == {
        'a "b"\n': "0.1",
        "price": "12345678901234567890.10",
        "infinite": None,
        "nested": {"scores": ["1.5", None]},
        "when": "2024-01-31 08:00:00.000000",
        "bytes": "ab",
    }


def test_parquet(tmp_path):
    write_tables(in_parts(TABLE.drop_columns("p")), tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == TABLE.drop_columns("p").to_pydict()


def test_excel(tmp_path):
    columns = {"id": ["00001", "2"], "=n": ["-1.5", "30"], "text": ["=1+1", "<r>好</r>"], "big": [1, 2**60]}
    write_tables([pa.table(columns)], tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert list(sheet.values) == [
        tuple(columns),
        ("00001", -1.5, "=1+1", 1),
        ("2", 30, "<r>好</r>", str(2**60)),
    ]
    assert sheet["B1"].data_type == sheet["C2"].data_type == "s"
    write_tables(in_parts(TABLE), tmp_path / "out.xlsx")
    assert openpyxl.load_workbook(tmp_path / "out.xlsx").active["D2"].value.date() == date(2024, 1, 31)


def test_excel_limits(tmp_path, monkeypatch):
    with pytest.raises(PusuError, match=r"Row 1, column 1 .* 32,767"):
        write_tables([pa.table({"a": ["x" * 40_000]})], tmp_path / "out.xlsx")
    monkeypatch.setattr(spreadsheet, "_MOST_ROWS", 3)
    with pytest.raises(PusuError, match="at most 3 rows"):
        write_tables([TABLE], tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_an_emoji_takes_two_places_in_an_excel_cell(tmp_path):
    fits = "😀" * 16_383 + "x"
    write_tables([pa.table({"a": [fits]})], tmp_path / "out.xlsx")
    assert openpyxl.load_workbook(tmp_path / "out.xlsx").active["A2"].value == fits
    for text in (fits + "x", "😀" * 20_000, f"<r>{fits}</r>"):
        with pytest.raises(PusuError, match=r"Row 1, column 1 .* an emoji counts as two"):
            write_tables([pa.table({"a": [text]})], tmp_path / "out.xlsx")
    with pytest.raises(PusuError, match="The header, column 1"):
        write_tables([pa.table({fits + "x": [1]})], tmp_path / "out.xlsx")


def test_a_full_sheet_has_room():
    spreadsheet.require_room_in_sheet(16_384, [1_048_574, 1])
    for columns, sizes in [(16_385, [1]), (1, [1_048_575, 1])]:
        with pytest.raises(PusuError, match="an Excel sheet holds at most"):
            spreadsheet.require_room_in_sheet(columns, sizes)


def test_formulas_stay_text(tmp_path):
    write_tables([pa.table({"=name": FORMULAS + HARMLESS})], tmp_path / "out.csv")
    cells = [cell for (cell,) in read_csv(tmp_path / "out.csv")]
    assert cells == ["'=name", *(f"'{formula}" for formula in FORMULAS), *HARMLESS]


def test_standard_output_has_no_bom_and_no_escapes(capsysbinary):
    write_tables([pa.table({"\x1b]0;": ["\x1b[2J\x9b好\x07"], "p": [0.5]})], None)
    assert capsysbinary.readouterr().out.decode() == "\\x1b]0;,p\n\\x1b[2J\\x9b好\\x07,0.5\n"


def test_closed_pipe_is_left_to_the_caller(monkeypatch):
    class Closed(io.BytesIO):
        def write(self, data):
            raise BrokenPipeError

    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(Closed()))
    with pytest.raises(BrokenPipeError):
        write_tables([TABLE], None)


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.parquet", "out.xlsx"])
def test_failure_leaves_the_old_file(tmp_path, name):
    def failing():
        yield TABLE
        raise PusuError("broken row")

    write_tables([TABLE.slice(1)], tmp_path / name)
    old = (tmp_path / name).read_bytes()
    with pytest.raises(PusuError, match="broken row"):
        write_tables(failing(), tmp_path / name)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [old]


def test_unknown_ending_is_refused_before_any_work(tmp_path):
    with pytest.raises(PusuError, match=r"End it in one of \.csv"):
        write_tables((1 / 0 for _ in "x"), tmp_path / "out.pdf")
