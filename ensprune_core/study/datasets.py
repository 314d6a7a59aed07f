"""A study's data sets: tables to train pools on, or the saved predictions of a pool."""

import functools
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ..io.formats import open_source
from ..io.predictions import read_saved
from ..io.reading import Reading, naming
from ..io.saved_files import open_saved
from ..io.sources import Source
from ..io.tables import Table, name_of, table_of, with_repeats_noted
from ..models.rows import Dataset
from ..values import Array, EnspruneError, PoolOutputs, require_memory, split_rows
from ..values.columns import as_table
from ..values.encoding import as_groups, as_targets
from ..values.errors import suggest
from ..values.randomness import stream
from .fingerprints import data_hash, digest


def listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple | range) else [given]


def named(given: Any) -> list[tuple[Any, Any]]:
    """The items of a dictionary, or None beside each of one or several things."""
    return list(given.items()) if isinstance(given, Mapping) else [(None, i) for i in listed(given)]


@attrs.frozen(eq=False, slots=False)
class StudyData:
    """One data set. The rows of a group are never split between training, selection and test.

    `roles` is a column that says which of those three each row is for.
    """

    name: str
    source: Table | PoolOutputs
    groups: Array | None = None
    roles: Array | None = None

    @property
    def is_saved(self) -> bool:
        return isinstance(self.source, PoolOutputs)

    @property
    def task(self) -> str:
        if isinstance(self.source, Table):
            return self.source.task
        return "regression" if self.source.classes is None else "classification"

    @property
    def rows(self) -> Dataset:
        """With the labels as they were written. Saved predictions have no features."""
        if isinstance(source := self.source, Table):
            return attrs.evolve(source.rows, groups=self.groups)
        y = source.y if source.classes is None else source.classes[source.y]
        weights = source.row_weights if source.has("row_weights") else None
        return Dataset(np.empty((len(y), 0)), y, weights, self.groups)

    @functools.cached_property
    def classes(self) -> Array:
        """The labels in the order of a classifier's stored probabilities."""
        own = self.source.classes if isinstance(self.source, PoolOutputs) else None
        return np.unique(self.source.y) if own is None else own

    @functools.cached_property
    def hash(self) -> str:
        return data_hash(self.source, self.groups)

    @functools.cached_property
    def confidences_hash(self) -> str:
        """Only routers read those, so `hash` leaves them out."""
        is_given = isinstance(self.source, PoolOutputs) and self.source.has("confidences")
        return digest(self.source.confidences) if is_given else ""  # type: ignore[union-attr]

    @property
    def summary(self) -> dict[str, Any]:
        groups = {} if self.groups is None else {"groups": int(self.groups.max()) + 1}
        if isinstance(self.source, Table):
            return self.source.summary | groups
        return {
            "rows": self.source.n_rows,
            "members": self.source.n_members,
            "classes": self.source.n_classes,
            "task": self.task,
        } | groups

    def sampled(self, max_rows: int | None, seed: int) -> "StudyData":
        rows, source = self.rows, self.source
        if max_rows is None or len(rows) <= max_rows:
            return self
        kept, _ = split_rows(
            1 - max_rows / len(rows), rows.strata(self.task), stream(seed, "sample")
        )
        if isinstance(source, Table):
            X = source.X.iloc[kept].reset_index(drop=True)
            source = attrs.evolve(source, X=X, y=source.y[kept], weights=rows[kept].weights)
        else:
            source = source.rows(kept)
        groups = None if self.groups is None else _codes(self.groups[kept])
        return StudyData(
            self.name, source, groups, None if self.roles is None else self.roles[kept]
        )


def for_data_set(given: Any, name: Any, default: Any = None) -> Any:
    """An argument that is the same for all data sets, or a dictionary by their names."""
    return given.get(name, default) if isinstance(given, Mapping) else given


def check_names(argument: str, given: Any, names: list[str]) -> None:
    for name in given.keys() - names if isinstance(given, Mapping) else ():
        raise EnspruneError(f"{argument} names no data set '{name}'.{suggest(str(name), names)}")


def data_sets(
    data: Any, predictions: Any, reading: Reading, groups: Any = None, folds: Any = None
) -> list[StudyData]:
    """From the arguments of `compare`, which documents them."""
    given = [(*pair, False) for pair in named([] if data is None else data)]
    given += [(*pair, True) for pair in named([] if predictions is None else predictions)]
    found = []
    for position, (name, item, is_saved) in enumerate(given, 1):
        if name is None and isinstance(item, PoolOutputs):
            name = "predictions" if len(given) == 1 else f"predictions {position}"
        elif name is None:
            name = name_of(item) if _is_path(item) else getattr(item, "name", None)
        own = [for_data_set(given, name) for given in (groups, folds)]
        found.append(_data_set(name, item, is_saved, reading, *own))
    names = [one.name for one in found]
    if not names:
        raise EnspruneError("A study needs at least one data set, or saved predictions.")
    if len(set(names)) < len(names):
        raise EnspruneError(
            f"A study needs data sets with distinct names, got {names}. Rename one."
        )
    check_names("groups", groups, names)
    check_names("folds", folds, names)
    return found


def _is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike)


def _data_set(
    name: Any, item: Any, is_saved: bool, reading: Reading, groups: Any, folds: Any
) -> StudyData:
    """A column that `groups` or `folds` names is no feature and no member."""
    draws_groups = isinstance(folds, int | None) or "Group" in type(folds).__name__
    finds_groups = groups is None and (draws_groups or isinstance(item, PoolOutputs))
    groups = None if isinstance(groups, str) and groups == "none" else groups
    wanted = [given for given in (groups, folds) if isinstance(given, str)]
    if isinstance(item, PoolOutputs):
        source: Table | PoolOutputs = item
        columns: Any = {}
    elif _is_path(item) and (is_saved or Path(item).is_dir() or Path(item).suffix == ".npz"):
        source, columns = _saved(Path(item), reading, wanted)
    else:
        table = _table(name, item, reading, wanted)
        source = attrs.evolve(table, X=table.X.drop(columns=wanted, errors="ignore"))
        groups = source.rows.units if finds_groups else groups
        splits_copies = not finds_groups or table.groups is not None
        source, columns = with_repeats_noted(source, splits_copies), table.X
    if finds_groups and isinstance(source, PoolOutputs) and source.has("groups"):
        groups = source.groups
    for column in set(wanted) - set(columns):
        what = "groups" if column is groups else "folds"
        names = open_source(item, reading).names if _is_path(item) else list(columns)
        raise EnspruneError(
            f"{name} has no column '{column}' to take the {what} from.{suggest(column, names)}"
        )
    if isinstance(source, PoolOutputs) and (source.has("unseen") or not source.has("y")):
        raise EnspruneError(f"{name} needs targets, and rows that no member has seen.")
    with naming(f"the data set {name!r}"):
        groups = as_groups(columns[groups] if isinstance(groups, str) else groups, len(source.y))
    roles = np.asarray(columns[folds]) if isinstance(folds, str) else None
    return StudyData(str(name), source, None if groups is None else _codes(groups), roles)


def _table(name: Any, item: Any, reading: Reading, kept: list[str]) -> Table:
    if isinstance(item, Table):
        return item
    if _is_path(item):
        reading = attrs.evolve(reading, drop=[own for own in reading.drop if own not in kept])
        return table_of(name_of(item), open_source(item, reading), kept)
    if not isinstance(item, tuple) or len(item) != 2 or name is None:
        raise EnspruneError(
            "data must be paths or PoolOutputs, or a dictionary of names to those or to (X, y)."
        )
    X, y = as_table(Dataset.checked(*item).X), as_targets(item[1])
    if hasattr(X, "toarray"):
        require_memory(16 * math.prod(X.shape), f"As a table, {name}", "Keep fewer features.")
        X = X.toarray()
    if X.ndim > 2 or (frame := pd.DataFrame(X).rename(columns=str)).columns.has_duplicates:
        raise EnspruneError(f"X of {name} must be a table whose columns have distinct names.")
    frame = frame.reset_index(drop=True)
    # These are features as they stand.
    reading = attrs.evolve(reading, target="(target)", id_column="none", match_case=True)
    return table_of(str(name), Source(head=frame.assign(**{"(target)": y}), reading=reading))


def _saved(path: Path, reading: Reading, wanted: list[str]) -> tuple[PoolOutputs, dict[str, Any]]:
    """With the `wanted` columns, each read as if it held the targets."""
    members, columns = attrs.evolve(reading, drop=[*reading.drop, *wanted]), {}
    truth = [open_saved(path, members).truth_name] if wanted else []
    for column in wanted:
        others = [name for name in wanted if name != column]
        own = attrs.evolve(reading, target=column, drop=[*reading.drop, *truth, *others], task=None)
        columns[column] = open_saved(path, own).truth
    return read_saved(path, None, members).outputs, columns


def _codes(groups: Any) -> Array:
    return np.asarray(pd.factorize(np.asarray(groups))[0])
