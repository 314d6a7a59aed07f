"""Frames as Markdown and LaTeX, with users' names kept as text."""

import re
from typing import Any

import pandas as pd

_DECIMALS = {"size": 1, "rank": 2}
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
}


def cells(frame: Any) -> list[list[str]]:
    """The header and each row as text, with numbers rounded for reading."""

    def shown(column: str, value: Any) -> str:
        if pd.isna(value):
            return ""
        if not isinstance(value, float):
            return " ".join(str(value).split())
        if column in ("p", "p_holm", "seconds"):
            return f"{value:.2g}" if value < 100 else f"{value:.0f}"
        return f"{value + 0:.{_DECIMALS.get(column, 4)}f}"

    header = list(map(str, frame.columns))
    return [header, *(list(map(shown, header, row)) for row in frame.itertuples(index=False))]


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
    header, *rows = (
        [re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", cell) for cell in row] for row in cells(frame)
    )
    rule = ["---:" if right else "---" for right in number_columns(frame)]
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])


def as_latex(frame: Any) -> str:
    """A tabular for the booktabs package."""

    def line(row: list[str]) -> str:
        escaped = (
            re.sub(r"[\\~^<>|\[\]*&%$#_{}]", lambda m: _LATEX.get(m[0], "\\" + m[0]), c)
            for c in row
        )
        return " & ".join(escaped) + r" \\"

    header, *rows = map(line, cells(frame))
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
