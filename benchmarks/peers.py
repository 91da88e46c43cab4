"""What people would otherwise use, built from scikit-learn."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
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


class Boosting(ClassifierMixin, BaseEstimator):
    """LightGBM. It stops early on an inner fifth, and is then fitted to all rows with that many trees."""

    def __init__(self, numbers, categories):
        self.numbers, self.categories = numbers, categories

    def _coded(self, rows):
        parts = [rows[self.numbers].to_numpy(float)]
        return np.hstack(
            [*parts, self.encoder_.transform(rows[self.categories])] if self.categories else parts
        )

    def fit(self, rows, labels):
        from lightgbm import Dataset, early_stopping, train

        self.classes_, labels = np.unique(labels, return_inverse=True)
        self.encoder_ = codes().fit(rows[self.categories]) if self.categories else None
        settings = {
            "learning_rate": 0.06,
            "feature_fraction": 0.6,
            "lambda_l2": 1,
            "min_data_in_leaf": 10,
            "verbose": -1,
        }
        many = len(self.classes_) > 2
        settings |= (
            {"objective": "multiclass", "num_class": len(self.classes_)} if many else {"objective": "binary"}
        )
        cells, held = self._coded(rows), np.random.default_rng(0).random(len(rows)) < 0.2
        places = list(range(len(self.numbers), cells.shape[1]))
        inner, check, whole = (
            Dataset(cells[some], labels[some], categorical_feature=places)
            for some in (~held, held, slice(None))
        )
        trial = train(
            settings, inner, 2000, valid_sets=[check], callbacks=[early_stopping(30, verbose=False)]
        )
        self.booster_ = train(settings, whole, trial.best_iteration)
        return self

    def predict_proba(self, rows):
        predicted = self.booster_.predict(self._coded(rows))
        return predicted if predicted.ndim == 2 else np.column_stack([1 - predicted, predicted])

    def predict(self, rows):
        return self.classes_[self.predict_proba(rows).argmax(axis=1)]


def table_peers(table):
    kinds = column_kinds(table)
    return {"scikit-learn NB": MixedNB(*kinds), "LightGBM": Boosting(*kinds)}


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
