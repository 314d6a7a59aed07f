"""What every boosting library's adapter shares: a round is a member, and rounds add up."""

import abc
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from ensprune_core import (
    Array,
    EnspruneError,
    PoolAdapter,
    PoolInfo,
    PoolOutputs,
    Selection,
    Tree,
    TreePool,
)

Rounds = Sequence[Sequence[Tree]]


class BoostingAdapter(PoolAdapter):
    """A subclass reads its library's trees, and writes a model from some rounds with new leaves."""

    @abc.abstractmethod
    def trees(self, model: Any) -> TreePool: ...

    @abc.abstractmethod
    def rebuild(self, model: Any, indices: Array, rounds: Rounds) -> Any:
        """A model of the rounds at `indices` with these leaves, and the old `stored_intercept`."""

    def stored_intercept(self, pool: TreePool) -> Array | float:
        """The part of the intercept that the library keeps outside its trees."""
        return 0.0 if pool.intercept is None else pool.intercept

    def nodes(self, model: Any) -> Array:
        return self.trees(model).nodes

    def outputs(self, model: Any, X: Any, probabilities: bool) -> PoolOutputs:
        pool = self.trees(model)
        reached = pool.apply(X)
        scores = np.zeros((len(pool.members), len(reached[0][0]), pool.width))
        for score, member, positions in zip(scores, pool.members, reached, strict=True):
            for tree, at in zip(member, positions, strict=True):
                score[:, tree.columns] += tree.values.take(at, axis=0)
        classes = self.describe(model).classes
        return PoolOutputs(classes=classes, scores=scores, intercept=pool.intercept, link=pool.link)

    def subset(self, model: Any, selection: Selection) -> Any:
        pool = self.trees(model)
        size = len(pool.members)
        selection = selection.within(
            Selection(range(size), np.ones(size), intercept=pool.intercept)
        )
        members = selection.trees or [pool.members[i] for i in selection.indices]
        # A change of intercept goes into the first round's leaves, which works in every library.
        shift = np.zeros(pool.width) + np.asarray(selection.intercept) - self.stored_intercept(pool)
        rounds: list[list[Tree]] = []
        for member, weight in zip(members, selection.weights, strict=True):
            rounds.append([])
            for tree in member:
                rounds[-1].append(
                    attrs.evolve(tree, values=tree.values * weight + shift[tree.columns])
                )
                shift[tree.columns] = 0
        return self.rebuild(model, selection.indices, rounds)


def boosting_info(size: int, classes: Array | None, features: Any, constrained: bool) -> PoolInfo:
    """`constrained` models promise monotonic output, which new leaves could break."""
    return PoolInfo(
        size=size,
        classes=classes,
        fusion="sum",
        additive=True,
        trees=not constrained,
        features=None if features is None else tuple(features),
    )


def by_round(positions: Array, rounds: Rounds) -> list[list[Array]]:
    """Regroup (N, trees) leaf positions as an (N,) array for each tree of each round."""
    columns = np.ascontiguousarray(positions.reshape(len(positions), -1).T, dtype=np.int32)
    each = iter(columns)
    return [[next(each) for _ in member] for member in rounds]


def two_columns(prediction: Any, classifies: bool) -> Array:
    """A booster's prediction, with a binary one widened to both classes."""
    prediction = np.asarray(prediction, dtype=float)
    return (
        np.column_stack([1 - prediction, prediction])
        if classifies and prediction.ndim == 1
        else prediction
    )


def unsupported(library: str, what: str) -> EnspruneError:
    return EnspruneError(
        f"A {library} model with {what} is not a plain sum of trees, so it cannot be pruned "
        "safely. Train it without that, or pass predictions to select."
    )
