"""Pictures of one pool."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..estimators.measuring import diversity_matrix
from ..interfaces import PairwiseMeasure
from ..values import PoolOutputs, Selection
from .style import ACCENT, DARK, MUTED, axes, log_sizes, text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 20_000


def plot_curve(curve: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Size against test score, with the baselines.

    The band around `pruned` is the 95% interval of its difference from the full pool, and the
    band around `first k` that of its difference from `pruned`.

    Parameters
    ----------
    curve : pandas.DataFrame
        What `curve` returned.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. If None, a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    by, score = curve.attrs.get("by", "size"), curve.attrs.get("metric", "score")
    unit = "members" if by == "size" else by
    ax = axes(ax, "Size against quality", unit, text(f"test {score}"))
    if "low" in curve:
        bands = {
            ACCENT: (curve["full"] + curve["low"], curve["full"] + curve["high"]),
            MUTED: (
                curve["pruned"] - curve["high_vs_first_k"],
                curve["pruned"] - curve["low_vs_first_k"],
            ),
        }
        for colour, (low, high) in bands.items():
            ax.fill_between(curve[by], low, high, color=colour, alpha=0.18, linewidth=0)
    ax.plot(curve[by], curve["pruned"], "o-", color=ACCENT, label="pruned")
    ax.plot(curve[by], curve["first_k"], "s-", color=MUTED, label="first k")
    for column, style in {"fixed": "^:", "best_single": "v:"}.items():
        if column in curve:
            ax.plot(curve[by], curve[column], style, color=DARK, label=column.replace("_", " "))
    ax.axhline(curve["full"].iloc[0], color=DARK, linestyle="--", label="full pool")
    log_sizes(ax)
    ax.legend(frameon=False)
    return ax


def plot_diversity(
    outputs: PoolOutputs, measure: str | PairwiseMeasure | None = None, ax: Axes | None = None
) -> Axes:
    """A heat map of a pairwise measure, with similar members next to each other.

    Parameters
    ----------
    outputs : PoolOutputs
        What the members predicted, with the targets.
    measure : str or PairwiseMeasure, default=None
        If None, "disagreement" for classifiers and "residual-correlation" for regressors.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. If None, a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.spatial.distance import pdist

    measure = measure or ("disagreement" if outputs.n_classes else "residual-correlation")
    matrix = diversity_matrix(outputs, measure)
    order = leaves_list(linkage(pdist(matrix), "average"))
    shown = np.where(np.eye(len(matrix), dtype=bool), np.nan, matrix[np.ix_(order, order)])
    ax = axes(ax, f"Diversity of each pair: {measure}")
    ax.figure.colorbar(ax.imshow(shown, interpolation="nearest"), ax=ax)
    ticks = range(len(order) if len(order) <= 25 else 0)
    names = [text(outputs.names[order[i]], 20) for i in ticks]
    ax.set_xticks(ticks, names, rotation=90, fontsize=8)
    ax.set_yticks(ticks, names, fontsize=8)
    ax.set_xlabel("members, clustered")
    return ax


def plot_kappa_error(
    outputs: PoolOutputs, selection: Selection | None = None, ax: Axes | None = None
) -> Axes:
    """Each pair of classifiers by its agreement and its mean error. Kept pairs stand out.

    Parameters
    ----------
    outputs : PoolOutputs
        What the members predicted, with the targets.
    selection : Selection, default=None
        The members whose pairs are highlighted.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. If None, a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    kappa = diversity_matrix(outputs, "kappa" if outputs.has("unseen") else "kappa-labels")
    errors = np.diag(diversity_matrix(outputs, "double-fault"))
    i, j = np.triu_indices(outputs.n_members, 1)
    kept = np.isin(np.arange(outputs.n_members), [] if selection is None else selection.indices)
    ax = axes(ax, "Kappa-error diagram", "kappa (lower is more diverse)", "mean error of the pair")
    for pairs, colour, label in (
        (~(kept[i] & kept[j]), MUTED, "all pairs"),
        (kept[i] & kept[j], ACCENT, "kept pairs"),
    ):
        some = np.flatnonzero(pairs)[:: 1 + pairs.sum() // _MOST_POINTS]
        if len(some):
            ax.scatter(
                kappa[i, j][some],
                (errors[i] + errors[j])[some] / 2,
                s=10,
                color=colour,
                alpha=0.7,
                linewidths=0,
                label=label,
            )
    ax.legend(frameon=False)
    return ax
