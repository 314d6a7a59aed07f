"""The monotonic and interaction constraints of a model, which its pruned form must keep."""

from ..values import EnspruneError, TreeEnsemble
from .pool import FittedPool
from .pruned import PrunedEnsemble


def check_constraints(pool: FittedPool, pruned: PrunedEnsemble) -> None:
    """Refuse a result with new leaves, splits or signs that breaks a constraint of `pool`."""
    if not (pool.info.monotone or pool.info.trees):
        return
    full, small = pool.trees, pruned.pool.trees
    if full is None or small is None:
        is_signed = pruned.selection.weights.min() < 0
        lost = ["some"] * (pool.info.monotone and is_signed)
    else:
        names = list(map(str, pool.info.features or range(full.n_features)))
        if joined := _joined(full, small):
            raise EnspruneError(
                f"The model's interaction constraints keep the features "
                f"{[names[j] for j in joined]} apart, and this method joins them. Use 'auto'."
            )
        # Outside the trees, a negative weight or a learned rule can reverse any member.
        may_reverse = pruned.fusion_state is not None or (
            pruned.fusion is not None and pruned.selection.weights.min() < 0
        )
        lost = [names[j] for j in (full.monotone if may_reverse else _reversed(full, small))]
    if lost:
        raise EnspruneError(
            f"The model is monotonic in the features {lost}, and this result would not be. Use "
            "'auto' or a method with no negative weights, and the model's own fusion rule."
        )


def _reversed(full: TreeEnsemble, small: TreeEnsemble) -> list[int]:
    """The constrained features on which some split runs the wrong way."""
    return [
        feature
        for feature, direction in full.monotone.items()
        if any((tree.feature[~tree.is_monotone(direction)] == feature).any() for tree in small)
    ]


def _joined(full: TreeEnsemble, small: TreeEnsemble) -> list[int]:
    """The features of a path that no group allows, and that the full model does not have either."""
    if not full.interactions:
        return []
    allowed = set(map(frozenset, full.interactions))
    allowed.update(*(tree.path_features() for tree in full))
    paths = set().union(*(tree.path_features() for tree in small)) - allowed
    strays = (p for p in paths if len(p) > 1 and not any(p <= group for group in allowed))
    return min(map(sorted, strays), key=len, default=[])
