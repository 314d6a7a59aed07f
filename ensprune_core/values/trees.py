"""Trees as refiners see them, whichever library grew them."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from .arrays import Array, linked


@attrs.frozen(kw_only=True, eq=False)
class Tree:
    """One tree's outputs.

    Attributes:
        values: (positions, D), indexed by the position that a row reaches.
        column: The first of the D output columns that the tree feeds.
        nodes: The number of nodes, splits included.
        children: (positions, 2) with -1 at leaves, if the tree can be cut shallower.
        priority: With `children`, each split's worth. It never rises from parent to child.
    """

    values: Array
    nodes: int
    column: int = 0
    children: Array | None = None
    priority: Array | None = None

    @property
    def columns(self) -> slice:
        """The output columns that the tree feeds."""
        return slice(self.column, self.column + self.values.shape[1])

    def cut(self, nodes: int) -> tuple["Tree", Array]:
        """Keep the worthiest splits, up to `nodes` nodes.

        Returns the cut tree, whose positions keep their numbers, and for each position the
        one at which its rows now stop.
        """
        stop = np.arange(len(self.values))
        if self.children is None or self.priority is None or nodes >= self.nodes:
            return self, stop
        splits = np.flatnonzero(self.children[:, 0] >= 0)
        # Parents are numbered before their children, so a stable sort keeps them first on ties.
        ranked = splits[np.argsort(-self.priority[splits], kind="stable")]
        kept = max(0, (nodes - 1) // 2)
        dropped = ranked[kept:]
        stop[self.children[dropped]] = dropped[:, None]
        while not np.array_equal(stop, higher := stop[stop]):
            stop = higher
        children = self.children.copy()
        children[dropped] = -1
        return attrs.evolve(self, children=children, nodes=2 * kept + 1), stop


@attrs.frozen(kw_only=True, eq=False)
class TreePool:
    """A pool of trees. A member is one tree, or one tree a class for some boosters.

    Attributes:
        members: Each member's trees.
        apply: Maps rows to the positions that they reach: an (N,) array for each tree of
            each member.
        classification: The outputs are class probabilities, or scores for them.
        weights: What each member counts in the pool, if not 1.
        intercept: Present where members add up. Without it they are averaged.
        link: What turns an additive pool's sum into its prediction.
    """

    members: Sequence[Sequence[Tree]]
    apply: Callable[[Any], Sequence[Sequence[Array]]]
    classification: bool
    weights: Array | None = None
    intercept: Array | None = None
    link: str = "identity"

    @property
    def width(self) -> int:
        """The number of output columns."""
        return int(max(tree.columns.stop for tree in self.members[0]))

    @property
    def nodes(self) -> Array:
        """Each member's node count."""
        return np.array([sum(tree.nodes for tree in member) for member in self.members])

    def predict(self, total: Array) -> Array:
        """Apply an additive pool's link to (N, K) summed scores, intercept included."""
        return linked(self.link, total)
