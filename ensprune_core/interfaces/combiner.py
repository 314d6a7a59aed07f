"""Merging diversity matrices."""

import abc

import numpy as np

from ..values import Array, Point, Space
from .component import Component


class Combiner(Component):
    """Merges diversity matrices into one. For merging predictions, see `FusionRule`."""

    kind = "combiner"

    def space(self, n_matrices: int) -> Space:
        """Declare the free parameters, which DivP searches.

        Parameters
        ----------
        n_matrices : int
            Number of matrices to merge.

        Returns
        -------
        Space
            Empty by default.
        """
        return Space()

    @abc.abstractmethod
    def combine(self, matrices: Array, point: Point) -> Array:
        """Merge the matrices.

        Parameters
        ----------
        matrices : ndarray of shape (n_matrices, n_members, n_members)
            Values from 0 to 1; higher is more diverse.
        point : dict
            A value for each parameter of `space`.

        Returns
        -------
        ndarray of shape (n_members, n_members)
            A symmetric matrix; higher is more diverse.
        """

    def checked_combine(self, matrices: Array, point: Point) -> Array:
        """Call `combine`, and check that its result keeps the contract.

        Parameters
        ----------
        matrices : ndarray of shape (n_matrices, n_members, n_members)
            Values from 0 to 1; higher is more diverse.
        point : dict
            A value for each parameter of `space`.

        Returns
        -------
        ndarray of shape (n_members, n_members)
            A symmetric matrix; higher is more diverse.
        """
        matrix = np.asarray(self.combine(matrices, point))
        if matrix.shape != matrices.shape[1:]:
            raise self.broke(
                "shape", f"returned shape {matrix.shape} where {matrices.shape[1:]} is due"
            )
        if not np.isfinite(matrix).all():
            raise self.broke("finite", "returned values that are not finite")
        return matrix
