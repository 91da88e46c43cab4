"""The weights under which held-out evidence best predicts the labels."""

from typing import NamedTuple

import numpy as np

from pusu.distributions.posterior import probabilities

# How firmly a class's bias is held at zero: about as much as by this many rows.
_BIAS_RIDGE = 2.0
_MOST_BIASED_CLASSES = 1000


class Problem(NamedTuple):
    evidence: np.ndarray  # (sources, rows, classes), float32
    labels: np.ndarray
    weights: np.ndarray
    log_prior: np.ndarray
    ridge: np.ndarray  # pulls each source's weight toward zero
    signed: np.ndarray  # the sources whose weights may be negative


class Fit(NamedTuple):
    weights: np.ndarray
    bias: np.ndarray
    loss: float = np.inf

    def scores(self, evidence: np.ndarray) -> np.ndarray:
        flat = evidence.reshape(len(evidence), evidence.shape[1] * evidence.shape[2])
        return (self.weights.astype(np.float32) @ flat).reshape(evidence.shape[1:]) + self.bias

    def predict(self, evidence: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
        return probabilities(self.scores(evidence) + log_prior, log_prior)


def fit_weights(problem: Problem, start: Fit | None = None, tolerance: float = 1e-4) -> Fit:
    """Minimise the log loss by Newton's method. It stops when a step gains under `tolerance` for each row.

    Weights are not negative: useless evidence, held out, leans against the label, and a negative weight would
    read the label from that.
    """
    evidence, labels, weights, log_prior = problem[:4]
    sources, rows, classes = evidence.shape
    biased = classes if classes <= _MOST_BIASED_CLASSES else 0
    ridge = np.concatenate([problem.ridge, np.full(biased, _BIAS_RIDGE)])
    bounded = np.concatenate([~problem.signed, np.zeros(biased, bool)])
    point = np.zeros(sources + biased)
    if start is not None:
        point[: len(start.weights)], point[sources:] = start.weights, start.bias[:biased]

    def as_fit(point: np.ndarray) -> Fit:
        return Fit(point[:sources], point[sources:] if biased else np.zeros(classes))

    def measure(point: np.ndarray) -> tuple[float, np.ndarray]:
        predicted = as_fit(point).predict(evidence, log_prior)
        loss = -weights @ np.log(predicted[np.arange(rows), labels] + 1e-300)
        return loss + ridge @ point**2 / 2, predicted

    loss, predicted = measure(point)
    for _ in range(30):
        gradient, hessian = _derivatives(problem, predicted, biased)
        gradient += ridge * point
        hessian[np.diag_indices_from(hessian)] += ridge + 1e-5 * hessian.diagonal() + 1e-9
        step = _bounded_minimum(hessian, gradient - hessian @ point, bounded, point) - point
        for length in (1.0, 0.4, 0.1, 0.02, 0.002):
            trial_loss, trial = measure(point + length * step)
            if trial_loss < loss:
                break
        else:
            break
        gain, loss, predicted, point = loss - trial_loss, trial_loss, trial, point + length * step
        if gain < tolerance * weights.sum():
            break
    return as_fit(point)._replace(loss=loss)


def _derivatives(problem: Problem, predicted: np.ndarray, biased: int) -> tuple[np.ndarray, np.ndarray]:
    evidence, labels, weights = problem[:3]
    sources, rows, classes = evidence.shape
    flat = evidence.reshape(sources, rows * classes)
    residual = predicted * weights[:, None]
    residual[np.arange(rows), labels] -= weights
    gradient = np.concatenate([flat @ residual.reshape(-1).astype(np.float32), residual.sum(axis=0)[:biased]])
    # The curvature only steers the step, so it can rest on the contests between each row's likeliest class
    # and its real rivals, and on a sample of those.
    leaders = predicted.argmax(axis=1)
    curvature = predicted * (predicted.max(axis=1) * weights)[:, None]
    if classes > 2:
        curvature = predicted * (1 - predicted) * weights[:, None]
    curvature[np.arange(rows), leaders] = 0
    running = np.cumsum(curvature)
    draws = min(running.size, max(4000, 20 * sources + 4 * biased))
    chosen, times = np.unique(
        np.searchsorted(running, (np.arange(draws) + 0.5) * running[-1] / draws), return_counts=True
    )
    row, rival = np.divmod(chosen, classes)
    contests = np.zeros((sources + biased, len(chosen)), np.float32)
    np.subtract(
        flat.take(chosen, axis=1), flat.take(row * classes + leaders[row], axis=1), out=contests[:sources]
    )
    if biased:
        contests[sources + rival, np.arange(len(chosen))] = 1
        contests[sources + leaders[row], np.arange(len(chosen))] = -1
    contests *= np.sqrt(times * running[-1] / draws).astype(np.float32)
    return gradient, (contests @ contests.T).astype(np.float64)


def _bounded_minimum(
    hessian: np.ndarray, linear: np.ndarray, bounded: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """The least of x'Hx/2 + linear'x with the bounded parts of x not negative, by an active-set method."""
    point = start.copy()
    for _ in range(4):
        free = ~bounded | (point > 0) | (hessian @ point + linear < -1e-9)
        while True:
            goal = np.zeros(len(point))
            goal[free] = np.linalg.solve(hessian[np.ix_(free, free)], -linear[free])
            if not (below := bounded & (goal < 0)).any():
                break
            free &= ~below
        if goal @ (hessian @ goal / 2 + linear) >= point @ (hessian @ point / 2 + linear):
            break
        point = goal
    if point is not goal and np.array_equal(point, start):
        # Dropping several at once overshot. One sweep of single moves always makes progress.
        for index in range(len(point)):
            moved = point[index] - (hessian[index] @ point + linear[index]) / hessian[index, index]
            point[index] = max(moved, 0.0) if bounded[index] else moved
    return point
