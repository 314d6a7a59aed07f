"""Rows that a table holds several times: copies, as after oversampling, or the work of chance."""

from typing import Any

import attrs
import numpy as np
import pandas as pd

from ..values import Array
from .tables import Table

#: Fewer copies than this share of the rows raise a score by less than half a point.
_MANY_COPIES = 0.02
#: Chance alone repeats some rows of most tables of categories, so fewer are not worth a word.
_MANY_REPEATS = 0.1
#: A table with fewer distinct rows lists cases, and is no sample of them.
_FEWEST_DISTINCT = 100


def with_repeats_noted(table: Table, keep_together: bool) -> Table:
    """With `keep_together`, rows that can only be copies stay on one side of each split.

    Chance repeats half of a row far more often than all of it, and copying does not.
    """
    if hasattr(table.X, "tocsr"):
        return table
    X = pd.DataFrame(table.X)
    halves = pd.DataFrame({"even": _hashes(X.iloc[:, ::2]), "odd": _hashes(X.iloc[:, 1::2])})
    codes = halves.assign(y=table.y).groupby([*halves, "y"], sort=False).ngroup().to_numpy()
    _, first, counts = np.unique(codes, return_index=True, return_counts=True)
    if len(first) < _FEWEST_DISTINCT:
        return table
    shares_a_half = halves.iloc[first].apply(lambda half: half.duplicated(keep=False)).any(axis=1)
    are_copies = (counts - 1)[~shares_a_half].sum() >= _MANY_COPIES * len(X)
    note = f"{len(X) - len(first):,} rows repeat earlier ones"
    if are_copies and keep_together:
        note += ", and stay with them in every split."
        return attrs.evolve(table, notes=[*table.notes, note], distinct_rows=codes)
    if len(X) - len(first) < _MANY_REPEATS * len(X):
        return table
    note += (
        ". If they are copies, as after oversampling, remove them: a test row would also be "
        "trained on, and the scores be too high."
    )
    return attrs.evolve(table, notes=[*table.notes, note])


def _hashes(columns: Any) -> Array:
    if columns.empty:
        return np.zeros(len(columns))
    return np.asarray(pd.util.hash_pandas_object(columns, index=False))
