"""A model that starts from few rows or none, grows by `learn`, and tunes again."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pusu
from pusu.training import retuning
from pusu.tuning import budgets

RELEASED = Path(__file__).parent / "released"
# No word is in two rows, so tuning can learn nothing from these.
SEED = [
    (" ".join(f"{own}{row}" for own in words), label)
    for row in range(30)
    for words, label in (("abcd", "ham"), ("efgh", "spam"))
]


def messages(count, seed):
    random = np.random.default_rng(seed)
    labels = random.integers(0, 2, count)
    words = random.integers(0, 400, (count, 8)) + 60 * labels[:, None]
    return pd.DataFrame({"text": [" ".join(f"w{word}" for word in row) for row in words], "label": labels})


def table(count, seed, classes="ab"):
    random = np.random.default_rng(seed)
    codes = random.integers(0, len(classes), count)
    return pd.DataFrame(
        {
            "x": random.normal(codes),
            "faint": np.where(random.random(count) < 0.3, codes, random.integers(0, 4, count)).astype(str),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 500, count), "D"),
            "customer_id": [f"C{seed}-{own}" for own in random.integers(0, max(60, count // 4), count)],
            "size": random.integers(1, 4, count) * 1.5,
            "label": np.array(list(classes))[codes],
        }
    )


def copy_of(model):
    return pickle.loads(pickle.dumps(model))


def tuned_again(model):
    return any(note.startswith("Tuned again") for note in model.notes)


def test_a_start_that_taught_nothing_does_not_stop_learning():
    more = [row for i in range(1000) for row in ((f"see you {i}", "ham"), (f"cheap pills {i}", "spam"))]
    for keep_tuning in (False, True):
        model = pusu.train(SEED).learn(more, keep_tuning=keep_tuning)
        assert model.notes == ([] if keep_tuning else ["Tuned again, on the 2,000 new rows."])
        assert model.classify("cheap pills").probabilities["spam"] > 0.99


def test_a_message_seen_many_times_is_known():
    model = pusu.train(SEED + [("cheap pills now today", "spam"), ("see you at lunch", "ham")] * 100)
    assert model.classify("cheap pills now today").probabilities["spam"] > 0.9


def test_few_texts_get_default_weights_and_say_so(command, examples):
    done = command("train", examples / "textbook" / "posts.csv", "--target", "last", "-o", "model")
    assert "default weights" in done.stderr and "give --plain" in done.stderr
    assert "Expected" not in done.stdout


@pytest.mark.parametrize(("first", "second"), [("spam", "ham"), (1, 0), (True, False), ("1", "0")])
def test_a_filter_from_nothing(first, second, tmp_path):
    pusu.empty().save(tmp_path / "model")
    model = pusu.load(tmp_path / "model").learn(["win cash"], [first])
    assert model.notes == [] and model.classify("lunch").probabilities == {first: 1}
    model.learn(["lunch at one"], [second])
    assert model.predict(["cash", "lunch"]).tolist() == [first, second]
    assert type(model.classes[0]) is type(first)


def test_a_class_with_no_terms_does_not_draw_the_verdict():
    assert (
        pusu.empty().learn([""], ["blank"]).learn(["hello there"], ["greeting"]).classify("hello").label
        == "greeting"
    )


@pytest.mark.parametrize(
    "use",
    [
        lambda model: model.classify("a"),
        lambda model: model.explain("a"),
        lambda model: model.evaluate(["a"], ["x"]),
        lambda model: model.unlearn(["a"], ["x"]),
        lambda model: model.inspect(),
    ],
)
def test_an_empty_model_says_that_it_is(use):
    with pytest.raises(pusu.PusuError, match="learned nothing yet"):
        use(pusu.empty())


def test_an_empty_model_adds_nothing_and_lends_no_plan():
    empty, model = pusu.empty(), pusu.train(SEED)
    assert (empty.rows, empty.classes, empty.positive, empty._repr_html_()) == (0, [], None, None)
    assert pickle.dumps(empty + model) == pickle.dumps(model + empty) == pickle.dumps(model)
    with pytest.raises(pusu.PusuError, match="has no rows"):
        pusu.train(SEED, like=empty)
    with pytest.raises(pusu.PusuError, match="put it in a list"):
        empty.learn("win cash", ["spam"])


def test_a_first_lesson_that_keeps_its_tuning():
    text = pusu.empty().learn(messages(200, 0), keep_tuning=True)
    assert text.estimate is None and text.notes == []
    # A table has no defaults to keep.
    assert pusu.empty().learn(table(200, 0), "label", keep_tuning=True).estimate.accuracy > 0.6


def test_create_makes_a_model_once(command, examples, tmp_path):
    mail = examples / "mail"
    command("learn", "model", "--create", "--label", "spam", mail / "spam.mbox")
    command("learn", "model", "--create", "--label", "ham", mail / "ham.mbox")
    model = pusu.load(tmp_path / "model")
    assert (model.rows, model.classify((mail / "new.eml").read_bytes()).label) == (6, "spam")
    assert "--new-class" in command("learn", "model", "--text", "a", "--label", "spma", status=2).stderr


@pytest.mark.parametrize(
    ("path", "cause"), [("notes", "not a pusu model"), ("absent/model", "folder does not exist")]
)
def test_create_needs_a_free_place(path, cause, command, tmp_path):
    (tmp_path / "notes").write_text("keep")
    assert cause in command("learn", path, "--create", "--text", "a", "--label", "x", status=2).stderr
    assert (tmp_path / "notes").read_text() == "keep"


@pytest.mark.parametrize("first", [20, 200])
def test_counts_still_add_while_weights_grow(first):
    start, more, new = pusu.train(messages(first, 0), "label"), messages(900, 1), messages(50, 2)
    merged, stepwise = start + pusu.train(more, "label", like=start), copy_of(start)
    for low, high in ((500, 900), (0, 1), (1, 500)):
        stepwise.learn(more[low:high], keep_tuning=True)
    assert merged.scorer.growth > 0.5
    assert stepwise.predict_proba(new) == pytest.approx(merged.predict_proba(new), abs=1e-12)
    assert merged.unlearn(more).predict_proba(new) == pytest.approx(start.predict_proba(new), abs=1e-12)


def test_rows_without_the_text_are_no_growth():
    rows = messages(400, 0)
    rows.loc[::2, "text"] = None
    assert pusu.train(rows, "label", columns="text").scorer.growth == 0


@pytest.mark.parametrize(
    "options",
    [{}, {"weight": "size"}, {"group": "customer_id"}, {"smoothing": 3}, {"columns": {"x": "gaussian"}}],
    ids=str,
)
@pytest.mark.parametrize("classes", ["ab", "abc"])
def test_a_table_tuned_again_is_as_good_as_a_fresh_one(options, classes):
    first, more, new = table(60, 1), table(2000, 2, classes), table(3000, 3, classes)
    model = pusu.train(first, "label", **options).learn(more)
    assert tuned_again(model)
    afresh = pusu.train(pd.concat([first, more]), "label", **options)
    assert model.evaluate(new).log_loss < afresh.evaluate(new).log_loss + 0.02
    assert model.estimate.log_loss == pytest.approx(model.evaluate(new).log_loss, abs=0.05)
    assert copy_of(model).unlearn(more).rows == 60


def test_a_threshold_is_set_again():
    model = pusu.train(table(200, 1), "label", positive="b", max_false_positive_rate=0.05)
    assert tuned_again(model.learn(table(3000, 2)))
    assert np.mean(model.predict(table(3000, 3, "a")) == "b") == pytest.approx(0.05, abs=0.02)


def test_a_large_lesson_is_sampled(monkeypatch):
    monkeypatch.setattr(budgets, "TUNED_SAMPLE_ROWS", 500)
    assert pusu.train(table(60, 1), "label").learn(table(2000, 2)).notes == [
        "Tuned again, on a sample of the 2,000 new rows."
    ]


@pytest.mark.parametrize("lesson", [table(60, 2), table(2000, 2, "a")], ids=["no larger", "one class"])
def test_some_lessons_are_no_reason_to_tune(lesson):
    model = pusu.train(table(60, 1), "label")
    params = model.params
    assert model.learn(lesson).params is params and model.notes == []


def test_a_lesson_without_enough_groups_keeps_the_tuning():
    model = pusu.train(table(60, 1).assign(shop=np.arange(60) // 3), "label", group="shop")
    assert "lack 'shop'" in model.learn(table(500, 2)).notes[0]
    assert "too few values of 'shop'" in model.learn(table(500, 3).assign(shop=7)).notes[0]
    assert model.rows == 1060


@pytest.mark.parametrize("right", [0, 50], ids=["only mistakes", "mostly mistakes"])
def test_a_heap_of_mistakes_does_not_undo_what_was_learned(right):
    model = pusu.train(messages(20, 0), "label").learn(messages(2000, 1), keep_tuning=True)
    seen, new = messages(1000, 2), messages(3000, 3)
    wrong, before = model.predict(seen) != seen["label"], model.evaluate(new).accuracy
    model.learn(pd.concat([seen[wrong][:100], seen[~wrong][:right]]))
    assert tuned_again(model) == bool(right)
    assert model.evaluate(new).accuracy > before - 0.02


def test_nothing_changes_if_tuning_again_fails(monkeypatch):
    def fail(*_):
        raise KeyboardInterrupt

    model = pusu.train(messages(60, 0), "label")
    before = pickle.dumps(model)
    monkeypatch.setattr(retuning, "assess", fail)
    with pytest.raises(KeyboardInterrupt):
        model.learn(messages(500, 1))
    assert pickle.dumps(model) == before


def test_a_dask_frame_tunes_again():
    frame = pytest.importorskip("dask.dataframe").from_pandas(messages(500, 1), npartitions=3)
    local, parted = (pusu.train(messages(60, 0), "label").learn(rows) for rows in (messages(500, 1), frame))
    assert tuned_again(parted)
    assert parted.predict_proba(messages(20, 2)) == pytest.approx(
        local.predict_proba(messages(20, 2)), abs=1e-4
    )


@pytest.mark.parametrize("name", ["short-text", "long-text"])
def test_a_released_model_tunes_again(name):
    model = pusu.load(RELEASED / f"format-1-tuned-{name}.pusu")
    labels = model.classes * 500
    texts = [
        f"{text} about{label}" for text, label in zip(messages(len(labels), 1)["text"], labels, strict=True)
    ]
    assert tuned_again(model.learn(texts, labels))
    assert copy_of(model).predict([f"about{label}" for label in model.classes]).tolist() == model.classes
