"""A few trees whose leaves are fitted to a whole ensemble's output."""

from collections.abc import Sequence

import attrs
import numpy as np

from ensprune_core import Array, Selection, Tree, TreePool, shares

from .leaf_range import LeafRange
from .leaves import leaf_sums, monotone_leaves, onto_simplex, target_units

_POWERS, _ROWS_TO_SHARPEN = (1, 1.25, 1.5, 1.75, 2, 2.5, 3), 5000


@attrs.define
class Part:
    """One tree of the student.

    Attributes
    ----------
    at
        The position that each row reaches.
    mass
        (positions, 1) the weight of the rows at each.
    prior
        What the ridge pulls the leaves towards.
    """

    tree: Tree
    at: Array
    mass: Array
    values: Array
    prior: Array


class Student:
    """Ridge regression of a target on the leaves, solved one tree at a time.

    With the other trees fixed, each leaf has a closed form, and so has the nearest leaf that is
    a probability. Sweeps over the trees therefore converge on the constrained optimum.
    """

    def __init__(
        self,
        pool: TreePool,
        reached: Sequence[Sequence[Array]],
        target: Array,
        weights: Array,
        ridge: float,
    ) -> None:
        self.pool, self.reached, self.target, self.ridge = pool, reached, target, ridge
        self.weights = (weights / weights.mean()).astype(target.dtype)
        self.averages = pool.intercept is None
        has_range = self.averages and not pool.classification
        self.range = LeafRange.of(pool.members, target) if has_range else None
        #: Gains are measured in these, so that each regression target counts alike.
        self.units = np.ones(target.shape[1], target.dtype)
        if not pool.classification:
            self.units = target_units(target)
        self.members: dict[int, list[Part]] = {}
        # A forest's residual is kept times the number of trees, so that a leaf counts once in it.
        self.residual = np.zeros_like(target) if self.averages else target.copy()

    def candidate(self, index: int, max_nodes: int | None) -> list[Part]:
        parts = []
        for tree, at in zip(self.pool.members[index], self.reached[index], strict=True):
            if max_nodes is not None:
                tree, stop = tree.cut(max_nodes)
                at = stop.astype(at.dtype).take(at)
            mass = np.bincount(at, self.weights, len(tree.values))[:, None]
            parts.append(Part(tree, at, mass, tree.values, tree.values))
        return parts

    def unexplained(self) -> Array:
        """What the next member should fit."""
        is_first = self.averages and not self.members
        return self.target - self.target.mean(axis=0) if is_first else self.residual

    def gain(self, member: list[Part]) -> float:
        """How much of the residual a member's leaves could take up."""
        residual, total = self.unexplained(), 0.0
        for part in member:
            sums = self._sums(part, residual) / self.units[part.tree.columns]
            total += float((sums**2 / (part.mass + self.ridge)).sum())
        return total

    def add(self, index: int, member: list[Part]) -> None:
        self.members[index] = member
        for part in member:
            if self.averages:
                # The forest's mean over a leaf is a steadier guess than the leaf's own.
                part.prior = (self._sums(part, self.target) + 0.1 * part.values) / (part.mass + 0.1)
                self.residual += self.target
            part.values = part.prior.astype(self.target.dtype)
            self.residual[:, part.tree.columns] -= part.values.take(part.at, axis=0)
            self._refit(part)

    def sweep(self) -> None:
        for member in self.members.values():
            for part in member:
                self._refit(part)

    def sharpen(self) -> None:
        """Raise a forest's leaves to the power at which the model backs their confidence.

        The ridge pulls each leaf towards a mean, and so towards doubt. On 16 data sets, this lowers
        the calibration error by 1.4 ± 0.6 points for 16 trees, and by 3.8 ± 1.0 for 400 nodes.
        """
        if not self._votes:
            return
        parts = [part for member in self.members.values() for part in member]
        rows = slice(None, None, 1 + len(self.target) // _ROWS_TO_SHARPEN)

        def gap(power: float) -> float:
            each = (shares(part.values.clip(0) ** power)[part.at[rows]] for part in parts)
            own = np.asarray(sum(each)) / len(parts)
            excess = np.take_along_axis(own - self.target[rows], own.argmax(axis=1)[:, None], 1)
            return abs(float(excess.sum()))

        power = min(_POWERS, key=gap)
        for part in parts:
            part.values = shares(part.values.clip(0) ** power)

    def selection(self) -> Selection:
        def tree(part: Part) -> Tree:
            values = part.values.astype(float)
            values = self.range.within(values) if self.range else values
            return attrs.evolve(part.tree, values=shares(values.clip(0)) if self._votes else values)

        trees = [[tree(part) for part in member] for member in self.members.values()]
        return Selection(
            list(self.members), np.ones(len(trees)), intercept=self.pool.intercept, trees=trees
        )

    @property
    def _votes(self) -> bool:
        return self.averages and self.pool.classification

    def _sums(self, part: Part, rows: Array) -> Array:
        return leaf_sums(part.at, len(part.mass), rows[:, part.tree.columns], self.weights)

    def _refit(self, part: Part) -> None:
        hit = np.flatnonzero(part.mass)
        mass, old = part.mass[hit], part.values[hit]
        new = (self._sums(part, self.residual)[hit] + mass * old + self.ridge * part.prior[hit]) / (
            mass + self.ridge
        )
        change = np.zeros_like(part.values)
        new = self.range.clipped(new) if self.range else new
        change[hit] = (onto_simplex(new) if self._votes else new) - old
        if self.pool.monotone:
            change = monotone_leaves(part.tree, part.values + change, part.mass, self.pool.monotone)
            change -= part.values
        part.values += change
        self.residual[:, part.tree.columns] -= change.take(part.at, axis=0)
