"""A workbook's percentages are known by their formats."""

import re
import zipfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest

from pusu.io.files import number_formats, open_files
from pusu.io.files.number_formats import is_percent, read_number_formats
from pusu.io.source import ReadOptions

SHEET = "xl/worksheets/sheet1.xml"


def stored_percentages(source):
    return {name for name, style in source.styles().items() if style.percent == "stored"}


def load(path, **options):
    source = open_files([path], ReadOptions(**options))
    return source, pa.concat_tables(chunk.cells for chunk in source.chunks()).to_pydict()


def formats_of(path, sheet, wanted):
    with open(path, "rb") as book:
        return read_number_formats(book, sheet, wanted)


def fill(sheet, columns, top=1, left=1):
    """Write columns of values, or of (value, format code), under their names."""
    for column, (name, cells) in enumerate(columns.items(), left):
        for row, cell in enumerate([name, *cells], top):
            value, code = cell if isinstance(cell, tuple) else (cell, "General")
            sheet.cell(row, column, value).number_format = code


def rewrite(path, part, change):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    changed = change(parts[part].decode()).encode()
    assert changed != parts[part]
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (parts | {part: changed}).items():
            archive.writestr(name, content)


@pytest.fixture
def save(tmp_path):
    def save(columns, merge=None, **corner):
        book = openpyxl.Workbook()
        fill(book.active, columns, **corner)
        if merge:
            book.active.merge_cells(merge)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


@pytest.fixture
def rates(save):
    return save({"n": [1, 2], "rate": [(0.25, "0%"), (1.2, "0.0%")]})


@pytest.mark.parametrize(
    "code", ["0%", "0.00 %", "%0", '0.0%;[Red]-0.0%;"-"', "0%;-0%;0", '"a;b"0%', r"\\0%"]
)
def test_percent_codes(code):
    assert is_percent(code)


@pytest.mark.parametrize(
    "code", ["General", '0"%"', r"0\%", '0" % off"', "0_%", "0*%", "[$%-409]0", "0;0;0;@%"]
)
def test_a_literal_percent_sign_does_not_scale(code):
    assert not is_percent(code)


@pytest.mark.parametrize("corner", [{}, {"top": 3, "left": 26}])
def test_only_a_column_of_nothing_but_percentages_keeps_its_numbers(save, corner):
    columns = {
        "id": ["a", "b", "c"],
        "rate": [(0.25, "0%"), (None, "0%"), (1.2, "0.0%")],
        "labelled": [(25, '0"%"'), (7, r"0\%"), (1, '0"%"')],
        "numbers": [(0.07, "0%"), 3, (-0.123456789, "0%")],
        "texts": [(1, "0%"), ("n/a", "0%"), (1e-7, "0.00%")],
        "flags": [(True, "0%"), (False, "0%"), (True, "0%")],
        "empty": [(None, "0%")] * 3,
    }
    source, cells = load(save(columns, **corner))
    assert stored_percentages(source) == {"rate"}
    assert cells == {
        "id": ["a", "b", "c"],
        "rate": [0.25, None, 1.2],
        "labelled": [25, 7, 1],
        "numbers": ["7%", "3", "-12.3456789%"],
        "texts": ["100%", "n/a", "0.00001%"],
        "flags": [True, False, True],
        "empty": [None] * 3,
    }


def test_skipped_rows_do_not_count_and_merged_cells_do(save):
    columns = {"id": ["a", None, "b", "c", "Total"], "rate": [(0.25, "0%"), None, (0.5, "0%"), None, 1.25]}
    source, cells = load(save(columns, merge="B4:B5"))
    assert (stored_percentages(source), cells["rate"]) == ({"rate"}, [0.25, 0.5, 0.5])


def test_the_formats_are_the_chosen_sheets(tmp_path):
    book = openpyxl.Workbook()
    fill(book.active, {"a": [(0.5, "0%")], "b": [0.5]})
    fill(book.create_sheet("R&D", 0), {"a": [0.5], "b": [(0.5, "0%")]})
    book.save(tmp_path / "book.xlsx")
    assert stored_percentages(load(tmp_path / "book.xlsx", sheet="Sheet")[0]) == {"a"}
    assert stored_percentages(load(tmp_path / "book.xlsx", sheet="R&D")[0]) == {"b"}


def test_any_code_can_be_asked_for(save, monkeypatch):
    monkeypatch.setattr(number_formats, "_BLOCK_BYTES", 7)  # every tag spans blocks
    monkeypatch.delattr(number_formats, "_parse_xlsx_cells")
    path = save({"zip": [(501, "00000"), 2], "rate": [(0.25, "0%"), (3, "0.00")]})
    formats = formats_of(path, "Sheet", lambda code: code != "General")
    assert formats == {0: {1: "00000"}, 1: {1: "0%", 2: "0.00"}}


def test_cells_are_not_read_if_no_style_is_wanted(rates):
    rewrite(rates, SHEET, lambda xml: "not XML")
    assert formats_of(rates, "Sheet", lambda code: code == "00000") == {}


@pytest.mark.parametrize(
    "change",
    [
        lambda xml: re.sub(r'(r="\w+") (s="\d+")', r"\2 \1", xml),
        lambda xml: re.sub(r' r="\w+"', "", xml),
        lambda xml: xml.replace('"', "'"),
        lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
    ],
    ids=["reordered", "no addresses", "single quotes", "prefixed"],
)
def test_other_spellings_of_a_sheet(rates, change):
    rewrite(rates, SHEET, change)
    assert stored_percentages(load(rates)[0]) == {"rate"}


def test_the_default_style_may_be_a_percentage(rates):
    rewrite(rates, "xl/styles.xml", lambda xml: xml.replace('<xf numFmtId="0"', '<xf numFmtId="9"'))
    assert stored_percentages(load(rates)[0]) == {"n", "rate"}


def test_damaged_styles_give_a_note(rates):
    rewrite(rates, "xl/styles.xml", lambda xml: xml.replace("<fonts", "<fonts a=b "))
    source, cells = load(rates)
    assert (stored_percentages(source), cells["rate"]) == (set(), [0.25, 1.2])
    assert "Could not read the number formats" in " ".join(source.notes)


def test_excel_97():
    """LibreOffice saved this file. Its formats are 0% and 0.0%, 0"%", and 0% above General."""
    source, cells = load(Path(__file__).with_name("percentages.xls"), sheet="Data")
    assert stored_percentages(source) == {"rate"}
    assert cells == {"rate": [0.25, 1.2], "labelled": [25, 7], "mixed": ["7%", "3"]}


ODS_NAMESPACES = " ".join(
    f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for prefix, name in [
        *((name, name) for name in ("office", "style", "table", "text")),
        ("number", "datastyle"),
    ]
)
ODS_STYLES = """
<number:percentage-style style:name="N1">
  <number:number number:decimal-places="1" number:min-integer-digits="1"/><number:text>%</number:text>
</number:percentage-style>
<number:number-style style:name="N2">
  <number:text>-</number:text><style:map style:condition="value()&gt;0" style:apply-style-name="N1"/>
</number:number-style>
<number:number-style style:name="N3">
  <number:number number:min-integer-digits="1"/><number:text>%</number:text>
</number:number-style>
<number:number-style style:name="N4"><number:number number:min-integer-digits="5"/></number:number-style>
<style:style style:name="Percent" style:family="table-cell" style:data-style-name="N1"/>
"""
ODS_AUTOMATIC_STYLES = """
<style:style style:name="inherits" style:family="table-cell" style:parent-style-name="Percent"/>
<style:style style:name="sections" style:family="table-cell" style:data-style-name="N2"/>
<style:style style:name="label" style:family="table-cell" style:data-style-name="N3"/>
<style:style style:name="zip" style:family="table-cell" style:data-style-name="N4"/>
"""


def ods_number(value, style=None, repeats=1):
    styled = f'table:style-name="{style}"' if style else ""
    return (
        f'<table:table-cell {styled} table:number-columns-repeated="{repeats}" '
        f'office:value-type="float" office:value="{value}"/>'
    )


def test_open_document(tmp_path):
    header = "".join(
        f'<table:table-cell office:value-type="string"><text:p>{name}</text:p></table:table-cell>'
        for name in "abcde"
    )
    tables = f"""
    <table:table table:name="Other">
      <table:table-row>{ods_number(1, "Percent", 5)}</table:table-row>
    </table:table>
    <table:table table:name="Data">
      <table:table-column table:number-columns-repeated="2" table:default-cell-style-name="inherits"/>
      <table:table-row>{header}</table:table-row>
      <table:table-row table:number-rows-repeated="2">
        {ods_number(0.25, repeats=2)}{ods_number(5, "label")}
        {ods_number(0.5, "sections")}{ods_number(501, "zip")}
      </table:table-row>
      <table:table-row table:default-cell-style-name="label">
        {ods_number(1.5, "Percent")}{ods_number(3, repeats=2)}{ods_number(0, "sections")}{ods_number(7)}
      </table:table-row>
      <table:table-row table:number-rows-repeated="1048000">
        <table:table-cell table:style-name="Percent" table:number-columns-repeated="16384"/>
      </table:table-row>
    </table:table>"""
    path = tmp_path / "book.ods"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "styles.xml",
            f"<office:document-styles {ODS_NAMESPACES}><office:styles>{ODS_STYLES}</office:styles>"
            "</office:document-styles>",
        )
        content = (
            f"<office:document-content {ODS_NAMESPACES}>"
            f"<office:automatic-styles>{ODS_AUTOMATIC_STYLES}</office:automatic-styles>"
            f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
            "</office:document-content>"
        )
        archive.writestr("content.xml", re.sub(r">\s+<", "><", content))
    source, cells = load(path, sheet="Data")
    assert stored_percentages(source) == {"a", "d"}
    assert (cells["a"], cells["b"], cells["c"]) == ([0.25, 0.25, 1.5], ["25%", "25%", "3"], [5, 5, 3])
    assert formats_of(path, "Data", lambda code: code == "00000") == {4: {1: "00000", 2: "00000"}}
