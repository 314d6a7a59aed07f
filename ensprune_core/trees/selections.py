"""The trees that a selection carries, set against those of its pool."""

import hashlib
from typing import Any

import attrs
import numpy as np

from ..migrations.selections import upgraded_tree
from ..values import Array, EnspruneError, Selection, Tree, TreeEnsemble, TreePool
from ..values.refit import Refit
from ..values.selection import refitted
from .encoding import as_matrix, used_features
from .structure import check_structure, why_malformed, with_trees

_BINS, _BINNED_ROWS = 255, 200_000


def fingerprint(pool: TreePool | TreeEnsemble) -> str:
    """A hash of the pool's leaves, which survives a trip through its library's own files."""
    content = hashlib.sha256()
    for member in pool.members:
        for tree in member:
            content.update(np.sort(tree.values[tree.is_leaf].astype(np.float32), axis=0).tobytes())
    return content.hexdigest()[:32]


def of_new_trees(trees: TreeEnsemble, starts: Array | None, pool: TreeEnsemble) -> Selection:
    """The selection that `as_ensemble` turns back into `trees`."""
    size, summed = len(trees.members), trees.merge == "sum"
    selection = Selection(
        np.arange(size) if starts is None else starts[:size],
        np.full(size, 1 if summed else 1 / size),
        intercept=trees.intercept if summed or trees.intercept.any() else None,
        trees=trees.members,
    )
    refit = Refit(
        pool=fingerprint(pool), merge=trees.merge, link=trees.link, from_members=starts is not None
    )
    return refitted(selection, refit)


def with_bins(trees: TreeEnsemble, X: Any) -> TreeEnsemble:
    """With the bin of each threshold, as histogram gradient boosting would bin the rows `X`."""
    flat = [attrs.evolve(tree, bin=np.zeros(len(tree.values), np.uint8)) for tree in trees]
    rows = X[:: 1 + X.shape[0] // _BINNED_ROWS]
    for feature in used_features(trees):
        values = as_matrix(trees, rows, np.array([feature]))[:, 0]
        values = np.sort(values[~np.isnan(values)])
        # Each value has a bin of its own if there are enough. Else the bins are quantiles.
        edges = np.unique(values)
        if len(edges) > _BINS:
            edges = np.unique(np.quantile(values, np.arange(1, _BINS) / _BINS))
        for tree in flat:
            own = tree.feature == feature
            tree.bin[own] = (edges.searchsorted(tree.threshold[own], "right") - 1).clip(0)
    return with_trees(trees, flat)


def why_not_a_replacement(small: Any, pool: TreeEnsemble) -> str | None:
    """Why a compressor's result cannot stand for the pool, as the end of a sentence about it."""
    if not isinstance(small, TreeEnsemble) or not small.n_trees:
        return "must return a TreeEnsemble with at least one tree"
    try:
        check_structure(small)
    except EnspruneError as error:
        return f"made a malformed model ({error})"
    if small.merge != pool.merge:
        return None if small.merge == "sum" else "turned a sum of trees into a mean"
    layouts = [
        {tuple((tree.column, tree.values.shape[1]) for tree in member) for member in model.members}
        for model in (small, pool)
    ]
    if small.link != pool.link or not layouts[0] <= layouts[1]:
        return "made trees for another link or other outputs than the model's"
    if pool.merge == "mean" and pool.classes is not None:
        leaves = np.concatenate([tree.values[tree.is_leaf] for tree in small]) + small.intercept
        if leaves.min() < 0 or not np.allclose(leaves.sum(axis=1), 1):
            return "made leaves that are not probabilities"
    return None


def completed(selection: Selection, pool: TreePool) -> Selection:
    """Check a selection's trees against the pool, and give them the splits that they leave out."""
    if len(selection.trees or ()) != len(selection):
        raise EnspruneError(f"A selection of {len(selection)} members needs trees for each.")
    votes, members = pool.classification and pool.intercept is None, []
    for index, member in zip(selection.indices, selection.trees or (), strict=True):
        if len(member) != len(pool.members[index]):
            raise EnspruneError(f"Member {index} has another number of trees than the pool's.")
        members.append(
            [_completed(*pair) for pair in zip(member, pool.members[index], strict=True)]
        )
        for leaves in (tree.values[tree.is_leaf] for tree in members[-1] if votes):
            if leaves.min() < 0 or not np.allclose(leaves.sum(axis=1), 1):
                raise EnspruneError(f"Member {index} has leaves that are not probabilities.")
    return attrs.evolve(selection, trees=members)


def _completed(tree: Tree, original: Tree) -> Tree:
    if not tree.has_splits:
        values = upgraded_tree(tree, original).values
        if values.shape != original.values.shape:
            raise EnspruneError(
                f"Expected leaf values of shape {original.values.shape}, got {values.shape}."
            )
        children = original.children if tree.children is None else tree.children
        tree = attrs.evolve(original, values=values, children=children)
    if tree.columns != original.columns:
        raise EnspruneError("A tree feeds other outputs than the pool's.")
    if why := why_malformed(tree):
        raise EnspruneError(f"A tree {why}.")
    if not tree.has_splits and not is_cut_of(tree, original):
        raise EnspruneError("A tree has other children than the pool's, whose splits are unknown.")
    return tree if tree.children is None else attrs.evolve(tree, nodes=sum(map(len, tree.levels())))


def are_cuts(selection: Selection, pool: TreePool) -> bool:
    """Whether a selection's trees have no splits but those of the members that they stand for."""
    return all(
        is_cut_of(tree, original)
        for index, member in zip(selection.indices, selection.trees or (), strict=True)
        for tree, original in zip(member, pool.members[index], strict=True)
    )


def predict_cuts(selection: Selection, pool: TreePool, X: Any) -> Array:
    """The prediction of such a selection, with rows routed by the pool's own library."""
    reached = pool.apply(X)
    members = selection.trees or [pool.members[i] for i in selection.indices]
    total = np.zeros((len(reached[0][0]), pool.width))
    for index, member, weight in zip(selection.indices, members, selection.weights, strict=True):
        for tree, original, at in zip(member, pool.members[index], reached[index], strict=True):
            total[:, tree.columns] += weight * tree.values[_stops(tree, original)[at]]
    if pool.intercept is None and pool.classification:
        return total
    return pool.predict(total if selection.intercept is None else total + selection.intercept)


def is_cut_of(tree: Tree, original: Tree) -> bool:
    """Whether a tree has the original's splits, or those of its upper part."""
    if tree.children is None or original.children is None:
        return tree.children is original.children
    if tree.children.shape != original.children.shape or tree.has_splits != original.has_splits:
        return False
    names = ["children", *["feature", "threshold", "missing_left"] * tree.has_splits]
    kept = ~tree.is_leaf
    return all(
        np.array_equal(getattr(tree, name)[kept], getattr(original, name)[kept]) for name in names
    ) and all(
        np.array_equal(tree.categories.get(node, ()), original.categories.get(node, ()))
        for node in {*tree.categories, *original.categories}
        if kept[node]
    )


def _stops(tree: Tree, original: Tree) -> Array:
    """For each position of the original, the one at which its rows stop in a cut of it."""
    stop = np.arange(len(tree.values))
    if original.children is not None and tree.nodes < original.nodes:
        for level in original.levels():
            below = level[~original.is_leaf[level] & (tree.is_leaf[level] | (stop[level] != level))]
            stop[original.children[below]] = stop[below, None]
    return stop


def as_ensemble(selection: Selection, pool: TreeEnsemble) -> TreeEnsemble:
    """The model that a selection with trees stands for, with its weights in the leaves."""
    refit = selection.refit or Refit()
    merge = refit.merge or pool.merge
    weights = selection.weights * (len(selection) if merge == "mean" else 1)
    members = [
        [attrs.evolve(tree, values=tree.values * weight) for tree in member]
        for member, weight in zip(selection.trees or (), weights, strict=True)
    ]
    intercept = np.zeros(max(tree.columns.stop for member in members for tree in member))
    intercept += 0.0 if selection.intercept is None else selection.intercept
    link = pool.link if merge == pool.merge else refit.link
    return attrs.evolve(pool, members=members, intercept=intercept, merge=merge, link=link)


def without_constant_rounds(selection: Selection, pool: TreePool) -> Selection:
    """Fold the boosting rounds that have no split into the intercept. One round always stays."""
    assert selection.intercept is not None
    members = selection.trees or [pool.members[index] for index in selection.indices]
    kept = np.array([any(tree.nodes > 1 for tree in member) for member in members])
    kept[0] |= not kept.any()
    intercept = np.zeros(pool.width) + selection.intercept
    for position in np.flatnonzero(~kept).tolist():
        for tree in members[position]:
            intercept[tree.columns] += selection.weights[position] * tree.values[0]
    return selection if kept.all() else attrs.evolve(only(selection, kept), intercept=intercept)


def only(selection: Selection, kept: Array) -> Selection:
    """The members under the mask `kept`, with their weights and trees."""
    trees = selection.trees and [m for m, keep in zip(selection.trees, kept, strict=True) if keep]
    indices, weights = selection.indices[kept], selection.weights[kept]
    return attrs.evolve(selection, indices=indices, weights=weights, trees=trees)
