"""What the pictures share."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes


ACCENT, LIGHT, MUTED, DARK = "#0b6bcb", "#dfe3e8", "#9aa3ad", "#24292f"
#: After the accent, Okabe and Ito's, which readers who are colour-blind can tell apart.
COLOURS = (ACCENT, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")


def axes(ax: Axes | None, title: str, xlabel: str = "", ylabel: str = "") -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.figure(layout="constrained").add_subplot()
    ax.set_title(text(title, 70), loc="left", fontsize=11)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def text(name: object, width: int = 44) -> str:
    """A user's name as a label. Between dollar signs, matplotlib would read a formula."""
    return textwrap.fill(str(name)[:160], width).replace("$", r"\$")


def log_sizes(ax: Any) -> None:
    ax.set_xscale("log", base=2)
    ax.xaxis.set_major_formatter("{x:g}")
