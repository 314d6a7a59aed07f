"""Telling the columns that identify a row from those that describe it."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..values import Array
from .sources import Source
from .spellings import stripped

_INDEX = re.compile(r"(?i)id|unnamed: 0(\.\d+)?")
_WHO = r"(patient|subject|participant|speaker|person|customer|user)[\W_]*(id|n[or]|number|name)?"
_CALLED = re.compile(
    rf"(?i:(.*[\W_])?(ids?|uu?id|guid|key|index|idx)|id[\W_].*|row|level_0|#|n[or]\.?|{_WHO})"
    r"|.*[a-z]I[dD]"
)
_YEARS = range(1700, 2200)
#: Fewer ids are categories, and fewer recurring rows raise a score by less than half a point.
_FEWEST_IDS, _MANY_RECURRING = 30, 0.02


def is_index(source: Source, name: str) -> bool:
    """Whether the heading alone says so: it is `id`, or that of a data frame's index."""
    return name in source.index or bool(_INDEX.fullmatch(name))


def is_called_id(name: str) -> bool:
    return bool(_CALLED.fullmatch(name))


def holds_names(column: Any) -> bool:
    """Whether a typed column is text or whole numbers."""
    if column.dtype.kind not in "iuf":
        return bool(column.dtype.kind == "O")
    values = column.to_numpy(float, na_value=0)
    return not ((values[:100] % 1 > 0).any() or (values % 1 > 0).any())


def hardly_repeats(column: Any) -> bool:
    return bool(column.nunique() >= 0.9 * len(column))


def is_id(column: Any, is_first: bool) -> bool:
    """Names that hardly repeat are ids if they are text, are called so, or count the rows."""
    called = is_called_id(column.name)
    if len(column) < (3 if called else 20) or not holds_names(column):
        return False
    if column.head(200).nunique() < 0.5 * min(200, len(column)):
        return False
    if called or column.dtype.kind == "O":
        return hardly_repeats(column)
    low, high = column.min(), column.max()
    are_years = low in _YEARS and high in _YEARS
    is_sorted = column.is_monotonic_increasing or column.is_monotonic_decreasing
    may_count = not are_years and (is_first or is_sorted)
    return bool(may_count and high - low + 1 == len(column) and column.is_unique)


def may_be_id(column: Any) -> bool:
    """Rising whole numbers with gaps may be the ids that a filter left, or a sorted feature."""
    if len(column) < 20 or column.dtype.kind != "f" or not holds_names(column):
        return False
    return bool((np.diff(column) > 0).all() and column.iloc[0] not in _YEARS)


def id_codes(column: Any) -> Array:
    """A number for each id. A row without one shares its number with no other."""
    codes = pd.factorize(stripped(column))[0]
    return np.asarray(pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0])


def makes_groups(column: Any, y: Array, task: str) -> bool:
    """Whether an id's rows are related by more than their class."""
    return not names_classes(column, y, task) and likeness_within(column, y, task) > 0


def names_classes(column: Any, y: Array, task: str) -> bool:
    """Whether a column has one value for each class, and another for every other."""
    if task != "classification":
        return False
    pairs = pd.DataFrame({"value": np.asarray(column), "class": y}).drop_duplicates()
    return bool(pairs["value"].is_unique and pairs["class"].is_unique)


def likeness_within(column: Any, y: Array, task: str) -> float:
    """1 if the rows of each recurring id have one target, and 0 if they differ as any rows do.

    Such rows are of one patient or customer, say. A model that has seen one knows the others.
    """
    codes = id_codes(column)
    order = np.argsort(codes, kind="stable")
    is_same = np.diff(codes[order]) == 0
    if codes.max() + 1 < _FEWEST_IDS or is_same.mean() < _MANY_RECURRING:
        return 0.0
    ranks = pd.factorize(y, sort=True)[0]
    steps = abs(np.diff([ranks[order], np.random.default_rng(0).permutation(ranks)]))
    own, chance = steps if task == "regression" else steps > 0
    gain = chance.mean() - own[is_same].mean()
    return float(gain / chance.mean()) if gain > 4 * chance.std() / np.sqrt(is_same.sum()) else 0.0
