"""From each class's joint log probability to its posterior probability."""

import numpy as np

from pusu.distributions.logs import real_log
from pusu.kernels.softmax import softmax
from pusu.runtime.threads import over_rows

# Zero factors are counted in floating point, since terms carry weights.
NO_ZEROS = 1e-9
# The least probability that log loss charges for.
LEAST_PROBABILITY = 1e-15


def possible(scores: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    """Real scores, minus infinity for an impossible class. A row where all are impossible gets the priors.

    `scores` is (rows, classes), includes the prior, and may be overwritten.
    """
    scores = _real(scores)
    if scores.size and not (np.isfinite(scores.min()) and np.isfinite(scores.max())):
        scores[np.isnan(scores)] = -np.inf
        scores[~np.isfinite(scores.max(axis=1))] = real_log(log_prior)
    return scores


def probabilities(scores: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    """The rows of `possible`, as probabilities that sum to 1."""
    scores = np.ascontiguousarray(_real(scores), np.float64)
    fallback = np.ascontiguousarray(real_log(log_prior), np.float64)
    if fallback.shape != scores.shape[1:]:
        raise ValueError("Number of priors must match number of classes.")
    normalise = softmax.for_workload(scores.size * 8)
    over_rows(lambda start, stop: normalise(scores, start, stop, fallback), len(scores), scores.size * 4)
    return scores


def log_probabilities(scores: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    """The logarithms of `probabilities`, accurate where those underflow."""
    scores = possible(scores, log_prior)
    scores -= scores.max(axis=1, keepdims=True)
    scores -= np.log(np.exp(scores).sum(axis=1, keepdims=True))
    return scores


def _real(scores: np.ndarray) -> np.ndarray:
    if scores.dtype.kind != "c":
        return scores
    least = scores.imag.min(axis=1, keepdims=True, initial=0.0)
    return np.where(scores.imag < least + NO_ZEROS, scores.real, -np.inf)
