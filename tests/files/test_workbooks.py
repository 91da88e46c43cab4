"""Workbooks from end to end. LibreOffice saved orders.xls and orders.ods, which show the cells of `TWIN`."""

from pathlib import Path

import openpyxl
import pytest

import pusu
from pusu.io.files.number_formats import is_zero_padded, zero_padded

TWIN = """zip,account,rate,day,kg,late
01234,012-34-5678,25%,2024-01-31,1.5,yes
02139,000-00-0042,50%,2024-02-01,2,no
01234,000-00-0042,30%,2024-02-02,1.25,yes
94110,012-34-5678,60%,2024-02-03,3,no
"""


def save_column(path, name, values, code):
    book = openpyxl.Workbook()
    book.active.append([name])
    for row, value in enumerate(values, 2):
        book.active.cell(row, 1, value).number_format = code
    book.save(path)


@pytest.mark.parametrize("name", ["orders.xls", "orders.ods"])
def test_other_workbooks_give_what_their_csv_twin_gives(command, tmp_path, name):
    book, twin = Path(__file__).with_name(name), tmp_path / "twin.csv"
    twin.write_text(TWIN)
    command("train", book, "--target", "late", "-o", "model")
    model, reference = pusu.load(tmp_path / "model"), pusu.train(twin, "late")
    assert [column.kind for column in model.plan.columns] == [
        column.kind for column in reference.plan.columns
    ]
    for trained, data in [(model, book), (model, twin), (reference, book)]:
        assert trained.predict_proba(data) == pytest.approx(reference.predict_proba(twin), rel=1e-6, abs=0)
    assert command("predict", "model", book).stdout.splitlines()[1].startswith("01234,012-34-5678,")


@pytest.mark.parametrize(
    ("code", "number", "shown"),
    [
        ("00000", 1234, "01234"),
        ("00000", 1234567, "1234567"),
        ("00000\\-0000", 12345678, "01234-5678"),
        ('[Blue]"No; "000_);-0', 7, "No; 007"),
        ("##00", 7, "07"),
    ],
)
def test_padded_numbers(code, number, shown):
    assert is_zero_padded(code)
    assert zero_padded(number, code) == shown


@pytest.mark.parametrize("code", ["0", "0.00", "#,000", "00%", "00E+00", "hh:mm", "[<100]000;0", "General"])
def test_formats_that_do_not_pad(code):
    assert not is_zero_padded(code)


def test_padded_cells_match_and_are_written_as_shown(command, tmp_path):
    pusu.train({"zip": ["01234", "94110"] * 9, "label": ["a", "b"] * 9}, "label").save(tmp_path / "model")
    save_column(tmp_path / "zip.xlsx", "zip", [1234, 94110], "00000")
    command("predict", "model", "zip.xlsx", "-o", "out.xlsx")
    rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows(2, max_col=2, values_only=True)
    assert list(rows) == [("01234", "a"), ("94110", "b")]


@pytest.mark.parametrize(("number", "code"), [(-1e20, "yyyy-mm-dd"), (1e20, "[h]:mm")])
def test_an_impossible_date_is_an_error_and_nothing_else(command, tmp_path, number, code):
    save_column(tmp_path / "a.xlsx", "day", [45000, number], code)
    [message] = command("train", "a.xlsx", "--target", "day", status=2).stderr.splitlines()
    assert "a.xlsx, sheet 'Sheet' has a cell that is formatted as a date" in message
