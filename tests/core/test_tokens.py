"""The kind `tokens`: text that is already split by spaces."""

import pytest

import pusu

QUERY = "中国 中国 中国 东京 日本"


@pytest.mark.parametrize(
    ("kind", "yes", "no"), [("tokens", 81 / 268912, 8 / 59049), ("bernoulli-tokens", 81 / 15625, 16 / 729)]
)
def test_mannings_example_in_chinese(kind, yes, no, examples):
    path = examples / "textbook" / "china.csv"
    model = pusu.train(path, "类别", plain=True, columns={"文本": kind}, prior="frequency")
    assert model.classify(QUERY).probabilities["是"] == pytest.approx(yes / (yes + no))
    assert model.classify(QUERY.split()) == model.classify(QUERY)


@pytest.mark.parametrize("plain", [True, False])
def test_split_text_is_the_same_as_lists_of_tokens(plain):
    rows = [[("上海", "海上")[row % 2], "C++", f"词{row % 37}"] for row in range(120)]
    labels, texts = [row % 2 for row in range(120)], ["\u3000".join(row) for row in rows]
    from_texts, from_lists = (
        pusu.train(data, labels, plain=plain, columns="tokens") for data in (texts, rows)
    )
    assert from_texts.predict_proba(texts) == pytest.approx(from_lists.predict_proba(rows))
    assert from_texts.predict(["上海", "海上"]).tolist() == [0, 1]
