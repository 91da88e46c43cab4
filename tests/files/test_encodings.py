import re

import pytest

from pusu.errors import PusuError
from pusu.io.files import open_files
from pusu.io.source import ReadOptions
from pusu.wording import worded

FRENCH = "Nous avons très bien mangé à côté de la rivière – et le café était déjà prêt pour 5 €"


@pytest.fixture
def first_column(tmp_path):
    def read(content, **options):
        (tmp_path / "data.csv").write_bytes(content)
        source = open_files([tmp_path / "data.csv"], ReadOptions(expected=("label",), **options))
        return [cell for chunk in source.chunks() for cell in chunk.cells["text"].to_pylist()]

    return read


def table(texts):
    return "text,n,label\n" + "".join(
        f"{text},{row * 7.5},{'ab'[row % 2]}\n" for row, text in enumerate(texts)
    )


@pytest.mark.parametrize("repeats", [1, 3000])
@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        *[
            (name, ["café 好吃"])
            for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
        ],
        ("gb18030", ["这家餐厅的菜很好吃，服务也不错"]),
        ("gbk", ["北京", "上海", "广州"]),
        ("big5", ["這家餐廳的菜很好吃，服務也不錯"]),
        ("big5", ["台北", "高雄", "台中"]),
        ("cp932", ["この店の料理はとても美味しいです"]),
        ("euc-jp", ["この店の料理はとても美味しいです"]),
        ("cp949", ["이 식당의 음식은 정말 맛있습니다"]),
        ("cp874", ["อาหารอร่อยมาก"]),
        ("cp1250", ["Nie można się było doczekać", "jedzenie jest świetne więc na pewno będę wracać"]),
        ("iso8859-2", ["Dziękuję bardzo za dobry produkt i szybką wysyłkę bo są świetne"]),
        ("cp1252", ["red’"]),
        ("cp1252", ["red\xa0 1"]),
        ("cp1251", ["В этом ресторане очень вкусная еда"]),
        ("cp1251", ["Москва", "Казань"]),
        ("cp1252", [FRENCH]),
        ("cp1253", ["Το φαγητό ήταν πολύ νόστιμο"]),
    ],
)
def test_ordinary_tables(first_column, encoding, texts, repeats):
    texts = [*texts, "plain"] * repeats
    assert first_column(table(texts).encode(encoding)) == texts


def test_first_accent_far_down(first_column):
    texts = ["plain words"] * 300_000 + [FRENCH]
    assert first_column(table(texts).encode("cp1252")) == texts


def test_the_note_names_the_encoding(tmp_path):
    (tmp_path / "data.csv").write_bytes(table([FRENCH, "tea"]).encode("cp1252"))
    assert "as cp1252" in open_files([tmp_path / "data.csv"], ReadOptions()).notes[0]


@pytest.mark.parametrize("text", ["很好吃 非常满意", "très bon café", "очень вкусно"])
@pytest.mark.parametrize(("plain_rows", "line"), [(0, 9), (0, 9000), (8000, 9)])
def test_a_stray_byte_in_utf8_is_refused_with_its_line(first_column, text, plain_rows, line):
    lines = table(["plain"] * plain_rows + [text] * 10_000).encode().splitlines(keepends=True)
    lines[line - 1] = b"\xa0" + lines[line - 1]
    with pytest.raises(PusuError, match=f"line {line:,} is not (valid utf-8|UTF-8)"):
        first_column(b"".join(lines))


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        ("cp1250", ["Łódź", "Gdańsk"]),
        ("cp1254", ["İzmir", "Muğla"]),
        ("cp1252", ["£5", "£7"]),
        ("gbk", ["男", "女"]),
    ],
)
def test_a_doubt_is_refused_with_the_option_that_reads_the_file(first_column, encoding, texts):
    texts = ["plain", *texts * 40]
    content = table(texts).encode(encoding)
    with pytest.raises(PusuError, match="line 3 is not UTF-8") as refusal:
        first_column(content)
    offered = re.search(rf"--encoding (\S+) if it holds '{texts[1]}", worded(refusal.value.message, "cli"))
    assert first_column(content, encoding=offered[1]) == texts


def test_wrong_encoding_names_the_line(first_column):
    with pytest.raises(PusuError, match=r"line 3 is not valid utf-8.*encoding="):
        first_column(b"text,label\nfine,a\ncaf\xe9 noir,b\n", encoding="utf8")


def test_files_joined_from_two_encodings_are_refused(first_column):
    first = table([FRENCH] * 2000 + ["plain words"] * 600_000).encode("cp1252")
    with pytest.raises(PusuError, match="line 602,002 is UTF-8, but earlier lines look like cp1252"):
        first_column(first + "très bon,1,a\n".encode())


@pytest.mark.parametrize("text", ["Zürich", "Rome"])
def test_one_zero_byte_does_not_make_utf16(first_column, text):
    assert first_column(table(["Paris\0", text]).encode()) == ["Paris\0", text]


def test_italian_is_not_taken_for_russian(first_column):
    content = ("text,label\n" + "Questo è un film che però non mi è piaciuto,1\n" * 50).encode("cp1252")
    with pytest.raises(PusuError, match=r"'cp1252'\) if it holds 'è però'"):
        first_column(content)
