"""Pruners that put the members in order."""

import abc
import itertools
import math
from collections.abc import Iterable
from typing import Literal

import attrs
import numpy as np

from ..values import PoolOutputs, Selection
from .judge import Judge
from .pruner import Pruner


@attrs.define(kw_only=True)
class OrderingPruner(Pruner):
    """Orders the pool and keeps the start. Its selections offer other sizes through `at`.

    Parameters
    ----------
    keep : "fifth" or "best-prefix", default="fifth"
        With no size given, keep a fifth of the pool, or the shortest prefix with the lowest
        loss.
    """

    keep: Literal["fifth", "best-prefix"] = "fifth"

    @property
    def searches_size(self) -> bool:
        return self.keep == "best-prefix"

    @abc.abstractmethod
    def order(self, outputs: PoolOutputs, judge: Judge, rng: np.random.Generator) -> Iterable[int]:
        """Order the members.

        Parameters
        ----------
        outputs : PoolOutputs
            What the members predicted, with the targets.
        judge : Judge
            Scores candidate subsets.
        rng : numpy.random.Generator
            The only source of randomness.

        Returns
        -------
        iterable of int
            Every member once, best first. A generator runs only as far as it is needed.
        """

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        """Keep the start of `order`.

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
            The kept members.
        """
        order: Iterable[int] = map(int, self.order(outputs, judge, rng))
        if size is None and self.keep == "best-prefix":
            (order, ahead), held, losses = itertools.tee(order), judge.tally(), []
            for member in ahead:
                held.add(member)
                losses.append(held.loss())
                if not judge.go_on(len(losses), outputs.n_members):
                    break
            size = int(judge.rounded(np.array(losses)).argmin()) + 1
        return Selection.along(
            order, size or math.ceil(outputs.n_members / 5), outputs.whole, judge.go_on
        )
