"""The estimator for a matrix of measurements."""

from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval

from pusu.distributions import gaussian
from pusu.distributions.gaussian import Normal
from pusu.distributions.log_scores import LogScores
from pusu.sklearn import inputs
from pusu.sklearn.base import BaseNB, derived
from pusu.statistics.moments import Moments


class GaussianNB(BaseNB):
    """Naive Bayes for normally distributed features. A drop-in for scikit-learn's `GaussianNB`.

    Args:
        priors: each class's prior probability, in place of its frequency.
        var_smoothing: the share of the largest feature variance, over all rows so far, that is added to every
            variance.
    """

    _dense = True
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "priors": ["array-like", None],
        "var_smoothing": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(self, *, priors: ArrayLike | None = None, var_smoothing: float = 1e-9) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing

    @derived
    def epsilon_(self) -> float:
        """What was added to every variance."""
        pool = self._pool() if self._unweighted is None else self._unweighted
        return self._smoothing * pool.variance.max()

    @derived
    def theta_(self) -> np.ndarray:
        """Means, as (classes, features)."""
        return self._parameters()[0]

    @derived
    def var_(self) -> np.ndarray:
        """Variances, including `epsilon_`, as (classes, features)."""
        return self._parameters()[1] + self.epsilon_

    def predict_joint_log_proba(self, X: Any) -> np.ndarray:
        """log P(row, class), with columns in the order of `classes_`.

        Args:
            X: an array or sparse matrix of (rows, features). NaN is a missing cell.
        """
        X = self._checked(X)
        return self._add_scores(self._scorer()[1], X, self._log_prior())

    def _pool(self) -> Moments:
        if "pool" not in self._cache:
            self._cache["pool"] = self._moments.pooled()
        return self._cache["pool"]

    def _parameters(self) -> tuple[np.ndarray, np.ndarray]:
        # A class that cannot be predicted keeps scikit-learn's zeros.
        gaps = (self._moments.weight == 0) & (self.class_prior_[:, None] > 0)
        return gaussian.class_parameters(self._moments, self._pool(), gaps)

    def _start(self, classes: int, columns: int) -> None:
        self._moments = Moments.empty(classes, columns)
        # `var_smoothing` is defined on unweighted rows. None while the weighted moments will do.
        self._unweighted: Moments | None = None

    def _count(self, X: np.ndarray, labels: np.ndarray, weights: np.ndarray | None) -> None:
        self._smoothing = self.var_smoothing
        if self.priors is None:
            self.class_prior_ = self._frequencies()
        else:
            self.class_prior_ = self._checked_prior(self.priors)
            if not np.isclose(self.class_prior_.sum(), 1.0):
                raise ValueError("The sum of the priors should be 1.")
        if weights is not None and weights.min() < 0:
            added, taken = (np.maximum(side, 0) for side in (weights, -weights))
            self._moments += Moments.count(X, labels, added, len(self.classes_))
            self._moments -= Moments.count(X, labels, taken, len(self.classes_))
            self._unweighted = None
            return
        if weights is not None or self._unweighted is not None:
            before = self._moments.pooled() if self._unweighted is None else self._unweighted
            counted = None if weights is None else np.sign(weights)
            self._unweighted = before + Moments.count(X, np.zeros_like(labels), counted, 1)
        # A small batch touches few classes, and should cost no more than those.
        present = np.bincount(labels) > 0
        if not present.all():
            labels = (np.cumsum(present, dtype=np.int32) - 1)[labels]
        batch = Moments.count(X, labels, weights, int(present.sum()))
        self._moments = self._moments.absorb(batch, np.flatnonzero(present))

    def _log_prior(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.class_prior_)

    def _make_scorer(self) -> tuple[Normal, Normal]:
        return gaussian.telling_and_whole(self.theta_, self.var_, self.class_prior_ > 0)

    def _scores(self, X: np.ndarray, log_prior: np.ndarray) -> LogScores:
        return LogScores(self._add_scores(self._scorer()[0], X, log_prior))

    def _add_scores(self, normal: Normal, X: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
        scores = log_prior[None].repeat(len(X), axis=0)
        if normal.add_scores(X, scores):
            inputs.refuse_infinity(self, X)
        return scores
