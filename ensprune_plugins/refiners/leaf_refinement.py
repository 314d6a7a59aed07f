"""Leaf refinement: gradient descent on all leaves, with an L1 penalty that drops trees."""

from typing import Any

import attrs
import numpy as np
from attrs.validators import ge, gt, optional

from ensprune_core import Array, Budget, Refiner, Selection, Tree, TreePool, blocks, shares

from .leaves import default_size, monotone_leaves, nothing_fits, onto_simplex

_SEARCH_STEPS = 6


@attrs.define(kw_only=True)
class LeafRefinement(Refiner):
    """Trains tree weights and leaves on the targets by Adam, with an L1 `penalty` on the weights.

    Unless given, the penalty is searched on a log scale to fit the budget, and the lightest
    trees beyond it are dropped. The survivors are then trained once more without a penalty,
    equally weighted and, in a forest of classifiers, with leaves held to probabilities.
    Boosted classifiers train on the log loss, and the rest on squared error. A batch holds at
    most an eighth of the rows.
    """

    reference = "Buschjäger and Morik 2023"
    reading = "the last training, which keeps the model native, and the form for boosting"
    cost = "LNC an epoch"
    revision = 2

    penalty: float | None = attrs.field(default=None, validator=optional(ge(0)))
    epochs: int = attrs.field(default=25, validator=ge(1))
    rate: float = attrs.field(default=0.01, validator=gt(0))
    batch: int = attrs.field(default=1024, validator=ge(1))

    def refine(
        self,
        pool: TreePool,
        X: Any,
        y: Array | None,
        row_weights: Array,
        budget: Budget,
        rng: np.random.Generator,
    ) -> Selection:
        assert y is not None
        if budget.unlimited and self.penalty is None:
            size = default_size(len(pool.members), pool.intercept is not None)
            budget = attrs.evolve(budget, size=size)
        reached, everyone = pool.apply(X), list(range(len(pool.members)))
        model = _Model(pool, reached, everyone, y, row_weights)
        held: list[int] = []
        for member in self._by_weight(model, budget, rng):
            if budget.affordable(held, model.nodes)[member]:
                held.append(member)
        if not held:
            raise nothing_fits(model.nodes)
        model = _Model(pool, reached, held, y, row_weights)
        leaves = self._trained(model, None, budget, rng)[1]
        return Selection(
            held, np.ones(len(held)), intercept=pool.intercept, trees=model.trees(leaves)
        )

    def _by_weight(self, model: "_Model", budget: Budget, rng: np.random.Generator) -> list[int]:
        """The survivors, heaviest first, of the highest penalty that still fills the budget."""

        def survivors(penalty: float) -> list[int]:
            weights = np.abs(self._trained(model, penalty, budget, rng)[0])
            return list(np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist())

        if self.penalty is not None:
            return survivors(self.penalty) or [0]
        best, low, high = list(range(len(model.nodes))), -3.0, 1.5
        for _ in range(_SEARCH_STEPS):
            found = survivors(10 ** (middle := (low + high) / 2))
            if found and not budget.affordable(found, model.nodes).any():
                best, low = found, middle
            else:
                high = middle
        return best

    def _trained(
        self, model: "_Model", penalty: float | None, budget: Budget, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Weights and leaves. Without a penalty, the weights stay as they are."""
        weights, leaves = model.weights.copy(), model.leaves.copy()
        adam_weights, adam_leaves = _Adam(), _Adam()
        for _ in range(self.epochs):
            if budget.is_late:
                break
            order = rng.permutation(len(model.target))
            for batch in blocks(len(order), 1, min(self.batch, len(order) // 8 + 1)):
                by_weight, by_leaf, hit = model.slopes(weights, leaves, order[batch])
                leaves[hit] -= self.rate * np.divide(*adam_leaves.step(by_leaf, hit, leaves.shape))
                if penalty is not None:
                    # One rate for all weights, so that the penalty weighs on each alike.
                    slope, scale = adam_weights.step(by_weight, slice(None), weights.shape)
                    rate = self.rate * model.weights[0] * 10 / scale.mean()
                    weights -= rate * slope
                    weights = np.sign(weights) * np.maximum(np.abs(weights) - rate * penalty, 0)
                elif model.votes:
                    leaves[hit] = onto_simplex(leaves[hit])
        return weights, leaves


def _spread(y: Array, row_weights: Array) -> float:
    """The standard deviation of all the targets, each with the weight of its row."""
    weights = np.repeat(row_weights, y.size // len(y))
    return float(np.sqrt(np.cov(y.ravel(), aweights=weights, bias=True)))


class _Adam:
    """Adam's smoothed slope and its scale, for the entries that a batch touches."""

    def __init__(self) -> None:
        self.count, self.moments = 0, np.zeros(0)

    def step(self, slope: Array, at: Array | slice, shape: tuple[int, ...]) -> tuple[Array, Array]:
        self.moments = self.moments if self.count else np.zeros((2, *shape))
        self.count += 1
        mean = self.moments[0, at] = 0.9 * self.moments[0, at] + 0.1 * slope
        square = self.moments[1, at] = 0.999 * self.moments[1, at] + 0.001 * slope**2
        return mean / (1 - 0.9**self.count), np.sqrt(square / (1 - 0.999**self.count)) + 1e-8


class _Model:
    """Some members' leaves in one table, in units of the target's spread."""

    def __init__(
        self, pool: TreePool, reached: Any, members: list[int], y: Array, row_weights: Array
    ) -> None:
        self.pool = pool
        self.members = members
        self.nodes = pool.nodes
        self.row_weights = row_weights
        self.votes = pool.classification and pool.intercept is None
        is_plain = not pool.classification and pool.link == "identity"
        self.unit = (is_plain and _spread(y, row_weights)) or 1.0
        flat = [tree for member in members for tree in pool.members[member]]
        self.starts = np.cumsum([0, *(len(tree.values) for tree in flat)])
        self.leaves, self.feeds = np.zeros((2, self.starts[-1], pool.width))
        for tree, start in zip(flat, self.starts, strict=False):
            self.leaves[start : start + len(tree.values), tree.columns] = tree.values / self.unit
            self.feeds[start : start + len(tree.values), tree.columns] = 1
        self.at = (
            np.array([at for member in members for at in reached[member]]).T + self.starts[:-1]
        )
        self.owner = np.repeat(
            np.arange(len(members)), [len(pool.members[member]) for member in members]
        )
        self.weights = np.full(len(members), 1 / len(members) if pool.intercept is None else 1.0)
        self.intercept = 0.0 if pool.intercept is None else pool.intercept / self.unit
        one_hot = pool.classification and pool.width > 1
        self.target = np.eye(pool.width)[y] if one_hot else y.reshape(len(y), -1) / self.unit

    def slopes(self, weights: Array, leaves: Array, rows: Array) -> tuple[Array, Array, Array]:
        """The loss's slope by each weight, and by each leaf that the rows hit; and those leaves."""
        from scipy.sparse import csr_array

        at = self.at[rows]
        is_hit = np.bincount(at.ravel(), minlength=len(leaves)) > 0
        hit = np.flatnonzero(is_hit)
        starts = np.arange(len(rows) + 1) * at.shape[1]
        lands = csr_array(
            (np.ones(at.size), (is_hit.cumsum() - 1)[at].ravel(), starts),
            shape=(len(rows), len(hit)),
        )
        owner = self.owner[np.searchsorted(self.starts, hit, side="right") - 1]
        total = lands @ (leaves[hit] * weights[owner, None]) + self.intercept
        errors = (self._linked(total) - self.target[rows]) * shares(self.row_weights[rows])[:, None]
        sums = 2 * (lands.T @ errors) * self.feeds[hit]
        return (
            np.bincount(owner, (sums * leaves[hit]).sum(axis=1), len(weights)),
            sums * weights[owner, None],
            hit,
        )

    def _linked(self, total: Array) -> Array:
        if self.pool.link == "identity":
            return total
        return self.pool.predict(total).reshape(len(total), -1)[:, -self.pool.width :]

    def trees(self, leaves: Array) -> list[list[Any]]:
        parts = iter(np.split(leaves * self.unit, self.starts[1:-1]))

        def refined(tree: Tree) -> Tree:
            values, directions = next(parts)[:, tree.columns], self.pool.monotone
            if directions:
                values = monotone_leaves(tree, values, np.ones((len(values), 1)), directions)
            return attrs.evolve(tree, values=values)

        return [list(map(refined, self.pool.members[member])) for member in self.members]
