"""Plain mode against the definitions, worked slowly in exact fractions."""

import math
from fractions import Fraction

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import pusu

WORDS = st.lists(st.sampled_from(["x", "y", "z", "longer_than_eight", "词"]), max_size=5)
ROW = st.fixed_dictionaries(
    {
        "colour": st.sampled_from(["red", "green", "blue", None]),
        "size": st.none() | st.integers(-5, 5),
        "text": WORDS,
        "label": st.sampled_from("abcdef"),
        "weight": st.sampled_from([1, 1, 2, 0.5]),
    }
)


def ratio(above, below):
    return Fraction(above) / Fraction(below) if below else Fraction(1)


def total(rows, amount=lambda row: 1):
    return sum(Fraction(row["weight"]) * amount(row) for row in rows)


def moments(rows):
    known = [row for row in rows if row["size"] is not None]
    mean = ratio(total(known, lambda row: row["size"]), total(known))
    return (mean, total(known, lambda row: (row["size"] - mean) ** 2) / total(known)) if known else None


def text_likelihood(rows, own, words, kind, smoothing):
    vocabulary = {word for row in rows for word in row["text"]}
    likelihood = Fraction(1)
    if kind == "bernoulli":
        written = [row for row in own if row["text"]]
        for word in vocabulary if words else ():
            alike = total(written, lambda row, word=word: (word in row["text"]) == (word in words))
            likelihood *= ratio(alike + smoothing, total(written) + 2 * smoothing)
        return likelihood
    source = own if kind == "multinomial" else [row for row in rows if row["label"] != own[0]["label"]]
    for word in filter(vocabulary.__contains__, words):
        count = total(source, lambda row, word=word: row["text"].count(word))
        share = ratio(
            count + smoothing, total(source, lambda row: len(row["text"])) + smoothing * len(vocabulary)
        )
        likelihood *= share if kind == "multinomial" else 1 / share
    return likelihood


def oracle(rows, asked, kind, smoothing, prior):
    labels = sorted({row["label"] for row in rows})
    colours, pooled = {row["colour"] for row in rows} - {None}, moments(rows)
    priors, logs = [], []
    for label in labels:
        own = [row for row in rows if row["label"] == label]
        shares = {"smoothed": total(own) + smoothing, "frequency": total(own), "uniform": 1}
        priors.append(shares.get(prior, total(own, lambda row: len(row["text"]))))
        joint = priors[-1] * text_likelihood(rows, own, asked["text"], kind, smoothing)
        if asked["colour"] in colours:
            known = total(own, lambda row: row["colour"] is not None)
            joint *= ratio(
                total(own, lambda row: row["colour"] == asked["colour"]) + smoothing,
                known + smoothing * len(colours),
            )
        logs.append(math.log(joint) if joint else -math.inf)
        if asked["size"] is not None and pooled and pooled[1]:
            mean, variance = moments(own) or pooled
            variance = max(variance, pooled[1] / 1000)
            logs[-1] -= (asked["size"] - mean) ** 2 / (2 * variance) + math.log(variance) / 2
    odds = [math.exp(log - max(logs)) for log in logs] if max(logs) > -math.inf else priors
    return [float(odd / sum(odds)) for odd in odds]


def as_texts(rows):
    return [row | {"text": " ".join(row["text"])} for row in rows]


@pytest.mark.parametrize("kind", ["multinomial", "bernoulli", "complement"])
@given(
    rows=st.lists(ROW, min_size=2, max_size=20),
    asked=st.lists(ROW, min_size=1, max_size=4),
    smoothing=st.sampled_from([0, Fraction(1, 4), 1, 3]),
    prior=st.sampled_from(["smoothed", "frequency", "uniform", "tokens"]),
)
def test_probabilities_follow_the_definitions(kind, rows, asked, smoothing, prior):
    assume(len({row["label"] for row in rows}) > 1 and (smoothing or kind != "complement"))
    assume(prior != "tokens" or (kind != "bernoulli" and any(row["text"] for row in rows)))
    kinds = {"colour": "categorical", "size": "gaussian", "text": kind}
    model = pusu.train(
        as_texts(rows),
        "label",
        plain=True,
        columns=kinds,
        weight="weight",
        smoothing=float(smoothing),
        prior=prior,
    )
    for row, answer in zip(asked, model.predict_proba(as_texts(asked)), strict=True):
        assert answer == pytest.approx(oracle(rows, row, kind, smoothing, prior), rel=1e-9, abs=1e-14)
