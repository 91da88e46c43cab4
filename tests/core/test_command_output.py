"""Where a command's output goes, and what happens when it cannot, as real processes."""

import csv
import json
import os
import pty
import select
import signal
import subprocess
import sys
import time

import pytest

import pusu

PUSU = [sys.executable, "-m", "pusu"]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full or epoll")
PRINTING = [
    ["--help"],
    ["inspect", "model"],
    ["evaluate", "model", "rows.csv", "--json"],
    ["predict", "model", "rows.csv"],
    ["predict", "model", "rows.csv", "--format", "jsonl"],
    ["explain", "model", "--text", "prize"],
]


@pytest.fixture(autouse=True)
def model(tmp_path):
    (tmp_path / "rows.csv").write_text("message,label\nwin a free prize,spam\nsee you at lunch,ham\n")
    pusu.train(tmp_path / "rows.csv", "label").save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def start(tmp_path):
    """Starts `pusu` with a temporary folder of its own, `tmp`. `prelude` is Python that runs first."""
    (tmp_path / "tmp").mkdir()

    def run(*arguments, prelude="", **streams):
        line = [sys.executable, "-c", f"{prelude}\nfrom pusu.cli import main\nmain()", *arguments]
        environment = os.environ | {"TMPDIR": str(tmp_path / "tmp")}
        return subprocess.Popen(line, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, **streams)

    return run


def ending(process):
    """Its standard error, and its status."""
    return process.communicate(timeout=120)[1].decode(), process.returncode


def closing(descriptor):
    return {"preexec_fn": lambda: os.close(descriptor)}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_json_lines_give_the_cells_untouched_and_steer_no_terminal(tmp_path):
    cells = ["=1+1", "'+ve", "\x1b]0;owned\x07", "\x7f", "\x9b2J\u202e好", "00001"]
    with open(tmp_path / "new.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["message", "@\x9b"], *zip(cells, cells, strict=True)])
    screen, terminal = pty.openpty()
    line = [*PUSU, "predict", "model", "new.csv", "--format", "jsonl"]
    subprocess.run(line, cwd=tmp_path, stdout=terminal, check=True)
    shown = b""
    while shown.count(b"\n") < len(cells):
        shown += os.read(screen, 2**16)
    assert not set(shown.decode()) & set("\x1b\x07\x7f\x9b\u202e")
    records = map(json.loads, shown.splitlines())
    assert [(record["message"], record["@\x9b"]) for record in records] == [(cell, cell) for cell in cells]


def test_a_format_and_a_file_name_must_agree(command, tmp_path):
    for name in ("out", "out.ndjson"):
        command("predict", "model", "--text", "prize", "--format", "jsonl", "-o", name)
        assert json.loads((tmp_path / name).read_text())["predicted"] == "spam"
    refusal = command("predict", "model", "rows.csv", "--format", "jsonl", "-o", "out.csv", status=2)
    assert "End the name in .jsonl, or leave --format out" in refusal.stderr
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize(
    ("rows", "columns", "message"), [(1_048_576, 2, "1,048,576 rows"), (1, 16_382, "16,385 columns")]
)
def test_too_much_for_excel_is_refused_before_scoring(start, tmp_path, rows, columns, message):
    header = ",".join(["message", *(f"c{at}" for at in range(columns - 1))])
    (tmp_path / "big.csv").write_text(f"{header}\n" + ("hi" + ",1" * (columns - 1) + "\n") * rows)
    no_scoring = "import pusu.model.scorer; del pusu.model.scorer.Scorer.read"
    error, status = ending(start("predict", "model", "big.csv", "-o", "out.xlsx", prelude=no_scoring))
    assert status == 2 and message in error


@linux_only
@pytest.mark.parametrize("arguments", PRINTING, ids=" ".join)
def test_standard_output_that_cannot_be_written(start, arguments):
    message = "Error: Cannot write to standard output: {}. Send it somewhere else.\n"
    assert ending(start(*arguments, **closing(1))) == (message.format("it is closed"), 2)
    with open("/dev/full", "w") as full:
        assert ending(start(*arguments, stdout=full)) == (message.format("No space left on device"), 2)
    reader, writer = os.pipe()
    os.close(reader)
    assert ending(start(*arguments, stdout=writer)) == ("", 0)


def test_work_that_prints_no_result_needs_no_standard_output(command, model, tmp_path):
    command("predict", "model", "rows.csv", "-o", "out.csv", **closing(1))
    assert len((tmp_path / "out.csv").read_bytes().splitlines()) == 3
    assert "Saved model." in command("learn", "model", "rows.csv", **closing(1)).stderr
    assert pusu.load(model).rows == 4


def test_closed_standard_input_is_empty(command):
    assert "standard input is empty" in command("predict", "model", "-", status=2, **closing(0)).stderr


def test_closed_standard_error_loses_only_the_remarks(command):
    printed = command("predict", "model", "--text", "qqq", **closing(2)).stdout
    assert printed.splitlines()[1:] == ["qqq,ham,0.5,0.5"]
    assert command("inspect", "absent", status=2, **closing(2)).stdout == ""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_leaves_no_copy_of_a_pipe(start, tmp_path, number):
    defaults = "import signal as s; s.signal(s.SIGHUP, s.SIG_DFL); s.signal(s.SIGINT, s.default_int_handler)"
    process = start("train", "-", "--target", "label", stdin=subprocess.PIPE, prelude=defaults)
    process.stdin.write(b"message,label\n" * 100_000)  # more than a pipe holds, so the copying has begun
    process.send_signal(number)
    assert ending(process) == ("", 128 + number)
    assert not list(tmp_path.glob("tmp/*"))


def test_sigterm_leaves_no_draft(start, tmp_path):
    (tmp_path / "many.csv").write_text("message\n" + "free lunch\n" * 500_000)
    process = start("predict", "model", "many.csv", "-o", "out.xlsx")
    wait_until(lambda: list(tmp_path.glob("tmp/*/*")))
    assert list(tmp_path.glob(".out.xlsx.*"))
    process.terminate()
    assert ending(process)[1] == 143
    assert not [*tmp_path.glob("*out.xlsx*"), *tmp_path.glob("tmp/*")]


def test_sigterm_does_not_wait_for_a_reader(start, tmp_path):
    (tmp_path / "many.csv").write_text("message\n" + "free lunch\n" * 50_000)
    with start("predict", "model", "many.csv", "--format", "jsonl", stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(timeout=60) == 143


def test_sigterm_during_a_finaliser_is_not_lost(start):
    prelude = """
import signal, time, pusu.api
class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)
def load(path):
    Finalised()
    time.sleep(60)
pusu.api.load = load
"""
    assert ending(start("inspect", "model", prelude=prelude)) == ("", 143)


def test_sigterm_while_a_thread_starts_does_not_hang(start):
    prelude = """
import concurrent.futures, signal, threading, pusu.api
def start_and_signal(thread, start=threading.Thread.start):
    start(thread)
    signal.raise_signal(signal.SIGTERM)
threading.Thread.start = start_and_signal
pool = concurrent.futures.ThreadPoolExecutor()
pusu.api.load = lambda path: pool.submit(int)
"""
    assert ending(start("inspect", "model", prelude=prelude)) == ("", 143)


def test_arguments_are_not_expanded_on_windows(start):
    as_on_windows = """
import os, types, click.core
click.core.os = types.SimpleNamespace(**vars(os) | {"name": "nt"})
"""
    for text in ("*", "$TMPDIR"):
        process = start("predict", "model", "--text", text, prelude=as_on_windows, stdout=subprocess.PIPE)
        assert process.communicate()[0].decode().splitlines()[1].startswith(f"{text},")


def test_pusu_expands_paths_itself(command, model, tmp_path):
    (tmp_path / "model2").write_bytes(model.read_bytes())
    at_home = {"env": os.environ | {"HOME": str(tmp_path)}}
    command("merge", "model*", "-o", "~/both", **at_home)
    assert json.loads(command("inspect", "~/both", "--json", **at_home).stdout)["rows"] == 4


@linux_only
def test_a_closed_pipe_on_windows_is_a_quiet_stop(start):
    """There it is the error EINVAL, which on Linux comes from writing to an epoll descriptor."""
    as_on_windows = """
import sys, click
sys.platform = "win32"
import pusu.cli
sys.platform = "linux"
"""
    with select.epoll() as invalid:
        assert ending(start("inspect", "model", prelude=as_on_windows, stdout=invalid.fileno())) == ("", 0)
        assert "Invalid argument" in ending(start("inspect", "model", stdout=invalid.fileno()))[0]
