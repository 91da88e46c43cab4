"""The sample variance, and the hint about numbers that may be categories."""

import json
import sqlite3

import numpy as np
import pytest

import pusu
from pusu.sklearn import NaiveBayes
from pusu.wording import worded

X, Y = [1.5, 2.5, 4.5, 6.0, 9.0, 7.5, 12.0], list("aaabbbb")


def trained(rows=slice(None), **options):
    return pusu.train({"x": X[rows]}, Y[rows], plain=True, **options)


def variances(model):
    return model.scorer.features[0]._normal.variance[:, 0]


def test_the_sample_variance_divides_by_one_less():
    assert variances(trained(variance="sample")) == pytest.approx(
        [np.var(X[:3], ddof=1), np.var(X[3:], ddof=1)]
    )
    assert variances(trained()) == pytest.approx([np.var(X[:3]), np.var(X[3:])])


def test_it_lasts_through_every_change(tmp_path):
    whole, part = trained(variance="sample"), trained(slice(5), variance="sample")
    part.save(tmp_path / "part.pusu")
    learned = pusu.load(tmp_path / "part.pusu").learn({"x": X[5:]}, Y[5:])
    estimator = NaiveBayes(plain=True, variance="sample").fit(np.c_[X], Y)
    merged, overridden = part + trained(slice(5, None), like=part), trained(like=trained(), variance="sample")
    for model in learned, merged, overridden, trained(like=part), estimator.model_:
        assert variances(model) == pytest.approx(variances(whole))
        assert model.inspect()["variance"] == "sample"
    assert variances(whole.unlearn({"x": X[5:]}, Y[5:])) == pytest.approx(variances(part))


def test_sql_uses_it():
    model, database = trained(variance="sample"), sqlite3.connect(":memory:")
    database.execute("CREATE TABLE t AS SELECT 5.0 AS x")
    row = database.execute(model.to_sql("sqlite", "t")).fetchone()
    database.close()
    assert row[-2:] == pytest.approx(model.predict_proba({"x": [5.0]})[0])


def test_a_weight_is_a_number_of_rows():
    twice = pusu.train({"x": X * 2}, Y * 2, plain=True, variance="sample")
    assert variances(trained(variance="sample", weight=[2] * 7)) == pytest.approx(variances(twice))
    assert variances(trained(variance="sample", weight=[0.25] * 7)) == pytest.approx(2 * variances(trained()))


def test_a_class_of_one_row_gets_the_floor():
    assert variances(trained(slice(4), variance="sample"))[1] == variances(trained(slice(4)))[1] > 0


def test_a_wrong_or_idle_variance_is_pointed_out():
    with pytest.raises(pusu.PusuError, match="variance='sample'"):
        trained(variance="unbiased")
    assert "changes nothing" in trained(variance="sample", columns="binned").notes[0]


def test_zhou_zhihuas_watermelon(public_data, command):
    data = public_data / "wild" / "watermelon3_0_Ch.csv"
    command("train", data, "--target", "好瓜", "--smoothing", 0, "--variance", "sample", "-o", "m.pusu")
    working = json.loads(command("explain", "m.pusu", data, "--row", 1, "--exact", "--json").stdout)["exact"]
    found = {own["label"]: own for own in working["classes"]}
    for label, densities, joint in ("是", [1.959, 0.788], 0.052379), ("否", [1.203, 0.066], 6.8584e-5):
        assert [float(own["value"]) for own in found[label]["factors"][-2:]] == pytest.approx(
            densities, abs=5e-4
        )
        assert float(found[label]["joint"]) == pytest.approx(joint, rel=1e-4)


def test_small_whole_numbers_get_the_option_that_makes_them_categories():
    table = {"x 1": [1, 2, 3, 1, 2, 3, 3], "b": [0, 1, 0, 1, 1, 0, 0], "x": X}
    [note] = pusu.train(table, Y, plain=True).notes
    assert "--column 'x 1=categorical' --column b=categorical." in worded(note, "cli").replace('"', "'")
    assert "columns={'x 1': 'categorical', 'b': 'categorical'}" in note
    assert not pusu.train(table, Y, plain=True, columns={"x 1": "gaussian", "b": "categorical"}).notes
