"""`pusu filter` adds one header, and never loses a message."""

import re
import subprocess
import sys
from email import message_from_bytes, policy

import pytest

import pusu
from pusu.io.mail.verdict import stamped

VERDICT = b"X-Pusu: spam; probability=0.5000"
ENVELOPE = b"From a@example.org Mon Jan  1 00:00:00 2024\n"
MESSAGE = b"Subject: hello\r\n\r\ncasino jackpot \xff\x00\r\nno line end"


def filtered(model_file, message, *python_options):
    line = [sys.executable, *python_options, "-m", "pusu", "filter", model_file]
    return subprocess.run(line, input=message, capture_output=True, check=True)


def test_the_message_is_copied_with_a_verdict(model, tmp_path):
    verdict, rest = filtered(tmp_path / "mail.pusu", MESSAGE).stdout.split(b"\r\n", 1)
    assert (
        verdict.decode() == f"X-Pusu: spam; probability={model.classify(MESSAGE).probabilities['spam']:.4f}"
    )
    assert rest == MESSAGE


def test_nothing_heavy_is_imported(model, tmp_path, monkeypatch):
    monkeypatch.delenv("PUSU_KERNELS", raising=False)
    done = filtered(tmp_path / "mail.pusu", b"Subject: hello\n\ncasino", "-X", "importtime")
    assert done.stdout.startswith(b"X-Pusu")
    assert not re.findall(rb"\| +(pyarrow|rich|numba|scipy|pandas|chardet)\n", done.stderr)


@pytest.mark.parametrize("name", ["missing.pusu", "damaged.pusu", "table.pusu", "."])
def test_any_failure_passes_the_message_on(name, model, tmp_path):
    (tmp_path / "damaged.pusu").write_bytes((tmp_path / "mail.pusu").read_bytes()[:-40])
    pusu.train({"age": [1.5, 2.5, 8.5, 9.5]}, list("aabb")).save(tmp_path / "table.pusu")
    done = filtered(tmp_path / name, MESSAGE)
    assert done.stdout == MESSAGE
    assert b"no verdict" in done.stderr


@pytest.mark.parametrize("arguments", [[], ["mail.pusu", "--loud"], ["mail.pusu", "other"]])
def test_a_mistyped_command_passes_the_message_on_too(arguments):
    line = [sys.executable, "-m", "pusu", "filter", *arguments]
    done = subprocess.run(line, input=MESSAGE, capture_output=True)
    assert (done.stdout, done.returncode) == (MESSAGE, 2)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (ENVELOPE + b"A: b\n\nc", ENVELOPE + b"%b\nA: b\n\nc"),
        (ENVELOPE + b"A: b\r\n\r\nc", ENVELOPE + b"%b\r\nA: b\r\n\r\nc"),
        (b"x-pusu : ham;\n\tmore\nA: b\nX-Pusu: ham\n\nX-Pusu: quoted", b"%b\nA: b\n\nX-Pusu: quoted"),
        (b"A: b\nno colon\n\r\nX-Pusu: ham\n\nc", b"%b\nA: b\nno colon\n\r\n\nc"),
        (b"A: b\nX-Pusu: ham", b"%b\nA: b\n"),
        (b" indented\nA: b\n\nc", b" indented\n%b\nA: b\n\nc"),
        (b"\nX-Pusu: in the body", b"%b\n\nX-Pusu: in the body"),
    ],
)
def test_where_the_header_goes_and_forged_ones_go(message, expected):
    assert stamped(message, "spam", 0.5) == expected % VERDICT


@pytest.mark.parametrize("label", ["垃圾邮件", "a\nBcc: b@example.org", "spam; not", "=?utf-8?q?spam?="])
def test_a_class_name_stays_text(label):
    raw = stamped(b"A: b\n\nc", label, 0.5)
    assert raw.isascii() and raw.count(b"\n") == 3 and raw.count(b";") == 1
    assert message_from_bytes(raw, policy=policy.default)["X-Pusu"] == f"{label} ; probability=0.5000"
