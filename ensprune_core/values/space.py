"""The free parameters of a stage, and points among them."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import attrs
import numpy as np

from .arrays import Array
from .errors import EnspruneError

Point: TypeAlias = Mapping[str, Any]
"""A value for each parameter of a `Space`."""


@attrs.frozen
class Range:
    """An interval of numbers to search.

    Parameters
    ----------
    low : float
        The lower end, included.
    high : float
        The upper end, included.
    integer : bool, default=False
        Whether only integers count.
    """

    low: float
    high: float
    integer: bool = attrs.field(default=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if not -math.inf < self.low <= self.high < math.inf:
            raise EnspruneError(f"A range needs finite ends with low <= high, got {self}.")

    @property
    def count(self) -> float:
        """How many values there are."""
        return self.high - self.low + 1 if self.integer else math.inf

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high and not (self.integer and value % 1)

    def decode(self, unit: Array) -> list[Any]:
        """Map the unit interval evenly onto the range.

        Parameters
        ----------
        unit : ndarray of shape (n_points,)
            Numbers from 0 to 1.

        Returns
        -------
        list
            One value per number.
        """
        if self.integer:
            return list(
                (self.low + np.minimum(unit * self.count, self.count - 1) // 1).astype(int).tolist()
            )
        return list((self.low + unit * (self.high - self.low)).tolist())


def _options(given: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(given)


@attrs.frozen
class Choice:
    """One of some unordered options.

    Parameters
    ----------
    options : iterable
        The values to choose from.
    """

    options: tuple[Any, ...] = attrs.field(
        converter=_options, validator=attrs.validators.min_len(1)
    )

    @property
    def count(self) -> float:
        """How many values there are."""
        return len(self.options)

    def __contains__(self, value: object) -> bool:
        return value in self.options

    def decode(self, unit: Array) -> list[Any]:
        """Map the unit interval evenly onto the options.

        Parameters
        ----------
        unit : ndarray of shape (n_points,)
            Numbers from 0 to 1.

        Returns
        -------
        list
            One option per number.
        """
        return [self.options[i] for i in Range(0, self.count - 1, integer=True).decode(unit)]


@attrs.frozen
class Space:
    """Named ranges. A point is a dictionary with one value for each name.

    Parameters
    ----------
    ranges : dict of str to Range or Choice, default={}
        The range of each parameter.
    """

    ranges: Mapping[str, Range | Choice] = attrs.field(factory=dict)

    def __len__(self) -> int:
        return len(self.ranges)

    def decode(self, unit: Array) -> list[Point]:
        """Map the unit cube onto the space.

        Parameters
        ----------
        unit : ndarray of shape (n_points, n_parameters)
            Numbers from 0 to 1.

        Returns
        -------
        list of dict
            The points.
        """
        names, ranges = list(self.ranges), list(self.ranges.values())
        if not ranges:
            return [{} for _ in unit]
        # One gene per member makes hundreds of equal ranges, which are decoded in one go.
        if ranges.count(ranges[0]) == len(ranges):
            flat = iter(ranges[0].decode(np.ravel(unit)))
            return [dict(zip(names, flat, strict=False)) for _ in unit]
        columns = [range_.decode(unit[:, i]) for i, range_ in enumerate(ranges)]
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

    def sample(self, count: int, rng: np.random.Generator) -> list[Point]:
        """Draw points uniformly.

        Parameters
        ----------
        count : int
            Number of points.
        rng : numpy.random.Generator
            The only source of randomness.

        Returns
        -------
        list of dict
            The points.
        """
        return self.decode(rng.random((count, len(self))))
