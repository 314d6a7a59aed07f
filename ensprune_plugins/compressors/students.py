"""The small model while it learns: a mean or a sum of trees, changed one tree at a time."""

import abc
from collections.abc import Sequence

import attrs
import numpy as np

from ensprune_core import Array, Tree, TreeEnsemble, shares

from ..refiners.leaf_range import LeafRange
from ..refiners.leaves import boundary_weights, monotone_leaves, target_units
from . import leaf_kernels
from .binning import BinnedTree
from .losses import CrossEntropy, Loss, SquaredError
from .training_set import SHARPENING, TrainingSet, class_probabilities, gives_probabilities

#: The weight of a row that a forest's other trees have settled, against 1 for one in doubt.
_SETTLED_WEIGHT = 0.03
#: The same for trees that are grown afresh, which are small and would leave those rows unsure. It
#: takes 1.2 ± 0.4 points off the calibration error of twelve trees at 1/100 of the nodes, but would
#: cost 16 of the model's own trees 0.13 ± 0.06 points of accuracy.
_SETTLED_WEIGHT_AFRESH = 0.3


class Student(abc.ABC):
    """Holds what all trees but one leave to be explained.

    A tree feeds all outputs, or with `per_output` just the one that its `column` names.
    """

    #: The part of a new tree that is counted in until the first sweep.
    learning_rate = 0.5
    #: After so many sweeps, a fresh tree no longer beats a retuned one, and none is grown.
    sweeps_with_fresh_trees = np.inf

    def __init__(self, teacher: TreeEnsemble, data: TrainingSet, weights: Array) -> None:
        self.teacher, self.data = teacher, data
        self.weights = (weights / weights.mean()).astype(np.float32)
        self.per_output = len({tree.column for tree in teacher.members[0]}) > 1

    @property
    @abc.abstractmethod
    def width(self) -> int:
        """The number of values in a leaf while the trees learn."""

    @abc.abstractmethod
    def add(self, tree: BinnedTree, column: int, sign: int = 1) -> None:
        """Count a tree in or, with a sign of -1, take it out."""

    @abc.abstractmethod
    def loss(self, column: int) -> Loss:
        """What one more tree should be fitted to."""

    @abc.abstractmethod
    def finish(self, members: Sequence[Sequence[BinnedTree]]) -> TreeEnsemble: ...

    def _constrain(self, tree: BinnedTree, mass: Array) -> None:
        tree.values[:] = self._monotone(tree, tree.values, mass)

    def _monotone(self, tree: BinnedTree, values: Array, mass: Array) -> Array:
        """With two classes, the second's value is ordered, and the first takes up the change."""
        if not self.teacher.monotone:
            return values
        last = values[:, -1:].astype(float)
        splits = self.data.bins.to_tree(tree, last)
        ordered = monotone_leaves(splits, last, mass, self.teacher.monotone)
        return np.column_stack([values[:, :-1] - (ordered - last), ordered])

    def _trees(self, member: Sequence[BinnedTree], values: Sequence[Array]) -> list[Tree]:
        trees = []
        for tree, own, column in zip(member, values, self.columns(), strict=True):
            ordered = self._monotone(tree, own, np.ones((len(own), 1)))  # Again, after rounding.
            read = self.data.bins.to_tree(tree, ordered, column)
            drops = not self.teacher.symmetric
            trees.append(_with_statistics(read, tree.leaves, self.data.weights, drops))
        return trees

    def columns(self) -> list[int]:
        """The output that each tree of a member feeds first."""
        return [tree.column for tree in self.teacher.members[0]]


class LeastSquares(Student):
    """A forest, or a sum of trees that imitates a score. Scores are learned in standard units."""

    def __init__(self, teacher: TreeEnsemble, data: TrainingSet, afresh: bool) -> None:
        self.settled_weight = _SETTLED_WEIGHT_AFRESH if afresh else _SETTLED_WEIGHT
        self.mean, scores = teacher.merge == "mean", data.scores
        self.votes = self.mean and teacher.classes is not None
        weights = data.weights * (boundary_weights(scores) if self.votes else 1)
        super().__init__(teacher, data, weights)
        if self.mean:
            self.learning_rate, self.sweeps_with_fresh_trees = 1, 1
        has_range = self.mean and not self.votes
        self.range = LeafRange.of(teacher.members, scores) if has_range else None
        self.centre = np.average(scores, axis=0, weights=weights) * (not self.votes)
        self.unit = np.ones(scores.shape[1]) if self.votes else target_units(scores)
        self.target = ((scores - self.centre) / self.unit).astype(np.float32)
        # A forest's is kept times the number of trees, with one to come.
        self.residuals = [self.target[:, own].copy() for own in self._outputs()]
        self.n_trees, self.chosen = 0, self.target.argmax(axis=1)

    def _constrain(self, tree: BinnedTree, mass: Array) -> None:
        if self.range:
            values = self.range.clipped(tree.values * self.unit + self.centre)
            tree.values[:] = (values - self.centre) / self.unit
        super()._constrain(tree, mass)

    def _outputs(self) -> list[slice]:
        n_outputs = self.data.scores.shape[1]
        return [slice(c, c + 1) for c in range(n_outputs)] if self.per_output else [slice(None)]

    @property
    def width(self) -> int:
        return int(self.residuals[0].shape[1])

    def add(self, tree: BinnedTree, column: int, sign: int = 1) -> None:
        leaf_kernels.add_leaves(self.residuals[column], tree.leaves, -sign * tree.values)
        self.n_trees += sign
        if self.mean and sign > 0:
            self.residuals[column] += self.target
        elif self.mean:
            self.residuals[column] -= self.target

    def loss(self, column: int) -> Loss:
        prior = self.target if self.mean else self.target[:0]
        weights = self._doubt_weights() if self.votes and self.n_trees > 1 else self.weights
        return SquaredError(self.residuals[column], weights, prior, self._constrain, self.votes)

    def _doubt_weights(self) -> Array:
        """Most weight where the other trees miss the model's class, or only just find it."""
        doubt = np.empty(len(self.target), np.float32)
        leaf_kernels.doubts(self.residuals[0], self.target, self.n_trees, self.chosen, doubt)
        weights = self.data.weights * (self.settled_weight + doubt**2)
        return np.asarray(weights / weights.mean(), np.float32)

    def finish(self, members: Sequence[Sequence[BinnedTree]]) -> TreeEnsemble:
        def values(tree: BinnedTree, outputs: slice) -> Array:
            own = tree.values * self.unit[outputs]
            if self.votes:
                return shares(own.clip(0))
            return self.range.within(own + self.centre) if self.range else np.asarray(own)

        outputs = [self._outputs()[column] for column in self.columns()]
        trees = [self._trees(member, list(map(values, member, outputs))) for member in members]
        return attrs.evolve(self.teacher, members=trees, intercept=self.centre * (not self.mean))


class Softmax(Student):
    """A sum of trees that imitates class probabilities."""

    def __init__(self, teacher: TreeEnsemble, data: TrainingSet) -> None:
        labels = class_probabilities(teacher, data.scores)
        super().__init__(teacher, data, data.weights)
        self.power = SHARPENING if teacher.merge == "mean" else 1
        self.target = shares(labels**self.power).astype(np.float32)
        prior = np.average(self.target, axis=0, weights=self.weights).clip(1e-9)
        self.intercept = np.log(prior)
        self.probabilities = np.tile(prior.astype(np.float32), (len(self.target), 1))

    @property
    def width(self) -> int:
        return 2 if self.per_output else int(self.target.shape[1])

    def add(self, tree: BinnedTree, column: int, sign: int = 1) -> None:
        factors = np.exp(sign * self._scores(tree, column))
        leaf_kernels.multiply_leaves(self.probabilities, tree.leaves, factors)

    def _scores(self, tree: BinnedTree, column: int) -> Array:
        if not self.per_output:
            return tree.values
        scores = np.zeros((len(tree.values), self.target.shape[1]), np.float32)
        scores[:, column] = tree.values[:, 1] - tree.values[:, 0]
        return scores

    def loss(self, column: int) -> Loss:
        target, base = self.target, self.probabilities
        if self.per_output:  # That class against all the others.
            target, base = (
                np.column_stack([(1 - a[:, column]).clip(1e-7), a[:, column]])
                for a in (target, base)
            )
        return CrossEntropy(target, self.weights, base, self._constrain)

    def finish(self, members: Sequence[Sequence[BinnedTree]]) -> TreeEnsemble:
        binary = self.target.shape[1] == 2 and (
            self.teacher.merge == "mean" or self.teacher.link == "logistic"
        )

        def values(scores: Array) -> Array:
            own: Array = scores.astype(float) / self.power
            is_pair = binary or (self.per_output and own.ndim > 1)
            return np.diff(own) if is_pair else own

        return attrs.evolve(
            self.teacher,
            members=[self._trees(member, [values(t.values) for t in member]) for member in members],
            merge="sum",
            intercept=values(self.intercept),
            link="logistic" if binary else "softmax",
        )


def student_of(teacher: TreeEnsemble, data: TrainingSet, converts: bool, afresh: bool) -> Student:
    summed = converts or teacher.merge == "sum"
    if summed and teacher.classes is not None and gives_probabilities(teacher):
        return Softmax(teacher, data)
    return LeastSquares(teacher, data, afresh)


def _with_statistics(tree: Tree, leaves: Array, weights: Array, drops: bool) -> Tree:
    """Give each split its weight, mean and gain. `drops` any that sends all rows one way."""
    assert tree.children is not None
    count, weight = (np.bincount(leaves, w, tree.nodes).astype(float) for w in (None, weights))
    values, gain, children = tree.values, np.zeros(tree.nodes), tree.children
    stands_for = np.arange(tree.nodes)
    for level in reversed(tree.levels()):
        splits = level[~tree.is_leaf[level]]
        below = children[splits] = stands_for[children[splits]]
        count[splits], weight[splits] = count[below].sum(axis=1), weight[below].sum(axis=1)
        values[splits] = (values[below] * shares(weight[below])[:, :, None]).sum(axis=1)
        spread = ((values[below] - values[splits, None]) ** 2).sum(axis=2)
        gain[splits] = (weight[below] * spread).sum(axis=1)
        idle = (count[below] == 0).any(axis=1) & (splits > 0) & drops
        stands_for[splits[idle]] = below[idle, count[below[idle]].argmax(axis=1)]
    return attrs.evolve(tree, gain=gain, weight=weight, count=count).compact()
