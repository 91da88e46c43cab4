import glob
import gzip
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import pusu
from pusu.io.files import archive, open_files


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(folder, files):
    for name, content in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def zipped(name, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(name, "w", method) as target:
        for member, content in files.items():
            target.writestr(member, content)
    return name


def cells(*paths, **options):
    source = open_files(paths, pusu.ReadOptions(**options))
    return pa.concat_tables(chunk.cells for chunk in source.chunks()).to_pydict()


either_container = pytest.mark.parametrize("pack", [save, zipped])
TABLE = "z,label\n1,a\n2,b\n"


def spark_output(ending):
    part = TABLE if ending == "csv" else pd.DataFrame({"z": ["1", "2"], "label": ["a", "b"]}).to_parquet()
    return {
        "_SUCCESS": "",
        f"_temporary/0/city=P/part-00000.{ending}": part,
        f"city=L%2FM/part-00000.{ending}": part,
        f"city=P/part-00000.{ending}": part,
        f"city=P/part-00001.{ending}": "",
        f"city=P/.part-00000.{ending}.crc": "crc",
        "city=P/_committed_17": '{"added": []}',
    }


SPARK_CELLS = {"z": ["1", "2"] * 2, "label": ["a", "b"] * 2, "city": ["L/M", "L/M", "P", "P"]}


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_spark_output_however_it_is_named(ending):
    save("run=1/out", spark_output(ending))
    for pattern in ["", "/*", "/**", "/city=*/*", f"/**/*.{ending}"]:
        assert cells("run=1/out" + pattern) == SPARK_CELLS
        assert cells(*sorted(glob.glob("run=1/out" + pattern, recursive=True))) == SPARK_CELLS
    assert cells(zipped("out.zip", spark_output(ending))) == SPARK_CELLS
    one = f"run=1/out/city=P/part-00000.{ending}"
    assert list(cells(one)) == ["z", "label"]
    assert cells(one, expected=("z", "city"))["city"] == ["P", "P"]


def test_a_delta_table_is_refused():
    with pytest.raises(pusu.PusuError, match="Delta table"):
        cells(save("delta", {"_delta_log/0.json": "{}", "part-00000.csv": TABLE}))


@either_container
def test_a_class_may_start_with_an_underscore(pack):
    files = {"_OTHER/1.txt": "hm", "_spam/1.txt": "win", "ham/1.txt": "hi", "__MACOSX/ham/._1.txt": "\0"}
    assert cells(pack("mail", files)) == {"text": ["hm", "win", "hi"], "label": ["_OTHER", "_spam", "ham"]}


@either_container
@pytest.mark.parametrize("names", [("neg.txt", "pos.txt"), ("reviews.neg", "reviews.pos")])
@pytest.mark.parametrize(
    "texts",
    [
        ["房间有异味", "隔音不好", "房间很干净", "位置很方便"],
        ["bad, very bad", "slow, cold", "good, very good", "quick, warm"],
        ["bad film", "dull plot", "good film", "fine cast"],
    ],
)
def test_one_file_for_each_class(pack, names, texts):
    files = {names[0]: "\n\n".join(texts[:2]), names[1]: "\r\n".join(texts[2:]), "README.txt": "About\nit"}
    assert cells(pack("data", files)) == {"text": texts, "label": ["neg", "neg", "pos", "pos"]}
    assert pusu.train("data").rows == 4


def test_class_files_given_one_by_one():
    save(".", {"pos.txt": "good film\nfine\n", "neg.txt.gz": gzip.compress(b"a bad film\ndull\n")})
    assert cells("pos.txt", "neg.txt.gz")["label"] == ["pos", "pos", "neg", "neg"]


@pytest.mark.parametrize(
    ("first", "second", "columns"),
    [
        ("a good film\tpos\nfine\tpos\n", "a bad film\tneg\ndull\tneg\n", ["1", "2"]),
        ("39, clerk, yes\n50, cook, no\n", "28, cook, yes\n31, clerk, no\n", ["1", "2", "3"]),
        ("1.5 2 yes\n2.5 3 no\n", "3.5 4 yes\n4.5 5 no\n", ["1", "2", "3"]),
        ("size label\nbig yes\nsmall no\n", "size label\nhuge yes\ntiny no\n", ["size", "label"]),
        ("__label__a hi\n__label__b yo\n", "__label__a ho\n__label__b ya\n", ["label", "text"]),
    ],
)
def test_tables_named_txt_are_not_classes(first, second, columns):
    table = cells(save("data", {"east.txt": first, "west.txt": second}), expected=("label",))
    assert list(table) == columns
    assert "east" not in table.get("label", [])


@pytest.mark.parametrize(
    "files",
    [{"001.txt": "Dear Ann\nhow are you", "002.txt": "Hi\nwin"}, {"a.txt": "so good", "b.txt": "bad"}],
)
def test_texts_to_score_are_not_classes(files):
    assert cells(save("inbox", files), lines=True) == {"text": list(files.values()), "file": list(files)}
    with pytest.raises(pusu.PusuError, match="unlabelled texts"):
        pusu.train("inbox")


def test_zip_of_data_files():
    one = {"data/a.csv": TABLE, "__MACOSX/data/._a.csv": "\0", "data/.DS_Store": "\0", "data/": ""}
    assert cells(zipped("one.zip", one)) == {"z": ["1", "2"], "label": ["a", "b"]}
    assert cells(zipped("two.zip", one | {"data/b.csv": "label;z\nc;3\n"}))["z"] == ["1", "2", "3"]
    assert cells(zipped("bare.zip", {"readme": "About it", "collection": TABLE}))["z"] == ["1", "2"]
    assert cells(zipped("lines.zip", {"new.txt": "hi\nbye\n"}), lines=True) == {"text": ["hi", "bye"]}
    pd.DataFrame({"z": [1], "label": ["a"]}).to_excel("book.xlsx", index=False)
    assert cells(zipped("book.zip", {"book.xlsx": Path("book.xlsx").read_bytes()}))["z"] == [1]
    with pytest.raises(pusu.PusuError, match=r"bad.zip.a.csv, line 4 has 3 cells"):
        cells(zipped("bad.zip", {"a.csv": TABLE + "3,a,x\n" + "4,b\n" * 300}), expected=("label",))


def test_a_zip_beside_its_unpacked_file_is_not_read_twice():
    zipped(Path(save("data", {"a.csv": TABLE}), "a.csv.zip"), {"a.csv": TABLE})
    assert cells("data")["z"] == ["1", "2"]


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_class_names_in_a_zip_that_does_not_declare_their_encoding(encoding):
    names = {label.encode(encoding): label for label in ("好评", "差评")}
    stand_ins = {letter * len(name): name for letter, name in zip("XY", names, strict=True)}
    content = Path(zipped("a.zip", {f"{own}/1.txt": "hi" for own in stand_ins})).read_bytes()
    for stand_in, name in stand_ins.items():
        content = content.replace(stand_in.encode(), name)
    save(".", {"a.zip": content})
    assert cells("a.zip", encoding=None if encoding == "utf-8" else encoding)["label"] == ["好评", "差评"]
    if encoding != "utf-8":
        with pytest.raises(pusu.PusuError, match=r"names of the files .*encoding="):
            cells("a.zip")


def test_a_members_name_is_never_a_path(tmp_path):
    os.mkdir("inner")
    os.chdir("inner")
    assert len(cells(zipped("a.zip", {"../up.csv": TABLE, f"{tmp_path}/root.csv": TABLE}))["z"]) == 4
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.zip", "inner"]


def test_archives_that_are_refused(monkeypatch):
    monkeypatch.setattr(archive, "_HARMLESS_BYTES", 2**16)
    whole = Path(zipped("whole.zip", {"a.csv": TABLE})).read_bytes()
    locked = bytearray(whole)
    locked[locked.index(b"PK\1\2") + 8] |= 1  # the flag that marks a member as encrypted
    save(".", {"locked.zip": bytes(locked), "cut.zip": whole[:-30]})
    for name, message in [
        ("locked.zip", "has a password"),
        ("cut.zip", "damaged or cut short"),
        (zipped("empty.zip", {}), "has no files"),
        (zipped("nested.zip", {"whole.zip": whole}), "archive within an archive"),
        (zipped("bomb.zip", {"a.csv": "0" * 2**20}), "over 100 times its size"),
        (zipped("bzip2.zip", {"a.csv": TABLE}, zipfile.ZIP_BZIP2), "not compressed with Deflate"),
    ]:
        with pytest.raises(pusu.PusuError, match=message):
            cells(name)


def test_parquet_through_a_pipe(command):
    pd.DataFrame({"z": [1, 2], "label": ["a", "b"]}).to_parquet("a.parquet")
    with open("a.parquet", "rb") as content:
        command("train", "-", "--target", "label", "-o", "model", stdin=content)
    assert pusu.load("model").rows == 2


def test_being_terminated_leaves_no_copy_of_a_pipe(tmp_path):
    os.mkdir("scratch")
    line = [sys.executable, "-m", "pusu", "train", "-", "--target", "label"]
    environment = os.environ | {"TMPDIR": str(tmp_path / "scratch")}
    with subprocess.Popen(line, stdin=subprocess.PIPE, env=environment) as process:
        process.stdin.write(b"1,a\n" * 2**20)  # more than a pipe holds, so the copying has begun
        process.stdin.flush()
        process.terminate()
        assert process.wait() != 0
    assert os.listdir("scratch") == []


@pytest.fixture
def sorted_by_class():
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=400), "y": np.arange(400) // 200})
    return frame.sample(frac=0.8, random_state=0)


@pytest.mark.parametrize("name", [None, "row"])
def test_pandas_index_is_not_evidence(sorted_by_class, name):
    sorted_by_class.rename_axis(name).to_parquet("a.parquet")
    column = name or "__index_level_0__"
    model = pusu.train("a.parquet", "y")
    assert model.plan.by_name[column].kind == "ignore"
    assert model.estimate.accuracy < 0.6
    assert cells("a.parquet")[column] == sorted_by_class.index.tolist()
    assert pusu.train("a.parquet", "y", columns={column: "number"}).estimate.accuracy > 0.9


def test_a_real_column_in_the_index_is_evidence_or_the_target(sorted_by_class):
    frame = sorted_by_class.assign(shop=sorted_by_class["y"] + 7, city=["P", "L"] * 160)
    frame.set_index(["shop", "city", "y"]).to_parquet("a.parquet")
    assert {column.name for column in pusu.train("a.parquet", "y").plan.used} == {"x", "shop", "city"}


def test_an_index_that_only_the_metadata_holds():
    pd.DataFrame({"x": list("abc")}, pd.RangeIndex(10, 16, 2, name="id")).to_parquet("a.parquet")
    assert cells("a.parquet") == {"x": ["a", "b", "c"], "id": [10, 12, 14]}


def test_only_some_files_have_an_index():
    frame = pd.DataFrame({"text": ["so good", "so bad", "not bad"], "label": ["a", "b", "a"]})
    frame.to_parquet("a.parquet")
    frame.iloc[[2, 0, 1]].to_parquet("b.parquet")
    assert cells("a.parquet", "b.parquet")["__index_level_0__"] == [None, None, None, 2, 0, 1]
    assert pusu.train(["b.parquet", "a.parquet"]).rows == 6


@pytest.mark.parametrize("target", ["last", "3", "-1"])
def test_a_target_by_position_rules_out_a_file_for_each_class(target):
    save("days", {"jan.txt": "sunny hot no\nrain mild yes\n", "feb.txt": "rain hot no\nsunny cool yes\n"})
    assert pusu.train("days", target).classes == ["no", "yes"]


def test_a_header_with_the_target_rules_out_a_file_for_each_class():
    save("t", {"a.txt": "text, label\ngood film, pos\nbad one, neg\n", "b.txt": "label, text\npos, fine\n"})
    assert pusu.train("t", "label").classes == ["neg", "pos"]


@pytest.mark.parametrize("pack", [save, zipped])
@pytest.mark.parametrize("ending", [".txt", "/pos/a.txt"])
def test_splits_are_not_classes(pack, ending):
    texts = ["a good film\nfine\n", "so dull\nnot good at all\n"]
    with pytest.raises(pusu.PusuError, match=r"splits, not of classes.*such as \S*train"):
        pusu.train(pack("splits", {f"train{ending}": texts[0], f"test{ending}": texts[1]}))
    classes = pack("classes", {f"train{ending}": texts[0], f"bus{ending}": texts[1]})
    assert pusu.train(classes).classes == ["bus", "train"]


def test_a_readme_beside_the_folder_that_holds_the_classes():
    files = {"README": "about it", "reviews/pos/a.txt": "good", "reviews/neg/a.txt": "bad"}
    assert cells(zipped("reviews.zip", files)) == {"text": ["bad", "good"], "label": ["neg", "pos"]}
    files = {"README": "about it", "data/a.data": "x,y\n1,p\n", "data/b.data": "x,y\n2,q\n"}
    assert cells(zipped("tables.zip", files)) == {"x": ["1", "2"], "y": ["p", "q"]}


@pytest.mark.parametrize(
    ("encoding", "text"), [("cp1252", "José"), ("utf-16-le", "Москва"), ("iso2022_jp", "東京")]
)
@pytest.mark.parametrize(("name", "header"), [("{}/1.txt", ""), ("{}.txt", ""), ("{}.csv", "text\n")])
def test_among_several_files_the_encoding_is_for_those_that_need_it(encoding, text, name, header):
    texts = {"a": ("café", "utf-8"), "b": (text, encoding), "c": ("tea", "ascii"), "d": ("thé", "utf-16")}
    save(
        "mixed", {name.format(k): f"{header}{own}\n{own}s".encode(codec) for k, (own, codec) in texts.items()}
    )
    read = "\n".join(cells("mixed", encoding=encoding)["text"])
    assert read.split() == [own + end for own, _ in texts.values() for end in ("", "s")]


def test_the_file_in_doubt_is_named():
    save("mixed", {"pos/a.txt": "très bon", "neg/z.txt": "José".encode("cp1252")})
    with pytest.raises(pusu.PusuError, match=r"z\.txt, line 1 is not UTF-8"):
        cells("mixed")
