"""How much a pool's members differ."""

import abc
from typing import ClassVar

from ..values import PoolOutputs
from .component import Component


class DiversityMeasure(Component):
    """Scores a whole pool.

    Attributes
    ----------
    higher_is_diverse : bool or None
        The direction of the score, or None for a figure that has none.
    """

    kind = "measure"
    tasks: ClassVar[tuple[str, ...]] = ("classification",)
    supports_mask: ClassVar[bool] = False
    higher_is_diverse: ClassVar[bool | None] = True

    @abc.abstractmethod
    def score(self, outputs: PoolOutputs) -> float:
        """Measure a pool of two or more members.

        Parameters
        ----------
        outputs : PoolOutputs
            What the members predicted, with the targets.

        Returns
        -------
        float
            The value as the literature defines it, unscaled.
        """
