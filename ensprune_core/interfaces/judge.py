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
    """Scores any subset, under the user's fusion rule, objective, weights and mask.

    A pruner that relies on its judge, and counts no votes itself, supports all of those.

    Parameters
    ----------
    outputs : PoolOutputs
        What the members predicted, with the targets.
    fusion : FusionRule
        How a subset is merged.
    objective : Objective
        The loss.
    go_on : callable
        A search calls it with its steps done and planned. It shows progress, and returns False
        once the time limit has passed.
    tie_breakers : ndarray of shape (n_members,), default=None
        In `losses`, a tied vote goes to the class whose voters have the higher sum of these. If
        None, and in a `tally`, it goes to the first class.
    """

    def __init__(
        self,
        outputs: PoolOutputs,
        fusion: FusionRule,
        objective: Objective,
        go_on: Callable[[int, int], bool],
        tie_breakers: Array | None = None,
    ) -> None:
        self.outputs, self.fusion, self.objective, self.go_on = outputs, fusion, objective, go_on
        self.tie_breakers = tie_breakers

    @abc.abstractmethod
    def losses(self, subsets: Array) -> Array:
        """Score many subsets at once.

        Parameters
        ----------
        subsets : ndarray of bool of shape (n_subsets, n_members)
            The members of each subset. None is empty.

        Returns
        -------
        ndarray of shape (n_subsets,)
            The loss of each.
        """

    @abc.abstractmethod
    def tally(self) -> Tally:
        """Start an ensemble to which members are added one at a time.

        Returns
        -------
        Tally
            An empty ensemble.
        """

    @functools.cached_property
    def member_losses(self) -> Array:
        """Each member's own loss, on the rows that it has not seen."""
        return self._member_losses()

    @functools.cached_property
    def ranking(self) -> Array:
        """The members from best to worst; ties go to the lower index."""
        return self.rank(np.zeros(self.outputs.n_members))

    def rank(self, cost: Array) -> Array:
        """Sort the members by a cost. Ties go to the better member, then the lower index.

        Parameters
        ----------
        cost : ndarray of shape (n_members,)
            Lower is better.

        Returns
        -------
        ndarray of int of shape (n_members,)
            The members, cheapest first.
        """
        return np.lexsort((self.rounded(self.member_losses), self.rounded(cost)))

    def best(self, cost: Array, among: Array) -> int:
        """Find the member of lowest cost, with ties as in `rank`.

        Parameters
        ----------
        cost : ndarray of shape (n_members,)
            Lower is better.
        among : ndarray of bool of shape (n_members,)
            The members to consider.

        Returns
        -------
        int
            Its position.
        """
        candidates = self.ranking[among[self.ranking]]
        return int(candidates[self.rounded(cost[candidates]).argmin()])

    def grow(self, cost: Callable[[Tally], Array], first: int | None = None) -> Iterator[int]:
        """Order the members greedily.

        Parameters
        ----------
        cost : callable
            Maps the `Tally` of the members so far to a cost of shape (n_members,).
        first : int, default=None
            The member to start from. If None, the best one.

        Yields
        ------
        int
            The first member, then always the cheapest one left.
        """
        held = self.tally()
        member = int(self.ranking[0]) if first is None else first
        while True:
            yield member
            held.add(member)
            if not held.free.any():
                return
            member = self.best(cost(held), held.free)

    @staticmethod
    def rounded(values: Array) -> Array:
        """Drop the last bits, so that sums equal but for their order are ties, in any unit.

        Parameters
        ----------
        values : ndarray
            Losses or costs.

        Returns
        -------
        ndarray
            Of the same shape, with about 11 significant digits.
        """
        mantissa, exponent = np.frexp(np.asarray(values, dtype=float))
        return np.asarray(np.ldexp(mantissa.round(11), exponent))

    def _member_losses(self) -> Array:
        return self.tally().losses_if_added()
