"""Greedy selection with replacement."""

import math

import attrs
import numpy as np
from attrs.validators import ge

from ensprune_core import Array, Judge, PoolOutputs, Pruner, Selection, shares

from .common import improves


@attrs.define(kw_only=True)
class EnsembleSelection(Pruner):
    """Adds members with replacement for `steps` steps; the counts become the weights.

    It starts with the best members, for as long as each lowers the loss. With `bags` above 1,
    it averages that many runs, each on a random half of the pool.
    """

    searches_size = True
    supports_mask = True
    reference = "Caruana et al. 2004"
    reading = "keeping the best step"
    cost = "LNC a step"

    steps: int = attrs.field(default=100, validator=ge(0))
    bags: int = attrs.field(default=1, validator=ge(1))

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        n_members, weights = outputs.n_members, np.zeros(outputs.n_members)
        for _ in range(self.bags):
            allowed = rng.permutation(n_members) < math.ceil(n_members / min(2, self.bags))
            weights += shares(
                np.bincount(self._run(judge, allowed, size or n_members), minlength=n_members)
            )
        kept = judge.rank(-weights)[: min(size or n_members, np.count_nonzero(weights))]
        return Selection(kept, weights[kept] * outputs.member_weights[kept])

    def _run(self, judge: Judge, allowed: Array, size: int) -> list[int]:
        held, lowest = judge.tally(), np.inf
        for member in judge.ranking[allowed[judge.ranking]][:size].tolist():
            held.add(member)
            if not improves(held.loss(), lowest):
                held.remove(member)
                break
            lowest = held.loss()
        best = list(held.members)
        for step in range(self.steps):
            among = allowed if np.count_nonzero(~held.free) < size else ~held.free
            losses = held.losses_if_added(among)
            held.add(member := judge.best(losses, among))
            if improves(losses[member], lowest):
                best, lowest = list(held.members), losses[member]
            if not judge.go_on(step + 1, self.steps):
                break
        return best
