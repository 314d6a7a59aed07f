"""Finding the table in a file's first rows: below any title, with or without a header."""

import collections
from collections.abc import Sequence
from typing import Any

import attrs
import pandas as pd

from ..values import EnspruneError
from .cells import MISSING, is_number
from .sources import tidy

#: The first rows of cells, by the number of their last line.
Rows = dict[int, list[str]]


@attrs.frozen(eq=False)
class Start:
    """How a table starts: after the line `skipped`, with these columns and these first rows."""

    skipped: int
    sample: Any
    unnamed: list[str]
    has_header: bool


def start_of(rows: Rows, header: bool | None, known: Sequence[str] = ()) -> Start:
    """`known` are the names of a model's columns, which settle where the header is."""
    filled = {line: row for line, row in rows.items() if any(row)}
    if not filled:
        raise EnspruneError("The file has no rows.")
    width = collections.Counter(map(len, filled.values())).most_common(1)[0][0]
    lines = list(filled)
    if header is not False and (line := line_of_names(filled, known)):
        lines, header = lines[lines.index(line) :], True
    else:
        while len(lines) > 2 and _is_title(filled[lines[0]], [filled[n] for n in lines[1:]], width):
            del lines[0]
    first, body = filled[lines[0]], [filled[line] for line in lines[1:]]
    for line in lines[1:]:
        check_width(line, filled[line], width)
    if len(first) < width:  # R leaves its row names without a heading; others end rows in a comma.
        gap = [""] * (width - len(first))
        if not any(any(row[len(first) :]) for row in body):
            first = first + gap
        elif len(gap) == 1 and not any(map(is_number, first)):
            first = gap + first
    check_width(lines[0], first, width)
    first, body, positions = (
        first[:width],
        [row[:width] for row in body],
        list(map(str, range(width))),
    )
    if not (_has_header(first, body) if header is None else header):
        # Empty rows at the very top are data, and below a title they are part of it.
        skipped = 0 if lines[0] == min(filled) else lines[0] - 1
        return Start(
            skipped, pd.DataFrame([first, *body], columns=positions, dtype=object), positions, False
        )
    names = [tidy(name) or position for name, position in zip(first, positions, strict=True)]
    if repeated := [name for name, count in collections.Counter(names).items() if count > 1]:
        raise EnspruneError(f"Several columns are named {repeated[0]!r}. Rename one.")
    unnamed = [position for name, position in zip(first, positions, strict=True) if not name]
    return Start(lines[0], pd.DataFrame(body, columns=names, dtype=object), unnamed, True)


def line_of_names(rows: Rows, known: Sequence[str]) -> int | None:
    """The line that holds all these names. Numbers are no evidence, as a row may hold them too."""
    wanted = {tidy(name).replace(" ", "_") for name in known}
    if all(map(is_number, wanted)):
        return None
    found = (n for n, row in rows.items() if wanted <= {tidy(c).replace(" ", "_") for c in row})
    return next(found, None)


def check_width(line: int, row: list[str], width: int) -> None:
    if len(row) < width or any(row[width:]):
        raise EnspruneError(
            f"Line {line} has {len(row)} cells where most have {width}: {row[:6]}. Fix or remove "
            "that line."
        )


def _is_title(row: list[str], below: list[list[str]], width: int) -> bool:
    """A title has no numbers for cells, and is narrower than the table or mostly empty."""
    filled = [cell for cell in row if cell]
    if row[0].startswith("#") and len(row) != width:
        return True
    fullest = max(sum(map(bool, other)) for other in below)
    if is_number(filled[0]) or fullest < 2:
        return False
    if len(row) == width and any(
        other[row.index(filled[0])] == filled[0] for other in below if len(other) == width
    ):
        return False  # A row of data with many gaps.
    next_is_text = not any(map(is_number, below[0]))
    return (len(filled) == 1 and fullest > 2) or (
        next_is_text and (len(row) != width or 2 * len(filled) <= fullest)
    )


def _has_header(first: list[str], body: list[list[str]]) -> bool:
    """Text above a numeric column is a header. In all-text tables, so is a row of unique cells."""
    # pandas numbers the columns of an array, and people then add a named target.
    counted = [cell for cell in first if is_number(cell)]
    if len(counted) > 2 and counted == list(map(str, range(len(counted)))):
        return True
    if not body:
        return not counted
    columns = [
        [cell for cell in column if cell not in MISSING] for column in zip(*body[:200], strict=True)
    ]
    pairs = list(zip(first, columns, strict=True))
    above = [cell for cell, own in pairs if own and sum(map(is_number, own)) > 0.8 * len(own)]
    if any(cell not in MISSING and not is_number(cell) for cell in above):
        return True
    if any(cell.lower() in ("class", "target", "label") for cell in first):
        return True
    # A column of few values never holds its own name.
    novel = [
        cell not in own
        for cell, own in pairs
        if 0 < 4 * len(set(own)) <= len(own) and not is_number(cell) and cell not in MISSING
    ]
    return all(novel) and (not (above or counted) or len(novel) > 1)
