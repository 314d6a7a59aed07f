"""Choosing members from their outputs."""

import abc
from typing import ClassVar

import numpy as np

from ..values import PoolOutputs, Selection
from .judge import Judge
from .method import Method


class Pruner(Method):
    """Chooses members and, if it likes, their weights."""

    kind = "pruner"
    tasks: ClassVar[tuple[str, ...]] = ("classification", "regression")
    supports_mask: ClassVar[bool] = False

    @abc.abstractmethod
    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        """Choose members.

        Parameters
        ----------
        outputs : PoolOutputs
            What the members predicted, with the targets.
        size : int or None
            The most members to keep. If None, the method decides.
        judge : Judge
            Scores candidate subsets.
        rng : numpy.random.Generator
            The only source of randomness.

        Returns
        -------
        Selection
            The kept members, with or without weights.
        """

    def checked_select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        """Call `select`, and check that its result keeps the contract.

        Parameters
        ----------
        outputs : PoolOutputs
            What the members predicted, with the targets.
        size : int or None
            The most members to keep. If None, the method decides.
        judge : Judge
            Scores candidate subsets.
        rng : numpy.random.Generator
            The only source of randomness.

        Returns
        -------
        Selection
            The kept members, with or without weights.
        """
        selection = self.select(outputs, size, judge, rng)
        if not isinstance(selection, Selection):
            raise self.broke(
                "shape", f"returned {type(selection).__name__} where a Selection is due"
            )
        if selection.indices.max() >= outputs.n_members:
            raise self.broke(
                "shape", f"chose member {selection.indices.max()} of {outputs.n_members}"
            )
        if size is not None and len(selection) > size:
            raise self.broke("size", f"kept {len(selection)} members where the size is {size}")
        return selection.within(outputs.whole)
