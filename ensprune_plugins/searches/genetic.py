"""The genetic algorithm."""

from collections.abc import Callable, Sequence

import attrs
import numpy as np
from attrs.validators import ge, le

from ensprune_core import Array, Choice, Point, SearchStrategy, Space

_SMALLEST_POPULATION = 4


@attrs.define(kw_only=True)
class Genetic(SearchStrategy):
    """Tournaments, uniform crossover, mutation of one gene in each length, and elites.

    A number mutates by Gaussian noise of `sigma` times its range; a choice takes another option.
    The population is at most a quarter of the budget, so that a small one still has generations.
    """

    reference = "Holland 1975"
    revision = 2

    population: int = attrs.field(default=50, validator=ge(2))
    tournament: int = attrs.field(default=3, validator=ge(1))
    crossover: float = attrs.field(default=0.8, validator=[ge(0), le(1)])
    sigma: float = attrs.field(default=0.1, validator=ge(0))
    elites: int = attrs.field(default=2, validator=ge(0))

    def minimise(
        self,
        objective: Callable[[Sequence[Point]], Array],
        space: Space,
        budget: int,
        rng: np.random.Generator,
    ) -> None:
        population = min(self.population, max(_SMALLEST_POPULATION, budget // 4))
        genes = rng.random((min(population, budget), len(space)))
        losses = objective(space.decode(genes))
        budget -= len(genes)
        elites = min(self.elites, population - 1)
        while budget > 0:
            children = self._bred(genes, losses, min(population - elites, budget), rng)
            children = self._mutated(children, space, rng)
            best = np.argsort(losses, kind="stable")[:elites]
            genes = np.concatenate([genes[best], children])
            losses = np.concatenate([losses[best], objective(space.decode(children))])
            budget -= len(children)

    def _bred(self, genes: Array, losses: Array, count: int, rng: np.random.Generator) -> Array:
        entrants = rng.integers(len(genes), size=(2, count, self.tournament))
        winners = np.take_along_axis(entrants, losses[entrants].argmin(axis=2)[..., None], axis=2)
        mother, father = genes[winners[..., 0]]
        swapped = (rng.random(mother.shape) < 0.5) & (rng.random((count, 1)) < self.crossover)
        return np.asarray(np.where(swapped, father, mother))

    def _mutated(self, genes: Array, space: Space, rng: np.random.Generator) -> Array:
        options = np.array([r.count if isinstance(r, Choice) else 1 for r in space.ranges.values()])
        switched = (genes + rng.integers(1, np.maximum(options, 2), genes.shape) / options) % 1
        nudged = np.clip(genes + rng.normal(0, self.sigma, genes.shape), 0, 1)
        mutates = rng.random(genes.shape) < 1 / len(space)
        return np.where(mutates, np.where(options > 1, switched, nudged), genes)
