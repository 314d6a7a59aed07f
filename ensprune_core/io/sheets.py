"""The first visible sheet of an xlsx workbook."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ..values import EnspruneError
from .cells import NOT_CALCULATED
from .headers import first_rows, start_of
from .reading import Reading
from .sources import DataFile, Source


@attrs.frozen(eq=False, slots=False, kw_only=True)
class Sheet(Source):
    """Cells keep their types, and text may still spell a number."""

    cells: Any

    def frames(self, text: Collection[str], decimal: str, whole: bool) -> Iterator[Any]:
        yield self.cells.set_axis(self.head.columns, axis=1).reset_index(drop=True)

    def place(self, row: int, name: str) -> str:
        from openpyxl.utils import get_column_letter

        column = self.cells.columns[self.head.columns.get_loc(name)]
        return f"cell {get_column_letter(column + 1)}{self.cells.index[row] + 1}"


def open_sheet(file: DataFile, reading: Reading, known: Sequence[str]) -> Sheet:
    # pandas would read a formula's error as a missing value.
    with _first_sheet(file, read_only=True, data_only=True) as sheet:
        sheet.reset_dimensions()
        found = [{j: v for j, v in enumerate(row) if v is not None} for row in sheet.values]
    if not len(filled := pd.DataFrame(found, dtype=object).dropna(how="all")):
        raise EnspruneError("The first sheet has no rows.")
    cells = filled.reindex(index=_spanning(filled.index), columns=_spanning(filled.columns))
    if (cells := cells.astype(object)).isna().any(axis=None):
        with _first_sheet(file) as sheet:
            _fill_false_gaps(cells, sheet)
    rows = (
        (number, ["" if pd.isna(cell) else str(cell).strip() for cell in row])
        for number, *row in cells.itertuples()
    )
    skipped, layout = start_of(first_rows(rows), reading, known)
    return Sheet(file=file, reading=reading, cells=cells.loc[skipped:], **layout)


@contextlib.contextmanager
def _first_sheet(file: DataFile, **options: bool) -> Iterator[Any]:
    import openpyxl

    try:
        with file.open() as raw:
            sheets = openpyxl.load_workbook(raw, **options).worksheets
            yield min(sheets, key=lambda sheet: sheet.sheet_state != "visible")
    except Exception as error:  # A zip, and the XML in it, fail in many ways.
        raise EnspruneError(f"It is damaged, or no xlsx workbook ({error}).") from error


def _spanning(positions: Any) -> range:
    return range(positions.min(), positions.max() + 1)


def _fill_false_gaps(cells: Any, sheet: Any) -> None:
    """Rows share a merged cell's value, and a formula that a script wrote has no result yet.

    A row with no number of its own, such as one of totals, may do without its results.
    """
    rows = cells.dropna(how="all").index
    for span in sheet.merged_cells.ranges:
        if (top := span.min_row - 1) in rows and (left := span.min_col - 1) in cells:
            cells.loc[rows[(rows > top) & (rows < span.max_row)], left] = cells.at[top, left]
    written = ((sheet.cell(i + 1, j + 1) for j in cells) for i in cells.index)
    kinds = np.array([["" if c.value is None else c.data_type for c in row] for row in written])
    if cells.isna().to_numpy()[kinds == "f"].all():
        cells[(kinds == "f") & (kinds == "n").any(axis=1, keepdims=True)] = NOT_CALCULATED
