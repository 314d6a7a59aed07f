"""What the refiners share."""

import math
from collections.abc import Sequence

import numpy as np

from ensprune_core import Array, EnspruneError, Tree, TreePool


def leaf_sums(at: Array, n_positions: int, rows: Array, weights: Array) -> Array:
    """(positions, D) the weighted sum of (N, D) values over the rows at each position."""
    from scipy.sparse import csc_array

    starts = np.arange(len(at) + 1, dtype=at.dtype)
    return np.asarray(csc_array((weights, at, starts), shape=(n_positions, len(at))) @ rows)


def onto_simplex(values: Array) -> Array:
    """The nearest probabilities to each row."""
    if values.shape[1] == 2:
        second = ((1 + values[:, 1] - values[:, 0]) / 2).clip(0, 1)
        return np.column_stack([1 - second, second])
    ranked = -np.sort(-values, axis=1)
    levels = (ranked.cumsum(axis=1) - 1) / np.arange(1, values.shape[1] + 1, dtype=values.dtype)
    return np.asarray(np.maximum(values - levels.max(axis=1, keepdims=True), 0))


def target_units(scores: Array) -> Array:
    """The scale of each regression target, in which all count alike, as they do in R²."""
    units = np.maximum(scores.std(axis=0), 1e-5 * np.abs(scores.mean(axis=0)))
    return np.where(units > 0, units, 1)


def boundary_weights(probabilities: Array) -> Array:
    """Near 1 on a boundary between classes, and small but not 0 far from one."""
    top = np.sort(probabilities, axis=1)[:, -2:]
    return np.asarray(0.03 + (1 - top[:, -1] + top[:, 0]).clip(0, 1) ** 3)


def monotone_leaves(tree: Tree, values: Array, mass: Array, directions: dict[int, int]) -> Array:
    """Clip leaves until, at each constrained split, all on one side are at most those on the other.

    Each split takes the bound that moves the least weight. It only narrows the ranges of its two
    sides, so the splits above it stay in order.
    """
    assert tree.children is not None
    values, nodes = values.copy(), np.concatenate(tree.levels())
    below: dict[int, list[int]] = {}
    for node in nodes[::-1].tolist():
        left, right = tree.children[node]
        below[node] = [node] if left < 0 else below[left] + below[right]
    for node in nodes[~tree.is_leaf[nodes] & np.isin(tree.feature[nodes], list(directions))]:
        low, high = (
            below[child] for child in tree.children[node, :: directions[tree.feature[node]]]
        )
        if values[low].max() > values[high].min():
            bounds = np.unique(values[low + high])
            too_low = (mass[high] + 1e-9) * (bounds - values[high]).clip(0)
            too_high = (mass[low] + 1e-9) * (values[low] - bounds).clip(0)
            bound = np.interp(0, too_low.sum(axis=0) - too_high.sum(axis=0), bounds)
            values[low], values[high] = values[low].clip(max=bound), values[high].clip(min=bound)
    return values


def pool_output(pool: TreePool, reached: Sequence[Sequence[Array]]) -> Array:
    """(N, K) a forest's mean, or an additive pool's sum without its intercept."""
    weights = np.ones(len(pool.members)) if pool.weights is None else pool.weights
    total: Array = np.zeros((len(reached[0][0]), pool.width), dtype=float_type(pool))
    for member, positions, weight in zip(pool.members, reached, weights, strict=True):
        for tree, at in zip(member, positions, strict=True):
            total[:, tree.columns] += (tree.values * weight).astype(total.dtype).take(at, axis=0)
    return total / float(weights.sum()) if pool.intercept is None else total


def float_type(pool: TreePool) -> type:
    """32 bits do for class scores. A regression target may have a large offset."""
    return np.float32 if pool.classification else np.float64


def default_size(size: int, additive: bool) -> int:
    """A sixteenth of a forest or a tenth of a booster, but 16 if that is a third or less.

    For pools of 100, that floor gains 0.6 ± 0.2 points over 26 data sets.
    """
    return max(math.ceil(size / (10 if additive else 16)), min(16, math.ceil(size / 3)))


def nothing_fits(nodes: Array) -> EnspruneError:
    return EnspruneError(
        f"No member fits the budget: the smallest has {nodes.min()} nodes. Raise the budget."
    )
