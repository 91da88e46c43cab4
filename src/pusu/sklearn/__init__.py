"""Drop-in replacements for scikit-learn's Naive Bayes estimators, and one for any data."""

from pusu.sklearn.categorical import CategoricalNB
from pusu.sklearn.counts import BernoulliNB, ComplementNB, MultinomialNB
from pusu.sklearn.gaussian import GaussianNB
from pusu.sklearn.mixed import NaiveBayes

__all__ = ["BernoulliNB", "CategoricalNB", "ComplementNB", "GaussianNB", "MultinomialNB", "NaiveBayes"]
