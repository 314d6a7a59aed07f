"""Looking for the best point of a space."""

import abc
import contextlib
from collections.abc import Callable, Sequence

import numpy as np

from ..values import Array, Point, Space
from .component import Component


class _TimeIsUpError(BaseException):
    """Unwinds a search, past any `except Exception` of its own."""


class SearchStrategy(Component):
    """Proposes points. The caller keeps the best that it evaluated."""

    kind = "search"

    @abc.abstractmethod
    def minimise(
        self,
        objective: Callable[[Sequence[Point]], Array],
        space: Space,
        budget: int,
        rng: np.random.Generator,
    ) -> object:
        """Call `objective` on batches of points.

        Parameters
        ----------
        objective : callable
            Maps a list of points to one loss per point; lower is better.
        space : Space
            What to search. It is never empty.
        budget : int
            The most points to evaluate in all.
        rng : numpy.random.Generator
            The only source of randomness.

        Returns
        -------
        object
            Not used: the caller keeps the best point that was evaluated.
        """

    def run(
        self,
        objective: Callable[[Sequence[Point]], Array],
        space: Space,
        budget: int,
        rng: np.random.Generator,
        go_on: Callable[[int, int], bool] = lambda done, total: True,
    ) -> tuple[Point, list[float]]:
        """Call `minimise`, and check that it keeps the contract.

        Parameters
        ----------
        objective : callable
            Maps a list of points to one loss per point; lower is better.
        space : Space
            What to search. An empty space is evaluated once.
        budget : int
            The most points to evaluate in all.
        rng : numpy.random.Generator
            The only source of randomness.
        go_on : callable, optional
            Gets the evaluations done and planned. The search ends when it returns False.

        Returns
        -------
        best : dict
            The point with the lowest loss.
        history : list of float
            Every loss, in order.
        """
        history: list[float] = []
        best: Point = {}
        lowest = np.inf

        def recorded(points: Sequence[Point]) -> Array:
            nonlocal best, lowest
            if len(history) + len(points) > budget:
                raise self.broke("budget", f"went over its budget of {budget} evaluations")
            if any(
                not hasattr(p, "keys") or p.keys() != space.ranges.keys() for p in list(points)[:2]
            ):
                raise self.broke(
                    "space", f"must propose lists of points with the keys {list(space.ranges)}"
                )
            if not len(points):
                return np.empty(0)
            losses = np.asarray(objective(points), dtype=float)
            if not history or losses.min() < lowest:
                best, lowest = dict(points[int(losses.argmin())]), losses.min()
            history.extend(losses.tolist())
            if not go_on(len(history), budget):
                raise _TimeIsUpError
            return losses

        with contextlib.suppress(_TimeIsUpError):
            if space:
                self.minimise(recorded, space, budget, rng)
            else:
                recorded([{}])
        if not history:
            raise self.broke("budget", "evaluated no point")
        return best, history
