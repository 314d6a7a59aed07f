"""Pictures of a study."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .style import ACCENT, DARK, MUTED, axes, log_sizes, text

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _rows(ax: Any, labels: Any) -> Any:
    """One row a label, from the top down."""
    rows = np.arange(len(labels))
    ax.set_yticks(rows, [text(label, 60) for label in labels], fontsize=8)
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
    ax = axes(ax, f"Mean ranks; the critical difference is {critical_difference:.2f}")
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
            f"{text(label, 30)} ({rank:.2f})",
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
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.spines["top"].set_visible(True)
    return ax


def plot_ablation(effects: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each method's paired difference from a reference, with its interval.

    Parameters
    ----------
    effects : pandas.DataFrame
        What `versus` of a summary returned.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. If None, a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    against = text(effects["against"].iloc[0])
    ax = axes(ax, "Effects, with 95% intervals", f"score less that of {against}")
    rows, centres = _rows(ax, effects["method"]), effects.get("estimate", effects["difference"])
    colours = np.where((effects["low"] > 0) | (effects["high"] < 0), ACCENT, MUTED)
    ax.axvline(0, color=DARK, linewidth=0.8)
    ax.scatter(centres, rows, color=colours, zorder=3)
    bounded = np.isfinite(effects["low"].to_numpy())
    lows, highs = (effects[end][bounded] for end in ("low", "high"))
    ax.hlines(rows[bounded], lows, highs, colors=list(colours[bounded]))
    for row in rows[~bounded]:
        ax.axhline(row, color=MUTED, linestyle=":")
    if not bounded.all():
        ax.set_xlabel(f"{ax.get_xlabel()}\nDotted: too few data sets differ to bound the effect.")
    return ax


def plot_study_sizes(results: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each method's mean size against its mean score.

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
    by_size = results.astype({"size": float}).groupby(["method", "requested"], sort=False)
    ax = axes(ax, "Size against quality", "members", _score_name(results))
    return _lines(by_size[["size", "score"]].mean(), ax)


def plot_pool_sizes(results: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each method's mean score against the size of the pool, for pools that differ only in that."""
    sizes = results[results["method"] == "full"].groupby("pool")["size"].mean().astype(float)
    by_pool = results.assign(size=results["pool"].map(sizes)).groupby(
        ["method", "pool"], sort=False
    )
    ax = axes(ax, "Pool size against quality", "members in the pool", _score_name(results))
    _lines(by_pool[["size", "score"]].mean(), ax).set_xticks(sizes.unique())
    return ax


def _score_name(results: Any) -> str:
    return text("test " + " or ".join(dict.fromkeys(results.get("metric", ["score"]))))


def _lines(means: Any, ax: Axes) -> Axes:
    baselines = {"full": "*", "first-k": "s", "random-k": "x", "best-single": "v"}
    baselines["full-retrained"] = "P"
    lines, labels = [], []
    for i, (method, part) in enumerate(means.groupby("method", sort=False)):
        part = part.sort_values("size")
        look: dict[str, Any] = (
            {"color": DARK, "marker": baselines[method], "linestyle": ":"}
            if method in baselines
            else {"color": f"C{i % 10}", "marker": "oD^"[i // 10 % 3]}
        )
        lines += ax.plot(part["size"], part["score"], **look)
        labels.append(text(method))
    log_sizes(ax)
    ax.legend(lines, labels, frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    return ax
