"""Choosing members by how they did on a row's neighbours."""

import abc
from collections.abc import Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
from attrs.validators import ge, optional

from ..values import Array, EnspruneError, PoolOutputs, Stage
from .objective import Objective
from .pruner import Pruner
from .router import Router


@attrs.define(kw_only=True)
class DynamicRouter(Router):
    """Base class for dynamic selection: each row gets the members that do well near it.

    Only the members with a weight for a row are asked, and they answer by a weighted vote.

    Parameters
    ----------
    k : int, default=7
        Number of neighbours.
    neighbours : estimator, default=None
        An unfitted search with `fit` and `kneighbors`, or a pipeline that ends in one. If None,
        `NearestNeighbors` on the rows as the members take them.
    pruner : str or Pruner, default=None
        Prunes the pool first, on the same rows.
    size : int, default=None
        The number of members that the pruner keeps. If None, it decides.

    Attributes
    ----------
    asks_all : bool
        Whether `weigh` needs every member's answer for the row.
    """

    asks_all: ClassVar[bool] = False

    k: int = attrs.field(default=7, validator=ge(1))
    neighbours: Any = None
    pruner: Pruner | str | None = None
    size: int | None = attrs.field(default=None, validator=optional(ge(1)))

    def learn(self, outputs: PoolOutputs, near: Array) -> dict[str, Any]:
        """Work out all that `weigh` needs to know of the selection rows.

        Parameters
        ----------
        outputs : PoolOutputs
            What the members predicted for them, with the targets.
        near : ndarray of int of shape (n_samples, k)
            Each one's nearest other rows.

        Returns
        -------
        dict
            Arrays or scikit-learn estimators, which are saved with the model. By default "right",
            of shape (n_samples, n_members), and "n_classes".
        """
        return {"right": np.ascontiguousarray(outputs.correct.T), "n_classes": outputs.n_classes}

    @abc.abstractmethod
    def weigh(self, learned: dict[str, Any], near: Array, answers: PoolOutputs | None) -> Array:
        """Give each member a weight in the vote on each new row.

        Parameters
        ----------
        learned : dict
            What `learn` returned.
        near : ndarray of int of shape (n_new, k)
            The selection rows next to each new row, nearest first.
        answers : PoolOutputs or None
            With `asks_all`, what the members predict for the new rows.

        Returns
        -------
        ndarray of shape (n_new, n_members)
            At least 0. A row without any weight gets the vote of all members.
        """

    def fit(
        self, outputs: PoolOutputs, max_cost: float, objective: Objective, rng: np.random.Generator
    ) -> Sequence[Stage]:
        """Refuse, as there are no stages to fit.

        Parameters
        ----------
        outputs : PoolOutputs
            Not used.
        max_cost : float
            Not used.
        objective : Objective
            Not used.
        rng : numpy.random.Generator
            Not used.

        Returns
        -------
        sequence of Stage
            Never.
        """
        raise EnspruneError(f"The router '{self}' needs the rows' features. Use route.")
