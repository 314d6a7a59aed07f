"""Merging diversity matrices."""

import abc

import numpy as np

from ..values import Array, Point, Space
from .component import Component


class Combiner(Component):
    """Merges diversity matrices into one. For merging predictions, see `FusionRule`."""

    kind = "combiner"

    def space(self, n_matrices: int) -> Space:
        """The free parameters, which DivP searches. None by default."""
        return Space()

    @abc.abstractmethod
    def combine(self, matrices: Array, point: Point) -> Array:
        """Map (M, L, L) values in 0..1, higher more diverse, to one symmetric (L, L) matrix."""

    def checked_combine(self, matrices: Array, point: Point) -> Array:
        """`combine`, held to its contract."""
        matrix = np.asarray(self.combine(matrices, point))
        if matrix.shape != matrices.shape[1:]:
            raise self.broke(
                "shape", f"returned shape {matrix.shape} where {matrices.shape[1:]} is due"
            )
        if not np.isfinite(matrix).all():
            raise self.broke("finite", "returned values that are not finite")
        return matrix
