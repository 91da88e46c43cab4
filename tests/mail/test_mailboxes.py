"""Mail in files and folders, in each verb and in Python."""

import csv
import email
import gzip
import io
import mailbox
import os
import shutil
import subprocess
import sys

import pytest

import pusu
from pusu.io.files import messages

COLUMNS = ["subject", "sender", "headers", "links", "attachments", "body"]


def mbox(path, raws):
    box = mailbox.mbox(path)
    for raw in raws:
        box.add(raw)
    box.close()
    return path


def maildir(path, raws):
    box = mailbox.Maildir(path)
    for raw in raws:
        box.add(raw)
    delivered = next((path / "new").iterdir())
    delivered.rename(path / "cur" / delivered.name)
    (path / "tmp" / "1700.M1.host").write_bytes(raws[0])
    (path / "dovecot.index.cache").write_bytes(b"\x01\x00\xff\xfe")
    (path / "dovecot-uidlist").write_text("3 V1700 N5\n")


def numbered_files(path, raws):
    path.mkdir()
    for number, raw in enumerate(raws):
        (path / f"{number:05}.7c53336b").write_bytes(b"From a@example.org  Mon Jan  1 00:00:00 2024\n" + raw)


def compressed(path, raws):
    path.with_suffix(".mbox.gz").write_bytes(gzip.compress(mbox(path, raws).read_bytes()))
    path.unlink()


def predictions(done):
    return list(csv.DictReader(io.StringIO(done.stdout)))


@pytest.mark.parametrize("store", [mbox, maildir, numbered_files, compressed])
@pytest.mark.parametrize("given", ["folder", "each", "zip"])
def test_every_layout_gives_the_same_rows(store, given, letters, model, tmp_path):
    (folder := tmp_path / "mail").mkdir()
    for label, raws in letters.items():
        store(folder / label, raws)
    data = {"folder": folder, "each": folder / "*", "zip": shutil.make_archive(folder, "zip", folder)}[given]
    trained = pusu.train(data)
    assert (trained.rows, trained.classes, list(trained.columns)) == (8, ["ham", "spam"], COLUMNS)
    assert trained.classify("casino").probabilities == pytest.approx(model.classify("casino").probabilities)
    assert model.evaluate(data).learned == 8


def test_a_maildir_and_its_hidden_junk_folder_are_two_classes(letters, tmp_path):
    maildir(tmp_path / "Inbox", letters["ham"])
    maildir(tmp_path / "Inbox" / ".Junk", letters["spam"])
    trained = pusu.train([tmp_path / "Inbox", tmp_path / "Inbox" / ".Junk"])
    assert (trained.rows, trained.classes) == (8, ["Inbox", "Junk"])


def test_no_column_is_guessed_away_from_two_messages(letters):
    trained = pusu.train([letters["ham"][0], letters["spam"][0]], ["ham", "spam"])
    assert trained.columns == dict.fromkeys(COLUMNS, "multinomial")


def test_odd_files_do_not_stop_a_folder(letter, model, command, tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    (inbox / "base64.eml").write_bytes(letter("casino jackpot bonus", cte="base64"))
    (inbox / "odd-bytes.eml").write_bytes(b"Subject: hello\n\ncasino jackpot \x01\x02 \xa3100\n")
    (inbox / "empty.eml").touch()
    (inbox / "damaged.eml.gz").write_bytes(gzip.compress(letter("x"))[:20])
    (inbox / "README").write_text("Mail to be sorted.")
    done = command("predict", "mail.pusu", "inbox")
    verdicts = [(row["file"], row["predicted"]) for row in predictions(done)]
    assert verdicts == [("inbox/base64.eml", "spam"), ("inbox/odd-bytes.eml", "spam")]
    assert all(word in done.stderr for word in ("empty", "damaged.eml.gz", "README"))


def test_learn_and_unlearn_count_messages(letter, model, command, tmp_path):
    mbox(tmp_path / "three.csv", [letter(f"casino {n}\n\nFrom here on\nNote: this") for n in range(3)])
    (tmp_path / "one.eml").write_bytes(raw := letter("free pills\n\nFrom me to you\n"))
    assert "Learned 3 rows" in command("learn", "mail.pusu", "three.csv", "--label", "spam").stdout
    assert "Learned 1 row," in command("learn", "mail.pusu", "one.eml", "--label", "spam").stdout
    delivered = command(
        "filter", "mail.pusu", input=f"From a@example.org Mon Jan  1 00:00:00 2024\n{raw.decode()}"
    )
    done = command("unlearn", "mail.pusu", "-", "--label", "spam", input=delivered.stdout)
    assert "Took out 1 row " in done.stdout


def test_explain_report_and_a_typed_text(letters, model, command, tmp_path):
    for label, raws in letters.items():
        mbox(tmp_path / f"{label}.mbox", raws)
    assert "body: casino" in command("explain", "mail.pusu", "spam.mbox", "--row", 2).stdout
    assert "spam" in command("report", "mail.pusu", "ham.mbox", "spam.mbox", "-o", "-").stdout
    [row] = predictions(command("predict", "mail.pusu", "--text", "casino"))
    assert (row["body"], row["predicted"]) == ("casino", "spam")


def test_mail_with_no_class_is_refused_with_the_remedy(letters, model, tmp_path):
    path = mbox(tmp_path / "inbox.mbox", letters["ham"])
    for use in (pusu.train, model.learn, model.evaluate):
        with pytest.raises(pusu.PusuError, match="an mbox for each class"):
            use(path)


def test_messages_in_python(letters, model):
    raw = letters["spam"][0]
    parsed = email.message_from_bytes(raw)
    assert model.classify(raw) == model.classify(parsed)
    assert model.explain(parsed).label == model.classify("casino").label == "spam"
    assert model.predict([raw, parsed, "agenda"]).tolist() == ["spam", "spam", "ham"]
    assert model.unlearn([parsed], ["spam"]).learn(["free pills"], ["spam"]).rows == 8


def test_a_model_of_one_text_reads_the_subject_and_the_body(letter, tmp_path):
    trained = pusu.train(
        {"note": ["casino bonus", "meeting notes"], "y": ["spam", "ham"]}, "y", columns="text"
    )
    raw = letter("bonus", subject="casino", cte="base64")
    expected = list(trained.classify("casino bonus").probabilities.values())
    assert list(trained.classify(raw).probabilities.values()) == pytest.approx(expected)
    for data in ([raw], mbox(tmp_path / "box", [raw])):
        assert trained.predict_proba(data).tolist() == [pytest.approx(expected)]
    assert (
        trained.learn([mbox(tmp_path / "ham", [letter("agenda")]), mbox(tmp_path / "spam", [raw])]).rows == 4
    )


def test_each_message_is_decoded_once_however_the_mailbox_is_cut(letters, tmp_path, monkeypatch):
    decoded, read = [], messages.read_message
    monkeypatch.setattr(messages, "read_message", lambda raw: decoded.append(raw) or read(raw))
    monkeypatch.setattr(messages, "CHUNK_BYTES", 37)
    monkeypatch.setattr(messages, "_CHUNK_CHARACTERS", 300)
    trained = pusu.train([mbox(tmp_path / label, raws) for label, raws in letters.items()])
    assert trained.rows == len(decoded) == 8


def test_texts_that_start_with_a_subject_stay_texts(tmp_path):
    for label in ("new", "old"):
        (tmp_path / label).mkdir()
        (tmp_path / label / "1.txt").write_text(f"Subject: {label}\nsome words")
    assert list(pusu.train(tmp_path).columns) == ["text"]


def test_the_preview_says_which_message_and_leaves_out_the_rest(letters, model, tmp_path):
    pty = pytest.importorskip("pty")
    mbox(tmp_path / "box", letters["spam"])
    screen, terminal = pty.openpty()
    line = [sys.executable, "-m", "pusu", "predict", "mail.pusu", "box"]
    subprocess.run(line, cwd=tmp_path, stdout=terminal, check=True, env=os.environ | {"COLUMNS": "200"})
    shown = os.read(screen, 2**16).decode()
    os.close(screen), os.close(terminal)
    assert all(word in shown for word in ("file", "subject", "sender", "predicted"))
    assert "headers" not in shown and "body" not in shown


def test_a_loose_message_beside_mailboxes_is_no_class(examples):
    with pytest.warns(pusu.errors.SkippedRows):
        assert pusu.train(examples / "mail").classes == ["ham", "spam"]
