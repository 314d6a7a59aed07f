"""Predicting with a `TreeEnsemble`, whichever library it came from."""

import weakref

import attrs
import numpy as np

from ..values import Array, Tree, TreeEnsemble, blocks, take_rows
from ..values.hints import Features
from ..values.links import linked
from ..values.policy import probabilities_of
from .encoding import as_matrix, checked_rows, used_features
from .structure import check_structure

#: A node's right child follows its left one. Where `first_code` is not -1, `codes` holds there the
#: number of categories that go left, and then those categories in order.
NODE = np.dtype(
    [
        ("threshold", "f8"),
        ("left", "u4"),
        ("feature", "u4"),
        ("first_code", "i4"),
        ("missing_right", "?"),
    ],
    align=True,
)
_BLOCK_CELLS = 1 << 16  # The rows of one block stay in the processor's cache for all trees.


@attrs.frozen(eq=False)
class Packed:
    """All trees in flat arrays, with the features renumbered to those that are used.

    A row of `layout` has a tree's root, its first output, and its numbers of outputs, of
    categorical splits and of nodes.
    """

    features: Array
    nodes: Array
    codes: Array
    values: Array
    layout: Array


_packed: "weakref.WeakKeyDictionary[TreeEnsemble, Packed]" = weakref.WeakKeyDictionary()


def packed(trees: TreeEnsemble) -> Packed:
    if (found := _packed.get(trees)) is None:
        found = _packed[trees] = _pack(trees)
    return found


def _parents_first(tree: Tree) -> Tree:
    """The tree with no unused node and each child after its parent, as the kernel needs it."""
    assert tree.children is not None
    follows = (tree.children > np.arange(len(tree.children))[:, None]) | (tree.children < 0)
    return tree if tree.nodes == len(tree.values) and follows.all() else tree.compact()


def _pack(trees: TreeEnsemble) -> Packed:
    check_structure(trees)
    features, room = used_features(trees), sum(len(tree.values) for tree in trees)
    features = features if len(features) else np.zeros(1, dtype=int)
    nodes, codes, layout, root = np.zeros(room, NODE), [0.0], [], 0
    values = np.zeros((room, max(tree.values.shape[1] for tree in trees)))
    for tree in map(_parents_first, trees):
        assert tree.children is not None
        # The root comes first, and then each split's two children.
        is_split, width = ~tree.is_leaf, tree.values.shape[1]
        order = np.append(0, tree.children.compress(is_split, axis=0))
        place, split = slice(root, root + len(order)), is_split[order]
        own, left = nodes[place], 2 * is_split.cumsum()[order] - 1
        own["left"] = root + np.where(split, left, np.arange(len(order)))
        own["threshold"] = np.where(split, tree.threshold[order], np.inf)
        own["feature"] = np.searchsorted(features, tree.feature[order]) * split
        own["missing_right"], own["first_code"] = split & ~tree.missing_left[order].astype(bool), -1
        for node in np.flatnonzero(split & np.isin(order, list(tree.categories))):
            own["first_code"][node], goes_left = len(codes), tree.categories[order[node]]
            codes += [len(goes_left), *np.sort(goes_left)]
        values[place, :width] = tree.values.take(order, axis=0)
        layout.append((root, tree.column, width, len(tree.categories), len(order)))
        root = place.stop
    return Packed(
        features, nodes[:root], np.array(codes), values[:root], np.array(layout, dtype=np.int64)
    )


def _numbered(trees: TreeEnsemble) -> TreeEnsemble:
    """Copies of the trees that each predict their own positions, in a column of their own."""
    numbered = [
        attrs.evolve(tree, values=np.arange(len(tree.values), dtype=float)[:, None], column=column)
        for column, tree in enumerate(trees)
    ]
    return attrs.evolve(trees, members=[numbered], intercept=np.zeros(len(numbered)))


def predict_trees(
    trees: TreeEnsemble,
    X: Features,
    *,
    raw: bool = False,
    leaves: bool = False,
    n_jobs: int | None = None,
) -> Array:
    """Predict with a `TreeEnsemble`, in compiled code.

    The first call on a machine compiles the predictor, and caches it on disk.

    Parameters
    ----------
    trees : TreeEnsemble
        The model, such as the `trees_` of a pruned one.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows as the ensemble itself takes them, so after any preprocessing.
    raw : bool, default=False
        Whether to return the scores before the link, of shape (n_samples, n_outputs).
    leaves : bool, default=False
        Whether to return the position of the leaf that each row reaches in each tree instead, of
        shape (n_samples, n_trees).
    n_jobs : int, default=None
        Number of threads; -1 for all cores. The result does not depend on it.

    Returns
    -------
    ndarray of shape (n_samples, n_classes), (n_samples,) or (n_samples, n_targets)
        Class probabilities in the order of `trees.classes`, or values.
    """
    import joblib

    from .kernel import add_trees

    if trees.exits is not None and not (raw or leaves):
        return probabilities_of(trees.exits, *exit_early(trees, X))
    trees = _numbered(trees) if leaves else trees
    arrays, rows = packed(trees), checked_rows(trees, X)
    total = np.zeros((rows.shape[0], len(trees.intercept)))

    def add(block: slice) -> None:
        matrix = np.ascontiguousarray(as_matrix(trees, take_rows(rows, block), arrays.features))
        add_trees(matrix, arrays.nodes, arrays.codes, arrays.values, arrays.layout, total[block])

    parts = list(blocks(len(total), min(len(arrays.features), 128), _BLOCK_CELLS))
    if len(parts) == 1:
        add(parts[0])
    else:
        joblib.Parallel(n_jobs, require="sharedmem")(map(joblib.delayed(add), parts))
    if leaves:
        return total.astype(np.int32)
    total = total / (len(trees.members) if trees.merge == "mean" else 1) + trees.intercept
    if raw or (trees.merge == "mean" and trees.classes is not None):
        return total
    return linked(trees.link, total, trees.classes is not None)


def exit_early(trees: TreeEnsemble, X: Features) -> tuple[Array, Array]:
    """Under `trees.exits`: each row's class scores at the stage where it stops, and that stage."""
    from .kernel import add_until_sure

    assert trees.exits is not None
    arrays, rows, stages = packed(trees), checked_rows(trees, X), trees.exits.stages
    n_classes, width = len(trees.exits.classes), len(trees.intercept)
    ends = np.cumsum(list(map(len, trees.members)))[[len(stage.members) - 1 for stage in stages]]
    offsets = np.array([stage.offsets for stage in stages])
    thresholds = np.array([*(stage.thresholds for stage in stages[:-1]), np.zeros(n_classes)])
    scores, stopped = np.empty((rows.shape[0], n_classes)), np.empty(rows.shape[0], np.int64)
    forest = (arrays.nodes, arrays.codes, arrays.values, arrays.layout)
    for part in blocks(len(scores), min(len(arrays.features), 128), _BLOCK_CELLS):
        matrix = np.array(as_matrix(trees, take_rows(rows, part), arrays.features), order="C")
        add_until_sure(
            matrix, *forest, ends, offsets, thresholds, width, scores[part], stopped[part]
        )
    return scores, stopped
