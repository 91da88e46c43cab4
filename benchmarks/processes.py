"""Whole processes: the `pusu` command beside the shortest fast script that does the same.

python benchmarks/processes.py DATA [large|small|mail|formats|streaming|first]...
"""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PUSU = [str(Path(sys.executable).with_name("pusu"))]

TABLE_SCRIPT = """
import pickle, sys, pandas as pd
from sklearn.naive_bayes import CategoricalNB, GaussianNB
table = getattr(pd, sys.argv[2])(sys.argv[1], **({"lines": True} if sys.argv[2] == "read_json" else {}))
labels = pd.factorize(table.pop("label"))[0]
categories = table.select_dtypes(exclude="number")
codes = categories.apply(lambda column: pd.factorize(column, use_na_sentinel=False)[0])
models = [GaussianNB().fit(table.select_dtypes("number"), labels)]
models += [CategoricalNB().fit(codes, labels)] if codes.size else []
pickle.dump(models, open("table.pickle", "wb"))
"""
# The encoder that scikit-learn's guide recommends, which is slower.
ENCODER_SCRIPT = TABLE_SCRIPT.replace(
    "categories.apply(lambda column: pd.factorize(column, use_na_sentinel=False)[0])",
    "OrdinalEncoder().fit_transform(categories.fillna(''))",
).replace("table = getattr", "from sklearn.preprocessing import OrdinalEncoder\ntable = getattr")
TEXT_SCRIPT = """
import pickle, sys, pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
table = getattr(pd, sys.argv[2])(sys.argv[1])
model = make_pipeline(CountVectorizer(), MultinomialNB()).fit(table["text"], table["label"])
pickle.dump(model, open("text.pickle", "wb"))
"""
MESSAGE_SCRIPT = (
    "import pickle, sys; print(pickle.load(open('text.pickle', 'rb')).predict_proba([sys.argv[1]]))"
)
SCORING_SCRIPT = """
import pickle, sys, pandas as pd
model, table = pickle.load(open("text.pickle", "rb")), pd.read_csv(sys.argv[1])
table[["p_0", "p_1"]] = model.predict_proba(table["text"])
table.to_csv("scored.csv", index=False)
"""
LEARNING_SCRIPT = """
import pickle, sys
model = pickle.load(open("text.pickle", "rb"))
model[1].partial_fit(model[0].transform([sys.argv[1]]), [sys.argv[2]])
pickle.dump(model, open("text.pickle", "wb"))
"""
REPORT_SCRIPT = """
import pickle, sys, pandas as pd, matplotlib.pyplot as plt
from sklearn import calibration, metrics
model, table = pickle.load(open("text.pickle", "rb")), pd.read_parquet(sys.argv[1])
shares, spam = model.predict_proba(table["text"])[:, 1], table["label"] == model.classes_[1]
axes = plt.subplots(2, 2)[1].flat
metrics.ConfusionMatrixDisplay.from_predictions(spam, shares > 0.5, ax=axes[0])
metrics.RocCurveDisplay.from_predictions(spam, shares, ax=axes[1])
metrics.PrecisionRecallDisplay.from_predictions(spam, shares, ax=axes[2])
calibration.CalibrationDisplay.from_predictions(spam, shares, ax=axes[3])
plt.savefig("report.svg")
"""
MAIL_SCRIPT = """
import glob, pickle
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
paths = glob.glob("train/*/*")
texts = [open(path, encoding="latin-1").read() for path in paths]
labels = [path.split("/")[1] for path in paths]
pickle.dump(make_pipeline(CountVectorizer(), MultinomialNB()).fit(texts, labels), open("text.pickle", "wb"))
"""
PENGUIN_SCRIPT = """
import sys, pandas as pd
from sklearn.naive_bayes import GaussianNB
table = pd.read_csv(sys.argv[1]).dropna()
GaussianNB().fit(table.select_dtypes("number"), table["species"])
"""
MESSAGE = "You have won a free holiday! Call now to claim your prize"


def script(code, *arguments):
    return [sys.executable, "-c", code, *map(str, arguments)]


def run(line, piped=os.devnull, **environment):
    """Seconds and peak megabytes. A child's peak starts from its parent's, so this process holds no data."""
    started = time.perf_counter()
    with open(piped, "rb") as given:
        process = subprocess.Popen(
            line, stdin=given, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=os.environ | environment
        )
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, errors.decode()
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def pusu(*arguments):
    return [*PUSU, *map(str, arguments)]


def compare(work, peer, ours, target=1, runs=3, piped=os.devnull):
    run(ours, piped)
    theirs, own = (
        min(times) for times in zip(*((run(peer), run(ours, piped)) for _ in range(runs)), strict=True)
    )
    ratio = theirs[0] / own[0]
    goal = f"{target:g}×" + (" (missed)" if ratio < target else "") if target else ""
    print(
        f"| {work} | {theirs[0]:.2f} s, {theirs[1]:.0f} MB | {own[0]:.2f} s, "
        f"{own[1]:.0f} MB | {ratio:.1f}× | {goal} |",
        flush=True,
    )


def convert(source, name, how):
    run(
        script(
            f"import pandas as pd; table = pd.read_parquet({str(source)!r}); table.{how}".replace(
                "NAME", repr(name)
            )
        )
    )
    return name


def repeated(source, megabytes):
    """A CSV file of the source's rows, over and over."""
    name = f"{source.name.split('.')[0]}-{megabytes}.csv"
    if not os.path.exists(name):
        with (
            open(convert(source, "once.csv", "to_csv(NAME, index=False)"), "rb") as once,
            open(name, "wb") as out,
        ):
            out.write(once.readline())
            start = once.tell()
            while out.tell() < megabytes * 1e6:
                once.seek(start)
                out.writelines(iter(lambda: once.read(2**20), b""))
    return name


def plain(file):
    return pusu("train", file, "--target", "label", "--plain", "-o", "plain.pusu")


def large(data):
    table, text = (
        repeated(data / "tables/adult.parquet", 200),
        repeated(data / "text/imdb.train.parquet", 200),
    )
    compare("`train --plain`, 200 MB table", script(TABLE_SCRIPT, table, "read_csv"), plain(table), 2.5)
    compare(
        "the same, against `OrdinalEncoder`", script(ENCODER_SCRIPT, table, "read_csv"), plain(table), 5, 1
    )
    compare("`train --plain`, 200 MB of text", script(TEXT_SCRIPT, text, "read_csv"), plain(text), 10, 2)
    compare(
        "`predict`, 200 MB of text",
        script(SCORING_SCRIPT, text),
        pusu("predict", "plain.pusu", text, "-o", "out.csv"),
        1,
        1,
    )


def small(data):
    spam, penguins = (
        data / "text/sms_spam.train.parquet",
        Path(__file__).parent.parent / "examples/penguins.csv",
    )
    compare(
        "default `train`, sms_spam",
        script(TEXT_SCRIPT, spam, "read_parquet"),
        pusu("train", spam, "--target", "label", "-o", "spam.pusu"),
    )
    compare(
        "`predict --text`",
        script(MESSAGE_SCRIPT, MESSAGE),
        pusu("predict", "spam.pusu", "--text", MESSAGE),
        3,
        5,
    )
    compare(
        "`explain --text`, against only predicting",
        script(MESSAGE_SCRIPT, MESSAGE),
        pusu("explain", "spam.pusu", "--text", MESSAGE),
    )
    compare(
        "`learn --text`",
        script(LEARNING_SCRIPT, MESSAGE, "spam"),
        pusu("learn", "spam.pusu", "--text", MESSAGE, "--label", "spam"),
    )
    test = data / "text/sms_spam.test.parquet"
    compare("`report`", script(REPORT_SCRIPT, test), pusu("report", "spam.pusu", test, "-o", "report.html"))
    compare(
        "default `train`, penguins",
        script(PENGUIN_SCRIPT, penguins),
        pusu("train", penguins, "--target", "species", "-o", "penguins.pusu"),
        1,
        5,
    )
    compare("`--help`, against importing Click", script("import click"), pusu("--help"), None, 10)
    news = data / "text/20news.train.parquet"
    run(
        script(
            TEXT_SCRIPT.replace("CountVectorizer()", "CountVectorizer(ngram_range=(1, 2))"),
            news,
            "read_parquet",
        )
    )
    run(pusu("train", news, "--target", "label", "-o", "news.pusu"))
    compare(
        "`learn --text`, 20news with bigrams",
        script(LEARNING_SCRIPT, MESSAGE, "sci.med"),
        pusu("learn", "news.pusu", "--text", MESSAGE, "--label", "sci.med"),
    )


def mail(data):
    shutil.unpack_archive(data / "mail/spamassassin.tar.xz")
    message = min(Path("test/spam").iterdir())
    text = message.read_text(encoding="latin-1")
    compare(
        "default `train`, 3,000 mails", script(MAIL_SCRIPT), pusu("train", "train", "-o", "mail.pusu"), runs=1
    )
    compare("`filter` one mail", script(MESSAGE_SCRIPT, text), pusu("filter", "mail.pusu"), 5, 5, message)
    learn = pusu("learn", "mail.pusu", message, "--label", "spam")
    compare("`learn` one mail", script(LEARNING_SCRIPT, text, "spam"), learn, 5)


def formats(data):
    adult = data / "tables/adult.parquet"
    many = "pipe(lambda table: pd.concat([table] * 10))"
    for name, how, reader in (
        ("adult.csv", "to_csv(NAME, index=False)", "read_csv"),
        ("adult-10.csv.gz", f"{many}.to_csv(NAME, index=False)", "read_csv"),
        ("adult-10.parquet", f"{many}.to_parquet(NAME, index=False)", "read_parquet"),
        ("adult-10.jsonl", f"{many}.to_json(NAME, orient='records', lines=True)", "read_json"),
        ("adult.xlsx", "to_excel(NAME, index=False)", "read_excel"),
    ):
        compare(
            f"`train --plain`, {name}",
            script(TABLE_SCRIPT, convert(adult, name, how), reader),
            plain(name),
            runs=2,
        )
    run(
        script(
            "import numpy as np, pandas as pd; pd.DataFrame(np.random.default_rng(0).normal(size=(3000, "
            "5000)).round(3)).add_prefix('x').assign(label=[0, 1] * 1500).to_csv('wide.csv', index=False)"
        )
    )
    compare(
        "`train --plain`, CSV of 3,000 × 5,000",
        script(TABLE_SCRIPT, "wide.csv", "read_csv"),
        plain("wide.csv"),
        1.5,
        runs=2,
    )


def alone(work, line, **environment):
    seconds, megabytes = run(line, **environment)
    print(f"| {work} | | {seconds:.1f} s, {megabytes:.0f} MB | | |", flush=True)


def streaming(data):
    for source, mode in (("tables/adult.parquet", []), ("text/imdb.train.parquet", ["--plain"])):
        for megabytes in (200, 2000):
            file = repeated(data / source, megabytes)
            alone(
                f"`{' '.join(['train', *mode])}`, {file}",
                pusu("train", file, "--target", "label", "-o", "big.pusu", *mode),
            )
            alone(f"`predict`, {file}", pusu("predict", "big.pusu", file))
            alone(f"`evaluate`, {file}", pusu("evaluate", "big.pusu", file))
        os.remove(file)


def first(data):
    for source in ("tables/titanic.parquet", "tables/adult.parquet", "text/sms_spam.train.parquet"):
        with tempfile.TemporaryDirectory() as cache:
            for turn in ("first ever", "second"):
                alone(
                    f"{turn} `train`, {Path(source).name}",
                    pusu("train", data / source, "--target", "label", "-o", "new.pusu"),
                    NUMBA_CACHE_DIR=cache,
                )


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    compileall.compile_dir(
        Path(__file__).parent.parent / "src", quiet=1
    )  # as installing does, and the peers have
    print("| work | script | pusu | ratio | target |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for part in (large, small, mail, formats, streaming, first):
            if part.__name__ in (sys.argv[2:] or [part.__name__]):
                part(folder)
