"""Small array helpers."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from .errors import EnspruneError

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]


def blocks(count: int, width: int, cells: int = 1 << 23) -> Iterator[slice]:
    """Cut `count` items of `width` cells each into slices of about `cells` cells."""
    step = max(1, cells // max(1, width))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def read_only(array: Array | None) -> Array | None:
    """A view that refuses writes, so that no component can change the caller's array."""
    if array is None:
        return None
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


def shares(weights: Array) -> Array:
    """Scale the last axis to sum to one; all zeros become equal shares."""
    total = weights.sum(axis=-1, keepdims=True)
    equal = np.full(weights.shape, 1 / weights.shape[-1])
    return np.asarray(np.divide(weights, total, out=equal, where=total > 0))


def linked(link: str, total: Array) -> Array:
    """From (..., N, K) summed scores to (..., N, C) probabilities or (..., N) values."""
    if link == "logistic":
        second = 0.5 + 0.5 * np.tanh(total / 2)
        return np.concatenate([1 - second, second], axis=-1)
    if link == "softmax":
        return shares(np.exp(total - total.max(axis=-1, keepdims=True)))
    return np.exp(total[..., 0]) if link == "exp" else total[..., 0]


def count_rows(X: Any) -> int:
    """The rows of an array, a sparse matrix, a data frame or a list."""
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: slice | Array) -> Any:
    """Some rows of an array, a sparse matrix, a data frame or a list."""
    if isinstance(X, list | tuple) and not isinstance(rows, slice):
        return [X[i] for i in rows]
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def split_rows(
    share: float, strata: Array, rng: np.random.Generator, groups: Array | None = None
) -> tuple[Array, Array]:
    """Split rows in two, the second part holding about `share` of each stratum.

    The first part keeps a row of every stratum, however rare. With groups, each stays whole,
    and strata play no part.
    """
    if groups is not None:
        codes = np.unique(groups, return_inverse=True)[1]
        second = np.isin(codes, split_rows(share, np.zeros(codes.max() + 1), rng)[1])
    else:
        order = rng.permutation(len(strata))
        order = order[np.argsort(strata[order], kind="stable")]
        second = np.zeros(len(strata), dtype=bool)
        second[order] = np.diff(np.floor(np.arange(len(order) + 1) * share + 0.5)) > 0
        for stratum in np.setdiff1d(strata, strata[~second]):
            second[np.argmax(strata == stratum)] = False
    if second.all() or not second.any():
        raise EnspruneError(
            f"There are too few {'rows' if groups is None else 'groups'} to set {share:.0%} "
            f"aside (n_samples = {len(strata)}). Supply more."
        )
    return np.flatnonzero(~second), np.flatnonzero(second)
