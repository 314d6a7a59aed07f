"""Rows that look like the given ones, for the full ensemble to label."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..values import Array

_WINDOW = 10
_MOST_CATEGORIES = 10
#: A blend of three rows with these weights lies close to none of them. Without the negative one,
#: blends would crowd in the middle of their neighbourhoods.
_BLEND = np.array([0.6, 0.6, -0.2])


def neighbours(reached: Sequence[Array], anchors: Array, rng: np.random.Generator) -> Array:
    """Find for each anchor a row that some tree puts in the same leaf or in one close by.

    Nearness by leaves needs no scaling, and covers categories, missing values and sparse rows.

    Parameters
    ----------
    reached : sequence of ndarray of shape (n_samples,)
        For each tree, the position that each row reaches.
    anchors : ndarray of int of shape (n_new,)
        Row numbers.
    rng : numpy.random.Generator
        The only source of randomness.

    Returns
    -------
    ndarray of int of shape (n_new,)
        Row numbers.
    """
    n_rows, found = len(reached[0]), np.empty_like(anchors)
    places = np.empty(n_rows, np.intp)
    for part in np.array_split(np.arange(len(anchors)), min(48, len(anchors))):
        keys = [reached[i] for i in rng.integers(len(reached), size=3)]
        order = np.argsort(rng.random(n_rows))
        for key in keys:  # Small integers sort several times as fast.
            narrow = key.astype(np.min_scalar_type(int(key.max())))
            order = order[np.argsort(narrow[order], kind="stable")]
        places[order] = np.arange(n_rows)
        place = places[anchors[part]]
        step = rng.integers(1, _WINDOW + 1, len(part)) * rng.choice([-1, 1], len(part))
        inside = (place + step >= 0) & (place + step < n_rows)
        found[part] = order[np.where(inside, place + step, place - step).clip(0, n_rows - 1)]
    return found


def mixed_rows(
    X: Any,
    first: Array,
    second: Array,
    rng: np.random.Generator,
    codes: Sequence[int] = (),
    noise: float = 0.5,
) -> Any:
    """Make rows that take each feature from one of two real rows.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The real rows.
    first : ndarray of int of shape (n_new,)
        A row number for each new row.
    second : ndarray of int of shape (n_new,)
        The other one.
    rng : numpy.random.Generator
        The only source of randomness.
    codes : sequence of int, default=()
        The positions of columns that hold categories.
    noise : float, default=0.5
        A numeric feature also gets this much noise, against the two rows' difference.

    Returns
    -------
    array-like or sparse matrix of shape (n_new, n_features)
        In the same container and types as `X`.
    """
    if hasattr(X, "tocsr"):
        own, other = X[first].astype(float), X[second].astype(float)
        taken = abs(own) + abs(other)
        taken.data = (rng.random(taken.nnz) < 0.5).astype(float)
        return (own - own.multiply(taken) + other.multiply(taken)).tocsr()
    return _by_column(
        X, lambda j, values: _mixed(values, first, second, rng, noise * (j not in codes))
    )


def fresh_rows(X: Any, reached: Sequence[Array], anchors: Array, rng: np.random.Generator) -> Any:
    """Rows that stand for unseen ones, each blended from an anchor and two of its neighbours.

    Each feature keeps the anchors' values, and its relations with the other features. So a model
    predicts on average what it does for unseen rows, even if it has memorised `X`. On noisy,
    imbalanced problems, real rows can miss that mean by 40%, and rows with noise by 18%.
    """
    near = np.array([anchors, *(neighbours(reached, anchors, rng) for _ in range(2))])
    if hasattr(X, "tocsr"):
        return mixed_rows(X, anchors, near[1], rng)
    return _by_column(X, lambda _, values: values.take(_reordered(values, near, rng)))


def _reordered(values: Any, near: Array, rng: np.random.Generator) -> Array:
    """The anchors, in the order in which their values rank as the blends of `near` rows do."""
    import pandas as pd
    from scipy.special import ndtri

    anchors, column = near[0], pd.Series(values).infer_objects()
    codes = column.astype(float if column.dtype.kind in "iuf" else str).factorize(sort=True)[0]
    counts = np.bincount(codes[codes >= 0])
    # Each value's normal score. A missing one has the code -1, and stays where it is.
    scores = np.r_[ndtri((counts.cumsum() - counts / 2) / counts.sum()), np.nan]
    # Ties fall by chance, or the same rows would get every feature's high values.
    blends = _BLEND @ scores[codes[near]] + 1e-6 * rng.random(len(anchors))
    known, found = np.flatnonzero(np.isfinite(blends)), anchors.copy()
    places = known[np.argsort(blends[known])]
    found[places] = anchors[known][np.argsort(codes[anchors[known]])]
    return np.asarray(found)


def _by_column(X: Any, change: Callable[[int, Any], Any]) -> Any:
    """New rows in the container and the types of `X`, from each column's position and values."""
    if not hasattr(X, "iloc"):
        return np.array([change(j, values) for j, values in enumerate(np.asarray(X).T)]).T
    import pandas as pd

    # Left to infer a column's type, pandas would turn None among text into NaN.
    columns = {
        j: pd.Series(change(j, X.iloc[:, j].array), dtype=dtype) for j, dtype in enumerate(X.dtypes)
    }
    return pd.DataFrame(columns).set_axis(X.columns, axis=1)


def _mixed(values: Any, first: Array, second: Array, rng: np.random.Generator, noise: float) -> Any:
    taken = values.take(first + rng.integers(2, size=len(first), dtype=bool) * (second - first))
    if not noise or getattr(values.dtype, "kind", "O") not in "iuf":
        return taken
    numbers = np.asarray(values, dtype=float)
    known, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    whole = not (known % 1).any()
    if len(known) <= (_MOST_CATEGORIES if whole else 2):  # Codes and flags stay as they are.
        return taken
    noisy = np.array(taken, dtype=float)
    finite = np.where(np.isfinite(numbers), numbers, np.nan)
    scale = np.abs(finite.take(first) - finite.take(second))
    if counts.max() > counts.sum() / 4:  # A value as common as 0 in word counts must stay exact.
        scale = np.minimum(scale, np.abs(noisy - known[counts.argmax()]))
    scale[~np.isfinite(scale)] = 0
    noisy += noise * scale * rng.standard_normal(len(first), dtype=np.float32)
    noisy = noisy.clip(known[0], known[-1])
    return noisy.round().astype(np.asarray(taken).dtype) if whole else noisy
