"""A pruned model as an exporter takes it: trees over the user's own columns, in 32 bits."""

from typing import Any

import attrs
import numpy as np

from ..trees.encoding import as_matrix, category_lists, checked_rows
from ..values import Array, EnspruneError, Tree, TreeEnsemble
from .folding import folded
from .pool import FittedPool

#: Categories that are whole numbers below this are given as themselves, and not by position.
_MOST_PLAIN = 4096
_TINIEST = float(np.finfo(np.float32).tiny)


def deployable(pool: FittedPool, X: Any) -> TreeEnsemble:
    """The pool's trees with its preprocessing folded in. `X` shows the form of the input."""
    if pool.parts:
        raise EnspruneError(
            f"The trees of this {type(pool.model).__name__} are only a part of it, so it cannot be "
            "exported as trees. Prune the ensemble inside it, or use export() or save()."
        )
    if (trees := pool.trees) is None:
        raise EnspruneError(
            f"This {type(pool.model).__name__} cannot be read as trees with plain splits, so it "
            "cannot be exported as such. Use export() or save()."
        )
    if pool.transformers:
        trees = folded(trees, pool.transformers, np.shape(X)[1])
        trees = _by_value(
            attrs.evolve(trees, feature_names=pool.features), unknown_is_missing=False
        )
    elif trees.categorical_features is not None:
        trees = _by_value(trees, unknown_is_missing=True)
    else:
        lists = category_lists(trees, checked_rows(trees, X))
        trees = attrs.evolve(
            trees,
            categories=[list(own) for own in lists.values()],
            categorical_features=list(lists),
        )
    gaps = trees.missing_values
    if trees.sparse_missing and hasattr(X, "tocsr"):  # The export takes such rows with their zeros.
        if any(not low <= 0 <= high for low, high in gaps.values()):
            raise EnspruneError(
                "Both absent entries and a number count as missing. Pass dense rows."
            )
        gaps = dict.fromkeys(range(trees.n_features), (0.0, 0.0))
    return attrs.evolve(
        trees,
        members=[list(map(_in_32_bits, member)) for member in trees.members],
        missing_values={
            j: (-float(_at_most(-low)), float(_at_most(high))) for j, (low, high) in gaps.items()
        },
        float32=True,
        threshold=pool.info.threshold,
    )


def as_input(trees: TreeEnsemble, X: Any, keeps_unknown: bool) -> Array:
    """Rows as an export takes them. With `keeps_unknown`, an unknown category is -1, not NaN."""
    import pandas as pd

    X = checked_rows(trees, X)
    matrix = as_matrix(
        attrs.evolve(trees, missing_values={}, sparse_missing=False), X, np.arange(trees.n_features)
    )
    for j in trees.categorical_features or () if keeps_unknown else ():
        matrix[np.isnan(matrix[:, j]) & np.asarray(pd.notna(getattr(X, "iloc", X)[:, j])), j] = -1
    return matrix.astype(np.float32)


def _at_most(limit: Any) -> Array:
    with np.errstate(over="ignore"):
        near = np.asarray(limit).astype(np.float32)
    return np.where(near > limit, np.nextafter(near, np.float32(-np.inf)), near).astype(float)


def _in_32_bits(tree: Tree) -> Tree:
    threshold = _at_most(tree.threshold)
    # Some processors read such a number as zero, and would then send zero to the left.
    threshold[(threshold < 0) & (threshold > -_TINIEST)] = -_TINIEST
    return attrs.evolve(tree, threshold=threshold)


def _by_value(trees: TreeEnsemble, unknown_is_missing: bool) -> TreeEnsemble:
    """For a model that takes the categories themselves: small whole numbers stay as they are."""
    lists = {
        j: list(own or ())
        for j, own in zip(trees.categorical_features or (), trees.categories, strict=True)
    }
    plain = {
        j: np.array(own, dtype=int)
        for j, own in lists.items()
        if all(isinstance(v, int | float) and 0 <= v < _MOST_PLAIN and v == int(v) for v in own)
    }

    def recoded(tree: Tree) -> Tree:
        assert tree.children is not None
        children, missing_left, sets = tree.children.copy(), tree.missing_left.copy(), {}
        for node, codes in tree.categories.items():
            known = np.arange(len(lists[j := tree.feature[node]]))
            is_left = np.isin(known, codes)
            if unknown_is_missing and missing_left[node]:  # What is not listed goes right.
                children[node], missing_left[node], is_left = children[node, ::-1], False, ~is_left
            sets[node] = plain.get(j, known)[is_left]
        return attrs.evolve(tree, children=children, missing_left=missing_left, categories=sets)

    return attrs.evolve(
        trees,
        members=[list(map(recoded, member)) for member in trees.members],
        categories=[own for j, own in lists.items() if j not in plain],
        categorical_features=[j for j in lists if j not in plain],
    )
