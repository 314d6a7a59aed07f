"""Reading a file's features as a model's schema says."""

import collections
import contextlib
import datetime
import warnings
from collections.abc import Collection, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ..models.pool import predictions_match
from ..models.schema import Schema
from ..values import Array, Column, EnspruneError, warn
from ..values.columns import folded_name, match_columns
from .cells import Cells
from .files import StrPath
from .formats import open_source
from .hashed import HASHED, as_learned, as_strings
from .headers import TARGET_NAMES
from .ids import is_called_id, is_id, is_index
from .libsvm import Sparse
from .reading import Reading, naming
from .rows import all_rows, labelled_rows
from .sources import Source
from .spellings import MISSING, as_labels, matcher, spelled, tidy, value_of
from .tables import Table, groups_of, name_of, segments_of, target_and_features, weights_of
from .targets import targets_of

_FROM_PYTHON = "prune it in Python on a data frame, and use the model that `save` writes"
#: pandas reads `None` as missing, so a model that does not know it as a category was fitted so.
_GAPS = MISSING | {"None"}
_CODE_OR_DATE = r"0\d+$|\d+[-/.]\d+[-/.]\d"
_TRIED_ROWS = 500


def table_for(schema: Schema, classes: Array | None, path: StrPath, reading: Reading) -> Table:
    """A table with the features and the labels as a model knows them."""
    source = open_source(path, reading, schema.names or ())
    labels = [] if classes is None else list(map(str, classes.tolist()))
    with naming(path):
        target, features = target_and_features(source, schema.names or ())
        reader = FeatureReader.of(schema, source, features, [target] * (classes is None))
        if target in reader.columns:
            raise EnspruneError(
                f"The target {target!r} is a feature of the model. Name the true one with --target."
            )
        frame = all_rows(reader.cells, reader.text + [target] * bool(labels))
        frame = labelled_rows(reader.cells, frame, target, labels)
        X, segments = reader.features(frame), segments_of(source, frame)
        if classes is None:
            y, task = targets_of(reader.cells, frame[target], "regression")
        else:
            y, task = as_labels(frame[target], classes).tolist(), "classification"
            if classes.dtype.kind not in "OU" and (odd := [v for v in y if isinstance(v, str)]):
                raise EnspruneError(
                    f"The target {target!r} holds {odd[0]!r}, and the model's classes are "
                    f"{classes.tolist()[:10]}. Write the labels as it does, or check --target."
                )
    reader.warn_of_unknown()
    weights, y = weights_of(source, frame), np.array(y)
    groups = groups_of(source, frame, y, task, (), [target, *reader.columns])
    table = Table(name_of(path), X, y, target, task, weights, source.notes, segments, groups)
    has_headings = schema.names is None and not all(map(str.isdecimal, reader.columns))
    return attrs.evolve(table, headings=tuple(reader.columns)) if has_headings else table


@attrs.frozen(eq=False)
class FeatureReader:
    """`columns` has the model's features in order, each under the name that the file gives it."""

    schema: Schema
    cells: Cells
    columns: dict[str, Column]
    matrix: Any = None
    _counts: dict[str, collections.Counter[Any]] = attrs.Factory(dict)

    @classmethod
    def of(
        cls, schema: Schema, source: Source, offered: Sequence[str], values: Collection[str] = ()
    ) -> "FeatureReader":
        """A model without names takes the columns `offered`. The `values` are numbers too."""
        if isinstance(source, Sparse):
            return cls(schema, Cells.of(source, ()), {}, source.matrix(schema))
        if schema.names is None:
            names = _by_position(source, offered, schema)
        else:
            names = match_columns(schema.names, source.names)
            _check_not_shifted(source, names, schema.pool and schema.pool.info.classes)

        def of_types(types: Sequence[Column] | None) -> FeatureReader:
            columns = dict(zip(names, types or [Column()] * len(names), strict=True))
            numeric = [name for name, column in columns.items() if not column.is_categorical]
            reader = cls(schema, Cells.of(source, [*numeric, *values]), columns)
            for name, column in columns.items() if schema.pool and not source.is_typed else ():
                if column.dtype is None and source.head[name].str.match(_CODE_OR_DATE).any():
                    reader = reader._with_type_tried(name)
            return reader

        # A guess that the model can do without is more likely wrong than right.
        plain = None if schema.unguessed in (None, schema.columns) else of_types(schema.unguessed)
        return plain if plain and plain._tried(names[0])[0] else of_types(schema.columns)

    def _with_type_tried(self, name: str) -> "FeatureReader":
        """A step of the user's own records no types, and may take `007` or a date as text."""
        as_text = attrs.evolve(self, columns=self.columns | {name: Column("object")})
        (fit, typed), (fit_as_text, text) = self._tried(name), as_text._tried(name)
        if fit == fit_as_text > 0 and not predictions_match(typed, text):
            raise EnspruneError(
                f"The model does not record whether the column {name!r} holds text, and predicts "
                f"differently if it does. Use a Parquet file, which has types, or {_FROM_PYTHON}."
            )
        return as_text if fit_as_text > fit else self

    def _tried(self, name: str) -> tuple[int, Any]:
        """0 if the model fails on some rows, 1 if it ignores a column, else 2; and its answers."""
        reader = attrs.evolve(self, counts={})
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(Exception):
            frames = self.cells.source.frames(self.text, self.cells.decimal or ".", False)
            rows = next(frames).head(_TRIED_ROWS)
            mixed = rows.assign(**{name: np.roll(rows[name], len(rows) // 2)})
            own, other = (self.schema.predict(reader.features(one)) for one in (rows, mixed))
            return 1 if predictions_match(own, other) else 2, own
        return 0, None

    @property
    def text(self) -> list[str]:
        """The columns whose spelling matters."""
        return [name for name, column in self.columns.items() if column.is_categorical]

    def features(self, frame: Any) -> Any:
        """The model's input for some rows of the file."""
        if self.matrix is None:
            columns = [self._read(frame[name], own) for name, own in self.columns.items()]
            X = pd.DataFrame(dict(enumerate(columns)), copy=False).reset_index(drop=True)
            for j, (name, own) in enumerate(self.columns.items()):
                if own.dtype in HASHED:
                    X[j] = as_learned(frame[name], X, j, self._predict)
        elif self.schema.takes_sparse:
            return self.matrix[frame.index]
        else:
            X = pd.DataFrame(self.matrix[frame.index].toarray())
        return self._as_input(X)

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
            elif (text := spelled(value)) in ({""} if is_typed else _GAPS):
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
                f"does with text that is not ASCII. Instead, {_FROM_PYTHON}."
            )
        return others

    def _codes(self, column: Any) -> Any:
        if column.dtype.kind not in "iuf" or not self.cells.source.reading.codes:
            raise EnspruneError(
                f"The model's file does not record the categories of the column {column.name!r}, "
                "and their order decides the predictions. If the column holds their codes, counted "
                f"from 0, pass --codes. If it holds the categories themselves, {_FROM_PYTHON}."
            )
        return column


def _check_not_shifted(source: Source, taken: Collection[str], classes: Any) -> None:
    """Without a header, names are positions, which an added or a missing column moves."""
    names, reading = source.names, source.reading
    if source.has_header or len(taken) == len(names):
        return
    if (ids := reading.id_among(names)) is None:
        first = pd.to_numeric(source.head[names[0]], errors="coerce")
        ids = names[:1] if is_id(first, is_first=True) else []
    for name in set(taken) & (others := {*ids, *reading.dropped_among(names)}):
        raise EnspruneError(
            f"It has no header, so its column {name} would be the model's feature {name}, and is "
            f"{'an id' if name in ids else 'to be dropped'}. Remove it from the file or, if it is "
            "that feature, pass --id none and no --drop."
        )
    if classes is None or names[0] in (*taken, *others) or names[-1] not in taken:
        return
    ends = (as_labels(source.head[name], classes) for name in (names[0], names[-1]))
    if [set(own) <= set(classes.tolist()) for own in ends] == [False, True]:
        raise EnspruneError(
            f"It has no header, so its column {names[0]} would be left out and its last, which "
            "looks like the target, be a feature. Give it the columns of the training file or, if "
            f"it has those, pass --drop {names[0]}."
        )


def _by_position(source: Source, offered: Sequence[str], schema: Schema) -> list[str]:
    """Unless the file has the headings of an earlier one, or has moved some of them."""
    count, known = len(schema.columns or ()), list(map(folded_name, schema.headings))
    names = [n for n in offered if n != source.target and n.lower() not in TARGET_NAMES]
    if source.reading.id_column != "none":
        names = [name for name in names if not is_index(source, name)]
    if source.reading.id_column is None and count and len(names) > count:
        names = [name for name in names if not is_called_id(name)]
    while count and len(names) > count and source.is_blank(names[-1]):
        names.pop()
    moved = (n for j, n in enumerate(map(folded_name, names)) if n not in known[j : j + 1])
    if known and (set(known) <= set(map(folded_name, offered)) or set(known) & set(moved)):
        return match_columns(schema.headings, source.names)
    if count and len(names) != count:
        raise EnspruneError(
            f"The model takes {count} features by position, and the file has {len(names)}: "
            f"{names[:10]}. Leave other columns out with --drop, or take ids too with --id none."
        )
    return names
