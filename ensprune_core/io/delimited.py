"""Delimited text as people save it: any common separator, with or without a header or a title."""

import collections
import csv
import io
import re
from typing import Any

import pandas as pd

from ..values import EnspruneError

MISSING = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<null>"})
_NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,' \u00a0\u202f]*|[.,]\d+)([eE][-+]?\d+)?")
_SAMPLE = 200


def read_delimited(text: str, header: bool | None) -> tuple[Any, str]:
    """The cells as a frame of text indexed by line number, and the separator."""
    text = re.sub(r"\A\"?sep=.\"?\r?\n", "\n", text)
    separator = _separator(text)
    rows = _rows(text, separator)
    if separator == "\t" and len(set(map(len, rows.values()))) > 1:
        # Doubled tabs are stray, not empty cells, if dropping them is what makes the rows equal.
        packed = {line: [cell for cell in row if cell] for line, row in rows.items()}
        rows = packed if len(set(map(len, packed.values()))) == 1 else rows
    return grid(rows, header), separator


def _rows(text: str, separator: str) -> dict[int, list[str]]:
    if separator == " ":
        text = text.replace("\t", " ")
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    rows = {}
    try:
        for row in reader:
            rows[reader.line_num] = [cell.strip() for cell in row]
    except csv.Error as error:
        raise EnspruneError(
            f"Line {reader.line_num} cannot be read: {error}. Look for an open quote."
        ) from error
    if separator == " ":
        rows = {line: [cell for cell in row if cell] for line, row in rows.items()}
    return {line: row for line, row in rows.items() if any(row)}


def _separator(text: str) -> str:
    """The first separator that splits nearly all of the first lines into as many cells."""
    sample = "\n".join(text[:1_000_000].splitlines()[:_SAMPLE])
    fits = {}
    for separator in "\t;,| ":
        widths = collections.Counter(map(len, _rows(sample, separator).values()))
        split = [count for width, count in widths.items() if width > 1]
        if 2 * sum(split) > widths.total():
            fits[separator] = max(split) / widths.total()
    if len(fits) > 1:
        fits.pop(" ", None)
    return next((s for s, fit in fits.items() if fit >= 0.9 * max(fits.values())), ",")


def grid(rows: dict[int, list[str]], header: bool | None) -> Any:
    """From numbered rows of cells to a frame: skip a title, check the widths, find the header."""
    if not rows:
        raise EnspruneError("The file has no rows.")
    width = collections.Counter(map(len, rows.values())).most_common(1)[0][0]
    lines = list(rows)
    while len(lines) > 2 and _is_title(rows[lines[0]], [rows[n] for n in lines[1:_SAMPLE]], width):
        del lines[0]
    for line in lines:
        if any(rows[line][width:]) or (len(rows[line]) < width and line != lines[0]):
            raise EnspruneError(
                f"Line {line} has {len(rows[line])} cells where most have {width}: "
                f"{rows[line][:6]}. Fix or remove that line."
            )
    first = rows[lines[0]]
    if len(first) < width:  # R leaves its row names without a heading; others end rows in a comma.
        trailing = not any(any(rows[line][len(first) :]) for line in lines)
        gap = [""] * (width - len(first))
        if not trailing and (len(gap) > 1 or any(map(is_number, first))):
            raise EnspruneError(
                f"Line {lines[0]} has {len(first)} cells where most have {width}. Fix that line."
            )
        rows = rows | {lines[0]: first + gap if trailing else gap + first}
    cells = pd.DataFrame([rows[line][:width] for line in lines], index=lines, dtype=object)
    cells = cells.loc[:, (cells != "").any()]
    cells.columns = list(map(str, range(cells.shape[1])))
    if not (_has_header(cells) if header is None else header):
        return cells
    names = [name or position for position, name in cells.iloc[0].items()]
    if repeated := [name for name, count in collections.Counter(names).items() if count > 1]:
        raise EnspruneError(f"Several columns are named {repeated[0]!r}. Rename one.")
    if (again := (cells.iloc[1:] == cells.iloc[0]).all(axis=1)).any() and header is None:
        raise EnspruneError(f"Line {again.idxmax()} repeats the header. Delete it.")
    return cells.iloc[1:].set_axis(names, axis=1)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _is_title(row: list[str], below: list[list[str]], width: int) -> bool:
    """A title has no numbers for cells, and is narrower than the table or mostly empty."""
    filled = [cell for cell in row if cell]
    if row[0].startswith("#") and len(row) != width:
        return True
    fullest = max(sum(map(bool, other)) for other in below)
    if any(map(is_number, filled[:1])) or fullest < 2:
        return False
    next_is_text = not any(map(is_number, below[0]))
    return (len(filled) == 1 and fullest > 2) or (
        next_is_text and (len(row) != width or 2 * len(filled) <= fullest)
    )


def _has_header(cells: Any) -> bool:
    """Text above a numeric column is a header. In all-text tables, so is a row of unique cells."""
    first, body = cells.iloc[0], cells.iloc[1:_SAMPLE]
    known = [[cell for cell in body[name] if cell not in MISSING] for name in body]
    numeric = [bool(column) and sum(map(is_number, column)) > 0.8 * len(column) for column in known]
    above = [cell for cell, is_numeric in zip(first, numeric, strict=True) if is_numeric]
    if any(cell not in MISSING and not is_number(cell) for cell in above):
        return True
    # pandas numbers the columns of an array, and people then add a named target.
    counted = [cell for cell in first if is_number(cell)]
    if len(counted) > 2 and counted == list(map(str, range(len(counted)))):
        return True
    # A column of few values never holds its own name.
    few = [
        name
        for name, column in zip(body, known, strict=True)
        if 0 < 4 * len(set(column)) <= len(column)
    ]
    texts = [name for name in few if not is_number(first[name]) and first[name] not in MISSING]
    novel = [first[name] not in set(cells[name].iloc[1:]) for name in texts]
    if first.str.lower().isin(["class", "target", "label"]).any():
        return True
    return all(novel) and (not above or len(novel) > 1)
