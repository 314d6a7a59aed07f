"""The user's rows as the numbers that an export takes, and other numbers as such rows."""

import contextlib
import functools
from typing import Any

import attrs
import numpy as np

from ..trees.encoding import as_matrix, checked_rows, used_features, with_columns, with_matrix
from ..values import Array, TreeEnsemble, blocks, take_rows


@attrs.frozen(eq=False)
class InputRows:
    """`given` are the rows untouched. In `numbers`, times have become whole seconds since 1970."""

    given: Any
    numbers: Any

    @classmethod
    def of(cls, X: Any) -> "InputRows":
        import pandas as pd

        times = [j for j, dtype in enumerate(getattr(X, "dtypes", ())) if dtype.kind == "M"]
        epoch = pd.Timestamp(0, tz="UTC")
        since = {j: pd.to_datetime(X.iloc[:, j], utc=True) - epoch for j in times}
        seconds = {j: np.floor(own.dt.total_seconds()) for j, own in since.items()}
        return cls(X, with_columns(X, seconds) if times else X)

    @functools.cached_property
    def gaps(self) -> dict[int, Array]:
        """For each column of objects, its kinds of gap, such as None. Encoders tell them apart."""
        import pandas as pd

        X = self.given
        dtypes = X.dtypes if hasattr(X, "iloc") else [X.dtype] * X.shape[1]
        found = {}
        for j in (j for j, dtype in enumerate(dtypes) if dtype == np.dtype(object)):
            cells = np.asarray(getattr(X, "iloc", X)[:, j])
            kinds = {str(gap): gap for gap in cells[pd.isna(cells)]}
            found[j] = np.array(list(kinds.values()) or [np.nan], dtype=object)
        return found

    def dtype(self, feature: int) -> np.dtype[Any]:
        """The type of number that a column holds."""
        own = (self.given.iloc[:, feature] if hasattr(self.given, "iloc") else self.given).dtype
        own = getattr(own, "numpy_dtype", own)
        return np.dtype(own if own.kind in "iuf" else np.int64 if own.kind == "M" else float)

    def values(self, trees: TreeEnsemble, features: Array) -> dict[int, Array]:
        """The distinct finite numbers in each of some columns, in order."""
        plain = attrs.evolve(trees, missing_values={}, float32_integers=False)
        X = checked_rows(trees, self.numbers)
        parts = (as_matrix(plain, X, features[part]) for part in blocks(len(features), X.shape[0]))
        found = (np.unique(column[np.isfinite(column)]) for part in parts for column in part.T)
        return dict(zip(features.tolist(), found, strict=True))

    def with_values(self, trees: TreeEnsemble, features: Array, matrix: Array) -> Any:
        """Copies of the first row, in which some features have these values."""
        first = take_rows(checked_rows(trees, self.numbers), np.zeros(len(matrix), int))
        return self.restored(with_matrix(trees, first, features, matrix))

    def restored(self, rows: Any) -> Any:
        """Rows like `numbers` in the types of `given`, which decide how the model rounds them."""
        import pandas as pd

        if hasattr(rows, "tocsr"):  # Their gaps are absent entries. scikit-learn misreads a NaN.
            rows = type(rows)(np.nan_to_num(rows.toarray()))
        if self.gaps and not hasattr(rows, "iloc"):
            return np.where(pd.isna(rows), np.hstack([own[:1] for own in self.gaps.values()]), rows)
        if not hasattr(rows, "iloc"):
            return _in_type(rows, self.given.dtype)
        changed = {}
        for j, (dtype, own) in enumerate(zip(self.given.dtypes, rows.dtypes, strict=True)):
            if dtype.kind == "M":
                changed[j] = pd.to_datetime(np.floor(rows.iloc[:, j]), unit="s")
            elif j in self.gaps:
                cells = rows.iloc[:, j].to_numpy(object)
                cells = np.where(pd.isna(cells), self.gaps[j][0], cells)
                changed[j] = pd.Series(cells, rows.index, dtype=object)
            elif dtype != own:
                changed[j] = _in_type(rows.iloc[:, j], dtype)
        return with_columns(rows, changed)

    def as_input(self, trees: TreeEnsemble, keeps_unknown: bool) -> Array:
        """As an export takes them. With `keeps_unknown`, an unknown category is -1, not NaN."""
        import pandas as pd

        X, used = checked_rows(trees, self.numbers), used_features(trees)
        plain = attrs.evolve(trees, missing_values={}, sparse_missing=False, float32_integers=False)
        matrix = np.zeros(X.shape)
        matrix[:, used] = as_matrix(plain, X, used)
        for j in trees.categorical_features or () if keeps_unknown else ():
            is_filled = np.asarray(pd.notna(getattr(X, "iloc", X)[:, j]))
            matrix[np.isnan(matrix[:, j]) & is_filled, j] = -1
        with np.errstate(over="ignore"):
            return matrix.astype(np.float32 if trees.float32 else float)


def _in_type(values: Any, dtype: Any) -> Any:
    """As floats of that width, or as integers if that changes none of them."""
    if dtype.kind not in "iuf":
        return values
    if hasattr(dtype, "numpy_dtype") and values.hasnans:  # A step may take NaN, but no pandas.NA.
        dtype = dtype.numpy_dtype
    with contextlib.suppress(TypeError, ValueError), np.errstate(all="ignore"):
        cast = values.astype(dtype)
        if dtype.kind == "f" or not (cast != values).sum():
            return cast
    return values
