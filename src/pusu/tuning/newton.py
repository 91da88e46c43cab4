"""The weights under which held-out evidence best predicts the labels.

This is stacking by L2-penalised multinomial logistic regression, in its conditional-logit form: a source of
evidence has one weight for all classes, and a class has one bias. With

    score[i, c] = log_prior[c] + bias[c] + Σ_s weight[s] × evidence[s, i, c]

it minimises the convex function

    - Σ_i row_weight[i] × log softmax(score[i])[label[i]]
    + ½ Σ_s ridge[s] × (weight[s] - centre[s])²  +  ½ _BIAS_RIDGE × Σ_c bias[c]²

subject to weight[s] ≥ 0 for each source that is not `signed`. The bound matters: useless evidence, held out,
leans against the label, and a negative weight would read the label from that.

The method is projected Newton with a sub-sampled Hessian. Each step minimises a quadratic model within the
bounds, by an active-set method, and backtracks along the line to that minimum. The loss and the gradient use
every row, so an inexact Hessian slows convergence but does not move the optimum. Nothing is random.

The unknowns are packed in one vector, `point`: the sources' weights, and then the biases.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from pusu.distributions.posterior import probabilities
from pusu.kernels.stacking import contest_differences, draw_contests
from pusu.runtime.threads import over_rows

# The penalty on a class's bias, which holds it at zero about as firmly as a few rows would.
_BIAS_RIDGE = 2.0
# With more classes than this, biases stay at zero: a step's cost grows with the cube of the unknowns.
_MOST_BIASED_CLASSES = 1000
# Keeps the loss finite where a trial step makes a row's probability underflow to zero.
_UNDERFLOW_GUARD = 1e-300

_CELLS_PER_STEP = 8  # of evidence, that a vectorised pass reads in one step of work

# A step that lowers the loss by less than this for each unit of row weight is the last. Log loss is reported
# to three decimals.
_TOLERANCE = 1e-4
# Only bounds the time: the tolerance usually ends a fit within ten steps.
_MOST_NEWTON_STEPS = 30
# The line search takes the first of these shares of a step that lowers the loss. Each trial is a pass over
# all the evidence, so they fall quickly.
_STEP_LENGTHS = (1.0, 0.4, 0.1, 0.02, 0.002)

# Levenberg-Marquardt damping of the Hessian's diagonal. The relative part outweighs the rounding of its
# float32 sums where sources are collinear; the absolute part covers a source with no evidence and no ridge.
_RELATIVE_DAMPING = 1e-5
_ABSOLUTE_DAMPING = 1e-9
# The Hessian's sample needs several draws for each unknown to have full rank, and a small one saves no time.
_LEAST_DRAWS = 2000
_DRAWS_PER_SOURCE = 8
_DRAWS_PER_BIAS = 4

# The quadratic model is itself approximate, so a few changes of the active set are enough for one step.
_MOST_ACTIVE_SETS = 4
# A weight leaves its bound only if the slope there is steeper than rounding could make it.
_LEAST_SLOPE = 1e-9


class Problem(NamedTuple):
    """The data of the objective in the module's docstring."""

    evidence: np.ndarray  # (sources, rows, classes), float32: log likelihoods, up to a constant for each row
    labels: np.ndarray  # (rows,): the index of each row's class
    weights: np.ndarray  # (rows,): how much each row counts
    log_prior: np.ndarray  # (classes,)
    ridge: np.ndarray  # (sources,): the L2 penalty on each source's weight
    signed: np.ndarray  # (sources,), bool: the sources whose weights may be negative
    centre: np.ndarray | float = 0.0  # (sources,): the weights that the penalty pulls toward


class Fit(NamedTuple):
    """The fitted parameters."""

    weights: np.ndarray  # (sources,)
    bias: np.ndarray  # (classes,)
    loss: float = np.inf  # the objective there: summed over rows, with the penalties

    def scores(self, evidence: np.ndarray) -> np.ndarray:
        """From (sources, rows, classes) evidence, (rows, classes) scores with the bias but not the prior."""
        flat = evidence.reshape(len(evidence), evidence.shape[1] * evidence.shape[2])
        weights, steps = self.weights.astype(np.float32), flat.size // _CELLS_PER_STEP
        total = np.concatenate(over_rows(lambda low, high: weights @ flat[:, low:high], flat.shape[1], steps))
        return total.reshape(evidence.shape[1:]) + _tiled(self.bias, evidence.shape[1])

    def predict(self, evidence: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
        """From (sources, rows, classes) evidence, (rows, classes) probabilities."""
        return probabilities(self._replace(bias=self.bias + log_prior).scores(evidence), log_prior)


def _tiled(by_class: np.ndarray, rows: int) -> np.ndarray:
    """As (rows, classes). Broadcasting is several times slower where the last axis is short."""
    return by_class[None].repeat(rows, axis=0)


def fit_weights(problem: Problem, start: Fit | None = None) -> Fit:
    """Minimise the penalised log loss, from the centre or from `start`.

    `start` must be within the bounds. It may have fewer sources than the problem: the rest start at their
    centres.
    """
    objective = _Objective(problem)
    point = objective.pack(start)
    loss, predicted = objective.at(point)
    for _ in range(_MOST_NEWTON_STEPS):
        [gradient] = objective.gradients(predicted, problem.weights[None])
        step = objective.newton_step(point, predicted, gradient, problem.weights)
        for length in _STEP_LENGTHS:
            trial = point + length * step
            trial_loss, trial_predicted = objective.at(trial)
            if trial_loss < loss:
                break
        else:  # no length helps
            break
        gain = loss - trial_loss
        point, loss, predicted = trial, trial_loss, trial_predicted
        if gain < _TOLERANCE * problem.weights.sum() * length:
            break
    return objective.unpack(point)._replace(loss=loss)


def fits_without(problem: Problem, fit: Fit, left_out: np.ndarray) -> list[Fit]:
    """Nearly the fit without each set of rows that `left_out` (sets, rows) marks, given that to all rows.

    This is approximate cross-validation: with many rows, one Newton step goes nearly all the way.
    """
    objective, kept = _Objective(problem), problem.weights * ~left_out
    point = objective.pack(fit)
    predicted = fit.predict(problem.evidence, problem.log_prior)
    step = partial(objective.newton_step, point, predicted)
    gradients = objective.gradients(predicted, kept)
    runs = over_rows(
        lambda low, high: list(map(step, gradients[low:high], kept[low:high], strict=True)),
        len(kept),
        problem.evidence.size // _CELLS_PER_STEP,
    )
    return [objective.unpack(point + own) for run in runs for own in run]


class _Objective:
    """The function in the module's docstring."""

    def __init__(self, problem: Problem) -> None:
        self.problem, (self.sources, rows, self.classes) = problem, problem.evidence.shape
        self.biases = self.classes if self.classes <= _MOST_BIASED_CLASSES else 0
        self.ridge = np.concatenate([problem.ridge, np.full(self.biases, _BIAS_RIDGE)])
        self.bounded = np.concatenate([~problem.signed, np.zeros(self.biases, bool)])
        self.centre = np.zeros(len(self.ridge))
        self.centre[: self.sources] = problem.centre
        self._truths = np.arange(rows) * self.classes + problem.labels  # places in a flat (rows, classes)

    def pack(self, fit: Fit | None) -> np.ndarray:
        point = self.centre.copy()
        if fit is not None:
            point[: len(fit.weights)], point[self.sources :] = fit.weights, fit.bias[: self.biases]
        return point

    def unpack(self, point: np.ndarray) -> Fit:
        return Fit(point[: self.sources], point[self.sources :] if self.biases else np.zeros(self.classes))

    def at(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The penalised loss, and the (rows, classes) probabilities behind it."""
        predicted = self.unpack(point).predict(self.problem.evidence, self.problem.log_prior)
        log_loss = -self.problem.weights @ np.log(predicted.take(self._truths) + _UNDERFLOW_GUARD)
        return log_loss + self.ridge @ (point - self.centre) ** 2 / 2, predicted

    def gradients(self, predicted: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Of the unpenalised loss, as (sets, unknowns), for each set of row `weights` (sets, rows)."""
        residuals = predicted.astype(np.float32)
        residuals.reshape(-1)[self._truths] -= 1
        weights = weights.astype(np.float32)
        weighted = weights.repeat(self.classes, axis=1) * residuals.reshape(-1)
        flat = self.problem.evidence.reshape(self.sources, residuals.size)
        parts = over_rows(
            lambda low, high: flat[low:high] @ weighted.T, len(flat), flat.size // _CELLS_PER_STEP
        )
        return np.hstack([np.concatenate(parts).T, (weights @ residuals)[:, : self.biases]])

    def newton_step(
        self, point: np.ndarray, predicted: np.ndarray, gradient: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """To the minimum of the quadratic model. Its end is within the bounds, and so is the whole way."""
        gradient = gradient + self.ridge * (point - self.centre)
        # Most weights rest on their bound, and those that are pressed against it are left out.
        moving = np.flatnonzero(~self.bounded | (point > 0) | (gradient < -_LEAST_SLOPE))
        sources = moving[moving < self.sources]
        hessian = _sampled_hessian(self.problem.evidence, predicted, weights, sources, self.biases)
        damping = _RELATIVE_DAMPING * hessian.diagonal() + _ABSOLUTE_DAMPING
        hessian.flat[:: len(moving) + 1] += self.ridge[moving] + damping
        here, step = point[moving], np.zeros(len(point))
        linear = gradient[moving] - hessian @ here
        step[moving] = _bounded_minimum(hessian, linear, self.bounded[moving], here) - here
        return step


def _sampled_hessian(
    evidence: np.ndarray, predicted: np.ndarray, weights: np.ndarray, sources: np.ndarray, biases: int
) -> np.ndarray:
    """A positive semi-definite estimate of the unpenalised loss's Hessian, for these sources and the biases.

    A row's exact Hessian is its weight times the covariance of x[c] under its probabilities p, where x[c] is
    the gradient of class c's score. In its place stands a sum over contests between the row's likeliest
    class, the leader, and each rival:

        Σ_rival p[rival] (1 - p[rival]) d d',   where d = x[rival] - x[leader]

    That is exact for two classes, and close for more where the leader has one serious rival. The contests of
    all rows are then sampled in proportion to their coefficients, so confident rows cost next to nothing.
    """
    n_sources, classes = len(sources), predicted.shape[1]
    draws = max(_LEAST_DRAWS, _DRAWS_PER_SOURCE * n_sources + _DRAWS_PER_BIAS * biases)
    contests, scales = draw_contests.for_workload(3 * predicted.size)(predicted, weights, draws)
    flat = np.ascontiguousarray(evidence).reshape(-1, predicted.size)
    differences = np.zeros((n_sources + biases, len(contests)), np.float32)  # a column is one contest's d
    contest_differences.for_workload(differences.size)(flat, sources, contests, scales, differences)
    if biases:
        rivals, leaders = (contests % classes).T
        differences[n_sources + rivals, np.arange(len(contests))] = scales
        differences[n_sources + leaders, np.arange(len(contests))] = -scales
    return (differences @ differences.T).astype(np.float64)


def _bounded_minimum(
    hessian: np.ndarray, linear: np.ndarray, bounded: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """Nearly the x that minimises x'Hx/2 + linear'x subject to x[bounded] ≥ 0, and no worse than `start`.

    `hessian` is (unknowns, unknowns) and positive definite; the rest are (unknowns,). This is an active-set
    method like that of non-negative least squares, but it frees and fixes many unknowns at a time.
    """

    def value(x: np.ndarray) -> float:
        return x @ (hessian @ x / 2 + linear)

    point, solved = start.copy(), None  # and the unknowns that were free to find it
    for _ in range(_MOST_ACTIVE_SETS):
        slope = hessian @ point + linear
        free = ~bounded | (point > 0) | (slope < -_LEAST_SLOPE)
        if (free == solved).all():
            break
        # Solve for the free unknowns, and fix at zero those that come out negative, until none does.
        while True:
            candidate = np.zeros(len(point))
            candidate[free] = np.linalg.solve(hessian[free][:, free], -linear[free])
            negative = bounded & (candidate < 0)
            if not negative.any():
                break
            free &= ~negative
        if value(candidate) >= value(point):
            break
        point, solved = candidate, free
    if np.array_equal(point, start):
        # Fixing several at once overshot. A sweep of coordinate descent gains wherever a gain is possible.
        for index in range(len(point)):
            moved = point[index] - (hessian[index] @ point + linear[index]) / hessian[index, index]
            point[index] = max(moved, 0.0) if bounded[index] else moved
    return point
