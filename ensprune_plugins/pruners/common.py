"""What several pruners share."""

import math

import numpy as np

from ensprune_core import Array, Judge, OrderingPruner, PoolOutputs

ANY_POOL = ("classification", "regression", "additive")


class ClassOrdering(OrderingPruner):
    """An ordering of classifiers."""

    tasks = ("classification",)


def fifth(outputs: PoolOutputs) -> int:
    return math.ceil(outputs.n_members / 5)


def improves(new: float, old: float) -> bool:
    """Whether a loss is lower by more than rounding."""
    return bool(new < old) and not math.isclose(new, old, rel_tol=1e-11)


def best_of(chosen: Array, size: int | None, judge: Judge) -> Array:
    """The members in the mask `chosen`, best first, at most `size`; the best one if it is empty."""
    members = judge.ranking[chosen[judge.ranking]]
    return members[:size] if len(members) else judge.ranking[:1]


def trimmed(subsets: Array, size: int | None, order: Array) -> Array:
    """Cut each of (M, L) subsets to its first `size` members in `order`, (L,) or (M, L)."""
    if size is None:
        return subsets
    order = np.broadcast_to(order, subsets.shape)
    ranked = np.take_along_axis(subsets, order, axis=1)
    cut = np.empty_like(subsets)
    np.put_along_axis(cut, order, ranked & (ranked.cumsum(axis=1, dtype=np.int16) <= size), axis=1)
    return cut
