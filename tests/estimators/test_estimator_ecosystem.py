"""The estimators among scikit-learn's checks and tools, threads and forks."""

import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import naive_bayes
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.feature_selection import VarianceThreshold
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from pusu.sklearn import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB

ALL = [GaussianNB, CategoricalNB, MultinomialNB, BernoulliNB, ComplementNB]


@pytest.fixture(scope="module")
def large():
    random = np.random.default_rng(0)
    return random.integers(4, size=(20_000, 200)).astype(float), random.integers(3, size=20_000)


class TruncatingNB(CategoricalNB):
    """Takes the checks that `CategoricalNB` must refuse, by making codes of their fractions."""

    def _count(self, X, *rest):
        super()._count(np.floor(3 * X), *rest)

    def _scores(self, X, *rest):
        return super()._scores(np.floor(3 * X), *rest)


def expected_failures(estimator):
    names = [
        "check_sample_weight_equivalence_on_dense_data",
        "check_sample_weight_equivalence_on_sparse_data",
        "check_classifiers_one_label_sample_weights",
    ]
    return dict.fromkeys(names, "passes fractions as codes") if type(estimator) is CategoricalNB else {}


@pytest.mark.parametrize("name", expected_failures(CategoricalNB()))
def test_checks_that_ignore_the_categorical_tag_pass_on_codes(name):
    getattr(estimator_checks, name)("CategoricalNB", TruncatingNB())


@parametrize_with_checks(
    [kind() for kind in ALL], expected_failed_checks=expected_failures, xfail_strict=True
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", ALL)
def test_model_selection_matches_scikit_learn(kind):
    X, y = load_digits(return_X_y=True)
    settings = {"min_categories": 17} if kind is CategoricalNB else {}
    grid = {"nb__var_smoothing" if kind is GaussianNB else "nb__alpha": [0.01, 1]}

    def results(model):
        pipeline = Pipeline([("select", VarianceThreshold()), ("nb", model)])
        search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(X, y)
        calibrated = CalibratedClassifierCV(model, cv=2).fit(X, y).score(X, y)
        return [*search.cv_results_["mean_test_score"], *cross_val_score(model, X, y, cv=2), calibrated]

    assert_allclose(
        results(kind(**settings)), results(getattr(naive_bayes, kind.__name__)(**settings)), atol=1e-3
    )


@pytest.mark.parametrize("kind", ALL)
def test_threads_share_an_estimator(kind, large):
    X, y = large
    model = pickle.loads(pickle.dumps(kind().fit(X, y)))
    with ThreadPoolExecutor(4) as pool:
        answers = [*pool.map(model.predict_proba, [X] * 4)]
        answers += pool.map(lambda _: kind().fit(X, y).predict_proba(X), range(4))
    for answer in answers:
        assert_array_equal(answer, answers[0])


def fit_and_predict(X, y):
    return [kind().fit(X, y).predict_proba(X) for kind in ALL]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_works(large):
    expected = fit_and_predict(*large)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fit_and_predict, large).get(timeout=120), expected)


@pytest.mark.parametrize("kind", ALL)
def test_fitting_does_not_copy_the_input(kind, large):
    X, y = large
    forms = [X, np.asfortranarray(X), X.astype(np.float32)] + [sparse.csr_array(X)] * (kind in ALL[2:])
    for cells in forms:
        kind().fit(cells, y)
        tracemalloc.start()
        kind().fit(cells, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < X.size / 2
