"""Finding the table in a file's first rows: below any title, with or without a header."""

import collections
import re
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from ..values import EnspruneError
from ..values.columns import folded_name
from .reading import Reading
from .spellings import MISSING, tidy

TARGET_NAMES = ("class", "target", "label")
_TRUTH = ("y", "y_true", "truth", "true", "actual", "true_label", "ground_truth", "labels")
#: What the targets are called beside predictions.
TRUTH_NAMES = (*_TRUTH, *TARGET_NAMES)
_is_number = re.compile(r"[-+\u2212(]?(\d[\d.,'\s]*|[.,]\d+)([eE][-+]?\d+)?[-)]?").fullmatch
_is_whole = re.compile(r"-?\d+").fullmatch
#: Rows of cells, by their position in the file.
Rows = dict[int, list[str]]


def first_rows(rows: Iterable[tuple[int, list[str]]]) -> Rows:
    """The rows that settle the layout: a thousand, or as few as thirty if they are long."""
    first = {}
    for number, row in rows:
        first[number] = row
        if len(first) >= min(1000, max(30, 10_000 / (len(row) + 1))):
            break
    return first


def start_of(rows: Rows, reading: Reading, known: Sequence[str]) -> tuple[int, dict[str, Any]]:
    """How many rows stand above the data, and the fields of a `Source` that describe its columns.

    `known` are the names of a model's columns, which settle where the header is.
    """
    if not (filled := {number: row for number, row in rows.items() if any(row)}):
        raise EnspruneError("The file has no rows.")
    width = collections.Counter(map(len, filled.values())).most_common(1)[0][0]
    numbers, header = list(filled), reading.header
    if header is not False and (at := _row_of_names(filled, known, width)) is not None:
        numbers, header = numbers[numbers.index(at) :], True
    else:
        while len(numbers) > 2 and _is_title([filled[n] for n in numbers], width):
            del numbers[0]
    first, *body = (filled[number] for number in numbers)
    first = first[1:] if first[0] == "#" and len(first) == width + 1 else first  # As numpy writes.
    for number in numbers[1:]:
        check_width(number, filled[number], width)
    if not any(any(row[len(first) :]) for row in body):  # The rows end in a separator.
        first = first + [""] * (width - len(first))
    elif 1 < len(first) == width - 1 and not any(map(_is_number, first)):
        first = ["", *first]  # R gives its row names no heading.
    check_width(numbers[0], first, width)
    first, body, skipped = first[:width], [row[:width] for row in body], numbers[0] + 1
    if not (header := _has_header(first, body, reading.target) if header is None else header):
        # Empty rows at the very top are data, and below a title they are part of it.
        skipped = min(rows) if numbers[0] == min(filled) else numbers[0]
        first, body = [""] * width, [first, *body]
    # Beside the numbers that pandas gives an array's columns, its index is called as pandas does.
    headings = set(first)
    numbered = (f"Unnamed: {j}" if str(j) in headings else str(j) for j in range(width))
    names = [tidy(name) or other for name, other in zip(first, numbered, strict=True)]
    if repeated := [name for name, count in collections.Counter(names).items() if count > 1]:
        raise EnspruneError(f"Several columns are named {repeated[0]!r}. Rename one.")
    return skipped, {
        "head": pd.DataFrame(body, columns=names, dtype=object),
        "is_typed": False,
        "unnamed": {name for name, heading in zip(names, first, strict=True) if not heading},
        "index": names[: next((position for position, name in enumerate(first) if name), 0)],
    }


def _row_of_names(rows: Rows, known: Sequence[str], width: int) -> int | None:
    """The number of the row that holds all the `known` names, if that makes it the header."""
    numbers, wanted = list(rows), set(map(folded_name, known))
    named = (n for n in numbers[:30] if wanted <= set(map(folded_name, rows[n])))
    if not all(map(_is_number, wanted)):
        return next(named, None)
    # A row may hold names that are numbers too, such as years, but hardly the first row alone.
    are_positions = wanted <= set(map(str, range(width)))
    is_alone = not are_positions and len(numbers) > 1 and list(named) == numbers[:1]
    return numbers[0] if is_alone else None


def check_width(number: int, row: list[str], width: int) -> None:
    if len(row) != width and any(row if len(row) < width else row[width:]):
        raise EnspruneError(
            f"Line {number + 1} has {len(row)} cells where most have {width}: "
            f"{[cell[:40] for cell in row[:6]]}. Fix or remove that line, or pass --sep."
        )


def _is_title(rows: list[list[str]], width: int) -> bool:
    """The first row is a title if it is text, and narrower than the table or mostly empty."""
    row, *below = rows
    filled, fullest = list(filter(None, row)), max(sum(map(bool, other)) for other in below)
    if row[0].startswith("#") and len(row) != width:
        return True
    at = row.index(filled[0])
    is_gappy_data = len(row) == width and any(other[at : at + 1] == filled[:1] for other in below)
    if _is_number(filled[0]) or fullest < 2 or is_gappy_data:
        return False
    next_is_text = not any(map(_is_number, below[0]))
    return (len(filled) == 1 and fullest > 2) or (
        next_is_text and (len(row) != width or 2 * len(filled) <= fullest)
    )


def _are_from_pandas(first: list[str], body: list[list[str]]) -> bool:
    """Whether a row holds headings that are no words, as pandas writes them for an array.

    Those are the columns' positions, nothing above the index, or classes above probabilities.
    """
    counted = {j: cell for j, cell in enumerate(first) if _is_number(cell)}
    if len(counted) > 2 and list(counted.values()) == list(map(str, range(len(counted)))):
        return True
    if len(first) > 1 and not first[0] and [row[0] for row in body[:3]] == ["0", "1", "2"]:
        return True
    are_labels = first == ["0"] or len(set(filter(_is_whole, counted.values()))) == len(counted) > 1
    below = (row[j] for row in body for j in counted)
    return are_labels and len(body) > 4 and all(_is_number(c) and not _is_whole(c) for c in below)


def _has_header(first: list[str], body: list[list[str]], target: object) -> bool:
    """Text above a numeric column is a header. So are words that their columns never repeat."""
    counted = list(filter(_is_number, first))
    if _are_from_pandas(first, body[:200]):
        return True
    if not body:
        return not counted
    if any(cell.lower() in TARGET_NAMES for cell in first):
        return True
    novel: list[str] = []
    repeated: list[str] = []
    has_numbers = bool(counted)
    for cell, *column in zip(first, *body[:200], strict=True):
        own = [value for value in column if value not in MISSING]
        is_word = cell not in MISSING and not _is_number(cell)
        if own and sum(map(bool, map(_is_number, own))) > 0.8 * len(own):
            if is_word:
                return True
            has_numbers = True
        elif is_word and 0 < 4 * len(set(own)) <= len(own):
            (repeated if cell in own else novel).append(cell.lower())
    if has_numbers:
        return len(novel) > 1 and not repeated
    # A column of few values seldom holds its own name, though members may be called like labels.
    names_target = any(name in (*TRUTH_NAMES, str(target or "").lower()) for name in novel)
    return not repeated or len(novel) > len(repeated) or names_target
