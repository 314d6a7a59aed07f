"""A growing ensemble."""

import abc

import numpy as np

from ..values import Array


class Tally(abc.ABC):
    """The running vote of some members. `Judge.tally` makes one.

    Parameters
    ----------
    n_members : int
        The size of the pool.

    Attributes
    ----------
    members : list of int
        Those added so far, in order. One that is added twice counts twice.
    free : ndarray of bool of shape (n_members,)
        True for the members not added.
    """

    def __init__(self, n_members: int) -> None:
        self.members: list[int] = []
        self.free: Array = np.ones(n_members, dtype=bool)

    def add(self, member: int) -> None:
        """Add a member.

        Parameters
        ----------
        member : int
            A position in the pool.
        """
        self.members.append(member)
        self.free[member] = False
        self._count(member, 1)

    def remove(self, member: int) -> None:
        """Remove a member once.

        Parameters
        ----------
        member : int
            A position in the pool.
        """
        self.members.remove(member)
        self.free[member] = member not in self.members
        self._count(member, -1)

    @abc.abstractmethod
    def loss(self) -> float:
        """Score the current members.

        Returns
        -------
        float
            Their loss.
        """

    @abc.abstractmethod
    def losses_if_added(self, among: Array | None = None) -> Array:
        """Score each possible next step.

        Parameters
        ----------
        among : ndarray of bool of shape (n_members,), default=None
            The members to consider. If None, all.

        Returns
        -------
        ndarray of shape (n_members,)
            The loss after adding each member. Entries outside `among` are undefined.
        """

    @abc.abstractmethod
    def vote(self) -> Array:
        """Predict with the current members.

        Returns
        -------
        ndarray of shape (n_samples,)
            Class positions.
        """

    @abc.abstractmethod
    def _count(self, member: int, sign: int) -> None: ...
