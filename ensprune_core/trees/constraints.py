"""The monotonic and interaction constraints of a model, which its pruned form must keep."""

import numpy as np

from ..values import Array, EnspruneError, Tree, TreeEnsemble


def check_constraints(full: TreeEnsemble, small: TreeEnsemble | None) -> None:
    """Refuse trees that break a constraint of the full model.

    None stands for a result that can reverse any member, as a learned fusion rule can.
    """
    names = full.feature_names or range(full.n_features)
    if small is not None and (joined := _joined(full, small)):
        raise EnspruneError(
            f"The model's interaction constraints keep the features {[names[j] for j in joined]} "
            "apart, and this method joins them. Use 'auto'."
        )
    if lost := list(full.monotone) if small is None else _reversed(full, small):
        raise EnspruneError(
            f"The model is monotonic in the features {[names[j] for j in lost]}, and this result "
            "would not be. Use 'auto' or a method with no negative weights, and the model's own "
            "fusion rule."
        )


def _reversed(full: TreeEnsemble, small: TreeEnsemble) -> list[int]:
    """The constrained features on which some split runs the wrong way."""
    return [
        feature
        for feature, direction in full.monotone.items()
        if any(feature in _reversing(tree, direction, small.symmetric) for tree in small)
    ]


def _reversing(tree: Tree, direction: int, symmetric: bool) -> Array:
    """The features of the splits that do not order the last output column in this direction."""
    found = tree.feature[~tree.is_monotone(direction)]
    if not symmetric or not len(found):
        return np.asarray(found)
    # Both sides go on with the same splits, so a leaf need only be in order with its counterpart.
    *levels, leaves = tree.levels()
    values = direction * tree.values[leaves, -1].reshape((2,) * len(levels))
    least = -1e-6 * np.abs(values).max()
    falls = [np.diff(values, axis=axis).min() < least for axis in range(len(levels))]
    return np.asarray(tree.feature[[level[0] for level in levels]][falls])


def _joined(full: TreeEnsemble, small: TreeEnsemble) -> list[int]:
    """The features of a path that no group allows, and that the full model does not have either."""
    if not full.interactions:
        return []
    allowed = set(map(frozenset, full.interactions))
    allowed.update(*(tree.path_features() for tree in full))
    paths = set().union(*(tree.path_features() for tree in small)) - allowed
    strays = (p for p in paths if len(p) > 1 and not any(p <= group for group in allowed))
    return min(map(sorted, strays), key=len, default=[])
