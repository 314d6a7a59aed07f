"""Pruning as a search on two objectives."""

import math

import attrs
import numpy as np
from attrs.validators import ge

from ensprune_core import Array, Judge, PoolOutputs, Pruner, Selection

from .common import best_of


@attrs.define(kw_only=True)
class Pareto(Pruner):
    """Evolves an archive of subsets that trade loss against size, with a local walk.

    It searches among subsets of up to the size or, without one, of up to `max_size` members. It
    stops after L² log L iterations or `budget` evaluations; a step of a walk takes up to L.
    """

    searches_size = True
    finds_front = True
    supports_mask = True
    reference = "Qian, Yu and Zhou 2015"
    reading = "the number of iterations, the bound on the size, and the best member as a start"
    revision = 3
    cost = "LN an evaluation"

    budget: int = attrs.field(default=20_000, validator=ge(1))
    max_size: int = attrs.field(default=16, validator=ge(1))

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        n_members, most = outputs.n_members, min(size or self.max_size, outputs.n_members)
        archive = _Archive(judge, self.budget, most)
        start = rng.permutation(n_members) < math.ceil(most / 2)
        archive.offer(start, archive.losses(start[None])[0])
        best = np.arange(n_members) == judge.ranking[0]
        archive.offer(best, archive.losses(best[None])[0])
        for _ in range(math.ceil(n_members**2 * math.log(n_members))):
            if not archive.open:
                break
            parent = archive.front[rng.choice(sorted(archive.front))][1]
            child = parent ^ (rng.random(n_members) < 1 / n_members)
            if child.sum() <= most and archive.offer(child, archive.losses(child[None])[0]):
                archive.walk(child)
        # On the front, the larger subset has the lower loss.
        sizes = sorted(archive.front.keys() - {0})
        front = [Selection(best_of(archive.front[k][1], size, judge)) for k in reversed(sizes)]
        details = {"front": [[k, archive.front[k][0]] for k in sizes]}
        return Selection(front[0].indices, front=front, details=details)


@attrs.define
class _Archive:
    judge: Judge
    budget: int
    max_size: int
    front: dict[int, tuple[float, Array]] = attrs.Factory(dict)
    spent: int = 0
    open: bool = True

    def losses(self, subsets: Array) -> Array:
        self.spent += len(subsets)
        self.open = self.judge.go_on(self.spent, self.budget) and self.spent < self.budget
        losses, some = np.full(len(subsets), np.inf), subsets.any(axis=1)
        if some.any():
            losses[some] = self.judge.losses(subsets[some])
        return losses

    def offer(self, subset: Array, loss: float) -> bool:
        """Archive a subset unless another strictly dominates it."""
        size = int(subset.sum())
        if any(
            k <= size and old <= loss and (k, old) != (size, loss)
            for k, (old, _) in self.front.items()
        ):
            return False
        self.front = {k: entry for k, entry in self.front.items() if k < size or entry[0] < loss}
        self.front[size] = float(loss), subset
        return True

    def walk(self, subset: Array) -> None:
        """Always flip the bit that gives the lowest loss, and none twice. Stay within the size."""
        free = self.judge.ranking
        while self.open:
            allowed = free if subset.sum() < self.max_size else free[subset[free]]
            if not len(allowed):
                return
            neighbours = subset ^ (allowed[:, None] == np.arange(len(subset)))
            losses = self.losses(neighbours)
            best = int(losses.argmin())
            subset, free = neighbours[best], free[free != allowed[best]]
            self.offer(subset, losses[best])
