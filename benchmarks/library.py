"""The Python interface beside scikit-learn, warm and in one process.

python benchmarks/library.py DATA [text|tuned|tables|models]...
"""

import pickle
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from peers import MixedNB, column_kinds, logistic
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from timing import compare, header

import pusu

RANDOM = np.random.default_rng(0)


def texts_of(data, name, part="train"):
    table = pd.read_parquet(Path(data, "text", f"{name}.{part}.parquet"))
    return table["text"].tolist(), table["label"].tolist()


def counting(**options):
    return make_pipeline(CountVectorizer(**options), MultinomialNB())


def fit_and_predict(name, peer, rows, labels, asked, target=1, ours=None, runs=3, calls=1, **options):
    """`ours` is the same rows in another form, if pusu is to get that."""
    own, own_asked = (rows, asked) if ours is None else (ours, ours)
    timing = {"target": target, "runs": runs, "calls": calls}
    compare(
        f"plain train, {name}",
        lambda: peer.fit(rows, labels),
        lambda: pusu.train(own, labels, plain=True, **options),
        **timing,
    )
    model = pusu.train(own, labels, plain=True, **options)
    compare(
        f"predict_proba, {name}",
        lambda: peer.predict_proba(asked),
        lambda: model.predict_proba(own_asked),
        **timing,
    )


def text(data):
    for name, target, options in (
        ("imdb", 20, {}),
        ("20news", 15, {}),
        ("thucnews_titles", 10, {"analyzer": "char"}),
        ("waimai_10k", 10, {"analyzer": "char"}),
        ("nsmc_30k", 10, {"analyzer": "char"}),
        ("sms_spam", 1, {}),
        ("banking77", 1, {}),
    ):
        fit_and_predict(
            name, counting(**options), *texts_of(data, name), texts_of(data, name, "test")[0], target, runs=5
        )
    reviews, labels = texts_of(data, "imdb")
    books = [" ".join(reviews[start::20]) for start in range(20)]
    fit_and_predict("20 texts of 1.6 MB", counting(), books, [0, 1] * 10, books, runs=2)
    many = (np.arange(len(reviews)) % 500).tolist()
    fit_and_predict("imdb in 500 classes", counting(), reviews, many, reviews, runs=2)
    tokens = [review.split() for review in reviews]
    fit_and_predict("imdb as token lists", counting(analyzer=list), tokens, labels, tokens, runs=2)
    messages, labels = texts_of(data, "sms_spam")
    fit_and_predict("100 messages", counting(), messages[:100], labels[:100], messages[100:200], calls=20)
    peer, model, asked = (
        counting().fit(messages, labels),
        pusu.train(messages, labels),
        texts_of(data, "sms_spam", "test")[0][:1000],
    )
    compare(
        "classify, 1,000 messages one by one, default model",
        lambda: [peer.predict_proba([text]) for text in asked],
        lambda: [model.classify(text) for text in asked],
        20,
    )


def tuned(data):
    svm = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC())
    for name in ("imdb", "20news"):
        rows = texts_of(data, name)
        compare(
            f"tuned train, {name}, against TF-IDF + SVM",
            lambda rows=rows: svm.fit(*rows),
            lambda rows=rows: pusu.train(*rows),
            5,
            runs=2,
        )
        model, asked = pusu.train(*rows), texts_of(data, name, "test")[0]
        compare(
            f"tuned predict, {name}, against the same",
            lambda asked=asked: svm.predict(asked),
            lambda model=model, asked=asked: model.predict(asked),
            1,
            runs=2,
        )
    adult = pd.read_parquet(Path(data, "tables", "adult.parquet"))
    million, peer = (
        pd.concat([adult] * 21, ignore_index=True)[:1_000_000],
        logistic(*column_kinds(adult), max_iter=1000),
    )
    compare(
        "tuned train, adult as a million rows, against logistic",
        lambda: peer.fit(million, million["label"]),
        lambda: pusu.train(million, "label"),
        5,
        runs=2,
    )
    model = pusu.train(million, "label")
    compare(
        "tuned predict_proba, the same",
        lambda: peer.predict_proba(million),
        lambda: model.predict_proba(million),
        1,
        runs=2,
    )


def tables(data):
    adult, penguins = (
        pd.read_parquet(Path(data, "tables", f"{name}.parquet")) for name in ("adult", "penguins")
    )
    large = pd.concat([adult] * 10, ignore_index=True)
    rows, labels, peer = large.drop(columns="label"), large["label"], MixedNB(*column_kinds(adult))
    fit_and_predict("adult × 10, pandas", peer, rows, labels, rows, runs=2)
    fit_and_predict("adult × 10, Polars", peer, rows, labels, rows, ours=pl.from_pandas(rows), runs=2)
    rows = penguins.drop(columns="label")
    fit_and_predict("penguins", MixedNB(*column_kinds(penguins)), rows, penguins["label"], rows, calls=10)
    model, row, cells = pusu.train(adult, "label"), adult[:1], adult.iloc[0].to_dict()
    compare(
        "classify, one row of adult, default model",
        lambda: peer.predict_proba(row),
        lambda: model.classify(cells),
        1,
        calls=100,
    )
    for name, shape, classes in (
        ("1,000,000 × 50", (1_000_000, 50), 10),
        ("4,000 × 5,000", (4000, 5000), 3),
        ("100,000 × 20, 500 classes", (100_000, 20), 500),
        ("150 × 4", (150, 4), 3),
    ):
        numbers = RANDOM.normal(size=shape)
        fit_and_predict(
            f"array of {name}",
            GaussianNB(),
            numbers,
            RANDOM.integers(0, classes, len(numbers)),
            numbers,
            runs=2,
            calls=1 + 20 * (numbers.size < 1000),
        )
    wide = pd.DataFrame(RANDOM.normal(size=(4000, 5000))).add_prefix("x")
    fit_and_predict("frame of 4,000 × 5,000", GaussianNB(), wide, RANDOM.integers(0, 3, 4000), wide, runs=2)
    counts = sparse.random_array((300_000, 100_000), density=6e-4, format="csr", rng=0)
    fit_and_predict(
        "sparse 300,000 × 100,000", MultinomialNB(), counts, RANDOM.integers(0, 20, 300_000), counts, runs=2
    )
    counts = RANDOM.poisson(1, (200_000, 200)).astype(float)
    fit_and_predict(
        "counts of 200,000 × 200",
        MultinomialNB(),
        counts,
        RANDOM.integers(0, 10, 200_000),
        counts,
        runs=2,
        columns="multinomial",
    )


def models(data):
    """The default 20news model, against counts of words and bigrams."""
    texts, labels = texts_of(data, "20news")
    peer, model = counting(ngram_range=(1, 2)).fit(texts, labels), pusu.train(texts, labels)
    with tempfile.TemporaryDirectory() as folder:
        theirs, ours = Path(folder, "peer"), Path(folder, "pusu")
        compare("save", lambda: theirs.write_bytes(pickle.dumps(peer)), lambda: model.save(ours), 1, runs=2)
        compare("load", lambda: pickle.loads(theirs.read_bytes()), lambda: pusu.load(ours), 1, runs=2)
        sizes = [path.stat().st_size / 1e6 for path in (theirs, ours)]
        print(f"| file | {sizes[0]:.0f} MB | {sizes[1]:.0f} MB | {sizes[0] / sizes[1]:.1f}× | under 60 MB |")
    words, bayes = peer
    compare(
        "learn one row, then classify it",
        lambda: bayes.partial_fit(words.transform(texts[:1]), labels[:1]).predict_proba(
            words.transform(texts[:1])
        ),
        lambda: model.learn(texts[:1], labels[:1]).classify(texts[0]),
        1,
        calls=3,
    )
    names = words.get_feature_names_out()

    def explain_by_hand():
        row = words.transform(texts[:1])
        runner_up, best = bayes.predict_proba(row)[0].argsort()[-2:]
        evidence = row.data * (
            bayes.feature_log_prob_[best, row.indices] - bayes.feature_log_prob_[runner_up, row.indices]
        )
        return sorted(zip(evidence, names[row.indices], strict=True))

    compare("explain one text", explain_by_hand, lambda: model.explain(texts[0]), 1, calls=3)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header()
    for part in (text, tuned, tables, models):
        if part.__name__ in (sys.argv[2:] or [part.__name__]):
            part(sys.argv[1])
