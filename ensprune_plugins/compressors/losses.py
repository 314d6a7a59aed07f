"""What one tree is fitted to while the others are held fixed: squared error or cross-entropy."""

import abc
from collections.abc import Callable

import attrs
import numpy as np

from ensprune_core import Array

from ..refiners.leaves import onto_simplex
from . import leaf_kernels
from .binning import BinnedTree

#: With more outputs, a split is chosen by those with the largest gradients.
_MOST_SPLIT_OUTPUTS = 31
_NO_FACTORS = np.zeros((0, 1), np.float32)
#: Makes a tree's values monotone, given the weight at each node.
Constraint = Callable[[BinnedTree, Array], None]
#: The penalty on a leaf's values under squared error, in rows of average weight.
SQUARED_RIDGE = 4.0
#: The penalty under cross-entropy, as a part of all rows.
ENTROPY_RIDGE = 1e-4
_LONGEST_STEP = 1.5


def summed(tree: BinnedTree, rows: Array, weights: Array) -> tuple[Array, Array]:
    """The weight at each leaf, and the weighted sum of some rows there."""
    mass, sums = np.zeros((len(tree.left), 1)), np.zeros((len(tree.left), rows.shape[1]))
    leaf_kernels.leaf_sums(tree.leaves, rows, weights, mass, sums)
    return mass, sums


def _empty_sums(n_rows: int, n_outputs: int) -> Array:
    """Room for a weight and some outputs, with zeros to fill the lanes that the kernels add."""
    return np.zeros((n_rows, 2 if n_outputs == 1 else 4 * (1 + n_outputs // 4)), np.float32)


def _split_outputs(residuals: Callable[[], Array], width: int, sums_to_zero: bool) -> Array:
    if width <= _MOST_SPLIT_OUTPUTS:
        return np.arange(1 if width == 2 and sums_to_zero else width)
    return np.sort(
        np.argsort(-np.abs(residuals()).sum(axis=0), kind="stable")[:_MOST_SPLIT_OUTPUTS]
    )


@attrs.frozen(eq=False)
class Loss(abc.ABC):
    target: Array
    weights: Array
    base: Array
    constrain: Constraint

    @abc.abstractmethod
    def split_sums(self) -> tuple[Array, float]:
        """What `split_kernels.grow` takes: each row's sums, and the ridge."""

    @abc.abstractmethod
    def factors(self, values: Array) -> Array:
        """What `split_kernels.retune` takes."""

    @abc.abstractmethod
    def refit(self, tree: BinnedTree, steps: int = 1) -> None:
        """Improve the tree's values."""

    @abc.abstractmethod
    def value(self, tree: BinnedTree) -> float:
        """The penalised loss, up to a constant."""


@attrs.frozen(eq=False)
class SquaredError(Loss):
    """Ridge regression towards the leaves' means of `base`, which is empty for a sum of trees."""

    probabilities: bool

    def split_sums(self) -> tuple[Array, float]:
        mean = self.target.mean(axis=0)
        outputs = _split_outputs(lambda: self.target - mean, len(mean), self.probabilities)
        sums = _empty_sums(len(self.target), len(outputs))
        leaf_kernels.squared_gradients(mean, self.target, self.weights, outputs, sums)
        return sums, SQUARED_RIDGE

    def factors(self, values: Array) -> Array:
        return _NO_FACTORS

    def refit(self, tree: BinnedTree, steps: int = 1) -> None:
        mass, sums = summed(tree, self.target, self.weights)
        if len(self.base):
            sums += SQUARED_RIDGE * summed(tree, self.base, self.weights)[1] / mass.clip(1e-30)
        values = sums / (mass + SQUARED_RIDGE)
        tree.values[:] = onto_simplex(values) if self.probabilities else values
        self.constrain(tree, mass)

    def value(self, tree: BinnedTree) -> float:
        mass, sums = summed(tree, self.target, self.weights)
        return float((tree.values * (mass * tree.values - 2 * sums)).sum())


@attrs.frozen(eq=False)
class CrossEntropy(Loss):
    """`base` holds the probabilities that the other trees give."""

    @property
    def ridge(self) -> float:
        return ENTROPY_RIDGE * len(self.target)

    def split_sums(self) -> tuple[Array, float]:
        outputs = _split_outputs(lambda: self.target - self.base, self.base.shape[1], True)
        sums = _empty_sums(len(self.base), len(outputs))
        leaf_kernels.softmax_gradients(self.base, self.target, self.weights, outputs, sums)
        return sums, 2 * self.ridge

    def factors(self, values: Array) -> Array:
        return np.exp(values)

    def refit(self, tree: BinnedTree, steps: int = 1) -> None:
        """Newton steps for each class on its own, which overshoot unless they are damped."""
        (mass, observed), width = summed(tree, self.target, self.weights), self.base.shape[1]
        for _ in range(steps):
            expected, variance = self._moments(tree)
            step = (observed - expected - self.ridge * tree.values) / (
                variance + self.ridge + 1e-3 * mass
            )
            tree.values[:] += (step * (0.5 if width == 2 else 0.7)).clip(
                -_LONGEST_STEP, _LONGEST_STEP
            )
        tree.values.clip(-12, 12, out=tree.values)
        self.constrain(tree, mass)

    def value(self, tree: BinnedTree) -> float:
        observed = summed(tree, self.target, self.weights)[1]
        totals = np.empty(len(self.base), np.float32)
        leaf_kernels.normalisers(tree.leaves, self.base, self.factors(tree.values), totals)
        return float(
            (self.weights * np.log(totals)).sum(dtype=float)
            + (tree.values * (self.ridge / 2 * tree.values - observed)).sum()
        )

    def _moments(self, tree: BinnedTree) -> tuple[Array, Array]:
        """The weighted sums of p and of p(1 - p) by leaf, whose own factor is applied last."""
        sums, squares = np.zeros((2, *tree.values.shape), np.float32)
        factors = self.factors(tree.values)
        leaf_kernels.softmax_sums(tree.leaves, self.base, factors, self.weights, sums, squares)
        return factors * sums, (factors * (sums - factors * squares)).clip(0)
