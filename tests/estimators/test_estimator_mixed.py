"""`NaiveBayes`, the estimator over `pusu.train`."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import pusu
from pusu.sklearn import NaiveBayes

PEOPLE = {"city": ["x", "x", "z", "z"], "age": [20, 30, 40, 50]}
AABB = list("aabb")


@parametrize_with_checks([NaiveBayes()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, lambda d: pd.DataFrame(d).to_dict("records")])
def test_mixed_columns(frame):
    model = NaiveBayes(plain=True, prior="frequency").fit(frame(PEOPLE), AABB)
    odds = 3 * np.exp(4)
    assert_allclose(model.predict_proba(frame({"city": ["x"], "age": [30]}))[0, 0], odds / (odds + 1))


def test_rows_as_lists_of_mixed_cells():
    rows = [[age, city] for city, age in zip(*PEOPLE.values(), strict=True)]
    assert_array_equal(NaiveBayes().fit(rows, AABB).predict(rows), AABB)


@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series, lambda texts: [list(t) for t in texts]])
def test_raw_text(form):
    model = NaiveBayes().fit(form(["这部电影很好看", "这部电影太难看"]), ["pos", "neg"])
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(form(["很好看", "难看"])), ["pos", "neg"])


def test_weights_come_from_a_column_or_the_call():
    people, weights = pd.DataFrame(PEOPLE), [1, 2, 3, 4]
    expected = pusu.train(people, AABB, weight=weights).predict_proba(people)
    assert_allclose(NaiveBayes().fit(people, AABB, weights).predict_proba(people), expected)
    weighted = people.assign(w=weights)
    assert_allclose(NaiveBayes(weight="w").fit(weighted, AABB).predict_proba(weighted), expected)
    with pytest.raises(ValueError, match="not both"):
        NaiveBayes(weight="w").fit(weighted, AABB, weights)


def test_batches_add_up_and_keep_the_declared_classes():
    texts, labels = ["red apple", "blue sky", "green apple", "grey sky"], [2, 0, 2, 0]
    model = NaiveBayes().partial_fit(texts[:2], labels[:2], [0, 1, 2]).partial_fit(texts[2:], labels[2:])
    with pytest.raises(ValueError, match="initial classes"):
        model.partial_fit(["red sky"], [3])
    whole = NaiveBayes().fit(texts, labels).predict_proba(texts)
    assert_allclose(model.predict_proba(texts), np.insert(whole, 1, 0, axis=1))


def test_model_selection_on_a_dataframe():
    random = np.random.default_rng(0)
    y = random.integers(2, size=200)
    X = pd.DataFrame({"size": random.normal(4 * y), "colour": np.where(y, "red", "blue")})
    grid = {"naivebayes__plain": [False, True]}
    search = GridSearchCV(make_pipeline(NaiveBayes()), grid, cv=2, n_jobs=2, error_score="raise").fit(X, y)
    assert min(search.cv_results_["mean_test_score"]) > 0.95
    assert CalibratedClassifierCV(NaiveBayes(), cv=2).fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize(
    "labels",
    [["NA", "null"], [" a", "a"], ["1", "1.0"], ["Spam", "spam"], np.array(["2020", "2021"], "M8[Y]")],
)
def test_labels_stay_exactly_as_given(labels):
    estimator = NaiveBayes().fit(["x", "y"], labels)
    assert list(estimator.predict(["x", "y"])) == list(labels)
    assert estimator.predict_proba(["x"]).argmax() == 0


def test_simple_keeps_to_single_columns(entangled):
    rows = pd.DataFrame(entangled(900))
    labels = rows.pop("label")
    assert NaiveBayes().fit(rows, labels).model_.inspect()["joint"]
    assert not NaiveBayes(simple=True).fit(rows, labels).model_.inspect()["joint"]
