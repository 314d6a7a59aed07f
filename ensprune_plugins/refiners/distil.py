"""Choosing a few trees and refitting their leaves to imitate the whole ensemble."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from attrs.validators import ge, gt

from ensprune_core import Array, Budget, EnspruneError, PoolOutputs, Refiner, Selection, Tree, TreePool, shares, take_rows

from .leaves import float_type, leaf_sums, onto_simplex, pool_output
from .synthetic import mixed, partners

FLOOR = 0.05
POWER = 2.0
SWEEPS = 12
SHALLOWER = 3
GAMMA = 0.0
SHARP = 0.0


@attrs.define(kw_only=True)
class Distil(Refiner):
    """Picks trees and refits their leaves, so that a few predict what the whole ensemble did."""

    needs_targets = False

    rows: int = attrs.field(default=40_000, validator=ge(1))
    candidates: int = attrs.field(default=24, validator=ge(1))
    ridge: float = attrs.field(default=2.0, validator=gt(0))

    def refine(self, pool: TreePool, X: Any, y: Array | None, row_weights: Array, budget: Budget, rng: np.random.Generator) -> Selection:
        nodes = pool.nodes
        if budget.size is None and budget.max_nodes is None and budget.max_cost is None:
            budget = Budget(size=default_size(pool))
        if budget.affordable(range(1, len(nodes)), nodes)[0]:
            return Selection(range(len(nodes)), pool.weights, trees=pool.members)
        reached, weights = self._lessons(pool, X, row_weights, rng)
        student = _Student(pool, reached, weights, self.ridge)
        cap = _node_cap(pool, budget)
        nodes = np.minimum(nodes, cap) if cap else nodes
        price = nodes / nodes.mean() if budget.max_nodes else nodes**GAMMA
        if budget.costs is not None:
            price = budget.costs + 1e-9 * budget.costs.max()
        while len(free := np.flatnonzero(budget.affordable(student.indices, nodes))):
            some = rng.permutation(free)[: self.candidates]
            options = [student.candidate(int(i), cap) for i in some]
            gains = np.array([student.gain(option) for option in options])
            student.add(options[int((gains / price[some]).argmax())])
            if len(student.indices) < 8 or len(student.indices) % (len(student.indices) // 4) == 0:
                student.sweep()
        if not student.indices:
            raise EnspruneError(f"No tree fits the budget: the smallest has {nodes.min()} nodes. Raise the budget.")
        for _ in range(SWEEPS):
            student.sweep()
        return student.selection()

    def _lessons(self, pool: TreePool, X: Any, row_weights: Array, rng: np.random.Generator) -> tuple[Sequence[Sequence[Array]], Array]:
        n_trees = sum(map(len, pool.members))
        count = min(self.rows, max(2000, 100_000_000 // n_trees))
        real = rng.permutation(np.flatnonzero(row_weights))[: count // 2 + 1]
        X, weights = take_rows(X, real), row_weights[real]
        own = pool.apply(X)
        anchors = rng.choice(len(real), max(1, count - len(real)), p=shares(weights))
        second = partners([at for member in own for at in member], anchors, rng)
        made = pool.apply(mixed(X, anchors, second, rng))
        reached = [[np.concatenate(pair) for pair in zip(a, b, strict=True)] for a, b in zip(own, made, strict=True)]
        return reached, np.append(weights / weights.mean(), np.ones(len(anchors)))


def default_size(pool: TreePool) -> int:
    size = len(pool.members)
    return max(math.ceil(size / (16 if pool.intercept is None else 10)), min(16, math.ceil(size / 3)))


def _node_cap(pool: TreePool, budget: Budget) -> int | None:
    if budget.max_nodes is None or pool.members[0][0].children is None:
        return None
    typical = pool.nodes.mean()
    count = min(budget.size or max(8, SHALLOWER * budget.max_nodes / typical), len(pool.members), max(1, budget.max_nodes // 3))
    return (max(1, int(budget.max_nodes / count)) - 1) // 2 * 2 + 1


@attrs.define
class _Member:
    index: int
    trees: list[Tree]
    reached: list[Array]
    mass: list[Array]
    values: list[Array]


class _Student:
    def __init__(self, pool: TreePool, reached: Sequence[Sequence[Array]], weights: Array, ridge: float) -> None:
        self.pool, self.reached, self.ridge = pool, reached, ridge
        self.averages = pool.intercept is None
        self.target = pool_output(pool, reached)
        if pool.classification:
            p = self.target if self.averages else PoolOutputs(link=pool.link).predict(self.target + pool.intercept)
            top = np.sort(p, axis=1)[:, -2:]
            weights = weights * (FLOOR + (1 - (top[:, -1] - top[:, 0])) ** POWER)
            if SHARP and self.averages:
                self.target = shares(self.target ** (1 + SHARP)).astype(np.float32)
        self.weights = (weights / weights.mean()).astype(float_type(pool))
        self.members: list[_Member] = []
        # A forest's residual is kept times the number of trees, so that a leaf counts once.
        self.residual = np.zeros_like(self.target) if self.averages else self.target.copy()

    @property
    def indices(self) -> list[int]:
        return [member.index for member in self.members]

    def candidate(self, index: int, cap: int | None) -> _Member:
        trees, reached = list(self.pool.members[index]), list(self.reached[index])
        if cap is not None:
            trees[0], stop = trees[0].cut(cap)
            reached[0] = stop.astype(np.int32)[reached[0]]
        mass = [np.bincount(at, self.weights, len(t.values)).astype(self.weights.dtype)[:, None] for t, at in zip(trees, reached, strict=True)]
        return _Member(index, trees, reached, mass, [t.values.astype(self.weights.dtype) for t in trees])

    def gain(self, member: _Member) -> float:
        residual = self.residual if self.members else self.target
        return sum(
            float((leaf_sums(at, len(mass), residual[:, tree.columns], self.weights) ** 2 / (mass + self.ridge)).sum())
            for tree, at, mass in zip(member.trees, member.reached, member.mass, strict=True)
        )

    def add(self, member: _Member) -> None:
        self.members.append(member)
        if self.averages:
            self.residual += self.target
        for tree, at, values in zip(member.trees, member.reached, member.values, strict=True):
            self.residual[:, tree.columns] -= values.take(at, axis=0)
        self.refit(member)

    def refit(self, member: _Member) -> None:
        for tree, at, mass, values in zip(member.trees, member.reached, member.mass, member.values, strict=True):
            sums = leaf_sums(at, len(mass), self.residual[:, tree.columns], self.weights)
            hit = np.flatnonzero(mass)
            new = (sums[hit] + mass[hit] * values[hit] + self.ridge * tree.values[hit]) / (mass[hit] + self.ridge)
            change = np.zeros_like(values)
            change[hit] = (onto_simplex(new) if self.averages and self.pool.classification else new) - values[hit]
            values += change
            self.residual[:, tree.columns] -= change.take(at, axis=0)

    def sweep(self) -> None:
        for member in self.members:
            self.refit(member)

    def selection(self) -> Selection:
        def exact(values: Array) -> Array:
            values = values.astype(float)
            return shares(values.clip(0)) if self.averages and self.pool.classification else values

        trees = [[attrs.evolve(t, values=exact(v)) for t, v in zip(m.trees, m.values, strict=True)] for m in self.members]
        return Selection(self.indices, np.ones(len(trees)), intercept=self.pool.intercept, trees=trees)
