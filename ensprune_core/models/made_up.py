"""Input rows made up from a model's own splits and categories, with no cell of the user's data."""

import contextlib
from typing import Any

import numpy as np

from ..trees.encoding import thresholds_by_feature
from ..values import Array, Column, EnspruneError
from .folding import folded
from .pool import FittedPool
from .schema import Schema, first_to_read

#: Wider rows are sparse, and have numbers only where the model splits.
_WIDE = 1000


def made_up_rows(pool: FittedPool, schema: Schema, count: int) -> Any:
    """Rows of the types that the model takes, or None if it takes no table."""
    import pandas as pd
    from scipy import sparse

    if not schema.columns:
        return None
    rng, columns = np.random.default_rng(0), schema.columns
    is_wide = len(columns) > _WIDE and schema.takes_sparse and pool.features is None
    shape = (count, len(columns))
    numbers = np.zeros(shape) if is_wide else rng.lognormal(size=shape)
    for j, thresholds in _thresholds(first_to_read(pool), len(columns)).items():
        ends = np.r_[thresholds[0] - 1, thresholds, thresholds[-1] + 1]
        numbers[:, j] = rng.choice((ends[1:] + ends[:-1]) / 2, count)
    if pool.features is None and not any(column.is_categorical for column in columns):
        return sparse.csr_matrix(numbers) if is_wide else numbers
    typed = (_typed(values, column, rng) for values, column in zip(numbers.T, columns, strict=True))
    rows = pd.DataFrame(dict(enumerate(typed)))
    return rows if pool.features is None else rows.set_axis(list(pool.features), axis=1)


def _thresholds(pool: FittedPool, width: int) -> dict[int, Array]:
    """Where the trees split each input column, as far as the preprocessing lets that be known."""
    with contextlib.suppress(EnspruneError):
        if (trees := pool.trees) is not None:
            trees = folded(trees, pool.transformers, width) if pool.transformers else trees
            found = {j: own[np.abs(own) < 1e30] for j, own in thresholds_by_feature(trees).items()}
            return {j: own for j, own in found.items() if len(own)}
    return {}


def _typed(numbers: Array, column: Column, rng: np.random.Generator) -> Any:
    import pandas as pd

    if column.is_categorical:
        known = [value for value in column.categories or () if value is not None]
        known = known or ([0, 1] if column.dtype == "hashed" else ["a", "b"])
        values = pd.Series(known).take(rng.integers(len(known), size=len(numbers))).to_numpy()
        return pd.Categorical(values, known) if column.dtype == "category" else values
    dtype = pd.api.types.pandas_dtype(column.dtype or float)
    if dtype.kind == "M":
        times = pd.to_datetime(numbers.round(), unit="s", utc=True)
        return times.tz_convert(getattr(dtype, "tz", None)).astype(dtype)
    numbers = numbers > 0.5 if dtype.kind == "b" else numbers
    return pd.Series(numbers if dtype.kind in "bf" else numbers.round().astype(int)).astype(dtype)
