"""Frames as Markdown and LaTeX, with users' names kept as text."""

import collections
import math
import re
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


def cells(frame: Any) -> list[list[str]]:
    """The header and each row as text, with numbers rounded for reading.

    `attrs["headings"]` may give a heading for each column.
    """

    def shown(column: str, value: Any) -> str:
        if pd.isna(value):
            return ""
        if not isinstance(value, float):
            return value if isinstance(value, Bold) else " ".join(str(value).split())
        if math.isinf(value):
            return "-∞" if value < 0 else "∞"
        if column in ("p", "p_holm", "seconds"):
            return f"{value:.2g}" if value < 100 else f"{value:.0f}"
        if column not in _DECIMALS and 0 < largest[column] < 1e-3:
            return f"{value + 0:.3g}"
        return f"{value + 0:.{_DECIMALS.get(column, 4)}f}"

    names, headings = list(map(str, frame.columns)), frame.attrs.get("headings", {})
    largest = collections.defaultdict(float, frame.select_dtypes(float).abs().max().rename(str))
    rows = (list(map(shown, names, row)) for row in frame.itertuples(index=False))
    return [[headings.get(name, name) for name in names], *rows]


def number_columns(frame: Any) -> list[bool]:
    """Which columns align right: numbers, and those of text that `attrs["numbers"]` lists."""
    listed = frame.attrs.get("numbers", ())
    return [dtype.kind in "iuf" or name in listed for name, dtype in frame.dtypes.items()]


def as_text(frame: Any) -> str:
    """Aligned columns that are never wrapped or cut, whatever the terminal's width."""
    rows = [["".join(filter(str.isprintable, cell)) for cell in row] for row in cells(frame)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = [">" if right else "<" for right in number_columns(frame)]
    layout = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    return "\n".join(layout.format(*row).rstrip() for row in rows)


def as_markdown(frame: Any) -> str:
    def escaped(cell: str) -> str:
        text = re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", cell)
        return f"**{text}**" if isinstance(cell, Bold) else text

    header, *rows = (list(map(escaped, row)) for row in cells(frame))
    rule = ["---:" if right else "---" for right in number_columns(frame)]
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])


def as_latex(frame: Any) -> str:
    """A tabular for the booktabs package."""

    def escaped(cell: str) -> str:
        text = re.sub(r"[\\~^<>|\[\]*&%$#_{}±∞]", lambda m: _LATEX.get(m[0], "\\" + m[0]), cell)
        text = re.sub(r"^-(?=\d|\$)", "$-$", text)
        return rf"\textbf{{{text}}}" if isinstance(cell, Bold) else text

    header, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in cells(frame))
    columns = "".join("r" if right else "l" for right in number_columns(frame))
    return "\n".join(
        [
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            header,
            r"\midrule",
            *rows,
            r"\bottomrule",
            r"\end{tabular}",
            "",
        ]
    )
