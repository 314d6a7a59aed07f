"""What a booster's splits hold besides their test: a value, a priority and a direction."""

from collections.abc import Sequence

import attrs
import numpy as np

from ensprune_core import Array, Tree

#: A feature with fewer splits, all in one direction, is too easily monotone by chance.
_TELLING_SPLITS = 4


def with_split_values(trees: Sequence[Tree]) -> list[Tree]:
    """Give each split the weighted mean of its leaves and a priority, so that it can be cut.

    A booster has thousands of small trees, so all are walked at once.
    """
    starts = np.cumsum([0, *(len(tree.values) for tree in trees)])
    is_leaf = np.concatenate([tree.is_leaf for tree in trees])
    children = np.concatenate(
        [tree.children + start for tree, start in zip(trees, starts, strict=False)]
    )
    values = np.concatenate([tree.values for tree in trees])
    weight = np.concatenate([statistic(tree, "weight") for tree in trees]) + 1e-12
    priority = np.concatenate([statistic(tree, "gain") for tree in trees])
    level, levels = starts[:-1], []
    while len(splits := level[~is_leaf[level]]):
        levels.append(splits)
        priority[children[splits]] = np.minimum(priority[children[splits]], priority[splits, None])
        level = children[splits].ravel()
    for splits in reversed(levels):
        below = children[splits]
        weight[splits] = weight[below].sum(axis=1)
        values[splits] = (values[below] * weight[below, None]).sum(axis=1) / weight[splits, None]
    return [
        attrs.evolve(tree, values=values[start:stop], priority=priority[start:stop])
        for tree, start, stop in zip(trees, starts, starts[1:], strict=False)
    ]


def statistic(tree: Tree, name: str) -> Array:
    """A tree's `gain`, `weight` or `count`, with 1 for each node where it is unknown."""
    known = np.asarray(getattr(tree, name), dtype=float)
    return known if len(known) else np.ones(len(tree.values))


def declared_constraints(directions: Sequence[float] | Array | None) -> dict[int, int]:
    listed = enumerate(() if directions is None else directions)
    return {feature: int(direction) for feature, direction in listed if direction}


def apparent_constraints(trees: Sequence[Tree]) -> dict[int, int]:
    """The features at whose every split all leaves of one side are at most those of the other."""
    features = np.concatenate([tree.feature[~tree.is_leaf] for tree in trees])
    ordered = {int(feature) for feature in np.flatnonzero(np.bincount(features) >= _TELLING_SPLITS)}
    ordered -= {int(tree.feature[node]) for tree in trees for node in tree.categories}
    possible = {1: ordered, -1: set(ordered)}
    for tree in trees:
        for direction, left in possible.items():
            if left:
                left -= set(tree.feature[~tree.is_monotone(direction)].tolist())
    return dict.fromkeys(possible[-1], -1) | dict.fromkeys(possible[1], 1)


def apparent_interactions(trees: Sequence[Tree]) -> list[list[int]]:
    """The groups of features that no path joins, if there are several."""
    groups: list[frozenset[int]] = []
    for path in set().union(*(tree.path_features() for tree in trees)) - {frozenset()}:
        joined = path.union(*(group for group in groups if group & path))
        groups = [*(group for group in groups if not group & path), joined]
    return sorted(map(sorted, groups)) if len(groups) > 1 else []
