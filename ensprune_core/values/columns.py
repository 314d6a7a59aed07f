"""A table's columns: their types, and matching them with a model's features."""

import collections
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np

from .arrays import copy_rows
from .errors import EnspruneError, as_input_error


@attrs.frozen
class Column:
    """How a model takes one of its features, which decides how that is read from a file.

    Parameters
    ----------
    dtype : str, default=None
        The name of a pandas dtype, such as "float64", "category" or "object". "text" means strings
        with no missing value, "hashed" such strings or whole numbers, and None that it is unknown.
    categories : tuple, default=None
        The values that the model knows, in the order of their codes. A None among them is the
        missing value of an "object" column, or a lost name of a "category" column. If there are
        none, a "category" column takes any values, in any order.
    """

    dtype: str | None = None
    categories: tuple[Any, ...] | None = attrs.field(
        default=None, converter=attrs.converters.optional(tuple)
    )

    @property
    def is_categorical(self) -> bool:
        """Whether its values are names, even if they are spelled as numbers."""
        return self.dtype in ("category", "object", "text", "hashed")


def schema_of(X: Any) -> tuple[Column, ...] | None:
    """The type of each column of a data frame, or of an array whose rounding a file must repeat."""
    if hasattr(X, "iloc") and X.ndim == 2:
        return tuple(_column_like(column) for _, column in X.items())
    is_narrow = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype == np.float32
    return (Column("float32"),) * X.shape[1] if is_narrow else None


def _column_like(column: Any) -> Column:
    if column.dtype == "category":
        values = column.dtype.categories.tolist()
        is_plain = all(isinstance(value, str | int | float) for value in values)
        return Column("category", values if is_plain else None)
    if column.dtype.kind in "biufM":
        return Column(str(column.dtype))
    is_text = set(map(type, column.dropna().iloc[:1000])) == {str}
    return Column("object" if is_text else None)


def columns_of(X: Any) -> tuple[str, ...] | None:
    return tuple(map(str, X.columns)) if hasattr(X, "columns") else None


def match_columns(features: Sequence[str], columns: Iterable[Any]) -> list[Any]:
    """The column that holds each feature."""
    exact = {str(column): column for column in columns}
    alike = collections.defaultdict(list)
    for name in exact.keys() - set(features):
        alike[folded_name(name)].append(exact[name])
    loose = (name for name in features if name not in exact)
    found = exact | {n: own.pop() for n in loose if len(own := alike[folded_name(n)]) == 1}
    if missing := [name for name in features if name not in found]:
        raise EnspruneError(
            f"The model was fitted with the columns {missing[:10]}, which the data lacks. "
            f"It has {list(exact)[:20]}. Add or rename the columns."
        )
    return [found[name] for name in features]


def folded_name(name: str) -> str:
    """LightGBM stores underscores for spaces, numpy starts a header with #, and case varies."""
    return unicodedata.normalize("NFKC", name).casefold().replace(" ", "_").lstrip("#").strip("_")


def align(X: Any, features: tuple[str, ...] | None) -> Any:
    """Put a data frame's columns in the order of `features`."""
    X = as_rows(X)
    if features is None or columns_of(X) in (None, features):
        return X
    if (X := X[match_columns(features, X.columns)]).shape[1] > len(features):
        name = X.columns[X.columns.duplicated()][0]
        raise EnspruneError(f"Several columns are named {name!r}. Drop or rename all but one.")
    return X


def transformed(steps: Sequence[Any], X: Any) -> Any:
    """Rows after some fitted steps."""
    X = copy_rows(X) if steps else X
    for step in steps:
        before = getattr(X, "shape", ())
        with as_input_error(step, KeyError, AttributeError, TypeError):  # As pandas raises them.
            X = step.transform(X)
        if before and (after := getattr(X, "shape", ())) and after[0] != before[0]:
            raise EnspruneError(
                f"The step {type(step).__name__} turns {before[0]} rows into {after[0]}, so they "
                "no longer match their targets. Pass only rows that it keeps."
            )
    return X


def as_table(X: Any) -> Any:
    """A pandas frame, a CSR matrix or an array, for code that makes other rows like these."""
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    if hasattr(X, "iloc") and X.ndim == 2:  # Sparse columns cannot take other values.
        dense = {name: own.subtype for name, own in X.dtypes.items() if hasattr(own, "fill_value")}
        return X.astype(dense) if dense else X
    return X.tocsr() if hasattr(X, "tocsr") else X if hasattr(X, "ndim") else np.asarray(X, object)


def as_rows(X: Any) -> Any:
    """A pyarrow table as a data frame, and an array in a type that every library reads.

    XGBoost reads nonsense from another byte order, and can crash on extended precision.
    """
    if isinstance(X, np.ndarray) and X.dtype.kind in "iuf":
        return np.asarray(X, float if X.dtype.itemsize > 8 else X.dtype.newbyteorder("="))
    return X.to_pandas() if type(X).__module__.startswith("pyarrow") else X
