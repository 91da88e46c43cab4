import csv
import os
from pathlib import Path

import pytest
import xlsxwriter

from pusu.errors import PusuError
from pusu.io.files import open_files
from pusu.io.source import ReadOptions

FRUIT = [["red", "120", "yes"], ["red", "130", "yes"], ["green", "90", "no"], ["green", "95", "no"]]
NAMES = ["colour", "grams", "ripe"]


@pytest.fixture
def load_text(tmp_path):
    def load(content, **options):
        (tmp_path / "data.txt").write_text(content, encoding="utf-8")
        return open_files([tmp_path / "data.txt"], ReadOptions(**options))

    return load


@pytest.fixture(params=[",", "\t", "workbook"])
def load(request, tmp_path):
    def load(table, **options):
        path = tmp_path / "data"
        if request.param == "workbook":
            with xlsxwriter.Workbook(path) as book:
                sheet = book.add_worksheet()
                for index, row in enumerate(table):
                    sheet.write_row(index, 0, row)
        else:
            with open(path, "w", newline="", encoding="utf-8") as file:
                csv.writer(file, delimiter=request.param).writerows(table)
        return open_files([path], ReadOptions(**options))

    return load


def rows(source):
    return [
        [cell or "" for cell in row.values()] for chunk in source.chunks() for row in chunk.cells.to_pylist()
    ]


@pytest.mark.parametrize("expected", [(), ("ripe",)])
@pytest.mark.parametrize(
    "header",
    [
        [NAMES, ["d", "c", "d"], ["", "", "class"]],
        [NAMES, ["discrete", "continuous", "no yes"], ["meta"]],
        [NAMES, ["green red", "c", "d"], ["", "", ""]],
        [NAMES, ["d", "c", "d"], ["", "", "c"]],
        [["D#colour", "grams", "cD#ripe"]],
        [NAMES, ["Which colour?", "Weight", "Is it ripe?"], [f'{{"ImportId":"QID{n}"}}' for n in range(3)]],
        [NAMES, [f'{{"ImportId":"QID{n}"}}' for n in range(3)]],
    ],
)
def test_further_header_rows_are_not_data(load, header, expected):
    source = load(header + FRUIT, expected=expected)
    assert (source.names, rows(source)) == (NAMES, FRUIT)


def test_a_survey_without_its_ids(load):
    answers = [["2024-05-01 10:00", "100", "Yes"], ["2024-05-02 11:00", "50", "No"]]
    source = load([["StartDate", "Progress", "Q1"], ["Start Date", "Progress", "Would you renew?"], *answers])
    assert rows(source) == answers


@pytest.mark.parametrize(
    "table",
    [
        [["cap", "stalk"], ["d", "s"], ["c", "m"], ["d", "s"], ["n", "w"]],
        [["title", "text"], ["good film", "loved it"], ["", ""], ["bad film", "hated it"]],
        [["milk", "bread", "label"], ["milk", "bread", "a"], ["", "", "b"], ["milk", "", "a"]],
        [["C# skill", "S#1", "C#dev"], ["high", "1", "yes"], ["low", "2", "no"]],
    ],
)
def test_data_that_looks_like_a_header_is_kept(load, table):
    source = load(table, header=True)
    assert [source.names, *rows(source)] == [row for row in table if any(row)]


@pytest.mark.parametrize(
    "header",
    [
        "zip\tn\twhen\tname\tw\tx\ty\nd\tc\tt\ts\tc\tc\ta b\n\t\t\tmeta\tweight\tignore\tclass\n",
        "D#zip\tC#n\tT#when\tmS#name\twC#w\ti#x\tcD#y\n",
    ],
)
def test_what_orange_declares(load_text, header):
    source = load_text(header + "1234\t1\t2024-01-01\tAnn\t2\t3\ta\n")
    left_out = dict.fromkeys(["name", "w", "x"], "ignore")
    assert source.declared_kinds == {"zip": "categorical", "n": "number", "y": "categorical", **left_out}
    assert source.declared_target == "y"
    assert "weight='w'" in source.notes[-1]


def test_the_text_of_an_orange_corpus_is_evidence(load_text):
    source = load_text("topic\tbody\nd\tstring\nclass\tmeta\na\tgood film\n")
    assert source.declared_kinds == {"topic": "categorical", "body": "text"}
    source = load_text("topic\turl\tbody\nd\ts\ts\nclass\tmeta\tmeta include=True\na\tx\tgood film\n")
    assert source.declared_kinds == {"topic": "categorical", "url": "ignore", "body": "text"}


@pytest.mark.parametrize("expected", [(), ("ripe",)])
@pytest.mark.parametrize(("separator", "quote"), [*((mark, '"') for mark in " ,;\t"), (" ", ""), ("\t", "")])
def test_r_row_names_are_not_evidence(load_text, separator, quote, expected):
    table = [[str(number), *row] for number, row in enumerate(FRUIT, 1)]
    lines = [separator.join(quote + cell + quote for cell in row) + "\n" for row in [NAMES, *table]]
    source = load_text("".join(lines), expected=expected)
    assert (source.names, rows(source)) == (["row.names", *NAMES], table)
    assert source.declared_kinds == {"row.names": "ignore"}


def test_r_table_of_texts_is_not_a_text_on_each_line(load_text):
    content = '"text" "label"\n"1" "good, \\"fine\\" film" "pos"\n"2" "bad, bad" "neg"\n'
    source = load_text(content, expected=("text",), lines=True)
    assert rows(source) == [["1", 'good, "fine" film', "pos"], ["2", "bad, bad", "neg"]]
    source = load_text('"text" "label"\n"good film" "pos"\n', expected=("text",), lines=True)
    assert rows(source) == [["good film", "pos"]]


@pytest.mark.parametrize("body", ["hello, you,a\nbye, now,b\n", "a,x,y\na,z,w\n", "1,x,y\n2,z\n"])
def test_other_extra_cells_are_not_row_names(load_text, body):
    with pytest.raises(PusuError, match="line 2 has 3 cells"):
        rows(load_text("text,label\n" + body, expected=("label",)))


STATEMENT = [
    [f"2024-05-0{day}", ["消费", "工资"][day % 2], str(10 * day), str(900 - day)] for day in range(1, 7)
]
SHOPS = [[name, "food", str(10 * n), "1"] for n, name in enumerate(["Aldi", "Lidl", "Spar", "Coop"], 1)]
POSTS = [[f"what a day it was, number {n}", "pos", str(n), "1"] for n in range(4)]


@pytest.mark.parametrize(
    ("body", "footer"),
    [
        (STATEMENT, [["人民币合计", "", "210"]]),
        (STATEMENT, [["以上数据仅供参考", "", "", ""]]),
        (STATEMENT, [["Total (USD)", "", "210", ""], ["Figures are not audited", "", "", ""]]),
        (SHOPS, [["Total spent", "", "100", ""]]),
        (SHOPS, [["Total", "", "100", ""]]),
    ],
)
def test_totals_and_remarks_are_skipped(load, body, footer):
    source = load([["what", "kind", "amount", "n"], *body, *footer], expected=("kind",))
    assert rows(source) == body
    assert footer[-1][0] in source.notes[-1]


@pytest.mark.parametrize(
    ("body", "last"),
    [
        (SHOPS, ["Total Wine", "", "450", ""]),
        (SHOPS, ["The shop on the corner", "", "", ""]),
        (STATEMENT, ["unknown", "", "", ""]),
        (STATEMENT, ["date not known", "消费", "", ""]),
        (POSTS, ["#fail what a day", "", "", ""]),
        ([["hello", "0", "0", "0"], ["bye", "0", "0", "0"]], ["total", "1", "0", "0"]),
    ],
)
def test_a_real_last_row_is_kept(load, body, last):
    assert rows(load([["what", "kind", "amount", "n"], *body, last], expected=("kind",))) == [*body, last]


@pytest.mark.skipif("PUSU_DATA" not in os.environ, reason="PUSU_DATA does not name the data folder")
@pytest.mark.parametrize(
    ("name", "count", "last"), [("titanic.tab", 2201, "survived"), ("iris-rtable.txt", 150, "Species")]
)
def test_real_files(name, count, last):
    source = open_files([Path(os.environ["PUSU_DATA"], "wild", name)], ReadOptions())
    assert (len(rows(source)), source.names[-1]) == (count, last)


@pytest.mark.parametrize("expected", [("y",), ("last",), ()])
@pytest.mark.parametrize(
    "content",
    [
        "age,colour,y\n31,red,a,x\n45,blue,b,x\n22,red,a,z\n",
        "price,y\n1,250,a\n2,300,b\n",
        '"price","y"\n1,250,"a"\n2,300,"b"\n',
        "price;y\n1;250;a\n2;300;b\n",
    ],
)
def test_a_short_header_alone_does_not_make_row_names(load_text, content, expected):
    with pytest.raises(PusuError, match=r"line 2 has . cells"):
        rows(load_text(content, expected=expected))


@pytest.mark.parametrize(
    ("index", "kinds"), [(["7", "2", "9", "4"], {"column 1": "ignore"}), (["a", "b", "a", "b"], {})]
)
def test_a_nameless_first_column_of_distinct_values_is_not_evidence(load, index, kinds):
    table = [["", *NAMES], *([name, *row] for name, row in zip(index, FRUIT, strict=True))]
    assert load(table, expected=("ripe",)).declared_kinds == kinds


@pytest.mark.parametrize(
    ("cell", "separator"),
    [
        *[(cell, ",") for cell in ("a|b", "a; b", "a;b")],
        *[(cell, ";") for cell in ("1,5", "-1.234,56", "1,5 kg", "12,5%", "0,125", "a, b")],
        ("a,b", "\t"),
    ],
)
def test_a_tie_between_separators(load_text, cell, separator):
    source = load_text(f"{cell}{separator}p\n{cell}{separator}q\n", expected=("last",))
    assert rows(source) == [[cell, "p"], [cell, "q"]]
