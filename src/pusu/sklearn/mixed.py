"""The estimator for mixed dataframes and raw text."""

from collections.abc import Iterable, Mapping
from numbers import Number
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import _check_partial_fit_first_call
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

import pusu
from pusu.errors import PusuError
from pusu.schema.categories import CategoryNormalizer
from pusu.sklearn import inputs
from pusu.sklearn.base import unchanged_on_failure


class NaiveBayes(ClassifierMixin, BaseEstimator):
    """`pusu.train` as an estimator: it takes columns of any kind, or a list of texts.

    After a fit, `model_` is the `pusu.Model`, which can explain a prediction or be saved.

    Args:
        plain: make the textbook model, with no tuning.
        simple: tune, but keep to single columns: no pairs, trees or covariance.
        columns: kinds by name, or one kind for all. The rest are inferred.
        smoothing: what is added to every count.
        prior: a name such as "uniform", a dict by label, or numbers in the order of the classes.
        variance: of a gaussian column: "population" divides by n, and "sample" by n - 1.
        weight: the column of X that holds the rows' weights.
        min_count: delete a text's terms that were counted fewer times.
        max_words: keep only this many of a text's commonest terms.
        like: a model, or its path, whose plan and tuning to reuse.
    """

    def __init__(
        self,
        *,
        plain: bool = False,
        simple: bool = False,
        columns: Any = None,
        smoothing: float | None = None,
        prior: Any = None,
        variance: str | None = None,
        weight: str | None = None,
        min_count: int | None = None,
        max_words: int | None = None,
        like: Any = None,
    ) -> None:
        self.plain = plain
        self.simple = simple
        self.columns = columns
        self.smoothing = smoothing
        self.prior = prior
        self.variance = variance
        self.weight = weight
        self.min_count = min_count
        self.max_words = max_words
        self.like = like

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from these rows alone.

        Args:
            X: a dataframe, an array, a sparse matrix, or a list of texts, token lists or dicts.
            y: each row's label.
            sample_weight: each row's weight.
        """
        with unchanged_on_failure(self):
            X, self.classes_, labels, weight = self._labelled(X, y, sample_weight, reset=True)
            self._train(X, self._model_labels()[labels], weight)
        return self

    def partial_fit(
        self, X: Any, y: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from these rows too. The first call alone does the tuning.

        Args:
            X: a dataframe, an array, a sparse matrix, or a list of texts, token lists or dicts.
            y: each row's label.
            classes: all the labels that will ever come. The first call must give them.
            sample_weight: each row's weight.
        """
        with unchanged_on_failure(self):
            first = _check_partial_fit_first_call(self, classes)
            X, found, labels, weight = self._labelled(X, y, sample_weight, reset=first)
            labels = self._model_labels()[inputs.positions(found, self.classes_)[labels]]
            if first:
                self._train(X, labels, weight)
            else:
                self.model_.learn(X, labels, weight=weight, keep_tuning=True)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row.

        Args:
            X: a dataframe, an array, a sparse matrix, or a list of texts, token lists or dicts.
        """
        check_is_fitted(self)
        verdicts = self.model_.predict(self._checked(X, reset=False))
        return self.classes_[
            self._places()[inputs.positions(verdicts, np.array(self.model_.classes, verdicts.dtype))]
        ]

    def predict_proba(self, X: Any) -> np.ndarray:
        """P(class | row), with columns in the order of `classes_`.

        Args:
            X: a dataframe, an array, a sparse matrix, or a list of texts, token lists or dicts.
        """
        check_is_fitted(self)
        known = self.model_.predict_proba(self._checked(X, reset=False))
        # The model holds only the classes that have had rows.
        probabilities = np.zeros((len(known), len(self.classes_)))
        probabilities[:, self._places()] = known
        return probabilities

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithms of `predict_proba`.

        Args:
            X: a dataframe, an array, a sparse matrix, or a list of texts, token lists or dicts.
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _model_labels(self) -> np.ndarray:
        """`classes_`, or their places if pusu would merge, skip or convert some."""
        labels = self.classes_.tolist()
        usual = self.classes_.dtype.kind in "biuf" or all(
            isinstance(label, str) and label == label.strip() for label in labels
        )
        distinct = len({CategoryNormalizer().key(label) for label in labels} - {""}) == len(labels)
        return self.classes_ if usual and distinct else np.arange(len(labels))

    def _places(self) -> np.ndarray:
        """Where each of the model's classes is in `classes_`."""
        places = {
            self.model_.plan.labels.key(label): place
            for place, label in enumerate(self._model_labels().tolist())
        }
        return np.array([places[key] for key in self.model_.counts.classes])

    def _train(self, X: Any, labels: np.ndarray, weight: Any) -> None:
        self.model_ = pusu.train(X, labels, **{**self.get_params(deep=False), "weight": weight})

    def _labelled(self, X: Any, y: Any, weights: Any, reset: bool) -> tuple[Any, np.ndarray, np.ndarray, Any]:
        X = self._checked(X, reset)
        rows = X.shape[0] if hasattr(X, "shape") else len(X)
        found, positions = inputs.targets(self, y, rows)
        if weights is None:
            return X, found, positions, self.weight
        if self.weight is not None:
            raise PusuError("Give the column `weight` or `sample_weight`, not both.")
        return X, found, positions, _check_sample_weight(weights, positions, dtype=np.float64)

    def _checked(self, X: Any, reset: bool) -> Any:
        """Tables are held to scikit-learn's rules on width and names. Texts and dicts go to pusu as given."""
        if isinstance(X, str | bytes | Mapping) and not sparse.issparse(X):
            raise PusuError("X must be a dataframe, an array or a list with one item for each row.")
        if isinstance(X, Iterable) and not hasattr(X, "shape"):
            X = list(X)
        if _is_numeric(X):
            return inputs.matrix(self, X, reset, dense=False)
        if len(getattr(X, "shape", ())) == 2:
            return validate_data(self, X, reset=reset, skip_check_array=True)
        if reset:
            for name in "n_features_in_", "feature_names_in_":
                self.__dict__.pop(name, None)
        return X


def _is_numeric(X: Any) -> bool:
    if isinstance(X, list):
        rows = (row if isinstance(row, list | tuple | np.ndarray) else [row] for row in X)
        return all(len(row) and all(isinstance(cell, Number) for cell in row) for row in rows)
    if isinstance(X, np.ndarray):
        return X.dtype.kind in "biufc"
    return sparse.issparse(X) or not hasattr(X, "shape")
