"""Reading and rewriting one of scikit-learn's decision trees."""

from typing import Any

import numpy as np

from ensprune_core import Array, Tree

_LEAF, _UNDEFINED = -1, -2


def leaf_values(estimator: Any) -> Array:
    """(nodes, D), as a writable view."""
    return np.asarray(estimator.tree_.value[:, 0])


def read_tree(estimator: Any, scale: float = 1.0) -> Tree:
    tree = estimator.tree_
    children = np.column_stack([tree.children_left, tree.children_right])
    return Tree(
        values=leaf_values(estimator) * scale,
        nodes=tree.node_count,
        children=children,
        priority=_falling(tree.weighted_n_node_samples * tree.impurity, children),
    )


def _falling(priority: Array, children: Array) -> Array:
    """Lower any child above its parent, as rounding or an unusual criterion can leave one."""
    splits = np.flatnonzero(children[:, 0] >= 0)
    while (priority[children[splits]] > priority[splits, None]).any():
        priority[children[splits]] = np.minimum(priority[children[splits]], priority[splits, None])
    return priority


def write_tree(estimator: Any, new: Tree) -> None:
    """Give the estimator new values and, if `new` was cut, drop the nodes below the cut."""
    leaf_values(estimator)[:] = new.values
    if new.children is None or new.nodes == estimator.tree_.node_count:
        return
    levels = [np.zeros(1, dtype=np.intp)]
    while len(below := new.children[levels[-1]][new.children[levels[-1]] >= 0]):
        levels.append(below)
    kept = np.sort(np.concatenate(levels))
    cls, arguments, state = estimator.tree_.__reduce__()
    nodes, is_leaf = state["nodes"][kept], new.children[kept, 0] < 0
    for side, name in enumerate(("left_child", "right_child")):
        nodes[name] = np.where(is_leaf, _LEAF, np.searchsorted(kept, new.children[kept, side]))
    nodes["feature"][is_leaf] = nodes["threshold"][is_leaf] = _UNDEFINED
    estimator.tree_ = cls(*arguments)
    estimator.tree_.__setstate__(
        {
            "max_depth": len(levels) - 1,
            "node_count": len(kept),
            "nodes": nodes,
            "values": state["values"][kept],
        }
    )


def is_crisp(estimator: Any) -> bool:
    """Whether every leaf holds one class only."""
    leaves = leaf_values(estimator).compress(estimator.tree_.children_left == _LEAF, axis=0)
    return bool(np.count_nonzero(leaves) == len(leaves))


def leaf_surplus(estimator: Any, rows: Any) -> Array:
    """For each leaf, how many more of these rows it holds than it did in training."""
    tree = estimator.tree_
    counts = np.bincount(tree.apply(rows), minlength=tree.node_count)
    return np.asarray((counts - tree.n_node_samples)[tree.children_left == _LEAF])
