"""A model file, and labelled rows as that model knows them."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ..estimators.classes import ensemble_of
from ..models.pool import FittedPool
from ..models.pruned import PrunedEnsemble
from ..models.schema import Schema
from ..values import Array, Column, EnspruneError
from ..values.columns import schema_of
from .categories import value_of
from .features import FeatureReader
from .files import StrPath
from .formats import open_source, reading
from .libsvm import Sparse
from .sources import Dialect, tidy
from .storage import is_selection
from .tables import Table, labelled_rows, name_of, read_whole, target_and_features
from .targets import targets_of


@attrs.frozen(eq=False)
class ModelFile:
    """The ensemble in a file. `pruned` is set where ensprune wrote that."""

    pool: FittedPool
    pruned: PrunedEnsemble | None

    @classmethod
    def of(cls, model: Any, path: StrPath) -> "ModelFile":
        if is_selection(model):
            raise EnspruneError(
                f"{path} holds a selection, which has no members. Name a model file."
            )
        pruned = ensemble_of(model)
        return cls(pruned.pool if pruned else FittedPool.open(model), pruned)

    @property
    def schema(self) -> Schema:
        if self.pruned is None:
            return Schema.of(self.pool)
        return Schema.of(self.pool, self.pruned.columns, self.pruned.schema)


def schema_like(table: Table) -> Schema:
    """For a second file with the columns of the first."""
    columns = [
        Column("object", table.X[name].dropna().unique())
        if own.is_categorical or own.dtype is None
        else own
        for name, own in zip(table.X, schema_of(table.X) or (), strict=True)
    ]
    return Schema(list(table.X.columns), columns)


def table_for(
    schema: Schema,
    classes: Array | None,
    path: StrPath,
    dialect: Dialect,
    target: str | None,
    drop: Sequence[str],
) -> Table:
    """A table with the features and the labels as a model knows them."""
    source = open_source(path, dialect, schema.names or ())
    target, features = target_and_features(source, target, drop)
    others = [name for name in source.names if name not in features]
    reader = FeatureReader.of(schema, source, others, [target] * (classes is None))
    if target in reader.names and not isinstance(source, Sparse):
        raise EnspruneError(
            f"The target {target!r} is a feature of the model. Name the true one with --target."
        )
    labels = [] if classes is None else list(map(str, classes.tolist()))
    with reading(path):
        if isinstance(source, Sparse) and not reader.names:
            frame = pd.DataFrame({target: source.y})
        else:
            frame = read_whole(reader.cells, reader.text + [target] * bool(labels))
        frame = labelled_rows(reader.cells, frame, target, labels)
        X = reader.features(frame)
    reader.warn_of_unknown()
    if classes is None:
        return Table(
            name_of(path),
            X,
            targets_of(reader.cells, frame[target], "regression")[0],
            target,
            "regression",
        )
    return Table(name_of(path), X, _as_classes(frame[target], classes), target, "classification")


def _as_classes(written: Any, classes: Array) -> Array:
    """A file cannot tell 1 from "1" or True from "True", so the model's classes decide."""
    known = classes.tolist()
    by_text = {tidy(str(label)): label for label in known}
    by_value = {value_of(label): label for label in known}
    is_text = isinstance(known[0], str)
    codes, values = pd.factorize(written)
    labels = []
    for value in values:
        text = tidy(str(value))
        own = text if is_text else value_of(value)
        # Among text labels, 1.1 is not 1.10.
        same = own if is_text and isinstance(value, str) else by_value.get(value_of(value), own)
        labels.append(by_text.get(text, same))
    if not is_text and (odd := [label for label in labels if isinstance(label, str)]):
        raise EnspruneError(
            f"The target {written.name!r} holds {odd[0]!r}, and the model's classes are "
            f"{known[:10]}. Write the labels as the model has them, or check --target."
        )
    return np.asarray(np.array(labels)[codes])
