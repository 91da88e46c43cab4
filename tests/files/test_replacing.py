"""A file is replaced only by one of its own kind, and is no more readable than the data that it came from."""

import os
import pickle
import stat
import zipfile
from pathlib import Path

import pyarrow as pa
import pytest

import pusu
from pusu.io import atomic
from pusu.io.privacy import Privacy
from pusu.io.writers import write_tables
from pusu.model.format import MODEL_FILE

ROWS = "colour,ripe\n" + "red,yes\ngreen,no\n" * 2
TABLE = pa.table({"a": ["x,\ty\n", "\0"], "b": [1, 2]})
ENDINGS = ["csv", "tsv", "jsonl", "parquet", "xlsx"]
FOREIGN = {
    "json": b'{\n  "a": 1,\n  "b": 2\n}\n',
    "xls": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600),
    "html": b"<!doctype html>\n<html><head><title>On pusu</title></head></html>\n",
    "prose": b"Dear Ann,\nthe figures follow.\nYours, as ever, Bob\n",
    "safetensors": b'\x30\0\0\0\0\0\0\0{"__metadata__":{"format":"pt"}}',
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder, with rows that all may read, the same rows in private, and a model."""
    monkeypatch.chdir(tmp_path)
    umask = os.umask(0o022)
    pusu.train(data("open.csv"), "ripe").save("model")
    data("private.csv", 0o600)
    yield
    os.umask(umask)


def data(name, mode=0o644):
    (path := Path(name)).parent.mkdir(exist_ok=True)
    path.write_text(ROWS)
    path.chmod(mode)
    return path


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def saved_mode(model):
    Path("saved").unlink(missing_ok=True)
    model.save("saved")
    return mode_of("saved")


def one_of_each_kind():
    for ending in ENDINGS:
        write_tables([TABLE], f"own.{ending}")
    with zipfile.ZipFile("letter.docx", "w") as archive:
        archive.writestr("word/document.xml", "<w/>")
    paths = {ending: f"own.{ending}" for ending in ENDINGS} | {"model": "model", "docx": "letter.docx"}
    return FOREIGN | {kind: Path(path).read_bytes() for kind, path in paths.items()}


@pytest.mark.parametrize("kind", ["model", *ENDINGS])
def test_content_decides_what_is_replaced(kind):
    target = Path(f"out.{kind}")
    write = pusu.load("model").save if kind == "model" else lambda path: write_tables([TABLE[1:]], path)
    for found, content in (one_of_each_kind() | {"empty": b""}).items():
        target.write_bytes(content)
        inode = target.stat().st_ino
        if found in (kind, "empty"):
            write(target)
            assert target.stat().st_ino != inode
        else:
            with pytest.raises(pusu.PusuError, match="would destroy it"):
                write(target)
            assert target.read_bytes() == content


@pytest.mark.parametrize(
    "content",
    [b"a;b\r\n1,5;2\r\n", "é,b\n1,2\n".encode("utf-16"), b"\xe9\n1\n", b"a,b\n" + b'1,"x\ny"\n' * 20_000],
    ids=["semicolons", "UTF-16", "one column", "long"],
)
def test_a_table_that_another_program_saved_is_replaced(content):
    Path("out.csv").write_bytes(content)
    write_tables([pa.table({"new": [1], "b": [2]})], "out.csv")
    assert Path("out.csv").read_text("utf-8-sig") == "new,b\n1,2\n"


@pytest.mark.parametrize("kept", [12, 100, -1])
def test_a_damaged_model_is_replaced(kept):
    Path("damaged").write_bytes(Path("model").read_bytes()[:kept])
    pusu.load("model").save("damaged")
    assert pusu.load("damaged").rows == 4


@pytest.mark.parametrize(
    ("arguments", "kind", "name"),
    [
        (["train", "empty.csv", "--target", "ripe"], "json", "out.json"),
        (["merge", "empty.csv", "empty.csv"], "xls", "out.xls"),
        (["report", "model", "empty.csv"], "model", "out.html"),
        (["report", "model", "empty.csv"], "csv", "out.csv"),
        (["report", "model", "empty.csv"], "html", "out.html"),
        (["predict", "model", "empty.csv"], "model", "out.csv"),
    ],
)
def test_a_command_refuses_before_it_reads_the_data(command, arguments, kind, name):
    Path("empty.csv").touch()  # which would be an error of its own
    Path(name).write_bytes(content := one_of_each_kind()[kind])
    assert f"{name} is not a" in command(*arguments, "-o", name, status=2).stderr
    assert Path(name).read_bytes() == content


def test_a_report_replaces_a_report_and_keeps_its_data_private(command):
    command("report", "model", "open.csv")
    assert mode_of("report.html") == 0o644
    command("report", "model", "private.csv")
    assert mode_of("report.html") == 0o600 and "private.csv" in Path("report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("given", "expected"), [(0o600, 0o600), (0o400, 0o600), (0o640, 0o640), (0o644, 0o644), (0o777, 0o644)]
)
def test_a_model_is_no_more_readable_than_its_data(given, expected):
    assert saved_mode(pusu.train(data("rows.csv", given), "ripe")) == expected


def test_privacy_follows_the_rows_in_python():
    private, public = pusu.train("private.csv", "ripe"), pusu.load("model")
    private.save("private")
    Path("link.csv").symlink_to("private.csv")
    for model in (
        pusu.train(["open.csv", "private.csv"], "ripe"),
        pusu.train("*.csv", "ripe"),
        pusu.train("link.csv", "ripe"),
        pusu.train("open.csv", like="private"),
        pusu.load("model").learn("private.csv"),
        pusu.load("private"),
        pickle.loads(pickle.dumps(private)),
        public + private,
        sum([private, public]),
    ):
        assert saved_mode(model) == 0o600
    public.evaluate("private.csv")
    assert saved_mode(public.learn("open.csv").unlearn("private.csv")) == 0o644


def test_folders_count():
    data("rows/a.csv")
    assert saved_mode(pusu.train("rows", "ripe")) == 0o644
    data("rows/b.csv", 0o600)
    assert saved_mode(pusu.train("rows", "ripe")) == 0o600
    data("closed/a.csv").parent.chmod(0o700)
    assert saved_mode(pusu.train("closed", "ripe")) == saved_mode(pusu.train("closed/a.csv", "ripe")) == 0o600
    pusu.train("closed/a.csv", "ripe").save("closed/model")
    assert mode_of("closed/model") == 0o644


def test_another_group_is_not_let_in():
    groups = {os.getegid() + 1} if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
    if not groups:
        pytest.skip("the user is in only one group")
    os.chown(data("team.csv", 0o640), -1, team := groups.pop())
    model = pusu.train("team.csv", "ripe")
    assert saved_mode(model) == 0o600
    os.chown("model", -1, team)
    model.save("model")
    assert (mode_of("model"), os.stat("model").st_gid) == (0o640, team)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_a_replaced_file_keeps_its_mode(mode):
    os.chmod("model", mode)
    pusu.train("open.csv", "ripe").save("model")
    assert mode_of("model") == mode


@pytest.mark.parametrize("name", ["model", "new"])
def test_the_draft_is_private_from_the_start(monkeypatch, name):
    modes, real_open = [], os.open

    def watched_open(*arguments):
        modes.append(mode_of(descriptor := real_open(*arguments)))
        return descriptor

    monkeypatch.setattr(os, "open", watched_open)
    with atomic.replacing(name, MODEL_FILE, Privacy.of(["private.csv"])) as draft:
        assert [*modes, mode_of(draft)] == [0o600, 0o600]


def test_privacy_follows_the_rows_on_the_command_line(command):
    command("train", "private.csv", "--target", "ripe", "-o", "trained")
    command("merge", "model", "trained", "-o", "merged")
    command("predict", "model", "private.csv", "-o", "of-rows.csv")
    command("predict", "trained", "open.csv", "-o", "of-model.xlsx")
    command("train", "-", "--target", "ripe", "-o", "piped", input=ROWS)
    with open("open.csv") as rows:
        command("predict", "model", "-", "-o", "redirected.csv", stdin=rows)
    command("learn", "model", "--set", "colour=red", "--label", "yes")
    assert mode_of("model") == mode_of("redirected.csv") == 0o644
    assert "Fewer users can now read" in command("learn", "model", "private.csv").stderr
    assert set(map(mode_of, ["trained", "merged", "of-rows.csv", "of-model.xlsx", "piped", "model"])) == {
        0o600
    }


def test_a_model_that_a_reader_has_open_is_replaced_once_it_is_closed(monkeypatch):
    """As on Windows, where that is a PermissionError."""
    refusals, real_replace = 2, os.replace

    def replace(draft, target):
        nonlocal refusals
        if (refusals := refusals - 1) >= 0:
            raise PermissionError(13, "Access is denied")
        real_replace(draft, target)

    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr(atomic, "_RETRY_SECONDS", (0, 0, 0))
    pusu.load("model").learn("open.csv").save("model")
    refusals = 100
    with pytest.raises(pusu.PusuError, match=r"Access is denied\. Nothing was changed"):
        pusu.load("model").learn("open.csv").save("model")
    assert pusu.load("model").rows == 8 and not list(Path().glob(".*.tmp"))
