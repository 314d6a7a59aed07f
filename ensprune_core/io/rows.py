"""The rows of a file that are data: no totals below them, and no second header among them."""

import functools
import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..values import EnspruneError, warn
from .cells import Cells
from .spellings import stripped

_TOTAL = re.compile(r"(?i)\b(total|sum|average|avg|mean|all\b|gesamt|totaal|som|[合总總][计計])")
#: Whole cells, which are quicker to look up in every row than a pattern is to match.
_TOTAL_CELLS = [
    spell(word) + end
    for word in ("total", "totals", "subtotal", "sub total", "grand total")
    for spell in (str.lower, str.capitalize, str.title, str.upper)
    for end in ("", ":")
]


def data_rows(cells: Cells, text: Collection[str], whole: bool = False) -> Iterator[Any]:
    """Frames of them. The columns `text` keep their spelling."""
    frames = functools.partial(cells.source.frames, text, cells.decimal or ".", whole)
    tail = None
    ended: Iterator[Any] = itertools.chain(frames(), [None])
    for frame, following in itertools.pairwise(ended):
        if cells.source.file is not None:
            _check_one_header(cells, frame)
            tail = pd.concat([tail, frame.tail(1000).dropna(how="all")]).tail(30)
            again = [frame] if whole else frames()
            if following is None and (row := _first_total(cells, tail, again)):
                place = cells.source.place(row, cells.source.names[0])
                cells.source.notes.append(f"Left out: the totals at {place}.")
                frame = frame.loc[: row - 1]
        yield frame


def all_rows(cells: Cells, text: Collection[str]) -> Any:
    """One frame. A column that turns to text late in the file is read again, as spelled."""
    (frame,) = data_rows(cells, text, whole=True)
    objects = frame.columns[frame.dtypes == np.dtype(object)]
    mixed = [n for n in objects if pd.api.types.infer_dtype(frame[n]).startswith("mixed")]
    if mixed and hasattr(cells.source, "sep"):
        (again,) = cells.source.frames([*text, *mixed], cells.decimal or ".", True)
        frame = again.loc[frame.index]
    if cells.source.file is not None:
        _check_no_totals(cells, frame)
    return frame


def labelled_rows(cells: Cells, frame: Any, target: str, labels: Collection[str] = ()) -> Any:
    """Without the rows that lack a target. `labels` are classes, even if spelled like a gap."""
    if (missing := cells.is_missing(frame[target], labels)).all():
        raise EnspruneError(f"It has no rows with a value for the target {target!r}.")
    if len(left_out := frame[missing].dropna(how="all")):
        warn(
            f"{len(left_out)} rows have no {target!r}, the first at "
            f"{cells.source.place(left_out.index[0], target)}. They are left out."
        )
    return frame[~missing] if missing.any() else frame


def _check_one_header(cells: Cells, frame: Any) -> None:
    names = [name for name in cells.source.names if name not in cells.source.unnamed][-2:]
    if len(names) == 2 and all(frame[name].dtype.kind == "O" for name in names):
        one, other = (frame[name].isin([name]) for name in names)
        rows = frame.index[one & other]
        if 0 < len(rows) == min(one.sum(), other.sum()):  # Else both are ordinary values too.
            place = cells.source.place(rows[0], names[0]).capitalize()
            raise EnspruneError(f"{place} repeats the header. Delete it.")


def _check_no_totals(cells: Cells, frame: Any) -> None:
    """Above or among the data, rows called Total are refused if their numbers stand out as sums."""
    for name in frame.columns[[dtype.kind == "O" for dtype in frame.dtypes]][:3]:
        values = frame[name].drop_duplicates()
        words = values[stripped(values).isin(_TOTAL_CELLS)]
        if len(words) and (is_total := frame[name].isin(words)).mean() < 0.5:
            numbers = frame.apply(cells.numbers_or_nan).abs()
            leads = (numbers[is_total].min() - numbers[~is_total].max()).dropna()
            if (leads > 0).mean() > 0.5:
                place = cells.source.place(is_total.idxmax(), name).capitalize()
                raise EnspruneError(f"{place} holds totals. Delete it, and any others.")


def _first_total(cells: Cells, tail: Any, all_frames: Iterable[Any]) -> int | None:
    """Last rows are totals where their numbers are the sums or the means of the rows above.

    Beside a word such as Total, one sum is enough. Without it, a long table needs all to be sums.
    """
    cells = cells if cells.decimal else Cells.of(cells.source, cells.source.names)
    written = pd.Series(tail.to_numpy(object).ravel(), dtype=object)
    numbers = cells.numbers_or_nan(written).to_numpy().reshape(tail.shape)
    words = [bool(_TOTAL.search(str(row))) for row in tail.to_numpy(object)[-3:].tolist()]
    # Sums stand out from the rows above. Only then is the whole file added up.
    is_large = abs(numbers[-1:]) > np.nanmax(abs(numbers[:-1]), axis=0, initial=1)
    counts_rows = (numbers[1:] == numbers[:-1] + 1).all(axis=0)
    n_large = (is_large & ~counts_rows).sum()
    if len(tail) < 3 or not (any(words) or 3 * n_large > np.isfinite(numbers[-1]).sum()):
        return None
    names = tail.columns[np.isfinite(numbers[-3:]).any(axis=0)]
    parts = (part[names].apply(cells.numbers_or_nan).agg(["sum", "count"]) for part in all_frames)
    sums, counts = np.sum(list(parts), axis=0) if len(names) else np.zeros((2, 0))
    for start in range(-3, 0):
        rows = numbers[start:, tail.columns.isin(names)]
        gaps = np.isnan(rows)
        total, count = sums - np.nansum(rows, axis=0), counts - (~gaps).sum(axis=0)
        is_sum = np.isclose(rows, total, rtol=1e-3) & (abs(rows) > 1) & (count > 1)
        is_mean = np.isclose(rows, total / count.clip(1), rtol=1e-3, atol=0.006) & (count > 1)
        beside_word = is_sum.any(axis=1) | (is_mean | gaps).all(axis=1)
        alone = (is_sum | gaps).all(axis=1) & (count.max(initial=0) >= 20)
        if (np.where(words[start:], beside_word, alone) & ~gaps.all(axis=1)).all():
            return int(tail.index[start])
    return None
