import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pusu.distributions import posterior
from pusu.distributions.gaussian import Normal, estimate
from pusu.distributions.log_scores import LogScores
from pusu.errors import PusuError
from pusu.runtime.jit import Kernel
from pusu.statistics.moments import Moments


@pytest.fixture(params=["plain", "compiled"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(Kernel, "for_workload", lambda kernel, steps: getattr(kernel, request.param))


def column(*values):
    return Moments.count(np.array(values, float)[:, None], np.zeros(len(values), np.int32), None, 1)


def sample(rows, seed=0, classes=3):
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=rows).astype(np.int32)
    return (random.normal(size=(rows, 4)) + labels[:, None]) * [1, 1e-6, 1e6, 5] + [0, 0, 0, 1000], labels


def predict(moments, values):
    scores = np.zeros((len(values), len(moments.mean)))
    estimate(moments).add_scores(values, scores)
    return posterior.probabilities(scores, np.zeros(len(moments.mean)))


def test_moments_match_weighted_averages(either_way):
    values, labels = sample(90)
    values[::7, 1] = np.nan
    weights = np.random.default_rng(1).choice([0, 0.3, 2], 90)
    values[weights == 0] = 1e300
    moments = Moments.count(values, labels, weights, 4)
    for label, position in np.ndindex(3, 4):
        rows = (labels == label) & (weights > 0) & ~np.isnan(values[:, position])
        cells = values[rows, position]
        mean = np.average(cells, weights=weights[rows])
        assert moments.mean[label, position] == pytest.approx(mean, rel=1e-12, abs=0)
        assert_allclose(moments.m2[label, position], weights[rows] @ (cells - mean) ** 2, rtol=1e-12)
    assert not moments.weight[3].any()


def test_large_offsets_and_constants_stay_exact():
    assert column(1e9 + 1, 1e9 + 2, 1e9 + 3).m2 == 2
    assert (column(0.1, 0.1, 0.1) + column(0.1)).m2 == 0
    light_outlier = Moments.count(np.c_[[1e9, 1, 2, 3]], np.zeros(4, np.int32), np.array([1e-30, 1, 1, 1]), 1)
    assert_allclose(light_outlier.m2, 2)


def test_infinity_is_refused():
    with pytest.raises(PusuError, match="infinity"):
        column(1, np.inf)


def test_moments_add_pool_and_move():
    values, labels = sample(200_000)
    whole = Moments.count(values, labels, None, 3)
    parts = Moments.count(values[:9], labels[:9], None, 3) + Moments.count(values[9:], labels[9:], None, 3)
    assert_allclose(parts.m2, whole.m2, rtol=1e-11)
    assert_allclose(whole.pooled().variance[0], values.var(axis=0), rtol=1e-11)
    assert_array_equal(
        whole.reindex_classes([3, -1, 0], 4).mean, [whole.mean[2], [0] * 4, [0] * 4, whole.mean[0]]
    )


@pytest.mark.parametrize("kept", [1, 2, 3, 5, 50])
@pytest.mark.parametrize("weighted", [False, True])
def test_unlearning_restores_probabilities(kept, weighted):
    for seed in range(40):
        values, labels = sample(kept + 30, seed)
        values[:kept, 0] = [0, 0.1, 7][seed % 3]
        values[:, 2] /= 1000 if weighted else 1
        weights = (
            np.random.default_rng(seed).uniform(0.5, 2, len(labels)) if weighted else np.ones(len(labels))
        )

        def count(rows, values=values, labels=labels, weights=weights):
            return Moments.count(values[rows], labels[rows], weights[rows], 3)

        at_once = count(slice(None)) - count(slice(kept, None))
        by_row = count(slice(None))
        for row in range(kept, len(labels)):
            by_row -= count([row])
        expected = predict(count(slice(kept)), values[:kept])
        assert_allclose(predict(at_once, values[:kept]), expected, atol=1e-9)
        assert_allclose(predict(by_row, values[:kept]), expected, atol=1e-9)


@pytest.mark.parametrize("offset", [0, -2, 1e9])
def test_taking_away_an_outlier_is_right_or_refused(offset):
    refused = []
    for outlier in offset + 10.0 ** np.arange(1, 16):
        try:
            rest = column(offset + 1, offset + 2, offset + 3, outlier) - column(outlier)
        except PusuError:
            refused.append(outlier)
        else:
            assert_allclose(rest.variance, 2 / 3, rtol=1e-6)
    assert offset + 1e9 in refused
    assert offset == 1e9 or min(refused) > 1e3


@pytest.mark.parametrize("taken", [(1, 2, 3, 4), (50,), (4, 5, 6)])
def test_rows_never_learned_are_refused(taken):
    with pytest.raises(PusuError, match="never learned"):
        column(1, 2, 3) - column(*taken)


def test_scores_are_weighted_log_densities(either_way):
    mean, variance = np.array([[0.0, 1, 2], [3, 4, 5]]), np.array([[1.0, 2, 0], [4, 5, 0]])
    normal = Normal(mean, variance, [1, 0.5, 0])
    values = np.array([[1, 2, 3], [np.nan, 2, np.inf], [1, 2, 1e300], [1e300, 0, 0]])
    scores = np.zeros((4, 2))
    normal.add_scores(values, scores)
    terms = -0.5 * (np.log(2 * np.pi * variance[:, :2]) + ([1, 2] - mean[:, :2]) ** 2 / variance[:, :2])
    assert_allclose(scores, [terms @ [1, 0.5], terms @ [0, 0.5], terms @ [1, 0.5], [-np.inf] * 2])
    assert_allclose(normal.log_densities(values).sum(axis=1), scores)


def test_estimate_floors_variances_and_fills_gaps():
    values = np.array([[0, 5, np.nan, 1], [0, 5, np.nan, 3], [2, 5, np.nan, np.nan], [2, 5, np.nan, np.nan]])
    normal = estimate(Moments.count(values, np.array([0, 0, 1, 1], np.int32), None, 2))
    assert_array_equal(normal.weights, [1, 0, 0, 1])
    assert_allclose(normal.variance[:, [0, 3]], [[1e-3, 1], [1e-3, 1]])
    assert_array_equal(normal.mean[:, 3], [2, 2])


def test_probabilities_match_exponentials(either_way):
    scores = np.random.default_rng(0).normal(size=(700, 3)) * np.geomspace(0.01, 1000, 700)[:, None]
    expected = np.exp(scores - scores.max(axis=1, keepdims=True))
    expected /= expected.sum(axis=1, keepdims=True)
    assert_allclose(posterior.probabilities(scores.copy(), np.zeros(3)), expected, rtol=1e-12, atol=1e-300)
    assert_allclose(np.exp(posterior.log_probabilities(scores, np.zeros(3))), expected, atol=1e-15)


@pytest.mark.parametrize(
    ("finite", "zeros"),
    [
        ([[-np.inf, -5], [-np.inf, -np.inf]], [[0, 0], [0, 0]]),
        ([[0, -5], [0, 0]], [[1, 0], [2, 1]]),
        ([[0, -5], [0, 0]], [[0, -1], [1, 1]]),
    ],
)
def test_impossible_rows_get_the_priors(either_way, finite, zeros):
    scores, log_prior = LogScores(np.array(finite, float), np.array(zeros, float)), np.log([0.25, 0.75])
    assert_allclose(posterior.probabilities(scores.comparable(), log_prior), [[0, 1], [0.25, 0.75]])
    assert_array_equal(posterior.possible(scores.comparable(), log_prior), [[-np.inf, -5], log_prior])
