"""From a user's rows to the numbers that a `TreeEnsemble` splits on, and back."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..values import Array, EnspruneError, TreeEnsemble
from ..values.columns import align, as_rows
from .structure import of_all_nodes


def used_features(trees: TreeEnsemble) -> Array:
    return np.unique(of_all_nodes(trees, "feature")[~of_all_nodes(trees, "is_leaf")]).astype(int)


def thresholds_by_feature(trees: TreeEnsemble) -> dict[int, Array]:
    """The distinct ones, in order."""
    splits = ~of_all_nodes(trees, "is_leaf")
    feature, threshold = (of_all_nodes(trees, name)[splits] for name in ("feature", "threshold"))
    return {j: np.unique(threshold[feature == j]) for j in np.unique(feature).tolist()}


def checked_rows(trees: TreeEnsemble, X: Any) -> Any:
    """A data frame with the model's columns, a CSR matrix or an array, of the model's width."""
    X = align(as_rows(X), trees.feature_names)
    X = X.tocsr() if hasattr(X, "tocsr") else X if hasattr(X, "iloc") else _as_array(X)
    if X.ndim != 2 or X.shape[1] != trees.n_features:
        raise EnspruneError(f"Expected rows of {trees.n_features} features, got shape {X.shape}.")
    return X


def _as_array(X: Any) -> Array:
    array = np.asarray(X)
    return np.asarray(X, dtype=object) if array.dtype.kind == "U" else array


def category_lists(trees: TreeEnsemble, X: Any) -> dict[int, Sequence[Any]]:
    """For each column of `X` that holds categories and not their codes, those categories."""
    if trees.categorical_features is not None:
        return {
            j: known or ()
            for j, known in zip(trees.categorical_features, trees.categories, strict=True)
        }
    own = {
        j: dtype.categories
        for j, dtype in enumerate(getattr(X, "dtypes", ()))
        if dtype == "category"
    }
    if trees.categories and hasattr(X, "dtypes") and len(own) != len(trees.categories):
        raise EnspruneError(
            f"The model was fitted with {len(trees.categories)} columns of dtype 'category', and "
            f"these rows have {len(own)}. Give the columns the dtypes that they had in training."
        )
    return own | {j: known for j, known in zip(own, trees.categories, strict=False) if known}


def as_matrix(trees: TreeEnsemble, X: Any, features: Array) -> Array:
    """Some features of `checked_rows` as floats: codes for categories, and NaN where missing."""
    categories = category_lists(trees, X)
    if hasattr(X, "tocsr"):
        part = X[:, features].tocoo()
        matrix = np.full(part.shape, np.nan if trees.sparse_missing else 0.0)
        matrix[part.row, part.col] = part.data
    elif hasattr(X, "iloc") or categories:
        matrix = np.empty((len(X), len(features)))
        for position, j in enumerate(features):
            matrix[:, position] = _column(getattr(X, "iloc", X)[:, j], categories.get(j))
    else:
        matrix = as_floats(trees, X.take(features, axis=1))
    if trees.missing_values:
        ranges = [trees.missing_values.get(j, (np.nan, np.nan)) for j in features]
        low, high = np.reshape(ranges, (-1, 2)).T
        matrix[(matrix >= low) & (matrix <= high)] = np.nan
    return matrix


def as_floats(trees: TreeEnsemble, X: Array) -> Array:
    """An array as the model's library converts it."""
    rounds = trees.float32_integers and X.dtype.kind in "iu"
    return _numbers(X.astype(np.float32) if rounds else X)


def _column(values: Any, categories: Sequence[Any] | None) -> Array:
    import pandas as pd

    if categories is None:
        return _numbers(pd.Series(values).array)
    if not len(categories):  # A column that no tree reads may hold anything, even lists.
        return np.full(len(values), np.nan)
    codes = pd.Index(categories, dtype=object).get_indexer(pd.Index(values, dtype=object))
    return np.where(codes < 0, np.nan, codes)


def _numbers(values: Any) -> Array:
    try:
        if hasattr(values, "to_numpy"):
            return np.asarray(values.to_numpy(float, na_value=np.nan))
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise EnspruneError(f"The model's features must be numbers: {error}.") from error


def with_matrix(trees: TreeEnsemble, X: Any, features: Array, matrix: Array) -> Any:
    """The inverse of `as_matrix`: a copy of `X` in which those features have these values."""
    if hasattr(X, "tocsr"):
        dense = X.toarray().astype(float)
        dense[:, features] = np.where(np.isnan(matrix) & trees.sparse_missing, 0, matrix)
        return type(X)(dense)
    categories, is_frame = category_lists(trees, X), hasattr(X, "iloc")
    columns = dict(zip(features.tolist(), matrix.T, strict=True))
    for j in columns.keys() & categories.keys():
        known = (columns[j] >= 0) & (columns[j] < len(categories[j]))
        listed = np.array([*categories[j], np.nan], dtype=object)
        columns[j] = listed[np.where(known, columns[j], -1).astype(int)]
        if is_frame and (own := X.iloc[:, j].array).dtype == "category":
            codes = own.categories.astype(object).get_indexer(columns[j])
            columns[j] = own.from_codes(codes, dtype=own.dtype)
    return with_columns(X if is_frame or X.dtype == object else np.asarray(X, float), columns)


def with_columns(X: Any, columns: Mapping[int, Any]) -> Any:
    """A copy of a data frame or an array, with other values in the columns at these positions."""
    if not hasattr(X, "iloc"):
        X = X.copy()
        for position, values in columns.items():
            X[:, position] = values
        return X
    import pandas as pd

    # All at once: setting one column of a frame takes time in step with their number.
    both = pd.concat([X, pd.DataFrame(columns, X.index)], axis=1)
    order = np.arange(X.shape[1])
    order[list(columns)] = X.shape[1] + np.arange(len(columns))
    return both.iloc[:, order].set_axis(X.columns, axis=1)
