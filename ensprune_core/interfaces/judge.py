"""Scoring candidate ensembles for a pruner."""

import abc
import functools
from collections.abc import Callable, Iterator

import numpy as np

from ..values import Array, PoolOutputs
from .fusion import FusionRule
from .objective import Objective
from .tally import Tally


class Judge(abc.ABC):
    """Gives the loss of any subset, under the user's fusion rule, objective, weights and mask.

    A pruner that asks its judge, and counts no votes itself, supports all of those.

    Attributes:
        go_on: A search calls it with its steps done and planned. It shows progress, and
            returns false once the time limit has passed.
    """

    def __init__(
        self,
        outputs: PoolOutputs,
        fusion: FusionRule,
        objective: Objective,
        go_on: Callable[[int, int], bool],
    ) -> None:
        self.outputs, self.fusion, self.objective, self.go_on = outputs, fusion, objective, go_on

    @abc.abstractmethod
    def losses(self, subsets: Array) -> Array:
        """The loss of each of (M, L) boolean subsets, none empty."""

    @abc.abstractmethod
    def tally(self) -> Tally:
        """An empty ensemble, for adding members one at a time."""

    @functools.cached_property
    def member_losses(self) -> Array:
        """(L,) each member's own loss, on the rows that it has not seen."""
        return self._member_losses()

    @functools.cached_property
    def ranking(self) -> Array:
        """The members from best to worst; ties go to the lower index."""
        return self.rank(np.zeros(self.outputs.n_members))

    def rank(self, cost: Array) -> Array:
        """The members by rising (L,) cost. Ties go to the better member, then the lower index."""
        return np.lexsort((_rounded(self.member_losses), _rounded(cost)))

    def best(self, cost: Array, among: Array) -> int:
        """The member of lowest (L,) cost within the mask `among`, with ties as in `rank`."""
        candidates = self.ranking[among[self.ranking]]
        return int(candidates[_rounded(cost[candidates]).argmin()])

    def grow(self, cost: Callable[[Tally], Array], first: int | None = None) -> Iterator[int]:
        """The greedy loop: yield `first` or the best member, then always the cheapest one left."""
        held = self.tally()
        member = int(self.ranking[0]) if first is None else first
        while True:
            yield member
            held.add(member)
            if not held.free.any():
                return
            member = self.best(cost(held), held.free)

    def _member_losses(self) -> Array:
        return self.tally().losses_if_added()


def _rounded(values: Array) -> Array:
    """Drop the last bits, so that sums equal but for their order are ties."""
    mantissa, exponent = np.frexp(np.asarray(values, dtype=float))
    return np.asarray(np.ldexp(mantissa.round(11), exponent))
