"""Matching a data file with a fitted model."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ..estimators.classes import ensemble_of
from ..models.pool import FittedPool
from ..values import Array, EnspruneError
from ..values.columns import match_columns
from .files import StrPath
from .formats import Source
from .preparing import text_columns
from .storage import is_selection, load
from .tables import TARGET_NAMES, Table, column_named, features_of, table_of


def _load_model(path: StrPath, trust: bool) -> Any:
    model = load(path, trust=trust)
    if is_selection(model):
        raise EnspruneError(f"{path} holds a selection, which has no members. Name a model file.")
    return model


def load_pool(path: StrPath, trust: bool) -> FittedPool:
    """The ensemble in a file. From a pruned model, the members that it kept."""
    model = _load_model(path, trust)
    if (ensemble := ensemble_of(model)) is None:
        return FittedPool.open(model)
    if ensemble.no_native_form:
        raise EnspruneError(
            f"{path} has its own fusion rule, so it is not a pool. Pass the original model."
        )
    return ensemble.pool


@attrs.frozen
class Layout:
    """How a model takes its features.

    Attributes
    ----------
    names
        Its columns, or None if it goes by position.
    count
        How many there are, if known.
    text
        The columns that must stay text, if known. The others must then be numbers.
    categories
        Text goes to a booster, as categories.
    """

    names: Sequence[str] | None
    count: int | None = None
    text: Sequence[str] | None = None
    categories: bool = False

    @classmethod
    def of(cls, pool: FittedPool, names: Sequence[str] | None = None) -> "Layout":
        if pool.parts and not pool.transformers:  # The rows reach its ensembles as they are.
            return cls.of(pool.parts[0], names or pool.features)
        count = getattr([*pool.transformers, pool.model][0], "n_features_in_", None)
        text = text_columns(pool.transformers)
        return cls(names or pool.features, count or None, text, not pool.transformers)

    def read(self, source: Source, drop: Sequence[str] = ()) -> Any:
        """A file's features in this layout."""
        return (
            self._by_position(source, drop)
            if self.names is None
            else self._by_name(source, list(self.names))
        )

    def _by_position(self, source: Source, drop: Sequence[str]) -> Array:
        names = list(source.frame.columns)
        dropped = {source.target, *(column_named(names, column) for column in drop)}
        kept = [name for name in names if name not in dropped and name.lower() not in TARGET_NAMES]
        if self.count not in (None, len(kept)):
            raise EnspruneError(
                f"The model takes {self.count} features by position, and the file has {len(kept)}. "
                "Leave the other columns out with --drop."
            )
        return np.asarray(features_of(source.columns(kept)).to_numpy())

    def _by_name(self, source: Source, wanted: list[str]) -> Any:
        if source.sparse:
            source = attrs.evolve(
                source, frame=source.frame.reindex(columns=wanted, fill_value=0.0)
            )
        columns = match_columns(wanted, source.frame.columns)
        frame = source.columns(columns, self.text or ()).set_axis(wanted, axis=1)
        if self.text is None:
            X = features_of(frame)
            return X.astype(
                {name: "category" for name in X if self.categories and X[name].dtype == object}
            )
        X = features_of(frame.astype(dict.fromkeys(self.text, object)))
        for name in X.columns.difference(self.text):
            if len(
                odd := X[name][X[name].notna() & pd.to_numeric(X[name], errors="coerce").isna()]
            ):
                raise EnspruneError(
                    f"The column {name!r} must hold numbers, but line {odd.index[0]} has "
                    f"{odd.iloc[0]!r}."
                )
        return X.astype({name: object if name in self.text else float for name in X})


def predictions_of(
    path: StrPath, source: Source, drop: Sequence[str], probabilities: bool, trust: bool
) -> Any:
    """A frame of what the model in a file predicts."""
    model = _load_model(path, trust)
    ensemble = ensemble_of(model)
    pool = ensemble.pool if ensemble else FittedPool.open(model)
    X = Layout.of(pool, ensemble.columns if ensemble else None).read(source, drop)
    X, classes = pool.transform(X), pool.info.classes
    prediction = (ensemble or pool).predict(X)
    if pool.info.n_targets > 1:
        if pool.task == "classification" and not probabilities:
            prediction = pool.labels(X, prediction)
        return pd.DataFrame(prediction).add_prefix("prediction_")
    if classes is None:
        if probabilities:
            raise EnspruneError("A regression model has no probabilities. Leave that option out.")
        return pd.DataFrame({"prediction": prediction})
    columns = {f"p({label})": column for label, column in zip(classes, prediction.T, strict=True)}
    return pd.DataFrame(
        {"prediction": pool.labels(X, prediction)} | (columns if probabilities else {})
    )


def table_for(
    pool: FittedPool, name: str, source: Source, target: str | None, drop: Sequence[str]
) -> Table:
    """A table with the features and labels as the pool knows them."""
    return _matched(Layout.of(pool), pool.info.classes, name, source, target, drop)


def table_like(first: Table, name: str, source: Source) -> Table:
    """A second table with the columns of the first."""
    layout, X = Layout(None, first.X.shape[1]), first.X
    if hasattr(X, "columns"):
        layout = Layout(list(X.columns), text=[name for name in X if X[name].dtype.kind != "f"])
    classes = np.unique(first.y) if first.task == "classification" else None
    table = _matched(layout, classes, name, source, first.target, ())
    return attrs.evolve(table, X=table.X.astype(X.dtypes)) if hasattr(X, "columns") else table


def _matched(
    layout: Layout,
    classes: Array | None,
    name: str,
    source: Source,
    target: str | None,
    drop: Sequence[str],
) -> Table:
    table = table_of(
        name, source, target, drop, "regression" if classes is None else "classification"
    )
    if table.target in (layout.names or ()):
        raise EnspruneError(
            f"The target {table.target!r} is a feature of the model. Name the true one with "
            "--target."
        )
    labelled = source.columns([table.target])[table.target].notna().to_numpy()
    X = layout.read(source, [*drop, table.target])[labelled]
    return attrs.evolve(table, X=X, y=table.y if classes is None else _spelled_as(classes, table.y))


def _spelled_as(classes: Array, y: Array) -> Array:
    """A file cannot tell 1 from "1" or True from "True", so the model's classes decide."""
    spelling = {str(label): label for label in classes.tolist()}
    found, inverse = np.unique(y, return_inverse=True)
    if all(str(label) in spelling for label in found.tolist()):
        return np.array([spelling[str(label)] for label in found.tolist()])[inverse]
    return y
