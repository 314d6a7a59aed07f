"""Reading a file's features as a model's schema says."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import attrs
import pandas as pd

from ..models.schema import Schema
from ..values import Column, EnspruneError, blocks
from ..values.columns import match_columns
from .categories import Categories, as_codes, as_strings
from .cells import Cells
from .libsvm import Sparse
from .sources import CHUNK_CELLS, Source
from .tables import TARGET_NAMES, is_blank


@attrs.frozen(eq=False)
class FeatureReader:
    """For each of the model's columns, in order, the file's column `names` that holds it."""

    schema: Schema
    cells: Cells
    names: list[str]
    columns: Sequence[Column]
    _categories: dict[str, Categories] = attrs.Factory(dict)

    @classmethod
    def of(
        cls, schema: Schema, source: Source, others: Collection[str], values: Collection[str] = ()
    ) -> "FeatureReader":
        """`others` are known not to be features. Of those, `values` will be read as numbers."""
        if isinstance(source, Sparse) and _takes_matrix(schema):
            return cls(schema, Cells.of(source, ()), [], [])
        if schema.names is None:
            names = _by_position(schema, source, others)
        else:  # A LIBSVM file omits the columns that are all zero.
            names = match_columns(
                schema.names, schema.names if isinstance(source, Sparse) else source.names
            )
        columns = schema.columns or [Column()] * len(names)
        numeric = [n for n, c in zip(names, columns, strict=True) if not c.is_categorical]
        return cls(schema, Cells.of(source, [*numeric, *values]), names, columns)

    @property
    def text(self) -> list[str]:
        """The columns whose spelling matters."""
        return [n for n, c in zip(self.names, self.columns, strict=True) if c.is_categorical]

    def chunks(self, text: Collection[str] = ()) -> Iterator[tuple[Any, Any]]:
        """The model's input, beside the file's columns for the same rows."""
        source = self.cells.source
        if isinstance(source, Sparse) and not self.names:
            X, labels = self._matrix(source), pd.DataFrame({source.target: source.y})
            width = X.nnz // len(labels) if self.schema.takes_sparse else X.shape[1]
            for rows in blocks(len(labels), width, CHUNK_CELLS):
                yield X[rows] if self.schema.takes_sparse else X[rows].toarray(), labels.iloc[rows]
            return
        for frame in source.chunks([*self.text, *text], self.cells.decimal):
            if len(frame):
                yield self.features(frame), frame
        self.warn_of_unknown()

    def features(self, frame: Any) -> Any:
        """The model's input for some rows of the file."""
        source = self.cells.source
        if isinstance(source, Sparse) and not self.names:
            X = self._matrix(source)[frame.index]
            return X if self.schema.takes_sparse else X.toarray()
        if isinstance(source, Sparse):
            frame = frame.drop(columns=source.target).reindex(columns=self.names, fill_value=0.0)
        pairs = zip(self.names, self.columns, strict=True)
        X = pd.DataFrame(dict(enumerate(self._read(frame[n], c) for n, c in pairs)), copy=False)
        X = X.set_axis(pd.RangeIndex(len(X)))
        if self.schema.names is not None:
            return X.set_axis(list(self.schema.names), axis=1)
        return X if any(dtype == "category" for dtype in X.dtypes) else X.to_numpy()

    def warn_of_unknown(self) -> None:
        for name, categories in self._categories.items():
            categories.warn_of_unknown(name)

    def _matrix(self, source: Sparse) -> Any:
        width = len(self.schema.columns or ()) or source.X.shape[1] - (source.target == "0")
        return source.matrix(width, self.schema.counts_from_zero)

    def _read(self, written: Any, column: Column) -> Any:
        cells = self.cells
        if column.categories:
            if written.name not in self._categories:
                self._categories[written.name] = Categories.of(column, cells, written)
            return self._categories[written.name].read(written)
        if column.dtype in ("text", "hashed"):
            return as_strings(written, may_be_boolean=column.dtype == "hashed")
        if column.dtype == "category":
            values = cells.inferred(written)
            return as_codes(values) if column.categories is None else values.astype("category")
        if column.dtype is None or column.dtype == "object":
            return cells.inferred(written) if column.dtype is None else cells.text(written)
        dtype = pd.api.types.pandas_dtype(column.dtype)
        if dtype.kind == "M":
            times, zone = cells.times(written), getattr(dtype, "tz", None)
            is_naive = times.dt.tz is None
            times = times.dt.tz_localize(zone) if is_naive else times.dt.tz_convert(zone)
            return times.astype(dtype)
        numbers = cells.numbers(written)
        return numbers.astype(dtype) if dtype.kind == "f" else _as_whole(numbers, dtype)


def _takes_matrix(schema: Schema) -> bool:
    """False for a model that ensprune trained on a LIBSVM file, whose indices name its columns."""
    return schema.names is None or not all(name.isdecimal() for name in schema.names)


def _by_position(schema: Schema, source: Source, others: Collection[str]) -> list[str]:
    names = [
        n
        for n in source.names
        if n not in {*others, source.target} and n.lower() not in TARGET_NAMES
    ]
    count = len(schema.columns or names)
    while len(names) > count and is_blank(source, names[-1]):  # Rows that end in a separator.
        names.pop()
    if len(names) != count:
        raise EnspruneError(
            f"The model takes {count} features by position, and the file has {len(names)}. "
            + (
                "Leave the other columns out with --drop."
                if len(names) > count
                else "Add the others."
            )
        )
    return names


def _as_whole(numbers: Any, dtype: Any) -> Any:
    """As integers or booleans, unless that would lose a value."""
    with contextlib.suppress(TypeError, ValueError):
        if (whole := numbers.astype(dtype)).astype(float).equals(numbers):
            return whole
    return numbers
