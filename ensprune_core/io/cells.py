"""From columns of text to numbers, where that is what they hold."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from ..values import EnspruneError
from .delimited import MISSING

_GROUPED = r"[-+]?[1-9]\d{{0,2}}(?:{group}\d{{3}})+(?:{point}\d+)?"
_DECIMAL_COMMA = r"[-+]?\d*,\d+(?:[eE][-+]?\d+)?"


def typed(cells: Any, separator: str, text: Collection[str] = ()) -> Any:
    """Convert each numeric column, except those named in `text`. Missing values become NaN."""
    cells = cells.mask(cells.isin(MISSING))
    numbers = {
        name: pd.to_numeric(cells[name], errors="coerce") for name in cells if name not in text
    }
    unread = [name for name in numbers if numbers[name].count() < cells[name].count()]
    tidy = {
        name: cells[name]
        .str.replace("\u2212", "-")
        .str.replace(r"(?<=\d)[ '\u00a0\u202f](?=\d{3})", "", regex=True)
        for name in unread
    }
    if unread and _has_decimal_commas(cells, tidy, separator):
        # A point can then only group thousands, also in columns that parsed as they stood.
        for name in numbers:
            column = tidy.get(name, cells[name]).dropna().astype(str)
            column = column.mask(
                column.str.fullmatch(_GROUPED.format(group=r"\.", point=",")),
                column.str.replace(".", "", regex=False),
            )
            numbers[name] = pd.to_numeric(column.str.replace(",", "."), errors="coerce").reindex(
                cells.index
            )
    else:
        for name, column in tidy.items():
            grouped = column.str.fullmatch(_GROUPED.format(group=",", point=r"\."), na=False)
            numbers[name] = pd.to_numeric(
                column.mask(grouped, column.str.replace(",", "")), errors="coerce"
            )
    return pd.DataFrame({name: _settled(cells[name], numbers.get(name)) for name in cells})


def _has_decimal_commas(cells: Any, tidy: dict[str, Any], separator: str) -> bool:
    """Whether commas in numbers are decimal marks. `1,234` alone could be either."""
    values = pd.concat(tidy.values()).dropna()
    grouped = values.str.fullmatch(_GROUPED.format(group=",", point=r"\."))
    decimal = values.str.fullmatch(_DECIMAL_COMMA)
    if (decimal & ~grouped).any() or values.str.fullmatch(r"[-+]?[\d.]+\.\d{3},\d+").any():
        everything = cells.stack().dropna().astype(str)
        pointed = everything.str.fullmatch(r"[-+]?\d*\.\d+") & ~everything.str.fullmatch(
            _GROUPED.format(group=r"\.", point=",")
        )
        if pointed.any():
            (line, name), value = pointed.idxmax(), everything[pointed].iloc[0]
            raise EnspruneError(
                f"The file writes decimals with commas, but line {line} has {value!r} in the "
                f"column {name!r}. Use one decimal mark throughout."
            )
        return True
    if (
        decimal.any()
        and separator != ","
        and not cells.stack().dropna().astype(str).str.fullmatch(r"[-+]?[\d,]*\.\d+").any()
    ):
        raise EnspruneError(
            f"Line {decimal.idxmax()} has {values[decimal].iloc[0]!r}, where the comma may mark "
            "decimals or thousands. Save the numbers with a decimal point and no grouping."
        )
    return False


def _settled(cells: Any, numbers: Any) -> Any:
    """The numbers if all cells are numbers, the text if few are, and otherwise an error."""
    if numbers is not None and np.isinf(numbers).any():
        line = np.isinf(numbers).idxmax()
        raise EnspruneError(
            f"Line {line} has {cells[line]!r} in the column {cells.name!r}. Give a finite number "
            "or leave it empty."
        )
    if numbers is None or numbers.count() == cells.count():
        return cells if numbers is None else numbers
    odd = cells[cells.notna() & numbers.isna()]
    units = odd.str.fullmatch(r"[$€£]\s?[-+]?[\d.,]+|[-+]?[\d.,]+\s?[%$€£]")
    if (numbers.count() > 0.7 * cells.count() and numbers.nunique() > 8) or (
        units.all() and odd.nunique() > 8
    ):
        raise EnspruneError(
            f"The column {cells.name!r} holds numbers, but line {odd.index[0]} has "
            f"{odd.iloc[0]!r}. Write a plain number, leave the cell empty, or drop the column."
        )
    return cells
