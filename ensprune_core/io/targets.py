"""A file's target column as labels or values."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..values import Array, EnspruneError, warn
from .cells import Cells
from .sources import tidy

MOST_NUMERIC_CLASSES = 20
_INTEGER = r"0|-?[1-9]\d{0,17}"


def may_be_labels(cells: Cells, name: str, task: str | None) -> bool:
    """Whether the first rows leave it open that the spelling of the target matters."""
    first = cells.source.frame[name].astype(str)
    is_measured = (
        first.nunique() > 10 * MOST_NUMERIC_CLASSES and first.str.contains(r"\d[.,]\d").any()
    )
    return task == "classification" or (task is None and not is_measured)


def targets_of(cells: Cells, column: Any, task: str | None) -> tuple[Array, str]:
    """The targets and their task, from a column without gaps."""
    if task != "classification":
        values = cells.inferred(column)
        if task == "regression" and values.dtype.kind not in "biuf":
            values = pd.to_numeric(values.astype(object), errors="coerce")
        if task == "regression" and values.isna().any():
            raise EnspruneError(
                f"Regression needs numbers, but {column.name!r} holds "
                f"{column[values.isna()].iloc[0]!r}. Check --target and --task."
            )
        if task == "regression" or (values.dtype.kind in "iuf" and _is_quantity(values, column)):
            return values.to_numpy(float), "regression"
    codes, written = pd.factorize(column)
    labels = _labels(cells, list(written))
    classes = np.unique(labels).tolist()
    if len(classes) < 2 or len(classes) > max(MOST_NUMERIC_CLASSES, len(codes) / 2):
        raise EnspruneError(
            f"The target {column.name!r} has {len(classes)} distinct values in {len(codes)} rows, "
            "which are no classes to learn. Name the right column with --target."
        )
    warn_of_case("The labels", classes, "classes")
    return labels[codes], "classification"


def warn_of_case(what: str, values: list[Any], become: str) -> None:
    folded = pd.Series([str(value).casefold() for value in values])
    if alike := [v for v, twin in zip(values, folded.duplicated(keep=False), strict=True) if twin]:
        warn(f"{what} {alike[:6]} differ only by case. They stay distinct {become}.")


def _is_quantity(values: Any, written: Any) -> bool:
    """Numbers such as 007, or 1.1 beside 1.10, are codes."""
    distinct = values.drop_duplicates()
    has_fractions, n_values = bool((distinct % 1).any()), len(distinct)
    if written.dtype.kind == "O":
        spellings = {cell.strip() for cell in written.unique() if isinstance(cell, str)}
        if any(re.fullmatch(r"0\d+", cell) for cell in spellings) and not has_fractions:
            return False
        if n_values < len(spellings) <= MOST_NUMERIC_CLASSES:
            return False
    return has_fractions or n_values > MOST_NUMERIC_CLASSES


def _labels(cells: Cells, written: list[Any]) -> Array:
    """Whole numbers and booleans where those print as they were written, and otherwise text."""
    if all(isinstance(label, bool | np.bool_) for label in written):
        return np.array(written)
    text = [tidy(str(label)) for label in written]
    is_text = [isinstance(label, str) for label in written]
    if any(is_text) and cells.source.is_typed:
        return np.array(text)
    if all(re.fullmatch(_INTEGER, label) for label in text):
        return np.array(text).astype(np.int64)
    if not all(re.fullmatch(rf"({_INTEGER})([.,]0+)?|-?\d\.\d+e\+\d\d", label) for label in text):
        return np.array(text)
    numbers = np.array([float(label.replace(",", ".")) for label in text])
    if (numbers % 1).any():
        return np.array(text)
    return (
        numbers
        if all(is_text) and text == list(map(str, numbers.tolist()))
        else numbers.astype(np.int64)
    )
