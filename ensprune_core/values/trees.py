"""Trees as refiners see them, whichever library grew them."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from .arrays import Array, linked


@attrs.frozen(kw_only=True, eq=False)
class Tree:
    """One tree's outputs.

    Parameters
    ----------
    values : ndarray of shape (n_positions, n_outputs)
        The output at each position that a row can reach.
    nodes : int
        Number of nodes, splits included.
    column : int, default=0
        The first of the ensemble's output columns that the tree feeds.
    children : ndarray of shape (n_positions, 2), default=None
        The left and right child, with -1 at leaves. Given if the tree can be cut shallower.
    priority : ndarray of shape (n_positions,), default=None
        With `children`, the importance of each split. It never rises from parent to child.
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
        """Keep only the most important splits.

        Parameters
        ----------
        nodes : int
            Upper limit on the number of nodes.

        Returns
        -------
        tree : Tree
            The cut tree. Its positions keep their numbers.
        stop : ndarray of shape (n_positions,)
            For each position, the one at which its rows now stop.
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
    """A pool of trees. A member is one tree, or one tree per class for some boosters.

    Parameters
    ----------
    members : list of list of Tree
        Each member's trees.
    apply : callable
        Maps rows to the positions that they reach: for each tree of each member, an array of
        shape (n_samples,).
    classification : bool
        Whether the outputs are class probabilities, or scores for them.
    weights : ndarray of shape (n_members,), default=None
        The pool's own weights. If None, ones.
    intercept : ndarray of shape (n_scores,), default=None
        Present where members add up. Without it they are averaged.
    link : "identity", "exp", "logistic" or "softmax", default="identity"
        The function from the summed scores to the prediction. "softmax" takes one score per
        class, and the others one score.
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
        """Apply an additive pool's link function.

        Parameters
        ----------
        total : ndarray of shape (..., n_samples, n_scores)
            Summed scores, with the intercept.

        Returns
        -------
        ndarray of shape (..., n_samples, n_classes) or (..., n_samples)
            Class probabilities or values.
        """
        return linked(self.link, total)
