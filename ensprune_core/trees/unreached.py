"""Rows for the parts of a model that its training rows reached, and the given rows do not.

A model that imitates another on ten rows, or on the start of a sorted file, knows nothing of the
rest. The trees recorded how their training rows divide at each split, so such rows can be drawn.
On 12 data sets they gain 8 ± 4 points for ten rows, and 10 ± 4 for the first fifth of sorted ones.
"""

from typing import Any

import numpy as np

from ..values import Array, Tree, TreeEnsemble, TreePool, blocks, shares, take_rows
from .encoding import as_matrix, checked_rows, thresholds_by_feature, with_matrix

#: A node counts from this part of the training rows, which 200 random rows hardly ever miss.
_NOTABLE = 0.02
#: The first trees are looked at, as a booster's later ones weigh only the rows in doubt.
_FIRST_TREES, _TREES_A_ROW = 48, 12
_GIVEN_ROWS, _BATCH_ROWS, _MADE_ROWS, _MADE_CELLS = 50_000, 2000, 2000, 1 << 22


def with_unreached_rows(
    trees: TreeEnsemble, pool: TreePool, X: Any, weights: Array, rng: np.random.Generator
) -> tuple[Any, Array] | None:
    """The rows and their weights, with more for what they miss. None if that is little."""
    places = [i for i, tree in enumerate(trees) if tree.nodes > 1 and len(_counts(tree))]
    if not (places := places[:_FIRST_TREES]):
        return None
    first = [tree for i, tree in enumerate(trees) if i in places]
    trained = [_summed(tree, shares(_counts(tree) * tree.is_leaf)) for tree in first]
    given = rng.permutation(np.flatnonzero(weights))[:_GIVEN_ROWS]
    is_reached = [np.zeros(len(tree.values), bool) for tree in first]
    # One batch mostly settles it. Under class weights, a few rows can be a notable part.
    for batch in blocks(len(given), 1, _BATCH_ROWS):
        reached = [at for member in pool.apply(take_rows(X, given[batch])) for at in member]
        for own, place in zip(is_reached, places, strict=True):
            own[reached[place]] = True
        missed = list(map(_missed, first, trained, is_reached))
        at_roots = np.array([own[0] for own in missed])
        if (share := at_roots.mean()) < _NOTABLE / 2:
            return None

    X = take_rows(checked_rows(trees, X), given := np.sort(given))
    count = min(_MADE_ROWS, 1 + _MADE_CELLS // X.shape[1])
    low, high = (np.full((count, X.shape[1]), end) for end in (-np.inf, np.inf))
    starts = rng.choice(len(first), count, p=shares(at_roots))
    for start in np.unique(starts):
        rows = np.flatnonzero(starts == start)
        _descend(first[start], missed[start], rows, low, high, rng)
        for other in rng.permutation(len(first))[:_TREES_A_ROW]:
            _descend(first[other], trained[other], rows, low, high, rng)
    weights = np.r_[(1 - share) * shares(weights[given]), np.full(count, share / count)]
    return _followed_by_rows_within(trees, X, low, high, rng), weights


def _followed_by_rows_within(
    trees: TreeEnsemble, X: Any, low: Array, high: Array, rng: np.random.Generator
) -> Any:
    """`X`, and then a row within each row of ranges. Categories are drawn freely."""
    from scipy import sparse

    thresholds, is_sparse = thresholds_by_feature(trees), sparse.issparse(X)
    features = np.array(list(thresholds))
    copies = take_rows(X, anchors := rng.integers(X.shape[0], size=len(low)))
    codes = [(tree.feature[node], own) for tree in trees for node, own in tree.categories.items()]
    made = as_matrix(trees, copies, features)
    for j, column in zip(features, made.T, strict=True):
        if tested := [own for feature, own in codes if feature == j]:
            column[:] = rng.choice(np.unique(np.concatenate([column, *tested])), len(column))
        elif len(own := thresholds[j][np.abs(thresholds[j]) < 1e30]):
            # A sparse row stays so: it changes only where it must.
            is_within = (low[:, j] < np.nan_to_num(column)) & (np.nan_to_num(column) <= high[:, j])
            changed = ~(is_within & is_sparse)
            column[changed] = _between(own, low[changed, j], high[changed, j], rng)
    if is_sparse:
        return sparse.vstack([X, with_matrix(trees, copies, features, made)], format="csr")
    matrix = np.vstack([as_matrix(trees, X, features), made])
    return with_matrix(trees, take_rows(X, np.r_[: len(X), anchors]), features, matrix)


def _counts(tree: Tree) -> Array:
    return tree.count if len(tree.count) else tree.weight


def _summed(tree: Tree, of_leaves: Array) -> Array:
    """For each node, the sum over the leaves below it."""
    assert tree.children is not None
    sums = of_leaves.astype(float)
    for level in reversed(tree.levels()):
        splits = level[~tree.is_leaf[level]]
        sums[splits] = sums[tree.children[splits]].sum(axis=1)
    return sums


def _missed(tree: Tree, trained: Array, is_reached: Array) -> Array:
    """The part of the training rows, below each node, in notable nodes that no row reaches."""
    is_missed = (trained >= _NOTABLE) & (_summed(tree, is_reached) == 0)
    parents = tree.parents
    for level in tree.levels()[1:]:
        is_missed[level] |= is_missed[parents[level]]
    return _summed(tree, trained * is_missed * tree.is_leaf)


def _descend(
    tree: Tree, weights: Array, rows: Array, low: Array, high: Array, rng: np.random.Generator
) -> None:
    """Narrow the rows' ranges on a way to a leaf. Where both sides are open, `weights` decide."""
    assert tree.children is not None
    nodes = np.zeros(len(rows), int)
    while (goes_on := ~tree.is_leaf[nodes]).any():
        rows, nodes = rows[goes_on], nodes[goes_on]
        cells, threshold = (rows, tree.feature[nodes]), tree.threshold[nodes]
        left, right = tree.children[nodes].T
        is_left = rng.random(len(rows)) * weights[nodes] < weights[left]
        is_left = (low[cells] < threshold) & (is_left | (high[cells] <= threshold))
        high[cells] = np.where(is_left, np.minimum(high[cells], threshold), high[cells])
        low[cells] = np.where(is_left, low[cells], np.maximum(low[cells], threshold))
        nodes = np.where(is_left, left, right)


def _between(thresholds: Array, low: Array, high: Array, rng: np.random.Generator) -> Array:
    """A value in each range. Thresholds crowd where the training rows did, and so do these."""
    step = np.ptp(thresholds) / len(thresholds) or abs(thresholds[0]) or 1
    middles = np.r_[
        thresholds[0] - step, (thresholds[1:] + thresholds[:-1]) / 2, thresholds[-1] + step
    ]
    first = thresholds.searchsorted(low, "right")
    return np.asarray(middles[rng.integers(first, thresholds.searchsorted(high).clip(first) + 1)])
