"""Greedy colouring of a whole stack of graphs at once."""

import numpy as np

from ensprune_core import Array


def greedy_colours(graphs: Array, by_saturation: bool) -> Array:
    """Colour (G, L, L) graphs, each node with the lowest colour that its neighbours lack.

    Nodes go by falling degree, or `by_saturation` by how many colours their neighbours have
    and then by degree. Ties go to the lower index.
    """
    n_graphs, n_nodes, _ = graphs.shape
    each = np.arange(n_graphs)
    urgency = graphs.sum(axis=2, dtype=np.int32)
    colours = np.empty((n_graphs, n_nodes), dtype=np.intp)
    # banned[g, colour, node]: a neighbour of the node has that colour.
    banned = np.zeros((n_graphs, int(urgency.max()) + 2, n_nodes), dtype=bool)
    in_use = 1
    for _ in range(n_nodes):
        node = urgency.argmax(axis=1)
        colour = banned[each, : in_use + 1, node].argmin(axis=1)
        in_use = max(in_use, int(colour.max()) + 1)
        colours[each, node] = colour
        neighbours, before = graphs[each, node], banned[each, colour]
        banned[each, colour] = before | neighbours
        if by_saturation:
            urgency += (neighbours > before) * np.int32(n_nodes)
        urgency[each, node] = -(1 << 30)
    return colours
