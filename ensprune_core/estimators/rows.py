"""Rows of data, and ways to split them."""

from typing import Any

import attrs
import numpy as np

from ..values import Array, EnspruneError, split_rows, take_rows
from ..values.arrays import count_rows
from ..values.encoding import as_targets, as_weights


@attrs.frozen(eq=False)
class Rows:
    """Features with their targets, weights and groups."""

    X: Any
    y: Array | None
    weights: Array | None = None
    groups: Array | None = None

    @classmethod
    def checked(cls, X: Any, y: Any, weights: Any = None, groups: Any = None) -> "Rows":
        if X is None or not hasattr(X, "__len__") or not count_rows(X):
            raise EnspruneError("X must hold at least one row of features.")
        n_rows = count_rows(X)
        y = None if y is None else as_targets(y)
        for name, part in (("y", y), ("groups", groups)):
            if part is not None and len(part) != n_rows:
                raise EnspruneError(f"X has {n_rows} rows but {name} has {len(part)}. Match them.")
        return cls(
            X.tocsr() if hasattr(X, "tocsr") else X,
            y,
            as_weights(weights, n_rows, "sample weights"),
            None if groups is None else np.asarray(groups),
        )

    @property
    def count(self) -> int:
        return count_rows(self.X)

    def __getitem__(self, rows: Array) -> "Rows":
        parts = (self.y, self.weights, self.groups)
        return Rows(take_rows(self.X, rows), *(None if a is None else a[rows] for a in parts))

    def strata(self, task: str) -> Array:
        if task == "regression" or self.y is None:
            return np.zeros(self.count, dtype=int)
        return np.unique(self.y, return_inverse=True)[1]

    def split(self, share: float, task: str, rng: np.random.Generator) -> tuple["Rows", "Rows"]:
        first, second = split_rows(share, self.strata(task), rng, self.groups)
        return self[first], self[second]


def fold_numbers(strata: Array, folds: int, rng: np.random.Generator) -> Array:
    """Deal each stratum's rows round the folds, which works for a class of any size."""
    order = rng.permutation(len(strata))
    numbers = np.empty(len(strata), dtype=int)
    numbers[order[np.argsort(strata[order], kind="stable")]] = np.arange(len(strata)) % folds
    return numbers
