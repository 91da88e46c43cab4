"""From each class's joint log probability to its posterior probability, by the softmax function.

Scores are real arrays of (rows, classes) that include the prior, with minus infinity for an impossible
class. A row where all are impossible gets the priors. These functions may overwrite the scores.
"""

import numpy as np

from pusu.kernels.softmax import softmax
from pusu.runtime.threads import over_rows

# The least probability that log loss charges for.
LEAST_PROBABILITY = 1e-15
TINY = 1e-300  # keeps the logarithm of a probability finite


def possible(scores: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    """The scores, with the priors in each row that has no possible class."""
    if scores.size and not (np.isfinite(scores.min()) and np.isfinite(scores.max())):
        scores[np.isnan(scores)] = -np.inf
        scores[~np.isfinite(scores.max(axis=1))] = log_prior
    return scores


def probabilities(scores: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    scores = np.ascontiguousarray(scores, np.float64)
    fallback = np.ascontiguousarray(log_prior, np.float64)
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


def log_losses(predicted: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's cross-entropy. The label -1, a class that was not predicted at all, costs the most."""
    given = np.where(labels >= 0, predicted[np.arange(len(labels)), labels], 0.0)
    return -np.log(np.maximum(given, LEAST_PROBABILITY))


def log_odds(predicted: np.ndarray, label: int) -> np.ndarray:
    """Of one class against the rest. Unlike its probability, this does not round to a tie near 1."""
    rest = predicted @ (np.arange(predicted.shape[1]) != label)
    return np.log(predicted[:, label] + TINY) - np.log(rest + TINY)


def exact_log_odds(scores: np.ndarray, log_prior: np.ndarray, label: int) -> np.ndarray:
    """`log_odds` from the scores, which it leaves alone. Rows stay apart where probabilities underflow."""
    scores = possible(scores.copy(), log_prior)
    return scores[:, label] - np.logaddexp.reduce(np.delete(scores, label, axis=1), axis=1)
