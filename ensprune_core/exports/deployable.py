"""A pruned model as an exporter takes it: trees over the user's own columns."""

from typing import Any

import attrs
import numpy as np

from ..models.folding import NotFoldableError, folded
from ..models.pool import FittedPool
from ..trees.encoding import category_lists, checked_rows, used_features
from ..trees.structure import with_trees
from ..values import EnspruneError, Tree, TreeEnsemble, take_rows
from .input_rows import InputRows
from .narrowing import in_32_bits

#: Categories that are whole numbers below this are given as themselves, and not by position.
_MOST_PLAIN = 4096
#: A format whose text cannot be missing takes these for a gap, unless they are named as categories.
_READ_AS_MISSING = ("nan", "None", "")


def deployable(pool: FittedPool, rows: InputRows) -> TreeEnsemble:
    """The pool's trees with its preprocessing folded in, in 32 bits if those do for such rows."""
    if (trees := pool.trees) is None:
        raise EnspruneError(
            f"This {type(pool.model).__name__} is not just a mean or a sum of trees with plain "
            "splits, so it has no such export. Use export() or save()."
        )
    trees, X = with_trees(trees, map(Tree.compact, trees)), rows.numbers
    if pool.transformers:
        first = take_rows(rows.given, slice(1))
        if trees.sparse_missing and hasattr(pool.transform(first), "tocsr"):
            raise NotFoldableError(type(pool.transformers[-1]).__name__)
        trees = folded(trees, pool.transformers, X.shape[1])
        trees = _by_value(attrs.evolve(trees, feature_names=pool.features))
    elif trees.categorical_features is not None:
        trees = _by_value(_with_unknown_as_missing(trees))
    else:
        lists = category_lists(trees, checked_rows(trees, X))
        trees = _with_unknown_as_missing(_with_lists(trees, lists))
    gaps = trees.missing_values
    if trees.sparse_missing and hasattr(X, "tocsr"):  # The export takes such rows with their zeros.
        if any(not low <= 0 <= high for low, high in gaps.values()):
            raise EnspruneError(
                "Both absent entries and a number count as missing. Pass dense rows."
            )
        gaps = dict.fromkeys(range(trees.n_features), (0.0, 0.0))
    trees = attrs.evolve(trees, missing_values=gaps, threshold=pool.info.threshold)
    return in_32_bits(trees, pool, rows) or attrs.evolve(trees, float32=False)


def with_needed_categories(trees: TreeEnsemble, X: Any) -> TreeEnsemble:
    """With None for each category that every split treats as an unknown one.

    Categories are cells of the user's data, so a file names no more of them than it must. A column
    of text that the model ignores has just one None.
    """
    lists = _lists(trees)
    tested = {
        j: {i for i, value in enumerate(lists.get(j, ())) if value in _READ_AS_MISSING}
        for j in used_features(trees).tolist()
    }
    for tree in trees:
        for node in np.flatnonzero(~tree.is_leaf & np.isin(tree.feature, list(lists))).tolist():
            j = tree.feature[node]  # Ordered categories are compared by their positions.
            tested[j].update(tree.categories.get(node, range(len(lists[j]))))
    needed: dict[int, list[Any]] = {}
    dtypes = list(getattr(X, "dtypes", ()))
    for j in sorted({*lists, *(j for j, dtype in enumerate(dtypes) if dtype.kind == "O")}):
        listed = lists.get(j) or getattr(X, "iloc", X)[:100, j].dropna().tolist()
        is_text = any(isinstance(value, str) for value in listed)
        if j in lists and j in tested and (is_text or tested[j]):
            needed[j] = [value if i in tested[j] else None for i, value in enumerate(listed)]
        elif is_text and j not in tested:
            needed[j] = [None]
    return _with_lists(trees, needed)


def _lists(trees: TreeEnsemble) -> dict[int, list[Any]]:
    pairs = zip(trees.categorical_features or (), trees.categories, strict=True)
    return {j: list(own or ()) for j, own in pairs}


def _with_lists(trees: TreeEnsemble, lists: dict[int, Any]) -> TreeEnsemble:
    categories = [list(own) for own in lists.values()]
    return attrs.evolve(trees, categories=categories, categorical_features=list(lists))


def _with_unknown_as_missing(trees: TreeEnsemble) -> TreeEnsemble:
    """What a split does not list goes right, so missing values are made to go right too."""
    lists = _lists(trees)

    def mirrored(tree: Tree) -> Tree:
        assert tree.children is not None
        children, missing_left = tree.children.copy(), tree.missing_left.copy()
        sets = dict(tree.categories)
        for node, codes in tree.categories.items():
            if missing_left[node] and (known := lists.get(tree.feature[node])):
                children[node], missing_left[node] = children[node, ::-1], False
                sets[node] = np.setdiff1d(np.arange(len(known)), codes)
        return attrs.evolve(tree, children=children, missing_left=missing_left, categories=sets)

    return with_trees(trees, map(mirrored, trees))


def _by_value(trees: TreeEnsemble) -> TreeEnsemble:
    """For a model that takes the categories themselves: small whole numbers stay as they are."""
    lists = _lists(trees)
    plain = {
        j: np.array(own, dtype=int)
        for j, own in lists.items()
        if all(isinstance(v, int | float) and 0 <= v < _MOST_PLAIN and v == int(v) for v in own)
    }

    def recoded(tree: Tree) -> Tree:
        sets = dict(tree.categories)
        for node, codes in tree.categories.items():
            if (values := plain.get(tree.feature[node])) is not None:
                sets[node] = values[codes[codes < len(values)]]
        return attrs.evolve(tree, categories=sets)

    listed = {j: own for j, own in lists.items() if j not in plain}
    return _with_lists(with_trees(trees, map(recoded, trees)), listed)
