import bz2
import csv
import gzip
import io
import lzma
from compression import zstd

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pusu import limits
from pusu.errors import PusuError
from pusu.io.files import delimited, open_files
from pusu.io.files.text import TextFile
from pusu.io.source import ReadOptions

HEADER = "id,city,age,label\n"
BODY = "00001,Paris,31,yes\n00002,NA,45,no\n00003,Rome,,yes\n00004,Paris,28,no\n"
ROWS = [line.split(",") for line in BODY.splitlines()]
NAMES = ["id", "city", "age", "label"]


@pytest.fixture
def load(tmp_path):
    def load(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return open_files([tmp_path / name], ReadOptions(**options))

    return load


def use_small_blocks(monkeypatch, size=64):
    blocks = TextFile.blocks
    monkeypatch.setattr(TextFile, "blocks", lambda self, *_, **__: blocks(self, size))
    monkeypatch.setattr(delimited, "_TAIL_BYTES", size // 2)


def rows(source, columns=None):
    return [list(row.values()) for chunk in source.chunks(columns) for row in chunk.cells.to_pylist()]


def lines(source):
    return [int(c.locate(row).rsplit(" ", 1)[1]) for c in source.chunks() for row in range(len(c.cells))]


def test_clean_file_is_read_as_it_is_and_again(load):
    source = load(HEADER + BODY)
    assert rows(source) == rows(source) == ROWS
    assert (source.names, source.notes, source.typed, source.positional) == (NAMES, [], False, False)
    assert rows(source, ["label", "id"])[0] == ["yes", "00001"]
    assert len(rows(source, [])) == 4


@pytest.mark.parametrize("expected", [(), ("label",)])
@pytest.mark.parametrize(
    ("content", "note"),
    [
        ((HEADER + BODY).replace("\n", "\r\n"), ""),
        ((HEADER + BODY).replace("\n", "\r"), ""),
        ((HEADER + BODY).rstrip(), ""),
        ((HEADER + BODY).replace("\n", ",\n"), ""),
        (HEADER + BODY.replace("\n", ",\n"), ""),
        (HEADER.replace("\n", ",\n") + BODY, ""),
        ("\ufeff" + HEADER + BODY, ""),
        ("\n\n" + HEADER + "  \n" + BODY + "\n\n\x1a", ""),
        ("".join(f",{line}\n" for line in (HEADER + BODY).splitlines()), ""),
        ((HEADER + BODY).replace(",", ";"), "semicolons"),
        ((HEADER + BODY).replace(",", "\t"), "tabs"),
        ((HEADER + BODY).replace(",", "|"), "pipes"),
        ("sep=:\n" + (HEADER + BODY).replace(",", ":"), "':'"),
        ("Survey,,,\n,,,\n" + HEADER + BODY, "Survey"),
        ("# Exported: today\n# By: a, b\n" + HEADER + BODY, "before line 3"),
        ("Who,,How,\n" + HEADER + BODY, "line 1"),
        (HEADER + ",,years,\n" + BODY, "units"),
        (HEADER + BODY + "Total,,104,\n", "Total 104"),
        (HEADER + BODY + "\nAsked in the street\n", "Asked in the street"),
        ("```csv\n" + HEADER + BODY + "```\n", "below the table"),
        (HEADER + BODY[:19] + ",,,\n" + BODY[19:], "empty"),
        (HEADER + BODY[:19] + HEADER + BODY[19:], "repeat the header"),
    ],
)
def test_untidy_files_give_the_same_rows(load, content, note, expected):
    source = load(content, expected=expected)
    assert (source.names, rows(source)) == (NAMES, ROWS)
    assert note in " ".join(source.notes)


def after_a_skippable_frame(data):
    return b"\x50\x2a\x4d\x18\x04\0\0\0size" + zstd.compress(data)


@pytest.mark.parametrize(
    "compress", [gzip.compress, bz2.compress, lzma.compress, zstd.compress, after_a_skippable_frame]
)
def test_compressed(load, compress):
    packed = compress((HEADER + BODY).encode())
    assert rows(load(packed)) == ROWS
    with pytest.raises(PusuError, match="cut short"):
        rows(load(packed[:-12]))


@pytest.mark.parametrize("expected", [(), ("last",), ("4",), ("yes",)])
def test_no_header(load, expected):
    source = load(BODY, expected=expected)
    assert (source.positional, source.names, rows(source)) == (True, ["1", "2", "3", "4"], ROWS)


def test_header_is_found_whatever_the_caller_expects(load):
    for expected in [("last",), ("no",), ("Rome",), ("LABEL",)]:
        assert load(HEADER + BODY, expected=expected).names == NAMES
    assert load("0,1,2\n5,3,1\n4,4,0\n").names == ["0", "1", "2"]
    assert load("2019,2020,label\n5,3,1\n4,4,0\n", expected=("label",)).names == ["2019", "2020", "label"]
    assert load(",text\n0,hello\n1,bye\n").names == ["column 1", "text"]


def test_options_override(load):
    assert rows(load(HEADER + BODY, header=False))[0] == NAMES
    assert load(BODY, header=True).names == ROWS[0]
    assert rows(load("a,b\tc\n1,2\t3\n", separator="tab")) == [["1,2", "3"]]


def test_rows_that_only_look_like_clutter_are_kept(load):
    assert rows(load("text,label\nhello,0\nbye,1\ntotal,1\n"))[-1] == ["total", "1"]
    assert rows(load("a,b\nNA,NA\n1,2\n3,4\n"))[0] == ["NA", "NA"]
    assert rows(load('a,b,c\n1,2,x\n3,4,"y\n\nNote: z"\n'))[-1] == ["3", "4", "y\n\nNote: z"]
    assert rows(load(HEADER + BODY), ["age"]) == [["31"], ["45"], [""], ["28"]]


def test_text_that_spills_is_joined(load):
    source = load("label,text,,\n" + "a,one two three four,,\n" * 3 + "b,well, I never, did\n")
    assert source.names == ["label", "text"]
    assert [row[1] for row in rows(source)][-2:] == ["one two three four", "well, I never, did"]
    assert "joined" in source.notes[0]


def test_quotes_in_a_file_without_quoting_are_text(load):
    source = load('label\ttext\na\t"Hi" she said\nb\t"never closed\na\tplain\nb\tthe "end\n')
    assert [row[1] for row in rows(source)] == ['"Hi" she said', '"never closed', "plain", 'the "end']


def test_one_column_keeps_its_commas(load):
    source = load('text\nhello, you\n"quoted, too"\nplain\n', expected=("text",))
    assert rows(source) == [["hello, you"], ["quoted, too"], ["plain"]]


def test_long_texts_do_not_hide_the_separator(load):
    text = "A line of prose, with a comma\n" * 150
    assert rows(load(f'"{text}";a\n' * 20, expected=("last",))) == [[text, "a"]] * 20


def test_nul_in_a_cell(load):
    assert rows(load(HEADER + BODY * 20 + "5,Oslo\0,3,no\n"))[-1][1] == "Oslo\0"


def test_spaces_that_line_cells_up(load):
    source = load('n, text, label\n1, "x, ""y""", a\n2, "z", b\n', expected=("label",))
    assert [row[1] for row in rows(source)] == ['x, "y"', "z"]
    source = load(" 1   2.5  a \n10  20.5  b\n")
    assert (rows(source), lines(source)) == ([["1", "2.5", "a"], ["10", "20.5", "b"]], [1, 2])


def test_one_row_of_numbers_is_not_a_header(load):
    assert rows(load("5.1,3.5,1.4\n")) == [["5.1", "3.5", "1.4"]]
    assert len(rows(load("1,2,3\n4,5,6\n"))) == 2


def written(table, **dialect):
    content = io.StringIO()
    csv.writer(content, **dialect).writerows(table)
    return content.getvalue()


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    "texts",
    [
        ["'Great movie'", *["plain"] * 3000, "'tis good", "fine", "the dogs'"],
        ["'tis good", "fine", "the dogs'"],
        ["'yes'", "'no'", "'yes'"],
        [r"he said \"hello\"", r"see C:\new\1", "ends with \\", 'a, "b" \\'],
    ],
)
def test_apostrophes_and_backslashes_are_text(load, texts, separator):
    table = [[text, "ab"[row % 2]] for row, text in enumerate(texts)]
    assert rows(load(written([["text", "label"], *table], delimiter=separator))) == table


def test_single_quotes_where_double_ones_cannot_read_the_file(load):
    assert rows(load("'a','b'\n'x, y','1'\n'z','2'\n")) == [["x, y", "1"], ["z", "2"]]
    assert rows(load("'a','b'\n'x','1'\n'z','2'\n", expected=("b",))) == [["x", "1"], ["z", "2"]]
    with pytest.raises(PusuError, match="line 9,003: a quote"):
        rows(load("a,b\n'x, y',1\n" + "some text,2\n" * 9000 + "'tis,3\nthe dogs',4\n"))


@pytest.mark.parametrize("separator", ",\t ")
@pytest.mark.parametrize("plain_rows", [2, 9000])
def test_quotes_escaped_with_backslashes(load, separator, plain_rows):
    content = '"a"|"b"\n' + '"some text"|2\n' * plain_rows + '"say \\"x,  y\\" in C:\\new"|1\n'
    assert rows(load(content.replace("|", separator)))[-2:] == [
        ["some text", "2"],
        ['say "x,  y" in C:\\new', "1"],
    ]


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("1,5;2,5\n3,5;4,5\n", ["1,5", "2,5"]),
        ("35,5\tno\tyes\n36,1\tno\tno\n", ["35,5", "no", "yes"]),
        ("1,a|b,x\n2,c|d,y\n", ["1", "a|b", "x"]),
        ('x,"a; b"\ny,"c; d"\n', ["x", "a; b"]),
        ("so, so, good\tx\nno, no, no\ty\n", ["so, so, good", "x"]),
        ('1 "a, b" x\n2 "c, d; e" y\n', ["1", "a, b", "x"]),
    ],
)
def test_a_separator_inside_every_row_is_not_taken(load, content, first):
    assert rows(load(content, header=False))[0] == first


def test_spaces_between_quoted_cells_of_many_lines(load):
    table = [[f"Dear {row},\n" + "  a line of  prose \n" * 90, "ab"[row % 2]] for row in range(100)]
    content = written([["text", "label"], *table], delimiter=" ", quoting=csv.QUOTE_ALL)
    assert rows(load(content)) == table


def test_the_csv_module_keeps_its_limit(load):
    long = "x" * (csv.field_size_limit() + 1)
    assert rows(load(f"text,label\n{long},a\nshort,b\n", expected=("label",)))[0] == [long, "a"]
    assert csv.field_size_limit() == len(long) - 1


@pytest.mark.parametrize("first", ["good film\t__label__pos", "__label__pos\tgood film"])
def test_fasttext_lines_with_tabs(load, first):
    assert rows(load(first + "\nbad film\t__label__neg\n")) == [["pos", "good film"], ["neg", "bad film"]]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (HEADER + BODY + "5,Oslo,3\n" + BODY, {}, r"data.csv, line 6 has 3 cells.*'label'"),
        (HEADER + BODY + "5,Oslo,3", {}, "line 6 has 3 cells"),
        (HEADER + BODY + "5,Oslo, Norway,3,no\n", {}, r"line 6 has 5 cells.*quotes.*separator="),
        (HEADER + BODY + '5,Oslo,3,"no\n' + BODY, {}, "line 6: a quote"),
        (HEADER + BODY + '5,Oslo,3,"no\n' + BODY + '6,Oslo,3,"yes"\n', {}, "line 6: a quote"),
        ("a,b,a\n1,2,3\n", {}, "line 1: columns 1 and 3 are both named 'a'"),
        ("", {}, "is empty"),
        (" \n\n", {}, "is empty"),
        (bytes(range(256)) * 9, {}, "is not text"),
        (HEADER + BODY, {"encoding": "klingon"}, "no encoding 'klingon'"),
        (HEADER + BODY, {"separator": "::"}, "separator is one"),
    ],
)
def test_refusals(load, content, options, message):
    with pytest.raises(PusuError, match=message):
        rows(load(content, **options))


def test_limits(load, monkeypatch):
    assert len(rows(load(HEADER + BODY * 20 + f"1,{'x' * 9_000_000},2,no\n"))[-1][1]) == 9_000_000
    with pytest.raises(PusuError, match="line 82 is longer than the limit of 16 MB"):
        rows(load(HEADER + BODY * 20 + f"1,{'x' * limits.CELL_BYTES},2,no\n"))
    monkeypatch.setattr(limits, "COLUMNS", 3)
    with pytest.raises(PusuError, match="has 4 columns"):
        load(HEADER + BODY)


def test_header_alone_has_no_chunks(load):
    source = load(HEADER)
    assert (source.names, list(source.chunks())) == (NAMES, [])


@pytest.mark.parametrize("size", [16, 64, 4096])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_rows_are_located(load, monkeypatch, size, end):
    use_small_blocks(monkeypatch, size)
    content = 'Title\n\ntext,label\n"two\nlines",a\n\n,\nplain,b\n \n"x\n\ny",a\nlast,b\n'
    assert lines(load(content.replace("\n", end), expected=("label",))) == [4, 8, 10, 13]


@settings(max_examples=60, deadline=None, database=None, derandomize=True)
@given(
    cells=st.lists(st.text('ab "\n\r,\t好', max_size=30), min_size=1, max_size=20),
    separator=st.sampled_from(",\t"),
    size=st.integers(8, 200),
)
@example(cells=["", "\r"], separator=",", size=24)
def test_blocks_may_end_anywhere(tmp_path_factory, cells, separator, size):
    table = [[cell, str(row), cell] for row, cell in enumerate(cells)]
    content = io.StringIO()
    csv.writer(content, delimiter=separator).writerows([["first", "n", "last"], *table])
    path = tmp_path_factory.getbasetemp() / "blocks.csv"
    path.write_bytes(content.getvalue().encode())
    with pytest.MonkeyPatch.context() as monkeypatch:
        use_small_blocks(monkeypatch, size)
        options = ReadOptions(encoding="utf-8", separator=separator, expected=("first", "n"))
        assert rows(open_files([path], options)) == table
