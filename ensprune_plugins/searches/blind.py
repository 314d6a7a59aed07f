"""Searches that do not learn from their losses."""

import itertools
import math
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from ensprune_core import Array, Point, SearchStrategy, Space, blocks

_BATCH = 50


@attrs.define(kw_only=True)
class RandomSearch(SearchStrategy):
    """Points drawn uniformly."""

    reference = "Bergstra and Bengio 2012"

    def minimise(
        self,
        objective: Callable[[Sequence[Point]], Array],
        space: Space,
        budget: int,
        rng: np.random.Generator,
    ) -> None:
        for batch in blocks(budget, 1, _BATCH):
            objective(space.sample(batch.stop - batch.start, rng))


@attrs.define(kw_only=True)
class Grid(SearchStrategy):
    """The centres of the finest even grid within the budget. Later ranges are refined first."""

    def minimise(
        self,
        objective: Callable[[Sequence[Point]], Array],
        space: Space,
        budget: int,
        rng: np.random.Generator,
    ) -> None:
        counts = [range_.count for range_ in space.ranges.values()]
        levels = [1] * len(space)
        growing = list(reversed(range(len(space))))
        while growing:
            axis = growing.pop(0)
            finer = math.prod(levels) // levels[axis] * (levels[axis] + 1)
            if levels[axis] < counts[axis] and finer <= budget:
                levels[axis] += 1
                growing.append(axis)
        grid = itertools.product(*((np.arange(n) + 0.5) / n for n in levels))
        while batch := list(itertools.islice(grid, _BATCH)):
            objective(space.decode(np.array(batch)))
