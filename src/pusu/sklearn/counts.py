"""The estimators for a matrix of counts."""

from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval

from pusu.distributions.bernoulli import Bernoulli
from pusu.distributions.complement import Complement, normalised
from pusu.distributions.lidstone import Contingency, TermDistribution
from pusu.distributions.linear import LinearScorer
from pusu.distributions.log_scores import LogScores
from pusu.distributions.multinomial import Multinomial
from pusu.runtime.arrays import remainder
from pusu.sklearn import inputs
from pusu.sklearn.base import derived, summed
from pusu.sklearn.discrete import DiscreteNB
from pusu.statistics import matrices


class _TermsNB(DiscreteNB):
    """Scores that are a row's counts times `feature_log_prob_`."""

    feature_log_prob_: derived

    def _start(self, classes: int, columns: int) -> None:
        self.feature_count_ = np.broadcast_to(0.0, (classes, columns))

    def _count_features(self, X: Any, labels: np.ndarray, weights: np.ndarray | None) -> None:
        counts, has_invalid = matrices.count(X, labels, weights, len(self.classes_))
        if has_invalid:
            inputs.refuse_infinity(self, X)
            inputs.refuse_negatives(self, X)
        self.feature_count_ = summed(self.feature_count_, counts, weights)

    def _evidence(self, distribution: TermDistribution, term_totals: np.ndarray | float = 0.0) -> LogScores:
        totals = self.feature_count_.sum(axis=1, keepdims=True)
        cells = Contingency(self.feature_count_, term_totals, totals, totals.sum())
        return distribution.evidence(
            cells, self._alpha, np.broadcast_to(self._alpha, self.n_features_in_).sum()
        )

    def _make_scorer(self) -> LinearScorer:
        return LinearScorer(LogScores.from_real(self.feature_log_prob_))

    def _scores(self, X: Any, log_prior: np.ndarray) -> LogScores:
        scores, has_invalid = self._scorer().scores(X, LogScores(log_prior))
        if has_invalid:
            inputs.refuse_infinity(self, X)
        return scores


class MultinomialNB(_TermsNB):
    """Naive Bayes for counts, such as those of words. A drop-in for scikit-learn's `MultinomialNB`.

    Args:
        alpha: added to every count.
        force_alpha: if False, `alpha` is kept above 1e-10.
        fit_prior: if False, the prior is uniform and not the classes' frequencies.
        class_prior: each class's prior probability, in place of either.
    """

    @derived
    def feature_log_prob_(self) -> np.ndarray:
        """log P(feature | class), as (classes, features)."""
        return self._evidence(Multinomial()).to_real()


class ComplementNB(_TermsNB):
    """Naive Bayes for counts in unbalanced classes. A drop-in for scikit-learn's `ComplementNB`.

    Only a `class_prior` that is given enters the scores.

    Args:
        alpha: added to every count.
        force_alpha: if False, `alpha` is kept above 1e-10.
        fit_prior: if False, the prior is uniform and not the classes' frequencies.
        class_prior: each class's prior probability, in place of either.
        norm: scale each class's weights to sum to 1.
    """

    _parameter_constraints: ClassVar = {**DiscreteNB._parameter_constraints, "norm": ["boolean"]}

    def __init__(
        self,
        *,
        alpha: ArrayLike = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: ArrayLike | None = None,
        norm: bool = False,
    ) -> None:
        super().__init__(alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior)
        self.norm = norm

    @derived
    def feature_all_(self) -> np.ndarray:
        """Each feature's count in all classes."""
        return self.feature_count_.sum(axis=0)

    @derived
    def feature_log_prob_(self) -> np.ndarray:
        """Each feature's weight for each class, as (classes, features)."""
        evidence = self._evidence(Complement(), self.feature_all_)
        return normalised(evidence) if self._norm else evidence.to_real()

    def _count(self, X: Any, labels: np.ndarray, weights: np.ndarray | None) -> None:
        super()._count(X, labels, weights)
        self._norm = self.norm
        self._no_prior = np.where(self._real_classes(), 0.0, -np.inf) if self.class_prior is None else None

    def _log_prior(self) -> np.ndarray:
        return self.class_log_prior_ if self._no_prior is None else self._no_prior


class BernoulliNB(DiscreteNB):
    """Naive Bayes for features that are present or absent. A drop-in for scikit-learn's `BernoulliNB`.

    Args:
        alpha: added to every count.
        force_alpha: if False, `alpha` is kept above 1e-10.
        fit_prior: if False, the prior is uniform and not the classes' frequencies.
        class_prior: each class's prior probability, in place of either.
        binarize: a value above this is present. With None, values must already be 0 or 1.
    """

    _parameter_constraints: ClassVar = {
        **DiscreteNB._parameter_constraints,
        "binarize": [None, Interval(Real, 0, None, closed="left")],
    }

    def __init__(
        self,
        *,
        alpha: ArrayLike = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: ArrayLike | None = None,
    ) -> None:
        super().__init__(alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior)
        self.binarize = binarize

    @derived
    def feature_log_prob_(self) -> np.ndarray:
        """log P(the feature is present | class), as (classes, features)."""
        return self._counted_log_prob()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = False
        return tags

    def _start(self, classes: int, columns: int) -> None:
        self.feature_count_ = np.broadcast_to(0.0, (classes, columns))
        self._missing_count = np.zeros((classes, 1))

    def _count_features(self, X: Any, labels: np.ndarray, weights: np.ndarray | None) -> None:
        X, threshold = self._with_threshold(X)
        counts, has_invalid = matrices.count(X, labels, weights, len(self.classes_), threshold)
        self.feature_count_ = summed(self.feature_count_, counts, weights)
        if has_invalid and (missing := self._missing(X)) is not None:
            counts, _ = matrices.count(missing, labels, weights, len(self.classes_))
            self._missing_count = summed(self._missing_count, counts, weights)
        may_overflow = self.binarize is None or (weights is not None and weights.min() < 0)
        counts = self.feature_count_
        if may_overflow and (counts.min() < 0 or (counts > self._observed() * (1 + 1e-9)).any()):
            raise ValueError(
                "A feature's count is negative or exceeds its class's rows. With binarize=None, values must "
                "be 0 or 1, and negative sample weights may take away only rows that were learned before."
            )

    def _observed(self) -> np.ndarray:
        return remainder(self.class_count_[:, None], self._missing_count)

    def _cells(self) -> Contingency:
        return Contingency(self.feature_count_, class_rows=self._observed())

    def _counted_log_prob(self) -> np.ndarray:
        return Bernoulli().ratio(self._cells()).log(self._alpha).to_real()

    def _with_threshold(self, X: Any) -> tuple[Any, float]:
        if self.binarize is None:
            return X, np.nan
        if not isinstance(X, np.ndarray) and matrices.has_repeats(X):
            X = X.copy()
            X.sum_duplicates()
        # A float32 0.1 does not exceed a threshold of 0.1.
        return X, float(np.float32(self.binarize) if X.dtype == np.float32 else self.binarize)

    def _missing(self, X: Any) -> Any:
        inputs.refuse_infinity(self, X)
        dense = isinstance(X, np.ndarray)
        missing = np.isnan(X if dense else X.data).view(np.uint8)
        if not missing.any():
            return None
        return missing if dense else sparse.csr_array((missing, X.indices, X.indptr), X.shape)

    def _make_scorer(self) -> tuple[LinearScorer, LogScores, LogScores]:
        """The scorer of the features that are present, each feature's absence, and the absence of all."""
        present = self.feature_log_prob_
        absent = LogScores.log(-np.expm1(present))
        # Counts give the chance of absence more exactly, unless the probabilities were set by hand.
        if hasattr(self, "_alpha") and np.array_equal(self._counted_log_prob(), present):
            absent = Bernoulli().absent(self._cells()).log(self._alpha)
        return (
            LinearScorer(LogScores.from_real(present) - absent),
            absent,
            absent.map(lambda logs: logs.sum(axis=1)),
        )

    def _scores(self, X: Any, log_prior: np.ndarray) -> LogScores:
        scorer, absent, all_absent = self._scorer()
        X, threshold = self._with_threshold(X)
        scores, has_invalid = scorer.scores(
            X, LogScores(log_prior + all_absent.finite, all_absent.zeros), threshold
        )
        if has_invalid and (missing := self._missing(X)) is not None:
            scores += -absent.map(lambda logs: missing @ logs.T)
        return scores
