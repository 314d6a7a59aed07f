"""Rows that look like the given ones, for asking the full ensemble what it would say."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ensprune_core import Array

WINDOW = 10
NOISE = 0.5
SWAP = 0.5
_MOST_CATEGORIES = 10


def partners(reached: Sequence[Array], anchors: Array, rng: np.random.Generator) -> Array:
    """For each anchor, a row that some tree puts in the same leaf or in one close by.

    The trees' own idea of nearness needs no scaling, and covers categories, gaps and sparse rows.
    """
    n_rows, found = len(reached[0]), np.empty_like(anchors)
    for part in np.array_split(rng.permutation(len(anchors)), min(64, len(anchors))):
        keys = [reached[i] for i in rng.integers(len(reached), size=4)]
        order = np.lexsort([rng.random(n_rows), *keys])
        place = np.argsort(order)[anchors[part]]
        step = rng.integers(1, WINDOW + 1, len(part)) * rng.choice([-1, 1], len(part))
        inside = (place + step >= 0) & (place + step < n_rows)
        found[part] = order[np.where(inside, place + step, place - step).clip(0, n_rows - 1)]
    return found


def mixed(X: Any, first: Array, second: Array, rng: np.random.Generator) -> Any:
    """Rows that take each feature from one of two rows, in the same container as `X`.

    A continuous feature also gets noise, scaled to the two rows' difference.
    """
    if hasattr(X, "tocsr"):
        own, other = X[first], X[second]
        taken = abs(own) + abs(other)
        taken.data = (rng.random(taken.nnz) < SWAP).astype(taken.dtype)
        return (own - own.multiply(taken) + other.multiply(taken)).tocsr()
    if hasattr(X, "iloc"):
        import pandas as pd

        columns = [_column(X.iloc[:, i].array, first, second, rng) for i in range(X.shape[1])]
        return pd.DataFrame(dict(enumerate(columns))).set_axis(X.columns, axis=1)
    return np.column_stack([_column(column, first, second, rng) for column in np.asarray(X).T])


def _column(values: Any, first: Array, second: Array, rng: np.random.Generator) -> Any:
    taken = values.take(np.where(rng.random(len(first)) < SWAP, second, first))
    if getattr(values.dtype, "kind", "O") != "f":
        return taken
    numbers = np.asarray(values, dtype=float)
    known = numbers[np.isfinite(numbers)]
    if not (known % 1).any():  # Whole numbers may be codes of categories.
        return taken
    gaps = np.nan_to_num(numbers[first] - numbers[second], posinf=0, neginf=0)
    return np.asarray(taken, dtype=float) + NOISE * gaps * rng.standard_normal(len(first))
