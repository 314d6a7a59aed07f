"""Rows that occur several times: copies, as after oversampling, or the work of chance."""

from typing import Any

import attrs
import numpy as np

from ..values import Array
from ..values.columns import as_table

#: Fewer copies than this share of the rows raise a score by less than half a point.
_MANY_COPIES = 0.02
#: Where more rows recur with another target, they are several events of one shop or product.
_FEW_CONFLICTS = 0.1
#: A table with fewer distinct rows lists cases, and is no sample of them.
_FEWEST_DISTINCT = 30
#: These tell dense rows apart, and hashing many thousands takes longer than pruning does.
_ENOUGH_COLUMNS = 250


@attrs.frozen(eq=False)
class Repeats:
    """How many rows equal an earlier one, with their targets.

    Where chance cannot explain them, a row and its copies share a number in `distinct_rows`.
    """

    count: int = 0
    distinct_rows: Array | None = None

    @classmethod
    def among(cls, X: Any, y: Array) -> "Repeats":
        """Chance repeats half of a row more often than all of it, and with other targets too."""
        import pandas as pd

        if (halves := _hashed_halves(X, len(y))) is None:
            return cls()
        codes = pd.factorize(_hashes(halves.assign(y=_hashes(y))))[0]
        _, first, counts = np.unique(codes, return_index=True, return_counts=True)
        if len(first) < _FEWEST_DISTINCT:
            return cls()
        shares_a_half = halves.iloc[first].apply(pd.Series.duplicated, keep=False).any(axis=1)
        copies, conflicts = (counts - 1)[~shares_a_half], halves.iloc[first].duplicated().sum()
        are_copies = copies.sum() >= _MANY_COPIES * len(y)
        are_copies &= conflicts <= _FEW_CONFLICTS * np.count_nonzero(copies)
        return cls(len(y) - len(first), codes if are_copies else None)


def row_hashes(X: Any, y: Array | None) -> Array:
    """Of shape (2, n_samples): of the features, and of those with the target, if there is one."""
    if y is None or (halves := _hashed_halves(_enough_columns(X), len(y))) is None:
        return np.empty((2, 0), np.uint64)
    return np.array([_hashes(halves), _hashes(halves.assign(y=_hashes(y)))])


def _enough_columns(X: Any) -> Any:
    is_dense = getattr(X, "ndim", 0) == 2 and not hasattr(X, "tocsr")
    if not is_dense or (step := X.shape[1] // _ENOUGH_COLUMNS) <= 1:
        return X
    table = as_table(X)
    return getattr(table, "iloc", table)[:, ::step]


def _hashed_halves(X: Any, n_rows: int) -> Any:
    import pandas as pd

    try:
        X = X if (X := as_table(X)).ndim == 2 else np.reshape(X, (n_rows, -1))
        columns = getattr(X, "iloc", X)
        return pd.DataFrame({start: _hashes(columns[:, start::2]) for start in (0, 1)})
    except (TypeError, ValueError):  # Cells such as lists, which only a user's step can read.
        return None


def _hashes(rows: Any) -> Array:
    import pandas as pd

    if hasattr(rows, "tocsr"):
        rows = rows.sorted_indices() @ np.random.default_rng(0).normal(size=rows.shape[1])
    if (rows := pd.DataFrame(rows, copy=False)).empty:
        return np.zeros(len(rows))
    return np.asarray(pd.util.hash_pandas_object(rows, index=False))
