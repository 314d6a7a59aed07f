"""How much a pool's members differ."""

import abc
from typing import ClassVar

from ..values import PoolOutputs
from .component import Component


class DiversityMeasure(Component):
    """Scores a whole pool.

    Attributes:
        higher_is_diverse: The direction of the score, or None for a figure that has none.
    """

    kind = "measure"
    tasks: ClassVar[tuple[str, ...]] = ("classification",)
    supports_mask: ClassVar[bool] = False
    higher_is_diverse: ClassVar[bool | None] = True

    @abc.abstractmethod
    def score(self, outputs: PoolOutputs) -> float:
        """The literature's value, unscaled, for two or more members."""
