"""Matching a table's columns with the features that a model was fitted on."""

from collections.abc import Iterable, Sequence
from typing import Any

from .errors import EnspruneError


def columns_of(X: Any) -> tuple[str, ...] | None:
    return tuple(map(str, X.columns)) if hasattr(X, "columns") else None


def match_columns(features: Sequence[str], columns: Iterable[Any]) -> list[Any]:
    """The column that holds each feature."""
    exact = {str(column): column for column in columns}
    # LightGBM stores names with underscores for spaces.
    found = {name.replace(" ", "_"): column for name, column in exact.items()} | exact
    if missing := [name for name in features if name not in found]:
        raise EnspruneError(
            f"The model was fitted with the columns {missing[:10]}, which the data lacks. "
            f"It has {list(exact)[:20]}. Add or rename the columns."
        )
    return [found[name] for name in features]


def align(X: Any, features: tuple[str, ...] | None) -> Any:
    """Put a data frame's columns in the order of `features`."""
    X = as_rows(X)
    if features is None or columns_of(X) in (None, features):
        return X
    return X[match_columns(features, X.columns)]


def as_rows(X: Any) -> Any:
    """A pyarrow table as a data frame. Other containers work as they are."""
    return X.to_pandas() if type(X).__module__.startswith("pyarrow") else X
