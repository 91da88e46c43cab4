"""Inputs on which scikit-learn is wrong or crashes, and inputs that must be refused."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from pusu.sklearn import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB

COUNTING = [MultinomialNB, BernoulliNB, ComplementNB]
ALL = [GaussianNB, CategoricalNB, *COUNTING]
AABB = list("aabb")
X = np.array([[2.0, 0, 1], [1, 1, 0], [0, 2, 2], [0, 3, 1], [1, 0, 0], [2, 1, 3]])
Y = np.array(list("aabbab"))
nan = np.nan


def test_unseen_category_is_skipped():
    model = CategoricalNB().fit([[0, 0], [0, 0], [1, 1], [1, 1]], AABB)
    assert_allclose(model.predict_proba([[2, 0], [1e300, 0], [nan, 0]]), [[0.75, 0.25]] * 3)


@pytest.mark.parametrize("code", [94110, 1e7, 1e300, 0.8])
def test_codes_that_are_not_indices_are_refused(code):
    with pytest.raises(ValueError, match="NaiveBayes"):
        CategoricalNB().fit([[0], [1], [code], [1]], AABB)


def test_min_categories_admits_large_codes():
    assert CategoricalNB(min_categories=94111).fit([[0], [94110]], ["a", "b"]).predict([[94110]]) == "b"


def test_gaussian_skips_missing_values():
    model = GaussianNB().fit(np.c_[[1, 3, nan, 7, 9]], list("aaabb"))
    assert_allclose([model.theta_[0, 0], model.var_[0, 0]], [2, 1], rtol=1e-7)
    assert_allclose(model.predict_proba([[nan]]), [[0.6, 0.4]])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("kind", [BernoulliNB, CategoricalNB])
def test_missing_is_neither_present_nor_absent(kind, form):
    model = kind().fit(form([[1], [nan], [0], [0]]), AABB)
    assert_allclose(model.predict_proba(form([[nan], [1]])), [[0.5, 0.5], [8 / 11, 3 / 11]])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("kind", [MultinomialNB, ComplementNB])
def test_a_missing_count_adds_nothing(kind, form):
    holed = form(np.where(X == 0, nan, X))
    assert_allclose(kind().fit(holed, Y).predict_proba(holed), kind().fit(X, Y).predict_proba(X))


def test_constant_column_gives_no_evidence():
    model = GaussianNB().fit([[5], [5], [5]], list("abb"))
    assert_allclose(model.predict_proba([[5], [6], [1e300]]), [[1 / 3, 2 / 3]] * 3)
    beside = GaussianNB().fit(np.c_[X, [5] * 6], Y).predict_proba(np.c_[X, [1e6] * 6])
    assert_allclose(beside, GaussianNB().fit(X, Y).predict_proba(X))


def test_gaussian_without_smoothing():
    model = GaussianNB(var_smoothing=0).fit([[0], [0], [1], [2]], AABB)
    assert_array_equal(model.predict([[0], [0.1]]), ["a", "b"])


@pytest.mark.parametrize("kind", COUNTING)
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_no_smoothing(kind, form):
    model = kind(alpha=0).fit(form([[2.0, 0], [0, 2]]), ["a", "b"], [1, 3])
    assert_allclose(model.predict_proba(form([[0.0, 1], [1, 0]])), [[0, 1], [1, 0]])
    priors = [0.5, 0.5] if kind is ComplementNB else [0.25, 0.75]
    assert_allclose(model.predict_proba(form([[1.0, 1]])), [priors])


def test_no_smoothing_of_categories_or_normalised_weights():
    model = CategoricalNB(alpha=0).fit([[0, 0], [1, 1], [1, 1]], list("abb"))
    assert_allclose(model.predict_proba([[0, 0], [0, 1]]), [[1, 0], [1 / 3, 2 / 3]])
    assert_array_equal(model.predict([[0, 0], [0, 1]]), ["a", "b"])
    assert_allclose(ComplementNB(alpha=0, norm=True).fit(np.eye(2), ["a", "b"]).feature_log_prob_, np.eye(2))


@pytest.mark.parametrize("model", [*(kind() for kind in ALL), MultinomialNB(fit_prior=False)], ids=repr)
def test_a_row_of_weight_zero_is_absent(model):
    expected = model.fit(X, Y).predict_proba(X)
    model.fit(np.r_[X, [[1e6, 9, 9]] * 2], [*Y, "a", "c"], [1] * 6 + [0, 0])
    assert_allclose(model.predict_proba(X), np.c_[expected, [0] * 6])


def test_complement_uses_a_given_prior():
    plain, given = (
        ComplementNB(class_prior=prior).fit(X, Y).predict_proba(X) for prior in (None, [0.9, 0.1])
    )
    assert_allclose(given[:, 0] / given[:, 1], 9 * plain[:, 0] / plain[:, 1])


def test_float32_is_summed_in_float64():
    model = GaussianNB().fit(np.float32([[0], [1], [0], [1]]), AABB)
    assert_allclose(model.predict_proba(np.float32([[1e4]])), [[0.5, 0.5]])
    rows = np.arange(400_000)
    assert_allclose(
        GaussianNB().fit(np.float32(np.c_[1000 + rows % 2, rows % 5]), rows < 200_000).var_[:, 0], 0.25
    )


def test_a_cell_stored_in_pieces_is_present_once():
    pieces = sparse.csr_array(([1.0, 1, 1, 1], [1, 0, 1, 0], [0, 3, 4]), (2, 2))
    assert_array_equal(BernoulliNB().fit(pieces, ["a", "b"]).feature_count_, [[1, 1], [1, 0]])
    assert pieces.nnz == 4


def test_unbinarized_counts_are_refused():
    with pytest.raises(ValueError, match="0 or 1"):
        BernoulliNB(binarize=None).fit(X, Y)


@pytest.mark.parametrize("kind", ALL)
def test_negative_weights_take_away_what_was_learned(kind):
    model = kind().fit(X, Y).partial_fit(X[4:5], Y[4:5], sample_weight=[-1])
    rest = kind().fit(np.delete(X, 4, axis=0), np.delete(Y, 4))
    assert_allclose(model.predict_proba(X), rest.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ({"X": [[1, 1, 1]], "y": ["c"]}, "do not exist in the initial classes"),
        ({"X": [[1, 1, 1], [1, np.inf, 1]], "y": ["a", "b"]}, "infinity"),
        ({"X": [[1, 1]], "y": ["a"]}, "expecting 3 features"),
        ({"X": np.empty((0, 3)), "y": []}, "0 sample"),
        ({"X": X, "y": Y[:5]}, "inconsistent numbers"),
        ({"X": X, "y": Y, "sample_weight": [1, 2]}, "sample_weight"),
        ({"X": [[0, 0, 9]] * 3, "y": ["a"] * 3, "sample_weight": [-1] * 3}, "learned"),
    ],
)
def test_a_failed_batch_changes_nothing(kind, batch, message):
    model = kind().fit(X, Y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(**batch)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("kind", ALL)
def test_a_failed_first_batch_leaves_the_estimator_unfitted(kind):
    model = kind()
    with pytest.raises(ValueError, match="infinity"):
        model.partial_fit([[np.inf]], ["a"], ["a", "b"])
    assert vars(model) == vars(kind())


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("row", "message"), [([1, -np.inf, 1], "infinity"), ([1.0, 1], "expecting 3 features")]
)
def test_bad_rows_are_not_scored(kind, form, row, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(X, Y).predict_proba(form([row]))


@pytest.mark.parametrize("kind", [CategoricalNB, MultinomialNB, ComplementNB])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_negative_counts_are_refused(kind, form):
    with pytest.raises(ValueError, match="Negative values in data"):
        kind().fit(form([[nan, -1], [1, 1]]), ["a", "b"])


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize(
    ("form", "array", "value"),
    [
        (sparse.csr_array, "indices", 3),
        (sparse.csr_array, "indices", -1),
        (sparse.csr_array, "indptr", 10**6),
        (sparse.csr_array, "indptr", -5),
        (sparse.csc_array, "indices", 10**6),
        (sparse.coo_array, "row", 10**6),
    ],
)
def test_corrupt_sparse_indices_are_refused(kind, form, array, value):
    corrupt = form(X)
    getattr(corrupt, array)[2] = value
    with pytest.raises(ValueError, match="corrupt"):
        kind().fit(corrupt, Y)
    with pytest.raises(ValueError, match="corrupt"):
        kind().fit(X, Y).predict(corrupt)
