"""Ceilings on a selection."""

import time
from collections.abc import Sequence

import attrs
import numpy as np

from .arrays import Array


@attrs.frozen(kw_only=True, eq=False)
class Budget:
    """The limits within which a refiner or a compressor must stay. None means no limit.

    Parameters
    ----------
    size : int, default=None
        Number of members.
    max_nodes : int, default=None
        Number of tree nodes, over all kept members.
    max_cost : float, default=None
        Upper limit on the sum of the kept members' `costs`.
    costs : ndarray of shape (n_members,), default=None
        The cost of each member.
    deadline : float, default=None
        The value of `time.monotonic()` at which to return the best result so far.
    """

    size: int | None = None
    max_nodes: int | None = None
    max_cost: float | None = None
    costs: Array | None = None
    deadline: float | None = None

    @property
    def is_late(self) -> bool:
        """Whether the deadline has passed."""
        return self.deadline is not None and time.monotonic() > self.deadline

    @property
    def unlimited(self) -> bool:
        """Whether there is no limit, so that the method's own rule decides."""
        return self.size is None and self.max_nodes is None and self.max_cost is None

    def affordable(self, held: Sequence[int], nodes: Array) -> Array:
        """Find the members that still fit.

        Parameters
        ----------
        held : sequence of int
            The members chosen so far.
        nodes : ndarray of shape (n_members,)
            The number of nodes in each member.

        Returns
        -------
        ndarray of bool of shape (n_members,)
            True for each member that can be added within the limits.
        """
        held = list(held)
        fits = np.full(len(nodes), self.size is None or len(held) < self.size)
        fits[held] = False
        if self.max_nodes is not None:
            fits &= nodes[held].sum() + nodes <= self.max_nodes
        if self.max_cost is not None and self.costs is not None:
            fits &= self.costs[held].sum() + self.costs <= self.max_cost
        return fits
