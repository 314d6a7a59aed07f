"""Reading and rewriting one of scikit-learn's decision trees."""

import copy
from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, EnspruneError, NoNativeFormError, Tree

from .._kernels.thresholds import round_down, widen
from .node_statistics import statistic

_LEAF, _UNDEFINED = -1, -2


def leaf_values(estimator: Any) -> Array:
    """A writable view of shape (n_nodes, n_classes), or with a value for each target or label."""
    values = np.asarray(estimator.tree_.value)
    return values[:, 0] if values.shape[1] == 1 else values[:, :, -1]


def read_tree(estimator: Any, scale: float = 1.0, features: Array | None = None) -> Tree:
    """`features` are the ensemble's columns that the estimator was given, if not all."""
    tree = estimator.tree_
    if not 0 < tree.node_count <= tree.capacity:
        raise EnspruneError("A tree has another number of nodes than it says, so it is damaged.")
    children, feature = np.column_stack([tree.children_left, tree.children_right]), tree.feature
    if features is not None:
        feature = np.append(features, -1)[np.where(feature < len(features), feature.clip(-1), -1)]
    return Tree(
        values=leaf_values(estimator) * scale,
        nodes=tree.node_count,
        children=children,
        feature=feature.copy(),
        threshold=widen(tree.threshold),
        missing_left=tree.missing_go_to_left.astype(bool),
        weight=tree.weighted_n_node_samples.copy(),
        count=tree.n_node_samples.copy(),
    )


def with_priority(tree: Tree, estimator: Any) -> Tree:
    """Rank the splits by the impurity that reaches them, so that the tree can be cut."""
    assert tree.children is not None
    priority = _falling(tree.weight * estimator.tree_.impurity, tree.children)
    return attrs.evolve(tree, priority=priority)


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
    kept, state = np.sort(np.concatenate(new.levels())), estimator.tree_.__getstate__()
    nodes, is_leaf = state["nodes"][kept], new.children[kept, 0] < 0
    for side, name in enumerate(("left_child", "right_child")):
        nodes[name] = np.where(is_leaf, _LEAF, np.searchsorted(kept, new.children[kept, side]))
    nodes["feature"][is_leaf] = nodes["threshold"][is_leaf] = _UNDEFINED
    _set_nodes(estimator, nodes, new.values[kept], len(new.levels()) - 1)


def new_estimator(template: Any, tree: Tree, n_features: int) -> Any:
    """A fitted decision tree with the settings of `template`, and any splits."""
    tree, estimator = tree.compact(), copy.copy(template)
    if tree.categories or tree.children is None:
        raise NoNativeFormError("scikit-learn's decision trees have no categorical splits.")
    leaf, weight = tree.is_leaf, statistic(tree, "weight").clip(1e-12)
    # Feature importances are read from the falls in impurity, which must therefore be the gains.
    impurity = np.where(leaf, 0, statistic(tree, "gain").clip(0))
    for node in np.flatnonzero(~leaf)[::-1]:
        impurity[node] += impurity[tree.children[node]].sum()
    nodes = np.zeros(tree.nodes, template.tree_.__getstate__()["nodes"].dtype)
    nodes["left_child"], nodes["right_child"] = tree.children.T
    nodes["feature"] = np.where(leaf, _UNDEFINED, tree.feature)
    nodes["threshold"] = np.where(leaf, _UNDEFINED, round_down(tree.threshold))
    nodes["missing_go_to_left"] = tree.missing_left & ~leaf
    nodes["impurity"], nodes["weighted_n_node_samples"] = impurity / weight, weight
    nodes["n_node_samples"] = np.ceil(statistic(tree, "count"))
    estimator.n_features_in_ = n_features
    _set_nodes(estimator, nodes, tree.values, len(tree.levels()) - 1)
    return estimator


def take_all_columns(estimator: Any, ensemble: Any, features: Array | None) -> None:
    """Let a tree that got the columns `features` of its ensemble's rows take those rows whole."""
    if hasattr(ensemble, "feature_names_in_"):
        estimator.feature_names_in_ = ensemble.feature_names_in_.copy()
    if features is not None:
        state, estimator.n_features_in_ = estimator.tree_.__getstate__(), ensemble.n_features_in_
        nodes, splits = state["nodes"].copy(), estimator.tree_.children_left != _LEAF
        nodes["feature"][splits] = features[nodes["feature"][splits]]
        _set_nodes(estimator, nodes, leaf_values(estimator).copy(), state["max_depth"])


def _set_nodes(estimator: Any, nodes: Array, values: Array, depth: int) -> None:
    old = estimator.tree_
    estimator.tree_ = type(old)(estimator.n_features_in_, old.n_classes, old.n_outputs)
    blank = np.zeros((len(nodes), *old.value.shape[1:]))
    estimator.tree_.__setstate__(
        {"max_depth": depth, "node_count": len(nodes), "nodes": nodes, "values": blank}
    )
    leaf_values(estimator)[:] = values


def is_crisp(estimator: Any) -> bool:
    """Whether every leaf holds one class only."""
    leaves = leaf_values(estimator).compress(estimator.tree_.children_left == _LEAF, axis=0)
    return bool(np.count_nonzero(leaves) == len(leaves))
