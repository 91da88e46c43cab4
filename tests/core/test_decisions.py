"""The class that matters, thresholds, costs and lists."""

import csv
import io
import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from scipy.sparse import csr_array

import pusu
from pusu.analysis.decision import Decision
from pusu.analysis.shortlist import Shortlister
from pusu.io import memory
from pusu.schema.match import unlabelled_rows

# A long wait speaks for not coming, and a text message for coming. Those who have both mostly come.
RISK = {
    ("long", "none"): (30, 70),
    ("long", "sent"): (60, 40),
    ("short", "none"): (92, 8),
    ("short", "sent"): (498, 2),
}
BOTH = [{"wait": "long", "sms": "sent"}]


@pytest.fixture(scope="module")
def risk():
    rows = [
        (*cells, label)
        for cells, counts in RISK.items()
        for label, count in zip(("came", "absent"), counts, strict=True)
        for _ in range(count)
    ]
    return pd.DataFrame(rows, columns=["wait", "sms", "y"])


@pytest.fixture(scope="module")
def past(examples):
    return pd.read_csv(examples / "subscribers" / "past.csv")


@pytest.fixture(scope="module")
def leaving(past):
    return pusu.train(past, "left", plain=True, columns={"months": "ignore"})


@pytest.fixture(scope="module")
def penguins(examples):
    frame = pd.read_csv(examples / "penguins.csv")
    return frame, pusu.train(frame[["species", "island", "bill_depth_mm"]], "species", plain=True)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(memory.InMemory, "_batch_count", lambda self, table: 1 + table.size // 37)


def test_the_positive_class_is_the_named_one_or_the_rarer_of_two(risk, penguins, tmp_path):
    assert pusu.train(risk, "y", plain=True).positive == "absent"
    assert pusu.train(risk, "y", plain=True, weight=np.where(risk.y == "came", 0.01, 1)).positive == "came"
    assert penguins[1].positive is None
    pusu.train(risk, "y", plain=True, positive="CAME").save(tmp_path / "m.pusu")
    assert pusu.load(tmp_path / "m.pusu").positive == "came"
    assert pusu.train(risk, "y", like=tmp_path / "m.pusu").positive == "came"
    assert pusu.train(risk, "y", like=tmp_path / "m.pusu", positive="absent").positive == "absent"


@pytest.mark.parametrize("plain", [True, False])
def test_naming_it_changes_nothing_else(past, plain):
    usual, named = (pusu.train(past, "left", plain=plain, positive=own) for own in (None, "yes"))
    assert named.params.threshold is None
    assert (named.estimate is None) == plain
    assert replace(named.params, positive=None, features=(), bias={}, estimate=None) == replace(
        usual.params, features=(), bias={}, estimate=None
    )
    np.testing.assert_allclose(named.predict_proba(past), usual.predict_proba(past), atol=1e-9)


def test_a_positive_class_that_was_unlearned_is_forgotten():
    model = pusu.train(["x", "y", "y", "z"], ["a", "b", "b", "c"], positive="c")
    assert model.unlearn(["z"], ["c"]).positive == "a"


def test_a_released_models_threshold_names_its_positive_class():
    model = pusu.load(Path(__file__).parent / "released" / "format-1-threshold.pusu")
    assert model.scorer.positive_is_named
    assert model.positive == model.inspect()["threshold"]["positive"]


def test_reasons_are_for_a_named_class_or_a_list_and_otherwise_for_the_verdict(risk):
    def first_reason(model, **options):
        [row] = model.predict(BOTH, reasons=2, **options).to_pylist()
        assert row["reason_2"] is None
        return row["predicted"], row["reason_1"]

    model = pusu.train(risk, "y")
    assert first_reason(model) == ("came", "sms = sent")
    assert first_reason(model, threshold=0.1) == ("absent", "wait = long")
    assert first_reason(model, positive="absent") == first_reason(model, top=1) == ("came", "wait = long")
    stored = pusu.train(risk, "y", positive="absent")
    assert first_reason(stored) == ("came", "wait = long")
    assert first_reason(stored, positive="came") == ("came", "sms = sent")


def test_a_threshold_or_a_cost_moves_the_verdict(leaving, past):
    expected = np.where(leaving.predict_proba(past)[:, 1] >= 0.1, "yes", "no")
    assert (expected != leaving.predict(past)).any()
    for options in (
        {"threshold": 0.1},
        {"cost": {"missed": 9, "false_alarm": 1}},
        {"cost": "false_alarm=2, missed=18"},
    ):
        assert leaving.predict(past, **options).tolist() == expected.tolist()
    assert set(leaving.predict(past, threshold=0)) == {"yes"}
    assert set(leaving.predict(past, threshold=1)) == {"no"}


def test_a_probability_equal_to_the_threshold_is_flagged():
    model = pusu.train({"x": ["a"] * 10 + ["b"] * 2}, [1] + [0] * 11, smoothing=0)
    assert model.predict({"x": ["a", "b"]}, threshold=0.1).tolist() == [1, 0]


def test_among_many_classes_the_rest_go_to_the_likeliest_other(penguins):
    frame, model = penguins
    adelie, chinstrap, gentoo = model.predict_proba(frame).T
    for threshold in (0.05, 0.9):
        expected = np.where(
            chinstrap >= threshold, "Chinstrap", np.where(adelie >= gentoo, "Adelie", "Gentoo")
        )
        assert model.predict(frame, positive="Chinstrap", threshold=threshold).tolist() == expected.tolist()


def test_a_threshold_replaces_the_stored_one_and_another_positive_class_does_not(past, leaving):
    limited = pusu.train(
        past, "left", plain=True, columns={"months": "ignore"}, positive="yes", max_false_positive_rate=0.3
    )
    assert limited.predict(past, threshold=0.5).tolist() == leaving.predict(past).tolist()
    assert (
        limited.predict(past, positive="no").tolist()
        == limited.predict(past).tolist()
        != leaving.predict(past).tolist()
    )
    [in_use] = [own for own in limited.evaluate(past).thresholds if own.in_use]
    assert in_use.flagged == (limited.predict(past) == "yes").sum()


BAD_COSTS = [
    "9",
    "missed=9",
    "missed=9,false_alarm=0",
    "missed=x,false_alarm=1",
    "missed=nan,false_alarm=1",
    "missed=1,missed=2,false_alarm=1",
    {"missed": 9, "alarm": 1},
    {"missed": -1, "false_alarm": 1},
    9,
]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"threshold": value}, "between 0 and 1") for value in (-0.1, 20, math.nan, "0.5")),
        *(({"cost": cost}, "missed=9,false_alarm=1") for cost in BAD_COSTS),
        *(({"top": value}, "whole number") for value in (0, 1.5, "3")),
        ({"reasons": -1}, "whole number"),
        ({"threshold": 0.1, "cost": "missed=9,false_alarm=1"}, "Give one"),
        ({"positive": "yess"}, "Did you mean 'yes'"),
    ],
)
def test_nonsense_is_refused(leaving, past, options, message):
    with pytest.raises(pusu.PusuError, match=message):
        leaving.predict(past, **options)


@pytest.mark.parametrize("options", [{"top": 3}, {"threshold": 0.2}, {"cost": "missed=2,false_alarm=1"}])
def test_one_of_many_classes_must_be_named(penguins, options):
    with pytest.raises(pusu.PusuError, match="Name one with positive="):
        penguins[1].predict(penguins[0], **options)


@pytest.mark.parametrize("top", [1, 60, 5000])
def test_the_list_is_a_stable_sort_of_all_rows(leaving, past, top, small_batches):
    every = leaving.predict(past, positive="yes", reasons=2).to_pandas().assign(row=range(len(past)))
    expected = every.sort_values("p_yes", ascending=False, kind="stable").head(top).reset_index(drop=True)
    assert every.p_yes.duplicated().any()
    pd.testing.assert_frame_equal(leaving.predict(past, top=top, reasons=2).to_pandas(), expected)


def test_the_list_keeps_apart_probabilities_that_round_to_one():
    model = pusu.train(["win", "lunch"], ["spam", "ham"], plain=True)
    listed = model.predict(["win " * count for count in (2000, 4000, 100, 3000)], top=3)
    assert listed["p_spam"].to_pylist() == [1, 1, 1]
    assert listed["row"].to_pylist() == [1, 3, 0]


def test_a_sparse_matrix_is_listed_by_row_and_has_no_segments():
    counts, labels = csr_array([[3, 0], [0, 1], [0, 4]]), [0, 1, 1]
    model = pusu.train(counts, labels)
    listed = model.predict(counts, positive=1, top=2)
    assert listed.column_names == ["predicted", "p_0", "p_1", "row"]
    assert listed["row"].to_pylist() == [2, 1]
    with pytest.raises(pusu.PusuError, match="a column in a table"):
        model.evaluate(counts, labels, by=1)


def test_a_shortlist_holds_few_rows_however_many_it_sees(leaving, past, small_batches):
    first, *rest = map(
        Shortlister(leaving.scorer, Decision.of(leaving.scorer), 10), unlabelled_rows(leaving.plan, past)
    )
    for other in rest:
        first += other
        assert sum(part.original.size for part in first.parts) <= 20
    assert first.unknowns.rows == len(past)


def test_a_dask_dataframe_gives_the_same(leaving, past):
    dask = pytest.importorskip("dask.dataframe")
    frame = dask.from_pandas(past, npartitions=5)
    assert (
        leaving.predict(frame, threshold=0.1).compute().tolist()
        == leaving.predict(past, threshold=0.1).tolist()
    )
    columns = ["customer_id", "predicted", "reason_1"]
    ours, theirs = (leaving.predict(data, top=30, reasons=1).select(columns) for data in (frame, past))
    assert ours.to_pylist() == theirs.to_pylist()
    ours, theirs = (leaving.evaluate(data, by="months", threshold=0.1) for data in (frame, past))
    assert ours.thresholds == theirs.thresholds
    assert [(own.segment, own.caught) for own in ours.segments] == [
        (own.segment, own.caught) for own in theirs.segments
    ]
    with pytest.raises(pusu.PusuError, match="Add top="):
        leaving.predict(frame, reasons=1)


def test_train_says_how_well_it_ranks(command, risk, tmp_path):
    risk.to_csv(tmp_path / "risk.csv", index=False)
    printed = json.loads(command("train", "risk.csv", "--target", "y", "--json").stdout)
    top_tenth = printed["estimate"]["top_tenth"]
    assert (printed["positive"], top_tenth["positive"]) == ("absent", "absent")
    assert top_tenth["share"] == pytest.approx(120 / 800)
    # The top tenth is 80 of the 100 riskiest rows, of whom 70 were absent. Folds add some noise.
    assert top_tenth["recall"] == pytest.approx(0.8 * 70 / 120, abs=0.06)
    shown = command("train", "risk.csv", "--target", "y").stdout
    assert (
        f"ROC AUC {printed['estimate']['roc_auc']:.3f}; the top tenth catches {top_tenth['recall']:.1%}"
        in shown
    )


def test_the_command_lists_in_every_format(command, leaving, past, tmp_path):
    leaving.save(tmp_path / "m.pusu")
    past.to_csv(tmp_path / "past.csv", index=False)
    expected = leaving.predict(past, top=20, reasons=1, threshold=0.6).drop_columns("row").to_pandas()
    options = (
        "predict",
        "m.pusu",
        "past.csv",
        "--top",
        20,
        "--reasons",
        1,
        "--cost",
        "missed=2,false_alarm=3",
    )
    done = command(*options)
    assert "the rarer class, 'yes'" in done.stderr
    assert next(csv.reader(io.StringIO(done.stdout))) == list(expected)
    readers = {
        "parquet": pd.read_parquet,
        "jsonl": lambda path: pd.read_json(path, lines=True),
        "xlsx": lambda path: pd.read_excel(path, engine="openpyxl"),
    }
    compared = ["customer_id", "predicted", "reason_1"]
    for ending, read in readers.items():
        command(*options, "-o", f"calls.{ending}")
        assert (
            read(tmp_path / f"calls.{ending}")[compared].values.tolist() == expected[compared].values.tolist()
        )
    assert "--threshold and --cost both" in command(*options, "--threshold", 0.2, status=2).stderr


def test_a_list_gives_a_persons_record_and_says_that_people_repeat(command, tmp_path):
    random = np.random.default_rng(0)
    people = random.integers(0, 150, 900)
    missed = random.random(900) < np.where(people < 30, 0.9, 0.1)
    visits = pd.DataFrame(
        {"patient_id": [f"P{own}" for own in people], "missed": np.where(missed, "yes", "no")}
    )
    visits.to_csv(tmp_path / "visits.csv", index=False)
    command("train", "visits.csv", "--target", "missed", "-o", "model")
    done = command("predict", "model", "visits.csv", "--top", "20", "--reasons", "1", "-o", "list.csv")
    listed = pd.read_csv(tmp_path / "list.csv")
    assert f"20 rows have {listed['patient_id'].nunique()} different values" in done.stderr
    for person, reason in zip(listed["patient_id"], listed["reason_1"], strict=True):
        own = missed[visits["patient_id"] == person]
        assert reason == f"patient_id = {person} (yes in {own.sum()} of {len(own)} rows)"


def test_corrections_name_their_column_and_a_slip_in_a_label(command, tmp_path):
    pusu.train({"shop": ["a", "b"], "kind": ["Television", "Food"]}, "kind").save(tmp_path / "model")
    (tmp_path / "fixed.csv").write_text("shop,predicted\na,Televison\n")
    assert "--target" in command("learn", "model", "fixed.csv", status=2).stderr
    assert "nearly 'Television'" in command("learn", "model", "fixed.csv", "--target", "predicted").stderr
