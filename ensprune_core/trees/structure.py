"""Checks that trees are safe to walk. Compiled predictors, ours included, do not check bounds."""

from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np

from ..values import Array, EnspruneError, Tree, TreeEnsemble
from ..values.links import LINKS


def why_malformed(tree: Tree, n_features: float = np.inf) -> str | None:
    """What is wrong with a tree, as the end of a sentence about it. It never walks the tree."""
    values, children = tree.values, tree.children
    if values.ndim != 2 or not values.size or values.dtype.kind not in "iuf" or tree.column < 0:
        return "has no table of leaf values"
    if children is None:
        return None if np.isfinite(values).all() else "has leaf values that are not finite"
    if children.shape != (len(values), 2) or children.dtype.kind != "i":
        return f"has {len(values)} rows of values for children of shape {children.shape}"
    splits = children[:, 0] != -1
    if not np.isfinite(values.compress(~splits, axis=0)).all():
        return "has leaf values that are not finite"
    below = children.compress(splits, axis=0).ravel()
    # With one parent per node and none for the root, no walk from the root can loop.
    if len(below) and (below.min() < 1 or below.max() >= len(values)):
        return "has a child that is its root or is not one of its nodes"
    if np.bincount(below).max(initial=0) > 1:
        return "has a node that is the child of several nodes, or of itself"
    if not tree.has_splits:
        return None
    if any(a.shape != splits.shape for a in (tree.feature, tree.threshold, tree.missing_left)):
        return "lacks a feature or a threshold for some nodes"
    features = tree.feature[splits]
    if features.dtype.kind not in "iu" or ((features < 0) | (features >= n_features)).any():
        return "splits on a feature that the model does not have"
    if any(
        not 0 <= node < len(values) or (codes < 0).any() for node, codes in tree.categories.items()
    ):
        return "has a malformed set of categories"
    numeric = np.delete(splits & np.isnan(tree.threshold), list(tree.categories))
    return "has a threshold that is NaN" if numeric.any() else None


def with_trees(model: TreeEnsemble, trees: Iterable[Tree]) -> TreeEnsemble:
    """With these in the places of its own, in their order."""
    each = iter(trees)
    return attrs.evolve(model, members=[[next(each) for _ in member] for member in model.members])


def of_all_nodes(trees: Iterable[Tree], field: str) -> Array:
    """The trees' arrays of that name, end to end."""
    return np.concatenate([getattr(tree, field) for tree in trees])


def with_all_nodes(model: TreeEnsemble, **fields: Any) -> TreeEnsemble:
    """The inverse of `of_all_nodes`."""
    trees, start = [], 0
    for tree in model:
        stop = start + len(tree.values)
        trees.append(attrs.evolve(tree, **{name: own[start:stop] for name, own in fields.items()}))
        start = stop
    return with_trees(model, trees)


def check_structure(trees: TreeEnsemble) -> None:
    if trees.merge not in ("mean", "sum") or trees.link not in LINKS:
        raise EnspruneError(f"Unknown merge {trees.merge!r} or link {trees.link!r}.")
    for number, tree in enumerate(trees):
        why = why_malformed(tree, trees.n_features) if tree.has_splits else "has no splits"
        if why is None and tree.columns.stop > len(trees.intercept):
            why = "feeds an output that the model does not have"
        if why is not None:
            raise EnspruneError(f"Tree {number} {why}, so the model is damaged.")
