"""Small array helpers."""

import copy
from collections.abc import Iterator
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from .errors import EnspruneError

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
"""A numpy array of any shape and type."""
Rows = TypeVar("Rows")


def blocks(count: int, width: int, cells: int = 1 << 23) -> Iterator[slice]:
    """Split a range of items into slices that fit in memory.

    Parameters
    ----------
    count : int
        Number of items.
    width : int
        Number of array cells that one item takes.
    cells : int, default=1 << 23
        About how many cells a slice may take.

    Returns
    -------
    iterator of slice
        Consecutive slices that cover the items.
    """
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
    """Normalise the last axis to sum to 1.

    Parameters
    ----------
    weights : ndarray of shape (..., n)
        Non-negative weights.

    Returns
    -------
    ndarray
        Of the same shape. Where all weights are zero, they become equal.
    """
    total = weights.sum(axis=-1, keepdims=True)
    equal = np.full(weights.shape, 1 / weights.shape[-1])
    return np.asarray(np.divide(weights, total, out=equal, where=total > 0))


def count_rows(X: Any) -> int:
    """The rows of an array, a sparse matrix, a data frame or a list."""
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def as_dense(y: Any) -> Array:
    """Targets or predictions as an array. Several labels may come as a sparse matrix."""
    return np.asarray(y.toarray() if hasattr(y, "toarray") else y)


def copy_rows(X: Rows) -> Rows:
    """Copy samples for a model that may write into its input, as one with `copy=False` does.

    Parameters
    ----------
    X : array, sparse matrix, data frame or list of shape (n_samples, n_features)
        The samples.

    Returns
    -------
    same type as X
        A copy that shares no cells.
    """
    return copy.copy(X) if isinstance(X, np.ndarray) else copy.deepcopy(X)


def take_rows(X: Rows, rows: slice | Array) -> Rows:
    """Index the rows of any container of samples.

    Parameters
    ----------
    X : array, sparse matrix, data frame or list of shape (n_samples, n_features)
        The samples.
    rows : slice or ndarray of int
        Positions.

    Returns
    -------
    same type as X
        The rows.
    """
    if isinstance(X, list | tuple) and not isinstance(rows, slice):
        return cast("Rows", [X[i] for i in rows])
    return cast("Rows", cast("Any", getattr(X, "iloc", X))[rows])


def split_rows(
    share: float, strata: Array, rng: np.random.Generator, groups: Array | None = None
) -> tuple[Array, Array]:
    """Split row positions in two, with stratification.

    The first part keeps a row of every stratum, however rare.

    Parameters
    ----------
    share : float
        The fraction of each stratum that goes to the second part.
    strata : ndarray of shape (n_samples,)
        The stratum of each row, such as its class.
    rng : numpy.random.Generator
        The only source of randomness.
    groups : ndarray of shape (n_samples,), default=None
        If given, each group stays whole, and the groups are drawn regardless of their strata.

    Returns
    -------
    first, second : ndarray of int
        The sorted positions of each part.
    """
    of_rows = strata
    if groups is not None:
        codes = np.unique(groups, return_inverse=True)[1]
        strata = np.zeros(codes.max() + 1)
    order = rng.permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    second = np.zeros(len(strata), dtype=bool)
    second[order] = np.diff(np.floor(np.arange(len(order) + 1) * share + 0.5)) > 0
    for stratum in np.setdiff1d(strata, strata[~second]):
        second[np.argmax(strata == stratum)] = False
    if not second.any() and len(np.unique(strata)) == len(strata) > 2:
        raise EnspruneError(
            f"Each of the {len(strata)} rows has a class of its own. Check that the target holds "
            "classes, and is the right column."
        )
    if second.all() or not second.any():
        raise EnspruneError(
            f"There are too few {'rows' if groups is None else 'groups'} to set {share:.0%} "
            f"aside (n_{'samples' if groups is None else 'groups'} = {len(strata)}). Supply more."
        )
    if groups is not None:
        is_needed = np.isin(codes, codes[~np.isin(of_rows, of_rows[~second[codes]])])
        second = rest if (rest := second[codes] & ~is_needed).any() else second[codes]
    return np.flatnonzero(~second), np.flatnonzero(second)
