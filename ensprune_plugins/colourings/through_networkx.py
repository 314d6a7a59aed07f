"""Colourings that networkx supplies. Building its graph makes them much slower."""

from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, Colouring


def _coloured(adjacent: Array, strategy: Any) -> Array:
    import networkx as nx

    graph = nx.empty_graph(len(adjacent))
    graph.add_edges_from(np.argwhere(np.triu(adjacent, 1)).tolist())
    colours = nx.greedy_color(graph, strategy)
    return np.array([colours[node] for node in range(len(adjacent))])


@attrs.define(kw_only=True)
class SmallestLast(Colouring):
    """Peels off the member of lowest degree again and again, then colours in reverse."""

    reference = "Matula and Beck 1983"
    cost = "L², in Python"

    def colour(self, adjacent: Array, rng: np.random.Generator) -> Array:
        return _coloured(adjacent, "smallest_last")


@attrs.define(kw_only=True)
class IndependentSet(Colouring):
    """Gives one colour to a maximal set of unjoined members, again and again."""

    reference = "Johnson 1974"
    reading = "the attribution"
    cost = "L³, in Python"

    def colour(self, adjacent: Array, rng: np.random.Generator) -> Array:
        return _coloured(adjacent, "independent_set")


@attrs.define(kw_only=True)
class RandomSequential(Colouring):
    """Colours the members in a random order."""

    cost = "L², in Python"

    def colour(self, adjacent: Array, rng: np.random.Generator) -> Array:
        def shuffled(graph: Any, colours: Any) -> Iterable[int]:
            return list(rng.permutation(len(adjacent)).tolist())

        return _coloured(adjacent, shuffled)
