"""Turn scikit-learn's inputs into arrays that are safe for kernels, raising the errors its users expect."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import assert_all_finite, column_or_1d, validate_data

from pusu.statistics import matrices

# Kernels read these as they are. Anything else is converted to the first.
_TYPES = [np.dtype(code) for code in ("f8", "f4", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "?")]
_READABLE = frozenset(_TYPES)
_MOST_CELLS_TO_DENSIFY = 1 << 27


def matrix(estimator: Any, X: Any, reset: bool, dense: bool) -> Any:
    """A contiguous array or a sound CSR matrix. Its cells are left for the kernels to check as they go."""
    ready = type(X) is np.ndarray
    if not ready and sparse.issparse(X):
        _check_structure(X)
        ready = X.format == "csr"
    ready = ready and X.ndim == 2 and X.dtype in _READABLE and 0 not in X.shape
    known = vars(estimator)
    if reset or not ready or X.shape[1] != known.get("n_features_in_") or "feature_names_in_" in known:
        options = {"accept_sparse": "csr", "dtype": _TYPES, "ensure_all_finite": False}
        X = validate_data(estimator, X, reset=reset, skip_check_array=ready, **options)
    if not isinstance(X, np.ndarray):
        if not dense:
            return X
        if X.shape[0] * X.shape[1] > _MOST_CELLS_TO_DENSIFY:
            raise TypeError(
                f"Sparse data was passed for X, but {type(estimator).__name__} makes it dense, and it is too "
                "large for that. Pass it in batches, or use MultinomialNB or BernoulliNB."
            )
        X = X.toarray()
    X = X if X.flags.forc and X.flags.aligned else X.copy()
    return X.view(np.uint8) if X.dtype.kind == "b" else X


def refuse_infinity(estimator: Any, X: Any) -> None:
    assert_all_finite(X, allow_nan=True, estimator_name=type(estimator).__name__, input_name="X")


def refuse_negatives(estimator: Any, X: Any) -> None:
    if ((X if isinstance(X, np.ndarray) else X.data) < 0).any():
        raise ValueError(f"Negative values in data passed to {type(estimator).__name__} (input X).")


def targets(estimator: Any, y: Any, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels in order, and each row's position among them."""
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"This {name} estimator requires y to be passed, but the target y is None.")
    if type(y) is not np.ndarray or y.ndim != 1:
        y = column_or_1d(y, warn=True)
    if len(y) != rows:
        raise ValueError(f"Found input variables with inconsistent numbers of samples: {[rows, len(y)]}")
    # Small whole numbers are the usual labels, and need no sorting.
    if y.dtype.kind == "i" and y.min() >= 0 and y.max() < rows + 1000:
        present = np.bincount(y) > 0
        places = y if present.all() else (np.cumsum(present) - 1)[y]
        return np.flatnonzero(present).astype(y.dtype), places.astype(np.int32)
    if y.dtype.kind == "O":
        distinct = np.fromiter(set(y), object)
        assert_all_finite(distinct, input_name="y")
        found = unique_labels(np.sort(distinct)).astype(object)
        place = {label: index for index, label in enumerate(found)}
        return found, np.fromiter(map(place.__getitem__, y), np.int32, rows)
    found = np.unique(y)
    if y.dtype.kind not in "iubU":
        assert_all_finite(found, input_name="y")
        unique_labels(found)
    return found, np.searchsorted(found, y).astype(np.int32)


def positions(found: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Where each of the labels `found` is among `classes`."""
    known = {label: index for index, label in enumerate(classes.tolist())}
    places = np.array([known.get(label, -1) for label in found.tolist()], np.int32)
    if places.min() < 0:
        raise ValueError(
            f"The target label(s) {found[places < 0]} in y do not exist in the initial classes {classes}"
        )
    return places


def _check_structure(X: Any) -> None:
    """SciPy trusts a matrix's indices, even while converting it."""
    if X.ndim != 2:
        return
    if X.format in ("csr", "csc"):
        lines, width = X.shape if X.format == "csr" else X.shape[::-1]
        sound = (
            X.indptr.shape == (lines + 1,)
            and X.indices.shape == X.data.shape == (X.data.size,)
            and X.indptr.dtype.kind == X.indices.dtype.kind == "i"
            and matrices.indices_fit(X.indptr, X.indices, width)
        )
    elif X.format == "coo":
        sound = all(
            places.shape == X.data.shape and ((places >= 0) & (places < size)).all()
            for places, size in zip(X.coords, X.shape, strict=True)
        )
    else:
        sound = X.format != "bsr" or X.check_format(full_check=True) is None
    if not sound:
        raise ValueError("The sparse matrix is corrupt: its indices point outside it. Build it again.")
