"""Frames as text, Markdown, LaTeX and HTML, with users' names kept as text."""

import collections
import html
import math
import re
from collections.abc import Callable
from typing import Any

import pandas as pd

_DECIMALS = {"size": 1, "rank": 2, "p_better": 2, "p_equivalent": 2, "p_worse": 2}
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "∞": r"$\infty$",
}


class Bold(str):
    """A cell to print in bold."""


def _written(frame: Any, escaped: Callable[[str], str], bold: str = "{}") -> Any:
    """A frame of text, with numbers rounded for reading, for one of pandas' writers.

    `attrs["headings"]` may give a heading for each column.
    """

    def shown(column: str, value: Any) -> str:
        if pd.isna(value):
            return ""
        if not isinstance(value, float):
            return " ".join(str(value).split())
        if math.isinf(value):
            return "-∞" if value < 0 else "∞"
        if column in ("p", "p_holm", "seconds"):
            return f"{value:.2g}" if value < 100 else f"{value:.0f}"
        if column not in _DECIMALS and 0 < largest[column] < 1e-3:
            return f"{value + 0:.3g}"
        return f"{value + 0:.{_DECIMALS.get(column, 4)}f}"

    def cell(column: str, value: Any) -> str:
        return (bold if isinstance(value, Bold) else "{}").format(escaped(shown(column, value)))

    names, headings = list(map(str, frame.columns)), frame.attrs.get("headings", {})
    largest = collections.defaultdict(float, frame.select_dtypes(float).abs().max().rename(str))
    rows = [list(map(cell, names, row)) for row in frame.itertuples(index=False)]
    return pd.DataFrame(rows, columns=[escaped(headings.get(n, n)) for n in names], dtype=object)


def _sides(frame: Any) -> list[str]:
    """Numbers align right, and so do the columns of text that `attrs["numbers"]` lists."""
    listed = frame.attrs.get("numbers", ())
    return ["right" if t.kind in "iuf" or n in listed else "left" for n, t in frame.dtypes.items()]


def as_text(frame: Any) -> str:
    """Aligned columns that are never wrapped or cut, whatever the terminal's width."""
    text = _written(frame, lambda cell: "".join(filter(str.isprintable, cell)))
    lines = pd.DataFrame([text.columns.tolist(), *text.to_numpy().tolist()], dtype=object)
    # pandas aligns right, one space apart.
    for (position, column), side in zip(lines.items(), _sides(frame), strict=True):
        lines[position] = column.str.ljust(column.str.len().max() * (side == "left")) + " "
    return re.sub("(?m) +$", "", lines.to_string(index=False, header=False))


def as_markdown(frame: Any) -> str:
    text = _written(frame, lambda cell: re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", cell), "**{}**")
    aligned = {"colalign": _sides(frame), "disable_numparse": True} if len(text) else {}
    return re.sub(" +", " ", text.to_markdown(index=False, **aligned)) + "\n"


def as_latex(frame: Any) -> str:
    """A tabular for the booktabs package."""

    def escaped(cell: str) -> str:
        text = re.sub(r"[\\~^<>|\[\]*&%$#_{}±∞]", lambda m: _LATEX.get(m[0], "\\" + m[0]), cell)
        return re.sub(r"^-(?=\d|\$)", "$-$", text)

    columns = "".join(side[0] for side in _sides(frame))
    text = _written(frame, escaped, r"\textbf{{{}}}")
    return str(text.to_latex(index=False, escape=False, column_format=columns))


def as_html(frame: Any) -> str:
    text, sides = _written(frame, html.escape, "<b>{}</b>"), _sides(frame)
    aligned = [f'<div class="{side}">{{}}</div>'.format for side in sides]
    text.columns = [align(heading) for align, heading in zip(aligned, text.columns, strict=True)]
    return str(text.to_html(index=False, escape=False, border=0, formatters=aligned))
