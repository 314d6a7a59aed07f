"""A file's target column as labels or values."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..values import Array, EnspruneError
from .cells import Cells
from .sources import Source
from .spellings import folded, other_spellings, tidy

MOST_NUMERIC_CLASSES = 20
_INTEGER = r"0|-?[1-9]\d{0,17}"


def may_be_labels(source: Source, name: str) -> bool:
    """Whether the first rows leave it open that the spelling of the target matters."""
    first, task = source.head[name].head(1000).astype(str), source.reading.task
    is_measured = first.nunique() > 200 and first.str.contains(r"\d[.,]\d").any()
    return task == "classification" or (task is None and not is_measured)


def targets_of(cells: Cells, column: Any, task: str | None) -> tuple[Array, str]:
    """The targets and their task, from a column without gaps."""
    codes, written = pd.factorize(column)
    if task != "classification":
        values = cells.inferred(column)
        if task == "regression" and values.dtype.kind not in "biuf":
            values = cells.numbers_or_nan(column)
        if task == "regression" and values.hasnans:
            raise EnspruneError(
                f"Regression needs numbers, but {column.name!r} holds "
                f"{column[values.isna()].iloc[0]!r}. Check --target and --task."
            )
        if task == "regression" or (values.dtype.kind in "iuf" and _is_quantity(values, written)):
            return values.to_numpy(float), "regression"
    labels = _labels(cells, list(written))
    if labels.dtype.kind == "U":
        others = in_one_spelling(cells.source, pd.Series(labels, name=column.name).take(codes))
        labels = np.array([others.get(label, label) for label in labels.tolist()])
    classes = np.unique(labels).tolist()
    if len(classes) < 2 or len(classes) > max(MOST_NUMERIC_CLASSES, len(codes) / 2):
        raise EnspruneError(
            f"The target {column.name!r} has {len(classes)} distinct values in {len(codes)} rows, "
            "which are no classes to learn. Name the right column with --target."
        )
    # An alphabet has many such pairs, and a hand that slips makes few.
    pairs = len(classes) - len({folded(str(label)) for label in classes})
    if 0 < pairs <= 5 and cells.source.reading.match_case is None:
        raise EnspruneError(
            f"Among the labels {classes[:12]}, those that differ only by case may be one class or "
            "two. Pass --ignore-case or --match-case."
        )
    return labels[codes], "classification"


def in_one_spelling(source: Source, column: Any) -> dict[str, str]:
    """`other_spellings`, with a note for the user."""
    if others := other_spellings(column, source.reading.match_case):
        pairs = ", ".join(f"{text!r} as {usual!r}" for text, usual in list(others.items())[:3])
        source.notes.append(f"In {column.name}: {pairs}{' and more' * (len(others) > 3)}.")
    return others


def _is_quantity(values: Any, written: Any) -> bool:
    """Numbers such as 007, or 1.1 beside 1.10, are codes. 2 beside 2.0 or +2 is one number."""
    distinct = values.drop_duplicates()
    has_fractions, n_values = bool((distinct % 1).any()), len(distinct)
    texts = (_spelling(cell) for cell in written.tolist() if isinstance(cell, str))
    spellings = {re.sub(r"^\+|[.,]0$", "", text) for text in texts}
    if not has_fractions and any(re.fullmatch(r"0\d+", cell) for cell in spellings):
        return False
    is_spelled_twice = n_values < len(spellings) <= MOST_NUMERIC_CLASSES
    return not is_spelled_twice and (has_fractions or n_values > MOST_NUMERIC_CLASSES)


def _spelling(label: Any) -> str:
    """Rounding makes -0.0 of a small negative number, which is no other label than 0.0."""
    return re.sub(r"^-(?=0([.,]0*)?$)", "", tidy(str(label)))


def _labels(cells: Cells, written: list[Any]) -> Array:
    """Whole numbers and booleans where those print as they were written, and otherwise text."""
    if all(isinstance(label, bool | np.bool_) for label in written):
        return np.array(written)
    text = np.array([_spelling(label) for label in written])
    is_text = [isinstance(label, str) for label in written]
    whole = rf"({_INTEGER})([.,]0+)?|-?\d\.\d+e\+\d\d"
    if (any(is_text) and cells.source.is_typed) or not all(re.fullmatch(whole, t) for t in text):
        return text
    if all(re.fullmatch(_INTEGER, label) for label in text):
        return text.astype(np.int64)
    if ((numbers := np.char.replace(text, ",", ".").astype(float)) % 1).any():
        return text
    return numbers if all(is_text) and (text == numbers.astype(str)).all() else numbers.astype("i8")
