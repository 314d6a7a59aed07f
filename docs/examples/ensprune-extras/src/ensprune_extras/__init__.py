"""A diversity measure and a search strategy, from outside ensprune."""

from collections.abc import Callable, Sequence

import attrs
import numpy as np

from ensprune_core import (
    Array,
    PairwiseMeasure,
    Point,
    PoolOutputs,
    SearchStrategy,
    Space,
    hookimpl,
)


@attrs.define(kw_only=True)
class ErrorOverlap(PairwiseMeasure):
    """Of the rows that either member gets wrong, the fraction that both do; 1 if there are none.

    This is the Jaccard index of the two sets of errors. Unlike the double fault, it does not
    shrink just because the members are accurate.
    """

    higher_is_diverse = False
    cost = "L²N"

    def matrix(self, outputs: PoolOutputs) -> Array:
        wrong = ~outputs.correct * np.sqrt(outputs.row_weights)
        both = wrong @ wrong.T
        either = np.add.outer(np.diag(both), np.diag(both)) - both
        return np.divide(both, either, out=np.ones_like(both), where=either > 0)


@attrs.define(kw_only=True)
class Annealing(SearchStrategy):
    """Simulated annealing in several chains, so that each step is one batch."""

    reference = "Kirkpatrick, Gelatt and Vecchi 1983"

    chains: int = attrs.field(default=10, validator=attrs.validators.ge(1))
    step: float = 0.2

    def minimise(
        self,
        objective: Callable[[Sequence[Point]], Array],
        space: Space,
        budget: int,
        rng: np.random.Generator,
    ) -> None:
        here = rng.random((min(self.chains, budget), len(space)))
        losses = objective(space.decode(here))
        # The first losses' spread sets the temperature, whatever the objective's scale.
        for temperature in np.linspace(losses.std(), 0, budget // len(here) - 1):
            there = np.clip(here + rng.normal(0, self.step, here.shape), 0, 1)
            new = objective(space.decode(there))
            moves = new - losses <= temperature * rng.exponential(size=len(here))
            here, losses = np.where(moves[:, None], there, here), np.where(moves, new, losses)


@hookimpl
def ensprune_register(register: Callable[[str, type], object]) -> None:
    register("error-overlap", ErrorOverlap)
    register("annealing", Annealing)
