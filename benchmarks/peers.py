"""What people would otherwise use, built from scikit-learn."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import LinearSVC

# Words, single Chinese or Korean characters, and a few signs.
TOKENS = r"[\u2e80-\u9fff\uac00-\ud7ff]|[^\W\u2e80-\u9fff\uac00-\ud7ff]+|[!?$£%]"


class MixedNB(ClassifierMixin, BaseEstimator):
    """GaussianNB on the numbers plus CategoricalNB on the rest, which scikit-learn leaves to the user."""

    def __init__(self, numbers, categories):
        self.numbers, self.categories = numbers, categories

    def _parts(self, rows):
        if self.numbers:
            yield rows[self.numbers].fillna(self.medians_)
        if self.categories:
            yield self.encoder_.transform(rows[self.categories]) + 1

    def fit(self, rows, labels):
        self.medians_ = rows[self.numbers].median()
        if self.categories:
            self.encoder_ = codes().fit(rows[self.categories])
        models = [GaussianNB()] * bool(self.numbers) + [CategoricalNB()] * bool(self.categories)
        self.models_ = [
            model.fit(part, labels) for model, part in zip(models, self._parts(rows), strict=True)
        ]
        self.classes_, counts = self.models_[0].classes_, self.models_[0].class_count_
        self.log_prior_ = np.log(counts / counts.sum())
        return self

    def predict_proba(self, rows):
        parts = zip(self.models_, self._parts(rows), strict=True)
        scores = self.log_prior_ + sum(
            model.predict_joint_log_proba(part) - self.log_prior_ for model, part in parts
        )
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def predict(self, rows):
        return self.classes_[self.predict_proba(rows).argmax(axis=1)]


def codes():
    return OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-1)


def column_kinds(table):
    """The numbers and the categories, without identifiers and other columns of 200 or more strings."""
    rows = table.drop(columns="label").dropna(axis=1, how="all")
    numbers = [
        name
        for name in rows.select_dtypes("number")
        if not name.lower().endswith("id") or not rows[name].is_unique
    ]
    return numbers, [name for name in rows.select_dtypes(exclude="number") if rows[name].nunique() < 200]


def logistic(numbers, categories, **options):
    scaled = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    columns = make_column_transformer((scaled, numbers), (OneHotEncoder(handle_unknown="ignore"), categories))
    return make_pipeline(columns, LogisticRegression(**options))


def table_peers(table):
    numbers, categories = column_kinds(table)
    coded = make_column_transformer(("passthrough", numbers), (codes(), categories))
    return {
        "scikit-learn NB": MixedNB(numbers, categories),
        "logistic": logistic(numbers, categories, max_iter=1000),
        "boosting": make_pipeline(coded, HistGradientBoostingClassifier(max_iter=60, early_stopping=False)),
    }


def text_svm(texts):
    """On words and bigrams, and where texts are short on letter n-grams too."""
    parts = [TfidfVectorizer(token_pattern=TOKENS, ngram_range=(1, 2), sublinear_tf=True)]
    if sum(len(text.encode()) for text in texts) < 800 * len(texts):
        parts.append(TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True))
    return make_pipeline(
        make_column_transformer(*((part, "text") for part in parts), sparse_threshold=1), LinearSVC()
    )


def text_peers(train):
    """Both get the same tokens. The default pattern would take a whole Chinese clause for one word."""
    counts = CountVectorizer(token_pattern=TOKENS)
    return {
        "scikit-learn NB": make_pipeline(make_column_transformer((counts, "text")), MultinomialNB()),
        "SVM": text_svm(train["text"]),
    }
