"""Letters and punctuation as evidence, and short strings that are tried as text."""

import pickle
import uuid

import numpy as np
import pytest

import pusu

TEXTS = {"glad": "I love C++ :)", "spam": "get fr33 pills", "sad": "I hate C# :(", "ham": "free lunch"}


@pytest.fixture(scope="module")
def model():
    return pusu.train(list(TEXTS.values()), list(TEXTS))


@pytest.mark.parametrize(
    ("text", "label"),
    [(":)", "glad"), (":(", "sad"), ("C++", "glad"), ("C#", "sad"), ("fr3e", "spam"), ("lunches", "ham")],
)
def test_signs_and_misspellings_count(model, text, label):
    assert model.classify(text).label == label


def test_an_emoticon_alone_can_decide():
    random, filler = (
        np.random.default_rng(0),
        ["work", "train", "coffee", "parcel", "monday", "weather", "shop", "bus"],
    )
    texts = [" ".join([*random.choice(filler, 5), (":(", ":)")[row % 2]]) for row in range(400)]
    assert pusu.train(texts[:200], [0, 1] * 100).evaluate(texts[200:], [0, 1] * 100).accuracy >= 0.99


@pytest.mark.parametrize(
    "row", ["I lovee fr3e C++ lunch zzz 👍", "x" * 3000 + "love", ["I love", "", "lunches"]], ids=len
)
def test_an_explanation_adds_up_in_the_rows_own_words(model, row):
    why = model.explain(row)
    scores = np.array([sum(term.evidence[label] for term in why.terms) for label in model.classes])
    assert np.exp(scores) / np.exp(scores).sum() == pytest.approx(model.predict_proba([row])[0])
    words = [term.name for term in why.terms[1:]]
    assert words and all(word in (row.lower() if isinstance(row, str) else row) for word in words)


def test_a_freshly_loaded_model_explains(customers):
    rows = customers(500)
    trained = pusu.train(rows["note"], rows["label"])
    assert pickle.loads(pickle.dumps(trained)).explain("w301 w3000").scores == pytest.approx(
        trained.explain("w301 w3000").scores
    )


def payees(count, seed):
    random, shops = np.random.default_rng(seed), ("FUELSTOP", "BOOKNOOK", "GREENCART")
    return {
        "payee": [f"{shops[row % 3]}*{random.integers(10**4, 10**5)}" for row in range(count)],
        "amount": random.integers(5, 90, count),
        "account": [row % 3 for row in range(count)],
    }


def test_payees_become_text():
    assert pusu.train(payees(120, 0), "account").evaluate(payees(300, 1)).accuracy >= 0.99


@pytest.mark.parametrize("options", [{"plain": True}, {"columns": {"payee": "categorical"}}], ids=str)
def test_strings_are_not_tried_against_the_users_wish(options):
    assert pusu.train(payees(120, 0), "account", **options).columns["payee"] in ("ignore", "categorical")


def test_identifiers_stay_out_even_where_rows_were_numbered_class_by_class():
    random, rows = np.random.default_rng(0), range(1000)
    identifiers = {
        "token": [str(uuid.UUID(bytes=random.bytes(16))) for _ in rows],
        "booking": ["".join(random.choice(list("ABCDEFGHJKLMNPQRS"), 6)) for _ in rows],
        "order": [f"ORD-{row:06}" for row in rows],
        "paper": [f"{random.choice(['INV', 'ORD'])}-{row:06}" for row in rows],
        "picture": [f"{random.choice(['img', 'scan'])}_{row:05}.jpg" for row in rows],
        "stamp": [f"{0xABCDEF0000 + 977 * row:x}" for row in rows],
    }
    model = pusu.train(identifiers | {"x": random.normal(size=1000), "y": [row // 500 for row in rows]}, "y")
    assert {model.columns[name] for name in identifiers} == {"ignore"}
