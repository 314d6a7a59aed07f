"""What `method=` accepts."""

from typing import ClassVar

from ..values import PoolInfo
from .component import Component


class Method(Component):
    """A `Pruner` or a `Refiner`.

    Attributes:
        needs_targets: It cannot work on unlabelled rows.
        default_tolerance: Given no size or budget, use this tolerance where the rows allow.
    """

    kind = "method"
    needs_targets: ClassVar[bool] = True
    default_tolerance: ClassVar[float | None] = None

    def choose(self, info: PoolInfo) -> "Method":
        """The method to run on such a pool: this one, unless it delegates."""
        return self

    def declines(self, info: PoolInfo) -> str | None:
        if self.needs_targets and not info.labelled:
            return "needs the rows' targets, and y is missing"
        return super().declines(info)
