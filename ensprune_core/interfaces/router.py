"""Choosing, row by row, which members to ask."""

import abc
from collections.abc import Sequence

import numpy as np

from ..values import Array, PoolOutputs, Stage
from .component import Component
from .objective import Objective


class Router(Component):
    """Base class for the methods behind `route` and `fit_policy`.

    A router proposes, and ensprune certifies: it tests any `tolerance` or `max_changed` on rows
    that the router has not seen.
    """

    kind = "router"
    tasks = ("classification",)
    supports_mask = False

    @abc.abstractmethod
    def fit(
        self, outputs: PoolOutputs, max_cost: float, objective: Objective, rng: np.random.Generator
    ) -> Sequence[Stage]:
        """Find the best stages within a mean cost.

        Parameters
        ----------
        outputs : PoolOutputs
            What the members predicted, with the targets and the members' `costs`.
        max_cost : float
            Upper limit on the mean cost of these rows. The cheapest member is within it, and it
            may be infinite.
        objective : Objective
            The loss.
        rng : numpy.random.Generator
            The only source of randomness.

        Returns
        -------
        sequence of Stage
            In order. Only the last has no thresholds.
        """

    def exit_scales(
        self, sizes: Array, leads: Array, labels: Array, final: Array, n_classes: int
    ) -> Array | None:
        """Shape the thresholds at which rows leave an ensemble before its last member.

        ensprune multiplies them by the smallest number that keeps its guarantee.

        Parameters
        ----------
        sizes : ndarray of shape (n_stages,)
            The number of members that have been asked at each stage.
        leads : ndarray of shape (n_stages, n_samples)
            There, how far each row's highest score is above its second.
        labels : ndarray of shape (n_stages, n_samples)
            The position of the class that leads there.
        final : ndarray of shape (n_samples,)
            That of the whole ensemble's class.
        n_classes : int
            The number of classes.

        Returns
        -------
        ndarray of shape (n_stages, n_classes) or None
            A positive number for each stage and leading class. By default None, which means that
            the router needs targets.
        """
        return None
