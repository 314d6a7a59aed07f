"""From a diversity matrix to graphs."""

import abc

import numpy as np

from ..values import Array, Point, Space
from .component import Component


class GraphBuilder(Component):
    """Joins similar members, so that a colouring keeps them apart."""

    kind = "graph"

    def space(self) -> Space:
        """Declare the free parameters, which DivP searches.

        Returns
        -------
        Space
            Empty by default.
        """
        return Space()

    @abc.abstractmethod
    def build(self, diversity: Array, point: Point) -> list[Array]:
        """Build one or more graphs.

        Parameters
        ----------
        diversity : ndarray of shape (n_members, n_members)
            The combined diversity of each pair.
        point : dict
            A value for each parameter of `space`.

        Returns
        -------
        sequence of ndarray of bool of shape (n_members, n_members)
            Symmetric adjacency matrices. The diagonal is ignored.
        """

    def checked_build(self, diversity: Array, point: Point) -> Array:
        """Call `build`, and check that its result keeps the contract.

        Parameters
        ----------
        diversity : ndarray of shape (n_members, n_members)
            The combined diversity of each pair.
        point : dict
            A value for each parameter of `space`.

        Returns
        -------
        sequence of ndarray of bool of shape (n_members, n_members)
            Symmetric adjacency matrices. The diagonal is ignored.
        """
        built = self.build(diversity, point)
        if not len(built) or any(np.shape(graph) != diversity.shape for graph in built):
            raise self.broke("shape", f"must return a list of graphs of shape {diversity.shape}")
        graphs = np.array(built)
        if graphs.dtype != bool:
            raise self.broke("shape", f"returned {graphs.dtype} where booleans are due")
        if graphs.tobytes() != graphs.transpose(0, 2, 1).tobytes():
            raise self.broke("symmetry", "returned a graph that is not symmetric")
        graphs.reshape(len(graphs), -1)[:, :: len(diversity) + 1] = False
        return graphs
