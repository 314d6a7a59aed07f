"""From a graph to candidate ensembles."""

import abc

import numpy as np

from ..values import Array
from .component import Component


class Colouring(Component):
    """Colours a graph. The members of one colour are a candidate ensemble."""

    kind = "colouring"

    @abc.abstractmethod
    def colour(self, adjacent: Array, rng: np.random.Generator) -> Array:
        """Colour one graph, so that neighbours never have the same colour.

        Parameters
        ----------
        adjacent : ndarray of bool of shape (n_members, n_members)
            The adjacency matrix.
        rng : numpy.random.Generator
            The only source of randomness.

        Returns
        -------
        ndarray of int of shape (n_members,)
            The colour of each member.
        """

    def colour_many(self, graphs: Array, rng: np.random.Generator) -> Array | list[Array]:
        """Colour several graphs. Override it to do so faster than a loop.

        Parameters
        ----------
        graphs : ndarray of bool of shape (n_graphs, n_members, n_members)
            Adjacency matrices.
        rng : numpy.random.Generator
            The only source of randomness.

        Returns
        -------
        ndarray of int of shape (n_graphs, n_members)
            The colour of each member in each graph.
        """
        return [self.colour(graph, rng) for graph in graphs]

    def checked_colours(self, graphs: Array, rng: np.random.Generator) -> Array:
        """Call `colour_many`, and check that its result keeps the contract.

        Parameters
        ----------
        graphs : ndarray of bool of shape (n_graphs, n_members, n_members)
            Adjacency matrices.
        rng : numpy.random.Generator
            The only source of randomness.

        Returns
        -------
        ndarray of int of shape (n_graphs, n_members)
            The colour of each member in each graph.
        """
        return self.check_colours(graphs, self.colour_many(graphs, rng))

    def check_colours(self, graphs: Array, given: Array | list[Array]) -> Array:
        """Refuse anything but a proper colouring of each graph.

        Parameters
        ----------
        graphs : ndarray of bool of shape (n_graphs, n_members, n_members)
            Adjacency matrices.
        given : array-like of shape (n_graphs, n_members)
            The colours to check.

        Returns
        -------
        ndarray of int of shape (n_graphs, n_members)
            The colour of each member in each graph.
        """
        if len(given) != len(graphs) or any(np.shape(c) != graphs.shape[1:2] for c in given):
            raise self.broke(
                "shape", f"must return shape ({graphs.shape[1]},), one colour per member"
            )
        colours = np.asarray(given)
        if colours.dtype.kind not in "iu":
            raise self.broke("shape", f"returned {colours.dtype} where integers are due")
        narrow = (
            colours.astype(np.min_scalar_type(colours.max())) if colours.min() >= 0 else colours
        )
        for graph, colour in zip(graphs, narrow, strict=True):
            if (clash := graph & (colour[:, None] == colour)).any():
                i, j = np.argwhere(clash)[0]
                raise self.broke(
                    "proper colouring",
                    f"is not a proper colouring: neighbours {i} and {j} share a colour",
                )
        return colours
