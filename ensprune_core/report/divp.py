"""Pictures of what DivP found, from its selection's details."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..io.files import StrPath, replacing
from ..values import EnspruneError, Selection
from .style import ACCENT, COLOURS, DARK, LIGHT, MUTED, axes, log_sizes, text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_EDGES = 5000


def _detail(selection: Selection, key: str) -> Any:
    if key not in selection.details:
        raise EnspruneError(f"This selection records no {key}. One made by divp does.")
    return selection.details[key]


def _graph(selection: Selection) -> Any:
    import networkx as nx

    colours = _detail(selection, "colouring")
    bits = np.unpackbits(np.frombuffer(bytes.fromhex(_detail(selection, "graph")), np.uint8))
    adjacent = bits[: len(colours) ** 2].reshape(len(colours), -1)
    graph, kept = nx.Graph(), set(selection.indices.tolist())
    graph.add_nodes_from(
        (i, {"colour": colour, "kept": i in kept}) for i, colour in enumerate(colours)
    )
    graph.add_edges_from(np.argwhere(np.triu(adjacent)).tolist())
    return graph


def write_graphml(selection: Selection, path: StrPath) -> None:
    """DivP's graph, with each member's `colour` and whether it is `kept`.

    Parameters
    ----------
    selection : Selection
        A selection made by `divp`.
    path : str or path-like
        The GraphML file to write.
    """
    import networkx as nx

    with replacing(path) as scratch:
        nx.write_graphml(_graph(selection), scratch)


def plot_graph(selection: Selection, ax: Axes | None = None) -> Axes:
    """DivP's graph on a circle, colour class by colour class. The kept members are ringed.

    Parameters
    ----------
    selection : Selection
        A selection made by `divp`.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. If None, a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    import networkx as nx

    graph, colours = _graph(selection), _detail(selection, "colouring")
    order = sorted(graph, key=lambda node: (colours[node], node))
    places = nx.circular_layout(order)
    ax = axes(
        ax, f"Similar members are joined: {len(set(colours))} colours, the ringed class is kept"
    )
    edges = list(graph.edges)[:: 1 + len(graph.edges) // _MOST_EDGES]
    nx.draw_networkx_edges(
        graph,
        places,
        edges,
        ax=ax,
        edge_color=MUTED,
        alpha=min(0.8, 0.08 + 60 / (1 + len(edges))),
        width=0.6,
    )
    if len(set(colours)) > 10:  # The colours repeat, so each class gets its number too.
        for colour, node in {colours[node]: node for node in order}.items():
            ax.annotate(str(colour), 1.09 * places[node], ha="center", va="center", fontsize=7)
    kept, size = np.isin(order, selection.indices), min(160, 4000 / len(order))
    nx.draw_networkx_nodes(
        graph,
        places,
        order,
        ax=ax,
        node_size=np.where(kept, 2.5 * size, size),
        node_color=[f"C{colours[node] % 10}" for node in order],
        edgecolors=DARK,
        linewidths=np.where(kept, 1.8, 0),
    )
    ax.set_aspect("equal")
    ax.set_axis_off()
    return ax


def recorded(runs: Selection | pd.DataFrame, key: str) -> dict[str, list[Any]]:
    """For each method of a study, that detail of each cell that has it."""
    if isinstance(runs, Selection):
        return {"best so far": [_detail(runs, key)]}
    found: dict[str, list[Any]] = {}
    for label, details in zip(runs["method"], runs["details"], strict=True):
        if isinstance(details, dict) and {key, "colouring"} <= details.keys():
            found.setdefault(label, []).append(details[key])
    return found


def _required(runs: Selection | pd.DataFrame, key: str) -> dict[str, list[Any]]:
    if not (found := recorded(runs, key)):
        raise EnspruneError(f"These results record no {key}. Those of divp do.")
    return found


def plot_weights(selection: Selection | pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The weight that DivP learned for each measure.

    Parameters
    ----------
    selection : Selection or pandas.DataFrame
        A selection made by `divp`, or a study's results. Of those, the first method with weights
        is shown: a dot for each fold, over a bar for their mean.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. If None, a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    label, runs = next(iter(_required(selection, "weights").items()))
    weights, several = pd.DataFrame(runs), len(runs) > 1
    ax = axes(ax, "Learned weights", text(f"Weight in {label}") if several else "Weight")
    rows, names = np.arange(weights.shape[1]), [text(name) for name in weights]
    ax.barh(rows, weights.mean(), color=LIGHT if several else ACCENT, tick_label=names)
    if several:
        places = rows + np.linspace(-0.3, 0.3, len(runs))[:, None]
        ax.scatter(weights, places, s=8, color=ACCENT, linewidths=0)
    ax.invert_yaxis()
    return ax


def plot_search(selection: Selection | pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The best loss so far on the selection rows, at each evaluation of the search.

    Parameters
    ----------
    selection : Selection or pandas.DataFrame
        A selection made by `divp`, whose every evaluation is shown too, or a study's results. Those
        give a line for each of the first seven methods that search: its mean over all folds.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. If None, a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    ax = axes(ax, "Search progress", "Evaluations", "Loss on the selection rows")
    for colour, (label, runs) in zip(
        COLOURS, _required(selection, "history").items(), strict=False
    ):
        losses = pd.DataFrame(runs).T.set_axis(range(1, max(map(len, runs)) + 1))
        losses = losses[losses < 1e30]  # An empty subset's loss is a stand-in.
        if isinstance(selection, Selection):
            ax.scatter(losses.index, losses[0], s=6, color=MUTED, linewidths=0, label="evaluated")
        best = losses.cummin().ffill().mean(axis=1, skipna=False)
        ax.step(best.index, best, where="post", color=colour, label=text(label))
    if not isinstance(selection, Selection):
        log_sizes(ax)
    ax.legend(frameon=False, fontsize=8)
    return ax
