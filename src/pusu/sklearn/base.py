"""What the five estimators share: the course of a fit, and predictions from one scoring hook."""

from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, _fit_context
from sklearn.utils import Tags
from sklearn.utils.multiclass import _check_partial_fit_first_call
from sklearn.utils.validation import _check_sample_weight, check_is_fitted

from pusu.distributions import posterior
from pusu.distributions.log_scores import LogScores
from pusu.distributions.priors import Prior
from pusu.errors import PusuError
from pusu.kernels.softmax import softmax
from pusu.sklearn import inputs

# Estimators are called over and over, and Numba loads faster than scikit-learn did: don't wait for big input.
_ = softmax.compiled


class derived:
    """A fitted attribute that is worked out when first read, which keeps `partial_fit` cheap."""

    def __init__(self, derive: Callable[[Any], Any]) -> None:
        self._derive, self._name, self.__doc__ = derive, derive.__name__, derive.__doc__

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        cache = vars(estimator).get("_cache")
        if cache is None:
            raise AttributeError(f"{type(estimator).__name__!r} object has no attribute {self._name!r}")
        if self._name not in cache:
            cache[self._name] = self._derive(estimator)
        # The reader may be about to change the array in place.
        cache.pop("scorer", None)
        return cache[self._name]

    def __set__(self, estimator: Any, value: Any) -> None:
        cache = vars(estimator).setdefault("_cache", {})
        cache[self._name] = value
        cache.pop("scorer", None)


class BaseNB(ClassifierMixin, BaseEstimator, metaclass=ABCMeta):
    _dense: ClassVar[bool] = False
    _cache: dict[str, Any]
    classes_: np.ndarray
    class_count_: np.ndarray
    n_features_in_: int

    @abstractmethod
    def _start(self, classes: int, columns: int) -> None:
        """Set up empty counts."""

    @abstractmethod
    def _count(self, X: Any, labels: np.ndarray, weights: np.ndarray | None) -> None:
        """Add a batch, changing no array in place while anything can still fail."""

    @abstractmethod
    def _log_prior(self) -> np.ndarray: ...

    @abstractmethod
    def _make_scorer(self) -> Any: ...

    @abstractmethod
    def _scores(self, X: Any, log_prior: np.ndarray) -> LogScores:
        """Joint log probabilities, as (rows, classes)."""

    @_fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from these rows alone.

        Args:
            X: an array or sparse matrix of (rows, features). NaN is a missing cell.
            y: each row's label.
            sample_weight: each row's weight. A row of weight 0 is absent.
        """
        return self._learn(X, y, sample_weight, None, afresh=True)

    @_fit_context(prefer_skip_nested_validation=True)
    def partial_fit(
        self, X: Any, y: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from these rows too.

        Args:
            X: an array or sparse matrix of (rows, features). NaN is a missing cell.
            y: each row's label.
            classes: all the labels that will ever come. The first call must give them.
            sample_weight: each row's weight. A negative one takes out a row that was learned.
        """
        return self._learn(X, y, sample_weight, classes, afresh=False)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row.

        Args:
            X: an array or sparse matrix of (rows, features). NaN is a missing cell.
        """
        best = posterior.possible(*self._joint(X)).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> np.ndarray:
        """P(class | row), with columns in the order of `classes_`.

        Args:
            X: an array or sparse matrix of (rows, features). NaN is a missing cell.
        """
        return posterior.probabilities(*self._joint(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """log P(class | row), with columns in the order of `classes_`.

        Args:
            X: an array or sparse matrix of (rows, features). NaN is a missing cell.
        """
        return posterior.log_probabilities(*self._joint(X))

    def predict_joint_log_proba(self, X: Any) -> np.ndarray:
        """log P(row, class), with columns in the order of `classes_`.

        Args:
            X: an array or sparse matrix of (rows, features). NaN is a missing cell.
        """
        return self._scores(self._checked(X), self._log_prior()).to_real()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_cache" in state:
            state["_cache"] = {name: value for name, value in self._cache.copy().items() if name != "scorer"}
        return state

    def _learn(self, X: Any, y: Any, weights: Any, classes: Any, afresh: bool) -> Self:
        with unchanged_on_failure(self):
            first = afresh or _check_partial_fit_first_call(self, classes)
            X = inputs.matrix(self, X, reset=first, dense=self._dense)
            found, labels = inputs.targets(self, y, X.shape[0])
            if weights is not None:
                weights = _check_sample_weight(weights, X, dtype=np.float64, allow_all_zero_weights=not first)
            if afresh:
                self.classes_ = found
            else:
                labels = inputs.positions(found, self.classes_)[labels]
            if first:
                self._classes_declared = not afresh
                self.class_count_ = np.zeros(len(self.classes_))
                self._start(len(self.classes_), X.shape[1])
            added = np.bincount(labels, weights, len(self.classes_)).astype(np.float64)
            self.class_count_ = summed(self.class_count_, added, weights)
            self._cache = {}
            self._count(X, labels, weights)
        return self

    def _frequencies(self) -> np.ndarray:
        return Prior.of(self.class_count_).shares

    def _checked_prior(self, prior: ArrayLike) -> np.ndarray:
        prior = np.array(prior, dtype=np.float64)
        if prior.shape != self.classes_.shape:
            raise ValueError("Number of priors must match number of classes.")
        if not (np.isfinite(prior).all() and prior.min() >= 0 and prior.any()):
            raise ValueError("Priors must be non-negative and finite, and not all zero.")
        return prior

    def _scorer(self) -> Any:
        scorer = self._cache.get("scorer")
        if scorer is None:
            scorer = self._cache["scorer"] = self._make_scorer()
        return scorer

    def _checked(self, X: Any) -> Any:
        if "classes_" not in vars(self):
            check_is_fitted(self, "classes_")
        return inputs.matrix(self, X, reset=False, dense=self._dense)

    def _joint(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        X = self._checked(X)
        log_prior = self._log_prior()
        return self._scores(X, log_prior).comparable(), log_prior


@contextmanager
def unchanged_on_failure(estimator: BaseEstimator) -> Iterator[None]:
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


def summed(counts: np.ndarray, batch: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Add `counts` into `batch`. Rows of negative weight take counts away, but never below zero."""
    batch += counts
    if weights is not None and weights.min() < 0:
        batch[np.abs(batch) <= 1e-11 * counts] = 0.0
        if batch.min() < 0:
            raise PusuError("Negative sample weights may take away only rows that were learned before.")
    return batch
