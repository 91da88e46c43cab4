"""Drop-in replacements for scikit-learn's Naive Bayes estimators."""

from pusu.sklearn.categorical import CategoricalNB
from pusu.sklearn.counts import BernoulliNB, ComplementNB, MultinomialNB
from pusu.sklearn.gaussian import GaussianNB

__all__ = ["BernoulliNB", "CategoricalNB", "ComplementNB", "GaussianNB", "MultinomialNB"]
