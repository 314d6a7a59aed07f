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
        """Map an (L, L) boolean graph to (L,) integers. Neighbours never share one."""

    def colour_many(self, graphs: Array, rng: np.random.Generator) -> Array | list[Array]:
        """Colour a (G, L, L) stack. Override it to do so faster than a loop."""
        return [self.colour(graph, rng) for graph in graphs]

    def checked_colours(self, graphs: Array, rng: np.random.Generator) -> Array:
        """`colour_many`, held to its contract, as (G, L) integers."""
        return self.check_colours(graphs, self.colour_many(graphs, rng))

    def check_colours(self, graphs: Array, given: Array | list[Array]) -> Array:
        """Refuse anything but a proper colouring of each graph."""
        if len(given) != len(graphs) or any(np.shape(c) != graphs.shape[1:2] for c in given):
            raise self.broke(
                "shape", f"must return shape ({graphs.shape[1]},), one colour a member"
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
