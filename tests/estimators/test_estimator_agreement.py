"""Where scikit-learn is right, the estimators give its answers."""

import inspect

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import naive_bayes

import pusu.sklearn
from pusu.runtime.jit import Kernel

NAMES = ["GaussianNB", "CategoricalNB", "MultinomialNB", "BernoulliNB", "ComplementNB"]
SETTINGS = [
    *((name, {}) for name in NAMES),
    ("GaussianNB", {"var_smoothing": 0.1, "priors": [0.2, 0.3, 0.5]}),
    ("CategoricalNB", {"alpha": 0.3, "min_categories": 9, "fit_prior": False}),
    ("MultinomialNB", {"alpha": np.linspace(0.1, 2, 7), "class_prior": [0.2, 0.3, 0.5]}),
    ("BernoulliNB", {"alpha": 0.01, "binarize": 2}),
    ("ComplementNB", {"alpha": np.linspace(0.1, 2, 7), "norm": True}),
]


def sample(rows=61, columns=7, classes=3):
    random = np.random.default_rng(0)
    y = random.permutation(rows) % classes
    return random.binomial(5, random.uniform(0.1, 0.5, (classes, columns))[y]).astype(float), y


def pair(name, **settings):
    return getattr(pusu.sklearn, name)(**settings), getattr(naive_bayes, name)(**settings)


def assert_same_answers(ours, peer, X, peer_X=None):
    peer_X = X if peer_X is None else peer_X
    for method in "predict_proba", "predict_log_proba", "predict_joint_log_proba":
        assert_allclose(getattr(ours, method)(X), getattr(peer, method)(peer_X), rtol=0, atol=1e-9)
    assert_array_equal(ours.predict(X), peer.predict(peer_X), strict=True)


@pytest.mark.parametrize("name", NAMES)
def test_parameters_and_defaults(name):
    ours, peer = (inspect.signature(type(model)).parameters.values() for model in pair(name))
    assert [(p.name, p.default, p.kind) for p in ours] == [(p.name, p.default, p.kind) for p in peer]


@pytest.mark.parametrize("way", ["plain", "compiled"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("name", "settings"), SETTINGS)
def test_answers_and_attributes(name, settings, weighted, way, monkeypatch):
    monkeypatch.setattr(Kernel, "for_workload", lambda kernel, steps: getattr(kernel, way))
    X, y = sample()
    weights = np.linspace(0.1, 3, len(y)) if weighted else None
    ours, peer = (model.fit(X, y, weights) for model in pair(name, **settings))
    assert_same_answers(ours, peer, X)
    assert_same_answers(ours, peer, sparse.csr_array(X), X)
    for attribute, expected in vars(peer).items():
        if attribute.endswith("_"):
            join = np.hstack if isinstance(expected, list) else np.asarray
            assert_allclose(join(getattr(ours, attribute)), join(expected), rtol=1e-12, strict=True)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        lambda X: X.repeat(2, axis=1)[:, ::2],
        lambda X: X.astype(np.float32),
        lambda X: X.astype(np.uint8),
        lambda X: X.astype(">i4"),
        lambda X: X.astype(object),
        lambda X: pd.DataFrame(X).add_prefix("x"),
        lambda X: pl.DataFrame(X),
        sparse.csr_matrix,
        sparse.csc_array,
        sparse.coo_array,
        sparse.lil_matrix,
    ],
)
def test_forms_of_input(name, form):
    X, y = sample()
    ours, peer = pair(name)
    assert_same_answers(ours.fit(form(X), y), peer.fit(X, y), form(X), X)


@pytest.mark.parametrize("name", ["GaussianNB", "MultinomialNB"])
@pytest.mark.parametrize(
    "labels",
    [
        [5, 2, 9],
        [-1, 0, 10**12],
        [2.0, 1.0, 3.0],
        ["b", "弱", "a"],
        np.array(["b", "c", "a"], object),
        [True, False, True],
    ],
)
def test_forms_of_label(name, labels):
    X, y = sample()
    ours, peer = (model.fit(X, np.asarray(labels)[y]) for model in pair(name))
    assert_array_equal(ours.classes_, peer.classes_)
    assert_array_equal(ours.predict(X), peer.predict(X))


@pytest.mark.parametrize("name", NAMES)
def test_input_large_enough_for_threads(name):
    X, y = sample(30_001, 60, 5)
    for form in [np.asarray, np.asfortranarray] + [sparse.csr_array] * (name in NAMES[2:]):
        ours, peer = (model.fit(form(X), y) for model in pair(name))
        assert_allclose(ours.predict_proba(form(X)), peer.predict_proba(X), rtol=0, atol=1e-9)


@pytest.mark.parametrize("size", [1, 16])
@pytest.mark.parametrize(("name", "settings"), SETTINGS)
def test_batches_give_the_model_of_one_fit(name, settings, size):
    X, y = sample()
    weights = np.where(np.arange(len(y)) // 16 == 1, 2.5, 1.0)
    ours, peer = pair(name, **settings)
    for start in range(0, len(y), size):
        rows = slice(start, start + size)
        ours.partial_fit(X[rows], y[rows], [2, 0, 1], weights[rows] if weights[start] > 1 else None)
        assert_allclose(ours.predict_proba(X).sum(axis=1), 1)
    assert_same_answers(ours, peer.fit(X, y, weights), X)


@pytest.mark.parametrize("name", NAMES)
def test_edited_attributes_take_effect(name):
    X, y = sample()
    ours, peer = (model.fit(X, y) for model in pair(name))
    for model in ours, peer:
        model.predict(X)
        if name == "GaussianNB":
            model.var_[0] *= 2
            model.theta_ = model.theta_ + 1
            model.class_prior_ = np.array([0.1, 0.1, 0.8])
        else:
            model.feature_log_prob_[0][1] -= 1
            model.class_log_prior_ = np.log([0.1, 0.1, 0.8])
    assert_same_answers(ours, peer, X)


@pytest.mark.parametrize("name", NAMES)
def test_parameters_set_after_a_fit_wait_for_the_next(name):
    X, y = sample()
    change = (
        {"var_smoothing": 1.0} if name == "GaussianNB" else {"alpha": 9.0, "class_prior": [0.1, 0.1, 0.8]}
    )
    assert_same_answers(*(model.fit(X, y).set_params(**change) for model in pair(name)), X)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("name", ["BernoulliNB", "CategoricalNB"])
def test_booleans(name, form):
    X, y = sample(600)
    ours, peer = pair(name)
    assert_same_answers(ours.fit(form(X > 1), y), peer.fit(X > 1, y), form(X > 1), X > 1)


@pytest.mark.parametrize("name", NAMES[2:])
def test_wide_dense_input(name):
    X, y = sample(20, 9000, 5)
    ours, peer = (model.fit(X, y) for model in pair(name))
    assert_allclose(ours.predict_joint_log_proba(X), peer.predict_joint_log_proba(X), rtol=1e-12)
    X[0, 0] = np.nan
    assert_allclose(ours.predict_joint_log_proba(X)[:1], ours.predict_joint_log_proba(X[:1]), rtol=1e-12)
    X[0, 0] = np.inf
    with pytest.raises(ValueError, match="infinity"):
        ours.predict(X)
