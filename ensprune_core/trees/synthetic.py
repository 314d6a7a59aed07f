"""Rows that look like the given ones, for the full ensemble to label."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..values import Array

_WINDOW = 10
_MOST_CATEGORIES = 10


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
    between: bool = False,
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
        The columns of an array that hold categories.
    noise : float, default=0.5
        A numeric feature also gets this much noise, against the two rows' difference.
    between : bool, default=False
        Whether it lies anywhere between the two rows' values instead.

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
    if hasattr(X, "iloc"):
        import pandas as pd

        columns = [
            _column(X.iloc[:, i].array, first, second, rng, noise, between)
            for i in range(X.shape[1])
        ]
        return pd.DataFrame(dict(enumerate(columns))).set_axis(X.columns, axis=1).astype(X.dtypes)
    numbered = enumerate(np.asarray(X).T)
    return np.array(
        [
            _column(column, first, second, rng, noise * (j not in codes), between)
            for j, column in numbered
        ]
    ).T


def _column(
    values: Any, first: Array, second: Array, rng: np.random.Generator, noise: float, between: bool
) -> Any:
    taken = values.take(first + rng.integers(2, size=len(first), dtype=bool) * (second - first))
    if not noise or getattr(values.dtype, "kind", "O") not in "iuf":
        return taken
    numbers = np.asarray(values, dtype=float)
    known, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    whole = not (known % 1).any()
    if len(known) <= (_MOST_CATEGORIES if whole else 2):  # Codes and flags stay as they are.
        return taken
    noisy = np.array(taken, dtype=float)
    scale = np.abs(numbers.take(first) - numbers.take(second))
    if counts.max() > counts.sum() / 4:  # A value as common as 0 in word counts must stay exact.
        scale = np.minimum(scale, np.abs(noisy - known[counts.argmax()]))
    scale[~np.isfinite(scale)] = 0
    if between:
        towards = np.nan_to_num(np.sign(numbers.take(first) + numbers.take(second) - 2 * noisy))
        noisy += towards * scale * rng.random(len(first))
    else:
        noisy += noise * scale * rng.standard_normal(len(first), dtype=np.float32)
    noisy = noisy.clip(known[0], known[-1])
    return noisy.round().astype(np.asarray(taken).dtype) if whole else noisy
