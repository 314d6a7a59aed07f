"""Matching a file's cells with the categories that a model knows."""

import collections
import re
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ..values import Column, EnspruneError, warn
from .cells import BOOLEANS, MISSING, Cells
from .sources import tidy
from .times import is_time

_FROM_PYTHON = "Prune it in Python on a data frame, and use the model that `save` writes."


@attrs.define(eq=False)
class Categories:
    """One column's known values, and a count of the cells so far that held others.

    An encoder gets an unknown value as it is, and a booster a missing value in its place.
    """

    known: list[Any]
    is_coded: bool
    gap: Any
    cells: Cells
    n_filled: int = 0
    unknown: collections.Counter[Any] = attrs.Factory(collections.Counter)

    @classmethod
    def of(cls, column: Column, cells: Cells, first_rows: Any) -> "Categories":
        listed, is_coded = list(column.categories or ()), column.dtype == "category"
        known = [value for value in listed if value is not None]
        if not is_coded or len(known) == len(listed):
            return cls(known, is_coded, np.nan if len(known) == len(listed) else None, cells)
        # The names that the library lost are the last ones, which the file can supply.
        others = sorted(set(cells.text(first_rows).dropna()) - set(map(tidy, known)))
        if len(known) + len(others) != len(listed):
            raise EnspruneError(
                f"The model's file has lost {len(listed) - len(known)} categories of the column "
                f"{first_rows.name!r}, as XGBoost does with text that is not ASCII. {_FROM_PYTHON}"
            )
        return cls(known + others, is_coded, np.nan, cells)

    def read(self, written: Any) -> Any:
        texts = [value for value in self.known if isinstance(value, str)]
        by_text = {tidy(str(value)): value for value in self.known} | {text: text for text in texts}
        by_value = {value_of(value): value for value in self.known if not isinstance(value, str)}
        written = self.cells.times(written) if any(map(is_time, by_value)) else written
        codes, values = pd.factorize(written)
        found = []
        for value, count in zip(values, np.bincount(codes[codes >= 0]).tolist(), strict=True):
            spellings = (str(value), tidy(str(value)), _spelled(value))
            if spelling := next((text for text in spellings if text in by_text), None):
                found.append(by_text[spelling])
            elif value_of(value) in by_value:
                found.append(by_value[value_of(value)])
            elif spellings[1] in MISSING and not (spellings[1] and self.cells.source.is_typed):
                found.append(by_text.get("", self.gap) if not spellings[1] else self.gap)
                continue
            else:
                self.unknown[value] += count
                # An encoder refuses a mixture of types.
                found.append(
                    np.nan if self.is_coded else spellings[1] if texts else value_of(value)
                )
            self.n_filled += count
        empty = self.gap if self.cells.source.is_typed else by_text.get("", self.gap)
        column = pd.Series([*found, empty], dtype=object).take(codes).set_axis(written.index)
        if self.is_coded:
            return column.astype(pd.CategoricalDtype(self.known))
        return column if texts or self.gap is None else column.infer_objects()

    def warn_of_unknown(self, name: str) -> None:
        if 2 * self.unknown.total() > self.n_filled:
            warn(
                f"The model does not know {self.unknown.total()} of the {self.n_filled} values in "
                f"the column {name!r}, such as {self.unknown.most_common(1)[0][0]!r}. It knows "
                f"{self.known[:5]}{' and others' * (len(self.known) > 5)}. Check their spelling."
            )


def value_of(cell: Any) -> Any:
    """The number, boolean or time that a cell is or spells, and else the cell."""
    if not isinstance(cell, str):
        return pd.Timestamp(cell) if is_time(cell) else cell
    text = cell.strip().lower()
    if re.fullmatch(r"[-+]?\d+", text):
        return int(text)
    is_decimal = re.fullmatch(r"[-+]?\d*[.,]\d+(e[-+]?\d+)?", text)
    return float(text.replace(",", ".")) if is_decimal else BOOLEANS.get(text, cell)


def labels_of(texts: list[str]) -> list[Any]:
    """As numbers if all are plainly written ones, and else as they are."""
    values = list(map(value_of, texts))
    is_plain = all(
        str(v) == t and not isinstance(v, str) for v, t in zip(values, texts, strict=True)
    )
    return values if is_plain else texts


def as_strings(written: Any, may_be_boolean: bool) -> Any:
    """For a model that hashes its categories: no missing value, and 1 and 0 for booleans."""
    codes, values = pd.factorize(written)
    texts = [tidy(_spelled(value)) for value in values]
    if may_be_boolean and all(text.lower() in BOOLEANS for text in texts):
        texts = [str(int(BOOLEANS[text.lower()])) for text in texts]
    return pd.Series([*texts, ""], dtype=object).take(codes).set_axis(written.index)


def as_codes(column: Any) -> Any:
    """For a categorical feature whose categories the model's file does not record."""
    cause = f"The model's file does not record the categories of the column {column.name!r}"
    if column.dtype.kind not in "iuf":
        raise EnspruneError(f"{cause}, and their order decides the predictions. {_FROM_PYTHON}")
    warn(f"{cause}, so its numbers are taken as their codes, counted from 0.")
    return column


def _spelled(value: Any) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
