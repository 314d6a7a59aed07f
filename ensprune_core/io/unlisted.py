"""Categories for a model that cannot list them: CatBoost keeps hashes, and own steps may be code.

Such a model can be asked: it predicts for a category that it does not know exactly as it does for
any other.
"""

import contextlib
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..values import Array
from .spellings import GAPS, spelled

HASHED = ("text", "hashed")
#: How else a cell may have reached the model, by way of `pandas.read_csv`.
_SPELLINGS: tuple[Callable[[Any], Any], ...] = (
    str,
    lambda cell: f" {spelled(cell)}",
    lambda cell: "nan" if spelled(cell) in GAPS - {"?"} else spelled(cell),
    lambda cell: np.nan if spelled(cell) in GAPS - {"?"} else spelled(cell),  # For an imputer.
    lambda cell: spelled(cell) + ".0" * spelled(cell).lstrip("-").isdigit(),
    lambda cell: {"true": "1", "false": "0"}.get(spelled(cell).lower(), spelled(cell)),
)
_TRIED_ROWS = 1000


def as_strings(written: Any, spelling: Callable[[Any], Any] = spelled) -> Any:
    """Such a model takes no missing value."""
    codes, values = pd.factorize(written)
    return pd.Series(map(spelling, [*values, ""]), dtype=object).take(codes).set_axis(written.index)


def as_learned(written: Any, X: Any, feature: int, predict: Callable[[Any], Array]) -> Any:
    """A column of `X`, with the cells that the model only knows in another spelling in that one."""
    column = plain = X[feature].to_numpy()
    is_text, tidied = pd.notna(plain), as_strings(written).to_numpy()
    # pandas reads a question mark as text, so it may be a category beside missing values.
    is_query = ~is_text & (tidied == "?")
    for spelling in _SPELLINGS:
        other = as_strings(written, spelling).to_numpy()
        for among in (is_text, ~is_text & ~is_query & (tidied != ""), is_query):
            changed = pd.Series(other)[is_changed := among & (other != plain)]
            knows_plain, knows_other = _known(X, feature, changed, predict)
            is_better = knows_other and (among is is_query or not knows_plain)
            if spelling is str and among is is_text:  # As written, unless it only knows it tidied.
                is_better = knows_other or not knows_plain
            column = np.where(is_changed & is_better, other, column)
    return pd.Series(column, dtype=object)


def _known(X: Any, feature: int, changed: Any, predict: Callable[[Any], Array]) -> list[bool]:
    """Whether the model knows any of some rows' cells as they are, and any as `changed`."""
    if not len(changed):
        return [False, False]
    turns = changed.groupby(changed, dropna=False).cumcount()  # So that each value is among them.
    some = changed[turns.nsmallest(_TRIED_ROWS).index]
    both = [*X[feature].iloc[some.index], *some]
    tried = X.iloc[np.tile(some.index, 4)].reset_index(drop=True)
    # The unknown text is as long, in case a step measures it.
    tried[feature] = [*both, *("~" * max(1, len(str(cell))) for cell in both)]
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(Exception):
        answers = np.split(predict(tried), 4)
        return [not np.array_equal(answers[i], answers[i + 2]) for i in (0, 1)]
    return [True, False]  # A step before the model may refuse those in any way.
