"""Pruners that hand one gene per member to a search."""

import operator
from collections.abc import Sequence

import attrs
import numpy as np
from attrs.validators import ge, le, optional

from ensprune_core import (
    Array,
    Choice,
    Judge,
    Point,
    PoolOutputs,
    Pruner,
    Range,
    SearchStrategy,
    Selection,
    Space,
    shares,
    stage,
)

from .._kernels.tables import residual_products
from .common import best_of, trimmed


def _genes(points: Sequence[Point], space: Space) -> Array:
    return np.array(list(map(operator.itemgetter(*space.ranges), points))).reshape(len(points), -1)


def _one_a_member(gene: Range | Choice, outputs: PoolOutputs) -> Space:
    return Space({f"m{i}": gene for i in range(outputs.n_members)})


def _losses(subsets: Array, judge: Judge) -> Array:
    """The judge's losses, with the worst for an empty subset."""
    losses, some = np.full(len(subsets), np.finfo(np.float32).max, float), subsets.any(axis=1)
    if some.any():
        losses[some] = judge.losses(subsets[some])
    return losses


@attrs.define(kw_only=True)
class Gasen(Pruner):
    """Searches for member weights, and keeps those at or above `threshold`, 1 / L by default.

    The survivors count equally. Beyond the size, the lightest are dropped.
    """

    reference = "Zhou, Wu and Tang 2002"
    cost = "LN an evaluation"

    search: SearchStrategy = stage(SearchStrategy, "genetic")
    budget: int = attrs.field(default=5000, validator=ge(1))
    threshold: float | None = attrs.field(default=None, validator=optional([ge(0), le(1)]))

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        space = _one_a_member(Range(0, 1), outputs)
        threshold = 1 / outputs.n_members if self.threshold is None else self.threshold

        def survivors(weights: Array) -> Array:
            return trimmed(weights >= threshold - 1e-12, size, np.argsort(-weights, kind="stable"))

        def objective(points: Sequence[Point]) -> Array:
            weights = shares(_genes(points, space))
            if outputs.n_classes:
                return _losses(survivors(weights), judge)
            return np.asarray(((weights @ residual_products(outputs)) * weights).sum(axis=1))

        best, history = self.search.run(objective, space, self.budget, rng, judge.go_on)
        chosen = survivors(shares(_genes([best], space)))[0]
        return Selection(best_of(chosen, size, judge), details={"history": history})


@attrs.define(kw_only=True)
class GasenBits(Pruner):
    """Searches the subsets directly, one bit per member. Beyond the size, the worst are dropped."""

    searches_size = True
    supports_mask = True
    reference = "Zhou and Tang 2003"
    reading = "the whole rule"
    cost = "LN an evaluation"

    search: SearchStrategy = stage(SearchStrategy, "genetic")
    budget: int = attrs.field(default=5000, validator=ge(1))

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        space = _one_a_member(Choice((False, True)), outputs)

        def objective(points: Sequence[Point]) -> Array:
            return _losses(trimmed(_genes(points, space), size, judge.ranking), judge)

        best, history = self.search.run(objective, space, self.budget, rng, judge.go_on)
        return Selection(
            best_of(_genes([best], space)[0], size, judge), details={"history": history}
        )
