"""The command line, as real processes."""

import csv
import json
import os
import pty
import resource
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from rich.cells import cell_len

import pusu

PUSU = [sys.executable, "-m", "pusu"]


@pytest.fixture
def spam(tmp_path):
    table = {
        "message": ["win a prize", "free prize now", "see you at lunch", "lunch is at one"],
        "label": ["spam", "spam", "ham", "ham"],
    }
    pusu.train(table, "label").save(tmp_path / "spam.pusu")
    return tmp_path / "spam.pusu"


def test_train_inspect_and_evaluate(command, examples):
    penguins = examples / "penguins.csv"
    trained = json.loads(command("train", penguins, "--target", "species", "--json").stdout)
    assert (trained["rows"], trained["classes"]) == (344, ["Adelie", "Chinstrap", "Gentoo"])
    assert trained["columns"]["island"] == "categorical" and trained["estimate"]["accuracy"] > 0.95
    assert json.loads(command("inspect", "penguins.pusu", "--json").stdout)["columns"] == trained["columns"]
    result = json.loads(command("evaluate", "penguins.pusu", penguins, "--json").stdout)
    assert result["rows"] == 344 and result["baseline_accuracy"] == 152 / 344 and result["log_loss"] < 0.1
    assert "Confusion matrix" in command("evaluate", "penguins.pusu", penguins).stdout
    assert "Saved penguins-2.pusu" in command("train", penguins, "--target", "species", "--plain").stderr


def test_tables_line_up_in_chinese(command, examples):
    command("train", examples / "textbook" / "computers.csv", "--target", "性能强弱", "-o", "model")
    lines = command("inspect", "model").stdout.splitlines()
    start = next(number for number, line in enumerate(lines) if line.startswith("CPU核心数:"))
    assert len({cell_len(line) for line in lines[start + 1 : start + 6]}) == 1 and "四核心" in "".join(
        lines[start : start + 6]
    )


def test_predict_keeps_the_cells_and_says_what_it_could_not_read(command, spam):
    done = command(
        "predict", spam, "-", input="id,message,predicted\n00001,free prize,old\n00002,zzz,\n00003,qqq,\n"
    )
    header, *rows = csv.reader(done.stdout.splitlines())
    assert header == ["id", "message", "predicted_input", "predicted", "p_ham", "p_spam"]
    assert [row[:4] for row in rows] == [
        ["00001", "free prize", "old", "spam"],
        ["00002", "zzz", "", "ham"],
        ["00003", "qqq", "", "ham"],
    ]
    assert "2 of 3 rows had no known evidence" in done.stderr and "'message' were unseen" in done.stderr


@pytest.mark.parametrize(
    ("ending", "read"),
    [
        ("parquet", pd.read_parquet),
        ("xlsx", lambda path: pd.read_excel(path, engine="openpyxl")),
        ("jsonl", lambda path: pd.read_json(path, lines=True)),
    ],
)
def test_predict_writes_each_format(command, spam, tmp_path, ending, read):
    (tmp_path / "new.txt").write_text("free prize, now\n=lunch 午饭\n", "utf-8")
    command("predict", spam, "new.txt", "-o", f"out.{ending}", "--min-confidence", 0.9)
    assert read(tmp_path / f"out.{ending}").iloc[:, :2].fillna("").values.tolist() == [
        ["free prize, now", "spam"],
        ["=lunch 午饭", ""],
    ]


def test_an_option_is_not_taken_for_the_name_of_the_output(command, examples, tmp_path):
    done = command("train", examples / "penguins.csv", "--target", "species", "-o", "--plain", status=2)
    assert "--plain is an option" in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(os.environ.get("PUSU_KERNELS") == "compiled", reason="every kernel is compiled")
def test_learning_from_a_file_does_not_load_scipy(spam, tmp_path):
    (tmp_path / "new.txt").write_text("free prize\n")
    line = [sys.executable, "-X", "importtime", *PUSU[1:], "learn", spam, tmp_path / "new.txt"]
    done = subprocess.run([*line, "--label", "spam"], capture_output=True, text=True)
    assert "Learned 1 row" in done.stdout
    assert "scipy" not in {line.split()[-1] for line in done.stderr.splitlines()}


@pytest.mark.skipif(os.environ.get("PUSU_KERNELS") == "compiled", reason="every kernel is compiled")
def test_one_message_loads_neither_numba_nor_pandas(spam):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *PUSU[1:], "predict", spam, "--text", "free prize"],
        capture_output=True,
        text=True,
    )
    assert ",spam," in done.stdout
    assert not {line.split()[-1] for line in done.stderr.splitlines()} & {
        "numba",
        "pandas",
        "scipy",
        "sklearn",
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "data.csv", "--target", "lable"], "Did you mean 'label'?"),
        (["train", "data.csv", "--target", "label", "-o", "./data.csv"], "also an input"),
        (["train", "absent.csv", "--target", "label"], "absent.csv"),
        (["train", "data.csv", "--target", "label", "--prior", "1,x"], "Cannot read the prior"),
        (["predict", "spam.pusu", "data.csv", "-o", "data.csv"], "also an input"),
        (["predict", "data.csv", "spam.pusu"], "not a pusu model"),
        (["predict", "spam.pusu"], "Give either DATA"),
        (["predict", "spam.pusu", "--set", "mesage=hi"], "Did you mean 'message'?"),
        (["learn", "spam.pusu", "--text", "hi", "--label", "spma"], "--new-class"),
        (["learn", "spam.pusu", "--text", "hi"], "--label"),
        (["unlearn", "spam.pusu", "--text", "never seen", "--label", "ham"], "not learned"),
    ],
)
def test_a_mistake_exits_2_and_changes_nothing(command, spam, tmp_path, arguments, message):
    (tmp_path / "data.csv").write_text("message,label\nhello there,a\ngood bye,b\n")
    before = [path.read_bytes() for path in (spam, tmp_path / "data.csv")]
    assert message in command(*arguments, status=2).stderr
    assert [path.read_bytes() for path in (spam, tmp_path / "data.csv")] == before


def test_head_ends_quietly(spam, tmp_path):
    (tmp_path / "many.csv").write_text("message\n" + "free lunch\n" * 50_000)
    with subprocess.Popen(
        [*PUSU, "predict", spam, tmp_path / "many.csv"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.readline().startswith(b"message,predicted")
        process.stdout.close()
        assert (b"Error" in process.stderr.read(), process.wait()) == (False, 0)


@pytest.mark.parametrize(
    "verb",
    [
        ["inspect"],
        ["inspect", "--json"],
        ["predict", "data.csv"],
        ["evaluate", "data.csv"],
        ["learn", "data.csv"],
    ],
    ids=" ".join,
)
def test_escapes_in_data_never_reach_the_terminal(tmp_path, verb):
    nasty = "\x1b]0;owned\x07\x9b[bold]"
    pd.DataFrame({f"x{nasty}": [nasty, "v"], "y": [f"a{nasty}", "b"]}).to_csv(
        tmp_path / "data.csv", index=False
    )
    pusu.train(tmp_path / "data.csv", "y").save(tmp_path / "model")
    screen, terminal = pty.openpty()
    subprocess.run(
        [*PUSU, verb[0], "model", *verb[1:]], cwd=tmp_path, stdout=terminal, stderr=terminal, check=True
    )
    shown = os.read(screen, 2**16).decode()
    assert shown and not any(part in shown for part in ("\x1b]", "\x07", "\x9b"))


def test_learn_unlearn_and_merge(command, spam):
    original = spam.read_bytes()
    assert "1 of 1 of them right" in command("learn", spam, "--text", "cheap pills", "--label", "Spam").stdout
    assert (
        "the new class 'work'"
        in command("learn", spam, "--text", "agenda", "--label", "work", "--new-class").stdout
    )
    command("merge", spam, spam, "-o", "twice")
    assert json.loads(command("inspect", "twice", "--json").stdout)["class_rows"] == [4, 6, 2]
    command("unlearn", spam, "--text", "agenda", "--label", "work")
    command("unlearn", spam, "--text", "cheap pills", "--label", "spam")
    assert spam.read_bytes() == original


def test_tuning_goes_stale(command, examples):
    penguins = examples / "penguins.csv"
    command("train", penguins, "--target", "species", "-o", "model")
    assert "afresh" not in command("learn", "model", penguins).stderr
    assert "afresh" in command("learn", "model", penguins).stderr
    assert "stale" in command("inspect", "model").stdout


def test_twenty_learners_at_once_all_count(spam):
    lines = [[*PUSU, "learn", spam, "--text", f"word{number}", "--label", "ham"] for number in range(20)]
    assert [
        process.wait() for process in [subprocess.Popen(line, stdout=subprocess.DEVNULL) for line in lines]
    ] == [0] * 20
    assert pusu.load(spam).rows == 24


def test_a_killed_learn_leaves_the_old_model_or_the_new(command, tmp_path):
    model = tmp_path / "model"
    pusu.train([f"word{number} shared" for number in range(200_000)], [0, 1] * 100_000, plain=True).save(
        model
    )
    rows = 200_000
    for delay in (0, 0.0005, 0.002, 0.01):
        drafts = set(tmp_path.glob(".*.tmp"))
        with subprocess.Popen(
            [*PUSU, "learn", model, "--text", "new", "--label", "1"], stdout=subprocess.DEVNULL
        ) as process:
            while process.poll() is None and not set(tmp_path.glob(".*.tmp")) - drafts:
                pass
            time.sleep(delay)
            process.send_signal(signal.SIGKILL)
        before, rows = rows, pusu.load(model).rows
        assert rows in (before, before + 1)
    command("learn", model, "--text", "new", "--label", "1", timeout=120)
    assert pusu.load(model).rows == rows + 1


def test_a_full_disk_leaves_the_old_model(command, spam, tmp_path):
    before = spam.read_bytes()
    done = command(
        "learn",
        spam,
        "--text",
        "hi",
        "--label",
        "ham",
        status=2,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
    )
    assert (
        "Nothing was changed" in done.stderr
        and spam.read_bytes() == before
        and not list(tmp_path.glob(".*.tmp"))
    )


def test_a_file_of_messages_can_be_learned_under_one_label(command, spam, tmp_path):
    (tmp_path / "missed.txt").write_text("cheap pills, cheap\nhot offer\n")
    assert "Learned 2 rows" in command("learn", spam, "missed.txt", "--label", "spam").stdout


def test_a_piped_table_without_the_text_is_not_read_as_messages(command, spam):
    assert (
        "lacks the column 'message'"
        in command("predict", spam, "-", input="id,body\n1,win now\n2,see you\n", status=2).stderr
    )


def test_a_model_never_replaces_a_data_file(command, examples, tmp_path):
    (tmp_path / "other.csv").write_text("a,b\n")
    command("train", examples / "penguins.csv", "--target", "species", "-o", "other.csv", status=2)
    assert (tmp_path / "other.csv").read_text() == "a,b\n"
