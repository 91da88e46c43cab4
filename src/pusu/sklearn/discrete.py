"""Smoothing and priors, for the four estimators that count."""

import warnings
from abc import abstractmethod
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval

from pusu.distributions.log_scores import LogScores
from pusu.distributions.priors import Prior
from pusu.sklearn.base import BaseNB

_LEAST_ALPHA = 1e-10


class DiscreteNB(BaseNB):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "alpha": [Interval(Real, 0, None, closed="left"), "array-like"],
        "force_alpha": ["boolean"],
        "fit_prior": ["boolean"],
        "class_prior": ["array-like", None],
    }

    def __init__(
        self,
        *,
        alpha: ArrayLike = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: ArrayLike | None = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    @abstractmethod
    def _count_features(self, X: Any, labels: np.ndarray, weights: np.ndarray | None) -> None: ...

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.classifier_tags.poor_score = True
        return tags

    def _count(self, X: Any, labels: np.ndarray, weights: np.ndarray | None) -> None:
        self._count_features(X, labels, weights)
        # Derived attributes must not follow a `set_params` that comes after the fit.
        self._alpha = self._check_alpha()
        if self.class_prior is not None:
            prior = self._checked_prior(self.class_prior)
        elif self.fit_prior:
            prior = self._frequencies()
        else:
            prior = Prior(self._real_classes()).shares
        self.class_log_prior_ = LogScores.log(prior).to_real()

    def _real_classes(self) -> np.ndarray:
        """All but the classes known only from rows of weight 0."""
        return (self.class_count_ > 0) | (self._classes_declared or not self.class_count_.any())

    def _log_prior(self) -> np.ndarray:
        return self.class_log_prior_

    def _check_alpha(self) -> np.ndarray:
        alpha = np.array(self.alpha, dtype=np.float64)
        if alpha.ndim and alpha.shape != (self.n_features_in_,):
            raise ValueError(
                "When alpha is an array, it should contains `n_features`. "
                f"Got {alpha.size} elements instead of {self.n_features_in_}."
            )
        if not (alpha.min() >= 0 and alpha.max() < np.inf):
            raise ValueError("All values in alpha must be greater than 0.")
        if self.force_alpha or alpha.min() >= _LEAST_ALPHA:
            return alpha
        warnings.warn(
            f"alpha too small will result in numeric errors, setting alpha = {_LEAST_ALPHA:.1e}. "
            "Use `force_alpha=True` to keep alpha unchanged.",
            stacklevel=2,
        )
        return np.maximum(alpha, _LEAST_ALPHA)
