"""A data file as features and a target."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ..models.repeats import Repeats
from ..models.rows import Dataset
from ..values import Array, EnspruneError
from ..values.encoding import as_weights, distinct
from .cells import Cells
from .files import StrPath
from .formats import open_source
from .headers import TARGET_NAMES
from .ids import (
    id_codes,
    is_called_id,
    is_id,
    is_index,
    likeness_within,
    makes_groups,
    may_be_id,
    names_classes,
)
from .libsvm import Sparse
from .reading import Reading, column_named, naming
from .rows import all_rows, labelled_rows
from .sources import Source
from .targets import in_one_spelling, may_be_labels, targets_of

#: Chance alone repeats some rows of most tables of categories, so fewer are not worth a word.
_MANY_REPEATS = 0.1
#: A column such as `store_id` is a feature, unless its rows are so alike that it tells the target.
_TELLS_TARGET = 0.95
_WORDS = re.compile(r"[^\W\d_]{2,}")


@attrs.frozen(eq=False)
class Table:
    """Features with a target and its task. `headings` name those of a model that takes arrays."""

    name: str
    X: pd.DataFrame
    y: Array
    target: str
    task: str
    weights: Array | None = None
    notes: Sequence[str] = ()
    segments: Array | None = None
    groups: Array | None = None
    headings: tuple[str, ...] = ()

    @property
    def rows(self) -> Dataset:
        return Dataset(self.X, self.y, self.weights, self.groups, self.segments)

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "rows": len(self.y),
            "features": self.X.shape[1] if self.X.ndim > 1 else 1,
            "classes": len(distinct(self.y)) if self.task == "classification" else 0,
            "missing": 0 if hasattr(self.X, "tocsr") else int(np.asarray(pd.isna(self.X)).sum()),
            "target": self.target,
            "task": self.task,
        } | ({"notes": list(self.notes)} if self.notes else {})


def read_table(
    source: StrPath,
    target: str | None = None,
    *,
    drop: Sequence[str] = (),
    id_column: str | None = None,
    task: str | None = None,
    header: bool | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    day_first: bool | None = None,
    match_case: bool | None = None,
) -> Table:
    """Read a data file as features and a target.

    Parameters
    ----------
    source : str or path-like
        Delimited text, ARFF, KEEL, LIBSVM, xlsx or Parquet, gzipped or not, or "openml:NAME".
    target : str, default=None
        Name or position of the target column. If None, the one that the file declares, else the
        one called class, target or label, else the last.
    drop : sequence of str, default=()
        Columns to leave out, by name or position.
    id_column : str, default=None
        The column that identifies a row, and is no feature. "none" makes every column a feature.
        By default, an index and a column that plainly names the rows are left out.
    task : "classification" or "regression", default=None
        If None, a numeric target with fractions or with over 20 distinct values means
        regression.
    header : bool, default=None
        Whether the first row holds column names. Detected by default.
    sep : str, default=None
        The separator of delimited text: one character, "tab" or "space". Detected by default.
    decimal : "." or ",", default=None
        The decimal mark. Detected by default.
    encoding : str, default=None
        The encoding of text. By default UTF-8, UTF-16 or Windows-1252, as detected.
    day_first : bool, default=None
        Whether 3/4/2024 is in April. By default, other dates in the column must show that.
    match_case : bool, default=None
        Whether Yes and yes are two values. By default only codes of one letter go by their case.

    Returns
    -------
    Table
        Its `X` is a data frame of floats, booleans, times and text, `y` the targets, `target` the
        name of their column, and `task` "classification" or "regression". `weights` are the row
        weights of an ARFF file, `groups` numbers the ids if related rows share them, and `notes`
        say what was left out or respelled.

    Examples
    --------
    >>> from pathlib import Path
    >>> from ensprune_core import read_table
    >>> _ = Path("pets.csv").write_text("weight;class\\n4,5;cat\\n30,25;dog\\n")
    >>> table = read_table("pets.csv")
    >>> table.X["weight"].tolist(), table.y.tolist()
    ([4.5, 30.25], ['cat', 'dog'])
    """
    return table_of(name_of(source), open_source(source, Reading.among(locals())))


def with_repeats_noted(table: Table, splits_copies: bool = False) -> Table:
    """`splits_copies` where the folds are drawn by another rule, which does not mind them."""
    repeats = Repeats.among(table.X, table.y)
    note = f"{repeats.count:,} rows repeat earlier ones"
    if repeats.distinct_rows is not None and not splits_copies:
        note += ", and stay with them in every split."
    elif repeats.count >= _MANY_REPEATS * len(table.y):
        note += (
            ". If they are copies, as after oversampling, remove them: a test row would also be "
            "trained on, and the scores be too high."
        )
    else:
        return table
    return attrs.evolve(table, notes=[*table.notes, note])


def name_of(source: StrPath) -> str:
    return Path(Path(source).name.removesuffix(".gz")).stem


def table_of(name: str, source: Source, kept: Collection[str] = ()) -> Table:
    """The columns `kept` stay, even if they are ids."""
    with naming(source.file.path if source.file else f"the data set {name!r}"):
        source = source.as_table() if isinstance(source, Sparse) else source
        target, features = target_and_features(source, kept)
        _check_has_features(features, target)
        task = source.reading.task
        cells = Cells.of(source, features if task == "classification" else [*features, target])
        frame = all_rows(cells, [target] * may_be_labels(source, target))
        if not source.is_typed and frame[target].dtype == "str":  # It is looked at several times.
            frame = frame.astype({target: "category"})
        frame = labelled_rows(cells, frame, target)
        # A column without a name or a value is a stray separator.
        features = [n for n in features if n not in source.unnamed or frame[n].notna().any()]
        columns = {n: _feature(cells, frame[n]) for n in features}
        y, task = targets_of(cells, frame[target], task)
        copies = _copies_of_target(source, columns, kept, target, y, task)
        columns = {n: own for n, own in columns.items() if n not in copies}
        ids = _ids_among(source, columns, kept, y, task)
        columns = {n: _respelled(source, own) for n, own in columns.items() if n not in ids}
        _check_has_features(columns, target)
        segments = segments_of(source, frame)
        groups = groups_of(source, frame, y, task, ids, [target, *columns])
    X = pd.DataFrame(columns, copy=False).set_axis(pd.RangeIndex(len(y)))
    weights = weights_of(source, frame)
    return Table(name, X, y, target, task, weights, source.notes, segments, groups)


def _check_has_features(features: Collection[str], target: str) -> None:
    if not features:
        raise EnspruneError(
            f"It needs the target and at least one feature, but has only the column "
            f"{target[:80]!r}. Check --sep, --drop and --id, or save it as plain CSV."
        )


def target_and_features(source: Source, kept: Collection[str] = ()) -> tuple[str, list[str]]:
    """Without what the user dropped, and without the id that the user or the heading names."""
    reading, names = source.reading, source.names
    dropped, given = reading.dropped_among(names), reading.id_among(names)
    target = source.target if reading.target is None else column_named(names, reading.target)
    ids = [n for n in names if given != [] and is_index(source, n) and n not in (target, *kept)]
    if ids := [name for name in dict.fromkeys([*(given or ()), *ids]) if name not in dropped]:
        source.notes.append(f"Id: {', '.join(ids)}.")
    names = [name for name in names if name not in dropped and (name not in ids or name in kept)]
    if target is None:
        named = [name for name in names if name.lower() in TARGET_NAMES]
        if len(named) > 1:
            raise EnspruneError(f"The target could be any of {named}. Name it with --target.")
        target = next((n for n in named or reversed(names) if not source.is_blank(n)), "")
    if target not in names:
        raise EnspruneError(f"The target must be among the columns {names[:10]}. Check --drop.")
    return target, [name for name in names if name != target]


def weights_of(source: Source, frame: Any) -> Array | None:
    if source.weights is None:
        return None
    source.notes.append("The rows have weights.")
    return as_weights(source.weights[frame.index], len(frame), "weights of the rows")


def segments_of(source: Source, frame: Any) -> Array | None:
    if source.reading.segments is None:
        return None
    column = frame[column_named(source.names, source.reading.segments)]
    return np.asarray(column.convert_dtypes().astype("string").str.strip().fillna("(empty)"))


def groups_of(
    source: Source, frame: Any, y: Array, task: str, found: Sequence[str], used: Collection[str]
) -> Array | None:
    """The rows of an id that recurs, if they are related. Those of a stacked index are not.

    Any id counts that is not `used` as a feature, also one that was dropped.
    """
    given = source.reading.id_among(source.names)
    called = [name for name in source.names if is_index(source, name) or is_called_id(name)]
    for name in () if given == [] else (*(given or ()), *called, *found):
        if name not in used and name in frame and makes_groups(frame[name], y, task):
            source.notes.append(f"By default, a split keeps the rows of each {name} together.")
            return id_codes(frame[name])
    return None


def _feature(cells: Cells, written: Any) -> Any:
    column = cells.inferred(written)
    if column.dtype.kind == "M":
        in_utc = column if column.dt.tz is None else column.dt.tz_convert(None)
        return in_utc.astype("datetime64[us]")
    if column.dtype.kind == "m":
        return cells.numbers(column)
    if column.dtype.kind in "biuf":
        return column.astype(bool if column.dtype.kind == "b" and not column.hasnans else float)
    # As categories, objects such as times of day would make a model that only opens with --trust.
    is_plain = pd.api.types.infer_dtype(column) in ("string", "integer", "floating", "boolean")
    return column if is_plain else column.map(str, na_action="ignore").astype(object)


def _respelled(source: Source, column: Any) -> Any:
    others = column.dtype.kind == "O" and in_one_spelling(source, column)
    return column.mask(column.isin(others), column.map(others)) if others else column


def _copies_of_target(
    source: Source, columns: dict[str, Any], kept: Collection[str], target: str, y: Array, task: str
) -> list[str]:
    """Columns such as `species_id` beside `species`, which hold the classes under other names."""
    if source.reading.id_column == "none" or len(columns) < 2:
        return []
    words = {*_WORDS.findall(target.lower()), *TARGET_NAMES}
    alike = (n for n in columns if is_called_id(n) or words & {*_WORDS.findall(n.lower())})
    if copies := [n for n in alike if n not in kept and names_classes(columns[n], y, task)]:
        source.notes.append(f"Left out, as another spelling of the target: {', '.join(copies)}.")
    return copies


def _ids_among(
    source: Source, columns: dict[str, Any], kept: Collection[str], y: Array, task: str
) -> list[str]:
    """The features whose cells show them to be ids. A file's only feature is none."""
    if source.reading.id_column == "none" or len(columns) < 2:
        return []
    free, first = [name for name in columns if name not in kept], source.names[0]
    likeness = {n: likeness_within(columns[n], y, task) for n in filter(is_called_id, free)}
    if ids := [
        n for n in free if is_id(columns[n], n == first) or likeness.get(n, 0) > _TELLS_TARGET
    ]:
        source.notes.append(f"Id: {', '.join(ids)}.")
    elif source.reading.id_column is None and first in free and may_be_id(columns[first]):
        raise EnspruneError(
            f"The first column, {first!r}, rises from row to row. It may be an id, which a model "
            f"can only memorise, or a feature. Pass --id {first} or --id none."
        )
    return ids
