"""Ceilings on a selection."""

from collections.abc import Sequence

import attrs
import numpy as np

from .arrays import Array


@attrs.frozen(kw_only=True, eq=False)
class Budget:
    """What a refiner may spend. None means no ceiling.

    Attributes:
        size: Members.
        max_nodes: Tree nodes, over all members kept.
        max_cost: The sum of `costs`, which has one entry a member.
    """

    size: int | None = None
    max_nodes: int | None = None
    max_cost: float | None = None
    costs: Array | None = None

    @property
    def unlimited(self) -> bool:
        """There is no ceiling, so the method's own rule decides."""
        return self.size is None and self.max_nodes is None and self.max_cost is None

    def affordable(self, held: Sequence[int], nodes: Array) -> Array:
        """Mark the members that can join `held`, given each member's node count."""
        held = list(held)
        fits = np.full(len(nodes), self.size is None or len(held) < self.size)
        fits[held] = False
        if self.max_nodes is not None:
            fits &= nodes[held].sum() + nodes <= self.max_nodes
        if self.max_cost is not None and self.costs is not None:
            fits &= self.costs[held].sum() + self.costs <= self.max_cost
        return fits
