"""One tree, and a pool of them as refiners see it, whichever library grew them."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from .arrays import Array
from .links import linked
from .stored import Stored


def _unknown() -> Any:
    return attrs.field(factory=lambda: np.empty(0))


@attrs.frozen(kw_only=True, eq=False, getstate_setstate=False)
class Tree(Stored):
    """One tree: its outputs and, where they are known, its splits.

    A position is a node's number, or a leaf's where the tree has no `children`. The root is
    position 0.

    Parameters
    ----------
    values : ndarray of shape (n_positions, n_outputs)
        The output at each position that a row can reach.
    nodes : int
        Number of nodes, splits included.
    column : int, default=0
        The first of the ensemble's output columns that the tree feeds.
    children : ndarray of shape (n_positions, 2), default=None
        The left and right child, with -1 at leaves.
    priority : ndarray of shape (n_positions,), default=None
        The importance of each split, given if the tree can be cut shallower. It never rises
        from parent to child.
    feature : ndarray of shape (n_positions,), default=()
        The input column that each split tests.
    threshold : ndarray of shape (n_positions,), default=()
        A row goes left if its value, as a 64-bit float, is at most this.
    missing_left : ndarray of bool of shape (n_positions,), default=()
        Whether a missing value goes left.
    categories : dict of int to ndarray, default={}
        For each categorical split, the codes that go left. Its threshold is ignored.
    gain : ndarray of shape (n_positions,), default=()
        How much each split lowered the training loss. Like the next two, it only serves the
        libraries' feature importances.
    weight : ndarray of shape (n_positions,), default=()
        The training weight at each node, which for a booster is the sum of the Hessians.
    count : ndarray of shape (n_positions,), default=()
        The number of training rows at each node.
    bin : ndarray of shape (n_positions,), default=()
        The last of the rows' 255 histogram bins that goes left. It only serves further training
        of a sum of trees that is exported as histogram gradient boosting.
    """

    values: Array
    nodes: int
    column: int = 0
    children: Array | None = None
    priority: Array | None = None
    feature: Array = _unknown()
    threshold: Array = _unknown()
    missing_left: Array = _unknown()
    categories: dict[int, Array] = attrs.Factory(dict)
    gain: Array = _unknown()
    weight: Array = _unknown()
    count: Array = _unknown()
    bin: Array = _unknown()

    @property
    def has_splits(self) -> bool:
        """Whether the tree's features and thresholds are known."""
        return self.children is not None and len(self.feature) > 0

    @property
    def is_leaf(self) -> Array:
        """True for each position that has no children."""
        return np.ones(len(self.values), bool) if self.children is None else self.children[:, 0] < 0

    @property
    def parents(self) -> Array:
        """The parent of each position, or -1 if it has none."""
        parents, splits = np.full(len(self.values), -1), np.flatnonzero(~self.is_leaf)
        if self.children is not None:
            parents[self.children[splits]] = splits[:, None]
        return parents

    def levels(self) -> list[Array]:
        """List the nodes by depth.

        Returns
        -------
        list of ndarray
            The positions at each depth, from the root down, with siblings side by side.
        """
        levels, children = [np.zeros(1, dtype=np.intp)], self.children
        while children is not None and len(splits := levels[-1][children[levels[-1], 0] >= 0]):
            levels.append(children[splits].ravel())
        return levels

    def compact(self) -> "Tree":
        """Drop the nodes that no row can reach, and number the others by depth.

        Returns
        -------
        Tree
            The same tree, in which each right child follows its left one.
        """
        if self.children is None:
            return self
        kept = np.concatenate(self.levels())
        is_split, children = self.children[kept, 0] >= 0, np.full((len(kept), 2), -1)
        children[is_split] = np.arange(1, len(kept)).reshape(-1, 2)
        number = (
            dict(zip(kept[is_split].tolist(), np.flatnonzero(is_split).tolist(), strict=True))
            if self.categories
            else {}
        )
        arrays: dict[str, Any] = {
            name: value[kept]
            for name, value in attrs.asdict(self, recurse=False).items()
            if isinstance(value, np.ndarray) and len(value)
        }
        arrays["children"] = children
        return attrs.evolve(
            self,
            **arrays,
            nodes=len(kept),
            categories={number[n]: codes for n, codes in self.categories.items() if n in number},
        )

    def path_features(self) -> set[frozenset[int]]:
        """List the features that interact.

        Returns
        -------
        set of frozenset of int
            For each path from the root to a leaf, the features that it tests.
        """
        assert self.children is not None
        above: dict[int, frozenset[int]] = {0: frozenset()}
        for node in np.concatenate(self.levels()).tolist():
            if self.children[node, 0] >= 0:
                tested = above.pop(node) | {int(self.feature[node])}
                above |= dict.fromkeys(self.children[node].tolist(), tested)
        return set(above.values())

    def is_monotone(self, direction: int) -> Array:
        """Find the splits that order the last output column in one direction.

        Parameters
        ----------
        direction : int
            1 if the right side must be the higher, -1 if the left.

        Returns
        -------
        ndarray of bool of shape (n_positions,)
            True at leaves, and at splits where every leaf on one side is at most those on the
            other.
        """
        assert self.children is not None
        low, high = np.tile(direction * self.values[:, -1], (2, 1))
        for level in reversed(self.levels()):
            splits = level[self.children[level, 0] >= 0]
            low[splits] = low[self.children[splits]].min(axis=1)
            high[splits] = high[self.children[splits]].max(axis=1)
        rounding = 1e-6 * max(abs(low[0]), abs(high[0]))
        left, right = self.children.T
        return np.asarray(self.is_leaf | (high[left] <= low[right] + rounding))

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
    link : str, default="identity"
        The function from the summed scores to the prediction, as in `TreeEnsemble`.
    monotone : dict of int to int, default={}
        For a feature, 1 if the prediction may only rise with it, or -1 if it may only fall.
    """

    members: Sequence[Sequence[Tree]]
    apply: Callable[[Any], Sequence[Sequence[Array]]]
    classification: bool
    weights: Array | None = None
    intercept: Array | None = None
    link: str = "identity"
    monotone: dict[int, int] = attrs.Factory(dict)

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
        return linked(self.link, total, self.classification)
