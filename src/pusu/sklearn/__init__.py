"""Drop-in replacements for scikit-learn's Naive Bayes estimators, and one for any data.

The five drop-ins must keep scikit-learn's dense fitted attributes, so they hold their own counts. They share
`pusu.distributions` and the kernels with `pusu.train`, and nothing of `pusu.model`.
"""

from pusu.sklearn.categorical import CategoricalNB
from pusu.sklearn.counts import BernoulliNB, ComplementNB, MultinomialNB
from pusu.sklearn.gaussian import GaussianNB
from pusu.sklearn.mixed import NaiveBayes

__all__ = ["BernoulliNB", "CategoricalNB", "ComplementNB", "GaussianNB", "MultinomialNB", "NaiveBayes"]
