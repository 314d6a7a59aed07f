"""Pictures of a study."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .style import ACCENT, COLOURS, DARK, MUTED, axes, log_sizes, text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Each baseline's name in print, and its marker.
BASELINES = {
    "full": ("Full pool", "*"),
    "first-k": ("First k", "s"),
    "random-k": ("Random k", "x"),
    "best-single": ("Best single", "v"),
    "full-retrained": ("Full pool, retrained", "P"),
}


def costs_in(results: Any) -> Any:
    """What a row costs in each cell. A metric of the user's may have taken that column."""
    is_known = "cost" in results and "first_k_cost" not in results
    return results["cost" if is_known else "size"].astype(float)


def is_just_size(cost: Any, size: Any) -> bool:
    """Whether costs, where they are known, only count the members again."""
    return np.allclose(cost, size, equal_nan=True)


def heading(method: str) -> str:
    return BASELINES[method][0] if method in BASELINES else method


def _rows(ax: Any, labels: Any) -> Any:
    """One row a label, from the top down."""
    rows = np.arange(len(labels))
    ax.set_yticks(rows, [text(heading(label), 44) for label in labels], fontsize=8)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.grid(axis="y", color="#eef0f2")
    ax.set_axisbelow(True)
    return rows


def plot_critical_difference(
    ranks: pd.Series, critical_difference: float, ax: Axes | None = None
) -> Axes:
    """Mean ranks. A bar joins the methods that Nemenyi's test cannot tell apart.

    Parameters
    ----------
    ranks : pandas.Series
        The mean rank of each method, indexed by its label.
    critical_difference : float
        From the same summary as the ranks.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. If None, a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    ranks = ranks.sort_values(kind="stable")
    values, count = ranks.to_numpy(), len(ranks)
    ax = axes(
        ax,
        "Mean ranks",
        f"Mean rank. Bars span at most the critical difference, {critical_difference:.2f}.",
    )
    reach = np.searchsorted(values, values + critical_difference, side="right") - 1
    groups = [(i, j) for i, j in enumerate(reach) if j > i and (i == 0 or j > reach[i - 1])]
    for level, (i, j) in enumerate(groups):
        ax.plot(
            [values[i] - 0.04, values[j] + 0.04],
            [0.5 + 0.4 * level] * 2,
            color=ACCENT,
            linewidth=3,
            zorder=3,
        )
    top, half = 1 + 0.4 * len(groups), (count + 1) // 2
    for i, (label, rank) in enumerate(ranks.items()):
        left = i < half
        depth, edge = top + (i if left else count - 1 - i), 0.8 if left else count + 0.2
        ax.plot([rank, rank, edge], [0, depth, depth], color=DARK, linewidth=0.8)
        ax.annotate(
            f"{text(heading(str(label)), 22)} ({rank:.2f})",
            (edge, depth),
            (-3 if left else 3, 0),
            textcoords="offset points",
            ha="right" if left else "left",
            va="center",
            fontsize=8,
        )
    ax.set(
        xlim=(0.8, count + 0.2),
        ylim=(top + half - 0.5, 0),
        yticks=[],
        xticks=range(1, count + 1, 1 + count // 16),
    )
    ax.xaxis.tick_top()
    ax.tick_params(labelsize=8)
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.spines["top"].set_visible(True)
    return ax


def plot_ablation(effects: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each method's paired difference from a reference, with its interval.

    Parameters
    ----------
    effects : pandas.DataFrame
        What `versus` of a summary returned, or its `effects`.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. If None, a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    metric, against = effects.attrs.get("metric", "score"), heading(effects["against"].iloc[0])
    label = text(f"Difference in {metric} from {against}", 40) + "\n(95% intervals)"
    ax = axes(ax, "Effects, with 95% intervals", label)
    rows, centres = _rows(ax, effects["method"]), effects.get("estimate", effects["difference"])
    colours = np.where((effects["low"] > 0) | (effects["high"] < 0), ACCENT, DARK)
    ax.axvline(0, color=DARK, linewidth=0.8)
    faces = np.where(colours == ACCENT, ACCENT, "white")  # Filled where it is significant.
    ax.scatter(centres, rows, edgecolors=list(colours), facecolors=faces, zorder=3)
    bounded = np.isfinite(effects["low"].to_numpy())
    lows, highs = (effects[end][bounded] for end in ("low", "high"))
    ax.hlines(rows[bounded], lows, highs, colors=list(colours[bounded]))
    for row in rows[~bounded]:
        ax.axhline(row, color=MUTED, linestyle=":")
    if not bounded.all():
        ax.set_xlabel(f"{label.removesuffix(')')}; dotted where unbounded)")
    return ax


def plot_study_sizes(results: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each method's mean size against its mean score, or its mean cost where that differs.

    The bars are standard errors over data sets, or over the folds of a single one, after taking out
    what each does to all methods alike.

    Parameters
    ----------
    results : pandas.DataFrame
        A study's results for one pool.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. If None, a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    sizes, costs = results["size"].astype(float), costs_in(results)
    unit = "Members" if is_just_size(costs, sizes) else "Mean cost of a row"
    ax = axes(ax, "Size against quality", unit, _score_name(results))
    return _lines(results.assign(size=costs), "requested", ax)


def plot_pool_sizes(results: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each method's mean score against the size of the pool, for pools that differ only in that."""
    sizes = results[results["method"] == "full"].groupby("pool")["size"].mean().astype(float)
    ax = axes(ax, "Pool size against quality", "Members in the pool", _score_name(results))
    _lines(results.assign(size=results["pool"].map(sizes)), "pool", ax).set_xticks(sizes.unique())
    return ax


def _score_name(results: Any) -> str:
    return text("Test " + " or ".join(dict.fromkeys(results.get("metric", ["score"]))))


def _lines(results: Any, step: str, ax: Axes) -> Axes:
    """A line for each method, through its mean size and score at each `step`."""
    units = ["dataset"] if results["dataset"].nunique() > 1 else ["repeat", "fold"]
    cells = results.groupby(["method", step, *units], sort=False)[["size", "score"]].mean()
    cells["gain"] = cells["score"] - cells.groupby(units)["score"].transform("mean")
    points = cells.groupby(["method", step], sort=False).agg(
        size=("size", "mean"), score=("score", "mean"), error=("gain", "sem")
    )
    lines, labels, looks = [], [], zip(itertools.cycle(COLOURS[:-1]), itertools.cycle("oD^p<h>"))
    for method, part in points.groupby("method", sort=False):
        part, is_baseline = part.sort_values("size"), method in BASELINES
        colour, marker = (DARK, BASELINES[method][1]) if is_baseline else next(looks)
        style: dict[str, Any] = {
            "color": colour,
            "marker": marker,
            "linestyle": ":" if is_baseline else "-",
        }
        lines += ax.plot(part["size"], part["score"], markersize=5, linewidth=1.2, **style)
        low, high = part["score"] - part["error"], part["score"] + part["error"]
        ax.vlines(part["size"], low, high, color=colour, linewidth=0.8)
        labels.append(text(heading(method), 30))
    log_sizes(ax)
    ax.legend(lines, labels, frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    return ax
