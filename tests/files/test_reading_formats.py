import gzip
import io
import json
import os
import subprocess
import sys
import threading
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pusu.errors import PusuError
from pusu.io.files import expand, open_files
from pusu.io.source import ReadOptions


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def save_book(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("book.xlsx")
    return "book.xlsx"


def load(*paths, **options):
    return open_files(paths, ReadOptions(**options))


def cells(source, columns=None):
    return pa.concat_tables(chunk.cells for chunk in source.chunks(columns)).to_pydict()


def places(source):
    return [chunk.locate(row) for chunk in source.chunks() for row in range(len(chunk.cells))]


def test_parquet():
    table = pa.table({"n": [1, None], "label": pa.array(["a", "b"]).dictionary_encode(), "on": [True, False]})
    pq.write_table(table, "data")
    source = load("data")
    assert (cells(source), source.typed) == (table.to_pydict(), True)
    assert cells(source, ["on"]) == {"on": [True, False]}
    assert places(source) == ["data, row 1", "data, row 2"]
    with pytest.raises(PusuError, match="cut short"):
        load(save("cut", Path("data").read_bytes()[:-20]))


def test_partitioned_parquet_folder():
    pq.write_to_dataset(pa.table({"n": [1, 2], "label": ["a b", "c"]}), "parts", ["label"])
    save("parts/_SUCCESS", "")
    assert cells(load("parts")) == {"n": [1, 2], "label": ["a b", "c"]}
    assert cells(load("parts"), ["label"]) == {"label": ["a b", "c"]}


RECORDS = [
    {"id": "007", "day": "2024-01-31", "n": 1, "mixed": 1, "words": ["a"], "long": 10**20},
    {"id": "好", "n": 2.5, "mixed": "x", "words": [], "late": True, "nested": {"a": [1]}},
]
COLUMNS = {
    "id": ["007", "好"],
    "day": ["2024-01-31", None],
    "n": [1.0, 2.5],
    "mixed": ["1", "x"],
    "words": [["a"], []],
    "long": [str(10**20), None],
    "late": [None, True],
    "nested": [None, '{"a": [1]}'],
}


def test_json_lines_and_array():
    lines = "\n\n".join(map(json.dumps, RECORDS))
    assert cells(load(save("a", gzip.compress(lines.encode("utf-16"))))) == COLUMNS
    assert places(load("a")) == ["a, line 1", "a, line 3"]
    assert cells(load("a"), ["day", "n"]) == {"day": COLUMNS["day"], "n": COLUMNS["n"]}
    assert cells(load(save("b", json.dumps(RECORDS, indent=2)))) == COLUMNS
    assert places(load("b")) == ["b, record 1", "b, record 2"]


def test_json_types_are_settled_by_the_whole_file():
    line = json.dumps({"n": 1, "empty": None, "text": "x" * 2000}) + "\n"
    table = cells(load(save("a.jsonl", line * 3000 + '{"n": "many", "empty": 2, "late": 1}')))
    assert [(table[key][0], table[key][-1]) for key in ("n", "empty", "late")] == [
        ("1", "many"),
        (None, 2),
        (None, 1),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n{"a": \n', "line 2, character 7 is not valid JSON"),
        ('{"a": 1}\n[1]\n', "line 2 is not a JSON object"),
        ('[{"a": 1},\n 2]', "record 2 is not a JSON object"),
        ("[]", "holds no records"),
        pytest.param('{"a": ' + "[" * 10**6, "nested too deeply", id="too deep to read"),
    ],
)
def test_broken_json(content, message):
    with pytest.raises(PusuError, match=message):
        cells(load(save("a.json", content)))


@pytest.mark.parametrize("depth", [5000, 20_000, 40_000, 80_000])
def test_a_deep_cell_is_read_or_refused_at_any_depth(depth):
    """Where the limit lies depends on the stack."""
    cell = '{"k": ' * depth + "1" + "}" * depth
    try:
        assert cells(load(save("a.jsonl", f'{{"a": {cell}}}\n'))) == {"a": [cell]}
    except PusuError as error:
        assert "nested too deeply" in str(error)


def test_workbook():
    data = [
        ["Report"],
        [],
        [None, "id", "n", "x", "mixed", "day", "when", "on"],
        [None, "001", 1, 1.5, 1, date(2024, 1, 31), date(2024, 1, 31), True],
        [],
        [None, "002", 2, 2, "?", None, datetime(2024, 1, 31, 8), False],
        [None, "Total", 3, 3.5],
    ]
    source = load(save_book(About=[["Read me"]], Data=data))
    assert cells(source) == {
        "id": ["001", "002"],
        "n": [1, 2],
        "x": [1.5, 2.0],
        "mixed": ["1", "?"],
        "day": [date(2024, 1, 31), None],
        "when": [datetime(2024, 1, 31), datetime(2024, 1, 31, 8)],
        "on": [True, False],
    }
    assert places(source) == ["book.xlsx, sheet 'Data', row 4", "book.xlsx, sheet 'Data', row 6"]
    assert all(word in " ".join(source.notes) for word in ("'About'", "Report", "Total"))


def test_merged_cell_applies_to_all_its_rows():
    book = openpyxl.load_workbook(save_book(Data=[["n", "label"], [1, "a"], [2], [3, "b"]]))
    book["Data"].merge_cells("B2:B3")
    book.save("book.xlsx")
    assert cells(load("book.xlsx"))["label"] == ["a", "a", "b"]


def test_choice_of_sheet():
    book = save_book(First=[["a", "b"], [1, 2]], Second=[["c", "label"], [3, 4]])
    assert load(book).names == ["a", "b"]
    for options in [{"expected": ("Label",)}, {"sheet": "second"}, {"sheet": "3"}]:
        assert load(book, **options).names == ["c", "label"]
    with pytest.raises(PusuError, match="Did you mean 'Second'"):
        load(book, sheet="Secnod")
    with pytest.raises(PusuError, match="as a workbook"):
        load(save("cut.xlsx", Path(book).read_bytes()[:500]))


def test_fasttext():
    source = load(save("a.txt", "__label__a Hello, you\r\n\r\nbye now __label__b\r\nno label\r\n"))
    assert cells(source) == {"label": ["a", "b", ""], "text": ["Hello, you", "bye now", "no label"]}
    assert places(source) == ["a.txt, line 1", "a.txt, line 3", "a.txt, line 4"]
    with pytest.raises(PusuError, match="line 2 has several labels: 'a', 'b'"):
        load(save("b.txt", "__label__a x\n__label__a __label__b y\n"))


def test_one_text_per_line():
    options = {"lines": True, "expected": ("text",)}
    source = load(save("a.txt", 'Hello, you\n\n"bye, now\n'), **options)
    assert cells(source) == {"text": ["Hello, you", "", '"bye, now']}
    assert places(source)[-1] == "a.txt, line 3"
    assert cells(load(save("c.txt", "text, me\nlater\n"), **options)) == {"text": ["text, me", "later"]}
    assert cells(load(save("b.txt", "id,text\n1,hi\n"), **options)) == {"id": ["1"], "text": ["hi"]}


def test_folder_of_classes():
    save("mail/spam/1.txt", "Win\nnow")
    save("mail/ham/old/2", "这家餐厅的菜很好吃".encode("gb18030"))
    save("mail/ham/.hidden", "x")
    save("mail/README", "x")
    source = load("mail")
    assert cells(source) == {"text": ["这家餐厅的菜很好吃", "Win\nnow"], "label": ["ham", "spam"]}
    assert places(source)[1] == os.path.join("mail", "spam", "1.txt")
    assert "README" in " ".join(source.notes)
    assert cells(load("mail/spam", lines=True)) == {"text": ["Win\nnow"], "file": ["1.txt"]}


def test_several_files():
    save("a.csv", "Home town,n\nOslo,01\n")
    save("b.csv", "N;home_town\n2;Rome\n")
    pq.write_table(pa.table({"n": [3], "HOME TOWN": ["Bern"]}), "c.parquet")
    source = load("*.csv", "c.parquet")
    assert cells(source) == {"Home town": ["Oslo", "Rome", "Bern"], "n": ["01", "2", "3"]}
    assert places(source) == ["a.csv, line 2", "b.csv, line 2", "c.parquet, row 1"]
    assert (source.typed, source.notes) == (False, ["b.csv: Cells are separated by semicolons."])
    with pytest.raises(PusuError, match=r"d\.csv has no column 'n', which a\.csv has"):
        load("a.csv", save("d.csv", "home town,m\nOslo,1\n"))


def test_expand():
    for name in ("b.csv", "a.csv", "x [1].csv"):
        save(name, "")
    assert expand(["?.csv", Path("x [1].csv"), "-"]) == ["a.csv", "b.csv", "x [1].csv", "-"]
    with pytest.raises(PusuError, match=r"no file a\.cvs\. Did you mean 'a\.csv'"):
        expand(["a.cvs"])


def test_standard_input_can_be_read_twice(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a,b\n1,x\n")))
    source = load("-")
    assert cells(source) == {"a": ["1"], "b": ["x"]}
    assert places(source) == ["standard input, line 2"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_named_pipe():
    os.mkfifo("pipe")
    threading.Thread(target=save, args=("pipe", "a,b\n1,x\n"), daemon=True).start()
    source = load("pipe")
    assert cells(source) == cells(source) == {"a": ["1"], "b": ["x"]}


def test_pandas_is_never_imported():
    pq.write_table(pa.table({"a": [1], "b": ["x"]}), "a.parquet")
    paths = [save("a.csv", 'a,b\n,\n1,"=é"\n'), save("a.jsonl", '{"a": 1, "b": "x"}'), "a.parquet"]
    paths.append(save_book(Data=[["a", "b"], [1, "x"]]))
    script = f"""
import sys
from pusu.io.files import open_files
from pusu.io.source import ReadOptions
from pusu.io.writers import write_tables
for out in ["o.csv", "o.jsonl", "o.parquet", "o.xlsx"]:
    write_tables((chunk.cells for chunk in open_files({paths}, ReadOptions()).chunks()), out)
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.skipif("PUSU_DATA" not in os.environ, reason="PUSU_DATA does not name the data folder")
@pytest.mark.parametrize(
    ("name", "target", "rows", "columns"),
    [
        ("spam.csv", "v1", 5572, 2),
        ("data.csv", "star", 2000, 2),
        ("winequality-red.csv", "quality", 1599, 12),
        ("bank-additional.csv", "y", 4119, 21),
        ("diagnosis.data", "7", 120, 8),
        ("breast-cancer-wisconsin.data", "11", 699, 11),
        ("Raisin_Dataset.xlsx", "Class", 900, 8),
    ],
)
def test_real_files(name, target, rows, columns):
    for expected in [(), (target,)]:
        table = cells(load(Path(os.environ["PUSU_DATA"], "wild", name), expected=expected))
        assert (len(table[target]), len(table)) == (rows, columns)
