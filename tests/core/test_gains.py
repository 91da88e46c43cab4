"""Average precision, lift, thresholds, coverage and segments, against scikit-learn and pandas."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

import pusu
from pusu.io import memory

ROWS = 3000


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(memory.InMemory, "_batch_count", lambda self, table: 7)


@pytest.fixture(scope="module")
def scored(customers):
    """A model, and new rows with weights, their probability of leaving, and columns that the model lacks."""
    model = pusu.train(customers(600), "label", plain=True, positive="left")
    frame, random = pd.DataFrame(customers(ROWS, seed=1)), np.random.default_rng(0)
    return model, frame.assign(
        p=model.predict_proba(frame)[:, 0],
        left=frame.label == "left",
        w=random.integers(0, 4, ROWS) / 2,
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(random.integers(0, 100, ROWS)), "D"),
    )


def sizes(result):
    return {own.segment: own.rows for own in result.segments}


def test_the_curves_are_those_of_the_positive_class(scored):
    model, frame = scored
    for positive, truth, p in (("left", frame.left, frame.p), ("stayed", ~frame.left, 1 - frame.p)):
        result = model.evaluate(frame, weight="w", positive=positive)
        assert [curve.label for curve in result.curves] == [result.positive] == [positive]
        assert result.average_precision == pytest.approx(
            average_precision_score(truth, p, sample_weight=frame.w)
        )
        assert result.roc_auc == pytest.approx(roc_auc_score(truth, p, sample_weight=frame.w))
        low, weights = p < 0.1, frame.w[p < 0.1]
        expected = np.average(p[low], weights=weights), np.average(truth[low], weights=weights), weights.sum()
        assert result.reliability[0] == pytest.approx(expected)


def test_average_precision_among_many_classes(examples):
    frame = pd.read_csv(examples / "penguins.csv")
    model = pusu.train(frame[["species", "island", "sex"]], "species", plain=True)
    each = average_precision_score(pd.get_dummies(frame.species), model.predict_proba(frame), average=None)
    unnamed, named = model.evaluate(frame, by="island"), model.evaluate(frame, positive="Chinstrap")
    assert (unnamed.average_precision, named.average_precision) == pytest.approx((each.mean(), each[1]))
    assert (unnamed.lift, unnamed.thresholds, unnamed.segments[0].caught) == ([], [], None)
    assert named.roc_auc == unnamed.roc_auc


def test_lift_is_that_of_the_sorted_rows(scored):
    model, frame = scored
    found = frame.sort_values("p", ascending=False).left.to_numpy().reshape(10, -1).sum(axis=1)
    lift = pd.DataFrame(model.evaluate(frame).lift)
    np.testing.assert_allclose(lift.positives, found)
    np.testing.assert_allclose(lift.lift, found / found.mean())
    np.testing.assert_allclose(lift.cumulative_recall, found.cumsum() / found.sum())


def test_tied_rows_have_no_lift_in_any_order():
    model = pusu.train({"x": ["a", "a", "b"]}, [0, 1, 0])
    result = model.evaluate({"x": ["a"] * 20}, [1] * 5 + [0] * 15)
    assert [own.lift for own in result.lift] == pytest.approx([1] * 10)
    assert result.average_precision == 0.25


def test_rows_with_no_positive_have_thresholds_but_no_curve(scored):
    model, frame = scored
    result = model.evaluate(frame[~frame.left])
    assert (result.average_precision, result.lift) == (None, [])
    assert {own.caught + own.missed for own in result.thresholds} == {0}


def test_thresholds_count_what_would_be_flagged(scored):
    model, frame = scored
    result = model.evaluate(frame, weight="w", cost="missed=7,false_alarm=1")
    assert [own.threshold for own in result.thresholds if own.in_use] == [result.threshold] == [1 / 8]
    assert result.accuracy == pytest.approx(np.average((frame.p >= 1 / 8) == frame.left, weights=frame.w))
    for own in result.thresholds:
        flagged = frame.p >= own.threshold
        caught, missed, alarms = (
            frame.w[rows].sum()
            for rows in (flagged & frame.left, ~flagged & frame.left, flagged & ~frame.left)
        )
        assert (own.flagged, own.caught, own.missed, own.cost) == (
            caught + alarms,
            caught,
            missed,
            7 * missed + alarms,
        )


def test_coverage_and_accuracy_of_the_answered_rows(scored):
    model, frame = scored
    result = model.evaluate(frame, weight="w", min_confidence=0.8)
    sure = frame[(frame.p - 0.5).abs() >= 0.3]
    assert result.coverage == pytest.approx(sure.w.sum() / frame.w.sum())
    assert result.answered_accuracy == pytest.approx(np.average((sure.p > 0.5) == sure.left, weights=sure.w))
    assert result.accuracy == model.evaluate(frame, weight="w").accuracy
    none = model.evaluate(frame, min_confidence=1)
    assert (none.coverage, none.answered_accuracy) == (0, None)


def test_each_segment_is_measured_as_if_alone(scored):
    model, frame = scored
    segments = model.evaluate(frame, weight="w", by="plan", threshold=0.3).segments
    assert {own.segment for own in segments} == set(frame.plan)
    for own in segments:
        rows = frame[frame.plan == own.segment]
        flagged = rows.p >= 0.3
        assert own.accuracy == pytest.approx(np.average(flagged == rows.left, weights=rows.w))
        assert own.log_loss == pytest.approx(log_loss(rows.left, rows.p, sample_weight=rows.w))
        assert own.roc_auc == pytest.approx(roc_auc_score(rows.left, rows.p, sample_weight=rows.w))
        sums = [rows.w @ part for part in (rows.left, rows.p, flagged, flagged & rows.left)]
        assert [own.positives, own.expected, own.flagged, own.caught] == pytest.approx(sums)


@pytest.mark.parametrize("spelling", [None, "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"])
def test_dates_are_grouped_by_month(scored, spelling):
    """The first batches hold only days that could be read either way round."""
    model, frame = scored
    frame = frame.assign(
        day=frame.day.where(frame.index >= 900, pd.Timestamp("2024-01-02")).where(frame.index != 5)
    )
    expected = frame.day.dt.strftime("%Y-%m").fillna("(missing)").value_counts().to_dict()
    result = model.evaluate(
        frame.assign(day=frame.day.dt.strftime(spelling)) if spelling else frame, by="day"
    )
    assert sizes(result) == expected
    assert list(sizes(result)) == ["2024-01", "2024-02", "2024-03", "2024-04", "(missing)"]


def test_too_many_months_become_years(scored):
    model, frame = scored
    born = pd.Series(pd.date_range("1990-01-01", periods=ROWS, freq="3D"))
    assert (
        sizes(model.evaluate(frame.assign(born=born), by="born"))
        == born.dt.strftime("%Y").value_counts().to_dict()
    )


def test_many_numbers_become_ranges_and_few_stay_in_order(scored):
    model, frame = scored
    frame = frame.assign(amount=[f"${row % 100 * 20:,}" for row in range(ROWS)], hour=frame.index % 24)
    ranges = ["under 400", "400 to under 800", "800 to under 1,200", "1,200 to under 1,600", "1,600 or more"]
    assert sizes(model.evaluate(frame, by="amount")) == dict.fromkeys(ranges, ROWS / 5)
    assert list(sizes(model.evaluate(frame, by="hour"))) == list(map(str, range(24)))
    assert sizes(model.evaluate(frame, by="age"))["(missing)"] == frame.age.isna().sum()
    mostly_zero = frame.assign(debt=np.maximum(0, frame.index - 2899))
    assert sizes(model.evaluate(mostly_zero, by="debt")) == {"under 1": 2900, "1 or more": 100}


def test_a_sample_of_many_values_finds_the_common_ones_and_the_ranges(scored, monkeypatch):
    monkeypatch.setattr("pusu.analysis.segmenting._SAMPLED_VALUES", 400)
    model, frame = scored
    frame = frame.assign(shop=[f"s{row}" if row % 3 else "main" for row in range(ROWS)], serial=frame.index)
    shops = sizes(model.evaluate(frame, by="shop"))
    assert (len(shops), shops["main"], shops["(other)"]) == (51, 1000, 2000 - 49)
    assert list(sizes(model.evaluate(frame, by="serial")).values()) == pytest.approx([600] * 5, rel=0.3)


def test_the_commands_show_the_tables_and_keep_text_as_text(command, scored, tmp_path):
    model, frame = scored
    model.save(tmp_path / "m.pusu")
    frame = frame.assign(team=np.where(frame.index % 2, "<b>[red]x", "\x1b[2Jy"))
    frame.to_csv(tmp_path / "t.csv", index=False)
    options = ("m.pusu", "t.csv", "--cost", "missed=3,false_alarm=1", "--min-confidence", 0.6, "--by", "team")
    piped = command("evaluate", "m.pusu", "-", *options[2:], "--json", input=(tmp_path / "t.csv").read_text())
    figures = json.loads(piped.stdout)
    assert (figures["positive"], figures["cost"]) == ("left", {"missed": 3, "false_alarm": 1})
    assert [own["rows"] for own in figures["segments"]] == [ROWS / 2] * 2
    shown, html = command("evaluate", *options).stdout, command("report", *options, "-o", "-").stdout
    for output in (shown, html):
        assert f"Average precision for left: {figures['average_precision']:.3f}" in output
        assert f"Coverage: {figures['coverage']:.1%}" in output
        assert all(part in output for part in ("Lift by tenths", "0.25 (in use)", "By team"))
        assert "\x1b" not in output
    assert "<b>[red]x" in shown
    assert "&lt;b&gt;[red]x" in html
    assert "probability of left" in html
    assert "Did you mean 'team'?" in command("evaluate", "m.pusu", "t.csv", "--by", "teem", status=2).stderr
