"""A growing ensemble."""

import abc

import numpy as np

from ..values import Array


class Tally(abc.ABC):
    """The running vote of some members. `Judge.tally` makes one.

    Attributes:
        members: Those held, in order of arrival. One that is added twice counts twice.
        free: (L,) true for members not held.
    """

    def __init__(self, n_members: int) -> None:
        self.members: list[int] = []
        self.free: Array = np.ones(n_members, dtype=bool)

    def add(self, member: int) -> None:
        self.members.append(member)
        self.free[member] = False
        self._count(member, 1)

    def remove(self, member: int) -> None:
        self.members.remove(member)
        self.free[member] = member not in self.members
        self._count(member, -1)

    @abc.abstractmethod
    def loss(self) -> float:
        """The loss of the members held."""

    @abc.abstractmethod
    def losses_if_added(self, among: Array | None = None) -> Array:
        """(L,) the loss after adding each member. Entries outside the mask `among` are void."""

    @abc.abstractmethod
    def vote(self) -> Array:
        """(N,) the class that the members held choose."""

    @abc.abstractmethod
    def _count(self, member: int, sign: int) -> None: ...
