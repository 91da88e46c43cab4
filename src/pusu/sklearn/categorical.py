"""The estimator for a matrix of category codes."""

from numbers import Integral, Real
from typing import Any, ClassVar, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval

from pusu.distributions.lidstone import Contingency
from pusu.distributions.linear import LinearScorer
from pusu.distributions.log_scores import LogScores
from pusu.distributions.multinomial import Multinomial
from pusu.errors import PusuError
from pusu.sklearn import inputs
from pusu.sklearn.base import derived, summed
from pusu.sklearn.discrete import DiscreteNB
from pusu.statistics import matrices

# A code beyond this, and beyond the number of rows, is a value such as a postcode rather than an index.
_MOST_CODES = 1 << 16
_REMEDY = "Encode the column with OrdinalEncoder, or use pusu.sklearn.NaiveBayes, which takes any values."


class CategoricalNB(DiscreteNB):
    """Naive Bayes for categories coded 0, 1, 2 and so on. A drop-in for scikit-learn's `CategoricalNB`.

    Args:
        alpha: added to every count.
        force_alpha: if False, `alpha` is kept above 1e-10.
        fit_prior: if False, the prior is uniform and not the classes' frequencies.
        class_prior: each class's prior probability, in place of either.
        min_categories: for all features or for each; reserves codes that training may not show.
    """

    _dense = True
    _parameter_constraints: ClassVar = {
        **DiscreteNB._parameter_constraints,
        "alpha": [Interval(Real, 0, None, closed="left")],
        "min_categories": [None, "array-like", Interval(Integral, 1, None, closed="left")],
    }

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: ArrayLike | None = None,
        min_categories: ArrayLike | None = None,
    ) -> None:
        super().__init__(alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior)
        self.min_categories = min_categories

    @derived
    def category_count_(self) -> list[np.ndarray]:
        """For each feature, the rows counted, as (classes, categories)."""
        return np.split(self._counts, _edges(self.n_categories_)[1:-1], axis=1)

    @derived
    def feature_log_prob_(self) -> list[np.ndarray]:
        """For each feature, log P(category | class), as (classes, categories)."""
        sizes, edges = self.n_categories_, _edges(self.n_categories_)
        totals = np.add.reduceat(self._counts, edges[:-1], axis=1).repeat(sizes, axis=1)
        cells = Contingency(self._counts, class_total=totals, n_terms=sizes.repeat(sizes))
        return np.split(Multinomial().evidence(cells, self._alpha).to_real(), edges[1:-1], axis=1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    def _start(self, classes: int, columns: int) -> None:
        self._rows = 0
        self.n_categories_ = np.ones(columns, np.int64)
        self._counts = np.zeros((classes, columns))

    def _count_features(self, X: np.ndarray, labels: np.ndarray, weights: np.ndarray | None) -> None:
        largest, has_invalid = matrices.largest_codes(X, weights)
        if has_invalid:
            self._refuse(X)
        self._rows += len(X)
        sizes = np.maximum(self.n_categories_, self._reserved())
        if (huge := largest >= np.maximum(sizes, max(_MOST_CODES, 2 * self._rows))).any():
            raise PusuError(
                f"The code {largest[huge][0]} in column {huge.argmax()} is too large for an index. "
                f"{_REMEDY} If there are that many categories, set min_categories."
            )
        sizes = np.maximum(sizes, largest.astype(np.int64) + 1)
        grown = sizes - self.n_categories_
        old = self._counts
        if grown.any():
            old = np.insert(old, _edges(self.n_categories_)[1:].repeat(grown), 0.0, axis=1)
        counts = matrices.count_codes(X, labels, weights, len(self.classes_), _edges(sizes))
        self._counts, self.n_categories_ = summed(old, counts, weights), sizes

    def _reserved(self) -> np.ndarray:
        least = np.asarray(1 if self.min_categories is None else self.min_categories)
        if least.dtype.kind != "i":
            raise ValueError(f"'min_categories' should have integral type. Got {least.dtype} instead.")
        if least.shape not in ((), (1,), (self.n_features_in_,)):
            raise ValueError(
                f"'min_categories' should have shape ({self.n_features_in_},) when an array-like is "
                f"provided. Got {least.shape} instead."
            )
        return least

    def _refuse(self, X: np.ndarray) -> NoReturn:
        inputs.refuse_infinity(self, X)
        inputs.refuse_negatives(self, X)
        raise PusuError(f"Category codes must be whole numbers, but X holds {X[X % 1 > 0][0]}. {_REMEDY}")

    def _make_scorer(self) -> tuple[LinearScorer, np.ndarray]:
        logs = self.feature_log_prob_
        return LinearScorer(LogScores.from_real(np.hstack(logs))), _edges([part.shape[1] for part in logs])

    def _scores(self, X: Any, log_prior: np.ndarray) -> LogScores:
        table, edges = self._scorer()
        scores, has_invalid = table.code_scores(X, edges, LogScores(log_prior))
        if has_invalid:
            self._refuse(X)
        return scores


def _edges(sizes: ArrayLike) -> np.ndarray:
    """Where each feature's categories start when all are laid side by side, and where the last ends."""
    return np.concatenate([[0], np.cumsum(sizes)])
