"""Rows on which to compare two forms of a model, chosen where they are most likely to differ."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..values import Array, TreeEnsemble, take_rows
from ..values.arrays import count_rows
from .encoding import (
    as_matrix,
    category_lists,
    checked_rows,
    used_features,
    with_columns,
    with_matrix,
)

_GIVEN_ROWS, _MOST_ROWS, _MOST_CELLS = 32, 256, 1 << 21
_TINY = 1e-30


def probe_rows(X: Any, trees: TreeEnsemble | None, made_up: bool) -> Iterator[Any]:
    """Batches in the form of `X`: some of its own rows, then made-up ones that a model may reject.

    Where the trees are known, the made-up rows reach their leaves with values on the thresholds,
    and have each category and missing values. Elsewhere `made_up` asks for missing values.
    """
    yield take_rows(X, _telling_rows(X))
    rng = np.random.default_rng(0)
    if trees is None:
        can_mask = made_up and hasattr(X, "select_dtypes")
        if can_mask and len(floats := X.select_dtypes("floating").columns):
            some = X.iloc[:_GIVEN_ROWS].copy()
            some[floats] = some[floats].mask(rng.random((len(some), len(floats))) < 0.3)
            yield some
        return
    X, features = checked_rows(trees, X), used_features(trees)
    n_codes = max(map(len, category_lists(trees, X).values()), default=0)
    count = max(min(trees.n_nodes, _MOST_ROWS), min(n_codes, 16 * _MOST_ROWS))
    base = take_rows(X, rng.integers(X.shape[0], size=min(count, 1 + _MOST_CELLS // X.shape[1])))
    matrix = as_matrix(trees, base, features)
    for j, known in category_lists(trees, X).items():
        matrix[:, features == j] = (np.arange(len(matrix)) % max(1, len(known)))[:, None]
    if n_codes:
        yield with_matrix(trees, base, features, matrix)
    _steer_to_leaves(matrix, trees, features, rng)
    yield with_matrix(trees, base, features, matrix)
    markers = [np.mean(trees.missing_values.get(j, np.nan)) for j in features]
    missing = np.where(rng.random(matrix.shape) < 0.5, markers, np.nan)
    matrix = np.where(rng.random(matrix.shape) < 0.25, missing, matrix)[: 2 * _GIVEN_ROWS]
    yield with_matrix(trees, take_rows(base, slice(len(matrix))), features, matrix)


def recombined_rows(X: Any) -> Any:
    """New rows of the same precision: each column of some rows of `X`, in an order of its own."""
    rng = np.random.default_rng(0)
    rows = take_rows(X, rng.integers(count_rows(X), size=4 * _MOST_ROWS))
    if hasattr(rows, "iloc"):
        columns = (own.array.take(rng.permutation(len(rows))) for _, own in rows.items())
        return with_columns(rows.reset_index(drop=True), dict(enumerate(columns)))
    return rng.permuted(rows, axis=0) if isinstance(rows, np.ndarray) else rows


def _telling_rows(X: Any) -> Array:
    """Evenly spaced rows, and the first with each category of a column or a missing value in it."""
    rows = [np.linspace(0, count_rows(X) - 1, _GIVEN_ROWS).astype(int)]
    if hasattr(X, "iloc") and X.ndim == 2:
        for _, column in X.items():
            kinds = column.isna() if column.dtype.kind in "iuf" else column.astype(str)
            rows.append(np.flatnonzero(~kinds.duplicated())[:_MOST_ROWS])
    elif isinstance(X, np.ndarray) and X.dtype.kind == "f":
        rows.append(np.isnan(X.reshape(len(X), -1)).argmax(axis=0))
    return np.unique(np.concatenate(rows))[: 4 * _MOST_ROWS]


def _steer_to_leaves(
    matrix: Array, trees: TreeEnsemble, features: Array, rng: np.random.Generator
) -> None:
    """Send each row to a leaf of its own, by the narrowest margin at each split on the way."""
    flat = list(trees)
    leaves = [np.flatnonzero(tree.is_leaf)[:_MOST_ROWS] for tree in flat]
    owners = np.repeat(np.arange(len(flat)), [len(own) for own in leaves])
    nodes = np.hstack([[], *leaves]).astype(int)
    parents = {tree: tree.parents for tree in flat}
    for row, chosen in zip(matrix, rng.permutation(len(nodes)), strict=False):
        tree, node, steered = flat[owners[chosen]], nodes[chosen], set()
        assert tree.children is not None
        # Upwards, since a deeper split on a feature is the tighter one.
        while (parent := parents[tree][node]) >= 0:
            feature, left = tree.feature[parent], tree.children[parent, 0] == node
            if feature not in steered:
                steered.add(feature)
                if parent in tree.categories:
                    inside = tree.categories[parent]
                    outside = np.setdiff1d(np.arange(inside.max(initial=0) + 2), inside)
                    value = rng.choice(inside if left and len(inside) else outside)
                else:
                    value = _closest_on_side(tree.threshold[parent], left, trees.float32)
                if abs(value) < 1e38:  # Beyond it, a split only tells missing values from the rest.
                    row[features.searchsorted(feature)] = value
            node = parent


def _closest_on_side(threshold: float, left: bool, float32: bool) -> float:
    if abs(threshold) < _TINY:  # LightGBM reads such numbers as zero, except in sparse rows.
        return 0.0 if left == (threshold >= 0) else -_TINY if left else _TINY
    if abs(threshold) >= 1e38:
        return threshold
    edge = np.float32(threshold) if float32 else np.float64(threshold)
    return float(edge if left else np.nextafter(edge, type(edge)(np.inf)))
