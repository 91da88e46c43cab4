"""Time the drop-in estimators beside scikit-learn's, warm and with validation.

python benchmarks/estimators.py [WORD...]   runs the groups whose names contain any of the words.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import timing
from scipy import sparse
from sklearn import naive_bayes

import pusu.sklearn

ALL = ["GaussianNB", "CategoricalNB", "MultinomialNB", "BernoulliNB", "ComplementNB"]
COUNTING = ALL[2:]
random = np.random.default_rng(0)


def pair(name: str) -> tuple[Any, Any]:
    return getattr(naive_bayes, name)(), getattr(pusu.sklearn, name)()


def dense(name: str, rows: int, columns: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    y = random.permutation(rows) % classes
    if name == "GaussianNB":
        return random.normal(size=(rows, columns)) + y[:, None] / classes, y
    if name == "CategoricalNB":
        return random.integers(12, size=(rows, columns)), y
    return random.poisson(0.7, size=(rows, columns)).astype(float), y


def words(rows: int, columns: int, per_row: int, classes: int) -> tuple[Any, np.ndarray]:
    """Words drawn evenly from the vocabulary, which is harder on the cache than real text."""
    band = columns // per_row
    indices = (
        random.integers(band, size=(rows, per_row), dtype=np.int32)
        + np.arange(per_row, dtype=np.int32) * band
    )
    counts = random.integers(1, 4, indices.size).astype(float)
    offsets = np.arange(rows + 1, dtype=np.int32) * per_row
    return sparse.csr_array((counts, indices.ravel(), offsets), (rows, columns)), random.permutation(
        rows
    ) % classes


def fit_and_predict(
    name: str, work: str, X: Any, y: np.ndarray, targets: tuple[float, float] = (1, 1), **effort: int
) -> Iterator[bool]:
    peer, ours = pair(name)
    work = f"{name}, {work}"
    yield timing.compare(f"{work}: fit", lambda: peer.fit(X, y), lambda: ours.fit(X, y), targets[0], **effort)
    yield timing.compare(
        f"{work}: predict_proba",
        lambda: peer.predict_proba(X),
        lambda: ours.predict_proba(X),
        targets[1],
        **effort,
    )
    # scikit-learn does float32 arithmetic on float32 input.
    tolerance = 1e-3 if X.dtype == np.float32 else 1e-9
    np.testing.assert_allclose(ours.predict_proba(X[:1000]), peer.predict_proba(X[:1000]), 0, tolerance)


def large_gaussian() -> Iterator[bool]:
    yield from fit_and_predict(ALL[0], "1,000,000 × 50", *dense(ALL[0], 1_000_000, 50, 10), (10, 20))


def large_categorical() -> Iterator[bool]:
    yield from fit_and_predict(ALL[1], "1,000,000 × 50", *dense(ALL[1], 1_000_000, 50, 10), (30, 6))


def large_sparse() -> Iterator[bool]:
    X, y = words(300_000, 100_000, 60, 20)
    for name in COUNTING:
        yield from fit_and_predict(name, "CSR 300,000 × 100,000", X, y, (4, 2.5))
        # pusu leaves the logarithms until the first prediction, so time that as well.
        peer, ours = (lambda model=model: model.fit(X, y).predict(X[:1]) for model in pair(name))
        yield timing.compare(f"{name}, the same: fit, then predict one row", peer, ours, runs=2)


def large_dense() -> Iterator[bool]:
    X, y = dense("MultinomialNB", 200_000, 200, 10)
    for name in COUNTING[:2]:
        yield from fit_and_predict(name, "dense 200,000 × 200", X, y, (5, 2))


def one_row() -> Iterator[bool]:
    for name in ALL:
        X, y = dense(name, 1000, 50, 10)
        peer, ours = (model.fit(X, y).predict_proba for model in pair(name))
        row = X[:1]
        yield timing.compare(
            f"{name}, one row: predict_proba",
            lambda f=peer, x=row: f(x),
            lambda f=ours, x=row: f(x),
            10,
            5,
            200,
        )


def small() -> Iterator[bool]:
    for name in ALL:
        yield from fit_and_predict(name, "150 × 4", *dense(name, 150, 4, 3), calls=20)


def classes() -> Iterator[bool]:
    for count, rows in (2, 100_000), (500, 10_000):
        for name in ALL:
            yield from fit_and_predict(name, f"{rows:,} × 50, {count} classes", *dense(name, rows, 50, count))
        X, y = dense("MultinomialNB", 2000, 2000, count)
        yield from fit_and_predict("MultinomialNB", f"2,000 × 2,000, {count} classes", X, y)
        X, y = words(rows, 20_000, 40, count)
        for name in COUNTING:
            yield from fit_and_predict(name, f"CSR {rows:,} × 20,000, {count} classes", X, y)


def layouts() -> Iterator[bool]:
    for name in ALL:
        X, y = dense(name, 50_000, 100, 10)
        whole = np.rint(X * 10 if name == "GaussianNB" else X).astype(np.int64)
        for layout, cells in ("float32", X.astype("f4")), ("int64", whole), ("Fortran", np.asfortranarray(X)):
            yield from fit_and_predict(name, f"50,000 × 100, {layout}", cells, y)


def batches() -> Iterator[bool]:
    for name in ALL:
        for rows in 1, 32:
            columns = {"GaussianNB": 20_000, "CategoricalNB": 500}.get(name, 100_000)
            X, y = words(rows, columns, 60, 20) if name in COUNTING else dense(name, rows, columns, 20)
            peer, ours = (model.partial_fit(X, y, np.arange(20)).partial_fit for model in pair(name))
            yield timing.compare(
                f"{name}, {rows} × {columns:,}, 20 classes: partial_fit",
                lambda f=peer, X=X, y=y: f(X, y),
                lambda f=ours, X=X, y=y: f(X, y),
                target=1,
                calls=3,
            )


def main(asked: list[str]) -> int:
    groups = [
        large_gaussian,
        large_categorical,
        large_sparse,
        large_dense,
        one_row,
        small,
        classes,
        layouts,
        batches,
    ]
    timing.header()
    chosen = [group for group in groups if not asked or any(word in group.__name__ for word in asked)]
    # scikit-learn takes the logarithm of zero for classes that a batch has not shown yet.
    with np.errstate(divide="ignore"):
        return not all([met for group in chosen for met in group()])  # noqa: C419 (run them all)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
