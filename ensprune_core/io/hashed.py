"""Categories for a model that keeps only their hashes, as CatBoost does.

Such a model cannot list its categories, but it can be asked: it predicts for one that it does not
know exactly as it does for any other.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..values import Array
from .spellings import MISSING, spelled

HASHED = ("text", "hashed")
#: How else a cell may have reached the model, by way of `pandas.read_csv`.
_SPELLINGS: tuple[Callable[[Any], Any], ...] = (
    str,
    lambda cell: f" {spelled(cell)}",
    lambda cell: "nan" if spelled(cell) in MISSING - {"?"} else spelled(cell),
    lambda cell: np.nan if spelled(cell) in MISSING - {"?"} else spelled(cell),  # For an imputer.
    lambda cell: spelled(cell) + ".0" * spelled(cell).lstrip("-").isdigit(),
    lambda cell: {"true": "1", "false": "0"}.get(spelled(cell).lower(), spelled(cell)),
)
_ROWS_OF_A_VALUE, _ROWS = 20, 1000


def as_strings(written: Any, spelling: Callable[[Any], Any] = spelled) -> Any:
    """Such a model takes no missing value."""
    codes, values = pd.factorize(written)
    return pd.Series(map(spelling, [*values, ""]), dtype=object).take(codes).set_axis(written.index)


def as_learned(written: Any, X: Any, feature: int, predict: Callable[[Any], Array]) -> Any:
    """A column of `X`, with the cells that the model only knows in another spelling in that one."""
    column = plain = X[feature].to_numpy()
    for spelling in _SPELLINGS:
        other = as_strings(written, spelling).to_numpy()
        changed = pd.Series(other)[other != plain]
        rows = changed.groupby(changed, dropna=False).head(_ROWS_OF_A_VALUE).index[:_ROWS]
        if not len(rows):
            continue
        tried = X.iloc[np.tile(rows, 3)].copy()
        tried[feature] = [*plain[rows], *other[rows], *["(no such category)"] * len(rows)]
        with contextlib.suppress(ValueError):  # A step before the model may refuse those.
            present, respelled, unknown = np.split(predict(tried), 3)
            if np.array_equal(present, unknown) and not np.array_equal(respelled, unknown):
                column = np.where(other != plain, other, column)
    return pd.Series(column, dtype=object)
