"""Different values stay apart, equal values stay together, and Python's usual shapes are read."""

import warnings
from collections import Counter
from decimal import Decimal

import dask.dataframe as dd
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pusu
from pusu.errors import UnseenValues
from pusu.schema.categories import CategoryNormalizer


def trained_on(tmp_path, header, rows, **options):
    pd.DataFrame(rows, columns=header).to_csv(tmp_path / "table.csv", index=False)
    return pusu.train(tmp_path / "table.csv", header[-1], **options)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["3.1", "3.10", "3.8"], ["3.1", "3.10", "3.8"]),
        (["0.25", "0.50", "1.00"], [0.25, 0.5, 1.0]),
        (["01234", "10001", "999"], ["01234", "10001", "999"]),
        (["+1", "1", "-1"], ["+1", "-1", "1"]),
        (["1", "1.0", "2"], [1, 2]),
        (["0.5", "1.0", "1"], [0.5, 1.0]),
        (["100000000000000001.0", "100000000000000002.0", "1"], [1, 10**17 + 1, 10**17 + 2]),
        (["İyi", "iyi", "kötü"], ["iyi", "kötü"]),
        (["spam", "sp\u200bam", "ham\ufeff"], ["ham", "spam"]),
        (["007", "7", "8"], ["007", "7", "8"]),
        (["Levi’s 501", "Levi’s 505", "Wrangler"], ["Levi’s 501", "Levi’s 505", "Wrangler"]),
        (["Sam’s", "Sam's", "“Jo’s”"], ["Sam's", "“Jo’s”"]),
    ],
)
def test_which_labels_are_one_class(tmp_path, labels, classes):
    assert trained_on(tmp_path, ["x", "y"], list(zip("pqr", labels, strict=True)) * 30).classes == classes


def test_versions_keep_their_own_evidence(tmp_path):
    model = trained_on(
        tmp_path, ["python", "y"], [("3.1", "old"), ("3.10", "new")] * 5, columns="categorical"
    )
    assert model.predict({"python": ["3.10", "3.1", 3.1]}).tolist() == ["new", "old", "old"]


def test_long_decimals_keep_every_digit(tmp_path):
    labels = [Decimal(10**17 + 1), Decimal(10**17 + 2)] * 20
    pq.write_table(pa.table({"x": ["a", "b"] * 20, "y": labels}), tmp_path / "decimals.parquet")
    assert pusu.train(tmp_path / "decimals.parquet", "y").classes == [10**17 + 1, 10**17 + 2]


@pytest.mark.parametrize(
    ("spent", "received"),
    [
        ("$({}.10)", "${}.10"),
        ("-{},10грн.", "{},10грн."),
        ("-{}.10 Birr", "{}.10 Birr"),
        ("({}.10)", "{}.10"),
    ],
)
def test_amounts_of_money_are_numbers(tmp_path, spent, received):
    rows = [(spent.format(row), "out") if row % 2 else (received.format(row), "in") for row in range(1, 61)]
    model = trained_on(tmp_path, ["amount", "kind"], rows, plain=True)
    assert model.inspect()["tables"]["amount"]["mean"] == pytest.approx([31.1, -30.1])


def test_codes_that_end_in_a_letter_are_not_amounts():
    assert pusu.train({"seat": ["12B", "14B", "3B", "7B"]}, list("aabb")).columns == {"seat": "categorical"}


def test_a_word_is_the_same_with_invisible_characters_or_a_dotted_capital():
    model = pusu.train(["jack\u200bpot İyi", "lunch"], ["spam", "ham"], plain=True)
    assert model.inspect()["words"]["text"][1] == ["jackpot", "iyi"]


def test_counts_under_other_keys_do_not_merge():
    words, booleans = (pusu.train({"x": cells}, list("ab")) for cells in (["yes", "no"], [True, False]))
    with pytest.raises(pusu.PusuError, match="read the column 'x' in different ways"):
        words + booleans
    assert (words + pusu.train({"x": [True, False]}, list("ab"), like=words)).inspect()["tables"]["x"][
        "counts"
    ] == [[0, 2], [2, 0]]


def test_python_warns_of_a_column_that_is_mostly_unseen():
    model = pusu.train({"city": ["Oslo", "Rome"] * 2, "size": [1, 2, 3, 4]}, list("abab"))
    for method in (model.predict, model.predict_proba):
        with pytest.warns(UnseenValues, match="Most values in 'city'") as caught:
            method({"city": ["OSL", "ROM", "Rome"] * 5000, "size": [1] * 15_000})
        assert caught[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.predict({"city": ["Oslo", "Paris", "Rome", None, None], "size": [1] * 5})


TEXTS, LABELS = ["warm bread", "it's \\ fresh bread", "cold soup", "stale soup"], ["pos", "pos", "neg", "neg"]
TOKENS = [text.split() for text in TEXTS]


def through_csv(tmp_path):
    pd.DataFrame({"words": TOKENS, "y": LABELS}).to_csv(tmp_path / "tokens.csv", index=False)
    return tmp_path / "tokens.csv"


@pytest.mark.parametrize(
    "make",
    [
        lambda _: pl.DataFrame({"words": TEXTS, "y": LABELS}).with_columns(pl.col("words").str.split(" ")),
        lambda _: dd.from_pandas(pd.DataFrame({"words": TOKENS, "y": LABELS}), npartitions=2),
        through_csv,
    ],
    ids=["polars", "dask", "csv"],
)
def test_token_lists_however_they_travelled(tmp_path, make):
    expected, data = pusu.train({"words": TOKENS}, LABELS), make(tmp_path)
    model = pusu.train(data, "y", estimate=True)
    assert model.inspect()["words"] == expected.inspect()["words"]
    assert model.predict_proba(TOKENS) == pytest.approx(expected.predict_proba(TOKENS))
    assert expected.evaluate(data, "y").log_loss == pytest.approx(expected.evaluate(TOKENS, LABELS).log_loss)


@pytest.mark.parametrize(
    ("rows", "twin", "options"),
    [
        (TEXTS, TEXTS, {}),
        (TOKENS, TOKENS, {}),
        (
            [Counter(tokens * 2) for tokens in TOKENS],
            [sorted(tokens * 2, key=tokens.index) for tokens in TOKENS],
            {},
        ),
        ([dict.fromkeys(tokens, True) for tokens in TOKENS], TOKENS, {"columns": "bernoulli"}),
        ([{"last": text[-1], "long": len(text) > 9} for text in TEXTS], None, {}),
    ],
    ids=["texts", "tokens", "counters", "feature sets", "features"],
)
def test_the_shapes_of_nltk_and_textblob(rows, twin, options):
    twin = twin or rows
    expected, pairs = pusu.train(twin, LABELS, **options), list(zip(rows, LABELS, strict=True))
    shares = expected.predict_proba(twin)
    for model in (
        pusu.train(pairs),
        pusu.train(rows, LABELS),
        pusu.train(pairs[1:], like=expected).learn(pairs[:1]),
    ):
        assert model.predict_proba(rows) == pytest.approx(shares)
        assert list(model.classify(rows[0]).probabilities.values()) == pytest.approx(shares[0])
        assert model.evaluate(pairs).log_loss == pytest.approx(expected.evaluate(twin, LABELS).log_loss)


def test_a_feature_set_may_hold_its_label_or_nothing():
    model = pusu.train([{"casino": True, "y": "spam"}, {"noon": True, "y": "ham"}, {"y": "ham"}], "y")
    assert model.predict([{"casino": True, "noon": False}, {}]).tolist() == ["spam", "ham"]


def test_a_table_of_yes_and_no_stays_a_table():
    model = pusu.train([{"a": True, "b": False}, {"a": False, "b": True}], ["x", "y"])
    assert model.columns == {"a": "categorical", "b": "categorical"}
    assert model.predict_proba([{"a": True, "b": True}])[0] == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize(
    ("written", "loaded"),
    [
        (["01234", "10001", "999"], [1234, 10001, 999]),
        (["+1", "-1"], [1, -1]),
        ([".5", "-.25"], [0.5, -0.25]),
    ],
)
def test_numbers_match_as_written_and_as_loaded(written, loaded):
    for ours, theirs in ((written, loaded), (loaded, written)):
        model = pusu.train({"x": ours * 5}, ours * 5, columns="categorical")
        assert model.predict({"x": theirs}).tolist() == ours
        assert model.evaluate({"x": theirs}, theirs).accuracy == 1
        assert set(model.inspect()["tables"]["x"]["values"]) == set(map(str, ours))


@pytest.mark.parametrize(("ours", "theirs"), [("Yes", True), ("Y", True), (True, "Yes")])
def test_a_column_of_ticks_and_blanks(ours, theirs):
    model = pusu.train({"x": [ours, None] * 10}, list("pq") * 10, columns="categorical")
    key = model.plan.by_name["x"].normalizer.key
    assert key(theirs) == key(ours)


def test_pairs_are_not_scored_as_two_tokens():
    model = pusu.train(list(zip(TEXTS, LABELS, strict=True)))
    with pytest.raises(pusu.PusuError, match=r"\[text for text, _ in rows\]"):
        model.predict_proba(list(zip(TEXTS, LABELS, strict=True)))
    pairs = list(zip(TOKENS, LABELS, strict=True))
    assert model.predict_proba(pairs) == pytest.approx(model.predict_proba(TOKENS))


def test_a_feature_set_may_mark_its_words_with_1():
    bags = [["good", "text"], ["bad", "label"], ["good"]]
    ones, twin = ([dict.fromkeys(bag, mark) for bag in bags] for mark in (1, True))
    model, expected = (pusu.train(list(zip(rows, "aba", strict=True))) for rows in (ones, twin))
    assert model.predict_proba(ones) == pytest.approx(expected.predict_proba(twin))
    assert model.classify({"bad": 1}).probabilities == expected.classify({"bad": True}).probabilities


def test_a_feature_set_that_lacks_keys_is_told_how_to_fill_them():
    model = pusu.train([({"good": True, "bad": False}, "pos"), ({"good": False, "bad": True}, "neg")])
    with pytest.raises(pusu.PusuError, match="'bad': None if unknown, or False"):
        model.predict([{"good": True}])


def test_counts_that_were_made_under_other_rules_for_quotes_are_not_added():
    straightened = CategoryNormalizer(shown={"sam's": "Sam’s"})
    assert not straightened.agrees_with(CategoryNormalizer(invisibles=True, shown={"sam’s": "Sam’s"}))
    assert CategoryNormalizer(shown={"sam": "Sam"}).agrees_with(CategoryNormalizer(invisibles=True))
