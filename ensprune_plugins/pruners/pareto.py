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

    It stops after L² log L iterations or `budget` evaluations; a walk takes L² / 2 of those.
    """

    searches_size = True
    supports_mask = True
    reference = "Qian, Yu and Zhou 2015"
    reading = "the number of iterations"
    cost = "LN an evaluation"

    budget: int = attrs.field(default=20_000, validator=ge(1))

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        n_members = outputs.n_members
        archive = _Archive(judge, self.budget)
        start = rng.random(n_members) < 0.5
        archive.offer(start, archive.losses(start[None])[0])
        for _ in range(math.ceil(n_members**2 * math.log(n_members))):
            if not archive.open:
                break
            parent = archive.front[rng.choice(sorted(archive.front))][1]
            child = parent ^ (rng.random(n_members) < 1 / n_members)
            if archive.offer(child, archive.losses(child[None])[0]):
                archive.walk(child)
        # On the front, the larger subset has the lower loss.
        fitting = [k for k in archive.front if 0 < k <= (size or n_members)]
        chosen = archive.front[max(fitting or archive.front)][1]
        front = [[k, loss] for k, (loss, _) in sorted(archive.front.items()) if k]
        return Selection(best_of(chosen, size, judge), details={"front": front})


@attrs.define
class _Archive:
    judge: Judge
    budget: int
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
        """Flip every bit once, always the one that gives the lowest loss."""
        flips = np.eye(len(subset), dtype=bool)[self.judge.ranking]
        while len(flips) and self.open:
            losses = self.losses(subset ^ flips)
            best = int(losses.argmin())
            subset, flips = subset ^ flips[best], np.delete(flips, best, axis=0)
            self.offer(subset, losses[best])
