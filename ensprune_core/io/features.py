"""Converting a file's columns to the types in which a model takes them."""

import collections
import contextlib
import datetime
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ..models.schema import Schema
from ..values import Array, Column, EnspruneError, warn
from .cells import Cells
from .spellings import GAPS, matcher, spelled, tidy, value_of
from .unlisted import HASHED, as_learned, as_strings

FROM_PYTHON = "prune it in Python on a data frame, and use the model that `save` writes"


@attrs.frozen(eq=False)
class FeatureReader:
    """`columns` has the model's features in order, each under the name that the file gives it."""

    schema: Schema
    cells: Cells
    columns: dict[str, Column]
    matrix: Any = None
    _counts: dict[str, collections.Counter[Any]] = attrs.Factory(dict)
    _first: dict[tuple[str, Column], Any] = attrs.Factory(dict)

    @property
    def text(self) -> list[str]:
        """The columns whose spelling matters."""
        return [name for name, column in self.columns.items() if column.is_categorical]

    def features(self, frame: Any) -> Any:
        """The model's input for some rows of the file."""
        if self.matrix is None:
            X = _side_by_side([self._read(frame[name], own) for name, own in self.columns.items()])
            for j, (name, own) in enumerate(self.columns.items()):
                is_unlisted = own == Column("object") and self.schema.has_own_steps
                if own.dtype in HASHED or (is_unlisted and not self.cells.source.is_typed):
                    X[j] = as_learned(frame[name], X, j, self._predict)
        elif self.schema.takes_sparse:
            return self.matrix[frame.index]
        else:
            X = pd.DataFrame(self.matrix[frame.index].toarray())
        return self._as_input(X)

    def first_answers(self, moved: str | None = None) -> Array:
        """What the model makes of the first rows, perhaps with a column `moved` to other rows."""
        uncounted, columns = attrs.evolve(self, counts={}), []
        for name, own in self.columns.items():
            if (name, own) not in self._first:
                written = self.cells.first_cells(name, own.is_categorical)
                self._first[name, own] = uncounted._read(written, own)
            rows = np.arange(len(column := self._first[name, own]))
            order = np.roll(rows, len(rows) // 2 * (name == moved))
            columns.append(column.take(order).reset_index(drop=True))
        return self._predict(_side_by_side(columns))

    def _predict(self, X: Any) -> Array:
        return self.schema.predict(self._as_input(X))

    def _as_input(self, X: Any) -> Any:
        if self.schema.names is not None:
            return X.set_axis(list(self.schema.names), axis=1)
        plain = X if any(dtype == "category" for dtype in X.dtypes) else X.to_numpy()
        if self.schema.columns is not None or not self.columns:
            return plain
        named = X.set_axis(list(self.columns), axis=1)
        return self.schema.first_taken(plain, named.squeeze("columns"), named)

    def warn_of_unknown(self) -> None:
        for name, unknown in self._counts.items():
            if (n_known := unknown.pop(None)) < unknown.total():
                warn(
                    f"The model does not know {unknown.total()} of the "
                    f"{unknown.total() + n_known} values in the column {name!r}, such as "
                    f"{unknown.most_common(1)[0][0]!r}. It knows "
                    f"{list(self.columns[name].categories or ())[:5]}. Check their spelling."
                )

    def _read(self, written: Any, column: Column) -> Any:
        cells = self.cells
        if column.categories:
            return self._categories(written, column)
        if column.dtype in HASHED:
            return as_strings(written)
        if column.dtype == "category":
            values = cells.inferred(written)
            return self._codes(values) if column.categories is None else values.astype("category")
        if column.dtype == "object":
            return cells.text(written)
        if column.dtype is None:  # The types that pandas reads stay, as a sheet's integers do.
            is_kept = written.dtype.name in ("category", "float32")
            return written if is_kept else cells.inferred(written.infer_objects())
        if (dtype := pd.api.types.pandas_dtype(column.dtype)).kind == "M":
            times, zone = cells.times(written).dt, getattr(dtype, "tz", None)
            return (times.tz_convert if times.tz else times.tz_localize)(zone).astype(dtype)
        if written.dtype == dtype and dtype.kind in "iu":  # Floats would round large ones.
            return written
        numbers = cells.numbers(written)
        dtype = written.dtype if dtype.kind == "f" and written.dtype == np.float32 else dtype
        with contextlib.suppress(TypeError, ValueError):  # Integers, unless that loses a value.
            if dtype.kind == "f" or numbers.astype(dtype).astype(float).equals(numbers):
                return numbers.astype(dtype)
        return numbers

    def _categories(self, written: Any, column: Column) -> Any:
        """An encoder gets an unknown value as it is, and a booster a missing value in its place."""
        listed, is_coded = list(column.categories or ()), column.dtype == "category"
        known = [value for value in listed if value is not None]
        gap = None if len(known) < len(listed) and not is_coded else np.nan
        if is_coded and len(known) < len(listed):
            known += self._lost_names(written.name, known, len(listed) - len(known))
        match, found = matcher(known), []
        if any(isinstance(value, datetime.date) for value in known):
            written = self.cells.times(written)
            match = dict(zip(pd.to_datetime(known), known, strict=True)).get
        elif any(isinstance(value, datetime.timedelta) for value in known):
            written = pd.to_timedelta(written, errors="coerce")
        is_typed, has_text = self.cells.source.is_typed, any(isinstance(v, str) for v in known)
        codes, values = pd.factorize(written)
        counts = self._counts.setdefault(written.name, collections.Counter({None: 0}))
        for value, count in zip(values, np.bincount(codes[codes >= 0]).tolist(), strict=True):
            if (own := match(value)) is not None:
                counts[None] += count
            elif (text := spelled(value)) in ({""} if is_typed else GAPS):
                own = gap
            else:  # An encoder refuses a mixture of types.
                counts[value] += count
                own = np.nan if is_coded else text if has_text else value_of(value)
            found.append(own)
        empty = "" if "" in known and not is_typed else gap
        read = pd.Series([*found, empty], dtype=object).take(codes).set_axis(written.index)
        if is_coded:
            return read.astype(pd.CategoricalDtype(known))
        return read if has_text or gap is None else read.infer_objects()

    def _lost_names(self, name: str, known: list[str], count: int) -> list[str]:
        """The names that the library lost are the last ones, which the file can supply."""
        first = next(self.cells.source.frames([name], ".", False))[name]
        others = sorted(set(self.cells.text(first).dropna()) - set(map(tidy, known)))
        if len(others) != count:
            raise EnspruneError(
                f"The model's file has lost {count} categories of the column {name!r}, as XGBoost "
                f"does with text that is not ASCII. Instead, {FROM_PYTHON}."
            )
        return others

    def _codes(self, column: Any) -> Any:
        if column.dtype.kind not in "iuf" or not self.cells.source.reading.codes:
            raise EnspruneError(
                f"The model's file does not record the categories of the column {column.name!r}, "
                "and their order decides the predictions. If the column holds their codes, counted "
                f"from 0, pass --codes. If it holds the categories themselves, {FROM_PYTHON}."
            )
        return column


def _side_by_side(columns: list[Any]) -> Any:
    return pd.DataFrame(dict(enumerate(columns)), copy=False).reset_index(drop=True)
