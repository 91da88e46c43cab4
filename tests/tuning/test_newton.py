"""The optimiser reaches the minimum that SciPy's L-BFGS-B finds for the same objective, written afresh."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from pusu.tuning import newton
from pusu.tuning.newton import Fit, Problem, fit_weights

BIAS_RIDGE = 2.0
# How far each source favours the true class. The third misleads, and the last is noise.
STRENGTHS = (1.0, 0.5, -0.6, 0.0)
MISLEADING = 2


def make_problem(classes, rows=600, signed=False, weighted=False, strengths=STRENGTHS):
    """Noisy, correlated sources. The classes are uneven and the prior is uniform, so biases are needed."""
    random = np.random.default_rng(classes)
    shares = np.linspace(1, 3, classes)
    labels = random.choice(classes, rows, p=shares / shares.sum())
    evidence = random.normal(size=(len(strengths), rows, classes)) + 0.3 * random.normal(size=(rows, classes))
    evidence[:, np.arange(rows), labels] += np.array(strengths)[:, None]
    weights = np.ones(rows)
    if weighted:  # some are zero, and the first class counts for more
        weights = random.integers(0, 4, rows) * np.where(labels == 0, 2.0, 0.5)
    return Problem(
        evidence.astype(np.float32),
        labels,
        weights,
        np.full(classes, -np.log(classes)),
        np.linspace(20, 0.5, len(strengths)),
        np.full(len(strengths), signed),
    )


def objective(point, problem):
    """The penalised log loss and its gradient, in double precision."""
    weights, bias = np.split(point, [len(problem.ridge)])
    logs = log_softmax(np.einsum("s,src->rc", weights, problem.evidence) + bias + problem.log_prior, axis=1)
    truth = np.eye(len(bias))[problem.labels]
    penalties = np.concatenate([problem.ridge * weights, BIAS_RIDGE * bias])
    residual = problem.weights[:, None] * (np.exp(logs) - truth)
    gradient = np.concatenate([np.einsum("src,rc->s", problem.evidence, residual), residual.sum(axis=0)])
    return -problem.weights @ (truth * logs).sum(axis=1) + penalties @ point / 2, gradient + penalties


def oracle(problem, biased=True):
    bounds = [(None if signed else 0, None) for signed in problem.signed]
    bounds += [(None, None) if biased else (0, 0)] * len(problem.log_prior)
    found = minimize(
        objective, np.zeros(len(bounds)), (problem,), "L-BFGS-B", True, bounds=bounds, options={"ftol": 1e-12}
    )
    assert found.success
    return Fit(*np.split(found.x, [len(problem.ridge)]), found.fun)


def assert_optimal(fit, problem, biased=True):
    best = oracle(problem, biased)
    loss, _ = objective(np.concatenate([fit.weights, fit.bias]), problem)
    assert fit.loss == pytest.approx(loss, rel=1e-6)
    # It stops once a step gains under 1e-4 a row.
    assert loss == pytest.approx(best.loss, abs=1e-4 * problem.weights.sum())
    assert fit.weights == pytest.approx(best.weights, abs=0.02)
    assert fit.bias == pytest.approx(best.bias, abs=0.05)
    assert (fit.weights[~problem.signed] >= 0).all()


@pytest.mark.parametrize("weighted", [False, True], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("signed", [False, True], ids=["non-negative", "signed"])
@pytest.mark.parametrize(("classes", "rows"), [(2, 600), (2, 8000), (3, 600), (12, 2000)])
def test_it_finds_the_minimum(classes, rows, signed, weighted):
    """The larger problems have more contests than the Hessian samples."""
    problem = make_problem(classes, rows, signed, weighted)
    assert_optimal(fit_weights(problem), problem)


@pytest.mark.parametrize("classes", [2, 5])
def test_a_misleading_source_stops_at_zero_unless_it_is_signed(classes):
    bounded = make_problem(classes, strengths=(1.0, -0.6, -0.6))
    problem = bounded._replace(signed=np.array([False, False, True]))
    fit = fit_weights(problem)
    assert_optimal(fit, problem)
    assert fit.weights[1] == 0
    assert fit.weights[2] < -0.3


def test_a_row_of_weight_three_counts_as_three_rows():
    problem = make_problem(3)
    times = np.arange(len(problem.labels)) % 4
    rows = np.repeat(np.arange(len(times)), times)
    repeated = problem._replace(
        evidence=problem.evidence[:, rows], labels=problem.labels[rows], weights=np.ones(len(rows))
    )
    assert_optimal(fit_weights(problem._replace(weights=times.astype(float))), repeated)


def test_a_start_may_be_far_off_and_lack_the_last_sources():
    problem = make_problem(3)
    fit = fit_weights(problem, Fit(np.array([0.0, 4.0, 3.0]), np.array([2.0, 0.0, -2.0])))
    assert_optimal(fit, problem)
    assert fit.weights[MISLEADING] == pytest.approx(0, abs=1e-9)


def test_copies_and_empty_sources_need_no_ridge():
    single = make_problem(2, strengths=(1.0,))._replace(ridge=np.zeros(1))
    evidence = np.concatenate([single.evidence, single.evidence, np.zeros_like(single.evidence)])
    fit = fit_weights(single._replace(evidence=evidence, ridge=np.zeros(3), signed=np.zeros(3, bool)))
    assert_optimal(fit._replace(weights=fit.weights[:2].sum(keepdims=True)), single)
    assert fit.weights[2] == 0


def test_with_no_sources_it_fits_the_biases():
    problem = make_problem(3, strengths=())
    assert_optimal(fit_weights(problem), problem)


def test_too_many_classes_get_no_biases(monkeypatch):
    monkeypatch.setattr(newton, "_MOST_BIASED_CLASSES", 4)
    problem = make_problem(5)
    fit = fit_weights(problem)
    assert_optimal(fit, problem, biased=False)
    assert not fit.bias.any()


@pytest.mark.parametrize("classes", [2, 6])
def test_one_step_goes_most_of_the_way_to_the_fit_without_some_rows(classes):
    problem = make_problem(classes, rows=1500, strengths=(1.0, 0.5, *[0.02] * 20))
    fit, folds = fit_weights(problem), np.arange(1500) % 5 == np.arange(5)[:, None]
    for fold, near in zip(folds, newton.fits_without(problem, fit, folds), strict=True):
        exact = oracle(problem._replace(weights=problem.weights * ~fold)).weights
        assert np.linalg.norm(near.weights - exact) < np.linalg.norm(fit.weights - exact) / 2
